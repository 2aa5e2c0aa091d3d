"""The tables that decide a microwave verdict, read from a model's document. docs/microwave-export.md describes them."""

from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cracktone_edge.arrays import Floats
from cracktone_edge.errors import InputError
from cracktone_edge.microwave.polynomial import terms
from cracktone_edge.model import Document

MAX_TONES = 5
MAX_DEGREE = 3
MAX_CLASSES = 32
MAX_BOXES = 64
MAX_LEVEL_DB = 1000
MAX_TONE_HZ = 10**15

Numbers = NDArray[Any]


@dataclass(frozen=True)
class Tables:
    """In dB and floating point, or in thousandths of a dB and integers. The offset of a level is from `centre`."""

    class_count: int
    low: Numbers
    high: Numbers
    centre: Numbers
    degree: int
    boundaries: Numbers
    """(pairs of classes, terms): a polynomial in the offsets. Above zero it votes for the first class of its pair."""
    sound: int
    """The class that is given only inside a box, or -1."""
    axes: Numbers
    """(boxes, tones, tones). A reading is in a box when `floors <= axes @ offsets <= ceilings`."""
    floors: Numbers
    ceilings: Numbers
    shifts: tuple[int, ...] | None = None
    """In integers, the bits to drop after multiplying by each tone's offset."""

    @property
    def tone_count(self) -> int:
        return len(self.low)

    @property
    def half_widths(self) -> Floats:
        return np.asarray((self.ceilings - self.floors) / 2)

    @property
    def box_offsets(self) -> Floats:
        """(boxes, tones): the centre of each box."""
        return np.asarray(np.einsum("bat,ba->bt", self.axes, self.floors + self.half_widths))

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return list(combinations(range(self.class_count), 2))


def numbers(values: object, shape: tuple[int, ...], name: str, limit: float = 1e100) -> Floats:
    array = np.array(values, dtype=np.float64)
    if (array.size and array.shape != shape) or array.size != np.prod(shape) or not (np.abs(array) <= limit).all():
        raise InputError(f'damaged tables: "{name}" has the wrong shape, or a value out of bounds')
    return array.reshape(shape)


def _whole(value: object, allowed: range, name: str) -> int:
    if type(value) is not int or value not in allowed:
        raise InputError(f"damaged tables: {name} must be a whole number from {allowed[0]} to {allowed[-1]}")
    return value


def read_tones_hz(document: Document) -> tuple[int, ...]:
    tones_hz = tuple(_whole(tone, range(1, MAX_TONE_HZ), "each tone") for tone in document["input"]["tones_hz"])
    _whole(len(tones_hz), range(1, MAX_TONES + 1), "the number of tones")
    if any(first >= second for first, second in pairwise(tones_hz)):
        raise InputError("damaged tables: the tones do not rise")
    return tones_hz


def read_tables(stored: Document, tone_count: int, class_count: int) -> Tables:
    _whole(class_count, range(1, MAX_CLASSES + 1), "the number of classes")
    low, high = (numbers(stored[name], (tone_count,), name, MAX_LEVEL_DB) for name in ("low_db", "high_db"))
    if (high - low < 0.01).any():
        raise InputError("damaged tables: a tone has an empty range of levels")
    centre = (low + high) / 2
    degree = _whole(stored["degree"], range(1, MAX_DEGREE + 1), "the degree")
    shape = (class_count * (class_count - 1) // 2, len(terms(tone_count, degree)))
    sound = stored["sound"] or {"centres_db": [], "axes": [], "half_widths_db": []}
    boxes = (_whole(len(sound["axes"]), range(bool(stored["sound"]), MAX_BOXES + 1), "the number of boxes"), tone_count)
    axes = numbers(sound["axes"], (*boxes, tone_count), "axes", 1)
    middles = np.einsum("bat,bt->ba", axes, numbers(sound["centres_db"], boxes, "centres_db", MAX_LEVEL_DB) - centre)
    half_widths = np.abs(numbers(sound["half_widths_db"], boxes, "half_widths_db", 4 * MAX_LEVEL_DB))
    return Tables(
        class_count=class_count,
        low=low,
        high=high,
        centre=centre,
        degree=degree,
        boundaries=numbers(stored["boundaries"], shape, "boundaries"),
        sound=_whole(sound["class"], range(class_count), "the sound class") if stored["sound"] else -1,
        axes=axes,
        floors=middles - half_widths,
        ceilings=middles + half_widths,
    )
