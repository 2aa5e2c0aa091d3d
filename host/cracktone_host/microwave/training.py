"""The default training: choose the tones, fit the classifier, and find out how far it can be trusted."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
from threadpoolctl import ThreadpoolController

from cracktone_edge.arrays import Integers
from cracktone_edge.errors import InputError
from cracktone_edge.microwave.model import MicrowaveModel
from cracktone_edge.microwave.sweeps import Sweeps
from cracktone_edge.microwave.tables import MAX_TONES
from cracktone_edge.model import Document, Provenance
from cracktone_edge.readers import read_sweeps
from cracktone_edge.readers.options import DEFAULTS, ReadOptions
from cracktone_edge.readers.sources import Paths
from cracktone_host.microwave.assembly import Classifier, complete_tables, trained_model
from cracktone_host.microwave.quality import assess, with_lift_off
from cracktone_host.microwave.settings import Settings
from cracktone_host.microwave.sound_curve import positions_of
from cracktone_host.microwave.svm import fit_classifier
from cracktone_host.microwave.threats import threats_in
from cracktone_host.microwave.tone_search import choose_tones
from cracktone_host.microwave.training_set import (
    LIFTED,
    TrainingSet,
    is_lifted,
    is_simulated,
    tone_columns,
    training_set,
    within_band,
)
from cracktone_host.microwave.validation import HeldOut, cross_validate
from cracktone_host.trained import TrainedModel

__all__ = ["Settings", "train"]
_THREAD_POOLS = ThreadpoolController()


def train_microwave(
    data: Sweeps | Paths,
    output: str | PathLike[str] | None = None,
    settings: Settings | None = None,
    *,
    method: str = "default",
    simulated: bool = False,
    options: ReadOptions = DEFAULTS,
) -> TrainedModel:
    """Do what `cracktone mw train` does: read the sweeps, train and validate a model, and save it.

    Args:
        data: Labelled `Sweeps`, or the files and folders to read them from.
        output: The model folder to write. With None, nothing is written.
        settings: The tones, the instrument's noise and the other choices.
        method: "default", or "paper" for the paper's recipe.
        simulated: The sweeps are simulated. The model then says so wherever its figures appear.
        options: How to read the files.

    Raises:
        InputError: The sweeps cannot be read or cannot train a model, or the settings do not suit the method.
    """
    settings = settings or Settings()
    if method not in ("default", "paper"):
        raise InputError(f'there is no method "{method}"; choose from default, paper')
    provenance: Provenance = {}
    paths = [data] if isinstance(data, str | PathLike) else data
    if isinstance(paths, list | tuple) and all(isinstance(path, str | PathLike) for path in paths):
        provenance["data"] = [Path(path).name for path in paths[:20]]
        data = read_sweeps(paths, options)
    if simulated:
        provenance["simulated"] = True
    sweeps = _required(data)
    trained = (_train_by_the_paper if method == "paper" else train)(sweeps, settings, provenance)
    if output is not None:
        trained.save(output)
    return trained


def _required(sweeps: object) -> Sweeps:
    if not isinstance(sweeps, Sweeps):
        raise InputError(
            f"training takes Sweeps, and got {type(sweeps).__name__}; pass Sweeps(frequencies_hz, levels_db, labels), "
            "or fit arrays with cracktone.ToneClassifier"
        )
    return sweeps


def _train_by_the_paper(sweeps: Sweeps, settings: Settings, provenance: Provenance) -> TrainedModel:
    from cracktone_host.microwave.paper import recipe  # the default method does not need its libraries

    if settings.tones_hz is not None or settings.reader != Settings().reader:
        raise InputError("the paper's recipe ranks the tones itself, so it takes no list of tones, noise or drift")
    trained = recipe.train(within_band(sweeps, settings.band_hz), settings.tone_count, settings=settings)
    return with_origin(trained, sweeps, provenance)


def train(
    sweeps: Sweeps, settings: Settings | None = None, provenance: Mapping[str, object] | None = None
) -> TrainedModel:
    # The matrices are small, so BLAS's threads cost more than they save; the folds use the cores instead.
    with _THREAD_POOLS.limit(limits=1, user_api="blas"):
        return _train(_required(sweeps), settings or Settings(), provenance or {})


def _train(sweeps: Sweeps, settings: Settings, provenance: Mapping[str, object]) -> TrainedModel:
    data = training_set(within_band(sweeps, settings.band_hz), settings.sound_label)
    given = _given_columns(data, settings)
    if given is not None:
        settings = replace(settings, tone_count=len(given))
    count = settings.tone_count
    every_count = settings.validate and given is None
    counts = list(range(1, min(MAX_TONES, len(data.frequencies_hz)) + 1)) if every_count else [count]

    search = _Search(data, settings, given, counts)
    classifier = search.classifier(count)
    tables = complete_tables(classifier)
    held_out = {}
    if settings.validate:
        held_out = cross_validate(data, partial(_fit, settings=settings, given=given, counts=counts))
    tones_hz = {n: data.at(columns).tones_hz for n, columns in search.columns.items()}
    quality = assess(data, settings, tones_hz, held_out, tables["estimates"], sweeps.groups is not None)
    quality = with_lift_off(quality, classifier)
    reader = {"noise_db": settings.noise_db, "drift_db": settings.drift_db}
    valid_for = {"unit": settings.unit, "surface": settings.surface, "flaws": settings.flaws}
    trained = trained_model(classifier.data, tables, "default", quality, {"reader": reader, "valid_for": valid_for})
    trained = with_origin(trained, sweeps, provenance)
    return replace(trained, make_card=partial(_card, trained, data, held_out.get(count)))


def with_origin(trained: TrainedModel, sweeps: Sweeps, provenance: Mapping[str, object]) -> TrainedModel:
    """With what its document should say of the whole sweeps that it came from."""
    document, grid_hz = dict(trained.document), sweeps.frequencies_hz
    labels, counts = np.unique(np.where(is_lifted(sweeps), LIFTED, np.asarray(sweeps.labels)), return_counts=True)
    facts: Document = {"sweeps": dict(zip(labels.tolist(), counts.tolist(), strict=True))}
    if is_simulated(sweeps):
        facts["simulated"] = True
    document["provenance"] = document["provenance"] | facts | dict(provenance)
    if len(grid_hz) > MAX_TONES:
        grid = {"start_hz": round(float(grid_hz[0])), "stop_hz": round(float(grid_hz[-1])), "points": len(grid_hz)}
        document["input"] = document["input"] | {"grid": grid}
    if document["provenance"].get("simulated"):
        quality = document["quality"]
        summary = f"{quality['summary']} The data is simulated."
        capability = [summary if sentence == quality["summary"] else sentence for sentence in quality["capability"]]
        document["quality"] = quality | {"summary": summary, "capability": capability}
    return replace(trained, document=document)


def _card(trained: TrainedModel, data: TrainingSet, held_out: HeldOut | None) -> str:
    from cracktone_host.microwave.card import card  # matplotlib is slow to import

    assert isinstance(trained.model, MicrowaveModel)
    return card(trained.model, data, held_out)


def _given_columns(data: TrainingSet, settings: Settings) -> Integers | None:
    """None if the tones are to be searched for."""
    points = len(data.frequencies_hz)
    if len(data.classes) == 1 and data.sound < 0:
        raise InputError(
            f'every sweep is labelled "{data.classes[0]}"; training needs a second label, or --sound if these are sound'
        )
    if settings.tones_hz is not None:
        columns = np.unique(tone_columns(data.frequencies_hz, settings.tones_hz))
        if len(columns) < len(settings.tones_hz):
            raise InputError("two of the given tones fall on the same point of the sweeps")
        return columns
    if points < settings.tone_count:
        raise InputError(f"{settings.tone_count} tones need as many frequencies, and the sweeps have {points}")
    if points == settings.tone_count:
        return np.arange(points)
    if len(data.classes) == 1:
        raise InputError(
            "sound parts alone cannot show which tones would find a flaw; "
            "give the tones, as in --tones 15.66GHz,16.5GHz, or add sweeps of flaws"
        )
    return None


class _Search:
    """What is learnt from the whole sweeps: the tones, and what fitting a classifier at them needs."""

    def __init__(self, data: TrainingSet, settings: Settings, given: Integers | None, counts: list[int]) -> None:
        sound = data.take(data.is_sound)
        self._data, self._reader = data, settings.reader
        self._positions = positions_of(sound.levels_db, sound.standoffs_mm)
        self._threats = threats_in(data, self._positions)
        self.columns = (
            choose_tones(data, self._positions, self._threats, self._reader, counts)
            if given is None
            else {len(given): given}
        )

    def classifier(self, count: int) -> Classifier:
        columns = self.columns[count]
        return fit_classifier(self._data.at(columns), self._positions, self._threats.at(columns), self._reader)


def _fit(
    data: TrainingSet, settings: Settings, given: Integers | None, counts: list[int]
) -> dict[int, tuple[Integers, Classifier]]:
    search = _Search(data, settings, given, counts)
    return {count: (columns, search.classifier(count)) for count, columns in search.columns.items()}
