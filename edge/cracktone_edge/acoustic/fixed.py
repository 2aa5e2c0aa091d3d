"""The integer arithmetic of the C export, bit for bit. Every value is bounded, so 64 bits never overflow."""

import math
from dataclasses import dataclass

import numpy as np

from cracktone_edge.acoustic.spectra import Spectra
from cracktone_edge.acoustic.tables import Tables
from cracktone_edge.arrays import Flags, Floats, Integers

LOG_BITS = 16
"""Log spectra count in units of 2^-16 nepers."""
LOG_TABLE_BITS = 6
LOG_TABLE = np.array(
    [round(math.log1p(step / 2**LOG_TABLE_BITS) * 2**LOG_BITS) for step in range(2**LOG_TABLE_BITS + 1)], dtype=np.int64
)
FLOOR_BITS = 10
SQUARED_BITS = 19
"""Magnitudes are cut to this many bits before they are squared."""
MAX_CENTRED = 2**26
MAX_COORDINATE = 2**26
WEIGHT_BITS = 15
_CENTRE_BITS = 22
_MAGNITUDE_BITS = 24
_MAX_SHIFT = 52
_INT32_MAX = 2**31 - 1


@dataclass(frozen=True)
class IntegerTables:
    """`Tables` in integers. A feature counts in units of 2^-exponent, and limits are squared."""

    spectra: Spectra | None
    exponents: Integers
    mean: Integers
    projection: Integers
    projection_shift: int
    centres: Integers
    owners: Integers
    squared_radii: Integers
    basis: Integers | None
    squared_residual_limits: Integers | None

    def input_of(self, values: Floats) -> Integers:
        """What the C function is given, from float magnitudes (hits, frames, bins) or features (hits, features)."""
        if self.spectra is None:
            scaled = np.ldexp(values.astype(np.float64), self.exponents.astype(np.int32))
        else:
            scaled = values / values.max(axis=(1, 2), keepdims=True) * 2**_MAGNITUDE_BITS
        return np.asarray(np.rint(np.nan_to_num(scaled).clip(-_INT32_MAX, _INT32_MAX)), dtype=np.int64)

    def place(self, inputs: Integers) -> tuple[Integers, Floats]:
        """Each hit's class, and a novelty that is above 1 exactly when the C function says unknown."""
        features, silent = _log_spectra(self.spectra, inputs) if self.spectra else (inputs, None)
        centred = (features - self.mean).clip(-MAX_CENTRED, MAX_CENTRED)
        points = _projected(centred, self.projection, self.projection_shift)
        distances = np.stack([_squares(points - centre) for centre in self.centres], axis=1)
        chosen = distances.argmin(axis=1)
        novelty = _novelty(distances.min(axis=1), self.squared_radii[chosen])
        if self.basis is not None and self.squared_residual_limits is not None:
            residuals = _squares(centred) - _squares(_projected(centred, self.basis, WEIGHT_BITS))
            novelty = np.maximum(novelty, _novelty(residuals, self.squared_residual_limits[chosen]))
            novelty[silent] = np.inf
        return self.owners[chosen], novelty


def integer_tables(tables: Tables) -> IntegerTables:
    spectra = tables.features if isinstance(tables.features, Spectra) else None
    point_exponent = _CENTRE_BITS - _bits(np.abs(tables.centres).max() + tables.radii.max())
    row_bits = np.array([_bits(np.abs(row).max()) for row in tables.projection])
    if spectra:
        exponents = np.full(len(row_bits), LOG_BITS)
    else:  # one step of any feature moves the point by about as much, unless its mean would then not fit
        exponents = np.minimum(point_exponent + row_bits, [28 - _bits(abs(mean)) for mean in tables.mean])
    shift = min(max(WEIGHT_BITS - point_exponent - int((row_bits - exponents).max()), 0), _MAX_SHIFT)
    most_weight = 2**WEIGHT_BITS - 1
    return IntegerTables(
        spectra,
        exponents,
        mean=_rounded(tables.mean, exponents, _INT32_MAX),
        projection=_rounded(tables.projection, (point_exponent + shift - exponents)[:, None], most_weight),
        projection_shift=shift,
        centres=_rounded(tables.centres, point_exponent, MAX_COORDINATE),
        owners=tables.owners,
        squared_radii=_rounded(tables.radii, point_exponent, MAX_COORDINATE).clip(1) ** 2,
        basis=None if tables.basis is None else _rounded(tables.basis, WEIGHT_BITS, most_weight),
        squared_residual_limits=None
        if tables.residual_limits is None
        else _rounded(tables.residual_limits, LOG_BITS, _INT32_MAX).clip(1) ** 2,
    )


def floor_steps(spectra: Spectra) -> int:
    return round(math.ldexp(spectra.floor, FLOOR_BITS))


def _log_spectra(spectra: Spectra, magnitudes: Integers) -> tuple[Integers, Flags]:
    """The features, and which hits are silent."""
    frames = np.array(spectra.slice_frames)
    sums = np.add.reduceat(magnitudes, frames.cumsum() - frames, axis=1)
    levels = (sums // frames[:, None]).reshape(len(magnitudes), spectra.levels)
    totals = levels.sum(axis=1, keepdims=True).clip(1)
    features = _log((levels * spectra.levels << FLOOR_BITS) + floor_steps(spectra) * totals)
    features -= _log(totals << FLOOR_BITS)
    if spectra.power_shares:
        features = np.hstack([features, _power_shares(magnitudes)])
    return features, ~levels.any(axis=1)


def _power_shares(magnitudes: Integers) -> Integers:
    shifts = (np.frexp(magnitudes.max(axis=(1, 2), keepdims=True).astype(np.float64))[1] - SQUARED_BITS).clip(0)
    powers = ((magnitudes >> shifts) ** 2).sum(axis=1)
    totals = powers.sum(axis=1, keepdims=True).clip(1)
    return np.asarray(((powers << LOG_BITS) + totals // 2) // totals)


def _log(values: Integers) -> Integers:
    """Natural logarithms of values from 1 to 2^53, by the leading bit and a line between table entries."""
    mantissas, exponents = np.frexp(values.astype(np.float64))
    fractions = np.ldexp(mantissas, LOG_BITS + 1).astype(np.int64) - 2**LOG_BITS
    entries, parts = np.divmod(fractions, 2 ** (LOG_BITS - LOG_TABLE_BITS))
    rise = np.diff(LOG_TABLE)[entries] * parts >> LOG_BITS - LOG_TABLE_BITS
    return np.asarray((exponents.astype(np.int64) - 1) * LOG_TABLE[-1] + LOG_TABLE[entries] + rise)


def _projected(centred: Integers, weights: Integers, shift: int) -> Integers:
    return np.asarray((centred @ weights >> shift).clip(-MAX_COORDINATE, MAX_COORDINATE))


def _novelty(squares: Integers, limits: Integers) -> Floats:
    ratios = np.sqrt(squares.clip(0) / limits)
    return np.asarray(np.where(squares > limits, np.maximum(ratios, np.nextafter(1, 2)), ratios))


def _squares(rows: Integers) -> Integers:
    return np.asarray((rows * rows).sum(axis=1))


def _bits(size: float) -> int:
    """The least n with size < 2^n."""
    return math.frexp(size)[1]


def _rounded(values: Floats, exponents: Integers | int, most: int) -> Integers:
    scaled = np.ldexp(values.astype(np.float64), np.asarray(exponents, dtype=np.int32))
    return np.asarray(np.rint(scaled).clip(-most, most), dtype=np.int64)
