"""The sweep table in which one unit collects its own training data."""

import csv
import io
import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cracktone_edge.arrays import Floats
from cracktone_edge.calibration.training_round import Specimen
from cracktone_edge.errors import InputError
from cracktone_edge.files import write_file
from cracktone_edge.microwave.sweeps import Sweeps
from cracktone_edge.readers.request import Request
from cracktone_edge.readers.table_header import header_line, read_header
from cracktone_edge.readers.table_rows import RowParser
from cracktone_edge.readers.text import cells
from cracktone_edge.readers.text.file import TextFile, open_text
from cracktone_edge.spreadsheet import csv_text, guard, unguard

_PLACE_COLUMNS = ("standoff_mm", "depth_mm", "offset_mm")
_COLUMNS = ("label", "group", *_PLACE_COLUMNS, "lifted", "unit", "simulated")


class SweepLog:
    """Rows are added in the table's own layout, and whatever else its owner has put in it stays."""

    def __init__(self, path: Path, serial: str, frequencies_hz: Floats) -> None:
        """A table that exists keeps its own frequencies."""
        self._path = path
        self._serial = serial
        self._is_new = not path.exists() or (path.is_file() and not path.stat().st_size)
        self._separator = ","
        self._named = {name: column for column, name in enumerate(_COLUMNS)}
        self._level_columns = list(range(len(_COLUMNS), len(_COLUMNS) + len(frequencies_hz)))
        self._taken: Counter[tuple[str | float | None, ...]] = Counter()
        self.frequencies_hz = frequencies_hz
        if not self._is_new:
            with open_text(path) as stream:
                self._read(TextFile(path, stream))

    def _read(self, file: TextFile) -> None:
        line = header_line(file)
        header = read_header(file, line, None) if line else None
        if header is None or not set(_COLUMNS) <= header.named.keys():
            raise InputError(
                f"{self._path}: not a table from `board sweep`, which has the columns {', '.join(_COLUMNS)}; "
                "give another file name, as `mw train` takes several files"
            )
        self._separator, self._named = header.separator or " ", header.named
        self._level_columns, self.frequencies_hz = header.level_columns.tolist(), header.frequencies_hz
        columns = [header.named[name] for name in ("unit", "group", *_PLACE_COLUMNS)]
        parser = RowParser(file, header, header.level_columns[:1], columns)
        for rows in map(parser.parse, file.blocks(header.line + 1, Request())):
            for number, unit, group, *place in zip(
                rows.lines, *(rows.texts[column] for column in columns), strict=True
            ):
                if unguard(unit.strip()) != self._unit:
                    raise file.error(
                        number,
                        f"was taken by {cells.quoted(unit)}, and this board is {self._unit}; "
                        "units differ, so give each a table of its own",
                    )
                self._taken[group.strip(), *map(cells.number, place)] += 1

    @property
    def _unit(self) -> str:
        # The word keeps a spreadsheet from turning a serial of digits into a rounded number.
        return f"unit {self._serial}"

    def due(self, placements: Sequence[Specimen]) -> list[Specimen]:
        """Those that the table has least of: the rest of an interrupted round, or a whole new one."""
        counts = [self._taken[each.group, each.standoff_mm, each.depth_mm, each.offset_mm] for each in placements]
        return [each for each, count in zip(placements, counts, strict=True) if count < max(counts)] or list(placements)

    def append(self, sweeps: Sweeps) -> None:
        assert sweeps.labels is not None
        assert sweeps.groups is not None
        table = np.full((len(sweeps), max(*self._named.values(), *self._level_columns) + 1), "", dtype=object)
        for name, texts in (("label", sweeps.labels), ("group", sweeps.groups), ("unit", [self._unit])):
            table[:, self._named[name]] = [guard(str(text)) for text in texts]
        for name, values in sweeps.columns.items():
            table[:, self._named[name]] = [self._cell(value) for value in values.tolist()]
        table[:, self._level_columns] = [[self._cell(value) for value in row] for row in sweeps.levels_db.tolist()]
        added = io.StringIO()
        csv.writer(added, delimiter=self._separator, lineterminator="\n").writerows(table.tolist())
        if self._is_new:
            content = csv_text([[*_COLUMNS, *(round(tone_hz) for tone_hz in self.frequencies_hz.tolist())]]).encode()
        else:
            content = self._path.read_bytes().rstrip(b"\r\n") + b"\n"
        write_file(self._path, content + added.getvalue().encode())
        self._is_new = False

    def _cell(self, value: float) -> str:
        text = "" if math.isnan(value) else f"{value:g}"
        return text.replace(".", ",") if self._separator == ";" else text
