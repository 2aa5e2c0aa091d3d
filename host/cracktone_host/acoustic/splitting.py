"""The search for the best way to cut a group of hits in two."""

from dataclasses import replace

import numpy as np

from cracktone_edge.arrays import Flags, Floats
from cracktone_host.acoustic.judging import STRONG, Judge, Split, background_correlation, contrast, difference, signs_of
from cracktone_host.acoustic.views import Views

_STARTS = 80
_ANNEALING = np.linspace(1.5, 5.5, 40)
_AKIN = 0.75
"""Splits that agree on this share of the hits are versions of one split."""
_HEAD_START = 0.15
"""The strength by which another version must beat the broad split."""
BY_BACKGROUND = 0.7
"""The noise before the hits predicts a split this well between sensors or days, and seldom between one day's runs."""
_MOST_BACKGROUND = 0.87
_BACKGROUND_LEAD = 0.05
_LEAST_SHARE = 0.2
"""Of each sensor's hits, on either side of a split between sources."""
_FEWEST_IN_HALF = 8

_Halves = tuple[Flags, Flags]


def best_split(views: Views, fewest: int) -> Split:
    """Each side gets at least `fewest` hits. A difference of source is preferred to one of sensor."""
    split = _best_split(views, fewest)
    if not split.gap or (by_background := background_correlation(views, split.side)) < BY_BACKGROUND:
        return split
    halves = (split.side, ~split.side)
    for search in (_across_levelled, _across_each_half):
        across = search(views, halves, fewest)
        if across and _is_of_sources(views, halves, across.side, by_background):
            return replace(
                across,
                side=_matched(views, halves, across.side),
                contrast=split.contrast + across.contrast,
                across_sensors=True,
            )
    return replace(split, by_background=True)


def _across_levelled(views: Views, halves: _Halves, fewest: int) -> Split | None:
    """Two sensors' hits searched as one set, so that a fine difference has all of them to show it."""
    across = _best_split(views.without(halves[0]), fewest)
    return across if across.distinct else None


def _across_each_half(views: Views, halves: _Halves, fewest: int) -> Split | None:
    """For sensors that see a difference unalike, and for halves that hold several sensors themselves."""
    side, parts = np.empty(len(views), dtype=bool), []
    for half in halves:
        least = max((fewest + 1) // 2, round(_LEAST_SHARE * half.sum()))
        part = best_split(views.take(half), least) if half.sum() >= _FEWEST_IN_HALF + 2 * least else None
        if not part or part.by_background or not part.distinct:
            return None
        side[half] = part.side
        parts.append(part)
    weaker = min(parts, key=lambda part: (part.certain, part.strength))
    return replace(weaker, side=side, contrast=sum(part.contrast for part in parts))


def _is_of_sources(views: Views, halves: _Halves, side: Flags, by_background: float) -> bool:
    """It cuts both halves, and the noise tells less of it than of them."""
    if not all(_LEAST_SHARE < side[half].mean() < 1 - _LEAST_SHARE for half in halves):
        return False
    correlations = [background_correlation(views.take(half), side[half]) for half in halves]
    return bool(np.mean(correlations) < by_background - _BACKGROUND_LEAD and max(correlations) < _MOST_BACKGROUND)


def _matched(views: Views, halves: _Halves, side: Flags) -> Flags:
    """Which side of one sensor's hits goes with which of the other's: a source changes both the same way.

    Across two days' recordings, that held best with the shortest frames.
    """
    first, second = (difference(views.fine[-1][half], side[half]) for half in halves)
    return side if first @ second >= 0 else side ^ halves[0]


def _best_split(views: Views, fewest: int) -> Split:
    """A broad difference with a gap wins. Only without one is a fine difference searched for."""
    rng = np.random.default_rng(0)
    judge = Judge(views, fewest)
    broad = _two_means(views.broad, fewest, rng)
    first = (judge.splits(_settled(judge.middle, broad)) or judge.splits(broad))[0]
    starts = rng.normal(size=(len(views), _STARTS)).astype(np.float32)
    found = [_annealed(judge.light, signs_of(first.side[:, None]) + 2 * starts[:, : _STARTS // 4])]
    if not first.certain:
        found += [_annealed(judge.light, starts), _annealed(judge.light - 0.3 * judge.heavy, starts)]
    signs = _settled(judge.light, np.hstack(found))
    if not first.certain:
        signs = np.hstack([signs, _settled(judge.heavy, _two_means(views.fine[0], fewest, rng))])
    candidates = judge.splits(signs)
    certain = [split for split in candidates if split.certain]
    if first.gap:
        akin = [split for split in candidates if abs((split.side == first.side).mean() - 0.5) >= _AKIN - 0.5]
        best = max(akin, key=lambda split: split.strength, default=first)
        if best.strength < max(first.strength + _HEAD_START, STRONG):
            best = first
        if first.certain or best.certain or not certain:
            return replace(best, gap=True, certain=first.certain or best.certain)
    if certain:
        widest = max(split.contrast for split in certain)
        return max((split for split in certain if split.contrast >= 0.8 * widest), key=lambda split: split.strength)
    return max([first, *candidates], key=lambda split: split.strength)


def _two_means(view: Floats, fewest: int, rng: np.random.Generator) -> Floats:
    """One column of signs: k-means from many starts, among the splits whose sides are large enough."""
    centred = view - view.mean(axis=0)
    sides = centred @ centred[rng.integers(len(view), size=16)].T > 0
    sizes = np.arange(1, len(view))[:, None]
    allowed = np.minimum(sizes, len(view) - sizes) >= fewest
    for _ in range(10):
        places = centred @ (centred.T @ sides)
        order = places.argsort(axis=0, kind="stable")
        sums = np.take_along_axis(places, order, axis=0).cumsum(axis=0)[:-1]
        cuts = np.where(allowed, sums**2 / (sizes * (len(view) - sizes)), -1).argmax(axis=0)
        sides = order.argsort(axis=0) > cuts
    return signs_of(max(sides.T, key=lambda side: contrast(view, side))[:, None])


def _annealed(predictor: Floats, starts: Floats) -> Floats:
    """From random values to signs that predict themselves, by way of ever harder soft ones."""
    values = predictor @ (predictor @ starts)
    for hardness in _ANNEALING.tolist():
        values = predictor @ values
        values -= values.mean(axis=0)
        values = np.tanh(values * (hardness / (values.std(axis=0) + 1e-20)))
    return signs_of(values > 0)


def _settled(predictor: Floats, signs: Floats) -> Floats:
    """Move each hit to the side that the others predict for it."""
    for _ in range(6):
        places, side = predictor @ signs, signs > 0
        middles = sum((places * half).sum(axis=0) / half.sum(axis=0).clip(1) for half in (side, ~side)) / 2
        signs = signs_of(places > middles)
    return signs
