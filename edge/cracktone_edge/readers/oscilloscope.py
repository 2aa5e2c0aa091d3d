"""Oscilloscope CSV: a column of times, and a column of volts for each channel."""

import re
from collections.abc import Iterator
from itertools import chain

import numpy as np

from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.arrays import Floats
from cracktone_edge.errors import InputError
from cracktone_edge.readers import text
from cracktone_edge.readers.hit_batches import Recording, pretrigger_of
from cracktone_edge.readers.request import NotDataError, Request, check_recording
from cracktone_edge.readers.text import Columns, TextFile

_LONGEST = 1e18
_CHANNEL = re.compile(r"(?:^|(?<![a-z])(?:channel|chan|ch|c))[ _]?(\d{1,3})(?![\d.])")
_STATED_LENGTH = re.compile(r'"?record length"?[,;\t ]+(\d{1,12})(?![\d.e])', re.IGNORECASE)


def read(file: TextFile, request: Request) -> Iterator[Hits]:
    columns = text.find_columns(file)
    assert columns is not None
    above = file.head[: columns.first_line - 1]
    titles = text.column_titles(above, columns)
    axis = text.axis_column(titles, text.TIME_TITLE) or 0
    if not (traces := text.value_columns(titles, axis)):
        raise NotDataError(f"{file.path}, line {columns.first_line}: has no volts beside its times")
    if any(text.UNDECODED in title for title in titles):
        raise InputError(f"{file.path}: a column's title is not UTF-8, so its unit is lost; save it as CSV UTF-8")

    rows = columns.rows(file, request)
    first = next(rows)
    times = first[:, axis]
    if len(times) < 2 or not (times[-1] > times[0] and times.min() > -_LONGEST and times.max() < _LONGEST):
        raise file.error(columns.first_line, "its times do not rise; it is cut short, or they were rounded")
    step = float(times[-1] - times[0]) / (len(times) - 1)
    start_s, unit_s = _time_base(file, above, titles[axis], float(times[0]), step)
    check_recording(file.path, 1 / max(step * unit_s, 1e-300))
    sample_rate_hz = _round_rate(times, step, unit_s)
    scales = np.array([text.unit_scale(titles[column], "v") or 1.0 for column in traces])
    pretrigger = pretrigger_of(start_s, sample_rate_hz)
    recording = Recording(file.path, sample_rate_hz, _channels([titles[column] for column in traces]), pretrigger)
    rows = _evenly_spaced(file, columns, chain([first], rows), axis, step)
    yield from recording.hits((values[:, traces] * scales for values in rows), request)


def _time_base(file: TextFile, above: list[str], title: str, first: float, step: float) -> tuple[float, float]:
    """Return the time of the first row and the unit of the time column, both in seconds."""
    if "sequence" in title:  # Rigol counts its rows, and ends its row of units with the start and the increment
        line = next(line for line in reversed(above) if line.strip(" \t,;"))
        start_s, unit_s = (
            text.parse_number(cell) for cell in ["", *text.split_cells(line, text.separator_of(line))][-2:]
        )
        if start_s is not None and unit_s is not None and unit_s > 0:
            return start_s + first * unit_s, unit_s
    unit_s = text.unit_scale(title, "s")
    if unit_s is None and step > text.SLOWEST_PLAIN_STEP_S:
        raise NotDataError(
            f"{file.path}: its times name no unit and are {step:g} apart, too slow to be in seconds; "
            'give the column a title such as "Time (us)"'
        )
    return first * (unit_s or 1.0), unit_s or 1.0


def _round_rate(times: Floats, step: float, unit_s: float) -> float:
    """The sample rate with the fewest digits that fits the times, allowing for their rounding."""
    rate_hz = float(1 / (step * unit_s))
    rows = np.arange(0, len(times), 1 + len(times) // 256 | 1)
    scatter = abs(times[rows] - times[0] - step * rows).max()
    doubt = min(1e-3, max(1e-9, 2 * scatter / (times[-1] - times[0])))
    rounded = (float(f"{rate_hz:.{digits}g}") for digits in range(1, 12))
    return next((rate for rate in rounded if abs(rate / rate_hz - 1) <= doubt), rate_hz)


def _channels(titles: list[str]) -> list[int]:
    numbers = [int(found[1]) for title in titles if (found := _CHANNEL.search(title))]
    return numbers if len(set(numbers)) == len(titles) else list(range(1, len(titles) + 1))


def _evenly_spaced(
    file: TextFile, columns: Columns, rows: Iterator[Floats], axis: int, step: float
) -> Iterator[Floats]:
    previous: Floats = np.empty(0)
    count = 0
    for values in rows:
        times = np.concatenate([previous, values[:, axis]])
        steps = times[1:] - times[:-1]
        if not (steps.min() > 0.25 * step and steps.max() < 1.75 * step):
            row = count - len(previous) + 1 + int(abs(steps - np.nanmedian(steps)).argmax())
            cause = "the times are not evenly spaced; rows are missing, or the times were rounded"
            raise file.error(columns.line_of(file.path, row), cause)
        previous, count = times[-1:], count + len(values)
        yield values
    stated = next(filter(None, map(_STATED_LENGTH.match, file.head[: columns.first_line + 1])), None)
    if stated and count < int(stated[1]):
        raise InputError(f"{file.path}: cut short; it declares {int(stated[1]):,} samples and has {count:,}")
