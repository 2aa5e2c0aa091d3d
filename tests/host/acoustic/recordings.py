"""The paper's recordings, read with numpy alone."""

from dataclasses import replace
from functools import cache

import numpy as np

from cracktone_edge.acoustic.hits import Hits
from tests.support import shared

ANGLES = (20, 22, 26, 30, 36, 40)


@cache
def events(angle):
    """The events that the authors kept, and the rest."""
    stem = shared("data/plb") / f"220426_{angle}deg_4mm"
    waveforms_v = np.loadtxt(f"{stem}_wave.txt", skiprows=1).reshape(-1, 1024)
    kept = np.loadtxt(f"{stem}_filter.csv", skiprows=1, delimiter=",", usecols=0).astype(int) - 1
    return waveforms_v[kept], np.delete(waveforms_v, kept, axis=0)


def labelled(sources, sample_rate_hz=10e6):
    """Hits from a mapping of label to waveforms."""
    labels = np.repeat(list(map(str, sources)), list(map(len, sources.values())))
    return Hits(np.vstack(list(sources.values())), sample_rate_hz, labels=labels)


def breaks(*angles):
    return labelled({angle: events(angle)[0][:75] for angle in angles})


def echoes():
    rest = np.vstack([events(angle)[1] for angle in ANGLES])
    return rest[np.abs(rest).max(axis=1) < 0.35]


TENSION_TESTS = (1001, 1003, 2003, 2006, 3003)


@cache
def tension(test):
    """A tension test in the board's window, and which of its hits have most of their power under 150 kHz."""
    archive = np.load(shared(f"data/tension/EXP{test}.npz"))
    waveforms_v, rate_hz = archive["waveforms"], float(archive["sample_rate"])
    powers = np.abs(np.fft.rfft(waveforms_v - waveforms_v.mean(axis=1, keepdims=True))) ** 2
    low = np.fft.rfftfreq(waveforms_v.shape[1], 1 / rate_hz) < 150e3
    hits = Hits(waveforms_v[:, :4096], rate_hz, int(archive["pretrigger_samples"]))
    return hits, powers[:, low].sum(axis=1) > powers.sum(axis=1) / 2


def best_f1(labels, wanted):
    return max(2 * (wanted & (labels == name)).sum() / (wanted.sum() + (labels == name).sum()) for name in set(labels))


def plate(name, channel):
    """Breaks on a plate's top, side and bottom, at three mountings ("coupling") or distances ("distance")."""
    archive = np.load(shared(f"data/plate/{name}.npz"))
    hits = Hits(archive["waveforms"], 10e6, labels=archive["labels"], groups=archive["groups"])
    return hits[archive["channels"] == channel]


def filtered(waveforms_v, rng, spread_db):
    """Through four simulated resonances or notches."""
    s, response = 1j * np.fft.rfftfreq(4096, 1e-7), 1
    for _ in range(4):
        hz, quality, gain = np.exp(rng.uniform(11, 13.8)), rng.uniform(0.7, 4), 10 ** (rng.normal(0, spread_db) / 40)
        response *= (s**2 + s * hz * gain / quality + hz**2) / (s**2 + s * hz / gain / quality + hz**2)
    return np.fft.irfft(np.fft.rfft(waveforms_v, 4096) * response)[:, :1024]


def through_sensors(hits, count, rng):
    """Dealt round simulated sensors, each with its own response and noise."""
    waveforms_v = hits.waveforms_v.copy()
    for part in (waveforms_v[first::count] for first in range(count)):
        part[:] = filtered(part, rng, 12) + filtered(rng.normal(0, 0.002, part.shape), rng, 8)
    return replace(hits, waveforms_v=waveforms_v)
