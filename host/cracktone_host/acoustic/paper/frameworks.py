"""A framework is features, a scaling and a clustering. These are the paper's, and the form of a user's own."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from cracktone_edge.acoustic import paper_features
from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.arrays import Floats, Integers
from cracktone_edge.errors import InputError
from cracktone_host.acoustic.paper.clusterings import spectral, ward
from cracktone_host.acoustic.paper.kmeans import kmeans
from cracktone_host.acoustic.paper.scalings import (
    least_correlated_components,
    standardised,
    stretched_components,
    unscaled,
)

Clustering = Callable[[Floats, int], ArrayLike]
DEFAULT = "default"
"""The name under which a study lists the default method of `ae train`."""


@dataclass(frozen=True)
class Framework:
    name: str
    features: Sequence[str] | Callable[[Hits], ArrayLike]
    """Names from `paper_features.NAMES`, or a function that gives a row for each hit from that hit alone."""
    scaling: Callable[[Floats], ArrayLike] = standardised
    """Fitted anew on each set of hits that is clustered."""
    clustering: Clustering = kmeans
    """From points and a number of clusters to the cluster of each point."""

    def describe(self, hits: Hits) -> Floats:
        """(hits, features). A function sees nothing that could give the labels away."""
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
        """For features of which no row is whole."""
        column = int(np.isfinite(features).sum(axis=0).argmin())
        lacking = f"feature {column + 1}"
        if names := feature_names(self):
            lacking = f"{names[column]} ({paper_features.DEFINITIONS[names[column]]})"
        return (
            f"{self.name} needs {lacking}, which these hits of {hits.window.samples} samples "
            f"at {hits.sample_rate_hz / 1e6:g} MHz do not have"
        )

    def assign(self, features: Floats, clusters: int) -> Integers:
        """The cluster of each row, from 1. Rows that lack a feature are left together, in cluster 0."""
        whole = np.isfinite(features).all(axis=1)
        assigned = np.zeros(len(features), dtype=int)
        if whole.sum() > clusters:
            found = np.asarray(self.clustering(np.asarray(self.scaling(features[whole])), clusters))
            if found.shape != (whole.sum(),):
                raise InputError(f'the clustering of "{self.name}" must give one cluster for each point')
            assigned[whole] = np.unique(found, return_inverse=True)[1] + 1
        return assigned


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
CLUSTERINGS: dict[str, Clustering] = {"k-means": kmeans, "Ward": ward, "spectral": spectral}

_AS_IN_THE_TEXT = {
    "inverse-duration": "crossing-rate",
    "inverse-rise-duration": "rise-crossing-rate",
    "inverse-decay-duration": "decay-crossing-rate",
    "ln-peak-times-duration": "ln-peak-over-crossing-rate",
}


def feature_names(framework: Framework) -> tuple[str, ...]:
    return () if callable(framework.features) else tuple(framework.features)


def described_hits(
    hits: Hits, built_in: Iterable[Framework], own: Sequence[Framework], notes: list[str]
) -> list[tuple[Framework, Floats]]:
    """Each framework of a study with its features of the hits. What has to be left out is added to `notes`."""
    entrants = [*built_in, *own]
    names = [framework.name for framework in entrants]
    for framework in own:
        if framework.name in (DEFAULT, *PAPER_FRAMEWORKS) or names.count(framework.name) > 1:
            raise InputError(f'two frameworks are named "{framework.name}"; give yours another name')
    described = []
    for framework in entrants:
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
    """The framework as the paper's text describes it, where that differs from what its analysis ran."""
    names = tuple(_AS_IN_THE_TEXT.get(name, name) for name in feature_names(framework))
    return None if names == feature_names(framework) else replace(framework, features=names)
