"""A job with the acoustic-emission sensor."""

from cracktone_bridge import clock
from cracktone_bridge.board import Board
from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.acoustic.model import AcousticModel
from cracktone_edge.errors import InputError
from cracktone_edge.job.acoustic_checks import noise_step, pencil_step
from cracktone_edge.job.inspection import CLOSING, OPENING, Inspection
from cracktone_edge.job.reference_hits import reference_hits_step
from cracktone_edge.job.rehearsal import ACTIVE
from cracktone_edge.job.steps import Step
from cracktone_edge.job.watching import HitWatch
from cracktone_edge.live import Listener, Update
from cracktone_edge.model import UNKNOWN
from cracktone_edge.records import Job, Records

RECORDING = "For training"


class AcousticInspection(Inspection):
    """Listens whenever no check is under way, unless it is paused."""

    kind = "acoustic"
    part_scene = ACTIVE
    model: AcousticModel
    watch: HitWatch

    def __init__(self, board: Board, model: AcousticModel, records: Records, job: Job) -> None:
        super().__init__(board, model, records, job)
        self.watch = HitWatch(records, job.id, model, self._inherited_alarms())
        self._listener: Listener | None = None
        self._paused_at_s: float | None = None

    @property
    def sources(self) -> tuple[str, ...]:
        return (*self.model.classes, UNKNOWN)

    def run(self) -> None:
        super().run()
        if self._paused_at_s is not None:
            paused_s, self._paused_at_s = round(clock.now_s() - self._paused_at_s, 1), None
            self.records.add_gap(self.job.id, self.kind, "listening was paused", duration_s=paused_s)

    def pause(self) -> None:
        if self.running:
            self._paused_at_s = clock.now_s()
            self.watch.pause()
        super().pause()

    def set_alarm(self, source: str, per_minute: float | None = None) -> None:
        """Without a rate, remove the source's alarm. Alarms carry over to the next job."""
        if source not in self.sources:
            raise InputError(f'the model has no source "{source}"; choose from {", ".join(self.sources)}')
        if per_minute is not None and not (per_minute >= 1 and per_minute % 1 == 0):
            raise InputError("an alarm needs a whole number of hits a minute, 1 or more")
        self.watch.alarms.clear(source)
        self.watch.alarms.limits.pop(source, None)
        if per_minute is not None:
            self.watch.alarms.limits[source] = int(per_minute)
        self.save(alarms=dict(self.watch.alarms.limits))
        state = "removed" if per_minute is None else f"set at {per_minute:.0f} hits a minute"
        self.records.add_notice(self.job.id, self.kind, f"Alarm on {source} {state}.")

    def acknowledge(self) -> None:
        self.save(notice="", notice_is_alarm=False)

    def add_missed(self, position: str, verified_by: str, depth_mm: float | None = None, note: str = "") -> None:
        self.findings.add_missed("crack", position, verified_by, depth_mm, note)

    def record_hits(self, label: str, verified_by: str) -> None:
        """Begin a step that keeps the hits heard, with this label, for training."""
        if not self.saved("threshold_v"):
            raise InputError("measure the noise first")
        label = self.findings.spelt(label)
        if not label or label.casefold() == UNKNOWN or not verified_by.strip():
            raise InputError(f'name the source, by any name but "{UNKNOWN}", and say how it is made')

        def keep(hits: Hits) -> None:
            self.records.add_examples(self.job.id, hits, verified_by, details={"board": self.board.info.serial})

        self._enter_by_choice(RECORDING, [reference_hits_step(label, keep)])

    def stop_board(self) -> None:
        if self._listener:
            self._listener.stop()

    def _loop(self) -> Listener:
        if self._listener is None:
            self._listener = Listener(
                self.board,
                self.model,
                self.records,
                self.job.id,
                self.saved("sensor", ""),
                self.saved("threshold_v"),
                self.limits.hit_definition_us,
            )
        return self._listener

    def _take(self, update: Update) -> bool:
        raised = len(self.watch.alarms.raised)
        if alarm := self.watch.take(update):
            self.save(notice=alarm, notice_is_alarm=True)
        return bool(alarm or update.gaps) or raised != len(self.watch.alarms.raised)

    def _do_what_is_owed(self) -> None:
        super()._do_what_is_owed()
        if not self.steps:
            self.run()

    def _opening_steps(self) -> list[Step]:
        return [] if self.vouched else self._reference_steps(OPENING)

    def _reference_steps(self, phase: str) -> list[Step]:
        opening = [check for check in self.records.reference_checks(self.job.id, self.kind) if check.name == OPENING]
        opening_db = None if phase == OPENING else opening[-1].details["pencil_db"]
        pencil = pencil_step(self.limits.pencil_spread_db, opening_db)
        noise = noise_step(self._loop, self.limits.threshold_margin_db, self.save)
        return [pencil] if phase == CLOSING else [noise, pencil]

    def _inherited_alarms(self) -> dict[str, int]:
        """This job's, or else the last job's. One whose source the model no longer names is dropped, visibly."""
        earlier = (
            job.details["alarms"] for job in reversed(self.records.jobs()) if job.guided and "alarms" in job.details
        )
        limits: dict[str, int] = self.saved("alarms") if "alarms" in self.job.details else next(earlier, {})
        if lost := [source for source in limits if source not in self.sources]:
            notice = f"The model has no source named {', '.join(lost)} now, so that alarm is off."
            self.records.add_notice(self.job.id, self.kind, notice, warning=True)
            self.save(notice=notice)
        kept = {source: limit for source, limit in limits.items() if source in self.sources}
        self.save(alarms=dict(kept))
        return kept
