"""`ae study` on labelled hits: the AE paper's frameworks, and its benchmark of them.

A framework is a set of features, a scaling and a clustering algorithm. Each trial of the benchmark clusters some hits
without their labels, and scores the clusters against the labels by the adjusted Rand index (ARI).
"""

import json
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from heapq import nlargest
from itertools import combinations
from os import PathLike
from pathlib import Path
from statistics import fmean
from typing import Any, TypedDict

import numpy as np
import sklearn
from numpy.typing import ArrayLike
from sklearn.metrics import adjusted_rand_score

from cracktone_edge.acoustic import paper_features
from cracktone_edge.acoustic.hits import Hits, Window
from cracktone_edge.arrays import Floats, Integers
from cracktone_edge.errors import InputError
from cracktone_edge.files import write_files
from cracktone_edge.parallel import parallel_map
from cracktone_edge.spreadsheet import csv_text
from cracktone_edge.units import hertz
from cracktone_host.acoustic import clustering
from cracktone_host.acoustic.paper.algorithms import (
    kmeans,
    least_correlated_components,
    spectral,
    standardised,
    stretched_components,
    unscaled,
    ward,
)
from cracktone_host.acoustic.paper.selection import MIN_HITS_PER_LABEL, PAPER_HITS_PER_LABEL, Selection, select

Clustering = Callable[[Floats, int], ArrayLike]
DEFAULT = "default"
"""The name under which a study lists the default method of `ae train`."""
_BASE = (
    "inverse-duration",
    "inverse-rise-duration",
    "ln-energy",
    "ln-rise-over-duration",
    "ln-peak-over-rise",
    "ln-peak-over-decay",
    "ln-peak-times-duration",
)
_FREQUENCY = (
    "inverse-duration",
    "inverse-decay-duration",
    "inverse-rise-duration",
    "span-peak-frequency",
    "span-centroid",
    "span-weighted-peak-frequency",
    *paper_features.SPAN_BANDS,
)
CLUSTERINGS: dict[str, Clustering] = {"k-means": kmeans, "Ward": ward, "spectral": spectral}
_AS_IN_THE_TEXT = {
    "inverse-duration": "crossing-rate",
    "inverse-rise-duration": "rise-crossing-rate",
    "inverse-decay-duration": "decay-crossing-rate",
    "ln-peak-times-duration": "ln-peak-over-crossing-rate",
}
COLUMNS = {
    "pairs": ("framework", "label", "other_label"),
    "all_labels": ("framework",),
    "true_crossings": ("framework", "label"),
    "signals": ("framework", "label", "hits_per_label"),
    "crossed": ("features", "clustering", "label"),
    "subsets": ("framework", "label", "features"),
}
"""The experiments, each with the columns that identify one of its trials."""
Key = tuple[object, ...]
AriScores = dict[str, dict[Key, float]]
"""`scores[experiment][key]` is the ARI of a trial. A key has a value for each of the experiment's `COLUMNS`."""
_SEARCHED = ("frequency", "base")
_MAX_HITS_AT_ONCE = 2000
_SIGNAL_COUNT_STEPS = 8
_SCREENING_STARTS = 20
_LEADERS = 8

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Framework:
    """A way to cluster hits. Make one to compare a method of your own with those of the paper."""

    name: str
    features: Sequence[str] | Callable[[Hits], ArrayLike]
    """Names from `paper_features.NAMES`, or a function that gives a row for each hit from that hit alone."""
    scaling: Callable[[Floats], ArrayLike] = standardised
    """Fitted anew on each set of hits that is clustered."""
    clustering: Clustering = kmeans
    """From points and a number of clusters to the cluster of each point."""

    def describe(self, hits: Hits) -> Floats:
        """The features, as (hits, features). A feature function gets a copy of the hits without labels or times."""
        if callable(self.features):
            anonymous = replace(hits, waveforms_v=hits.waveforms_v.copy(), labels=None, groups=None, origins=None)
            features = np.asarray(self.features(replace(anonymous, times_s=None)), dtype=np.float64)
            if features.ndim not in (1, 2) or len(features) != len(hits) or not features.size:
                raise InputError(
                    f'the features of "{self.name}" have the shape {features.shape}; '
                    f"give one row for each of the {len(hits)} hits"
                )
            return features.reshape(len(hits), -1)
        if not self.features or set(self.features) - set(paper_features.NAMES):
            raise InputError(
                f'"{self.name}" names the features {self.features!r}; '
                f"give a function, or a list from: {', '.join(paper_features.NAMES)}"
            )
        return paper_features.extract(hits.waveforms_v, hits.sample_rate_hz, self.features)

    def why_unusable(self, features: Floats, hits: Hits) -> str:
        """For a message: which feature the hits lack, when none of them has all of the features."""
        column = int(np.isfinite(features).sum(axis=0).argmin())
        lacking = f"feature {column + 1}"
        if names := feature_names(self):
            lacking = f"{names[column]} ({paper_features.DEFINITIONS[names[column]]})"
        return (
            f"{self.name} needs {lacking}, which these hits of {hits.window.samples} samples "
            f"at {hertz(hits.sample_rate_hz)} do not have"
        )

    def assign(self, features: Floats, clusters: int) -> Integers:
        """Cluster rows of features, numbering from 1. Rows that lack a feature are put together in cluster 0."""
        complete = np.isfinite(features).all(axis=1)
        assigned = np.zeros(len(features), dtype=int)
        if complete.sum() > clusters:
            found = np.asarray(self.clustering(np.asarray(self.scaling(features[complete])), clusters))
            if found.shape != (complete.sum(),):
                raise InputError(f'the clustering of "{self.name}" must give one cluster for each point')
            assigned[complete] = np.unique(found, return_inverse=True)[1] + 1
        return assigned


PAPER_FRAMEWORKS = {
    framework.name: framework
    for framework in (
        Framework("base", _BASE, stretched_components),
        Framework("agglomerative", ("positive-peak", "span-peak-frequency"), unscaled, ward),
        Framework("spectral", paper_features.RECORD_BANDS, unscaled, spectral),
        Framework("frequency", _FREQUENCY),
        Framework("wpt", (*paper_features.PACKET_NODES, "energy"), least_correlated_components),
        Framework("base-best", ("inverse-duration", "ln-peak-times-duration"), stretched_components),
        Framework("frequency-best", ("inverse-duration", "inverse-rise-duration", "span-band-150-300khz")),
    )
}


def feature_names(framework: Framework) -> tuple[str, ...]:
    """The names of a framework's features. There are none if a function computes them."""
    return () if callable(framework.features) else tuple(framework.features)


def described_hits(
    hits: Hits, built_in: Iterable[Framework], own: Sequence[Framework], notes: list[str]
) -> list[tuple[Framework, Floats]]:
    """Pair each framework with its features of the hits. One that no hit suits is left out, and added to `notes`."""
    frameworks = [*built_in, *own]
    names = [framework.name for framework in frameworks]
    for framework in own:
        if framework.name in (DEFAULT, *PAPER_FRAMEWORKS) or names.count(framework.name) > 1:
            raise InputError(f'two frameworks are named "{framework.name}"; give yours another name')
    described = []
    for framework in frameworks:
        features = framework.describe(hits)
        if framework.name == "wpt" and hits.instrument_energy is not None:
            features[:, -1] = hits.instrument_energy
        lacking = int((~np.isfinite(features).all(axis=1)).sum())
        if lacking == len(features):
            notes.append(f"{framework.why_unusable(features, hits)}, so it is left out.")
            continue
        if lacking:
            notes.append(f"{lacking} hits lack a feature of {framework.name}; they count as a cluster of their own.")
        described.append((framework, features))
    return described


def with_true_crossings(framework: Framework) -> Framework | None:
    """The framework with true zero-crossing rates, as the paper's text describes it. None if it uses no such rate."""
    names = tuple(_AS_IN_THE_TEXT.get(name, name) for name in feature_names(framework))
    return None if names == feature_names(framework) else replace(framework, features=names)


@dataclass(frozen=True)
class _Job:
    """Trials on the same hits. `trials` gives the key of each, and the columns of `features` that it uses."""

    experiment: str
    framework: Framework
    features: Floats
    rows: Integers
    truth: Integers
    trials: Mapping[Key, Sequence[int] | slice]

    def __reduce__(self) -> tuple[object, ...]:
        """A worker is sent only the rows that it needs."""
        rows = np.arange(len(self.rows))
        return _Job, (self.experiment, self.framework, self.features[self.rows], rows, self.truth, self.trials)


def _score(job: _Job) -> dict[Key, float]:
    features, clusters = job.features[job.rows], int(job.truth.max()) + 1
    with sklearn.config_context(skip_parameter_validation=True):
        return {
            key: adjusted_rand_score(job.truth, job.framework.assign(features[:, columns], clusters))
            for key, columns in job.trials.items()
        }


def _run(jobs: Sequence[_Job], scores: AriScores) -> None:
    """Put the ARI of each of the jobs' trials into `scores`."""
    # Our default method works in large arrays and has heavy imports, so it gains nothing from processes.
    for in_threads in (True, False):
        batch = [job for job in jobs if (job.framework.name == DEFAULT) == in_threads]
        for job, scored in zip(batch, parallel_map(_score, batch, "Clustering", threads=in_threads), strict=True):
            scores[job.experiment] |= scored


def _search_subsets(selection: Selection, framework: Framework, features: Floats, scores: AriScores) -> None:
    """Score every subset of a framework's features, on the first label against the reference, as the paper does.

    With 100 starts of k-means, thousands of subsets are too slow. So all are screened with fewer starts. The
    leaders of each size are then scored again with 100.
    """
    names, label = feature_names(framework), selection.others[0]
    rows = selection.rows([selection.reference, label], PAPER_HITS_PER_LABEL)

    def run(framework: Framework, batches: Iterable[Iterable[Sequence[int]]]) -> None:
        trials = ({key(subset): list(subset) for subset in batch} for batch in batches)
        _run([_Job("subsets", framework, features, *rows, each) for each in trials], scores)

    def key(subset: Sequence[int]) -> Key:
        return framework.name, label, " ".join(names[column] for column in subset)

    by_size = [list(combinations(range(len(names)), size + 1)) for size in range(len(names))]
    run(replace(framework, clustering=partial(kmeans, starts=_SCREENING_STARTS, init="random")), by_size)
    run(framework, [nlargest(_LEADERS, each, lambda subset: scores["subsets"][key(subset)]) for each in by_size])


def _jobs(selection: Selection, framework: Framework, features: Floats) -> Iterator[_Job]:
    """A framework's trials in every experiment but the search of subsets."""
    name, reference, labels, others = framework.name, selection.reference, list(selection.rows_of), selection.others

    def job(experiment: str, key: Key, rows: tuple[Integers, Integers]) -> _Job:
        return _Job(experiment, framework, features, *rows, {key: slice(None)})

    for pair in combinations([reference, *others], 2):
        yield job("pairs", (name, *pair), selection.rows(pair))
    yield job("all_labels", (name,), selection.rows(labels, _MAX_HITS_AT_ONCE // len(labels)))

    # The paper varies the number of signals at its second angle.
    second = others[:2][-1]
    most = min(len(selection.rows_of[label]) for label in (reference, second))
    for count in np.unique(np.linspace(MIN_HITS_PER_LABEL, most, _SIGNAL_COUNT_STEPS).round().astype(int)).tolist():
        yield job("signals", (name, second, count), selection.rows([reference, second], count))

    if name != DEFAULT:
        for title, algorithm in CLUSTERINGS.items():
            for label in others:
                crossed = job("crossed", (name, title, label), selection.rows([reference, label]))
                yield replace(crossed, framework=replace(framework, clustering=algorithm))

    if as_written := with_true_crossings(framework):
        counted = as_written.describe(selection.hits)
        for label in others:
            yield replace(job("true_crossings", (name, label), selection.rows([reference, label])), features=counted)


class Rank(TypedDict):
    framework: str
    mean_ari: float
    mean_ari_all_pairs: float
    ari_all_labels: float


class Subset(TypedDict):
    label: str
    features: list[str]
    ari: float


@dataclass(frozen=True)
class Study:
    """What `study` found."""

    selection: Selection
    scores: AriScores
    notes: tuple[str, ...]
    simulated: bool

    def nested(self, experiment: str) -> dict[Any, Any]:
        """An experiment's ARI as nested dictionaries, with one level for each of its `COLUMNS`."""
        tree: dict[Any, Any] = {}
        for (*path, last), ari in self.scores[experiment].items():
            branch = tree
            for part in path:
                branch = branch.setdefault(part, {})
            branch[last] = ari
        return tree

    @cached_property
    def ari(self) -> dict[str, dict[str, float]]:
        """`ari[framework][label]`, against the reference label."""
        return {name: pairs[self.selection.reference] for name, pairs in self.nested("pairs").items()}

    @cached_property
    def ranking(self) -> list[Rank]:
        """Best first, by the mean ARI against the reference and then over all pairs of labels."""
        rows: list[Rank] = [
            {
                "framework": name,
                "mean_ari": fmean(self.ari[name].values()),
                "mean_ari_all_pairs": fmean(ari for others in pairs.values() for ari in others.values()),
                "ari_all_labels": self.scores["all_labels"][name,],
            }
            for name, pairs in self.nested("pairs").items()
        ]
        return sorted(rows, key=lambda row: (-row["mean_ari"], -row["mean_ari_all_pairs"]))

    @cached_property
    def best_subsets(self) -> dict[str, list[Subset]]:
        """For each framework that was searched, its best subset of each size."""
        best: dict[str, dict[int, Subset]] = {}
        for (name, label, subset), ari in self.scores["subsets"].items():
            features, by_size = str(subset).split(), best.setdefault(str(name), {})
            if len(features) not in by_size or ari > by_size[len(features)]["ari"]:
                by_size[len(features)] = {"label": str(label), "features": features, "ari": ari}
        return {name: list(by_size.values()) for name, by_size in best.items()}

    def ranking_table(self) -> tuple[list[str], list[list[str]]]:
        """The ranking as a header and rows of text."""
        header = ["Framework", *self.selection.others, "Mean", "All pairs", "All at once"]
        rows = []
        for row in self.ranking:
            name, means = row["framework"], (row["mean_ari"], row["mean_ari_all_pairs"], row["ari_all_labels"])
            rows.append([name, *(f"{ari:.3f}" for ari in (*self.ari[name].values(), *means))])
        return header, rows

    def save(self, folder: str | PathLike[str]) -> None:
        """Write `study.html`, `study.json`, `ranking.csv` and a CSV of every trial of each experiment."""
        from cracktone_host.acoustic.paper.pages import labelled_page  # matplotlib is slow to import

        contents = {
            "study.html": labelled_page(self),
            "study.json": json.dumps(self.summary(), indent=1, allow_nan=False),
            "ranking.csv": csv_text([list(self.ranking[0]), *(list(row.values()) for row in self.ranking)]),
        }
        for experiment, scores in self.scores.items():
            header = (*COLUMNS[experiment], "ari")
            contents[f"{experiment}.csv"] = csv_text([header, *((*key, round(ari, 6)) for key, ari in scores.items())])
        write_files(Path(folder), contents)

    def summary(self) -> dict[str, object]:
        """The contents of `study.json`."""
        return {
            "reference": self.selection.reference,
            "hits": {label: len(rows) for label, rows in self.selection.rows_of.items()},
            "simulated": self.simulated,
            "ari": self.ari,
            "ranking": self.ranking,
            **{experiment: self.nested(experiment) for experiment in ("pairs", "true_crossings", "signals", "crossed")},
            "best_subsets": self.best_subsets,
            "notes": list(self.notes),
        }


def study(
    hits: Hits,
    frameworks: Sequence[Framework] = (),
    *,
    reference: str | None = None,
    hits_per_label: int | None = None,
    simulated: bool = False,
) -> Study:
    """Rank the paper's seven frameworks and our default method by how well their clusters match the labels.

    Args:
        hits: Hits with 2 to 30 labels. A label with under 5 usable hits is left out.
        frameworks: Your own, to rank beside the others.
        reference: The label that the others are compared with. By default "20" for the paper's angles, or the first.
        hits_per_label: From 5 to 1,000. By default the first 75 of the paper's angles, or 250 evenly spread.
        simulated: Say on the page that the hits were simulated.

    Raises:
        InputError: The labels or arguments are outside those limits, or a framework's name is taken.
    """
    selection = select(hits, reference, hits_per_label)
    notes = list(selection.notes)
    described = described_hits(selection.hits, _built_in(selection.hits, notes), frameworks, notes)
    for note in notes:
        logger.warning("%s", note)
    scores: AriScores = {experiment: {} for experiment in COLUMNS}
    _run([job for framework, features in described for job in _jobs(selection, framework, features)], scores)
    for framework, features in described:
        if framework.name in _SEARCHED:
            _search_subsets(selection, framework, features, scores)
    return Study(selection, scores, tuple(notes), simulated)


def _built_in(hits: Hits, notes: list[str]) -> Iterator[Framework]:
    yield Framework(DEFAULT, lambda hits: hits.waveforms_v, np.asarray, partial(_default_clusters, hits.window))
    has_energy = hits.instrument_energy is not None and np.isfinite(hits.instrument_energy).all()
    for framework in PAPER_FRAMEWORKS.values():
        if framework.name == "wpt" and not has_energy:
            framework = replace(framework, name="wpt-own-energy")
            notes.append(
                "wpt needs the instrument's energy, which these hits lack, so it is left out. "
                f"{framework.name} is the same with the energy of the waveform."
            )
        yield framework


def _default_clusters(window: Window, waveforms_v: Floats, clusters: int) -> Integers:
    hits = Hits(waveforms_v, window.sample_rate_hz, window.pretrigger_samples)
    return np.asarray(clustering.assign(hits, clusters))
