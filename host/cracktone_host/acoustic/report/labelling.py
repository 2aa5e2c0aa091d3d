"""Giving each hit of a test its cluster, and keeping what the report shows of each cluster.

The waveforms are streamed, so only the hits for training and a few of each cluster are ever held at once.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cracktone_edge.acoustic.alignment import common_window, fit_hits, judge_fitted, model_window
from cracktone_edge.acoustic.hit_table import HitTable
from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.arrays import Flags, Floats, Integers, Texts
from cracktone_edge.errors import InputError
from cracktone_edge.model import UNKNOWN, Model
from cracktone_edge.readers.hit_batches import joined
from cracktone_host.acoustic.preparation import MAX_TRAINING_HITS, training_window

if TYPE_CHECKING:
    from cracktone_host.trained import TrainedModel

NO_WAVEFORM = "no waveform"
NOT_CLUSTERED = "not clustered"

_TRAINING_SAMPLES = 2**26
"""Of all channels together: 256 MB."""
_PORTRAIT_HITS = 200
_PORTRAIT_SAMPLES = 2**20
_LEAST_PORTRAIT_HITS = 10
_TYPICAL_HITS = 3
_FADED_ENERGY_SHARE = 0.95
_SPECTRUM_BANDS = 100
_SPECTRUM_RANGE_DB = 30

logger = logging.getLogger(__name__)

Waveforms = Callable[[], Iterable[tuple[Integers, Hits]]]
"""Each call streams a test's waveforms in batches, with each one's row in the table of hits."""
Names = NDArray[np.object_]
"""An array of strings in which equal names share one object, so that a million of them take only 8 MB."""


class TypicalHit(NamedTuple):
    row: int
    times_us: Floats
    """From the trigger, or from the record's start where the file does not say when that was."""
    waveform_v: Floats
    """At the sensor."""


class Portrait(NamedTuple):
    """What a cluster's hits look like."""

    frequencies_hz: Floats
    spectrum_db: Floats
    """The 10th, 50th and 90th percentile of each band's share of a hit's power."""
    typical_hits: list[TypicalHit]


@dataclass(frozen=True)
class TrainedClusters:
    """One model, and the hits that it judges."""

    channel: int | None
    """None where it judges all the hits of the test."""
    model: Model | None
    """None where the hits could not be clustered."""
    trained: "TrainedModel | None" = None
    """None for a model that the user gave."""
    obstacle: str = ""
    """Why there is no model."""

    def name_of(self, cluster: str) -> str:
        """A cluster's name in the report, which differs from that of any other channel's cluster."""
        return cluster if self.channel is None or cluster == UNKNOWN else f"ch{self.channel}-{cluster}"

    @property
    def names(self) -> list[str]:
        return [self.name_of(cluster) for cluster in (self.model.classes if self.model else [NOT_CLUSTERED])]

    def covers(self, channels: Integers) -> Flags:
        return np.ones(len(channels), bool) if self.channel is None else np.asarray(channels == self.channel)


@dataclass(frozen=True)
class Labelling:
    """The verdict on every hit. The arrays have an entry for each row of the table of hits."""

    clusterings: list[TrainedClusters]
    labels: Names
    """A cluster's name, or `unknown`."""
    nearest: Names
    """The nearest cluster, or an empty string where no model judged the hit."""
    reasons: Names
    """Why the label is `unknown`."""
    portraits: dict[str, Portrait]
    """Under the names that the clusterings give."""


def train_clusterings(
    table: HitTable, waveforms: Waveforms, clusters: int | None, *, pool_channels: bool, keep_window: bool
) -> list[TrainedClusters]:
    """Cluster each channel on its own, since hits differ more by sensor than by source, unless asked to pool them."""
    usable = table.has_waveform & (table.flags == "")
    channels = np.unique(table.channels[table.has_waveform]).tolist()
    if len(channels) == 1 or (channels and pool_channels):
        channels = [None]
    if not channels:
        return []
    samples = _training_samples(table, waveforms, usable, channels)
    fit = partial(training_window, keep_window=keep_window, warn=cache(logger.warning))  # each warning only once
    return [_trained(channel, samples.pop(channel, []), clusters, fit) for channel in channels]


def label_hits(table: HitTable, waveforms: Waveforms, clusterings: Sequence[TrainedClusters]) -> Labelling:
    """Judge every hit that has a waveform. A flagged hit is `unknown`, whatever a model makes of it."""
    labels, nearest, reasons = (np.array([name], object).repeat(len(table)) for name in (UNKNOWN, "", NO_WAVEFORM))
    flagged = table.flags != ""
    examples = _Examples(len(table))
    for batch_rows, batch in waveforms() if clusterings else ():
        for clustering in clusterings:
            covered = clustering.covers(table.channels[batch_rows])
            if not covered.any():
                continue
            rows, hits = (batch_rows, batch) if covered.all() else (batch_rows[covered], batch.take(covered))
            if clustering.model is None:
                reasons[rows] = NOT_CLUSTERED
                examples.add(clustering.names[0], rows, hits, ~flagged[rows])
                continue
            verdicts = judge_fitted(clustering.model, fit_hits(hits, model_window(clustering.model), have_ended=True))
            labels[rows] = _names(verdicts.labels, clustering.name_of)
            nearest[rows] = _names(verdicts.nearest, clustering.name_of)
            reasons[rows] = _names(verdicts.reasons, str)
            for cluster in clustering.model.classes:
                examples.add(clustering.name_of(cluster), rows, hits, (verdicts.labels == cluster) & ~flagged[rows])
    labels[flagged], reasons[flagged] = UNKNOWN, _names(table.flags[flagged], str)
    return Labelling(list(clusterings), labels, nearest, reasons, examples.portraits())


def _names(texts: Texts, rename: Callable[[str], str]) -> Names:
    distinct, places = np.unique(texts, return_inverse=True)
    return np.array([rename(text) for text in distinct.tolist()], object)[places]


def _training_samples(
    table: HitTable, waveforms: Waveforms, usable: Flags, channels: Sequence[int | None]
) -> dict[int | None, list[Hits]]:
    """All the usable hits of each channel, or as many as training takes, drawn at random from the whole test."""
    ranks = np.full(len(table), len(table))
    for channel in channels:
        own = usable & TrainedClusters(channel, None).covers(table.channels)
        ranks[own] = np.random.default_rng(0).permutation(int(own.sum()))
    samples: dict[int | None, list[Hits]] = defaultdict(list)
    for rows, hits in waveforms():
        most = min(MAX_TRAINING_HITS, max(_TRAINING_SAMPLES // len(channels) // hits.window.samples, _PORTRAIT_HITS))
        wanted = usable[rows] & (ranks[rows] < most)
        for channel in channels if wanted.any() else ():
            if (own := wanted & TrainedClusters(channel, None).covers(table.channels[rows])).any():
                samples[channel].append(hits.take(own))
    return samples


def _trained(
    channel: int | None, parts: list[Hits], clusters: int | None, fit: Callable[[Hits], Hits]
) -> TrainedClusters:
    if not parts:
        return TrainedClusters(channel, None, obstacle="every hit with a waveform is flagged")
    from cracktone_host.acoustic import clustering

    try:
        if len({part.window for part in parts}) > 1:
            window = common_window(parts)
            parts = [fit_hits(part, window, have_ended=True) for part in parts]
        hits = fit(joined(parts))
        parts.clear()
        trained = clustering.train(hits, clusters, pool_channels=True)
    except InputError as error:  # too few hits or too short ones: the rest of the report is still of use
        return TrainedClusters(channel, None, obstacle=str(error))
    return TrainedClusters(channel, trained.model, trained)


class _Example(NamedTuple):
    rank: int
    row: int
    hit: Hits


class _Examples:
    """A random sample of each cluster's hits, of bounded size, gathered as they stream past."""

    def __init__(self, hit_count: int) -> None:
        self._ranks = np.random.default_rng(0).permutation(hit_count)
        self._kept: dict[str, list[_Example]] = {}

    def add(self, name: str, rows: Integers, hits: Hits, members: Flags) -> None:
        most = int(np.clip(_PORTRAIT_SAMPLES // hits.window.samples, _LEAST_PORTRAIT_HITS, _PORTRAIT_HITS))
        kept, ranks = self._kept.get(name, []), self._ranks[rows]
        places = np.flatnonzero(members & (ranks < kept[-1].rank) if len(kept) >= most else members)
        if len(places):
            places = places[np.argsort(ranks[places])[:most]]
            new = [_Example(int(ranks[place]), int(rows[place]), hits[int(place)]) for place in places]
            self._kept[name] = sorted(kept + new, key=lambda example: example.rank)[:most]

    def portraits(self) -> dict[str, Portrait]:
        """All on one scale of frequency, which ends where every cluster has faded."""
        if not self._kept:
            return {}
        powers = {name: [_cumulative_power(example.hit) for example in kept] for name, kept in self._kept.items()}
        nyquist_hz = max(frequencies_hz[-1] for curves in powers.values() for frequencies_hz, _ in curves)
        edges_hz = np.linspace(0, nyquist_hz, _SPECTRUM_BANDS + 1)
        medians_db = np.array([np.median(_band_levels_db(curves, edges_hz), axis=0) for curves in powers.values()])
        peaks_db, floors_db = np.percentile(medians_db, [100, 20], axis=1, keepdims=True)
        least_db = np.maximum(peaks_db - _SPECTRUM_RANGE_DB, np.minimum(floors_db + 10, peaks_db - 3))
        top_hz = edges_hz[1 + np.flatnonzero((medians_db >= least_db).any(axis=0))[-1]]
        edges_hz = np.linspace(0, min(1.3 * top_hz, nyquist_hz), _SPECTRUM_BANDS + 1)

        portraits = {}
        for name, kept in self._kept.items():
            levels_db = _band_levels_db(powers[name], edges_hz)
            spectrum_db = np.percentile(levels_db, [10, 50, 90], axis=0)
            distances = np.linalg.norm(10 ** (levels_db / 20) - 10 ** (spectrum_db[1] / 20), axis=1)
            closest = [kept[place] for place in np.argsort(distances)[: max(len(kept) // 10, _TYPICAL_HITS)]]
            # A record may hold a second burst, which would not show what one hit looks like.
            typical = sorted(closest, key=lambda example: _fading_sample(example.hit))[:_TYPICAL_HITS]
            middles_hz = (edges_hz[1:] + edges_hz[:-1]) / 2
            portraits[name] = Portrait(middles_hz, spectrum_db, sorted(map(_typical_hit, typical)))
        return portraits


def _cumulative_power(hit: Hits) -> tuple[Floats, Floats]:
    """The share of a hit's power below each frequency. From this, hits of any rate and length give the same bands."""
    waveform_v = hit.waveforms_v[0].astype(np.float64)
    below = np.cumsum(np.abs(np.fft.rfft(waveform_v - waveform_v.mean())) ** 2)
    return (np.arange(len(below)) + 0.5) * hit.sample_rate_hz / len(waveform_v), below / (below[-1] or 1)


def _band_levels_db(curves: Iterable[tuple[Floats, Floats]], edges_hz: Floats) -> Floats:
    shares = np.diff([np.interp(edges_hz, frequencies_hz, below) for frequencies_hz, below in curves])
    return np.asarray(10 * np.log10(shares.clip(1e-9)))


def _centred(hit: Hits) -> Floats:
    return np.asarray(hit.waveforms_v[0] - np.median(hit.waveforms_v[0]), np.float64)


def _fading_sample(hit: Hits) -> int:
    """The sample by which most of a hit's energy has come."""
    energies = np.cumsum(_centred(hit) ** 2)
    return int(np.searchsorted(energies, _FADED_ENERGY_SHARE * energies[-1]))


def _typical_hit(example: _Example) -> TypicalHit:
    """Without the long quiet end that some records have."""
    hit = example.hit
    waveform_v = _centred(hit)[: max(2 * _fading_sample(hit), hit.window.samples // 8, 2)]
    times_us = (np.arange(len(waveform_v)) - (hit.pretrigger_samples or 0)) / hit.sample_rate_hz * 1e6
    return TypicalHit(example.row, times_us, waveform_v)
