"""Collecting a unit's own training data: where to place the probe, sweeping there, and the table of sweeps."""

import math
from collections import Counter, UserString
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cracktone_bridge.board import Board
from cracktone_edge.arrays import Floats
from cracktone_edge.calibration.placements import STANDOFF_RANGE_MM, Placement, lifts_mm, read_levels_db, shims_mm
from cracktone_edge.errors import InputError
from cracktone_edge.files import write_file
from cracktone_edge.microwave.sweeps import CRACK, SOUND, Sweeps
from cracktone_edge.spreadsheet import csv_text, unguard

BAND_HZ = (12e9, 18e9)
POINTS = 201
SWEEPS_PER_PLACEMENT = 3
# These differ from the reference block's depths, so that calibration verifies on notches that the model never saw.
# The shallow ones are close together, so that a similar notch is left to learn from when validation holds one out.
TRAINING_NOTCHES_MM = (0.5, 0.6, 0.75, 0.9, 1.2, 1.6, 2.2)
_SOUND_SHIMS = 17
_SOUND_PATCHES = 3
_NOTCH_SHIMS = 12
_LIFTS = (1.15, 1.3, 1.5, 1.75, 2.15, 2.55, 2.9, 3.25, 3.6, 3.95, 4.3)
"""Multiples of the highest stand-off, closely spaced because levels swing back towards sound metal further out."""
_OFFSETS_MM = (0.0, 0.75, 0.25, 0.5)
_PLACE_COLUMNS = ("standoff_mm", "depth_mm", "offset_mm")
_NUMBER_COLUMNS = (*_PLACE_COLUMNS, "lifted", "simulated")
_COLUMNS = ("label", "group", *_PLACE_COLUMNS, "lifted", "unit", "simulated")


@dataclass(frozen=True)
class Specimen(Placement):
    """A placement for training. All sweeps of one notch, or of one patch of sound metal, form one group."""

    patch: int = 0
    lifted: bool = False
    """Beyond the working range. Such sweeps let training choose tones at which a lifted probe is not sound."""

    @property
    def label(self) -> str:
        return CRACK if self.depth_mm else SOUND

    @property
    def group(self) -> str:
        return f"notch {self.depth_mm:g} mm" if self.depth_mm else f"patch {self.patch}"

    @property
    def where(self) -> str:
        return super().where if self.depth_mm or self.in_air else f"{self.group} of {super().where}"


def training_round(
    standoffs_mm: Sequence[float] | None = None, notches_mm: Sequence[float] | None = None
) -> list[Specimen]:
    """Sound metal on every shim, notches on and off centre (mostly at the hard, low stand-offs), then lifts."""
    shims = sorted(set(standoffs_mm or shims_mm(STANDOFF_RANGE_MM, _SOUND_SHIMS)))
    with_notches = np.unique(np.rint(np.linspace(0, 1, _NOTCH_SHIMS) ** 2 * (len(shims) - 1))).tolist()
    depths_mm = sorted(set(notches_mm or TRAINING_NOTCHES_MM))
    specimens = []
    for shim, standoff_mm in enumerate(shims):
        specimens += [Specimen(standoff_mm, patch=patch + 1) for patch in range(_SOUND_PATCHES)]
        if shim in with_notches:
            for turn, depth_mm in enumerate(depths_mm, with_notches.index(shim)):
                specimens.append(Specimen(standoff_mm, depth_mm, _OFFSETS_MM[turn % len(_OFFSETS_MM)]))
    return specimens + [Specimen(lift_mm, patch=1, lifted=True) for lift_mm in lifts_mm(shims[-1], _LIFTS)]


def sweep_grid_hz(band_hz: tuple[float, float] = BAND_HZ, points: int = POINTS) -> Floats:
    """A sweep's frequencies, rounded to the source's 1 kHz steps."""
    grid_hz = np.linspace(*band_hz, points).round(-3)
    if points < 2 or not (np.diff(grid_hz) > 0).all():
        raise InputError("a sweep needs a band from a lower frequency to a higher, and points at least 1 kHz apart")
    return grid_hz


def take_sweeps(
    board: Board,
    label: str,
    count: int = SWEEPS_PER_PLACEMENT,
    *,
    group: str = "",
    standoff_mm: float | None = None,
    depth_mm: float | None = None,
    offset_mm: float | None = None,
    lifted: bool = False,
    frequencies_hz: Floats | None = None,
) -> Sweeps:
    """Take `count` uncalibrated sweeps of whatever is under the probe. The keywords are stored as columns."""
    grid_hz = sweep_grid_hz() if frequencies_hz is None else frequencies_hz
    levels_db = read_levels_db(board, [round(tone_hz) for tone_hz in grid_hz.tolist()], count, nulls=len(grid_hz) // 10)
    known = zip(_NUMBER_COLUMNS, (standoff_mm, depth_mm, offset_mm, lifted, board.info.simulated), strict=True)
    columns = {name: np.full(count, np.nan if value is None else float(value)) for name, value in known}
    return Sweeps(grid_hz, levels_db.round(3), np.full(count, label), np.full(count, group) if group else None, columns)


class SweepLog:
    """Adds sweeps to a table. An existing table keeps its frequencies, its layout and any columns its user added."""

    def __init__(self, path: Path, serial: str, frequencies_hz: Floats) -> None:
        self._path = path
        self._unit = f"unit {serial}"  # the word stops a spreadsheet from rounding a serial of digits
        self._is_new = not path.exists() or (path.is_file() and not path.stat().st_size)
        self._separator = ","
        self._named = {name: column for column, name in enumerate(_COLUMNS)}
        self._level_columns = list(range(len(_COLUMNS), len(_COLUMNS) + len(frequencies_hz)))
        self._taken: Counter[tuple[str | float | None, ...]] = Counter()
        self.frequencies_hz = frequencies_hz
        if not self._is_new:
            self._read()

    def _read(self) -> None:
        from cracktone_edge.readers.sweep_table import read_named_columns  # loaded late, as `scan` needs no reader
        from cracktone_edge.readers.text import parse_number, quoted

        header, rows = read_named_columns(self._path, _COLUMNS)
        if header is None:
            raise InputError(
                f"{self._path}: not a table from `board sweep`, which has the columns {', '.join(_COLUMNS)}; "
                "give another file name, as `mw train` takes several files"
            )
        self._separator, self._named = header.separator or " ", header.named
        self._level_columns, self.frequencies_hz = header.level_columns.tolist(), header.frequencies_hz
        for line, row in rows:
            if unguard(row["unit"].strip()) != self._unit:
                raise InputError(
                    f"{self._path}, line {line}: was taken by {quoted(row['unit'])}, and this board is {self._unit}; "
                    "units differ, so give each a table of its own"
                )
            self._taken[row["group"].strip(), *(parse_number(row[name]) for name in _PLACE_COLUMNS)] += 1

    def due(self, placements: Sequence[Specimen]) -> list[Specimen]:
        """The placements with the fewest sweeps so far: the rest of an interrupted round, or else a whole new round."""
        counts = [self._taken[each.group, each.standoff_mm, each.depth_mm, each.offset_mm] for each in placements]
        return [each for each, count in zip(placements, counts, strict=True) if count < max(counts)] or list(placements)

    def append(self, sweeps: Sweeps) -> None:
        assert sweeps.labels is not None
        assert sweeps.groups is not None
        table = np.full((len(sweeps), max(*self._named.values(), *self._level_columns) + 1), "", dtype=object)
        for name, texts in (("label", sweeps.labels), ("group", sweeps.groups), ("unit", [self._unit])):
            table[:, self._named[name]] = [str(text) for text in texts]
        for name, values in sweeps.columns.items():
            table[:, self._named[name]] = [self._cell(value) for value in values.tolist()]
        table[:, self._level_columns] = [[self._cell(value) for value in row] for row in sweeps.levels_db.tolist()]
        if self._is_new:
            content = csv_text([[*_COLUMNS, *(round(tone_hz) for tone_hz in self.frequencies_hz.tolist())]]).encode()
        else:
            content = self._path.read_bytes().rstrip(b"\r\n") + b"\n"
        write_file(self._path, content + csv_text(table.tolist(), self._separator).encode())
        self._is_new = False

    def _cell(self, value: float) -> UserString:
        """Not a `str`, so that "-3,5" is written as a number and is not guarded as a formula."""
        text = "" if math.isnan(value) else f"{value:g}"
        return UserString(text.replace(".", ",") if self._separator == ";" else text)
