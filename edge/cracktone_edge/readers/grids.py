"""Frequency grids: their units, their order, and a model's tones on them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cracktone_edge.arrays import Floats, Integers
from cracktone_edge.errors import InputError
from cracktone_edge.readers.text.cells import FREQUENCY_UNITS, quoted
from cracktone_edge.units import hertz

# Frequencies this close, as a share of themselves, differ only in how many digits were saved.
SAME_FREQUENCY = 1e-7
LEAST_PLAIN_HZ = 1e5
_MAY_BE_THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}([.,])\d{3}(?![\d.,eE])")
_DEFAULT_GAP_SHARE = 0.004


def plain_scale(place: object, highest: float, unit: str | None) -> float:
    """Hz per unit, for frequencies that name no unit."""
    if unit:
        return FREQUENCY_UNITS[unit.lower()]
    if highest < LEAST_PLAIN_HZ:
        raise InputError(
            f"{place}: the frequencies name no unit and end at {highest:g}, which is too low to be in Hz; "
            "write the unit in the header, or give --frequency-unit"
        )
    return 1.0


def refuse_thousands(place: object, frequency: str, scale: float, levels: Sequence[str]) -> None:
    """12,030 MHz beside a level of -1.5 has two decimal marks, or else it is 12.03 GHz."""
    found = _MAY_BE_THOUSANDS.search(frequency) if scale in (1e3, 1e6) else None
    if found and any({",": ".", ".": ","}[found[1]] in level for level in levels):
        raise InputError(
            f'{place}: the "{found[1]}" in {quoted(frequency)} may mark decimals or thousands; '
            "save frequencies without thousands marks, and with the decimal mark of the levels"
        )


def tidy(frequencies_hz: Floats) -> Floats:
    """To the millihertz, so that 12.03 GHz is the same number as 12030000000 Hz."""
    with np.errstate(over="ignore"):
        return np.round(frequencies_hz, 3)


def same_grid(first_hz: Floats, second_hz: Floats) -> bool:
    return len(first_hz) == len(second_hz) and bool((abs(first_hz - second_hz) <= SAME_FREQUENCY * first_hz).all())


def describe(frequencies_hz: Floats) -> str:
    return f"{len(frequencies_hz):,} points from {hertz(frequencies_hz[0])} to {hertz(frequencies_hz[-1])}"


@dataclass(frozen=True)
class Interpolation:
    points: Integers
    """The points of the grid that the tones need."""
    terms: Sequence[tuple[Integers, Floats]]
    """For each tone, its places in `points` and their weights."""

    def apply(self, levels_at_points_db: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.column_stack([levels_at_points_db[:, places] @ weights for places, weights in self.terms])


@dataclass(frozen=True)
class Tones:
    frequencies_hz: tuple[float, ...]
    max_gap_hz: float | None = None
    """The widest step of a grid across which a tone may be interpolated. By default, 0.4% of the tone."""

    def on(self, place: object, grid_hz: Floats) -> Interpolation:
        try:
            return _interpolation(self, grid_hz.astype(np.float64).tobytes())
        except InputError as error:
            raise InputError(f"{place}: {error}") from None


@lru_cache(maxsize=2)  # the files of a folder have the same grid
def _interpolation(tones: Tones, grid: bytes) -> Interpolation:
    grid_hz = np.frombuffer(grid)
    neighbours = [_neighbours(grid_hz, tone_hz, tones.max_gap_hz) for tone_hz in tones.frequencies_hz]
    points = np.array(sorted({point for near in neighbours for point in near}))
    terms = [
        (np.searchsorted(points, near), _lagrange_weights(grid_hz[near], tone_hz))
        for near, tone_hz in zip(neighbours, tones.frequencies_hz, strict=True)
    ]
    return Interpolation(points, terms)


def _neighbours(grid_hz: Floats, tone_hz: float, max_gap_hz: float | None) -> list[int]:
    nearest = int(np.argmin(abs(grid_hz - tone_hz)))
    if abs(grid_hz[nearest] - tone_hz) <= SAME_FREQUENCY * tone_hz:
        return [nearest]
    if not grid_hz[0] < tone_hz < grid_hz[-1]:
        raise InputError(f"its {describe(grid_hz)} do not cover the model's tone at {hertz(tone_hz)}")
    above = int(np.searchsorted(grid_hz, tone_hz))
    gap_hz = grid_hz[above] - grid_hz[above - 1]
    max_gap_hz = max_gap_hz or _DEFAULT_GAP_SHARE * tone_hz
    if gap_hz > max_gap_hz:
        raise InputError(
            f"has no point at the model's tone of {hertz(tone_hz)}, and its frequencies there are "
            f"{hertz(gap_hz)} apart, too coarse to interpolate; use steps of {max_gap_hz / 1e6:.3g} MHz or less"
        )
    if 2 <= above < len(grid_hz) - 1:
        steps = np.diff(grid_hz[above - 2 : above + 2])
        if steps.max() < 2 * steps.min():  # a cubic through uneven points would amplify their noise
            return list(range(above - 2, above + 2))
    return [above - 1, above]


def _lagrange_weights(nodes_hz: Floats, tone_hz: float) -> Floats:
    return np.array(
        [np.prod([(tone_hz - other) / (node - other) for other in nodes_hz if other != node]) for node in nodes_hz]
    )


def widest_gap_hz(start_hz: float, stop_hz: float, points: float) -> float:
    """How coarse a grid may be for a model that was trained on this one: twice its step, or a 100th of its span."""
    return 1.001 * (stop_hz - start_hz) * max(2 / max(points - 1, 50), 1 / 100)
