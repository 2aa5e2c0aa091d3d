"""Hits as they might have been recorded with the sensor put back a little differently."""

from collections.abc import Sequence

import numpy as np
import scipy.fft

from cracktone_edge.acoustic.spectra import Spectra
from cracktone_edge.arrays import Floats
from cracktone_host.acoustic.preparation import evenly

_VARIED_HITS = 600
_VARIED_SAMPLES = 2**21
_COUPLING_NEPERS = 0.1
_COUPLING_RIPPLES = 12
_ECHOES = 3
_ECHO_SHARE = 0.1
_ARRIVAL_FRAMES = 0.04
_DISPERSION_FRAMES = 0.055
_NOISE_SHARE_OF_PEAK = 0.005


def feature_changes(waveforms_v: Floats, choices: Sequence[Spectra], most_hits: int = _VARIED_HITS) -> list[Floats]:
    """For each choice of features, what `varied` does to a sample of the hits. The first choice sets the scales."""
    count = np.clip(_VARIED_SAMPLES // waveforms_v.shape[1], 50, most_hits)
    chosen_v = waveforms_v[np.resize(evenly(len(waveforms_v), count), count)]
    changed_v = varied(chosen_v, choices[0], np.random.default_rng(0))
    return [spectra.features(changed_v) - spectra.features(chosen_v) for spectra in choices]


def varied(waveforms_v: Floats, spectra: Spectra, rng: np.random.Generator) -> Floats:
    """Each hit with its own coupling, echoes, arrival time, dispersion and noise.

    Times are in frames and frequencies in shares of the band, so the same variations suit any sensor and sample rate.
    """
    count, samples = waveforms_v.shape
    each = (count, 1)
    length = scipy.fft.next_fast_len(samples + 2 * spectra.frame_samples, real=True)
    cycles_per_frame = np.fft.rfftfreq(length) * spectra.frame_samples
    band_share = cycles_per_frame / spectra.band.stop

    orders = np.arange(1, _COUPLING_RIPPLES + 1)
    ripples = np.cos(np.pi * np.outer(orders, np.sqrt(band_share.clip(0, 1))))
    response = np.exp(_COUPLING_NEPERS * (rng.normal(size=(count, len(orders))) / orders) @ ripples).astype(complex)
    for _ in range(_ECHOES):
        delay = np.exp(-2j * np.pi * cycles_per_frame * rng.uniform(0.02, 1.2, each))
        response *= 1 + rng.normal(0, _ECHO_SHARE, each) * delay
    # A flexural wave's phase goes as the root of frequency.
    bending = spectra.band.stop * (0.73 * np.sqrt(band_share) - 0.6 * band_share)
    turns = cycles_per_frame * rng.normal(0, _ARRIVAL_FRAMES, each) + bending * rng.normal(0, _DISPERSION_FRAMES, each)
    response *= np.exp(-2j * np.pi * turns)

    centred = waveforms_v - waveforms_v.mean(axis=1, keepdims=True)
    centred /= np.abs(centred).max(axis=1, keepdims=True)
    changed = np.fft.irfft(np.fft.rfft(centred, length) * response, length)[:, :samples]
    return np.asarray(changed + rng.normal(size=changed.shape) * rng.uniform(0, _NOISE_SHARE_OF_PEAK, each))
