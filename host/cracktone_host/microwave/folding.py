"""A fitted scaler and polynomial SVM, folded into the monomials of the levels."""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from cracktone_edge.arrays import Floats
from cracktone_edge.errors import InputError
from cracktone_edge.microwave.polynomial import terms
from cracktone_edge.microwave.tables import MAX_DEGREE


@dataclass(frozen=True)
class ScaledSvm:
    """A fitted SVC whose input is `levels_db * gains + biases`."""

    svm: SVC
    gains: Floats
    biases: Floats

    @classmethod
    def of(cls, pipeline: Pipeline) -> "ScaledSvm":
        biases, stepped = pipeline[:-1].transform(np.repeat([[0.0], [1.0]], pipeline.n_features_in_, axis=1))
        return cls(pipeline[-1], stepped - biases, biases)


def folded(scaled: ScaledSvm, centre_db: Floats) -> tuple[int, Floats]:
    """The degree, and for each pair of classes a polynomial in level - centre that is positive for the first."""
    svm, tone_count = scaled.svm, len(centre_db)
    if svm.kernel not in ("linear", "poly") or (svm.kernel == "poly" and not 1 <= svm.degree <= MAX_DEGREE):
        raise InputError(f"only a linear SVM, or a polynomial one up to degree {MAX_DEGREE}, folds into tables")
    degree, gamma, constant = (1, 1.0, 0.0) if svm.kernel == "linear" else (svm.degree, svm._gamma, svm.coef0)
    # Each support vector's kernel is (base + slopes . offsets) ** degree, which the multinomial theorem spreads out.
    bases = gamma * svm.support_vectors_ @ (centre_db * scaled.gains + scaled.biases) + constant
    slopes = gamma * svm.support_vectors_ * scaled.gains
    kernels = np.column_stack(
        [
            _orderings(term, degree) * bases ** (degree - len(term)) * slopes[:, list(term)].prod(axis=1)
            for term in terms(tone_count, degree)
        ]
    )
    owners = np.repeat(np.arange(len(svm.classes_)), svm.n_support_)
    boundaries = np.array(
        [
            (svm.dual_coef_[second - 1] * (owners == first) + svm.dual_coef_[first] * (owners == second)) @ kernels
            for first, second in combinations(range(len(svm.classes_)), 2)
        ]
    )
    boundaries[:, 0] += svm.intercept_
    # With two classes, scikit-learn turns libsvm's sign round.
    return degree, -boundaries if len(svm.classes_) == 2 else boundaries


def _orderings(term: tuple[int, ...], degree: int) -> float:
    return math.perm(degree, len(term)) / math.prod(map(math.factorial, Counter(term).values()))
