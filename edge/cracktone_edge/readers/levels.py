"""Levels in dB, and the guard against reading linear magnitudes as dB."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cracktone_edge.arrays import Floats
from cracktone_edge.errors import InputError

# A passive probe reflects at most 1; an imperfect calibration adds a little.
LARGEST_MAGNITUDE = 1.5
_DB_DECIMALS = 6


def decibels(values: NDArray[Any]) -> Floats:
    """Rounded, so that a level that was stored as a magnitude comes back as the same number."""
    with np.errstate(all="ignore"):
        levels_db: Floats = np.round(20 * np.log10(np.abs(values)), _DB_DECIMALS)
    return levels_db


def looks_linear(values: Floats) -> bool:
    if values.size and values.flat[0] < 0:
        return False
    finite = values[np.isfinite(values)]
    return bool(finite.size and 0 <= finite.min() < finite.max() <= LARGEST_MAGNITUDE)


def linear_error(place: object) -> InputError:
    return InputError(
        f"{place}: the levels lie between 0 and about 1, like linear magnitudes and unlike dB; "
        "say which they are with --levels linear or --levels db"
    )


def from_magnitudes(place: object, magnitudes: Floats) -> Floats:
    if (magnitudes < 0).any():
        raise InputError(f"{place}: has negative levels, which cannot be linear magnitudes")
    return decibels(magnitudes)
