"""The scalings and clustering algorithms that the AE paper's frameworks are made of.

A clustering takes points, as (hits, dimensions), and a number of clusters. It returns the cluster of each point.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn.cluster import AgglomerativeClustering, KMeans, SpectralClustering
from sklearn.neighbors import kneighbors_graph

from cracktone_edge.arrays import Floats, Integers

_VARIANCE_KEPT = 0.95
_NODES_DROPPED = 3
_STARTS = 100
_NEIGHBOURS = 5
_FAINT_LINK = 1e-6


@dataclass(frozen=True)
class Scaling:
    """A rescaling of features that is one affine map, so that a model can store it."""

    fit: Callable[[Floats], tuple[Floats, Floats]]
    """From features to the matrix and offset of `features @ matrix + offset`."""

    def __call__(self, features: Floats) -> Floats:
        matrix, offset = self.fit(features)
        return features @ matrix + offset


def _inverse(scales: Floats, features: Floats) -> Floats:
    """1 / `scales`, but 0 for a feature that is constant apart from rounding."""
    varies = np.ptp(features, axis=0) > 1e-12 * np.abs(features).max(axis=0)
    return np.asarray(varies / np.where(varies, scales, 1))


@Scaling
def unscaled(features: Floats) -> tuple[Floats, Floats]:
    return np.eye(features.shape[1]), np.zeros(features.shape[1])


@Scaling
def standardised(features: Floats) -> tuple[Floats, Floats]:
    """Zero mean and unit variance."""
    gains = _inverse(features.std(axis=0), features)
    return np.diag(gains), -features.mean(axis=0) * gains


@Scaling
def stretched_components(features: Floats) -> tuple[Floats, Floats]:
    """ "Stretched PCA": the principal components that hold 95% of the variance, each times its standard deviation.

    Each feature is first divided by its largest magnitude.
    """
    gains = _inverse(np.abs(features).max(axis=0), features)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(features * gains, rowvar=False)))
    variances, axes = variances[::-1].clip(0), axes[:, ::-1]
    kept = np.searchsorted(variances.cumsum(), _VARIANCE_KEPT * variances.sum(), side="right") + 1
    matrix = gains[:, None] * axes[:, :kept] * np.sqrt(variances[:kept])
    return matrix, -features.mean(axis=0) @ matrix


@Scaling
def least_correlated_components(features: Floats) -> tuple[Floats, Floats]:
    """Drop three features, each the later of the most correlated pair, and apply `stretched_components`.

    The last feature, the energy, is never dropped.
    """
    scores = standardised(features[:, :-1])
    correlations = np.triu(np.abs(scores.T @ scores) + 1, k=1)
    kept = np.ones(features.shape[1], dtype=bool)
    for _ in range(_NODES_DROPPED):
        later = correlations.argmax() % len(correlations)
        correlations[later] = correlations[:, later] = 0
        kept[later] = False
    matrix, offset = stretched_components.fit(features[:, kept])
    return np.eye(len(kept))[:, kept] @ matrix, offset


def kmeans(points: Floats, clusters: int, starts: int = _STARTS, init: str = "k-means++") -> Integers:
    """k-means: the best result of `starts` seeded starts. It makes no more clusters than there are distinct points."""
    # KMeans warns if it cannot fill its clusters, and it cannot tell apart points that differ only by rounding.
    distinct = len(np.unique(((points - points[0]) / (np.ptp(points, axis=0).max() or 1)).round(6), axis=0))
    estimator = KMeans(min(clusters, distinct), init=init, n_init=starts, tol=0, random_state=0)
    return np.asarray(estimator.fit_predict(points))


def ward(points: Floats, clusters: int) -> Integers:
    """Agglomerative clustering with Ward's linkage."""
    return np.asarray(AgglomerativeClustering(clusters).fit_predict(points))


def spectral(points: Floats, clusters: int) -> Integers:
    """Spectral clustering of the graph that links each point to its five nearest, counting itself."""
    links = kneighbors_graph(points, min(_NEIGHBOURS, len(points)), include_self=True)
    links = (links + links.T) / 2
    if connected_components(links, directed=False)[0] > 1:
        # Any grouping of a graph's separate pieces is a perfect cut, so rounding errors would choose one.
        # Faint links between all points, stronger between near ones, keep neighbouring pieces together.
        distances = cdist(points, points)
        nearness = np.exp(-2 * np.square(distances / (distances.mean() or 1)))
        links = links.toarray() + _FAINT_LINK * nearness.clip(1e-12)
    estimator = SpectralClustering(clusters, affinity="precomputed", n_init=_STARTS, random_state=0)
    return np.asarray(estimator.fit_predict(links))
