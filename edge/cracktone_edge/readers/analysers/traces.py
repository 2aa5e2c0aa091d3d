"""From the columns of an analyser's trace, in whichever display format it was saved, to dB."""

import re
from functools import lru_cache
from pathlib import Path

import numpy as np

from cracktone_edge.arrays import Floats
from cracktone_edge.errors import InputError
from cracktone_edge.readers import levels
from cracktone_edge.readers.options import ReadOptions
from cracktone_edge.readers.text import cells

_FORMS = {
    form: re.compile(pattern)
    for form, pattern in {
        "phase": r"phas|angle|(?<![a-z])(ang|arg|deg|rad)|°|delay",
        "impedance": r"ohm|impedance|resistance|reactance|(?<![a-z])z\d\d",
        "real": r"real|(?<![a-z])re(?![a-z])|(?<![a-z])res\d",
        "imaginary": r"imag|(?<![a-z])im(?![a-z])|(?<![a-z])ims\d",
        "swr": r"swr",
        "loss": r"return.?loss|(?<![a-z])rl(?![a-z])",
        "db": r"db|log",
        "linear": r"(?<![a-z])lin|\(u\)",
        "magnitude": r"mag|abs|\|",
    }.items()
}
_UNSURE = "say what they are with --levels db, linear or real-imaginary"


@lru_cache
def _form(title: str) -> str | None:
    return next((form for form, pattern in _FORMS.items() if pattern.search(title)), None)


def trace_db(path: Path, titles: list[str], values: Floats, options: ReadOptions) -> Floats:
    """The first trace, or the one that `options.parameter` names."""
    name = (options.parameter or "").lower()
    named = [column for column, title in enumerate(titles) if name in title]
    if not named:
        found = ", ".join(map(cells.quoted, titles[:16])) if any(titles) else "none"
        raise InputError(f"{path}: has no trace named {options.parameter}; its titles are {found}")
    forms = {column: _form(titles[column]) for column in named}
    usable = [column for column in named if forms[column] not in ("phase", "impedance", "imaginary")]
    if not usable:
        raise InputError(f"{path}: {cells.quoted(titles[named[0]])} is no level; save the trace as log magnitude")
    first, form = values[:, usable[0]], forms[usable[0]]
    beside = [column for column in named if column > usable[0] and forms[column] is None]
    imaginary = [column for column in named if forms[column] == "imaginary"]

    if options.levels == "db":
        return first
    if options.levels == "linear" or form == "linear" or (form == "magnitude" and levels.looks_linear(first)):
        return levels.from_magnitudes(path, first)
    if options.levels == "real-imaginary" or form == "real":
        if not imaginary and not beside:
            raise InputError(f"{path}: has a real part but no imaginary part")
        return levels.decibels(np.hypot(first, values[:, (imaginary or beside)[0]]))
    if form == "swr":
        return levels.from_magnitudes(path, (first - 1) / (first + 1))
    if form == "loss":
        return -first if np.median(first) > 0 else first
    if form is None and beside and titles[beside[0]] == titles[usable[0]]:
        return _unnamed_pair_db(path, first, values[:, beside[0]], is_one_trace=bool(titles[usable[0]]))
    return _checked_db(path, first, says_db=form == "db")


def _unnamed_pair_db(path: Path, first: Floats, second: Floats, is_one_trace: bool) -> Floats:
    """An ENA writes two columns in every format: a level and zeros, a level and its phase, or a complex number."""
    magnitudes = np.hypot(first, second)
    if not second.any() or (magnitudes > levels.LARGEST_MAGNITUDE).any():
        return _checked_db(path, first, says_db=False)
    if not is_one_trace and (first <= 0).all() and (second <= 0).all():
        raise InputError(f"{path}: its untitled columns may be levels in dB or real and imaginary parts; {_UNSURE}")
    return levels.decibels(magnitudes)


def _checked_db(path: Path, values: Floats, says_db: bool) -> Floats:
    if levels.looks_linear(values):
        raise levels.linear_error(path)
    if not says_db and ((values > 0).all() or (values[np.isfinite(values)] > 60).any()):
        raise InputError(f"{path}: its levels name no unit, and are too high for a reflection in dB; {_UNSURE}")
    return values
