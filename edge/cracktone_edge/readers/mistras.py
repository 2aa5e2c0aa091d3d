"""Mistras .DTA files: messages of a two-byte length and an ID, as in "Data File Definition for AEwin"."""

import math
import struct
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from cracktone_edge.acoustic.hit_table import HitTable, joined_tables, listed_table
from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.acoustic.screening import SELF_TEST
from cracktone_edge.arrays import Floats
from cracktone_edge.errors import InputError
from cracktone_edge.readers.aewin import FEATURES
from cracktone_edge.readers.hit_batches import RecordedHit, batches_of
from cracktone_edge.readers.request import NoWaveformsError, Request

_HIT, _TIME_DRIVEN, _CONTINUED, _PREAMPLIFIER, _GAIN, _SETUP, _RECORDER, _TIME_MARK = 1, 2, 8, 20, 23, 42, 173, 211
_HIT_DEFINITION, _TIME_DRIVEN_DEFINITION, _SELF_TEST, _THRESHOLD, _PRODUCT, _PARTIAL_POWERS = 5, 6, 10, 22, 41, 109
_OPENING_IDS = (_PRODUCT, _CONTINUED, 7, 99, _SETUP)
_HIT_KINDS = (_HIT, _SELF_TEST)
_CONTINUED_BYTES = 9
_TICK_S = 0.25e-6
_FULL_SCALE_COUNTS = 32768
_RECORDER_SETUP = struct.Struct("<BH2xH4xhH")  # channel, 1,024s of samples, kHz, trigger delay, full-scale volts
_CHUNK_BYTES = 2**20
_FLOATING = 0x80  # the bit that marks a floating threshold, which follows the noise
_HIT_HEADER_BYTES = 8  # ID, time and channel
_PARAMETRIC_BYTES = 3  # the input's number, and its value
_PARAMETRIC_V_PER_COUNT = 10 / 32768
_ATTOJOULES_PER_COUNT = 9.31e-4
_PARTIAL_POWER_FEATURE = 22
# By a feature's ID: its title in AEwin's lists, and how it is stored.
_STORED_FEATURES = {
    1: ("rise", "<u2"),
    2: ("pcnts", "<u2"),
    3: ("coun", "<u2"),
    4: ("ener", "<u2"),
    5: ("duration", "<u4"),
    6: ("amp", "u1"),
    7: ("rms", "u1"),
    8: ("asl", "u1"),
    9: ("gain", "u1"),
    10: ("thr", "u1"),
    11: ("current", "u1"),
    12: ("lost", "<u4"),
    13: ("a-frq", "<u2"),
    17: ("rms", "<u2"),
    18: ("r-frq", "<u2"),
    19: ("i-frq", "<u2"),
    20: ("sig-strength", "<u4"),
    21: ("abs-energy", "<f4"),
    23: ("frq-c", "<u2"),
    24: ("p-frq", "<u2"),
}


class _HitLayout(NamedTuple):
    """What the setup says is in the messages of hits and of time-driven data."""

    feature_ids: bytes = b""
    partial_powers: int = 0
    parametrics: int = 0
    time_driven_parametrics: int = 0
    parametric_type: str = "<i2"


@dataclass
class _Setup:
    """The hardware setup so far, by channel. Channel 0 stands for all channels."""

    preamplifier_db: dict[int, int] = field(default_factory=dict)
    gain_db: dict[int, int] = field(default_factory=dict)
    recorders: dict[int, tuple[int, ...]] = field(default_factory=dict)
    thresholds_db: dict[int, int] = field(default_factory=dict)
    layout: _HitLayout = field(default_factory=_HitLayout)

    def update(self, message: bytes) -> None:
        if message[0] == _SETUP:
            position = 4
            while position + 2 < len(message):
                length = message[position] | message[position + 1] << 8
                self._update_one(message[position + 2 : position + 2 + length])
                position += 2 + length
        else:
            self._update_one(message[9:] if message[0] == _TIME_MARK else message)

    def _update_one(self, message: bytes) -> None:
        if len(message) < 3:
            return
        levels_db = {_PREAMPLIFIER: self.preamplifier_db, _GAIN: self.gain_db, _THRESHOLD: self.thresholds_db}
        if message[0] in levels_db:
            if not message[1]:
                levels_db[message[0]].clear()
            levels_db[message[0]][message[1]] = message[2]
        elif message[0] == _HIT_DEFINITION:
            feature_ids, parametrics = struct.unpack_from(f"{message[1]}sB", message, 2)
            self.layout = self.layout._replace(feature_ids=feature_ids, parametrics=parametrics)
        elif message[0] == _TIME_DRIVEN_DEFINITION:
            (count,) = struct.unpack_from("B", message, 2 + message[1])
            self.layout = self.layout._replace(time_driven_parametrics=count)
        elif message[0] == _PARTIAL_POWERS:
            self.layout = self.layout._replace(partial_powers=message[2])
        elif message[0] == _PRODUCT and b"Micro-SHM" in message:  # its parametric inputs are unsigned
            self.layout = self.layout._replace(parametric_type="<u2")
        elif message[0] == _RECORDER and message[1] == _SETUP:
            count, size = struct.unpack_from("<HH", message, 5)
            for index in range(count):
                channel, *recorder = _RECORDER_SETUP.unpack_from(message, 9 + index * max(1, size))
                self.recorders[channel] = tuple(recorder)

    def total_gain_db(self, channel: int, given_db: float | None) -> float:
        """`given_db` stands in for a preamplifier gain that the file does not state."""
        preamplifier_db = self.preamplifier_db.get(channel, self.preamplifier_db.get(0, given_db or 0))
        return preamplifier_db + self.gain_db.get(channel, self.gain_db.get(0, 0))

    def threshold_db(self, channel: int) -> float:
        stated = self.thresholds_db.get(channel, self.thresholds_db.get(0, _FLOATING))
        return math.nan if stated & _FLOATING else float(stated)


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    with path.open("rb") as file:
        opening = file.read(3)
        if len(opening) < 3 or opening[2] not in _OPENING_IDS:
            raise InputError(f"{path}: not a Mistras data file")
        file.seek(0)
        try:
            yield file
        except struct.error as error:
            raise InputError(f"{path}: its hardware setup is damaged") from error


def read(path: Path, request: Request) -> Iterator[Hits]:
    with _opened(path) as file:
        yield from batches_of(_waveforms(path, file, request))


def _messages(path: Path, file: BinaryIO, request: Request, unwanted: int) -> Iterator[bytes]:
    """Yield every message, except those with the ID `unwanted`."""
    size_bytes, buffer = path.stat().st_size, b""
    while chunk := file.read(_CHUNK_BYTES):
        buffer += chunk
        position, available = 0, len(buffer)
        while position + 2 < available:
            length, kind = buffer[position] | buffer[position + 1] << 8, buffer[position + 2]
            if kind == _CONTINUED and length:  # it wraps the messages of the first file's setup
                length = _CONTINUED_BYTES
            end = position + 2 + length
            if end > available:
                break
            if kind != unwanted and length:
                yield buffer[position + 2 : end]
            position = end
        buffer = buffer[position:]
        request.reporter.progress(file.tell() / size_bytes)
    if buffer.strip(b"\0"):
        raise InputError(f"{path}: cut short, in a message at byte {size_bytes - len(buffer):,}")


def _waveforms(path: Path, file: BinaryIO, request: Request) -> Iterator[RecordedHit]:
    setup, hits, waveforms = _Setup(), 0, 0
    for message in _messages(path, file, request, _TIME_DRIVEN):
        if message[0] == _HIT:
            hits += 1
        elif message[0] == _RECORDER and len(message) > 11 and message[1] in _HIT_KINDS:
            waveforms += 1
            yield _waveform(f"{path}, hit {waveforms}", message, setup, request.options.gain_db)
        else:
            setup.update(message)
    if not waveforms:
        raise NoWaveformsError(f"{path}: holds {hits:,} hits but no waveforms; switch on waveform recording in AEwin")
    if hits > waveforms:
        request.reporter.notice(f"{path}: {hits - waveforms:,} of its {hits:,} hits have no waveform")
    if not setup.preamplifier_db and request.options.gain_db is None:
        request.reporter.notice(f"{path}: states no preamplifier gain, so its volts still include it; give --gain-db")
    elif setup.preamplifier_db and request.options.gain_db is not None:
        request.reporter.notice(f"{path}: states its gain, so --gain-db is not used")


def _waveform(origin: str, message: bytes, setup: _Setup, given_gain_db: float | None) -> RecordedHit:
    channel = message[8]
    recorder = setup.recorders.get(channel) or setup.recorders.get(0)
    if recorder is None or not recorder[1]:
        raise InputError(f"{origin}: the file has no sample rate for channel {channel}")
    kilosamples, rate_khz, delay_samples, full_scale_v = recorder
    counts = np.frombuffer(message, "<i2", (len(message) - 10) // 2, 10)
    # Older boards put a count before the samples, and features after them.
    if len(counts) > 1024 * kilosamples == counts[0] > 0:
        counts = counts[1 : 1 + counts[0]]
    gain = 10 ** (setup.total_gain_db(channel, given_gain_db) / 20)
    volts_per_count = (full_scale_v or 10) / _FULL_SCALE_COUNTS / gain
    pretrigger = -delay_samples if 0 <= -delay_samples < len(counts) else None
    time_s = int.from_bytes(message[2:8], "little") * _TICK_S
    flag, threshold_db = SELF_TEST if message[1] == _SELF_TEST else "", setup.threshold_db(channel)
    return RecordedHit(
        counts, volts_per_count, 1000.0 * rate_khz, pretrigger, channel, time_s, origin, flag, threshold_db
    )


def read_list(path: Path, request: Request) -> HitTable:
    """The hits and self-tests as the instrument measured them.

    A parametric input that was not stored with each hit is interpolated from the time-driven data.
    """
    setup = _Setup()
    hits: dict[tuple[_HitLayout, int], bytearray] = defaultdict(bytearray)
    time_driven: dict[_HitLayout, bytearray] = defaultdict(bytearray)
    with _opened(path) as file:
        for message in _messages(path, file, request, _RECORDER):
            if message[0] in _HIT_KINDS and len(message) >= _HIT_HEADER_BYTES:
                hits[setup.layout, len(message)] += message
            elif message[0] != _TIME_DRIVEN:
                setup.update(message)
            elif (count := setup.layout.time_driven_parametrics) and len(message) >= _time_driven_bytes(count):
                time_driven[setup.layout] += message[: _time_driven_bytes(count)]
    if not hits:
        hits[setup.layout._replace(feature_ids=b"", parametrics=0), _HIT_HEADER_BYTES] = bytearray()
    table = joined_tables([_hit_table(path, layout, _as_rows(data, size)) for (layout, size), data in hits.items()])
    for layout, data in time_driven.items():
        rows = _as_rows(data, _time_driven_bytes(layout.time_driven_parametrics))
        for name, values_v in _parametrics_v(rows, layout, layout.time_driven_parametrics).items():
            table.parametrics.setdefault(name, np.interp(table.times_s, _times_s(rows), values_v))
    return table


def _time_driven_bytes(parametrics: int) -> int:
    """A time-driven message's length up to the end of its parametric inputs. Unlike a hit, it has no channel."""
    return _HIT_HEADER_BYTES - 1 + _PARAMETRIC_BYTES * parametrics


def _as_rows(messages: bytearray, size_bytes: int) -> np.ndarray:
    return np.frombuffer(messages, np.uint8).reshape(-1, size_bytes)


def _field(rows: np.ndarray, position: int, stored_type: str) -> Floats:
    stored = np.ascontiguousarray(rows[:, position : position + np.dtype(stored_type).itemsize])
    with np.errstate(invalid="ignore"):
        return stored.view(stored_type)[:, 0].astype(np.float64)


def _times_s(rows: np.ndarray) -> Floats:
    return (_field(rows, 1, "<u4") + 2**32 * _field(rows, 5, "<u2")) * _TICK_S


def _parametrics_v(rows: np.ndarray, layout: _HitLayout, count: int) -> dict[str, Floats]:
    """Read the parametric inputs at the end of each row. A field whose input number varies is not one of them."""
    size_bytes = rows.shape[1]
    return {
        f"para{rows[0, position]}": _field(rows, position + 1, layout.parametric_type) * _PARAMETRIC_V_PER_COUNT
        for position in range(size_bytes - _PARAMETRIC_BYTES * count, size_bytes, _PARAMETRIC_BYTES)
        if position > 0 and (rows[:, position] == rows[0, position]).all()
    }


def _hit_table(path: Path, layout: _HitLayout, rows: np.ndarray) -> HitTable:
    features, position = {}, _HIT_HEADER_BYTES
    for feature_id in layout.feature_ids:
        if feature_id == _PARTIAL_POWER_FEATURE:
            position += layout.partial_powers
            continue
        if feature_id not in _STORED_FEATURES:  # its size is not published, so those after it cannot be found
            break
        title, stored_type = _STORED_FEATURES[feature_id]
        if position + np.dtype(stored_type).itemsize > rows.shape[1]:
            raise InputError(f"{path}: damaged, as its hits are shorter than its setup says")
        if title in FEATURES:
            name, factor = FEATURES[title]
            features[name] = _field(rows, position, stored_type) * factor
        position += np.dtype(stored_type).itemsize
    if "energy_v2s" in features:
        features["energy_v2s"] *= _ATTOJOULES_PER_COUNT
    parametrics = min(layout.parametrics, (rows.shape[1] - position) // _PARAMETRIC_BYTES)
    flags = np.where(rows[:, 0] == _SELF_TEST, SELF_TEST, "")
    return listed_table(_times_s(rows), rows[:, 7], features, _parametrics_v(rows, layout, parametrics), flags)
