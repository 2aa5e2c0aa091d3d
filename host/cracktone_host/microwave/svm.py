"""The classifier at given tones: the sound region, and the simplest polynomial SVM that does the job."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from cracktone_edge.arrays import Floats, Integers
from cracktone_edge.microwave.decision import decide
from cracktone_edge.microwave.tables import (
    MAX_LEVEL_DB,
    MicrowaveTables,
    StoredBoxes,
    StoredSound,
    StoredTables,
    read_tables,
    terms,
)
from cracktone_host.microwave.dataset import NoiseModel, TrainingSet
from cracktone_host.microwave.guard import FittedGuard, fit_guard
from cracktone_host.microwave.sound_region import Box, HardNegatives, hard_negatives, positions_of, sound_region

_MAX_ROWS = 1500
_MAX_ITERATIONS = 100_000
_NOISY_ROWS = 2000
_MISS_COST, _FALSE_CALL_COST, _UNKNOWN_FLAW_COST = 3.0, 2.0, 0.3
_COST_PER_TERM = 0.25
"""Each term of the polynomial must save this many wrongly judged specimens."""
_LEAST_ROOM_DB = 6


class _Hyperparameters(NamedTuple):
    degree: int
    penalty: float
    sound_weight: float = 1.0


_CANDIDATES = (_Hyperparameters(1, 1), _Hyperparameters(1, 30), _Hyperparameters(2, 3), _Hyperparameters(3, 3))
# Flaws lie on both sides of a bent sound curve. The boxes stop most misses there, so sound rows get more weight.
_CANDIDATES_FOR_A_CURVE = (_Hyperparameters(3, 3, 10), _Hyperparameters(3, 50, 10))


class _QuietSvc(SVC):  # type: ignore[misc]
    """Does not warn on reaching its limit of iterations, as such a fit is scored like any other.

    A warnings filter would change the whole process, and `catch_warnings` is not safe in the validation's threads.
    """

    def _warn_from_fit_status(self) -> None:
        pass


@dataclass(frozen=True)
class ScaledSvm:
    """A fitted SVC whose input is `levels_db * gains + biases`."""

    svm: SVC
    gains: Floats
    biases: Floats

    @classmethod
    def of(cls, pipeline: Pipeline) -> "ScaledSvm":
        biases, stepped = pipeline[:-1].transform(np.repeat([[0.0], [1.0]], pipeline.n_features_in_, axis=1))
        return cls(pipeline[-1], stepped - biases, biases)


def _expanded(scaled: ScaledSvm, centre_db: Floats) -> tuple[int, Floats]:
    """Expand the SVM into plain polynomials in `level - centre_db`, one for each pair of classes.

    Returns the degree, and a row of coefficients for each pair. A polynomial is positive for the first of its pair.
    """
    svm, tone_count = scaled.svm, len(centre_db)
    assert svm.kernel in ("linear", "poly")
    degree, gamma, constant = (1, 1.0, 0.0) if svm.kernel == "linear" else (svm.degree, svm._gamma, svm.coef0)
    # Each support vector's kernel is (base + slopes . offsets) ** degree, which the multinomial theorem expands.
    bases = gamma * svm.support_vectors_ @ (centre_db * scaled.gains + scaled.biases) + constant
    slopes = gamma * svm.support_vectors_ * scaled.gains
    kernels = np.column_stack(
        [
            _orderings(term, degree) * bases ** (degree - len(term)) * slopes[:, list(term)].prod(axis=1)
            for term in terms(tone_count, degree)
        ]
    )
    owners = np.repeat(np.arange(len(svm.classes_)), svm.n_support_)
    boundaries = np.array(
        [
            (svm.dual_coef_[second - 1] * (owners == first) + svm.dual_coef_[first] * (owners == second)) @ kernels
            for first, second in combinations(range(len(svm.classes_)), 2)
        ]
    )
    boundaries[:, 0] += svm.intercept_
    # With two classes, scikit-learn reverses libsvm's sign.
    return degree, -boundaries if len(svm.classes_) == 2 else boundaries


def _orderings(term: tuple[int, ...], degree: int) -> float:
    return math.perm(degree, len(term)) / math.prod(map(math.factorial, Counter(term).values()))


@dataclass(frozen=True)
class Classifier:
    """The fitted SVM and sound region, which together decide a verdict."""

    data: TrainingSet
    """The training rows, at the tones."""
    svm: ScaledSvm | None
    boxes: list[Box]
    guard: FittedGuard | None = None

    def stored(self) -> StoredTables:
        """The tables, still without the sound curve and the estimates, which decide no verdict."""
        low_db, high_db = self._range_db()
        centre_db = ((low_db + high_db) / 2)[self.guard.svm_tones if self.guard else slice(None)]
        degree, boundaries = _expanded(self.svm, centre_db) if self.svm else (1, np.empty((0, 0)))
        sound: StoredSound = {
            "class": self.data.sound,
            **_stored_boxes(self.boxes),
            "standoffs_mm": [],
            "curve_db": [],
            "scatter_db": 0.0,
        }
        stored: StoredTables = {
            "low_db": low_db.tolist(),
            "high_db": high_db.tolist(),
            "degree": degree,
            "boundaries": boundaries.tolist(),
            "sound": sound if self.boxes else None,
            "estimates": {},
        }
        if self.guard:
            stored["guard"] = {
                "svm_tones": self.guard.svm_tones.tolist(),
                "seated_low_db": np.maximum(self.guard.seated_low_db, low_db).round(3).tolist(),
                "seated_high_db": self.guard.seated_high_db.round(3).tolist(),
                "flaws": _stored_boxes(self.guard.flaw_boxes),
            }
        return stored

    @cached_property
    def tables(self) -> MicrowaveTables:
        return read_tables(self.stored(), len(self.data.frequencies_hz), len(self.data.classes))

    def _range_db(self) -> tuple[Floats, Floats]:
        """The levels to accept. A resonance can dip far below those seen; a much higher level means a faulty unit."""
        low_db, high_db = self.data.levels_db.min(axis=0), self.data.levels_db.max(axis=0)
        span_db = high_db - low_db
        if self.boxes:
            reaches_db = np.array([box.half_widths_db @ np.abs(box.axes) for box in self.boxes])
            centres_db = np.array([box.centre_db for box in self.boxes])
            low_db = np.minimum(low_db - np.maximum(span_db / 2, _LEAST_ROOM_DB), (centres_db - reaches_db).min(axis=0))
            high_db = np.maximum(high_db + np.maximum(span_db / 20, 0.5), (centres_db + reaches_db).max(axis=0))
        else:
            room_db = np.maximum(span_db, _LEAST_ROOM_DB)
            low_db, high_db = low_db - room_db, high_db + room_db
        if self.guard:
            low_db, high_db = self.guard.widened(low_db, high_db)
        low_db, high_db = np.floor(low_db * 10) / 10, np.ceil(high_db * 10) / 10
        return np.maximum(low_db, -MAX_LEVEL_DB), np.minimum(high_db, MAX_LEVEL_DB)


def _stored_boxes(boxes: list[Box]) -> StoredBoxes:
    return {
        "centres_db": [box.centre_db.round(3).tolist() for box in boxes],
        "axes": [box.axes.round(6).tolist() for box in boxes],
        "half_widths_db": [box.half_widths_db.round(4).tolist() for box in boxes],
    }


def with_sound_region(pipeline: Pipeline, at_tones: TrainingSet) -> Classifier:
    """Add a sound region to a pipeline of a scaler and an SVM that was fitted on `at_tones`."""
    sound = at_tones.take(at_tones.is_sound)
    boxes = []
    if len(sound):
        positions = positions_of(sound.levels_db, sound.standoffs_mm)
        boxes = sound_region(sound.levels_db, positions, NoiseModel(), hard_negatives(at_tones, positions))
    return Classifier(at_tones, ScaledSvm.of(pipeline), boxes)


def fit_classifier(
    data: TrainingSet, sound_positions: Floats, negatives: HardNegatives, noise: NoiseModel
) -> Classifier:
    """Fit the sound region, then SVMs of rising complexity, and keep the one of least cost on noisy rows."""
    boxes = sound_region(data.levels_db[data.is_sound], sound_positions, noise, negatives) if data.sound >= 0 else []
    if len(data.classes) == 1:
        return Classifier(data, None, boxes)
    some = data.at_most(_MAX_ROWS // len(data.classes))
    noisy = _with_noise(some, noise)
    specimens = len(np.unique(some.groups * len(data.classes) + some.targets))
    sample_size = max(specimens, len(some) / 4)
    scored = []
    for setting in _CANDIDATES_FOR_A_CURVE if len(boxes) > 3 else _CANDIDATES:
        classifier = Classifier(data, _fit_svm(some, boxes, noise, setting), boxes)
        cost, term_count = _cost(classifier, noisy), classifier.tables.boundaries.shape[1]
        scored.append((cost + (_COST_PER_TERM * term_count + np.log10(setting.penalty) / 4) / sample_size, classifier))
        if cost < _COST_PER_TERM / sample_size:
            break
    return min(scored, key=lambda entry: entry[0])[1]


def fit_guarded(
    data: TrainingSet, svm_tones: Integers, sound_positions: Floats, negatives: HardNegatives, noise: NoiseModel
) -> Classifier:
    """The SVM that its own tones alone would give, with the sound region and the guard drawn at all the tones."""
    svm = fit_classifier(data.at(svm_tones), sound_positions, negatives.at(svm_tones), noise).svm
    boxes = sound_region(data.levels_db[data.is_sound], sound_positions, noise, negatives)
    return Classifier(data, svm, boxes, fit_guard(data, svm_tones, noise))


def _fit_svm(data: TrainingSet, boxes: list[Box], noise: NoiseModel, setting: _Hyperparameters) -> ScaledSvm:
    levels_db, targets = data.levels_db, data.targets
    if len(boxes) > 1:  # the centre lines between the sound specimens are sound too
        on_db = [box.centre_db + end * box.axes[-1] * np.ptp(box.half_widths_db) for box in boxes for end in (-1, 0, 1)]
        levels_db, targets = np.vstack([levels_db, on_db]), np.append(targets, [data.sound] * len(on_db))
    weights = len(targets) / len(data.classes) / np.bincount(targets)
    if boxes:
        weights[data.sound] *= setting.sound_weight
    # Each tone is scaled by its own scatter, so the SVM's margin is measured against that scatter.
    own = data.is_sound if len(boxes) == 1 else np.ones(len(data), dtype=bool)
    scatter = [data.levels_db[own & (data.targets == target)].var(axis=0) for target in np.unique(data.targets[own])]
    units_db = np.sqrt(np.mean(scatter, axis=0) + noise.variance)
    gains = 1 / units_db / np.sqrt(np.mean((levels_db.var(axis=0) + noise.variance) / units_db**2))
    biases = -levels_db.mean(axis=0) * gains
    svm = _QuietSvc(
        kernel="poly",
        degree=setting.degree,
        C=setting.penalty,
        gamma=1 / levels_db.shape[1],
        coef0=1,
        max_iter=_MAX_ITERATIONS,
    )
    with config_context(assume_finite=True, skip_parameter_validation=True):
        return ScaledSvm(svm.fit(levels_db * gains + biases, targets, weights[targets]), gains, biases)


def _with_noise(data: TrainingSet, noise: NoiseModel) -> TrainingSet:
    """Copies of the rows with the instrument's noise and drift added, so that a narrow margin shows as errors."""
    copies = data.take(np.resize(np.arange(len(data)), _NOISY_ROWS))
    random = np.random.default_rng(0)
    copies.levels_db[:] += random.normal(0, noise.noise_db, copies.levels_db.shape)
    copies.levels_db[:] += random.normal(0, noise.drift_db, (len(copies), 1))
    return copies


def _cost(classifier: Classifier, data: TrainingSet) -> float:
    """The mean cost of the wrong verdicts, with each class counting equally."""
    nearest, reasons = decide(classifier.tables, data.levels_db)
    costs = (nearest != data.targets).astype(np.float64)
    if data.sound >= 0:
        taken_for_sound = np.where(reasons, _UNKNOWN_FLAW_COST, _MISS_COST)
        costs *= np.where(data.is_sound, _FALSE_CALL_COST, np.where(nearest == data.sound, taken_for_sound, 0.3))
    return float(np.mean(np.bincount(data.targets, costs) / np.bincount(data.targets)))
