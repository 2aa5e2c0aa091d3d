"""From the hits that were read to the hits that training sees."""

import logging
from collections import Counter
from dataclasses import replace

import numpy as np

from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.acoustic.screening import CLIPPED, FAULTS, GOOD, are_self_tests, fault_codes
from cracktone_edge.arrays import Floats, Integers
from cracktone_edge.errors import InputError

MAX_TRAINING_HITS = 10_000
MIN_SAMPLES = 32
_EXAMPLES_SHOWN = 3
_SAME_SHAPE = 1e-5
"""Rounding to float32 changes a hit by less than this share of its size, and any converter's noise by more."""

logger = logging.getLogger(__name__)


def check_hits(hits: object, pool_channels: bool) -> None:
    """Refuse anything but `Hits`, and hits from several channels unless they are to be pooled."""
    if not isinstance(hits, Hits):
        raise InputError(
            f"training needs Hits, not {type(hits).__name__}. For an array, use Hits(waveforms_v, sample_rate_hz), "
            "or the estimators cracktone.HitClusterer and cracktone.HitClassifier; for files, use read_hits"
        )
    channels = [] if hits.channels is None else np.unique(hits.channels).tolist()
    if len(channels) > 1 and not pool_channels:
        raise InputError(
            f"the hits come from channels {', '.join(map(str, channels))}, and hits differ more by sensor than by "
            "source; choose one channel, or pass pool_channels=True"
        )


def training_hits(hits: Hits, pool_channels: bool) -> Hits:
    """The usable hits in float32, or a sample of them, in an order that depends on their shapes alone."""
    check_hits(hits, pool_channels)
    if hits.window.samples < MIN_SAMPLES:
        raise InputError(f"a hit needs at least {MIN_SAMPLES} samples, and these have {hits.window.samples}")
    hits = without_self_tests(hits)
    with np.errstate(over="ignore"):
        hits = usable_hits(replace(hits, waveforms_v=hits.waveforms_v.astype(np.float32, copy=False)))
    ties = [key for key in (hits.groups, hits.labels, hits.waveforms_v[:, 0]) if key is not None]
    order = np.lexsort([*ties, _shape_keys(hits.waveforms_v)])
    return hits.take(order[evenly(len(order), MAX_TRAINING_HITS)])


def without_self_tests(hits: Hits) -> Hits:
    """Leave out the records that the recorder made itself, and say so."""
    flagged = are_self_tests(hits)
    if not flagged.any():
        return hits
    kinds = "self-test pulses or records with no pre-trigger"
    if flagged.all():
        raise InputError(f"no hit can be trained on: all {len(hits):,} are {kinds}")
    logger.warning("Left out %d of %d hits that are %s", flagged.sum(), len(hits), kinds)
    return hits.take(~flagged)


def usable_hits(hits: Hits) -> Hits:
    """Leave out clipped, silent and non-finite hits, and say so."""
    codes = fault_codes(hits.waveforms_v)
    codes[(codes == GOOD) & _touch_a_rail(hits.waveforms_v, codes == CLIPPED)] = CLIPPED
    faulty = np.flatnonzero(codes != GOOD)
    counts = ", ".join(f"{count} {FAULTS[code]}" for code, count in sorted(Counter(codes[faulty].tolist()).items()))
    if len(faulty) == len(hits):
        raise InputError(f"no hit can be trained on: {counts or 'there are none'}")
    if not len(faulty):
        return hits
    places = [f"hit {row + 1}" if hits.origins is None else hits.origins[row] for row in faulty[:_EXAMPLES_SHOWN]]
    more = "; ..." if len(faulty) > _EXAMPLES_SHOWN else ""
    logger.warning("Left out %d of %d hits: %s (%s%s)", len(faulty), len(hits), counts, "; ".join(places), more)
    return hits.take(codes == GOOD)


def distinct_hits(hits: Hits) -> Hits:
    """Keep one of each set of hits that differ only in gain and offset. `training_hits` has put them side by side."""
    shapes = _shapes(hits.waveforms_v)
    copies = np.linalg.norm(np.diff(shapes, axis=0), axis=1) < _SAME_SHAPE
    if not copies.any():
        return hits
    logger.warning("Left out %d of %d hits that are copies of others", copies.sum(), len(hits))
    return hits.take(np.r_[True, ~copies])


def evenly(count: int, most: int) -> Integers:
    """At most `most` of `count` rows, evenly spaced."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def _touch_a_rail(waveforms_v: Floats, clipped: np.ndarray) -> np.ndarray:
    """A hit clipped for a sample or two has no flat top, but it peaks exactly where the flat ones do."""
    touching = np.zeros(len(waveforms_v), dtype=bool)
    for extremes in (waveforms_v.max(axis=1), waveforms_v.min(axis=1)):
        levels, counts = np.unique(extremes[clipped], return_counts=True)
        on_rail = np.isin(extremes, levels[counts > 1])
        if on_rail.mean() < 1:  # hits that were each scaled to one peak share it without being clipped
            touching |= on_rail
    return touching


def _shape_keys(waveforms_v: Floats) -> Floats:
    """A number for each hit that is as good as random, and that gain and offset hardly change."""
    shapes = _shapes(waveforms_v)
    return np.asarray((shapes * np.random.default_rng(0).normal(size=shapes.shape[1])).sum(axis=1))


def _shapes(waveforms_v: Floats) -> Floats:
    """Up to 1,024 samples of each hit, without its offset and scaled to a length of 1."""
    shapes = np.ascontiguousarray(waveforms_v[:, evenly(waveforms_v.shape[1], 1024)], dtype=np.float64)
    shapes -= shapes.mean(axis=1, keepdims=True)
    return np.asarray(shapes / np.linalg.norm(shapes, axis=1, keepdims=True).clip(1e-300))
