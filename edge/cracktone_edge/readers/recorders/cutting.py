"""A recording as hits: a short one is a single hit, and a continuous one is cut as an AE instrument would cut it."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from cracktone_bridge.hit_stream import HIT_DEFINITION_US
from cracktone_edge.acoustic.alignment import onsets
from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.arrays import Floats, Integers
from cracktone_edge.readers.hit_batches import rebatched
from cracktone_edge.readers.request import MAX_HIT_SAMPLES, Request, check_recording

LONGEST_SINGLE_HIT = 2**14
_DEFAULT_QUIET_S = 100e-6
_LEAST_QUIET_SAMPLES = 256
_QUIET_SHARE_OF_HIT = 0.5
_LONGEST_BURST = 2**18
_LEAD_SAMPLES = 256
_OPENING_SAMPLES = 2**20  # from which the noise is measured
_NOISE_BLOCK = 256
_THRESHOLD_IN_RMS = 10  # noise peaks at about five times its RMS, and custom adds 6 dB
_DYNAMIC_RANGE = 1000


@dataclass(frozen=True)
class Recording:
    path: Path
    sample_rate_hz: float
    channels: Sequence[int]
    pretrigger_samples: int | None = None
    start_s: float | None = None
    is_one_hit: bool = False
    """An AE instrument has cut it already, so that a threshold is only for measuring it."""

    def hits(self, chunks: Iterable[Floats], request: Request) -> Iterator[Hits]:
        """`chunks` are (samples, channels), in volts."""
        check_recording(self.path, self.sample_rate_hz, channels=len(self.channels))
        chunks = iter(chunks)
        first, length = [], 0
        while length < max(_OPENING_SAMPLES // len(self.channels), 2 * LONGEST_SINGLE_HIT):
            if (chunk := next(chunks, None)) is None:
                break
            first.append(chunk)
            length += len(chunk)
        check_recording(self.path, self.sample_rate_hz, min(length, 1))
        opening = first[0] if len(first) == 1 else np.concatenate(first)
        options = request.options
        asked_to_cut = (options.threshold_db, options.hit_definition_us, options.lockout_us) != (None, None, None)
        if length > LONGEST_SINGLE_HIT or (asked_to_cut and not self.is_one_hit):
            yield from rebatched(self._cut(opening, chunks, request))
            return
        pretrigger = self.pretrigger_samples
        yield Hits(
            np.ascontiguousarray(opening.T),
            self.sample_rate_hz,
            pretrigger if pretrigger and pretrigger < length else None,
            channels=np.array(self.channels),
            times_s=None if self.start_s is None else np.full(len(self.channels), self.start_s),
            origins=np.array([str(self.path)] * len(self.channels)),
        )

    def _cut(self, opening: Floats, chunks: Iterator[Floats], request: Request) -> Iterator[Hits]:
        cutters = {
            column: _Cutter(self.sample_rate_hz, opening[:, column], request)
            for column, channel in enumerate(self.channels)
            if not request.options.channels or channel in request.options.channels
        }
        count = 0
        for chunk in chain([opening], chunks, [opening[:0]]):
            found = [(hit, column) for column, cutter in cutters.items() for hit in cutter.feed(chunk[:, column])]
            for (start, waveform_v), column in sorted(found, key=lambda entry: entry[0][0]):
                count += 1
                yield Hits(
                    waveform_v[None],
                    self.sample_rate_hz,
                    None if request.window else _LEAD_SAMPLES,
                    channels=np.array([self.channels[column]]),
                    times_s=np.array([(self.start_s or 0.0) + start / self.sample_rate_hz]),
                    origins=np.array([f"{self.path}, hit {count}"]),
                )
        if cutters:
            microvolt_v = 1e-6 * 10 ** ((request.options.gain_db or 0) / 20)
            levels = ", ".join(
                f"{20 * math.log10(cutter.threshold_v / microvolt_v):.0f}" for cutter in cutters.values()
            )
            request.reporter.notice(f"{self.path}: a continuous recording; hits over {levels} dB: {count:,}")


def _baseline_and_threshold_v(samples_v: Floats) -> tuple[float, float]:
    samples_v = samples_v[np.isfinite(samples_v)].astype(np.float64)
    if len(samples_v) < 2:
        return 0.0, 1e-9
    with np.errstate(all="ignore"):
        block = min(_NOISE_BLOCK, max(2, len(samples_v) // 16))
        blocks = samples_v[: len(samples_v) // block * block].reshape(-1, block)
        baseline_v = float(np.median(blocks.mean(axis=1)))
        noise_v = np.quantile(blocks.std(axis=1), 0.2)
        steps_v = abs(np.diff(samples_v))
        flicker_v = 2.5 * steps_v[steps_v > 0].min() if steps_v.any() else 0.0
        floor_v = abs(samples_v - baseline_v).max() / _DYNAMIC_RANGE
    return baseline_v, float(max(1e-9, _THRESHOLD_IN_RMS * noise_v, flicker_v, floor_v))


class _Cutter:
    """One channel. A hit runs from a threshold crossing to a quiet hit-definition time; a lockout follows."""

    def __init__(self, sample_rate_hz: float, opening_v: Floats, request: Request) -> None:
        options, window = request.options, request.window
        self._baseline_v, self.threshold_v = _baseline_and_threshold_v(opening_v)
        if options.threshold_db is not None:
            self.threshold_v = 1e-6 * 10 ** ((options.threshold_db + (options.gain_db or 0)) / 20)
        default = max(_LEAST_QUIET_SAMPLES, _DEFAULT_QUIET_S * sample_rate_hz)
        self._quiet, self._lockout = (
            round(default if time_us is None else time_us * 1e-6 * sample_rate_hz)
            for time_us in (options.hit_definition_us, options.lockout_us)
        )
        self._longest_quiet = self._quiet
        if options.hit_definition_us is None:
            self._longest_quiet = max(self._quiet, round(HIT_DEFINITION_US * 1e-6 * sample_rate_hz))
        self._lead, self._length = _LEAD_SAMPLES, None
        if window:
            scale = sample_rate_hz / window.sample_rate_hz
            self._length = min(MAX_HIT_SAMPLES, max(1, round(window.samples * scale)))
            share = 0.25 if window.pretrigger_samples is None else window.pretrigger_samples / window.samples
            self._lead = round(self._length * share)
        self._buffer = np.full(self._lead, self._baseline_v, opening_v.dtype)
        self._buffer_start = -self._lead
        self._armed_from = 0

    def feed(self, chunk_v: Floats) -> list[tuple[int, Floats]]:
        """The hits that are now whole, with the sample at which each crossed. An empty chunk ends the recording."""
        buffer = np.concatenate([self._buffer, chunk_v])
        with np.errstate(all="ignore"):
            crossings = np.flatnonzero(abs(buffer - self._baseline_v) > self.threshold_v)
        ends = crossings[np.flatnonzero(np.diff(crossings, append=np.inf) > max(1, self._quiet))]
        hits, pending = [], len(buffer)
        while (index := np.searchsorted(crossings, self._armed_from - self._buffer_start)) < len(crossings):
            start = int(crossings[index])
            end, quiet = self._end(start, crossings, ends)
            first = self._onset(buffer[start : end + 1]) + start - self._lead
            length = self._length or 1 << max(10, (end - first).bit_length())
            if len(chunk_v) and max(first + length, end + min(quiet, _LONGEST_BURST) + 1) > len(buffer):
                pending = start
                break
            waveform_v = np.full(length, self._baseline_v, buffer.dtype)
            waveform_v[: len(buffer) - first] = buffer[first : first + length]
            hits.append((self._buffer_start + start, waveform_v))
            self._armed_from = self._buffer_start + end + 1 + quiet + self._lockout
        self._buffer = buffer[pending - self._lead :]
        self._buffer_start += pending - self._lead
        return hits

    def _end(self, start: int, crossings: Integers, ends: Integers) -> tuple[int, int]:
        """A hit's last crossing, and the quiet time that ends it. `ends` are the crossings that a short quiet follows.

        The longer a hit rings, the longer the gaps in its tail. So by default the quiet time grows with the hit.
        """
        for end in map(int, ends[np.searchsorted(ends, start) :]):
            quiet = min(max(self._quiet, round(_QUIET_SHARE_OF_HIT * (end - start))), self._longest_quiet)
            following = np.searchsorted(crossings, end) + 1
            if end - start >= _LONGEST_BURST or following == len(crossings) or crossings[following] - end > quiet:
                break
        return min(end, start + _LONGEST_BURST), quiet

    def _onset(self, burst_v: Floats) -> int:
        """Where a hit crosses the threshold depends on its strength; where it passes a share of its peak does not."""
        return int(onsets(burst_v[None], self._baseline_v)[0])
