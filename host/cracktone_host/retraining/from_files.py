"""Retraining from records files and data files, for either instrument."""

from collections.abc import Sequence
from pathlib import Path

from cracktone_edge.acoustic.alignment import model_window
from cracktone_edge.acoustic.model import AcousticModel
from cracktone_edge.errors import InputError
from cracktone_edge.microwave.model import MicrowaveModel
from cracktone_edge.readers import ReadOptions, read_hits, read_sweeps
from cracktone_edge.records import Records
from cracktone_host.acoustic.preparation import MAX_TRAINING_HITS
from cracktone_host.retraining import acoustic_cases, microwave_cases
from cracktone_host.retraining.acoustic import AcousticTrainer
from cracktone_host.retraining.microwave import MicrowaveTrainer
from cracktone_host.retraining.procedure import Outcome, retrain


def retrain_microwave(
    active: MicrowaveModel,
    records: Records,
    data: Sequence[Path],
    frozen: Sequence[Path],
    options: ReadOptions,
    move_tones: bool,
) -> Outcome:
    original = read_sweeps(data, options)
    trainer = MicrowaveTrainer(active, original, move_tones)
    notches = microwave_cases.frozen_notches(
        read_sweeps(frozen, options) if frozen else original, active, trainer.grid_hz
    )
    if frozen and not notches:
        raise InputError(f"{frozen[0]}: has no sweeps of flaws, so it cannot be the frozen set")
    return retrain(trainer, microwave_cases.confirmed_cases(records, active, trainer.grid_hz), notches)


def retrain_acoustic(
    active: AcousticModel,
    records: Records,
    data: Sequence[Path],
    frozen: Sequence[Path],
    options: ReadOptions,
    clusters: int | None,
) -> Outcome:
    window = model_window(active)
    original = read_hits(data, options, window=window, limit=MAX_TRAINING_HITS)
    trainer = AcousticTrainer(active, original, clusters)
    reference = read_hits(frozen, options, window=window, limit=MAX_TRAINING_HITS) if frozen else original
    sources = acoustic_cases.frozen_sources(reference, active)
    if frozen and not sources:
        raise InputError(f"{frozen[0]}: has no hits labelled with the model's sources, so it cannot be the frozen set")
    return retrain(trainer, acoustic_cases.confirmed_cases(records, active), sources)
