"""What a job is like with either instrument: checks, then the part, then a check again."""

from abc import ABC, abstractmethod
from collections import Counter
from contextlib import suppress
from typing import Any, ClassVar

from cracktone_bridge import clock
from cracktone_bridge.board import Board
from cracktone_bridge.errors import LinkLost
from cracktone_edge.errors import InputError
from cracktone_edge.job.findings import Findings
from cracktone_edge.job.limits import Limits
from cracktone_edge.job.rehearsal import Rehearsal, Scene
from cracktone_edge.job.steps import Outcome, Step
from cracktone_edge.job.watching import HitWatch, ScanWatch
from cracktone_edge.live import Loop, Update
from cracktone_edge.model import Model
from cracktone_edge.records import INSPECTION, Job, Records

OPENING, RECHECK, CLOSING = "Opening check", "Recheck", "Closing check"
CHECK = "check"
"""The purpose of readings that are not of the part."""

_SECOND_TRY = "One more try: if that fails too, the readings since the last good check are marked suspect."
_SUSPECT = "The readings since the last good check are marked suspect."


def is_vouched_for(records: Records, job: Job) -> bool:
    """Whether the job's last reference check passed."""
    checks = records.reference_checks(job.id, job.details["kind"])
    return bool(checks) and checks[-1].passed


def disown(records: Records, job: Job, name: str, why: str) -> None:
    """Mark as suspect whatever was recorded since the last good reference check, as no other can follow it."""
    kind = job.details["kind"]
    if is_vouched_for(records, job):
        records.add_check(job.id, kind, name, False, why, reference=True)


class Inspection(ABC):
    """One open job. Call `poll` all the time; while there is a `step`, do what it says and call `measure`.

    One thread only. What a restart needs is saved in the job's details as it changes.
    """

    kind: ClassVar[str]
    part_scene: ClassVar[Scene]
    readings_per_poll: ClassVar[int | None] = None
    watch: ScanWatch | HitWatch

    def __init__(self, board: Board, model: Model, records: Records, job: Job) -> None:
        self.board, self.model, self.records, self.job = board, model, records, job
        self.limits = Limits(**job.details["limits"])
        self.findings = Findings(records, job.id, self.kind, model.classes)
        self.rehearsal = Rehearsal(board.bench, self.kind) if board.bench else None
        self.counts: Counter[str] = records.counts(job.id, self.kind)
        self.phase = ""
        self.steps: list[Step] = []
        self.outcomes: list[Outcome] = []
        self.outcome: Outcome | None = None
        """Of the last step or action, until the next."""
        self.progress = self.link_error = self.drift = ""
        self.running = False
        self.fresh_at_s = 0.0
        """When the board last answered, by `clock.now_s`."""
        self._staged = False
        self._recheck_at_s = 0.0  # nobody knows how long a restart took, so a recheck is due after one

    def begin(self) -> None:
        """Start the job, or take it up where it was left."""
        setup = [self.model.id, self.board.info.serial]
        if self.saved("setup", setup) != setup:
            disown(self.records, self.job, RECHECK, "Not done: the board or the model was changed first.")
            self.outcome = Outcome(False, f"The board or the model has changed. {_SUSPECT}")
            self.save(patch_passed=False)
        self.save(setup=setup)
        if self.saved("running"):
            self.interrupt("the job was stopped")
        if self.vouched and self.saved("phase") in (RECHECK, CLOSING):
            self._enter(self.saved("phase"), self._reference_steps(self.saved("phase")))
        else:
            self._do_what_is_owed()

    @property
    def step(self) -> Step | None:
        return self.steps[len(self.outcomes)] if self.steps else None

    @property
    def is_reading(self) -> bool:
        """Whether `poll` has anything to do."""
        return self.running or bool(self.step and self.step.watch)

    @property
    def vouched(self) -> bool:
        return is_vouched_for(self.records, self.job)

    @property
    def can_leave_checks(self) -> bool:
        """A check that has failed once must be finished, or a bad result could be walked away from."""
        if self.phase == OPENING:
            return bool(self.outcomes) and not self.vouched
        return bool(self.phase) and not self.saved("second_try")

    @property
    def recheck_in_s(self) -> float:
        return self._recheck_at_s - clock.now_s()

    def saved(self, name: str, default: Any = None) -> Any:
        return self.job.details.get(name, default)

    def save(self, **values: object) -> None:
        if any(self.saved(name) != value for name, value in values.items()):
            self.job = self.records.update_job(self.job.id, details={**self.job.details, **values})

    def poll(self) -> bool:
        """Take what the board has, if anything is being read. True if more than the live figures has changed."""
        if not self.is_reading:
            return False
        step = self.step
        watch = step.watch if step else None
        if not self._staged:
            with suppress(LinkLost):  # the read below reports it
                self._stage(step.scene if step else type(self).part_scene)
        update = self._read(INSPECTION if self.running else CHECK)
        if watch is None:
            self.drift = update.drift
            if update.readings:
                self.counts.update(update.readings.verdicts.labels.tolist())
            return self._take(update)
        if update.readings:
            self.progress = watch(update.readings)
        return bool(update.readings)

    def measure(self) -> None:
        """Take the step. A `CracktoneError`, such as a lost link, counts as no try."""
        step = self.step
        if step is None:
            raise InputError("no step is waiting")
        if step.reference and self.link_error:
            raise LinkLost(self.link_error)
        self._stage(step.scene)
        self.outcome = outcome = step.take()
        self.progress = ""
        if step.stored:
            self._store_check(step.title, outcome)
        if outcome.passed:
            self._advance(step, outcome)
        elif step.reference:
            self._fail_reference(outcome)
        elif self.phase not in (OPENING, RECHECK):
            self._do_what_is_owed()

    def recheck(self) -> None:
        self._check_again(RECHECK)

    def close(self) -> None:
        """Begin the closing check, whose end closes the job."""
        self._check_again(CLOSING)

    def leave_checks(self) -> None:
        if not self.can_leave_checks:
            raise InputError("this check has to be finished first")
        self.outcome = None
        self._do_what_is_owed()

    def run(self) -> None:
        """Start on the part."""
        if self.steps or self.job.closed_at:
            raise InputError("the checks come first")
        self.save(running=True)
        self.running, self._staged = True, False

    def pause(self) -> None:
        self.running, self.link_error = False, ""
        self.stop_board()
        self.save(running=False)

    def interrupt(self, reason: str) -> None:
        """Pause when the technician did not ask for it, and may have gone on scanning."""
        self.pause()
        self.records.add_gap(self.job.id, self.kind, reason)
        self.save(rescan=True)

    @abstractmethod
    def stop_board(self) -> None:
        """RF off, or no more hits."""

    @abstractmethod
    def _loop(self) -> Loop: ...

    @abstractmethod
    def _opening_steps(self) -> list[Step]:
        """Those still owed before the part may be inspected."""

    @abstractmethod
    def _reference_steps(self, phase: str) -> list[Step]: ...

    @abstractmethod
    def _take(self, update: Update) -> bool:
        """Follow readings of the part. True if more than the live figures has changed."""

    def _read(self, purpose: str) -> Update:
        loop = self._loop()
        loop.purpose = purpose
        update = loop.read(self.readings_per_poll)
        self.link_error = update.link_error
        if update.link_error:
            self._staged = False
        else:
            self.fresh_at_s = clock.now_s()
        return update

    def _stage(self, scene: Scene) -> None:
        if self.rehearsal:
            self.rehearsal.ask_for(scene)
        self._staged = True

    def _enter(self, phase: str, steps: list[Step]) -> None:
        self.pause()
        self.phase, self.steps, self.outcomes = phase if steps else "", steps, []
        self.progress, self._staged = "", False
        self.save(phase=self.phase, second_try=self.phase in (RECHECK, CLOSING) and self.saved("second_try"))

    def _enter_by_choice(self, phase: str, steps: list[Step]) -> None:
        if self.saved("second_try"):
            raise InputError("finish the check that has failed once, or close the job without it")
        self.outcome = None
        self._enter(phase, steps)

    def _do_what_is_owed(self) -> None:
        self._enter(OPENING, self._opening_steps())

    def _check_again(self, phase: str) -> None:
        if not self.vouched:
            raise InputError("the opening check comes first")
        if phase != self.phase:
            self._enter_by_choice(phase, self._reference_steps(phase))

    def _advance(self, step: Step, outcome: Outcome) -> None:
        self.outcomes.append(outcome)
        self._staged = False
        done = len(self.outcomes)
        if step.reference and not any(later.reference for later in self.steps[done:]):
            parts = [each for taken, each in zip(self.steps, self.outcomes, strict=False) if taken.reference]
            figures = {name: value for part in parts for name, value in part.figures.items()}
            self.outcome = Outcome(True, " ".join(part.summary for part in parts), figures=figures)
            self._end_reference(self.outcome)
        elif done == len(self.steps):
            self._do_what_is_owed()

    def _fail_reference(self, outcome: Outcome) -> None:
        """A slip of the hand should not cost a job's readings, so a second try, with nothing adjusted, is allowed."""
        if not self.vouched:
            self._store_check(f"{self.phase}, failed try", outcome)
        elif not self.saved("second_try"):
            self.save(second_try=True)
            self._store_check(f"{self.phase}, first try", outcome)
            self.outcome = Outcome(False, outcome.summary, f"{outcome.advice} {_SECOND_TRY}")
        else:
            self.outcome = Outcome(False, outcome.summary, _SUSPECT)
            self._end_reference(outcome)

    def _end_reference(self, outcome: Outcome) -> None:
        self._store_check(self.phase, outcome, reference=True)
        self._recheck_at_s = clock.now_s() + 60 * self.limits.recheck_min
        if self.phase == CLOSING:
            self._enter("", [])
            self.job = self.records.close_job(self.job.id)
        elif not outcome.passed or len(self.outcomes) == len(self.steps):
            self._do_what_is_owed()

    def _store_check(self, name: str, outcome: Outcome, *, reference: bool = False) -> None:
        self.records.add_check(
            self.job.id, self.kind, name, outcome.passed, outcome.summary, reference=reference, details=outcome.figures
        )
