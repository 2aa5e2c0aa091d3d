"""One waveform as a column of volts with no header, as AEwin exports it when asked for none.

Its name may give the channel and the time: TEST_CHANNEL_NUMBER_MICROSECONDS.txt. The user gives the sample rate.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.arrays import Floats
from cracktone_edge.readers.recorders.cutting import LONGEST_SINGLE_HIT, Recording
from cracktone_edge.readers.request import Request, given_sample_rate_hz
from cracktone_edge.readers.sources import waveform_name
from cracktone_edge.readers.text.columns import Columns, single_column_line
from cracktone_edge.readers.text.file import TextFile

_FIXED_WIDTH_LINE = re.compile(rb"[ -]\d\.(\d{1,15})\r?\n")


def read(file: TextFile, request: Request) -> Iterator[Hits]:
    sample_rate_hz = given_sample_rate_hz(file.path, request)
    name = waveform_name(file.path.name)
    recording = Recording(file.path, sample_rate_hz, [1])
    if name:
        recording = Recording(file.path, sample_rate_hz, [name.channel], start_s=name.time_s, is_one_hit=True)
    samples_v = _fixed_width_samples(file)
    if samples_v is not None:
        return recording.hits([samples_v[:, None]], request)
    first_line = single_column_line(file) or 1
    line = file.head[first_line - 1].rstrip()
    return recording.hits(
        Columns(first_line, line[-1] if line[-1] in ",;" else None, (0,)).rows(file, request), request
    )


def _fixed_width_samples(file: TextFile) -> Floats | None:
    """AEwin writes every line alike, as in " 0.00030518". Summing the digits is much quicker than parsing."""
    if file.size_bytes > 20 * LONGEST_SINGLE_HIT:
        return None
    content = file.path.read_bytes()
    first = _FIXED_WIDTH_LINE.match(content)
    if first is None or len(content) % first.end():
        return None
    decimals = len(first[1])
    lowest, spans, place_values = _line_pattern(decimals, first[0][3 + decimals :])
    places = np.frombuffer(content, np.uint8) - lowest[: len(content)] if len(content) <= len(lowest) else None
    if places is None or (places > spans[: len(content)]).any():
        return None
    places = places.reshape(-1, first.end())
    is_negative = places[:, 0] == ord("-") - ord(" ")
    if (is_negative != (places[:, 0] > 0)).any():
        return None
    return np.asarray((places @ place_values) / np.where(is_negative, -(10.0**decimals), 10.0**decimals))


@lru_cache(maxsize=4)
def _line_pattern(decimals: int, ending: bytes) -> tuple[np.ndarray, np.ndarray, Floats]:
    """For each byte of a file, the lowest that may stand there and the span above it; and each place's value."""
    lowest, highest = (
        np.frombuffer((start + digit * decimals + ending) * LONGEST_SINGLE_HIT, np.uint8)
        for start, digit in ((b" 0.", b"0"), (b"-9.", b"9"))
    )
    place_values = np.array([0, 10.0**decimals, 0, *10.0 ** np.arange(decimals)[::-1], *[0] * len(ending)])
    return lowest, highest - lowest, place_values
