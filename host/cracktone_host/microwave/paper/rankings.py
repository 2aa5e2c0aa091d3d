"""How the microwave paper chooses tones: a window around the resonance, and four rankings of the points in it.

Throughout, levels are arrays of (sweeps, points), and classes are numbered from 0.
"""

import math

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import xlogy
from scipy.stats.contingency import association

from cracktone_edge.arrays import Floats, Integers, evenly

_PAPER_POINTS, _PAPER_WINDOW_POINTS = 201, 53
RELIEFF = "relieff"
RANKINGS = {
    "information-gain": "Information gain",
    "gain-ratio": "Gain ratio",
    RELIEFF: "ReliefF",
    "chi-squared": "Chi-squared",
}
_NEIGHBOURS = 10
_MAX_SAMPLED_SWEEPS = 1000


def resonance_window(levels_db: Floats) -> slice:
    """The points to rank: 53, or the same share of a sweep of over 201, centred on the median resonance."""
    points = levels_db.shape[1]
    width = min(points, max(_PAPER_WINDOW_POINTS, round(points * _PAPER_WINDOW_POINTS / _PAPER_POINTS)))
    # A reflection dips at its resonance, and a transmission may peak there.
    resonances = np.abs(levels_db - np.median(levels_db, axis=1, keepdims=True)).argmax(axis=1)
    centre = int(np.sort(resonances)[len(resonances) // 2])
    start = min(max(centre - width // 2, 0), points - width)
    return slice(start, start + width)


def top_points(weights: Floats, window: slice, count: int) -> Integers:
    """The `count` points of highest weight, best first, as columns of the whole sweep. Ties go to the lower one."""
    return np.asarray(window.start + np.argsort(-weights.round(12), kind="stable")[:count])


def whole_hz(frequencies_hz: Floats) -> list[int]:
    """Frequencies rounded to whole hertz, as a model stores its tones."""
    return [round(hz) for hz in frequencies_hz.tolist()]


def weights(levels: Floats, classes: Integers) -> dict[str, Floats]:
    """The weight of every point under each of the `RANKINGS`. A higher weight separates the classes better."""
    tables = [interval_table(column, classes) for column in levels.T]
    gains = np.array([_bits(table.sum(axis=0)) - _bits(table).sum() for table in tables])
    interval_bits = np.array([_bits(table.sum(axis=1)) for table in tables])
    return {
        "information-gain": gains / len(classes),
        "gain-ratio": gains / np.where(interval_bits > 0, interval_bits, np.inf),
        RELIEFF: relieff(levels, classes),
        # As Cramér's V, which runs from 0 to 1 whatever the number of intervals.
        "chi-squared": np.array([association(table) if len(table) > 1 else 0.0 for table in tables]),
    }


def _bits(counts: Integers) -> Floats:
    """The entropy of the counts on the last axis, times their sum."""
    total = counts.sum(axis=-1)
    return np.asarray((xlogy(total, total) - xlogy(counts, counts).sum(axis=-1)) / math.log(2))


def interval_table(values: Floats, classes: Integers) -> Integers:
    """Cut one point's levels into intervals by Fayyad and Irani's method, and count (intervals, classes)."""
    order = values.argsort()
    below = np.zeros((len(values) + 1, classes.max() + 1), dtype=np.int64)
    below[np.arange(1, len(below)), classes[order]] = 1
    # One row of running counts for each place where a cut can fall.
    below = below.cumsum(axis=0)[np.concatenate([[True], np.diff(values[order]) > 0, [True]])]
    edges, pending = [0, len(below) - 1], [(0, len(below) - 1)]
    while pending:
        start, stop = pending.pop()
        if cut := _accepted_cut(below[start : stop + 1] - below[start]):
            edges.append(start + cut)
            pending += [(start, start + cut), (start + cut, stop)]
    table = np.diff(below[sorted(edges)], axis=0)
    return np.asarray(table[:, table.any(axis=0)])


def _accepted_cut(below: Integers) -> int:
    """The cut of least entropy if it passes the minimum-description-length test, or else 0."""
    whole = below[-1]
    if len(below) < 3 or np.count_nonzero(whole) < 2:
        return 0
    cut = 1 + int((_bits(below[1:-1]) + _bits(whole - below[1:-1])).argmin())
    parts = np.array([whole, below[cut], whole - below[cut]])
    bits, sizes, kinds = _bits(parts), parts.sum(axis=1), np.count_nonzero(parts, axis=1)
    described = kinds * bits / sizes
    cost = math.log2(sizes[0] - 1) + math.log2(3 ** int(kinds[0]) - 2) - described[0] + described[1] + described[2]
    return cut if bits[0] - bits[1] - bits[2] > cost else 0


def relieff(levels: Floats, classes: Integers, neighbours: int = _NEIGHBOURS) -> Floats:
    """Kononenko's ReliefF weight of each point.

    It is how much more a sweep differs there from its nearest neighbours in other classes than from those in its own.
    """
    ranges = np.ptp(levels, axis=0)
    scaled = levels / np.where(ranges > 0, ranges, 1)
    sampled = evenly(len(scaled), _MAX_SAMPLED_SWEEPS)
    distances = cdist(scaled[sampled], scaled, "cityblock")
    distances[np.arange(len(sampled)), sampled] = np.inf
    sizes = np.bincount(classes)
    totals = np.zeros(scaled.shape[1])
    for other in np.flatnonzero(sizes):
        members = np.flatnonzero(classes == other)
        own = classes[sampled] == other
        count = min(neighbours, len(members))
        nearest = members[distances[:, members].argpartition(count - 1, axis=1)[:, :count]]
        hit_weight = -1 / max(min(neighbours, len(members) - 1), 1)
        miss_weight = sizes[other] / np.maximum(len(classes) - sizes[classes[sampled]], 1) / count
        row_weights = np.where(own, hit_weight, miss_weight)
        for neighbour in nearest.T:
            totals += row_weights @ np.abs(scaled[neighbour] - scaled[sampled])
    return totals / len(sampled)
