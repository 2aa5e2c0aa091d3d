"""A job with the two-tone reader."""

from functools import partial

from cracktone_bridge.board import Board
from cracktone_bridge.errors import LinkLost
from cracktone_edge.calibration import LIMITS, Calibrator, NotCalibrated, ReferenceBlock, open_gate, rezero, take_sweeps
from cracktone_edge.errors import InputError
from cracktone_edge.job.inspection import CHECK, CLOSING, OPENING, RECHECK, Inspection, disown
from cracktone_edge.job.microwave_checks import patch_step, reference_steps, usual_standoff_mm
from cracktone_edge.job.rehearsal import ROAMING, probe_at
from cracktone_edge.job.steps import Outcome, Step
from cracktone_edge.job.watching import ScanWatch
from cracktone_edge.live import Scanner, Update
from cracktone_edge.microwave.model import MicrowaveModel
from cracktone_edge.records import Job, Readings, Records
from cracktone_edge.records.runs import joined

CALIBRATION = "Calibration"
_MISSED_CRACK_READINGS = 20
_MOST_MM = 100
_MOST_GAPS_IN_A_STEP = 5


class MicrowaveInspection(Inspection):
    """The part is scanned in pairs of passes at right angles, as a crack across the probe gives little signal."""

    kind = "microwave"
    part_scene = ROAMING
    readings_per_poll = 2  # a reading is shown only once its batch is stored
    model: MicrowaveModel
    watch: ScanWatch

    def __init__(self, board: Board, model: MicrowaveModel, records: Records, job: Job) -> None:
        super().__init__(board, model, records, job)
        self.watch = ScanWatch(records, job.id, model)
        self._scanner: Scanner | None = None

    @property
    def pass_number(self) -> int:
        return int(self.saved("pass_number", 1))

    @property
    def flaw_label(self) -> str:
        return next((name for name in self.model.classes if name != self.model.sound_class), "crack")

    @property
    def can_calibrate(self) -> bool:
        """Only while no readings wait to be vouched for with the calibration that they were taken with."""
        return self.phase == OPENING and not self.vouched

    @property
    def unfinished(self) -> str:
        """What the last area still lacks."""
        lacks = []
        if self.saved("rescan"):
            lacks.append("The scan was cut off, and its last stretch was not scanned again.")
        if (self.pass_number - 1 + bool(self.saved("pass_begun"))) % 2:
            lacks.append(
                "The last area had no pass at right angles, so a crack that lies across the probe may be missed."
            )
        return " ".join(lacks)

    def run(self) -> None:
        """Start the pass, or go on with it. After a break in the link, this says that the stretch is scanned again."""
        super().run()
        self.outcome = None
        if not self.saved("pass_begun"):
            self._notice(f"Pass {self.pass_number} began" + ("." if self.pass_number % 2 else ", at right angles."))
        self.save(pass_begun=True, rescan=False)
        self.watch.log.details = {"pass": self.pass_number}

    def pause(self) -> None:
        super().pause()
        self.watch.pause()

    def finish_pass(self) -> None:
        if not self.saved("pass_begun"):
            raise InputError("this pass has not begun")
        self.pause()
        self._notice(f"Pass {self.pass_number} ended.")
        self.save(pass_number=self.pass_number + 1, pass_begun=False)

    def calibrate(self) -> None:
        if not self.can_calibrate:
            raise InputError("calibrate before the opening check")
        self._enter_by_choice(CALIBRATION, self._calibration_steps())

    def rezero(self) -> None:
        """Take out warm-up drift, with the probe on the block's sound metal."""
        if self.phase and not self.can_calibrate:
            raise InputError("nothing may be adjusted during a check")
        self.pause()
        self._stage(probe_at())
        gate = rezero(self.board, self.model, move_probe=False)
        self._scanner, self.drift = None, ""
        self._do_what_is_owed()
        self.outcome = Outcome(True, f"Re-zeroed: {gate.zero_db:+.2f} dB since the calibration.")
        self._notice(self.outcome.summary)

    def add_missed(
        self, position: str, verified_by: str, depth_mm: float | None = None, note: str = "", read_now: bool = False
    ) -> None:
        """With `read_now` the probe is on the crack, and its readings are kept for retraining."""
        if not read_now:
            self.findings.add_missed(self.flaw_label, position, verified_by, depth_mm, note)
            return
        self.pause()
        self._stage(probe_at(standoff_mm=usual_standoff_mm(self.model), depth_mm=depth_mm or 0.5))
        ids = self._sample(_MISSED_CRACK_READINGS).ids
        self.findings.add_missed(self.flaw_label, position, verified_by, depth_mm, note, (int(ids[0]), int(ids[-1])))

    def record_sweeps(
        self, label: str, verified_by: str, depth_mm: float | None = None, standoff_mm: float | None = None
    ) -> None:
        """Sweep the whole band where the probe is held, for training."""
        for name, length_mm in (("depth", depth_mm), ("stand-off", standoff_mm)):
            if length_mm is not None and not 0 <= length_mm < _MOST_MM:
                raise InputError(f"a {name} of {length_mm:g} mm is not possible")
        label = self.findings.spelt(label)
        if label == self.model.sound_class:
            depth_mm = 0.0
        self.pause()
        shown_depth_mm = self.limits.notch_mm if depth_mm is None else depth_mm
        self._stage(probe_at(standoff_mm=standoff_mm or usual_standoff_mm(self.model), depth_mm=shown_depth_mm))
        sweeps = take_sweeps(self.board, label, standoff_mm=standoff_mm, depth_mm=depth_mm)
        try:
            calibration = open_gate(self.board, self.model).document
        except NotCalibrated:
            calibration = None
        details = {"board": self.board.info.serial, "calibration": calibration}
        self.records.add_examples(self.job.id, sweeps, verified_by, details=details)

    def stop_board(self) -> None:
        if self._scanner:
            self._scanner.stop()

    def _loop(self) -> Scanner:
        if self._scanner is None:
            self._scanner = Scanner(self.board, self.model, self.records, self.job.id, self.saved("sensor", ""))
        return self._scanner

    def _take(self, update: Update) -> bool:
        newly_broken = bool(update.link_error or update.gaps) and not self.saved("rescan")
        if newly_broken:
            self.save(rescan=True)
        return self.watch.take(update) or newly_broken

    def _end_reference(self, outcome: Outcome) -> None:
        if self.phase == CLOSING and self.unfinished:
            self.records.add_notice(self.job.id, self.kind, self.unfinished, warning=True)
        super()._end_reference(outcome)

    def _do_what_is_owed(self) -> None:
        try:
            self._loop()
        except NotCalibrated:
            disown(self.records, self.job, RECHECK, "Not done: the reader's calibration no longer holds.")
            self._enter(CALIBRATION, self._calibration_steps())
        else:
            super()._do_what_is_owed()

    def _opening_steps(self) -> list[Step]:
        steps = [] if self.vouched else self._reference_steps(OPENING)
        if not self.saved("patch_passed"):
            steps.append(patch_step(self.model, self._sample, partial(self.save, patch_passed=True)))
        return steps

    def _reference_steps(self, phase: str) -> list[Step]:
        return reference_steps(self.model, self._sample, self.limits.notch_mm)

    def _calibration_steps(self) -> list[Step]:
        block = ReferenceBlock()
        if self.limits.notch_mm not in block.notches_mm:
            block = ReferenceBlock(notches_mm=(self.limits.notch_mm,))
        calibrator = Calibrator(self.board, self.model, block, move_probe=False)

        def take() -> Outcome:
            if calibrator.next_step:  # there is none if the link was lost while the result was stored
                calibrator.measure()
            if calibrator.next_step:
                return Outcome(True, "")
            result = calibrator.finish(date=self.records.now())
            self._scanner = None
            outcome = Outcome(result.passed, result.summary)
            self._store_check(CALIBRATION, outcome)
            return outcome

        return [
            Step(
                step.title,
                step.instruction,
                LIMITS,
                "lifted" if step.lifted else "notch" if step.depth_mm else "sound",
                probe_at(standoff_mm=step.standoff_mm, depth_mm=step.depth_mm, offset_mm=step.offset_mm),
                take,
            )
            for step in calibrator.steps
        ]

    def _sample(self, count: int) -> Readings:
        batches: list[Readings] = []
        gaps = 0
        try:
            while sum(map(len, batches)) < count:
                update = self._read(CHECK)
                if update.link_error:
                    raise LinkLost(update.link_error)
                if update.gaps:
                    batches.clear()
                    if (gaps := gaps + 1) > _MOST_GAPS_IN_A_STEP:
                        raise LinkLost(f"{self.board.port}: the link keeps breaking; check the cable")
                if update.readings:
                    batches.append(update.readings)
        finally:
            self.link_error = ""
            self.stop_board()
        readings = joined(batches).take(slice(count))
        self.watch.display.measure_speed(readings.times_s.tolist())
        return readings

    def _notice(self, text: str) -> None:
        self.records.add_notice(self.job.id, self.kind, text)
