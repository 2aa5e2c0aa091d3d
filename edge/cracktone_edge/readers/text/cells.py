"""The cells of a line of text, and the numbers and units in them, as people and instruments spell them."""

import csv
import math
import re
import unicodedata
from functools import lru_cache

FREQUENCY_UNITS = {"hz": 1.0, "khz": 1e3, "mhz": 1e6, "ghz": 1e9, "thz": 1e12}
UNDECODED = "\ufffd"

_MISSING = {"", "-", "--", "na", "n/a", "#n/a", "null", "none", "#num!", "#div/0!", "#value!"}
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?P<mark>[,. '])\d{3}(?:(?P=mark)\d{3})*(?:(?!(?P=mark))[.,]\d+)?")
_SPELLINGS = str.maketrans({"\u2212": "-", "\u2013": "-", "\xa0": " ", "\u202f": " ", "\u2019": "'"})
_UNIT_SPELLINGS = {"s": "(s|secs?|seconds?)", "v": "(v|volts?)"}
_PREFIXES = {None: 1.0, "nano": 1e-9, "n": 1e-9, "milli": 1e-3, "m": 1e-3} | dict.fromkeys(["micro", *"uµμ"], 1e-6)
_QUOTED = re.compile(r'"[^"]*"')
_SPACED_NUMBERS = re.compile(r"\s*[-+\d][-+\deE]*(,\d[-+\deE]*)?( +[-+\d][-+\deE]*(,\d[-+\deE]*)?)+\s*")


def separator_of(line: str) -> str | None:
    """None stands for runs of spaces. A comma comes last, as it may be a decimal mark."""
    bare = _QUOTED.sub("", line) if '"' in line else line
    commas = bare.count(",")
    for separator in ";\t|":
        if separator in bare and commas <= 4 * (bare.count(separator) + 1):
            return separator
    return "," if commas and not _SPACED_NUMBERS.fullmatch(bare) else None


def split(line: str, separator: str | None) -> list[str]:
    """Stripped cells, without the empty ones at the end."""
    if '"' in line:
        try:
            cells = next(csv.reader([line.strip(" ")], delimiter=separator or " ", skipinitialspace=True))
        except csv.Error:
            cells = [line]
    else:
        cells = line.split(separator)
    return trimmed(cells)


def trimmed(cells: list[str]) -> list[str]:
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def number(cell: str) -> float | None:
    """A cell's number, with a decimal point or comma. Marks group thousands only where they cannot be decimal."""
    if "_" in cell:
        return None
    try:
        return float(cell)
    except ValueError:
        if cell[:1].isalpha():
            return None
        cell = cell.translate(_SPELLINGS).strip().removeprefix("'")
    grouped = _GROUPED.fullmatch(cell)
    if grouped and (grouped["mark"] in " '" or cell.count(",") + cell.count(".") > 1):
        cell = cell.replace(grouped["mark"], "")
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return None


def number_or_nan(cell: str) -> float | None:
    """As `number`, with NaN for a cell that is empty or says that it has no value."""
    value = number(cell)
    return math.nan if value is None and cell.strip().lower() in _MISSING else value


def tidy_name(name: str) -> str:
    """A label or group, without stray spaces, and with its accents stored one way."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def quoted(cell: str) -> str:
    """A cell as a message shows it."""
    shown = "".join(character if character.isprintable() else "?" for character in cell[:40])
    return f'"{shown}..."' if len(cell) > 40 else f'"{shown}"'


@lru_cache
def unit_scale(title: str, unit: str) -> float | None:
    """What a lower-case title's unit is, in seconds ("s") or volts ("v"). None if it names none."""
    found = re.search(rf"(?<![^\W\d_])(milli|micro|nano|[mnuµμ])?{_UNIT_SPELLINGS[unit]}(?![^\W_])", title)
    return _PREFIXES[found[1]] if found else None
