"""Simulated acoustic-emission hits: the two lowest plate waves of an aluminium sheet, seen by a resonant sensor.

A source excites the fast extensional wave and the slow, dispersive flexural wave, in shares that depend on its
direction, and with a bandwidth that depends on its rise time. This is a sketch of the physics, for demos and tests.
Reflections from the edges then keep the sheet ringing for some 20 ms.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

SAMPLE_RATE_HZ = 10e6
SAMPLES = 1024
PRETRIGGER_SAMPLES = 256
NOISE_V = 0.0005
RINGING_S = 0.025
"""From the trigger until the plate is still again."""

_EXTENSIONAL_SPEED_M_S = 5400.0
_RAYLEIGH_SPEED_M_S = 2900.0
_LOSS_NEPERS_PER_M_HZ = 4e-6
_PREAMPLIFIER_BAND_HZ = (50e3, 1.2e6)
_TRIGGER_SHARE_OF_PEAK = 0.1
# Long enough for the slow waves and the echo to pass before the transform wraps them round.
_TAIL_S = 300e-6
# The reflections build up after the direct waves have passed. They fade at about the rate of a measured event's.
_RINGING_STARTS_S = 150e-6
_RINGING_BUILDS_UP_S = 200e-6
_RINGING_FADES_DB_PER_S = 2000
_RINGING_SHARE_OF_PEAK = 0.6


class Source(NamedTuple):
    flexural_ratio: float
    """The flexural wave's amplitude over the extensional wave's."""
    rise_time_s: float
    peak_v: float
    peak_spread_db: float = 3.0
    slip_interval_s: float = 0.0
    """Stick-slip sources fire three times, this far apart."""


PENCIL = "pencil"
SOURCES = ("in-plane", "out-of-plane", "fretting")
_SOURCES = {
    "in-plane": Source(flexural_ratio=0.3, rise_time_s=0.25e-6, peak_v=0.35),
    "out-of-plane": Source(flexural_ratio=4.0, rise_time_s=0.9e-6, peak_v=0.45),
    "fretting": Source(flexural_ratio=1.0, rise_time_s=0.5e-6, peak_v=0.3, slip_interval_s=3.5e-6),
    PENCIL: Source(flexural_ratio=8.0, rise_time_s=0.1e-6, peak_v=0.7, peak_spread_db=0.4),
}


@dataclass(frozen=True)
class Mounting:
    """A sensor, and how and where it sits on the plate."""

    distance_m: float = 0.1
    echo_path_m: float = 0.27
    """From the source to the sensor by way of the nearest edge."""
    thickness_m: float = 0.002
    coupling_db: float = 0.0
    couplant_cutoff_hz: float = 900e3
    resonances_hz: tuple[float, ...] = (160e3, 340e3, 620e3)

    def remounted(self, rng: np.random.Generator) -> "Mounting":
        """Taken off and put back on the same mark."""
        return replace(
            self,
            distance_m=self.distance_m + rng.normal(0, 0.001),
            coupling_db=rng.normal(0, 1.5),
            couplant_cutoff_hz=self.couplant_cutoff_hz * rng.lognormal(0, 0.3),
            resonances_hz=tuple(hz * rng.lognormal(0, 0.03) for hz in self.resonances_hz),
        )

    def moved(self, rng: np.random.Generator) -> "Mounting":
        distance_m = self.distance_m * rng.uniform(0.6, 1.6)
        return replace(self.remounted(rng), distance_m=distance_m, echo_path_m=distance_m + rng.uniform(0.08, 0.3))


def hits(
    sources: Sequence[str | Source],
    rng: np.random.Generator,
    *,
    mounting: Mounting = Mounting(),
    sample_rate_hz: float = SAMPLE_RATE_HZ,
    samples: int = SAMPLES,
    pretrigger_samples: int = PRETRIGGER_SAMPLES,
    noise_v: float = NOISE_V,
) -> NDArray[np.float32]:
    """One hit for each source named, in volts after the preamplifier."""
    chosen = [_SOURCES[source] if isinstance(source, str) else source for source in sources]
    flexural_ratio, rise_time_s, peak_v, peak_spread_db, slip_interval_s = np.reshape(chosen, (-1, 5)).T[:, :, None]
    each = (len(chosen), 1)
    direct_samples = min(samples, pretrigger_samples + round(2 * _TAIL_S * sample_rate_hz))
    length = 1 << int(direct_samples + _TAIL_S * sample_rate_hz).bit_length()
    hz = np.fft.rfftfreq(length, 1 / sample_rate_hz)
    hz = hz[hz < 3 * _PREAMPLIFIER_BAND_HZ[1]]

    pulse = 1 / (1 + 2j * np.pi * hz * rise_time_s * rng.lognormal(0, 0.08, each)) ** 2
    slip = np.exp(-2j * np.pi * hz * slip_interval_s * rng.lognormal(0, 0.03, each))
    flexural_ratio = flexural_ratio * rng.lognormal(0, 0.1, each)
    scatter_m = rng.normal(0, 0.001, each)
    direct = _travelled(hz, mounting.distance_m + scatter_m, flexural_ratio, mounting.thickness_m)
    echo = _travelled(hz, mounting.echo_path_m - scatter_m, flexural_ratio, mounting.thickness_m)
    waves = np.fft.irfft(
        pulse * (1 + 0.8 * slip + 0.6 * slip**2) * (direct - 0.5 * echo) * _sensor(hz, mounting), length
    )

    sizes = np.abs(waves)
    peaks = sizes.max(axis=1, keepdims=True)
    triggers = np.argmax(sizes > _TRIGGER_SHARE_OF_PEAK * peaks, axis=1)[:, None]
    windows = np.take_along_axis(waves, (triggers - pretrigger_samples + np.arange(direct_samples)) % length, axis=1)
    level_db = mounting.coupling_db + peak_spread_db * rng.normal(size=each).clip(-2, 2)
    peak_v = peak_v * 10 ** (level_db / 20)
    volts = np.zeros((len(chosen), samples), np.float32)
    volts[:, :direct_samples] = windows / peaks * peak_v
    if samples - pretrigger_samples > _RINGING_STARTS_S * sample_rate_hz:
        for row, source in enumerate(chosen):
            ringing = _ringing(source, mounting, sample_rate_hz)[: samples - pretrigger_samples]
            volts[row, pretrigger_samples : pretrigger_samples + len(ringing)] += np.float32(peak_v[row, 0]) * ringing
    if noise_v:
        volts += rng.normal(0, noise_v, volts.shape)
    return volts


def labelled_hits(count: int, seed: int = 0) -> tuple[NDArray[np.float32], NDArray[np.str_]]:
    """Hits of each of `SOURCES` in turn, and their names."""
    labels = np.resize(SOURCES, count)
    return hits(labels.tolist(), np.random.default_rng(seed)), labels


@lru_cache(maxsize=8)
def _ringing(source: Source, mounting: Mounting, sample_rate_hz: float) -> NDArray[np.float32]:
    """The reflections, from the trigger on, for a hit whose peak is 1. A source's hits all have the same."""
    samples = round(RINGING_S * sample_rate_hz)
    hz = np.arange(3 * _PREAMPLIFIER_BAND_HZ[1] * RINGING_S) / RINGING_S
    phases = np.exp(2j * np.pi * np.random.default_rng(0).random(len(hz)))
    pulse = 1 / (1 + 2j * np.pi * hz * source.rise_time_s) ** 2
    # By now the waves have gone a metre or more, and lost more of their high frequencies.
    waves = np.fft.irfft(phases * pulse * np.exp(-_LOSS_NEPERS_PER_M_HZ * hz) * _sensor(hz, mounting), samples)
    since_s = np.maximum(np.arange(samples) / sample_rate_hz - _RINGING_STARTS_S, 0)
    waves *= -np.expm1(-since_s / _RINGING_BUILDS_UP_S) * 10 ** (-_RINGING_FADES_DB_PER_S * since_s / 20)
    return np.asarray(_RINGING_SHARE_OF_PEAK * waves / np.abs(waves).max(), np.float32)


def _travelled(hz: NDArray[Any], path_m: NDArray[Any], flexural_ratio: NDArray[Any], thickness_m: float) -> Any:
    radians_s = 2 * np.pi * hz
    # Thin-plate theory at low frequencies, tending to the Rayleigh speed at high ones.
    thin_plate_per_m = np.sqrt(radians_s * np.sqrt(12) / (_EXTENSIONAL_SPEED_M_S * thickness_m))
    flexural_per_m = np.hypot(thin_plate_per_m, radians_s / _RAYLEIGH_SPEED_M_S)
    extensional_per_m = radians_s / _EXTENSIONAL_SPEED_M_S * (1 + 0.03 * (hz * thickness_m / 1500) ** 2)
    flexural = flexural_ratio / (1 + hz / 200e3) * np.exp(-1j * flexural_per_m * path_m)
    extensional = hz / (hz + 200e3) * np.exp(-1j * extensional_per_m * path_m)
    return (flexural + extensional) * np.exp(-_LOSS_NEPERS_PER_M_HZ * hz * path_m) / np.sqrt(path_m)


def _sensor(hz: NDArray[Any], mounting: Mounting) -> Any:
    s = 1j * hz
    ringing = sum(s * peak_hz / 4 / (s**2 + s * peak_hz / 4 + peak_hz**2) for peak_hz in mounting.resonances_hz)
    low_hz, high_hz = _PREAMPLIFIER_BAND_HZ
    preamplifier = (s / (s + low_hz)) ** 3 / (1 + s / high_hz) ** 4
    return (0.4 + ringing) * preamplifier / (1 + s / mounting.couplant_cutoff_hz)
