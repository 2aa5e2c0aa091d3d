"""Analysers' CSV: one sweep, as a column of frequencies and the columns of its traces."""

import re
from collections.abc import Iterator

import numpy as np

from cracktone_edge.errors import InputError
from cracktone_edge.microwave.sweeps import Sweeps
from cracktone_edge.readers import grids
from cracktone_edge.readers.analysers.single_sweep import single_sweep
from cracktone_edge.readers.analysers.traces import trace_db
from cracktone_edge.readers.request import Request
from cracktone_edge.readers.text import cells
from cracktone_edge.readers.text.columns import Columns, find_columns
from cracktone_edge.readers.text.file import Block, TextFile
from cracktone_edge.readers.text.titles import FREQUENCY_TITLE, axis_column, column_titles, value_columns

_UNIT = re.compile(r"(?<![a-z])[kmgt]?hz(?![a-z])")
_END = re.compile(r"\n[^\w\n]*END\b", re.IGNORECASE)
_BEGIN = re.compile(r'^"?BEGIN\b', re.MULTILINE | re.IGNORECASE)
_FIELDFOX = re.compile(r"! DATA (?P<titles>Freq.*)\n(?s:.*)! FREQ UNIT (?P<frequency>\w+)\n! DATA UNIT (?P<level>.*)")


def read(file: TextFile, request: Request) -> Iterator[Sweeps]:
    columns = find_columns(file)
    assert columns is not None
    above = file.head[: columns.first_line - 1]
    titles = _titles(above, columns)
    text = file.rest(columns.first_line)
    if any(_BEGIN.match(line) for line in above):
        if not (end := _END.search(text)):
            raise file.error(columns.first_line + text.rstrip().count("\n"), "cut short, as the data has no END line")
        if _BEGIN.search(text, end.end()):
            request.reporter.notice(f"{file.path}: read its first block of data; save other channels on their own")
        text = text[: end.start() + 1]
    values = columns.parse(file, Block(columns.first_line, text))
    if not len(values):
        raise InputError(f"{file.path}: has no rows")

    axis = axis_column(titles, FREQUENCY_TITLE) or 0
    if not (traces := value_columns(titles, axis)):
        raise file.error(columns.first_line, "has no levels beside its frequencies")
    if unit := _UNIT.search(titles[axis]):
        scale = cells.FREQUENCY_UNITS[unit[0]]
    else:
        scale = grids.plain_scale(file.path, values[:, axis].max(), request.options.frequency_unit)
    row = cells.split(file.head[columns.first_line - 1], columns.separator)
    grids.refuse_thousands(file.path, row[columns.used[axis]], scale, [row[columns.used[traces[0]]]])
    with np.errstate(all="ignore"):
        levels_db = trace_db(file.path, [titles[column] for column in traces], values[:, traces], request.options)
        frequencies_hz = values[:, axis] * scale
    yield single_sweep(file.path, frequencies_hz, levels_db, request)


def _titles(above: list[str], columns: Columns) -> list[str]:
    if stated := _FIELDFOX.search("\n".join(above)):
        axis, *traces = column_titles([stated["titles"]], columns)
        return [f"{axis} {stated['frequency']}".lower(), *(f"{trace} {stated['level']}".lower() for trace in traces)]
    return column_titles(above, columns)
