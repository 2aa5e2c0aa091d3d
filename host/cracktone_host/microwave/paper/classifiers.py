"""The microwave paper's four classifiers, their grids of parameters, and its measures of how well they do."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import sklearn
from sklearn.base import ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import cohen_kappa_score, precision_recall_fscore_support
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from cracktone_edge.arrays import Floats, Integers

Setting = dict[str, float]
"""A value for each parameter of a classifier, under the name that the study's tables show."""
TREES = 100
SVM = "svm"


@dataclass(frozen=True)
class PaperClassifier:
    """A scikit-learn classifier, and the settings that the paper tries for it."""

    title: str
    grid: Callable[[int], list[Setting]]
    """The settings to try for a number of tones, simplest first."""
    estimator: Callable[[Setting, int], ClassifierMixin]
    """An unfitted estimator for a setting and a number of training sweeps."""

    def predict(self, training_db: Floats, classes: Integers, test_db: Floats) -> Integers:
        """Fit each setting to the training sweeps, scaled to 0-1, and return its classes: (settings, test sweeps)."""
        settings = self.grid(training_db.shape[1])
        if np.ptp(classes) == 0:
            return np.full((len(settings), len(test_db)), classes[0])
        with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
            scaler = MinMaxScaler()
            training, test = scaler.fit_transform(training_db), scaler.transform(test_db)
            estimators = (self.estimator(setting, len(training)) for setting in settings)
            return np.array([estimator.fit(training, classes).predict(test) for estimator in estimators])


class _Network(MLPClassifier):  # type: ignore[misc]
    def fit(self, levels: Floats, classes: Integers) -> "_Network":
        # The paper's networks stop after 100 iterations, converged or not, so that is nothing to warn of.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            super().fit(levels, classes)
        return self


def _network(setting: Setting, _sweeps: int) -> MLPClassifier:
    # scikit-learn's penalty is half of `alpha` times the squared weights.
    units, alpha = [setting["hidden units"]], 2 * setting["weight decay"]
    return _Network(units, "logistic", solver="lbfgs", alpha=alpha, max_iter=100, tol=1e-7, random_state=0)


def _grid(levels: dict[str, Sequence[float]]) -> list[Setting]:
    return [dict(zip(levels, values, strict=True)) for values in product(*levels.values())]


CLASSIFIERS = {
    "knn": PaperClassifier(
        "k-NN",
        lambda _: _grid({"k": (5, 7, 9)}),
        lambda setting, sweeps: KNeighborsClassifier(min(setting["k"], sweeps)),
    ),
    "forest": PaperClassifier(
        "Random forest",
        lambda tones: _grid({"tones per split": (2, 3, tones) if tones > 3 else range(1, tones + 1)}),
        lambda setting, _: RandomForestClassifier(TREES, max_features=setting["tones per split"], random_state=0),
    ),
    "network": PaperClassifier(
        "Neural network", lambda _: _grid({"hidden units": (1, 3, 5), "weight decay": (0, 1e-4, 0.1)}), _network
    ),
    SVM: PaperClassifier(
        "SVM",
        lambda _: _grid({"degree": (1, 2, 3), "C": (0.25, 0.5, 1)}),
        lambda setting, _: SVC(kernel="poly", coef0=1, **setting),
    ),
}


def describe(setting: Setting) -> str:
    """A setting as text, such as "degree = 1, C = 0.25"."""
    return ", ".join(f"{name} = {value:g}" for name, value in setting.items())


def best_setting(truths: Sequence[Integers], predictions: Sequence[Integers]) -> int:
    """The index of the setting with the best mean accuracy over the folds. Ties go to the simplest.

    Each fold has its true classes in `truths`, and an array of (settings, sweeps) in `predictions`.
    """
    accuracies = [(predicted == truth).mean(axis=1) for truth, predicted in zip(truths, predictions, strict=True)]
    return int(np.mean(accuracies, axis=0).round(12).argmax())


class Scores(NamedTuple):
    """How well a classifier did on some sweeps. A measure that those sweeps cannot give is NaN."""

    accuracy: float
    precision: float
    recall: float
    f1: float
    kappa: float
    missed: float
    """The share of the flaws that were called sound."""
    unknown: float


def score(truth: Integers, predicted: Integers, class_count: int, sound: int) -> Scores:
    """Score predicted classes against the true ones. Precision, recall and F1 are means over the classes of flaw.

    A prediction of `class_count` stands for `unknown`, and counts as wrong. `sound` is the class of sound metal, or -1.
    """
    is_flaw = truth != sound
    precision = recall = f1 = missed = np.nan
    if is_flaw.any():
        precision, recall, f1, _ = precision_recall_fscore_support(
            truth, predicted, labels=np.unique(truth[is_flaw]), average="macro", zero_division=0
        )
        missed = np.mean(predicted[is_flaw] == sound) if sound >= 0 else np.nan
    kappa = cohen_kappa_score(truth, predicted) if len(np.union1d(truth, predicted)) > 1 else np.nan
    accuracy, unknown = np.mean(predicted == truth), np.mean(predicted == class_count)
    return Scores(*map(float, (accuracy, precision, recall, f1, kappa, missed, unknown)))
