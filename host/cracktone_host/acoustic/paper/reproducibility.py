"""`ae study` on hits that have no labels: how reproducible each framework is, and how far the frameworks agree."""

import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from statistics import fmean
from typing import TypedDict

import numpy as np
from sklearn.metrics import adjusted_rand_score

from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.arrays import Floats, Integers, evenly
from cracktone_edge.errors import InputError
from cracktone_edge.files import write_files
from cracktone_edge.parallel import parallel_map
from cracktone_edge.spreadsheet import csv_text
from cracktone_host.acoustic import clustering
from cracktone_host.acoustic.paper.algorithms import unscaled
from cracktone_host.acoustic.paper.recipe import MAX_CLUSTERED_HITS, nearest_clusters
from cracktone_host.acoustic.paper.study import DEFAULT, PAPER_FRAMEWORKS, Framework, described_hits
from cracktone_host.acoustic.preparation import training_hits

SPLITS = 5
"""How many times the hits are split into two random halves."""
MAX_HITS = 2 * MAX_CLUSTERED_HITS
MAX_CLUSTERS = 12
_LEAST_HITS_PER_CLUSTER = 10

_Learner = Callable[[Integers], Integers]
"""Trains on the given rows, and returns the nearest cluster of every hit."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class FrameworkResult:
    """One framework's results."""

    assigned: Integers
    """Each hit's cluster when the framework is trained on all of the hits. Cluster 0 is the largest."""
    halves_ari: tuple[float, ...]
    """For each split, the ARI between the models that were trained on its two halves."""
    one_blob_ari: float | None
    """The mean of that ARI on one Gaussian cloud with the spread of these features: what no real clusters score."""


class UnlabelledRank(TypedDict):
    framework: str
    reproducibility: float
    lowest_reproducibility: float
    one_blob_reproducibility: float | None
    mean_agreement: float | None
    largest_cluster_share: float


@dataclass(frozen=True)
class UnlabelledStudy:
    """What `study_without_labels` found."""

    hits: Hits
    clusters: int
    families: int
    """How many clusters the default method finds when it chooses their number itself."""
    families_summary: str
    trials: dict[str, FrameworkResult]
    notes: tuple[str, ...]
    simulated: bool

    @cached_property
    def agreement(self) -> dict[str, dict[str, float]]:
        """`agreement[framework][other]`: the ARI between their clusters of all the hits."""
        return {
            name: {other: adjusted_rand_score(trial.assigned, each.assigned) for other, each in self.trials.items()}
            for name, trial in self.trials.items()
        }

    @cached_property
    def ranking(self) -> list[UnlabelledRank]:
        """A row for each framework, the most reproducible first."""
        rows: list[UnlabelledRank] = []
        for name, trial in self.trials.items():
            with_others = [ari for other, ari in self.agreement[name].items() if other != name]
            rows.append(
                {
                    "framework": name,
                    "reproducibility": fmean(trial.halves_ari),
                    "lowest_reproducibility": min(trial.halves_ari),
                    "one_blob_reproducibility": trial.one_blob_ari,
                    "mean_agreement": fmean(with_others) if with_others else None,
                    "largest_cluster_share": float(np.mean(trial.assigned == 0)),
                }
            )
        return sorted(rows, key=lambda row: -row["reproducibility"])

    def ranking_table(self) -> tuple[list[str], list[list[str]]]:
        """The ranking as a header and rows of text."""
        rows = []
        for row in self.ranking:
            name, *figures, share = row.values()
            rows.append([str(name), *("-" if ari is None else f"{ari:.3f}" for ari in figures), f"{share:.0%}"])
        return ["Framework", "Reproducibility", "Lowest", "One blob", "Agreement", "Largest cluster"], rows

    def summary(self) -> dict[str, object]:
        """The contents of `study.json`."""
        return {
            "hits": len(self.hits),
            "clusters": self.clusters,
            "families": self.families,
            "simulated": self.simulated,
            "reproducibility": {row["framework"]: row["reproducibility"] for row in self.ranking},
            "agreement": self.agreement,
            "ranking": self.ranking,
            "splits": {name: list(trial.halves_ari) for name, trial in self.trials.items()},
            "cluster_hits": {name: np.bincount(trial.assigned).tolist() for name, trial in self.trials.items()},
            "notes": list(self.notes),
        }

    def save(self, folder: str | PathLike[str]) -> None:
        """Write `study.html`, `study.json`, `ranking.csv` and `agreement.csv`."""
        from cracktone_host.acoustic.paper.pages import unlabelled_page  # matplotlib is slow to import

        agreement = [[name, *(round(ari, 6) for ari in row.values())] for name, row in self.agreement.items()]
        contents = {
            "study.html": unlabelled_page(self),
            "study.json": json.dumps(self.summary(), indent=1, allow_nan=False),
            "ranking.csv": csv_text([list(self.ranking[0]), *(list(row.values()) for row in self.ranking)]),
            "agreement.csv": csv_text([["framework", *self.agreement], *agreement]),
        }
        write_files(Path(folder), contents)


def study_without_labels(
    hits: Hits, frameworks: Sequence[Framework] = (), *, clusters: int | None = None, simulated: bool = False
) -> UnlabelledStudy:
    """Compare the default method and the paper's frameworks on hits whose sources nobody knows.

    Args:
        hits: Any labels are ignored. At most `MAX_HITS` are used.
        frameworks: Your own, to compare beside the others.
        clusters: How many clusters each makes. By default, as many as the default method finds, and at least two.
        simulated: Say on the page that the hits were simulated.

    Raises:
        InputError: There are too few usable hits, or a framework's name is taken.
    """
    if clusters is not None and not 2 <= clusters <= MAX_CLUSTERS:
        raise InputError(f"a study compares from 2 to {MAX_CLUSTERS} clusters, not {clusters}")
    usable = training_hits(replace(hits, labels=None, groups=None), pool_channels=True)
    hits = usable.take(evenly(len(usable), MAX_HITS))
    if len(hits) < (needed := _LEAST_HITS_PER_CLUSTER * (clusters or 2)):
        raise InputError(
            f"too few hits: to train {clusters or 2} clusters on each half, a study without labels needs "
            f"{needed} usable hits, and there are {len(hits)}"
        )
    notes = [f"The study takes {len(hits):,} of the {len(usable):,} usable hits."] if len(hits) < len(usable) else []
    # A model cannot use the instrument's energy, which a new hit lacks, so wpt takes the waveform's.
    described = described_hits(replace(hits, instrument_energy=None), PAPER_FRAMEWORKS.values(), frameworks, notes)
    for note in notes:
        logger.warning("%s", note)

    free_choice = clustering.train(hits, pool_channels=True).document
    families = len(free_choice["classes"])
    count = clusters or max(2, min(families, MAX_CLUSTERS, len(hits) // _LEAST_HITS_PER_CLUSTER))
    trials = {DEFAULT: _trial(DEFAULT, len(hits), partial(_by_default, hits, count), None)}
    for framework, features in described:
        on_hits = partial(nearest_clusters, framework, features, count)
        on_blob = partial(nearest_clusters, replace(framework, scaling=unscaled), _one_blob(framework, features), count)
        trials[framework.name] = _trial(framework.name, len(hits), on_hits, on_blob)
    return UnlabelledStudy(hits, count, families, free_choice["quality"]["summary"], trials, tuple(notes), simulated)


def _by_default(hits: Hits, clusters: int, rows: Integers) -> Integers:
    model = clustering.train(hits.take(rows), clusters, pool_channels=True).model
    return np.unique(model.judge(hits.waveforms_v).nearest, return_inverse=True)[1]


def _one_blob(framework: Framework, features: Floats) -> Floats:
    """As many points as hits, from one Gaussian with the covariance of the framework's scaled features."""
    points = np.asarray(framework.scaling(features[np.isfinite(features).all(axis=1)]))
    _, spreads, axes = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    draws = np.random.default_rng(0).normal(size=(len(features), len(spreads)))
    return np.asarray(draws * spreads / np.sqrt(len(points)) @ axes)


def _trial(name: str, count: int, on_hits: _Learner, on_blob: _Learner | None) -> FrameworkResult:
    """Train on all `count` hits and on random halves of them. Every framework gets the same halves."""
    orders = [np.random.default_rng(seed).permutation(count) for seed in range(SPLITS)]
    halves = [np.sort(half) for order in orders for half in np.array_split(order, 2)]
    assigned, *by_halves = parallel_map(on_hits, [np.arange(count), *halves], f"Clustering: {name}", threads=True)
    by_size = np.argsort(np.argsort(-np.bincount(assigned), kind="stable"))[assigned]
    by_blob = list(parallel_map(on_blob, halves, f"One blob: {name}", threads=True)) if on_blob else []
    return FrameworkResult(by_size, _ari_of_pairs(by_halves), fmean(_ari_of_pairs(by_blob)) if by_blob else None)


def _ari_of_pairs(labellings: Sequence[Integers]) -> tuple[float, ...]:
    return tuple(map(adjusted_rand_score, labellings[::2], labellings[1::2]))
