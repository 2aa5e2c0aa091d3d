"""Clusters by repeated splitting, with stray hits set aside."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import pdist, squareform

from cracktone_edge.arrays import Flags, Floats, Integers
from cracktone_host.acoustic.framing import LEAST_SOURCE_SHARE
from cracktone_host.acoustic.judging import Split
from cracktone_host.acoustic.splitting import best_split
from cracktone_host.acoustic.views import Views

STRAY = -1
MOST_CHOSEN_CLUSTERS = 12

_STRAY_DISTANCE = 2.5
"""A stray is this many times further from its third neighbour than most hits are."""
_STRAY_SHARE_OF_CLUSTER = 0.65
"""Scattered hits that number more than this share of an average cluster are a source, such as friction."""
_LEAST_SCATTERED_SHARE = 0.12
"""Fewer get no cluster. More get one if the other hits do not convincingly fill the clusters asked for."""
FEWEST_IN_CLUSTER = 8

KnownSplits = dict[tuple[bytes, int], Split]
"""The splits that earlier searches of the same hits have found, by the rows split and the fewest hits on a side."""


@dataclass(frozen=True)
class Grouping:
    classes: Integers
    """Each hit's cluster, the largest first, or `STRAY`."""
    splits: list[Split]

    @property
    def count(self) -> int:
        return int(self.classes.max()) + 1

    @property
    def convincing(self) -> bool:
        return all(split.convincing for split in self.splits)


@dataclass(frozen=True, eq=False)
class _Group:
    views: Views
    rows: Integers
    fewest: int
    known: KnownSplits

    @property
    def split(self) -> Split | None:
        key = (self.rows.tobytes(), self.fewest)
        if key not in self.known and len(self.rows) >= 2 * self.fewest:
            self.known[key] = best_split(self.views.take(self.rows), self.fewest)
        return self.known.get(key)

    def halves(self) -> list["_Group"]:
        assert self.split
        return [replace(self, rows=self.rows[side]) for side in (self.split.side, ~self.split.side)]


def grouped(
    views: Views, clusters: int | None, fewest: int = FEWEST_IN_CLUSTER, known: KnownSplits | None = None
) -> Grouping:
    """With no number of clusters, groups are split for as long as a split is certain; there may be just one."""
    total, known = len(views), {} if known is None else known
    fewest = max(round(LEAST_SOURCE_SHARE * total), fewest)
    if clusters:
        fewest = max(min(fewest, total // (4 * clusters)), 1)
    isolated = are_isolated(views.fine[0])
    scattered_share = isolated.mean()
    attempts = []
    if scattered_share <= (_STRAY_SHARE_OF_CLUSTER / clusters if clusters else _LEAST_SCATTERED_SHARE):
        attempts.append(_divided(_Group(views, np.flatnonzero(~isolated), fewest, known), clusters))
        settled = attempts[0].convincing or scattered_share < _LEAST_SCATTERED_SHARE
        if settled and attempts[0].count >= (clusters or 1):
            return attempts[0]
    attempts.append(_divided(_Group(views, np.arange(total), fewest, known), clusters))
    return max(attempts, key=lambda grouping: (grouping.count, grouping.convincing))


def _divided(whole: _Group, clusters: int | None) -> Grouping:
    groups, splits = [whole], []
    while len(groups) < (clusters or MOST_CHOSEN_CLUSTERS):
        options = [(group, split) for group in groups if (split := group.split) and (clusters or split.certain)]
        if not options:
            break
        group, split = max(options, key=lambda option: _rank(option[1]))
        groups.remove(group)
        groups += group.halves()
        splits.append(split)
    members = [group.rows for group in groups]
    if len(groups) > 2 and not all(split.certain for split in splits):
        members = _redrawn(whole, members)
    classes = np.full(len(whole.views), STRAY)
    for index, rows in enumerate(sorted(members, key=lambda rows: -len(rows))):
        classes[rows] = index
    return Grouping(classes, splits)


def _redrawn(whole: _Group, members: list[Integers]) -> list[Integers]:
    """An early split without a gap may have cut through a source, so each pair of neighbours is split afresh."""
    members = list(members)
    distances = squareform(pdist([whole.views.fine[0][rows].mean(axis=0) for rows in members]))
    np.fill_diagonal(distances, np.inf)
    neighbours = distances.argsort(axis=1, kind="stable")[:, :2].tolist()
    pairs = {(min(one, other), max(one, other)) for one, others in enumerate(neighbours) for other in others}
    for one, other in sorted(pairs, key=lambda pair: (-distances[pair], pair)):
        halves = replace(whole, rows=np.union1d(members[one], members[other])).halves()
        halves.sort(key=lambda half: -np.isin(half.rows, members[one]).mean())
        members[one], members[other] = (half.rows for half in halves)
    return members


def _rank(split: Split) -> tuple[bool, float]:
    return split.certain, split.contrast if split.certain else split.strength


def are_isolated(features: Floats) -> Flags:
    reaches = np.sort(squareform(pdist(features)), axis=1)[:, min(3, len(features) - 1)]
    return np.asarray(reaches > _STRAY_DISTANCE * np.median(reaches))
