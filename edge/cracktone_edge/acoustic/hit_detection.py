"""Cutting a continuous recording into hits, as an acoustic-emission instrument does."""

import numpy as np

from cracktone_bridge.hit_stream import HIT_DEFINITION_US
from cracktone_edge.acoustic.alignment import onsets
from cracktone_edge.arrays import Floats, Integers
from cracktone_edge.readers.request import MAX_HIT_SAMPLES, Request

_DEFAULT_QUIET_S = 100e-6
_LEAST_QUIET_SAMPLES = 256
_QUIET_SHARE_OF_HIT = 0.5
_LONGEST_BURST = 2**18
LEAD_SAMPLES = 256
_NOISE_BLOCK = 256
_THRESHOLD_IN_RMS = 10  # noise peaks at about five times its RMS, and the usual margin is 6 dB more
_DYNAMIC_RANGE = 1000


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


class HitDetector:
    """Finds the hits of one channel. The baseline and the default threshold are measured on `opening_v`.

    A hit starts at a threshold crossing, and ends after a hit-definition time with no crossing. A lockout follows.
    """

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
        self._lead, self._length = LEAD_SAMPLES, None
        if window:
            scale = sample_rate_hz / window.sample_rate_hz
            self._length = min(MAX_HIT_SAMPLES, max(1, round(window.samples * scale)))
            share = 0.25 if window.pretrigger_samples is None else window.pretrigger_samples / window.samples
            self._lead = round(self._length * share)
        self._buffer = np.full(self._lead, self._baseline_v, opening_v.dtype)
        self._buffer_start = -self._lead
        self._armed_from = 0

    def feed(self, chunk_v: Floats) -> list[tuple[int, Floats]]:
        """Add samples, and return finished hits as (first crossing, waveform). An empty chunk ends the recording."""
        buffer = np.concatenate([self._buffer, chunk_v])
        with np.errstate(all="ignore"):
            crossings = np.flatnonzero(abs(buffer - self._baseline_v) > self.threshold_v)
        ends = crossings[np.flatnonzero(np.diff(crossings, append=np.inf) > max(1, self._quiet))]
        hits, pending = [], len(buffer)
        while (index := np.searchsorted(crossings, self._armed_from - self._buffer_start)) < len(crossings):
            start = int(crossings[index])
            end, quiet = self._end(start, crossings, ends)
            # The threshold crossing moves with a hit's strength, so the window is placed by the onset instead.
            first = int(onsets(buffer[None, start : end + 1], self._baseline_v)[0]) + start - self._lead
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
        """Return a hit's last crossing and its hit-definition time. `ends` are the crossings that a gap follows.

        The longer a hit rings, the longer the gaps in its tail. So by default that time grows with the hit.
        """
        for end in map(int, ends[np.searchsorted(ends, start) :]):
            quiet = min(max(self._quiet, round(_QUIET_SHARE_OF_HIT * (end - start))), self._longest_quiet)
            following = np.searchsorted(crossings, end) + 1
            if end - start >= _LONGEST_BURST or following == len(crossings) or crossings[following] - end > quiet:
                break
        return min(end, start + _LONGEST_BURST), quiet
