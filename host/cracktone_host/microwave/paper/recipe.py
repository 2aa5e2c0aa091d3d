"""`mw train --method paper`: ReliefF's top tones around the resonance, and a polynomial SVM tuned on them."""

from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler

from cracktone_edge.arrays import Integers
from cracktone_edge.errors import InputError
from cracktone_edge.microwave.sweeps import Sweeps
from cracktone_edge.parallel import parallel_map
from cracktone_host.microwave.assembly import Classifier, complete_tables, trained_model, with_sound_region
from cracktone_host.microwave.paper import splits
from cracktone_host.microwave.paper.classifiers import CLASSIFIERS, SVM, Setting, describe, polynomial_svm
from cracktone_host.microwave.paper.rankings import relieff
from cracktone_host.microwave.paper.scores import best_setting
from cracktone_host.microwave.paper.window import resonance_window, top_points, whole_hz
from cracktone_host.microwave.quality import assess, percent
from cracktone_host.microwave.settings import Settings
from cracktone_host.microwave.training_set import TrainingSet
from cracktone_host.microwave.validation import HeldOut, held_out_by
from cracktone_host.trained import TrainedModel

_PAPER_SETTING = {"degree": 1, "C": 0.25}


def train(sweeps: Sweeps, tone_count: int = 2, settings: Settings | None = None) -> TrainedModel:
    """Of the `settings`, the sound label and the words for what the model is valid for apply."""
    settings = settings or Settings()
    data = splits.rows_of(sweeps, settings.sound_label)
    if len(data.frequencies_hz) < tone_count:
        raise InputError(f"{tone_count} tones need sweeps of as many points, and these have {len(data.frequencies_hz)}")
    folds = splits.folds(data, np.arange(len(data)))
    setting, held_out = _tuned(data, folds, tone_count) if folds else (_PAPER_SETTING, None)
    at_tones = data.at(_tones(data, tone_count))
    quality = assess(
        data,
        replace(settings, tone_count=tone_count),
        {tone_count: whole_hz(at_tones.frequencies_hz)},
        {tone_count: held_out} if held_out else {},
        estimates={},
        has_groups=sweeps.groups is not None,
    )
    if held_out:  # two tones chosen together may well suffice
        quality["summary"] = quality["capability"][0] = quality["summary"].replace("Weak: ", "Weak: ReliefF's top ")
    quality["svm"] = setting
    if held_out:
        bare = percent(quality["validation"]["nearest_accuracy"])
        quality["limits"].append(
            f"The SVM ({describe(setting)}) was tuned on the folds that validate it. "
            f"Bare, as in the paper, where nothing is called unknown, it got {bare} right."
        )
    quality["limits"].append("The paper's recipe takes no account of lift-off: a lifted probe can read as sound.")
    return trained_model(at_tones, complete_tables(_classifier(at_tones, setting)), "paper", quality, {})


def _classifier(at_tones: TrainingSet, setting: Setting) -> Classifier:
    return with_sound_region(fitted_svm(at_tones, setting), at_tones)


def fitted_svm(at_tones: TrainingSet, setting: Setting) -> Pipeline:
    labels = np.array(at_tones.classes)[at_tones.targets]
    return make_pipeline(MinMaxScaler(), polynomial_svm(setting)).fit(at_tones.levels_db, labels)


def _tones(data: TrainingSet, count: int) -> Integers:
    window = resonance_window(data.levels_db)
    return np.sort(top_points(relieff(data.levels_db[:, window], data.targets), window, count))


def _try_settings(data: TrainingSet, tone_count: int, split: splits.Split) -> tuple[Integers, Integers]:
    known, svm = data.take(split[0]), CLASSIFIERS[SVM]
    tones = _tones(known, tone_count)
    new_db = data.levels_db[split[1]][:, tones]
    return tones, svm.predict(svm.grid(tone_count), known.levels_db[:, tones], known.targets, new_db)


def _tuned(data: TrainingSet, folds: list[splits.Split], tone_count: int) -> tuple[Setting, HeldOut]:
    """The bare SVM's best setting, and what a whole model with it says of the rows that each fold held out."""
    results = parallel_map(partial(_try_settings, data, tone_count), folds, "Tuning", threads=True)
    fold_tones, tried = zip(*results, strict=True)
    setting = CLASSIFIERS[SVM].grid(tone_count)[best_setting([data.targets[held] for _, held in folds], tried)]
    fits = [
        (tones, _classifier(data.take(known).at(tones), setting))
        for (known, _), tones in zip(folds, fold_tones, strict=True)
    ]
    return setting, held_out_by(data, [held for _, held in folds], fits)
