"""`ae train --method NAME`: one of the paper's frameworks as a model that sorts new hits."""

import logging
from dataclasses import replace
from typing import cast

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.metrics import silhouette_score

from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.arrays import Floats, Integers, evenly
from cracktone_edge.errors import InputError
from cracktone_host.acoustic.assembly import feature_model
from cracktone_host.acoustic.paper.algorithms import Scaling, kmeans
from cracktone_host.acoustic.paper.study import PAPER_FRAMEWORKS, Framework, feature_names
from cracktone_host.acoustic.preparation import usable_hits, without_self_tests
from cracktone_host.trained import TrainedModel

# Ward's and spectral clustering need every pairwise distance.
MAX_CLUSTERED_HITS = 2000
MAX_PROTOTYPES = 200
_MAX_CHOSEN_CLUSTERS = 8
_MIN_HITS_PER_CLUSTER = 3
_WEAK_SILHOUETTE = 0.25
_WEAK_AGREEMENT = 0.95

logger = logging.getLogger(__name__)


def train(hits: Hits, method: str, clusters: int | None = None) -> TrainedModel:
    """Cluster hits by the framework named `method`, reading no labels, and make a model that sorts new hits.

    Without `clusters`, it takes the number from 2 to 8 with the best silhouette score.
    """
    if method not in PAPER_FRAMEWORKS:
        raise InputError(f'there is no framework "{method}"; choose from {", ".join(PAPER_FRAMEWORKS)}')
    framework = PAPER_FRAMEWORKS[method]
    if method == "wpt":
        logger.warning("wpt needs the instrument's energy, which a new hit lacks; using the waveform's own instead")
    hits, features = _described(usable_hits(without_self_tests(hits)), framework)
    # Sorted, so that the order of the hits changes nothing.
    order = np.lexsort(features.T)
    features = features[order[evenly(len(order), MAX_CLUSTERED_HITS)]]
    matrix, offset = cast(Scaling, framework.scaling).fit(features)
    points = features @ matrix + offset
    assigned, silhouette = _best_clustering(points, framework, clusters)
    centres, owners = _prototypes(points, assigned, extend=framework.clustering is not kmeans)
    agreement = float((owners[cdist(points, centres).argmin(axis=1)] == assigned).mean())

    weak = silhouette < _WEAK_SILHOUETTE or agreement < _WEAK_AGREEMENT
    summary = f"The paper's {method} framework made {owners.max() + 1} clusters of {len(points)} hits"
    summary += f", with a silhouette of {silhouette:.2f}" + (": weak, as they overlap." if weak else ".")
    if framework.clustering is not kmeans:
        summary += (
            f" A new hit joins the nearest of {len(centres)} prototypes,"
            f" a rule that keeps {agreement:.0%} of those hits in their cluster."
        )
    return feature_model(
        hits,
        method=method,
        feature_names=feature_names(framework),
        matrix=matrix,
        offset=offset,
        centres=centres,
        owners=owners,
        summary=summary,
        weak=weak,
        figures={"silhouette": silhouette, "rule_agreement": agreement},
    )


def nearest_clusters(framework: Framework, features: Floats, clusters: int, training_rows: Integers) -> Integers:
    """The cluster of every row of `features`, by the rule of a model that `train` makes from `training_rows`.

    Rows that lack a feature get the number `clusters`. A scaling that is a plain function cannot be carried from one
    set of hits to another, so it sees all of the rows.
    """
    complete = np.asarray(np.isfinite(features).all(axis=1))
    rows = training_rows[complete[training_rows]]
    rows = rows[evenly(len(rows), MAX_CLUSTERED_HITS)]
    placed = np.full(len(features), clusters)
    if len(rows) <= clusters:
        return placed
    if isinstance(framework.scaling, Scaling):
        matrix, offset = framework.scaling.fit(features[rows])
        points = features[complete] @ matrix + offset
    else:
        points = np.asarray(framework.scaling(features[complete]))
    training_points = points[complete.cumsum()[rows] - 1]
    assigned = replace(framework, scaling=np.asarray).assign(training_points, clusters) - 1
    centres, owners = _prototypes(training_points, assigned, extend=framework.clustering is not kmeans)
    placed[complete] = owners[cdist(points, centres).argmin(axis=1)]
    return placed


def _described(hits: Hits, framework: Framework) -> tuple[Hits, Floats]:
    features = framework.describe(hits)
    complete = np.asarray(np.isfinite(features).all(axis=1))
    if not complete.any():
        raise InputError(framework.why_unusable(features, hits))
    if not complete.all():
        logger.warning("Left out %d hits that lack a feature of %s", (~complete).sum(), framework.name)
    return hits.take(complete), features[complete]


def _best_clustering(points: Floats, framework: Framework, clusters: int | None) -> tuple[Integers, float]:
    """Each point's cluster, numbered from the largest down, and the silhouette score."""
    distinct = len(np.unique(points, axis=0))
    most = min(len(points) // _MIN_HITS_PER_CLUSTER, distinct)
    if clusters is not None and clusters < 2:
        raise InputError(f"the {framework.name} framework needs at least 2 clusters, not {clusters}")
    if most < (clusters or 2):
        raise InputError(
            f"{clusters or 2} clusters need at least {_MIN_HITS_PER_CLUSTER * (clusters or 2)} hits that differ in "
            f"the features of {framework.name}; there are {distinct}"
        )
    counts = [clusters] if clusters else range(2, min(most, _MAX_CHOSEN_CLUSTERS) + 1)
    candidates = [np.unique(framework.clustering(points, count), return_inverse=True)[1] for count in counts]
    distances = cdist(points, points)
    scores = [float(silhouette_score(distances, c, metric="precomputed")) if c.any() else 0.0 for c in candidates]
    best = candidates[int(np.argmax(scores))]
    return np.argsort(np.argsort(-np.bincount(best), kind="stable"))[best], max(scores)


def _prototypes(points: Floats, assigned: Integers, extend: bool) -> tuple[Floats, Integers]:
    """The points that stand for the clusters, and the cluster of each. A new hit joins the nearest of them.

    They are the clusters' means and, with `extend`, those hits that would otherwise be put into the wrong cluster.
    """
    owners = np.arange(assigned.max() + 1)
    centres = np.array([points[assigned == cluster].mean(axis=0) for cluster in owners])
    distances = cdist(points, centres)
    nearest, placed = distances.min(axis=1), distances.argmin(axis=1)
    while extend and len(centres) < MAX_PROTOTYPES:
        misplaced = np.flatnonzero((placed != assigned) & (nearest > 0))
        if not len(misplaced):
            break
        row = misplaced[nearest[misplaced].argmax()]
        centres, owners = np.vstack([centres, points[row]]), np.append(owners, assigned[row])
        distance = np.linalg.norm(points - points[row], axis=1)
        nearest, placed = np.minimum(nearest, distance), np.where(distance < nearest, assigned[row], placed)
    return centres, owners
