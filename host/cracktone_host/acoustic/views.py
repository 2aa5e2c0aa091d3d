"""The ways in which the search for clusters looks at hits. None depends on gain or DC offset."""

from dataclasses import dataclass, replace

import numpy as np

from cracktone_edge.acoustic.alignment import typical_onset
from cracktone_edge.acoustic.spectra import LOWEST_BIN, MIN_FRAME_SAMPLES, Spectra
from cracktone_edge.arrays import Flags, Floats, Integers

_BROAD_BANDS = 24
_BACKGROUND_BANDS = 32


@dataclass(frozen=True)
class Views:
    """Each array has a row for each hit."""

    broad: Floats
    """The whole hit's spectrum in wide bands: what moving or remounting a sensor changes least."""
    fine: tuple[Floats, ...]
    """The model's own features first, then the same at other balances of time against frequency."""
    background: Floats
    """The spectrum of the noise before the hit, which tells of the sensor and cannot tell of the source."""

    def __len__(self) -> int:
        return len(self.broad)

    def take(self, rows: Integers | Flags) -> "Views":
        return Views(self.broad[rows], tuple(view[rows] for view in self.fine), self.background[rows])

    def without(self, side: Flags) -> "Views":
        """With the mean difference between the two sides of a split taken out."""

        def levelled(view: Floats) -> Floats:
            return np.asarray(view - np.where(side[:, None], view[side].mean(axis=0), view[~side].mean(axis=0)))

        return Views(levelled(self.broad), tuple(map(levelled, self.fine)), levelled(self.background))


def views_of(waveforms_v: Floats, spectra: Spectra) -> Views:
    magnitudes = spectra.magnitudes(waveforms_v).astype(np.float64)
    fine = [spectra.features_of(magnitudes), _whole_spectrum(waveforms_v, spectra)]
    if spectra.frame_samples > MIN_FRAME_SAMPLES and spectra.bins > 2 * LOWEST_BIN:
        fine.append(_with_shorter_frames(spectra).features(waveforms_v).astype(np.float64))
    return Views(_broad(magnitudes, spectra), tuple(fine), _background(waveforms_v))


def _broad(magnitudes: Floats, spectra: Spectra) -> Floats:
    # Bands widen with frequency, and the fourth root of power weighs strong and weak ones about evenly.
    places = np.sqrt(np.arange(spectra.band.start, spectra.band.stop))
    middles, width = np.linspace(places[0], places[-1], min(_BROAD_BANDS, spectra.bins), retstep=True)
    triangles = (1 - np.abs(places[:, None] - middles) / width).clip(0)
    levels = ((magnitudes**2).sum(axis=1) @ triangles) ** 0.25
    return np.asarray(levels / np.linalg.norm(levels, axis=1, keepdims=True))


def _whole_spectrum(waveforms_v: Floats, spectra: Spectra) -> Floats:
    """Untapered, and twice as fine."""
    start, length = max(spectra.first_sample, 0), 2 * spectra.frame_samples
    stretch = waveforms_v[:, start : start + length].astype(np.float64)
    spectrum = np.fft.rfft(stretch - stretch.mean(axis=1, keepdims=True), length)
    return _log_shape(np.abs(spectrum[:, 2 * spectra.band.start - 3 : 2 * spectra.band.stop]), spectra.floor)


def _with_shorter_frames(spectra: Spectra) -> Spectra:
    first_bin = max(spectra.first_bin // 2, LOWEST_BIN)
    return replace(
        spectra,
        frame_samples=spectra.hop,
        first_sample=spectra.first_sample + spectra.hop // 2,
        slice_frames=tuple(np.repeat(spectra.slice_frames, 2).tolist()),
        first_bin=first_bin,
        bins=spectra.band.stop // 2 - first_bin,
    )


def _background(waveforms_v: Floats) -> Floats:
    """Of the first half of the time before the onset; no columns where that is too short."""
    length = typical_onset(waveforms_v) // 2
    if length < 2 * MIN_FRAME_SAMPLES:
        return np.empty((len(waveforms_v), 0))
    quiet = waveforms_v[:, :length].astype(np.float64)
    spectrum = np.fft.rfft((quiet - quiet.mean(axis=1, keepdims=True)) * np.hanning(length))[:, LOWEST_BIN:]
    edges = np.unique(np.linspace(0, spectrum.shape[1], _BACKGROUND_BANDS, endpoint=False).astype(int))
    return _log_shape(np.sqrt(np.add.reduceat(np.abs(spectrum) ** 2, edges, axis=1)), 0.01)


def _log_shape(magnitudes: Floats, floor: float) -> Floats:
    return np.asarray(np.log(magnitudes / magnitudes.mean(axis=1, keepdims=True).clip(1e-300) + floor))
