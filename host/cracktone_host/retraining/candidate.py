"""Training a candidate model, and comparing it with the active model on jobs that were held out of its training.

The candidate is refused if it misses more flaws, is clearly worse in another way, or has too few cases to test it.
"""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from cracktone_edge.arrays import Flags, Floats, Texts
from cracktone_edge.model import UNKNOWN, Model
from cracktone_edge.parallel import with_progress
from cracktone_host.retraining.cases import Case
from cracktone_host.trained import TrainedModel

MIN_FLAWS = 10
MIN_JOBS = 2
# An error rate is clearly worse if it rises by 2 points and the rise is statistically significant, or by 10 points.
_SIGNIFICANT_RISE, _LARGE_RISE = 0.02, 0.10
_Z_ONE_SIDED_95 = 1.645
_MOST_FOLDS = 5
_NEW_CLASS_ROWS = 5


class ModelPair(NamedTuple):
    """One figure for each of the two models."""

    active: float
    candidate: float


class CaseVerdicts(NamedTuple):
    """Each model's label for every reading of a case."""

    case: Case
    active: Texts
    candidate: Texts


class Misses:
    """The number of distinct flaws, and how many of them each model missed.

    A flaw is missed if, in any of its cases, at least half the readings are called `sound`. For acoustic emission,
    where `sound` is None, it is missed if at least half do not get its label.
    """

    def __init__(self, judged: Sequence[CaseVerdicts], sound: str | None) -> None:
        def missed(case: Case, labels: Texts) -> bool:
            return bool(np.mean(labels == sound if sound else labels != case.label) >= 0.5)

        flaws = [each for each in judged if each.case.label != sound]
        self.flaws = len({each.case.specimen for each in flaws})
        self.missed = ModelPair(
            len({each.case.specimen for each in flaws if missed(each.case, each.active)}),
            len({each.case.specimen for each in flaws if missed(each.case, each.candidate)}),
        )

    def refusals(self, what: str) -> list[str]:
        active, candidate = self.missed
        reason = f"it misses {candidate} of {self.flaws} {what}, where the active model misses {active}"
        return [reason] if candidate > active else []


class ErrorRates:
    """The share of each case's readings that the two models got wrong in one way, as (cases, 2), and its mean."""

    def __init__(self, judged: Sequence[CaseVerdicts], is_wrong: Callable[[Texts, str], Flags]) -> None:
        shares = [[is_wrong(labels, case.label).mean() for labels in both] for case, *both in judged]
        self.by_case = np.reshape(shares, (-1, 2))
        self.mean = ModelPair(*(self.by_case.mean(axis=0).tolist() if shares else (0.0, 0.0)))

    def refusals(self, what: str) -> list[str]:
        active, candidate = self.mean
        rises = np.diff(self.by_case).ravel()
        chance = _Z_ONE_SIDED_95 * rises.std(ddof=1) / np.sqrt(len(rises)) if len(rises) > 1 else 0.0
        is_worse = candidate - active > min(max(_SIGNIFICANT_RISE, chance), _LARGE_RISE)
        return [f"it has more {what}: {candidate:.1%} against the active model's {active:.1%}"] if is_worse else []


class Comparison:
    """The active model beside the candidate. The error rates are those on held-out jobs.

    `confirmed` is all of the confirmed cases, which the candidate was trained on. `sound` is the label of sound metal,
    or None for acoustic emission. `refusals` lists each way in which the candidate is worse.
    """

    def __init__(
        self, held_out: list[CaseVerdicts], frozen: list[CaseVerdicts], confirmed: list[CaseVerdicts], sound: str | None
    ) -> None:
        of_sound = [each for each in held_out if sound in (None, each.case.label)]
        of_flaws = [each for each in held_out if sound not in (None, each.case.label)]
        self.words = flaws, false_calls = _words(sound)
        self.jobs = len({each.case.job for each in held_out})
        self.held_out, self.frozen = Misses(held_out, sound), Misses(frozen, sound)
        self.false_calls = ErrorRates(of_sound, lambda labels, truth: (labels != truth) & (labels != UNKNOWN))
        self.unknowns = ErrorRates(of_sound, lambda labels, _: labels == UNKNOWN)
        self.unknown_cracks = ErrorRates(of_flaws, lambda labels, _: labels == UNKNOWN)
        on_held_out = self.held_out.refusals(f"{flaws} on held-out jobs")
        self.refusals = [
            *(on_held_out or Misses(confirmed, sound).refusals(f"confirmed {flaws}")),
            *self.frozen.refusals(f"{flaws} in the frozen set"),
            *self.false_calls.refusals(false_calls),
            *self.unknowns.refusals("unknown verdicts"),
            *self.unknown_cracks.refusals("cracks called unknown"),
        ]


def _words(sound: str | None) -> tuple[str, str]:
    """What an instrument's messages call its flaws and its false calls."""
    return ("cracks", "false calls") if sound else ("findings of a source", "wrong names")


def too_little_evidence(cases: Sequence[Case], sound: str | None) -> list[str]:
    """Each reason why these cases, from jobs that are new to the active model, are too few to test a candidate."""
    flaws = len({case.specimen for case in cases if case.label != sound})
    jobs = len({case.job for case in cases})
    reasons = []
    if flaws < MIN_FLAWS:
        reasons.append(
            f"new jobs have only {flaws} distinct confirmed {_words(sound)[0]}, and testing needs {MIN_FLAWS}"
        )
    if jobs < MIN_JOBS:
        reasons.append(f"testing needs {MIN_JOBS} new jobs with confirmed labels, and the records have {jobs}")
    if sound and all(case.label != sound for case in cases):
        reasons.append("no new job has confirmed sound metal, so its false calls cannot be counted")
    return reasons


class Trainer(Protocol):
    """How one instrument trains a candidate."""

    sound_class: str | None

    @property
    def active(self) -> Model: ...

    def train(self, cases: Sequence[Case], *, final: bool) -> TrainedModel:
        """Train on the original data and these cases. Only the `final` model needs to be validated."""

    def labels(self, model: Model, rows: Floats) -> Texts:
        """A model's labels for the rows of a case."""

    def consequences(self, candidate: Model) -> list[str]:
        """Sentences that whoever installs the candidate must read."""


@dataclass(frozen=True)
class RetrainingResult:
    """The candidate, or the reasons why it was refused."""

    simulated: bool
    refusals: Sequence[str]
    comparison: Comparison | None = None
    """None if there were too few cases to compare on."""
    candidate: TrainedModel | None = None
    """None if it is refused."""
    consequences: Sequence[str] = ()
    """What whoever installs the candidate must know."""

    def as_text(self) -> str:
        """The comparison as a table for the terminal."""
        comparison = self.comparison
        if comparison is None:
            return ""
        flaws, false_calls = comparison.words
        held_out, frozen = comparison.held_out, comparison.frozen
        rows = [
            (f"On {comparison.jobs} held-out jobs{' (simulated)' * self.simulated}", "active", "candidate"),
            (f"  {flaws} missed, of {held_out.flaws}", *map(str, held_out.missed)),
        ]
        for name, shares in (
            (false_calls, comparison.false_calls),
            ("unknowns", comparison.unknowns),
            ("cracks called unknown", comparison.unknown_cracks),
        ):
            if len(shares.by_case):
                rows.append((f"  {name}", *(f"{share:.1%}" for share in shares.mean)))
        if frozen.flaws:
            rows.append((f"Missed in the frozen set of {frozen.flaws}", *map(str, frozen.missed)))
        width = max(len(row[0]) for row in rows)
        lines = [f"{name:<{width}}  {active:>7}  {candidate:>9}" for name, active, candidate in rows]
        if self.candidate:
            lines.append(self.candidate.document["quality"]["summary"])
        return "\n".join([*lines, *self.consequences])

    def as_json(self) -> dict[str, object]:
        """What `model retrain --json` prints."""
        result: dict[str, object] = {
            "accepted": self.candidate is not None,
            "candidate": self.candidate.model.id if self.candidate else None,
            "refusals": self.refusals,
            "consequences": self.consequences,
            "simulated": self.simulated,
        }
        if comparison := self.comparison:
            result["held_out"] = {
                "jobs": comparison.jobs,
                "flaws": comparison.held_out.flaws,
                "missed": comparison.held_out.missed._asdict(),
                "false_calls": comparison.false_calls.mean._asdict(),
                "unknowns": comparison.unknowns.mean._asdict(),
                "unknown_cracks": comparison.unknown_cracks.mean._asdict(),
            }
            result["frozen"] = {"flaws": comparison.frozen.flaws, "missed": comparison.frozen.missed._asdict()}
        return result


def retrain(trainer: Trainer, cases: Sequence[Case], frozen: Sequence[Case]) -> RetrainingResult:
    """Train a candidate on the confirmed `cases`. Test it on new jobs, held out in turn, and on the `frozen` set."""
    simulated = any(case.simulated for case in cases)
    # A job that the active model has already learned from is used for training, but not for testing.
    provenance = trainer.active.document["provenance"]
    seen_jobs = set(provenance["retraining"]["jobs"] if "retraining" in provenance else ())
    if absent := seen_jobs - {case.job for case in cases}:
        logging.warning(
            "The records lack %d jobs that the active model learned from; give every records file.", len(absent)
        )
    new_cases = [case for case in cases if case.job not in seen_jobs]
    if refusals := too_little_evidence(new_cases, trainer.sound_class):
        return RetrainingResult(simulated, refusals)

    def learnable(these: Sequence[Case]) -> list[Case]:
        """Leave out a new label until it has enough rows to become a class."""
        rows = Counter(case.label for case in these for _ in case.rows)
        return [case for case in these if case.label in trainer.active.classes or rows[case.label] >= _NEW_CLASS_ROWS]

    def judge(candidate: Model, these: Sequence[Case]) -> list[CaseVerdicts]:
        return [
            CaseVerdicts(case, *(trainer.labels(model, case.rows) for model in (trainer.active, candidate)))
            for case in these
        ]

    new_jobs = sorted({case.job for case in new_cases})
    held_out = []
    for fold in with_progress(range(min(len(new_jobs), _MOST_FOLDS)), "Holding jobs out"):
        jobs = set(new_jobs[fold::_MOST_FOLDS])
        tested = [case for case in new_cases if case.job in jobs]
        specimens = {case.specimen for case in tested}
        training = [case for case in cases if case.job not in jobs and case.specimen not in specimens]
        held_out += judge(trainer.train(learnable(training), final=False).model, tested)

    candidate = trainer.train(learnable(cases), final=True)
    comparison = Comparison(
        held_out, judge(candidate.model, frozen), judge(candidate.model, cases), trainer.sound_class
    )
    consequences = trainer.consequences(candidate.model)
    if comparison.refusals:
        return RetrainingResult(simulated, comparison.refusals, comparison, None, consequences)
    document = deepcopy(candidate.document)
    all_jobs = sorted({case.job for case in cases})
    document["provenance"]["retraining"] = {"replaces": trainer.active.id, "jobs": all_jobs, "changes": consequences}
    return RetrainingResult(simulated, [], comparison, replace(candidate, document=document), consequences)
