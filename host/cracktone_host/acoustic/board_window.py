"""Choosing a window and a sample rate for training that the reference board can capture."""

import logging
import math
from collections.abc import Sequence
from dataclasses import fields, replace

import numpy as np

from cracktone_bridge.config import reference_capture_limits
from cracktone_edge.acoustic.alignment import FittedHits, ModelWindow, fit_hits, window_of_training
from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.acoustic.screening import GOOD, fault_codes
from cracktone_edge.arrays import Floats

_SURVEY_SAMPLES = 2**22
_LEAST_SURVEY_HITS = 32
_BAND_SHARES = (0.999, 0.95)
"""The band holds this share of the energy above the noise, for this share of the hits, so a rare source counts."""
_DURATION_SHARES = (0.99, 0.5)
"""The same for the duration. It goes by the typical hit, as many long records hold a later hit too."""
_NOISE_MARGIN = 3
_BAND_SHARE_OF_RATE = 0.4
"""The board has no filter for each rate, so the band stays well under half of the rate."""
_MOST_PRETRIGGER_SHARE = 0.5

logger = logging.getLogger(__name__)


def training_window(hits: Hits, *, keep_window: bool = False) -> Hits:
    """Fit training hits to a window that the reference board can capture.

    The window keeps the pre-trigger and the band that holds signal, and then as much of each hit as fits.

    Args:
        hits: The hits as they were read.
        keep_window: Train on the records as they are, even if the board cannot capture them.

    Returns:
        The same object if the board can already capture the hits. Otherwise the hits, in the same order, cut and
        resampled just as `predict` will cut and resample them, provided that the model's "input" section comes from
        `alignment.input_contract`.
    """
    limits = reference_capture_limits()
    rates_hz, max_samples = limits.sample_rates_hz, limits.max_samples
    recorded = hits.window
    has_rate = any(math.isclose(recorded.sample_rate_hz, rate_hz, rel_tol=1e-9) for rate_hz in rates_hz)
    if keep_window or not len(hits) or (has_rate and recorded.samples <= max_samples):
        return hits
    window = _chosen_window(hits, rates_hz, max_samples)
    logger.warning(
        "The reference board cannot capture %s samples at %g MS/s, so the model takes %s samples at %g MS/s (%.4g µs). "
        "To train on the records as they are, give --keep-window",
        f"{recorded.samples:,}",
        recorded.sample_rate_hz / 1e6,
        f"{window.samples:,}",
        window.sample_rate_hz / 1e6,
        window.samples / window.sample_rate_hz * 1e6,
    )
    return as_training_hits(fit_hits(hits, window, have_ended=True), window)


def as_training_hits(fitted: Hits, window: ModelWindow) -> FittedHits:
    """Mark hits as fitted to `window`, so that a model trained on them goes on fitting hits in that way."""
    return FittedHits(**{entry.name: getattr(fitted, entry.name) for entry in fields(Hits)}, fitted_to=window)


def _chosen_window(hits: Hits, rates_hz: Sequence[float], max_samples: int) -> ModelWindow:
    recorded = window_of_training(hits)
    assert recorded.onset_samples is not None
    assert recorded.onset_range_samples is not None
    rate_hz = _chosen_rate_hz(hits, rates_hz, max_samples)
    scale = rate_hz / recorded.sample_rate_hz
    stated_lead = recorded.pretrigger_samples
    lead = round((recorded.onset_samples if stated_lead is None else stated_lead) * scale)
    length = max(round(recorded.samples * scale), 1)
    # A long wait before the hit, as an oscilloscope records, must leave room for the hit itself.
    skipped = max(0, min(lead - int(_MOST_PRETRIGGER_SHARE * max_samples), length - max_samples))
    samples = min(length - skipped, max_samples)
    onset, earliest, latest = (
        max(round(position * scale) - skipped, 0)
        for position in (recorded.onset_samples, *recorded.onset_range_samples)
    )
    window = ModelWindow(
        float(rate_hz),
        samples,
        None if stated_lead is None else min(lead - skipped, samples - 1),
        onset_samples=min(onset, samples - 1),
        recorded_rate_hz=float(recorded.sample_rate_hz),
        least_sample_rate_hz=float(min(rate_hz, recorded.sample_rate_hz)),
    )
    if skipped:  # Without a stated trigger, each of these hits is placed by its own onset.
        return window
    duration_s = recorded.samples / recorded.sample_rate_hz
    return replace(window, onset_range_samples=(earliest, latest), recorded_duration_s=duration_s)


def _chosen_rate_hz(hits: Hits, rates_hz: Sequence[float], max_samples: int) -> float:
    """The fastest useful rate at which the hits fit, or else the slowest that still holds their band."""
    fastest_hz = min((rate_hz for rate_hz in rates_hz if rate_hz >= hits.sample_rate_hz), default=max(rates_hz))
    count = min(len(hits), max(_SURVEY_SAMPLES // hits.window.samples, _LEAST_SURVEY_HITS))
    # Sorted by strength, so that the order of the hits has no say in the choice.
    rows = np.argsort(np.ptp(hits.waveforms_v, axis=1))[np.linspace(0, len(hits) - 1, count).round().astype(int)]
    survey_v = hits.waveforms_v[rows].astype(np.float64)
    survey_v = survey_v[fault_codes(survey_v) == GOOD]
    if not len(survey_v):
        return fastest_hz
    survey_v -= survey_v.mean(axis=1, keepdims=True)
    top_hz = _extent(np.abs(np.fft.rfft(survey_v)) ** 2, *_BAND_SHARES) * hits.sample_rate_hz / 2
    duration_s = _extent(survey_v**2, *_DURATION_SHARES) * hits.window.samples / hits.sample_rate_hz
    if hits.sample_rate_hz > fastest_hz and top_hz > fastest_hz / 2:
        logger.warning(
            "The hits have signal up to %.3g MHz, and the reference board hears up to %g MHz; the model leaves out "
            "the rest",
            top_hz / 1e6,
            fastest_hz / 2e6,
        )
    slower_hz = [rate_hz for rate_hz in rates_hz if top_hz / _BAND_SHARE_OF_RATE <= rate_hz < fastest_hz]
    candidates_hz = sorted([fastest_hz, *slower_hz], reverse=True)
    return next((rate_hz for rate_hz in candidates_hz if duration_s * rate_hz <= max_samples), candidates_hz[-1])


def _extent(powers: Floats, share_of_energy: float, share_of_hits: float) -> float:
    """How far the signal reaches along rows of power against time or frequency, as a share of a row's length."""
    blocks = min(128, powers.shape[1])
    edges = np.linspace(0, powers.shape[1], blocks + 1).astype(int)
    levels = np.add.reduceat(powers, edges[:-1], axis=1) / np.diff(edges)
    noise = np.quantile(levels, 0.1, axis=1, keepdims=True)
    energies = (levels - _NOISE_MARGIN * noise).clip(0).cumsum(axis=1)
    # A row in which nothing stands out may be signal from end to end.
    ends = np.where(energies[:, -1] > 0, (energies >= share_of_energy * energies[:, -1:]).argmax(axis=1) + 1, blocks)
    return float(np.quantile(ends, share_of_hits) / blocks)
