"""The correction from one unit's levels to those its model was trained on, and fitting it on sound metal."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict, cast

import numpy as np
from numpy.typing import ArrayLike

from cracktone_edge.arrays import Floats
from cracktone_edge.calibration.placements import CalibrationPlacement
from cracktone_edge.microwave.model import MicrowaveModel
from cracktone_edge.microwave.tables import MAX_BASIS_FUNCTIONS, MAX_LEVEL_DB, closest_on, numbers, radial_basis

RBF_WIDTH_DB = 1.2
_MAX_GAIN_DB = 15.0
_GAIN_STEP_DB = 0.01
_CURVE_POINTS = 81
_CENTRES = 33
_ROUNDS = 6
_GOOD_FIT = 4.0

# Prior standard deviations of the things that can explain a reading.
_READING_DB = 0.02
_OFF_CURVE_DB = 0.04
_ALONG_CURVE_DB = 0.3
_PLACEMENT_MM = 0.004
_DETUNING_MM = 0.015
_OFFSET_DB = 5.0
_SLOPE = 0.07
_LEAKAGE_DB = 0.7
_LEAKAGE_SPAN_MM = 0.1
_BEND_DB = 0.5


class StoredCorrection(TypedDict):
    scale: float
    offsets_db: list[float]
    centres_db: list[list[float]]
    weights_db: list[list[float]]
    zero_db: float


@dataclass(frozen=True)
class Correction:
    """`scale * (raw - zero_db) + offsets_db`, plus radial basis functions that bend it onto the model's sound curve.

    `centres_db` and `weights_db` have a row for each basis function and a column for each tone.
    """

    scale: float
    offsets_db: Floats
    centres_db: Floats
    weights_db: Floats
    zero_db: float = 0.0
    """The drift since calibration, as the last re-zero found it."""

    @classmethod
    def of_gain(cls, gain_db: float, tone_count: int) -> "Correction":
        no_centres = np.empty((0, tone_count))
        return cls(1.0, np.full(tone_count, gain_db), no_centres, no_centres)

    @classmethod
    def read(cls, stored: StoredCorrection) -> "Correction":
        shape = (min(len(stored["centres_db"]), MAX_BASIS_FUNCTIONS), len(stored["offsets_db"]))
        return cls(
            float(numbers(stored["scale"], (), "scale", 10)),
            numbers(stored["offsets_db"], shape[1:], "offsets_db", MAX_LEVEL_DB),
            numbers(stored["centres_db"], shape, "centres_db", MAX_LEVEL_DB),
            numbers(stored["weights_db"], shape, "weights_db", MAX_LEVEL_DB),
            float(numbers(stored["zero_db"], (), "zero_db", MAX_LEVEL_DB)),
        )

    @property
    def document(self) -> StoredCorrection:
        return cast(StoredCorrection, {name: np.asarray(value).tolist() for name, value in vars(self).items()})

    @property
    def gain_db(self) -> float | None:
        """The gain, if the correction is nothing more. It then applies at every frequency of a sweep."""
        is_gain = self.scale == 1 and not len(self.centres_db) and not np.ptp(self.offsets_db)
        return float(self.offsets_db[0] - self.zero_db) if is_gain else None

    def apply(self, raw_db: ArrayLike) -> Floats:
        """Correct one reading, or rows of readings."""
        levels_db = self.scale * (np.asarray(raw_db, dtype=np.float64) - self.zero_db) + self.offsets_db
        if len(self.centres_db):
            # A reading that is not finite stays so, without a numpy warning.
            with np.errstate(invalid="ignore", over="ignore"):
                near = radial_basis(np.atleast_2d(levels_db), self.centres_db, np.array(RBF_WIDTH_DB))
            levels_db += (near @ self.weights_db).reshape(levels_db.shape)
        return levels_db


def fit_correction(model: MicrowaveModel, steps: Sequence[CalibrationPlacement], all_raw_db: Floats) -> Correction:
    """Fit a single gain if that is enough, as for a unit's own model: a freer fit would only add noise."""
    fitted = np.array([not step.verifies for step in steps])
    standoffs_mm, raw_db = np.array([step.standoff_mm for step in steps])[fitted], all_raw_db[fitted]
    if model.standoff_range_mm is None:  # the shims cannot be matched to the curve, so only a gain is fitted
        gains_db = np.arange(-_MAX_GAIN_DB, _MAX_GAIN_DB, _GAIN_STEP_DB)
        best = _mean_squares(raw_db + gains_db[:, None, None], model.sound_centre_lines_db).argmin()
        return Correction.of_gain(round(float(gains_db[best]), 3), len(model.tones_hz))

    errors_db = model.sound_levels_db(standoffs_mm) - raw_db
    gains_db = np.median(errors_db) + np.arange(-0.5, 0.5, _GAIN_STEP_DB)
    curve_db = model.sound_levels_db(np.linspace(*model.standoff_range_mm, _CURVE_POINTS))
    off = _mean_squares(raw_db + gains_db[:, None, None], np.stack([curve_db[:-1], curve_db[1:]], axis=1))
    along = ((errors_db - gains_db[:, None, None]) ** 2).sum(axis=2).mean(axis=1)
    costs = off / _OFF_CURVE_DB**2 + along / _ALONG_CURVE_DB**2
    if costs.min() < _GOOD_FIT:
        return Correction.of_gain(round(float(gains_db[costs.argmin()]), 3), len(model.tones_hz))
    return _bend(model, standoffs_mm, raw_db)


def _mean_squares(trials_db: Floats, segments_db: Floats) -> Floats:
    """The mean squared distance from a curve, for each trial in a (trials, readings, tones) array."""
    closest_db = closest_on(segments_db, trials_db.reshape(-1, trials_db.shape[2])).reshape(trials_db.shape)
    return np.asarray(((trials_db - closest_db) ** 2).sum(axis=2).mean(axis=1))


def _bend(model: MicrowaveModel, standoffs_mm: Floats, raw_db: Floats) -> Correction:
    assert model.standoff_range_mm
    dense_mm = np.linspace(*model.standoff_range_mm, _CENTRES)
    slope, offsets_db, unit_curve_db = _unit_curve(model, standoffs_mm, raw_db, dense_mm)
    centres_db = ((unit_curve_db - offsets_db) / slope).round(3)
    covariance = radial_basis(centres_db, centres_db, np.array(RBF_WIDTH_DB))
    covariance += (_OFF_CURVE_DB / _BEND_DB) ** 2 * np.eye(_CENTRES)
    weights_db = np.linalg.solve(covariance, model.sound_levels_db(dense_mm) - centres_db)
    return Correction(1 / slope, -offsets_db / slope, centres_db, weights_db.round(4))


def _unit_curve(
    model: MicrowaveModel, standoffs_mm: Floats, raw_db: Floats, wanted_mm: Floats
) -> tuple[float, Floats, Floats]:
    """The detector's slope and offsets against the model's, and the unit's sound curve between its shims.

    Gaussian-process regression: the unit reads `slope * curve + offsets + leakage`, with leakage smooth in the
    stand-off. The stand-offs are fitted too: shims are not exact, and a shifted resonance acts like a changed gap.
    """
    assert model.standoff_range_mm
    count, tone_count = raw_db.shape
    mean_db = model.sound_levels_db(standoffs_mm).mean(axis=0)
    standoff_covariance = _DETUNING_MM**2 * _similarity(standoffs_mm, standoffs_mm, 4 * _LEAKAGE_SPAN_MM)
    standoff_covariance += _PLACEMENT_MM**2 * np.eye(count)
    lowest_mm, highest_mm = model.standoff_range_mm
    fitted_mm = standoffs_mm
    for _ in range(_ROUNDS):
        inside_mm = np.clip(fitted_mm, lowest_mm, highest_mm)
        below_mm = np.maximum(inside_mm - _PLACEMENT_MM, lowest_mm)
        above_mm = np.minimum(inside_mm + _PLACEMENT_MM, highest_mm)
        tangents = model.sound_levels_db(above_mm) - model.sound_levels_db(below_mm)
        tangents /= np.maximum(above_mm - below_mm, 1e-9)[:, None]
        curve_db = model.sound_levels_db(inside_mm)
        by_standoff = (np.eye(count)[:, None, :] * tangents[:, :, None]).reshape(-1, count)
        by_slope = (curve_db - mean_db).ravel()
        per_tone = _OFFSET_DB**2 + _LEAKAGE_DB**2 * _similarity(inside_mm, inside_mm, _LEAKAGE_SPAN_MM)
        covariance = np.kron(per_tone, np.eye(tone_count)) + _SLOPE**2 * np.outer(by_slope, by_slope)
        covariance += by_standoff @ standoff_covariance @ by_standoff.T + _READING_DB**2 * np.eye(raw_db.size)
        weights = np.linalg.solve(covariance, (raw_db - curve_db).ravel() + by_standoff @ (inside_mm - standoffs_mm))
        # Take half steps, because full steps oscillate across the curve's corners.
        fitted_mm = (fitted_mm + standoffs_mm + standoff_covariance @ by_standoff.T @ weights) / 2
    slope = float(np.clip(1 + _SLOPE**2 * by_slope @ weights, 0.5, 2))
    by_shim = weights.reshape(count, tone_count)
    offsets_db = _OFFSET_DB**2 * by_shim.sum(axis=0) + (1 - slope) * mean_db
    leakage_db = _LEAKAGE_DB**2 * _similarity(wanted_mm, inside_mm, _LEAKAGE_SPAN_MM) @ by_shim
    return slope, offsets_db, slope * model.sound_levels_db(wanted_mm) + offsets_db + leakage_db


def _similarity(these_mm: Floats, those_mm: Floats, span_mm: float) -> Floats:
    return radial_basis(these_mm[:, None], those_mm[:, None], np.array(span_mm))
