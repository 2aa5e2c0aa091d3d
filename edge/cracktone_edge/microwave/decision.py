"""From levels to verdicts: a batch at a time with numpy, or one reading at a time in plain Python."""

from collections.abc import Callable, Sequence
from enum import IntEnum
from operator import mul, sub

import numpy as np

from cracktone_edge.arrays import Flags, Floats, Integers
from cracktone_edge.microwave.fixed_point import to_mdb
from cracktone_edge.microwave.tables import MAX_DEGREE, MicrowaveTables, Numbers, horner, terms
from cracktone_edge.model import UNKNOWN

# Small enough for the working arrays to stay in the processor's cache.
_BLOCK_ROWS = 16384
_FEW_ROWS = 256


class Reason(IntEnum):
    """Why a reading is `unknown`. The graph and the exports use the same numbers."""

    NONE = 0
    NOT_FINITE = 1
    OUT_OF_RANGE = 2
    UNLIKE_SOUND = 3


def decide(tables: MicrowaveTables, levels_db: Floats) -> tuple[Integers, Integers]:
    """The index of the nearest class, and the `Reason`, for each row of (rows, tones) levels in dB."""
    nearest = np.empty(len(levels_db), dtype=np.uint8)
    reasons = np.zeros(len(levels_db), dtype=np.uint8)
    low, high, centre = tables.low[:, None], tables.high[:, None], tables.centre[:, None]
    for start in range(0, len(levels_db), _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        levels: Numbers = np.ascontiguousarray(levels_db[rows].T, dtype=np.float64)
        if tables.shifts:
            levels = to_mdb(levels)
        in_range = ((levels >= low) & (levels <= high)).all(axis=0)
        if not in_range.all():
            levels = np.fmin(np.fmax(levels, low), high)
            outside = start + np.flatnonzero(~in_range)
            reasons[outside] = np.where(
                np.isfinite(levels_db[outside]).all(axis=1), Reason.OUT_OF_RANGE, Reason.NOT_FINITE
            )
        offsets = levels - centre
        nearest[rows] = _vote(tables, offsets)
        voted_sound = np.flatnonzero(in_range & (nearest[rows] == tables.sound))
        if len(voted_sound) > _FEW_ROWS:
            voted_sound = voted_sound[~_well_inside(tables, offsets.take(voted_sound, axis=1))]
        if len(voted_sound):
            reasons[rows][voted_sound[~_in_a_box(tables, offsets.take(voted_sound, axis=1))]] = Reason.UNLIKE_SOUND
    return nearest, reasons


def _vote(tables: MicrowaveTables, offsets: Numbers) -> Integers | Flags:
    def add_product(total: Numbers, tone: int, factor: Numbers) -> Numbers:
        product: Numbers = offsets[tone] * factor
        if tables.shifts:
            product >>= tables.shifts[tone]
        product += total
        return product

    wins = [horner(row, tables.tone_count, tables.degree, add_product) > 0 for row in tables.boundaries]
    if len(wins) == 1:
        return np.asarray(~wins[0])
    votes = np.zeros((tables.class_count, offsets.shape[1]), dtype=np.uint8)
    for (first, second), won in zip(tables.pairs, wins, strict=True):
        votes[first] += won
        votes[second] += ~won
    return np.asarray(votes.argmax(axis=0))


def _in_a_box(tables: MicrowaveTables, offsets: Numbers) -> Flags:
    along = tables.axes.reshape(-1, tables.tone_count) @ offsets
    between = (along >= tables.floors.reshape(-1, 1)) & (along <= tables.ceilings.reshape(-1, 1))
    return np.asarray(between.reshape(*tables.floors.shape, -1).all(axis=1).any(axis=0))


def _well_inside(tables: MicrowaveTables, offsets: Numbers) -> Flags:
    """Rows that are inside a box by more than float32's rounding. This is quicker than the exact test."""
    reach = np.abs(tables.axes) @ (tables.high - tables.low)
    half_widths = tables.half_widths - 1e-6 * (reach + np.abs(tables.floors))
    if half_widths.min() <= 0:
        return np.zeros(offsets.shape[1], dtype=bool)
    middles = (tables.ceilings + tables.floors) / 2
    sides = np.dstack([tables.axes, -middles]) / half_widths[..., None]
    points = np.ones((tables.tone_count + 1, offsets.shape[1]), dtype=np.float32)
    points[:-1] = offsets
    distances = sides.astype(np.float32).swapaxes(0, 1) @ points
    furthest = np.abs(distances, out=distances)[0]
    for side in distances[1:]:
        np.maximum(furthest, side, out=furthest)
    return np.asarray(furthest.min(axis=0) <= 1)


Evaluator = Callable[[Sequence[float]], str]
"""Gives the label of one row. Raises TypeError or ValueError unless the row has one number for each tone."""


def evaluator(tables: MicrowaveTables, classes: Sequence[str]) -> Evaluator:
    """For one reading, a single numpy call would take longer than all of the arithmetic does in plain Python."""
    usual = tables.tone_count == 2 and tables.class_count == 2
    return (_two_tones_two_classes if usual else _any_shape)(tables, classes)


def _two_tones_two_classes(tables: MicrowaveTables, classes: Sequence[str]) -> Evaluator:
    (low_x, low_y), (high_x, high_y) = tables.low.tolist(), tables.high.tolist()
    centre_x, centre_y = tables.centre.tolist()
    padding = [0.0] * (len(terms(2, MAX_DEGREE)) - tables.boundaries.shape[1])
    c, cx, cy, cxx, cxy, cyy, cxxx, cxxy, cxyy, cyyy = tables.boundaries[0].tolist() + padding
    first, second = classes
    sound = classes[tables.sound] if tables.sound >= 0 else None
    boxes = [
        (floors[0], *axes[0], ceilings[0], floors[1], *axes[1], ceilings[1])
        for axes, floors, ceilings in zip(
            tables.axes.tolist(), tables.floors.tolist(), tables.ceilings.tolist(), strict=True
        )
    ]

    def label_of(row: Sequence[float]) -> str:
        x, y = row
        if not (low_x <= x <= high_x) & (low_y <= y <= high_y):
            return UNKNOWN
        x = float(x) - centre_x
        y = float(y) - centre_y
        score = c + x * (cx + x * (cxx + x * cxxx + y * cxxy) + y * (cxy + y * cxyy)) + y * (cy + y * (cyy + y * cyyy))
        label = first if score > 0.0 else second
        if label is not sound:
            return label
        for floor, ax, ay, ceiling, start, bx, by, end in boxes:
            if floor <= ax * x + ay * y <= ceiling and start <= bx * x + by * y <= end:
                return label
        return UNKNOWN

    return label_of


def _any_shape(tables: MicrowaveTables, classes: Sequence[str]) -> Evaluator:
    low, high, centre = tables.low.tolist(), tables.high.tolist(), tables.centre.tolist()
    places = terms(tables.tone_count, tables.degree)
    growth = [(places[term[:-1]], term[-1]) for term in places if term]
    contests = list(zip(tables.pairs, tables.boundaries.tolist(), strict=True))
    boxes = [
        list(zip(*box, strict=True))
        for box in zip(tables.floors.tolist(), tables.axes.tolist(), tables.ceilings.tolist(), strict=True)
    ]

    def label_of(row: Sequence[float]) -> str:
        in_range = [least <= level <= most for least, level, most in zip(low, row, high, strict=True)]
        if not all(in_range):
            return UNKNOWN
        offsets = list(map(sub, map(float, row), centre))
        monomials = [1.0]
        for parent, tone in growth:
            monomials.append(monomials[parent] * offsets[tone])
        votes = [0] * len(classes)
        for (first, second), coefficients in contests:
            votes[first if sum(map(mul, coefficients, monomials)) > 0.0 else second] += 1
        nearest = votes.index(max(votes))
        if nearest != tables.sound:
            return classes[nearest]
        for box in boxes:
            for floor, axis, ceiling in box:
                if not floor <= sum(map(mul, axis, offsets)) <= ceiling:
                    break
            else:
                return classes[nearest]
        return UNKNOWN

    return label_of
