"""AEwin's text export of one waveform: lines of "NAME: value", then volts, with or without times beside them."""

import re
from collections.abc import Iterator
from itertools import chain

from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.arrays import Floats
from cracktone_edge.errors import InputError
from cracktone_edge.readers.recorders.cutting import Recording
from cracktone_edge.readers.request import Request, check_recording
from cracktone_edge.readers.text import cells
from cracktone_edge.readers.text.columns import Columns, numbers_in
from cracktone_edge.readers.text.file import TextFile

_ONE_NUMBER_WITH_COMMA = re.compile(r"\s*[-+]?\d+,\d+([eE][-+]?\d+)?\s*")
_COUNTS = ("number of samples stored in this file", "number of data points per waveform")


def read(file: TextFile, request: Request) -> Iterator[Hits]:
    stated: dict[str, str] = {}
    for line_number, line in enumerate(file.head, 1):
        if values := numbers_in(line):
            if _ONE_NUMBER_WITH_COMMA.fullmatch(line):
                columns = Columns(line_number, None, (0,))
            else:
                columns = Columns(line_number, cells.separator_of(line), tuple(range(len(values))))
            break
        name, _, value = line.lower().strip(' \t,;"').partition(":")
        stated[name.strip()] = value.strip(' \t,;"')
    else:
        raise InputError(f"{file.path}: cut short, as no samples follow its header")
    if stated.get("data type", "waveform") != "waveform" or len(columns.used) > 2:
        raise InputError(f"{file.path}: is an AEwin export, but not of a waveform")

    interval_name = next((name for name in stated if name.startswith("sample interval")), "sample interval")
    interval_s = (_number(file, stated, interval_name) or 0.0) * (cells.unit_scale(interval_name, "s") or 1.0)
    if not interval_s > 0:
        raise InputError(f"{file.path}: its SAMPLE INTERVAL is missing or zero")
    sample_rate_hz = round(1 / interval_s, 3)
    check_recording(file.path, sample_rate_hz)
    unit = stated.get("signal units") or stated.get("units") or "volts"
    if (unit_v := cells.unit_scale(unit, "v")) is None:
        raise InputError(f"{file.path}: its samples are in {cells.quoted(unit)}; export them in volts")

    rows = columns.rows(file, request)
    first = next(rows)
    start_s = (
        first[0, 0] * (cells.unit_scale(stated.get("time units", ""), "s") or 1.0) if len(columns.used) > 1 else 0.0
    )
    pretrigger = round(-start_s * sample_rate_hz) if -1e6 < start_s < 0 else None
    channel = int(_number(file, stated, "channel number") or 1)
    recording = Recording(file.path, sample_rate_hz, [channel], pretrigger, _number(file, stated, "time of test"))
    count = next((_number(file, stated, name) for name in _COUNTS if name in stated), None)
    yield from recording.hits(_counted(file, (part[:, -1:] * unit_v for part in chain([first], rows)), count), request)


def _number(file: TextFile, stated: dict[str, str], name: str) -> float | None:
    if name not in stated:
        return None
    value = cells.number(stated[name].partition("(")[0])
    if value is None or not 0 <= value < 2**53:
        raise InputError(f"{file.path}: its {name.upper()} is {cells.quoted(stated[name])}, which is not a number")
    return value


def _counted(file: TextFile, chunks: Iterator[Floats], declared: float | None) -> Iterator[Floats]:
    count = 0
    for chunk in chunks:
        count += len(chunk)
        yield chunk
    if declared is not None and count != declared:
        raise InputError(f"{file.path}: cut short or edited; it declares {declared:,.0f} samples and has {count:,}")
