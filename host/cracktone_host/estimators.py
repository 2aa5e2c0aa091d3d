"""scikit-learn estimators over cracktone's training and models. They take arrays or DataFrames."""

from collections.abc import Sequence
from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, ClusterMixin, TransformerMixin
from sklearn.metrics import silhouette_score
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from cracktone_edge.acoustic.hit_features import BAND_EDGES_KHZ, Settings, hit_features
from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.arrays import Floats, Integers
from cracktone_edge.errors import InputError
from cracktone_edge.microwave.sweeps import SOUND, Sweeps
from cracktone_edge.model import UNKNOWN, Verdicts
from cracktone_host.trained import TrainedModel, teach, train

_SILHOUETTE_HITS = 2000


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """What the three estimators with a model share. After `fit`, `model_` is the `TrainedModel`."""

    model_: TrainedModel

    def judge(self, X: ArrayLike) -> Verdicts:
        """The model's full verdict on each row: its label as text, the nearest class, a reason and any estimates."""
        check_is_fitted(self)
        return self.model_.judge(self._readings(_rows(self, X, reset=False)))

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the model folder that `load_model`, the commands and the Pi read."""
        check_is_fitted(self)
        self.model_.save(folder)

    def _readings(self, rows: Floats) -> Any:
        return Hits(rows, self.sample_rate_hz, self.pretrigger_samples)

    def _indices(self, X: ArrayLike, names: Sequence[str]) -> Integers:
        """The place of each row's verdict among `names`, or -1 for unknown."""
        verdicts, places = self.judge(X), {name: index for index, name in enumerate(names)}
        labels = verdicts.labels if self.allow_unknown else verdicts.nearest
        return np.array([places.get(label, -1) for label in labels.tolist()], dtype=np.int64)


class _Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The class of each row, of the same type as `y` was, or `unknown_label_` where the model cannot tell."""
        check_is_fitted(self)
        indices = self._indices(X, self.classes_.astype(str).tolist())
        labels = self.classes_ if indices.min() >= 0 else np.append(self.classes_, self.unknown_label_)
        return np.asarray(labels[indices])

    def _labelled(self, X: ArrayLike, y: ArrayLike, fewest_columns: int = 1) -> tuple[Floats, NDArray[np.str_]]:
        rows, y = validate_data(self, X, y, ensure_min_samples=2, ensure_min_features=fewest_columns, **_checks(self))
        check_classification_targets(y)
        self.classes_, places = np.unique(y, return_inverse=True)
        if len(self.classes_) == 1 and self.classes_[0] not in (SOUND, getattr(self, "sound_label", None)):
            raise InputError(f"y has only one class, {self.classes_[0]}; training needs a second one")
        is_text = isinstance(self.classes_[0], str)
        self.unknown_label_ = UNKNOWN if is_text else min(int(self.classes_[0]), 0) - 1
        return rows, self.classes_.astype(str)[places]


class _TakesHits:
    """A hit with a sample that is not finite is left out of training, and is unknown afterwards."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.allow_nan = True
        return tags


class ToneClassifier(_Classifier):
    """Chooses the tones and trains the SVM, as `cracktone mw train` does. X is (sweeps, points), in dB.

    Args:
        frequencies_hz: The frequency of each column, rising. Without them the model cannot be saved.
        n_tones: Choose exactly this many tones, from 1 to 5, and no guard. By default, two tones and two guard tones.
        band_hz: Choose the tones between these two frequencies.
        sound_label: The value of `y` for sound metal, if that is not "sound" or a plain synonym.
        noise_db: The standard deviation of the instrument's noise on each level.
        drift_db: The standard deviation of its gain, which moves all levels together.
        validate: Cross-validate the model for its card. False is quicker inside your own cross-validation.
        allow_unknown: With False, `predict` always gives the nearest class.

    Attributes:
        tones_hz_: The chosen tones, guard tones included.
        classes_: The values of `y`.
        unknown_label_: "unknown" if those are text, and otherwise -1 (or one less than a negative class).
    """

    def __init__(
        self,
        frequencies_hz: ArrayLike | None = None,
        *,
        n_tones: int | None = None,
        band_hz: tuple[float, float] | None = None,
        sound_label: object = None,
        noise_db: float = 0.05,
        drift_db: float = 0.05,
        validate: bool = True,
        allow_unknown: bool = True,
    ) -> None:
        self.frequencies_hz, self.n_tones, self.band_hz = frequencies_hz, n_tones, band_hz
        self.sound_label, self.noise_db, self.drift_db = sound_label, noise_db, drift_db
        self.validate, self.allow_unknown = validate, allow_unknown

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        depth_mm: ArrayLike | None = None,
        standoff_mm: ArrayLike | None = None,
        lifted: ArrayLike | None = None,
        offset_mm: ArrayLike | None = None,
    ) -> Self:
        """Train on labelled sweeps.

        `groups` names each sweep's specimen, which validation then holds out whole. The last four arguments have a
        value for each sweep, as the columns of a sweep table do. The model is safer with them.
        """
        levels_db, labels = self._labelled(X, y, fewest_columns=self.n_tones or 2)
        given = {"depth_mm": depth_mm, "standoff_mm": standoff_mm, "lifted": lifted, "offset_mm": offset_mm}
        columns = {name: values for name, values in given.items() if values is not None}
        self.model_ = train(
            Sweeps(self._readings(levels_db).frequencies_hz, levels_db, labels, groups, columns),
            tone_count=self.n_tones,
            band_hz=self.band_hz,
            sound_label=None if self.sound_label is None else str(self.sound_label),
            noise_db=self.noise_db,
            drift_db=self.drift_db,
            validate=self.validate,
        )
        self.tones_hz_ = np.array(self.model_.document["input"]["tones_hz"])
        return self

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the model folder that `load_model`, the commands and the Pi read."""
        if self.frequencies_hz is None:
            raise InputError("a saved model must know its tones: give ToneClassifier the frequencies_hz of the columns")
        super().save(folder)

    def _readings(self, rows: Floats) -> Sweeps:
        return Sweeps(np.arange(rows.shape[1]) + 1 if self.frequencies_hz is None else self.frequencies_hz, rows)


class HitClassifier(_TakesHits, _Classifier):
    """Learns named sources, as `cracktone ae teach` does. X is (hits, samples), in volts.

    Args:
        sample_rate_hz: The rate of the samples. It is required.
        pretrigger_samples: How many of them come before the trigger, if that is known.
        keep_window: Train on the records as they are, even if the reference board cannot capture them.
        allow_unknown: With False, `predict` always gives the nearest class.

    It has the attributes `classes_` and `unknown_label_`, as `ToneClassifier` has.
    """

    def __init__(
        self,
        sample_rate_hz: float | None = None,
        *,
        pretrigger_samples: int | None = None,
        keep_window: bool = False,
        allow_unknown: bool = True,
    ) -> None:
        self.sample_rate_hz, self.pretrigger_samples = sample_rate_hz, pretrigger_samples
        self.keep_window, self.allow_unknown = keep_window, allow_unknown

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Train on labelled hits. `groups` names each hit's mounting, which makes the model safer at a new one."""
        waveforms_v, labels = self._labelled(X, y)
        self.model_ = teach(self._readings(waveforms_v), labels, groups, keep_window=self.keep_window)
        return self


class HitClusterer(_TakesHits, ClusterMixin, _Estimator):  # type: ignore[misc]
    """Finds the sources in unlabelled hits, as `cracktone ae train` does. X is (hits, samples), in volts.

    Args:
        sample_rate_hz: The rate of the samples. It is required.
        n_clusters: How many clusters to make. With None, one for each family that the hits show.
        method: "default", or one of the paper's frameworks.

    The other arguments are those of `HitClassifier`.

    Attributes:
        labels_: Each training hit's cluster, counted from 0, or -1 for unknown. 0 is the model's "cluster-1".
        n_clusters_: How many clusters were made.
    """

    def __init__(
        self,
        sample_rate_hz: float | None = None,
        n_clusters: int | None = None,
        *,
        method: str = "default",
        pretrigger_samples: int | None = None,
        keep_window: bool = False,
        allow_unknown: bool = True,
    ) -> None:
        self.sample_rate_hz, self.n_clusters, self.method = sample_rate_hz, n_clusters, method
        self.pretrigger_samples, self.keep_window, self.allow_unknown = pretrigger_samples, keep_window, allow_unknown

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Cluster the hits. `y` is ignored."""
        hits = self._readings(_rows(self, X, reset=True))
        self.model_ = train(hits, clusters=self.n_clusters, method=self.method, keep_window=self.keep_window)
        self.n_clusters_ = len(self.model_.classes)
        self.labels_ = self.predict(X)
        return self

    def predict(self, X: ArrayLike) -> Integers:
        """Each hit's cluster, counted from 0, or -1 where the hit is unlike them all."""
        check_is_fitted(self)
        return self._indices(X, self.model_.classes)

    def score(self, X: ArrayLike, y: object = None) -> float:
        """The silhouette of the hits' clusters in the square roots of their partial powers, or 0 for one cluster."""
        labels, rows = self.predict(X), _rows(self, X, reset=False)
        known = np.flatnonzero(labels >= 0)[:: len(labels) // _SILHOUETTE_HITS + 1]
        if not 1 < len(set(labels[known])) < len(known):
            return 0.0
        features = HitFeatures(self.sample_rate_hz).fit_transform(rows[known])
        partial_powers = np.asarray(features)[:, 1 - len(BAND_EDGES_KHZ) :]
        return float(silhouette_score(np.sqrt(partial_powers), labels[known]))


class HitFeatures(_TakesHits, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """The usual features of each hit, as `cracktone ae features` gives them. X is (hits, samples), in volts.

    Args:
        sample_rate_hz: The rate of the samples. It is required.
        threshold_db: For duration, rise time and counts, in dB re 1 µV at the sensor. None is a tenth of each peak.
        gain_db: Amplification that is still in the samples.
        band_edges_khz: The edges of the partial powers.
    """

    def __init__(
        self,
        sample_rate_hz: float | None = None,
        *,
        threshold_db: float | None = None,
        gain_db: float = 0,
        band_edges_khz: Sequence[float] = BAND_EDGES_KHZ,
    ) -> None:
        self.sample_rate_hz, self.threshold_db = sample_rate_hz, threshold_db
        self.gain_db, self.band_edges_khz = gain_db, band_edges_khz

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Check the hits and the settings. Nothing is learned."""
        Hits(_rows(self, X, reset=True), self.sample_rate_hz)  # type: ignore[arg-type]
        self.settings_ = Settings(self.threshold_db, self.gain_db, self.band_edges_khz)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """(hits, features), in the order of `get_feature_names_out`. Each name ends in its unit."""
        check_is_fitted(self)
        return hit_features(_rows(self, X, reset=False), self.sample_rate_hz, self.settings_)  # type: ignore[arg-type]

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """The names of the features."""
        check_is_fitted(self)
        return np.array(self.settings_.columns, dtype=object)


def _checks(estimator: BaseEstimator) -> dict[str, object]:
    finite = not estimator.__sklearn_tags__().input_tags.allow_nan
    return {"dtype": [np.float64, np.float32], "ensure_all_finite": finite}


def _rows(estimator: BaseEstimator, X: ArrayLike, reset: bool) -> Floats:
    return np.asarray(validate_data(estimator, X, reset=reset, **_checks(estimator)))
