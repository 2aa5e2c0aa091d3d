"""One waveform as a column of volts with no header, as AEwin exports it when asked for none.

Its name may give the channel and the time: TEST_CHANNEL_NUMBER_MICROSECONDS.txt. The user gives the sample rate.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np

from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.arrays import Floats
from cracktone_edge.errors import InputError
from cracktone_edge.readers.detect import single_column_line
from cracktone_edge.readers.folders import waveform_name
from cracktone_edge.readers.hit_batches import LONGEST_SINGLE_HIT, Recording
from cracktone_edge.readers.request import Request
from cracktone_edge.readers.text import Columns, TextFile, open_text, unit_scale

_FIXED_WIDTH_LINE = re.compile(rb"[ -]\d\.(\d{1,14})\r?\n")
_LONGEST_LINE = 19


def read(file: Path | TextFile, request: Request) -> Iterator[Hits]:
    path = file.path if isinstance(file, TextFile) else file
    if (sample_rate_hz := request.options.sample_rate_hz) is None:
        raise InputError(f"{path}: does not state its sample rate; give it, as in --sample-rate 5MHz")
    if name := waveform_name(path.name):
        recording = Recording(path, sample_rate_hz, [name.channel], start_s=name.time_s, is_one_hit=True)
    else:
        recording = Recording(path, sample_rate_hz, [1])
    samples_v = _fixed_width_samples(path)
    return recording.hits(_samples(path, request) if samples_v is None else [samples_v[:, None]], request)


def _samples(path: Path, request: Request) -> Iterator[Floats]:
    with open_text(path) as stream:
        file = TextFile(path, stream)
        file.check_ending()
        first_line = single_column_line(file) or 1
        last_character = file.head[first_line - 1].rstrip()[-1:]
        columns = Columns(first_line, last_character if last_character in (",", ";") else None, (0,))
        title = next((line for line in reversed(file.head[: first_line - 1]) if line.strip()), "")
        unit_v = unit_scale(title.lower(), "v") or 1.0
        yield from (samples * unit_v for samples in columns.rows(file, request))


def _fixed_width_samples(path: Path) -> Floats | None:
    """AEwin writes every line alike, as in " 0.00030518". Summing the digits is much quicker than parsing."""
    with path.open("rb", buffering=0) as file:
        content = file.read(_LONGEST_LINE * LONGEST_SINGLE_HIT + 1)
    first = _FIXED_WIDTH_LINE.match(content)
    if first is None or len(content) % first.end() or len(content) > first.end() * LONGEST_SINGLE_HIT:
        return None
    decimals = len(first[1])
    lowest, spans, place_values = _line_pattern(decimals, first[0][3 + decimals :])
    places = np.frombuffer(content, np.uint8) - lowest[: len(content)]
    if (places > spans[: len(content)]).any():
        return None
    places = places.reshape(-1, first.end())
    is_negative = places[:, 0] == ord("-") - ord(" ")
    if np.count_nonzero(is_negative) != np.count_nonzero(places[:, 0]):
        return None
    return np.asarray((places @ place_values) / np.where(is_negative, -(10.0**decimals), 10.0**decimals))


@lru_cache(maxsize=4)
def _line_pattern(decimals: int, ending: bytes) -> tuple[np.ndarray, np.ndarray, Floats]:
    """Return the lowest allowed value of each byte of a file, the allowed range above it, and each digit's weight."""
    lowest, highest = (
        np.frombuffer((start + digit * decimals + ending) * LONGEST_SINGLE_HIT, np.uint8)
        for start, digit in ((b" 0.", b"0"), (b"-9.", b"9"))
    )
    place_values = np.array([0, 10.0**decimals, 0, *10.0 ** np.arange(decimals)[::-1], *[0] * len(ending)])
    return lowest, highest - lowest, place_values
