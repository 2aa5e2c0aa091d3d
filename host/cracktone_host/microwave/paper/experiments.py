"""Every ranking with every classifier, and our default, on each split. Nothing is fitted outside its split."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cracktone_edge.arrays import Floats, Integers
from cracktone_edge.errors import InputError
from cracktone_edge.model import UNKNOWN, Document
from cracktone_edge.parallel import parallel_map
from cracktone_host.microwave import training
from cracktone_host.microwave.paper import rankings
from cracktone_host.microwave.paper.classifiers import CLASSIFIERS
from cracktone_host.microwave.paper.splits import Split, as_sweeps
from cracktone_host.microwave.paper.window import resonance_window, top_points
from cracktone_host.microwave.training_set import TrainingSet, tone_columns

DEFAULT = "default"


class Contender(NamedTuple):
    ranking: str
    tone_count: int
    classifier: str
    """Our default is its own ranking and classifier."""


@dataclass(frozen=True)
class Ranked:
    window: slice
    weights: dict[str, Floats]

    def top(self, ranking: str, count: int) -> Integers:
        return top_points(self.weights[ranking], self.window, count)


@dataclass(frozen=True)
class DefaultFit:
    document: Document
    predictions: Integers


@dataclass(frozen=True)
class Outcome:
    """Of one split."""

    ranked: Ranked
    predictions: dict[Contender, Integers]
    """(settings, tested rows). The number of classes stands for `unknown`."""
    default_documents: dict[int, Document]
    """By number of tones."""
    refusals: list[str]
    """Why our default could not be trained, where it could not."""


def run(data: TrainingSet, splits: Sequence[Split], tone_counts: Sequence[int]) -> list[Outcome]:
    ranked = list(parallel_map(partial(_rank, data), [known for known, _ in splits], "Ranking", threads=True))
    # Rankings often agree, and then share one job.
    jobs: dict[tuple[object, ...], Callable[[], Any]] = {}
    for count in tone_counts:
        for number, split in enumerate(splits):
            jobs[number, count] = partial(_fit_default, data, split, count)
            for ranking in rankings.RANKINGS:
                tones = sorted(ranked[number].top(ranking, count).tolist())
                jobs[number, tuple(tones)] = partial(_classify, data.at(tones), split)
    done = dict(zip(jobs, parallel_map(_call, list(jobs.values()), "Fitting"), strict=True))

    outcomes = [Outcome(ranked_here, {}, {}, []) for ranked_here in ranked]
    for number, outcome in enumerate(outcomes):
        for count in tone_counts:
            for ranking in rankings.RANKINGS:
                classified = done[number, tuple(sorted(outcome.ranked.top(ranking, count).tolist()))]
                outcome.predictions.update({Contender(ranking, count, name): classified[name] for name in CLASSIFIERS})
            if isinstance(fit := done[number, count], DefaultFit):
                outcome.predictions[Contender(DEFAULT, count, DEFAULT)] = fit.predictions
                outcome.default_documents[count] = fit.document
            else:
                outcome.refusals.append(fit)
    return outcomes


def _call(job: Callable[[], Any]) -> Any:
    return job()


def _rank(data: TrainingSet, rows: Integers) -> Ranked:
    levels_db = data.levels_db[rows]
    window = resonance_window(levels_db)
    return Ranked(window, rankings.weights(levels_db[:, window], data.targets[rows]))


def _classify(at_tones: TrainingSet, split: Split) -> dict[str, Integers]:
    known, new_db = at_tones.take(split[0]), at_tones.levels_db[split[1]]
    return {
        name: classifier.predict(classifier.grid(new_db.shape[1]), known.levels_db, known.targets, new_db)
        for name, classifier in CLASSIFIERS.items()
    }


def _fit_default(data: TrainingSet, split: Split, tone_count: int) -> DefaultFit | str:
    sound_label = data.classes[data.sound] if data.sound >= 0 else None
    settings = training.Settings(tone_count=tone_count, sound_label=sound_label, validate=False)
    try:
        model = training.train(as_sweeps(data.take(split[0])), settings).model
    except InputError as error:
        return str(error)
    tones = tone_columns(data.frequencies_hz, model.document["input"]["tones_hz"])
    names = [*data.classes, UNKNOWN]
    labels = model.predict(data.levels_db[split[1]][:, tones])
    return DefaultFit(model.document, np.array([[names.index(label) for label in labels]]))
