"""Tables from hits of known classes: a linear discriminant, and limits set on hits that it did not see."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.linalg
from scipy.spatial.distance import cdist

from cracktone_edge.acoustic.spectra import Spectra
from cracktone_edge.acoustic.tables import Tables
from cracktone_edge.arrays import Flags, Floats, Integers

MAX_CLASSES = 64

_VARIATIONS = 12
"""How many directions of usual variation the residual discounts, beside those between the classes."""
_LEAST_VARIANCE = 1e-6
_LEAST_RESIDUAL_NEPERS = 0.1
"""Per feature. Even identical training hits must leave room for a converter's noise."""
_LEAST_DISTANCE = 3.0
_RADIUS_MARGIN = 3.0
_RESIDUAL_MARGIN = 1.8
_CLUSTER_MARGIN = 2.2
"""Wider, as clusters are fitted without their strays and without variations."""
_VARIED_MARGIN = 1.3
_LEAST_MARGIN = 1.25
_FEWEST_FOR_OWN_LIMIT = 8
_NOISE_RECORDS = 48
_NOISE_SAMPLES = 2**17
_NOISE_NOVELTY = 1.05


def scatter(rows: Floats) -> Floats:
    return np.asarray(rows.T @ rows / len(rows))


@dataclass(frozen=True)
class Classes:
    owners: Integers
    means: Floats
    within: Floats
    """The scatter of hits about their class's mean."""

    @classmethod
    def of(cls, features: Floats, classes: Integers) -> "Classes":
        owners, places = np.unique(classes, return_inverse=True)
        means = np.array([features[classes == owner].mean(axis=0) for owner in owners])
        return cls(owners, means, scatter(features - means[places]))

    def projection(self, nuisance: Floats) -> Floats:
        """Onto the directions between the classes, in which the `nuisance` scatter has unit variance."""
        offsets = self.means - self.means.mean(axis=0)
        factor = scipy.linalg.cho_factor(nuisance + _LEAST_VARIANCE * np.eye(len(nuisance)))
        directions = scipy.linalg.cho_solve(factor, offsets.T)
        strengths, turns = np.linalg.eigh(offsets @ directions)
        axes = slice(min(len(offsets) - 1, 1), None)
        return np.asarray(directions @ turns[:, axes] / np.sqrt(strengths[axes].clip(_LEAST_VARIANCE)))

    def margins(self, nuisance: Floats, features: Floats, classes: Integers) -> Floats:
        """Where each hit lies against its worst rival class: 1 at its own centre, 0 on the border, -1 at the rival."""
        projection = self.projection(nuisance)
        centres = self.means @ projection
        distances = cdist(features @ projection, centres, "sqeuclidean")
        own = np.searchsorted(self.owners, classes).clip(max=len(centres) - 1)
        margins = (distances - distances[np.arange(len(own)), own, None]) / (cdist(centres, centres)[own] ** 2 + 1e-12)
        margins[np.arange(len(own)), own] = np.inf
        return np.where(self.owners[own] == classes, margins.min(axis=1), -1)

    def tables(self, spectra: Spectra, projection: Floats, usual: Floats) -> Tables:
        """With limits of 1. `usual` is the scatter that is no novelty."""
        mean = self.means.mean(axis=0)
        size = len(mean)
        rank = min(_VARIATIONS + len(self.means) - 1, size // 2)
        total = usual + scatter(self.means - mean) + _LEAST_VARIANCE * np.eye(size)
        variances, directions = scipy.linalg.eigh(total, subset_by_index=[size - rank - 1, size - 1])
        # A usual direction is discounted, not ignored: a hit far enough along it is still novel.
        basis = directions[:, 1:] * np.sqrt(1 - variances[0] / variances[1:])
        ones = np.ones(len(self.means))
        return Tables(spectra, mean, projection, (self.means - mean) @ projection, self.owners, ones, basis, ones)


def with_limits(
    tables: Tables,
    others: Sequence[Tables],
    folds: Sequence[Flags],
    features: Floats,
    classes: Integers,
    changes: Floats | None = None,
) -> Tables:
    """Set limits by how far each fold's hits fall from `others`, the tables fitted without that fold.

    The hits must stay inside them when `changes` are added to their features.
    """

    def reaches(hits: Floats) -> tuple[Floats, Floats]:
        distances, residuals = np.empty(len(hits)), np.empty(len(hits))
        for other, fold in zip(others, folds, strict=True):
            _, distances[fold], residuals[fold] = other.nearest(hits[fold])
        return _reaches(distances, classes, tables.owners), _reaches(residuals, classes, tables.owners)

    distances, residuals = reaches(features)
    if changes is None:
        limits = _CLUSTER_MARGIN * residuals
    else:
        changed_distances, changed_residuals = reaches(features + np.resize(changes, features.shape))
        distances = np.maximum(distances, changed_distances)
        limits = np.maximum(_RESIDUAL_MARGIN * residuals, _VARIED_MARGIN * changed_residuals)
    limits = limits.clip(_LEAST_RESIDUAL_NEPERS * np.sqrt(features.shape[1]))
    radii = _RADIUS_MARGIN * distances.clip(_LEAST_DISTANCE)
    return _closed_to_noise(replace(tables, radii=radii, residual_limits=limits), distances, residuals)


def _closed_to_noise(tables: Tables, distances: Floats, residuals: Floats) -> Tables:
    """Faint hits differ so little from noise that the usual margins would give it a source. Narrow them if that helps.

    `distances` and `residuals` are how far most hits of each class lie.
    """
    spectra = tables.features
    assert isinstance(spectra, Spectra) and tables.residual_limits is not None
    count = np.clip(_NOISE_SAMPLES // spectra.span, 16, _NOISE_RECORDS)
    noise = spectra.features(np.random.default_rng(0).normal(size=(count, max(spectra.first_sample, 0) + spectra.span)))
    trials = [
        replace(
            tables,
            radii=np.maximum(share * tables.radii, np.minimum(_LEAST_MARGIN * distances, tables.radii)),
            residual_limits=np.maximum(share * tables.residual_limits, _LEAST_MARGIN * residuals),
        )
        for share in np.linspace(1, _LEAST_MARGIN / _RADIUS_MARGIN, 12)
    ]
    novelties = [trial.place(noise)[1] for trial in trials]
    for trial, novelty in zip(trials, novelties, strict=True):
        if novelty.min() > _NOISE_NOVELTY:
            return trial
    # A source may itself be like noise.
    return trials[-1] if np.median(novelties[-1]) > 1 else tables


def _reaches(squares: Floats, classes: Integers, owners: Integers) -> Floats:
    """How far most hits of each class lie, in a way that a few strays cannot inflate."""
    sizes = np.sqrt(squares.clip(0))
    own = [sizes[classes == owner] for owner in owners]
    samples = [values if len(values) >= _FEWEST_FOR_OWN_LIMIT else sizes for values in own]
    return np.array([min(np.quantile(values, 0.9), 1.6 * np.median(values)) for values in samples])
