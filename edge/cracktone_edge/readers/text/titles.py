"""The titles above columns of numbers, and whether they run against frequency or time."""

import re
from functools import lru_cache
from itertools import islice, zip_longest
from typing import NamedTuple

from cracktone_edge.readers.grids import LEAST_PLAIN_HZ
from cracktone_edge.readers.options import ReadOptions
from cracktone_edge.readers.request import NotDataError
from cracktone_edge.readers.text import cells
from cracktone_edge.readers.text.columns import Columns
from cracktone_edge.readers.text.file import TextFile

FREQUENCY_TITLE = re.compile(r"freq|stimulus|(?<![a-z])[kmgt]?hz(?![a-z])|^f(?![a-z])")
TIME_TITLE = re.compile(r"time|zeit|temps|second|x-axis|^t(?![a-z])|[(\[_ ][mnuµμ]?s[)\]]?$")
SLOWEST_PLAIN_STEP_S = 2e-4

_UNITS_ROW = re.compile(r"[(\[].*[)\]]|[kmgnuµμ]?(hz|s|v)|seconds?|volts?|db|deg|sequence")
_ROW_NUMBER = re.compile(r"(nr?|no|i|id|index|row|points?|samples?|unnamed.*|time.*)?\W*")
_SPACED_TITLE = re.compile(r'"[^"]*"|\S+(?: +[(\[][^)\]]*[)\]])?')
_PORT_PAIR = re.compile(r"(?<=s)[(\[](\d+), ?(\d+)[)\]]")
_HIT_LIST_TITLES = {"amp", "rise", "coun", "duration", "ener", "abs-energy", "pcnts", "para1", "ssssssss.mmmuuun"}
_HIT_LIST_WORD = re.compile(r"amp|coun|ener|rise|mmmuuun")
_TWO_WORD_TITLE = re.compile(r"\b(sig|abs|pac|threshold|cycle) (str\w*|ener\w*|co?u?nt\w*)")


class HitListTitles(NamedTuple):
    line: int
    separator: str | None
    titles: list[str]
    """In lower case."""


def hit_list_titles(file: TextFile) -> HitListTitles | None:
    """The row of titles of an AEwin hit list, if the file is one."""
    for number, line in enumerate(file.head[:100], 1):
        if len(line) < 1000 and not line[:1].isdigit() and _HIT_LIST_WORD.search(line := line.lower()):
            separator = cells.separator_of(line)
            titles = cells.split(_TWO_WORD_TITLE.sub(r"\1-\2", line), separator)
            known = _HIT_LIST_TITLES.intersection(titles)
            if len(known) + len({"id", "ch"}.intersection(titles)) >= 3 and known - {"para1", "ssssssss.mmmuuun"}:
                return HitListTitles(number, separator, titles)
    return None


def _titles_in(line: str, columns: Columns) -> list[str]:
    line = _PORT_PAIR.sub(r"\1\2", line.lower().lstrip("#!%/ "))
    separator = columns.separator if columns.separator and columns.separator in line else cells.separator_of(line)
    if separator is None:
        return [title.strip('"') for title in _SPACED_TITLE.findall(line)]
    return cells.split(line, separator)


def column_titles(above: list[str], columns: Columns) -> list[str]:
    """In lower case, joined with their units if those have a row of their own. Empty where there are none."""
    last_two = islice((line for line in reversed(above) if line.strip(" \t,;-=|")), 2)
    return list(_titles_of(tuple(last_two), columns))


@lru_cache(maxsize=8)  # the files of a folder have the same titles
def _titles_of(lines_upwards: tuple[str, ...], columns: Columns) -> list[str]:
    rows = (_titles_in(line, columns) for line in lines_upwards)
    titles = next(rows, [])
    is_units = len(titles) > columns.used[0] and _UNITS_ROW.fullmatch(titles[columns.used[0]])
    if is_units and len(names := next(rows, [])) >= len(titles):
        titles = [f"{name} {unit}".strip() for name, unit in zip_longest(names, titles, fillvalue="")]
    return [titles[column] if len(titles) > columns.used[-1] else "" for column in columns.used]


def axis_column(titles: list[str], pattern: re.Pattern[str]) -> int | None:
    return next((column for column, title in enumerate(titles) if pattern.search(title)), None)


def value_columns(titles: list[str], axis: int) -> list[int]:
    """All but the axis, and row numbers before it."""
    return [at for at, title in enumerate(titles) if at > axis or (at < axis and not _ROW_NUMBER.fullmatch(title))]


def is_against_frequency(file: TextFile, columns: Columns, options: ReadOptions) -> bool:
    titles = column_titles(file.head[: columns.first_line - 1], columns)
    frequency, time = axis_column(titles, FREQUENCY_TITLE), axis_column(titles, TIME_TITLE)
    if frequency is not None or time is not None:
        return time is None or (frequency is not None and (frequency <= time or "freq" in titles[frequency]))
    if "sequence" in titles[0]:
        return False
    above = cells.split(file.head[columns.first_line - 2].lower(), ",") if columns.first_line > 1 else []
    is_titled = 1 < len(above) < len(columns.used) and (FREQUENCY_TITLE.search(above[0]) or TIME_TITLE.match(above[0]))
    if columns.separator == "," and is_titled and cells.number(above[1]) is None:
        cause = "a decimal comma needs semicolons or tabs between cells"
        raise file.error(columns.first_line, f"has {len(columns.used)} values under {len(above)} titles; {cause}")
    lines = file.head[columns.first_line - 1 : columns.first_line + 20]
    rows = [cells.split(line, columns.separator)[columns.used[0] :] for line in lines]
    axis = [value for row in rows if row and (value := cells.number(row[0])) is not None] or [0.0]
    if min(axis) >= 0 and (options.frequency_unit or LEAST_PLAIN_HZ <= max(axis) < 1e13):
        return True
    if 0 < axis[-1] - axis[0] <= SLOWEST_PLAIN_STEP_S * (len(axis) - 1):
        return False
    raise NotDataError(
        f"{file.path}, line {columns.first_line}: cannot tell what the first column of numbers is; "
        'give it a title such as "Frequency (GHz)" or "Time (us)"'
    )
