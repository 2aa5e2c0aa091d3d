"""The integer tables of the `fixed` engine and of the exports, scaled so that no input can overflow them."""

import math
from dataclasses import replace

import numpy as np

from cracktone_edge.arrays import Floats, Integers
from cracktone_edge.microwave.tables import Boxes, Guard, MicrowaveTables, Numbers, terms

STEPS_PER_DB = 1000
# Sums stay below 2**30, so they fit an int32 and MicroPython's small integers.
_SUM_BITS = 30
_AXIS_BITS = 14
_INT32_MAX = 2**31 - 1


def _rounded(values: Numbers) -> Integers:
    return np.asarray(np.rint(values), dtype=np.int64)


def to_mdb(levels_db: Floats) -> Integers:
    """Thousandths of a dB, saturating at the ends of an int32. NaN becomes the lowest."""
    limit_db = _INT32_MAX / STEPS_PER_DB
    return _rounded(np.fmin(np.fmax(levels_db, -limit_db), limit_db) * STEPS_PER_DB)


def quantised(tables: MicrowaveTables) -> MicrowaveTables:
    """The integer form of tables that are in dB."""
    low, high, centre = map(to_mdb, (tables.low, tables.high, tables.centre))
    reaches = np.maximum(high - centre, centre - low).tolist()
    shifts = tuple(reach.bit_length() for reach in reaches)
    # Offsets are clamped, so no product exceeds its factor, and the sum of the coefficients bounds every step.
    weights = [
        math.prod(2 ** shifts[tables.svm_tones[place]] / STEPS_PER_DB for place in term)
        for term in terms(len(tables.svm_tones), tables.degree)
    ]
    boundaries = [
        np.ldexp(row, _SUM_BITS - math.frexp(1.001 * math.fsum(np.abs(row)))[1]) for row in tables.boundaries * weights
    ]
    axis_scale = 2 ** min(_AXIS_BITS, _SUM_BITS - 1 - sum(reaches).bit_length())
    if guard := tables.guard:
        guard = Guard(to_mdb(guard.seated_low), to_mdb(guard.seated_high), _whole_boxes(guard.flaw_boxes, axis_scale))
    return replace(
        tables,
        low=low,
        high=high,
        centre=centre,
        boundaries=_rounded(np.reshape(boundaries, tables.boundaries.shape)),
        sound_boxes=_whole_boxes(tables.sound_boxes, axis_scale),
        guard=guard,
        shifts=shifts,
    )


def _whole_boxes(boxes: Boxes, axis_scale: int) -> Boxes:
    axes = _rounded(boxes.axes * axis_scale)
    # Rounding the axes rotates a box slightly. Rotating it about its own centre keeps its sides nearly in place.
    middles = (axes * to_mdb(boxes.offsets)[:, None]).sum(axis=2)
    half_widths = _rounded(boxes.half_widths * (STEPS_PER_DB * axis_scale))
    limit = 2 ** (_SUM_BITS - 1)
    return Boxes(axes, np.clip(middles - half_widths, -limit, limit), np.clip(middles + half_widths, -limit, limit))
