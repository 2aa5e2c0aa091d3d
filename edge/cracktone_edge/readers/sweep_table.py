"""Sweep tables: one sweep a row, one frequency a column."""

import io
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cracktone_edge.arrays import Floats, Integers, Texts
from cracktone_edge.errors import InputError
from cracktone_edge.microwave.sweeps import Sweeps
from cracktone_edge.readers import levels
from cracktone_edge.readers.request import Request
from cracktone_edge.readers.table_header import Header, header_line, read_header
from cracktone_edge.readers.table_rows import RowParser, Rows
from cracktone_edge.readers.text import cells
from cracktone_edge.readers.text.file import TextFile
from cracktone_edge.spreadsheet import unguard, write_rows

_NAMES = ("label", "group")
_LEAST_POINTS_TO_JUDGE_A_ROW = 8
_NO_LEVEL_DB = 500
_SUMMARY_LABELS = ("total", "sum", "mean", "average")


def read(file: TextFile, request: Request) -> Iterator[Sweeps]:
    header = read_header(file, header_line(file) or 1, request.options.frequency_unit)
    interpolation = request.tones.on(file.path, header.frequencies_hz) if request.tones else None
    columns = header.level_columns[interpolation.points] if interpolation else header.level_columns
    frequencies_hz = np.array(request.tones.frequencies_hz) if request.tones else header.frequencies_hz
    named = {} if request.for_verdicts else header.named
    parser = RowParser(file, header, columns, list(named.values()))
    is_first = True
    for block in file.blocks(header.line + 1, request):
        rows = parser.parse(block)
        if not rows.lines:
            continue
        if not request.for_verdicts:
            _refuse_gaps(file, header, rows, columns)
        levels_db = rows.levels
        if request.options.levels == "linear":
            levels_db = levels.from_magnitudes(file.path, levels_db)
        elif request.options.levels != "db":
            _refuse_linear(file, header, rows, is_first, request.for_verdicts)
        is_first = False
        prefix = f"{file.path}, line "
        yield Sweeps(
            frequencies_hz,
            interpolation.apply(levels_db) if interpolation else levels_db,
            labels=_names(file, rows, named.get("label")),
            groups=_names(file, rows, named.get("group")),
            columns=_numeric_columns(file, header, rows, named),
            origins=np.array([f"{prefix}{line}" for line in rows.lines]),
        )
    if is_first:
        raise file.error(header.line, "the table has a header but no rows")


def _refuse_gaps(file: TextFile, header: Header, rows: Rows, columns: Integers) -> None:
    if not (rows.levels.min() > -_NO_LEVEL_DB and rows.levels.max() < _NO_LEVEL_DB):
        row, place = np.argwhere(~(abs(rows.levels) < _NO_LEVEL_DB))[0].tolist()
        level = rows.levels[row, place]
        cause = "is empty or holds no number" if np.isnan(level) else f"is {level:g}, which is no level in dB"
        raise file.error(rows.lines[row], f"the cell in column {cells.quoted(header.cells[columns[place]])} {cause}")
    last_label = rows.texts[header.named["label"]][-1] if "label" in header.named else ""
    if last_label.strip(" :").lower() in _SUMMARY_LABELS:
        raise file.error(rows.lines[-1], f"the row {cells.quoted(last_label)} sums up the others; delete it")


def _refuse_linear(file: TextFile, header: Header, rows: Rows, is_first: bool, for_verdicts: bool) -> None:
    if is_first and levels.looks_linear(rows.levels) and not _is_saturated(rows.levels):
        raise levels.linear_error(file.path)
    if not for_verdicts and rows.levels.shape[1] >= _LEAST_POINTS_TO_JUDGE_A_ROW:  # rows pasted in from another file
        for row in np.flatnonzero(rows.levels[:, 0] >= 0).tolist():
            if levels.looks_linear(rows.levels[row]):
                raise levels.linear_error(f"{file.path}, line {rows.lines[row]}")


def _is_saturated(levels_db: Floats) -> bool:
    """Each row is flat, as no sweep of magnitudes is."""
    return levels_db.shape[1] > 1 and not (np.fmax.reduce(levels_db, axis=1) > np.fmin.reduce(levels_db, axis=1)).any()


def _names(file: TextFile, rows: Rows, column: int | None) -> Texts | None:
    if column is None:
        return None
    texts = rows.texts[column]
    tidied = {text: cells.tidy_name(unguard(text.strip())).lower() for text in dict.fromkeys(texts)}
    for text, name in tidied.items():
        if cells.UNDECODED in name or len(name) > 200:
            cause = "is longer than 200 characters" if len(name) > 200 else "is not UTF-8; save the file as CSV UTF-8"
            raise file.error(rows.lines[texts.index(text)], f"{cells.quoted(name)} {cause}")
    return np.array([tidied[text] for text in texts])


def _numeric_columns(file: TextFile, header: Header, rows: Rows, named: dict[str, int]) -> dict[str, Floats]:
    """Columns of words are notes. A word among lengths is a fault, as a depth would be lost."""
    columns: dict[str, Floats] = {}
    for name, column in named.items():
        if name in _NAMES:
            continue
        texts = rows.texts[column]
        values = {text: cells.number_or_nan(text) for text in dict.fromkeys(texts)}
        word = next((text for text, value in values.items() if value is None), None)
        if word is None:
            columns[name] = np.array([values[text] for text in texts], dtype=np.float64)
        elif name.endswith("_mm"):
            cause = f"{cells.quoted(word)} in column {cells.quoted(header.cells[column])} is not a number"
            raise file.error(rows.lines[texts.index(word)], cause)
    return columns


def write_sweep_table(path: Path, sweeps: Sweeps) -> None:
    from cracktone_edge.files import replacing

    if not len(sweeps):
        raise InputError(f"{path}: there are no sweeps to write")
    named: dict[str, list[object]] = {"label": [""] * len(sweeps) if sweeps.labels is None else sweeps.labels.tolist()}
    if sweeps.groups is not None:
        named["group"] = sweeps.groups.tolist()
    named |= {name: values.tolist() for name, values in sweeps.columns.items()}
    frequencies = [math.trunc(hz) if hz == math.trunc(hz) else hz for hz in sweeps.frequencies_hz.tolist()]
    rows = ([*names, *row.tolist()] for *names, row in zip(*named.values(), sweeps.levels_db, strict=True))
    with replacing(path) as file:
        stream = io.TextIOWrapper(file, encoding="utf-8", newline="")
        write_rows(stream, [[*named, *frequencies]])
        write_rows(stream, rows)
        stream.detach()
