"""Columns of numbers beneath whatever an instrument wrote above them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

import numpy as np

from cracktone_edge.arrays import Floats
from cracktone_edge.readers.request import BATCH_SAMPLES, Request
from cracktone_edge.readers.text import cells
from cracktone_edge.readers.text.file import Block, TextFile, open_text

_STARTS_AS_NUMBER = re.compile(r"""[\s"']*[-+\u2212]?[.,]?\d""")
_DIGIT = re.compile(r"\d")
_TITLES = re.compile(r"\W*(freq|time|t\b|f\b)\D*(s\d\d\D*)?$", re.IGNORECASE)
_LEAST_BARE_SAMPLES = 16
_ONE_NUMBER = re.compile(r"""[\s"']*([-+\u2212]?(?:\d+|(?=\.\d)))([.,]\d+|\.)?([eE][-+]?\d+)?"?[\s,;]*""")
_STATES_A_TIME_BASE = re.compile(r"(rate|interval|inc|delta|dt|fs|hz)\D{0,12}[=:,;\t]\s*\d|\d ?[kmg]?hz", re.IGNORECASE)
_COMMENT_MARKS = ("#", "!", "%", "//")
_SMALL_FILE_BYTES = 2**15
_MOST_VALUES_AT_ONCE = 2**24


@dataclass(frozen=True)
class Columns:
    first_line: int
    separator: str | None
    used: tuple[int, ...]
    """The columns that hold numbers. Any others hold notes or an instrument's settings."""

    def rows(self, file: TextFile, request: Request) -> Iterator[Floats]:
        """Every row to the end of the file, in batches of (rows, used columns)."""
        if (values := self._at_once(file)) is not None:
            step = max(1, BATCH_SAMPLES // len(self.used))
            for start in range(0, len(values), step):
                yield values[start : start + step]
                request.reporter.progress(min(1, (start + step) / len(values)))
            return
        for block in file.blocks(self.first_line, request):
            if len(values := self.parse(file, block)):
                yield values

    def _at_once(self, file: TextFile) -> Floats | None:
        """numpy is a third faster when it reads the file itself, but then it holds all of it."""
        if file.size_bytes < _SMALL_FILE_BYTES:
            return None
        sample = file.head[self.first_line - 1 : self.first_line + 20]
        expected_values = len(self.used) * len(sample) * file.size_bytes / max(1, len("\n".join(sample)))
        if expected_values < _MOST_VALUES_AT_ONCE and file.size_bytes < 10 * _MOST_VALUES_AT_ONCE:
            with suppress(ValueError):
                return self._loaded(file.path, self.first_line - 1) if numbers_in(sample[0]) else None
        return None

    def parse(self, file: TextFile, block: Block) -> Floats:
        text = block.text if self.separator == "," else block.text.replace(",", ".")
        if self.separator and f"{self.separator}\n" in text[:400]:
            text = text.replace(f"{self.separator}\n", "\n")
        if _DIGIT.search(text):
            with suppress(ValueError):
                return self._loaded(text.split("\n"))
        return np.array([row for _, row in self._numbered_rows(file, block)]).reshape(-1, len(self.used))

    def _loaded(self, lines: Path | list[str], skipped: int = 0) -> Floats:
        has_notes = self.used[-1] >= len(self.used)
        values = np.loadtxt(
            lines,
            comments=None,
            delimiter=None if self.separator == "\t" and not has_notes else self.separator,
            skiprows=skipped,
            usecols=self.used if has_notes else None,
            ndmin=2,
            encoding="latin-1",
            quotechar='"' if has_notes else None,
        )
        if values.shape[1] != len(self.used):
            raise ValueError
        return values

    def line_of(self, path: Path, row: int) -> int:
        with open_text(path) as stream:
            file = TextFile(path, stream)
            blocks = file.blocks(self.first_line, Request())
            return next(islice((line for block in blocks for line, _ in self._numbered_rows(file, block)), row, None))

    def _numbered_rows(self, file: TextFile, block: Block) -> Iterator[tuple[int, list[float]]]:
        """The slow way, which takes every spelling and names the line of a fault."""
        width = self.used[-1] + 1
        for line_number, line in enumerate(block.text.split("\n"), block.first_line):
            row = cells.split(line, self.separator)
            if not row or (row[0].startswith(_COMMENT_MARKS) and cells.number_or_nan(row[0]) is None):
                continue
            values = []
            for column in self.used:
                if column >= len(row) or not row[column]:
                    raise file.error(line_number, f"column {column + 1} is empty, or the file is cut short")
                if (value := cells.number_or_nan(row[column])) is None:
                    raise file.error(line_number, f"{cells.quoted(row[column])} is not a number")
                values.append(value)
            if any(cells.number(cell) is not None for cell in row[width:]):
                raise file.error(line_number, f"has {len(row)} values where {width} are expected; check its separators")
            yield line_number, values


@lru_cache(maxsize=32)  # each format in turn asks about the same few lines
def numbers_in(line: str) -> tuple[float, ...] | None:
    """The values of a line that holds numbers and nothing else."""
    if not _STARTS_AS_NUMBER.match(line):
        return None
    values = [cells.number(cell) for cell in cells.split(line, cells.separator_of(line))]
    return None if None in values else tuple(value for value in values if value is not None)


def _columns_at(line_number: int, line: str) -> Columns:
    separator = cells.separator_of(line)
    row = cells.split(line, separator)
    return Columns(line_number, separator, tuple(at for at, cell in enumerate(row) if cells.number(cell) is not None))


def find_columns(file: TextFile) -> Columns | None:
    """Two or more columns of numbers in the file's head."""
    for line_number, line in enumerate(file.head, 1):
        if len(numbers_in(line) or ()) > 1:
            return _from_first_row(file, _columns_at(line_number, line))
    for line_number in range(len(file.head), max(0, len(file.head) - 6), -1):
        columns = _columns_at(line_number, file.head[line_number - 1])
        # Prose has numbers too, but not in the same places line after line.
        if len(columns.used) > 1 and columns.separator:
            first = _from_first_row(file, columns)
            if line_number - first.first_line > 1:
                return first
    return None


def _from_first_row(file: TextFile, columns: Columns) -> Columns:
    """A row with a note beside it or a fault in it is still a row, and must not pass for a title."""
    first_line = columns.first_line
    for line_number in range(first_line - 1, 0, -1):
        row = cells.split(file.head[line_number - 1], columns.separator)
        if not row:
            continue
        is_number = [column < len(row) and cells.number(row[column]) is not None for column in columns.used]
        is_under_titles = line_number > 1 and _TITLES.match(file.head[line_number - 2])
        if not is_under_titles and (not is_number[0] or not columns.separator or len(row) == 1):
            break
        if not any(is_number):
            break
        first_line = line_number
    return Columns(first_line, columns.separator, columns.used)


def _starts_as_value(line: str) -> bool:
    return bool(_STARTS_AS_NUMBER.match(line)) or cells.number_or_nan(line) is not None


def single_column_line(file: TextFile) -> int | None:
    """Where a file that is just one column of numbers starts, beneath at most a few lines of titles."""
    lines = [(number, line) for number, line in enumerate(file.head[:40], 1) if line.strip(" \t,;")]
    first = next((at for at, (_, line) in enumerate(lines[:6]) if _starts_as_value(line)), len(lines))
    found = [_ONE_NUMBER.fullmatch(line) for _, line in lines[first : first + _LEAST_BARE_SAMPLES]]
    numbers = [number for number in found if number]
    if len(numbers) < _LEAST_BARE_SAMPLES - 2 or not found[1]:  # the reader will name the line of a fault
        return None
    if any(_STATES_A_TIME_BASE.search(line) for _, line in lines[:first]):  # not to be overruled by the user's rate
        return None
    # "0,12" may be a decimal comma. But "0,12", "1,15", "2,11" and so on are two columns.
    if all((number[2] or "").startswith(",") for number in numbers):
        wholes = [cells.number(number[1]) or 0 for number in numbers]
        if wholes == sorted(set(wholes)):
            return None
    return lines[first][0]


def digital_wave_line(file: TextFile) -> int | None:
    """Digital Wave's header is numbers too: the rate in MHz, then counts of events, samples and channels."""
    for line_number, line in enumerate(file.head[:10], 1):
        if len(line) < 200 and (values := numbers_in(line)) and len(values) > 1:
            is_header = len(values) == 4 and 0 < values[0] <= 1000 and values[2] >= 2
            return line_number if is_header and all(value >= 0 and value.is_integer() for value in values[1:]) else None
    return None
