"""How good a split of hits into two sides is.

Hits of one source often lie along a curve, as the source's position wanders, and k-means cuts across that curve.
Two close sources lie along two parallel curves, apart only in directions of small variance. So a split is judged by
how well each hit's side can be predicted from the other hits' sides, by ridge regression that leaves that hit out.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr

from cracktone_edge.arrays import Flags, Floats
from cracktone_host.acoustic.views import Views

LIGHT_RIDGE = 0.15
"""Ridges are multiples of the features' mean variance. A light one sees small directions too."""
_MIDDLE_RIDGE = 1.0
_HEAVY_RIDGE = 30.0
_HEAVY_DISCOUNT = 0.45
STRONG = 2.3
"""A little above the strongest cuts across single sources, recorded or simulated."""
_BEYOND_DOUBT = 3.0
_GAP_DENSITY = 0.35
"""A split has a gap if hits are this much sparser between its sides than within them."""
_GAP_CHANCE = 0.01
_LEAST_CORRELATION = 0.8
_PLAIN_CORRELATION = 0.97


@dataclass(frozen=True)
class Split:
    side: Flags
    gap: bool
    """Hits are sparse between the sides."""
    certain: bool
    """The gap is neither chance nor an effect of curvature."""
    strength: float
    """How much better the sides can be predicted than those of a cut across a continuum."""
    contrast: float
    """The sum of squares between the sides, in the broad view."""
    by_background: bool = False
    """The noise before the hits tells the sides apart, so they may be sensors and not sources."""
    across_sensors: bool = False
    """It was preferred to a split that the noise tells apart."""

    @property
    def convincing(self) -> bool:
        return self.certain or self.strength >= STRONG

    @property
    def distinct(self) -> bool:
        """Enough to be preferred to a split that is plainly not between sources."""
        return self.gap or self.convincing


class Judge:
    def __init__(self, views: Views, fewest: int) -> None:
        self._views, self._fewest = views, fewest
        light, self.middle, self.heavy = _predictors(views.fine[0], LIGHT_RIDGE, _MIDDLE_RIDGE, _HEAVY_RIDGE)
        self.light = np.mean([light, *(_predictors(view, LIGHT_RIDGE)[0] for view in views.fine[1:])], axis=0)

    def splits(self, signs: Floats) -> list[Split]:
        """One for each distinct column whose sides are large enough."""
        signs = np.array(list({column.tobytes(): column for column in (signs * signs[0]).T}.values())).T
        signs = signs[:, np.abs(signs.sum(axis=0)) <= len(signs) - 2 * self._fewest]
        coarse, keen = _correlations(self.heavy, signs).tolist(), _correlations(self.light, signs).tolist()
        return list(map(self._split, signs.T > 0, (self.heavy @ signs).T, coarse, keen))

    def _split(self, side: Flags, places: Floats, coarse: float, keen: float) -> Split:
        """`coarse` and `keen` are the correlations of the sides with their predictions, by heavy and light ridge."""
        # Where hits are noisy and do not repeat, the light ridge only overfits.
        strength = _information(max(keen, coarse)) - _HEAVY_DISCOUNT * _information(coarse)
        between, within = _densities(places, side)
        gap = coarse >= _LEAST_CORRELATION and _is_gap(between, within)
        # The chance of so few hits between the sides, were they half as dense there.
        certain = gap and (coarse > _PLAIN_CORRELATION or bdtr(between, between + within, 1 / 3) < _GAP_CHANCE)
        if certain and strength < STRONG:
            # Fine detail can sharpen a cut across a curve into a gap, so this one must show in plain views too.
            plain_views = [self._views.fine[0], *[self._views.broad] * (keen > coarse)]
            certain = all(_is_gap(*_densities(view @ difference(view, side), side)) for view in plain_views)
        certain = bool(certain) or strength >= _BEYOND_DOUBT
        return Split(side, gap or certain, certain, strength, contrast(self._views.broad, side))


def background_correlation(views: Views, side: Flags) -> float:
    """How well the noise before the hits predicts their sides."""
    if not views.background.shape[1]:
        return 0
    (predictor,) = _predictors(views.background, _MIDDLE_RIDGE)
    return float(_correlations(predictor, signs_of(side[:, None]))[0])


def _predictors(view: Floats, *ridges: float) -> list[Floats]:
    """For each ridge, the matrix that takes all hits' values to each hit's prediction from the others."""
    centred = view - view.mean(axis=0)
    if len(view) <= view.shape[1]:
        variances, directions = np.linalg.eigh(centred @ centred.T)
        scores = directions * np.sqrt(variances.clip(0))
    else:
        variances, directions = np.linalg.eigh(centred.T @ centred)
        scores = centred @ directions
    predictors = []
    for ridge in ridges:
        hat = (scores / (variances + ridge * variances.mean() + 1e-9)) @ scores.T + 1 / len(view)
        leverages = hat.diagonal().copy()
        np.fill_diagonal(hat, 0)
        predictors.append((hat / (1 - leverages[:, None])).astype(np.float32))
    return predictors


def _densities(places: Floats, side: Flags) -> tuple[int, int]:
    """How many hits lie in the emptiest window between the sides' medians, and in the emptier one at a median."""
    low, high = np.median(places[~side]), np.median(places[side])
    middles = low + (high - low) * np.array([[0], [1], [0.4], [0.5], [0.6]])
    counts = (np.abs(places - middles) < (high - low) / 6).sum(axis=1)
    return int(counts[2:].min()), int(counts[:2].min())


def _is_gap(between: int, within: int) -> bool:
    return between + 1 <= _GAP_DENSITY * within


def _correlations(predictor: Floats, signs: Floats) -> Floats:
    places = predictor @ signs
    covariances = ((places - places.mean(axis=0)) * signs).mean(axis=0)
    return np.asarray(covariances / (places.std(axis=0) * signs.std(axis=0) + 1e-9))


def _information(correlation: float) -> float:
    return -math.log1p(-(min(max(correlation, 0), 0.9999) ** 2))


def difference(view: Floats, side: Flags) -> Floats:
    return np.asarray(np.where(side, 1 / side.sum(), -1 / (~side).sum()) @ view)


def contrast(view: Floats, side: Flags) -> float:
    offset = difference(view, side)
    return float(offset @ offset * side.sum() * (~side).mean())


def signs_of(sides: Flags) -> Floats:
    return np.where(sides, np.float32(1), np.float32(-1))
