"""The features of the AE paper's frameworks, as its published analysis computed them.

A stretch's *span* runs from its first to its last sample (excluded) above a tenth of its positive maximum, and is at
least one sample long. Spectra are magnitudes, with no window. Logarithms take volts, microseconds and hertz.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from cracktone_edge.arrays import Floats, Integers

_SPAN_THRESHOLD = 0.1
_SPAN_BAND_EDGES_KHZ = (0, 150, 300, 450, 600, 900, 1200)
_RECORD_BAND_HZ = (200e3, 800e3)
_RECORD_BAND_COUNT = 23
# The paper's grid. Its last 19 points fall in no band, and the paper's result at 40 degrees depends on that.
_RECORD_GRID_POINTS = 10_001
_PACKET_LEVELS = 3
_DB2_LOW_PASS = (np.array([1, 3, 3, 1]) + np.sqrt(3) * np.array([1, 1, -1, -1])) / np.sqrt(32)
_DB2_FILTERS = np.array([_DB2_LOW_PASS, _DB2_LOW_PASS[::-1] * [1, -1, 1, -1]])
_SAMPLES_PER_BLOCK = 2**19

SPAN_BANDS = tuple(f"span-band-{low}-{high}khz" for low, high in pairwise(_SPAN_BAND_EDGES_KHZ))
RECORD_BANDS = tuple(f"record-band-{number}" for number in range(1, _RECORD_BAND_COUNT + 1))
PACKET_NODES = tuple("packet-" + "".join(path) for path in product("ad", repeat=_PACKET_LEVELS))


class _Span(NamedTuple):
    start: Integers
    samples: Integers


class _Block:
    """A block of hits, with the quantities that several features share. Each is computed on first use."""

    def __init__(self, waveforms_v: Floats, sample_rate_hz: float) -> None:
        self.waveforms_v = waveforms_v
        self.rate_hz = sample_rate_hz
        self.rows = np.arange(len(waveforms_v))
        self.peak_at = waveforms_v.argmax(axis=1)
        peak_v = waveforms_v[self.rows, self.peak_at]
        self.peak_v = np.where(peak_v > 0, peak_v, np.nan)

    @staticmethod
    def _span_of(stretches_v: Floats) -> _Span:
        above = stretches_v > _SPAN_THRESHOLD * stretches_v.max(axis=1, keepdims=True)
        first, last = above.argmax(axis=1), above.shape[1] - 1 - above[:, ::-1].argmax(axis=1)
        return _Span(first, np.where(above.any(axis=1), np.maximum(last - first, 1), 1))

    def _span_between(self, start: Integers, stop: Integers) -> _Span:
        positions = np.arange(self.waveforms_v.shape[1])
        return self._span_of(self.waveforms_v * ((positions >= start[:, None]) & (positions < stop[:, None])))

    @cached_property
    def span(self) -> _Span:
        return self._span_of(self.waveforms_v)

    @cached_property
    def rise(self) -> _Span:
        return self._span_between(self.span.start, self.peak_at)

    @cached_property
    def decay(self) -> _Span:
        return self._span_between(self.peak_at, self.span.start + self.span.samples)

    def _microseconds(self, samples: Integers) -> Floats:
        return np.where(self.peak_v > 0, np.maximum(samples, 1) * (1e6 / self.rate_hz), np.nan)

    @property
    def rise_time_us(self) -> Floats:
        return self._microseconds(self.peak_at - self.span.start)

    @property
    def decay_time_us(self) -> Floats:
        return self._microseconds(self.span.start + self.span.samples - self.peak_at)

    def inverse_hz(self, span: _Span) -> Floats:
        return np.where(self.peak_v > 0, self.rate_hz / span.samples, np.nan)

    @cached_property
    def _crossings_so_far(self) -> Integers:
        negative = self.waveforms_v < 0
        return np.diff(negative, axis=1, prepend=negative[:, :1]).cumsum(axis=1)

    def crossing_rate_hz(self, span: _Span) -> Floats:
        so_far = self._crossings_so_far
        crossings = so_far[self.rows, span.start + span.samples - 1] - so_far[self.rows, span.start]
        return np.asarray(crossings * self.inverse_hz(span))

    @cached_property
    def sum_of_squares_v2(self) -> Floats:
        return np.asarray(np.einsum("ij,ij->i", self.waveforms_v, self.waveforms_v))

    @property
    def energy_v2us(self) -> Floats:
        return self.sum_of_squares_v2 * (1e6 / self.rate_hz)

    @cached_property
    def span_spectrum(self) -> tuple[Floats, Floats]:
        """Each hit's frequencies, and the share of its magnitude at each. Shorter spans are padded with zeros."""
        start, samples = self.span
        magnitudes = np.zeros((len(samples), (samples.max() + 1) // 2))
        for length in np.unique(samples).tolist():
            rows = np.flatnonzero(samples == length)
            spans_v = self.waveforms_v[rows[:, None], start[rows, None] + np.arange(length)]
            below_nyquist = (length + 1) // 2
            magnitudes[rows, :below_nyquist] = np.abs(np.fft.rfft(spans_v)[:, :below_nyquist])
        frequencies_hz = np.arange(magnitudes.shape[1]) * self.rate_hz / samples[:, None]
        total = np.where(self.peak_v > 0, magnitudes.sum(axis=1), np.nan)
        return frequencies_hz, magnitudes / total[:, None]

    @property
    def peak_frequency_hz(self) -> Floats:
        return np.asarray(self.span_spectrum[1].argmax(axis=1) * self.inverse_hz(self.span))

    @property
    def centroid_hz(self) -> Floats:
        return np.asarray(np.einsum("ij,ij->i", *self.span_spectrum))

    @cached_property
    def span_bands(self) -> Floats:
        frequencies_hz, shares = self.span_spectrum
        below = [np.einsum("ij,ij->i", shares, frequencies_hz < 1e3 * edge) for edge in _SPAN_BAND_EDGES_KHZ]
        return np.diff(below, axis=0)

    @cached_property
    def record_bands(self) -> Floats:
        bins, weights = _record_band_weights(self.rate_hz, self.waveforms_v.shape[1])
        areas = weights @ np.abs(np.fft.rfft(self.waveforms_v)[:, bins]).T
        return np.asarray(areas / areas.sum(axis=0))

    @cached_property
    def packet_shares(self) -> Floats:
        nodes = self.waveforms_v[:, None, :]
        for _ in range(_PACKET_LEVELS):
            padded = np.pad(nodes, [(0, 0), (0, 0), (2, 3)])
            taps = np.lib.stride_tricks.sliding_window_view(padded, 4, axis=2)[:, :, ::2]
            nodes = (_DB2_FILTERS @ taps.swapaxes(2, 3)).reshape(len(nodes), 2 * nodes.shape[1], -1)
        return np.asarray(np.einsum("ijk,ijk->ji", nodes, nodes) / self.sum_of_squares_v2)


@lru_cache(maxsize=8)
def _record_band_weights(sample_rate_hz: float, samples: int) -> tuple[Integers, Floats]:
    """The bins strictly inside the band, and the matrix that integrates the line through them over each sub-band."""
    low_hz, high_hz = _RECORD_BAND_HZ
    frequencies_hz = np.arange((samples + 1) // 2) * sample_rate_hz / samples
    bins = np.flatnonzero((frequencies_hz > low_hz) & (frequencies_hz < high_hz))
    weights = np.zeros((_RECORD_BAND_COUNT, len(bins) + 1))
    if len(bins):
        per_band = _RECORD_GRID_POINTS // _RECORD_BAND_COUNT
        grid_hz = np.linspace(low_hz, high_hz, _RECORD_GRID_POINTS)[: per_band * _RECORD_BAND_COUNT]
        grid_hz = grid_hz[grid_hz < sample_rate_hz / 2]
        upper_share, lower = np.modf(np.interp(grid_hz, frequencies_hz[bins], np.arange(len(bins))))
        band = np.arange(len(grid_hz)) // per_band
        np.add.at(weights, (band, lower.astype(int)), 1 - upper_share)
        np.add.at(weights, (band, lower.astype(int) + 1), upper_share)
    return bins, weights[:, :-1]


_Feature = tuple[str, Callable[[_Block], Floats]]


def _family(names: Sequence[str], attribute: str, definition: str) -> dict[str, _Feature]:
    def member(row: int) -> _Feature:
        return definition, lambda block: getattr(block, attribute)[row]

    return {name: member(row) for row, name in enumerate(names)}


_FEATURES: dict[str, _Feature] = {
    "positive-peak": ("the largest sample, V", lambda b: b.peak_v),
    "energy": ("the integral of the squared record, V^2 us", lambda b: b.energy_v2us),
    "rise-time": ("from the span's start to the peak, us", lambda b: b.rise_time_us),
    "inverse-duration": ("1 / the span, Hz", lambda b: b.inverse_hz(b.span)),
    "inverse-rise-duration": ("1 / the span of the stretch before the peak, Hz", lambda b: b.inverse_hz(b.rise)),
    "inverse-decay-duration": ("1 / the span of the stretch from the peak on, Hz", lambda b: b.inverse_hz(b.decay)),
    "crossing-rate": ("zero crossings a second in the span", lambda b: b.crossing_rate_hz(b.span)),
    "rise-crossing-rate": ("zero crossings a second before the peak", lambda b: b.crossing_rate_hz(b.rise)),
    "decay-crossing-rate": ("zero crossings a second from the peak on", lambda b: b.crossing_rate_hz(b.decay)),
    "ln-energy": ("ln(energy)", lambda b: np.log(b.energy_v2us)),
    "ln-rise-over-duration": ("ln(rise time / span)", lambda b: np.log(b.rise_time_us * b.inverse_hz(b.span) / 1e6)),
    "ln-peak-over-rise": ("ln(peak / rise time)", lambda b: np.log(b.peak_v / b.rise_time_us)),
    "ln-peak-over-decay": ("ln(peak / time from it to the span's end)", lambda b: np.log(b.peak_v / b.decay_time_us)),
    "ln-peak-times-duration": ("ln(peak / inverse-duration)", lambda b: np.log(b.peak_v / b.inverse_hz(b.span))),
    "ln-peak-over-crossing-rate": ("ln(peak / crossing-rate)", lambda b: np.log(b.peak_v / b.crossing_rate_hz(b.span))),
    "span-peak-frequency": ("the span's strongest frequency, Hz", lambda b: b.peak_frequency_hz),
    "span-centroid": ("the span's magnitude-weighted mean frequency, Hz", lambda b: b.centroid_hz),
    "span-weighted-peak-frequency": (
        "sqrt(span-centroid x span-peak-frequency), Hz",
        lambda b: np.sqrt(b.centroid_hz * b.peak_frequency_hz),
    ),
    **_family(SPAN_BANDS, "span_bands", "this band's share of the span's magnitude spectrum"),
    **_family(RECORD_BANDS, "record_bands", "share of the record's magnitude spectrum in one 23rd of 200-800 kHz"),
    **_family(PACKET_NODES, "packet_shares", "this db2 wavelet packet node's share of the energy"),
}

NAMES = tuple(_FEATURES)
DEFINITIONS = {name: definition for name, (definition, _) in _FEATURES.items()}


def extract(waveforms_v: Floats, sample_rate_hz: float, names: Sequence[str]) -> Floats:
    """The named features of (hits, samples) in volts, as (hits, names). One that a hit lacks, as in silence, is NaN."""
    features = np.empty((len(waveforms_v), len(names)))
    step = max(_SAMPLES_PER_BLOCK // waveforms_v.shape[1], 1)
    with np.errstate(all="ignore"):
        for first in range(0, len(features), step):
            block = _Block(np.asarray(waveforms_v[first : first + step], dtype=np.float64), sample_rate_hz)
            for column, name in enumerate(names):
                features[first : first + step, column] = _FEATURES[name][1](block)
    features[np.isinf(features)] = np.nan
    return features
