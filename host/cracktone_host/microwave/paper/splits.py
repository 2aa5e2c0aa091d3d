"""The rows that the paper's recipe works on, its ten folds and its held-out quarter."""

import logging
from dataclasses import replace

import numpy as np

from cracktone_edge.arrays import Integers
from cracktone_edge.errors import InputError
from cracktone_edge.microwave.estimates import DEPTH, STANDOFF
from cracktone_edge.microwave.sweeps import Sweeps
from cracktone_host.microwave.folds import grouped_folds
from cracktone_host.microwave.training_set import LIFTED, TrainingSet, training_set

FOLDS = 10
# An SVM's cost grows faster than the square of its rows.
MAX_SWEEPS = 2000

Split = tuple[Integers, Integers]
"""The rows to fit on, and the rows to test on."""

logger = logging.getLogger(__name__)


def rows_of(sweeps: Sweeps, sound_label: str | None = None) -> TrainingSet:
    """As in the paper, each row stands alone unless the data states its group."""
    data = training_set(sweeps, sound_label)
    if len(data.classes) < 2:
        raise InputError(f'every sweep is labelled "{data.classes[0]}", and the paper\'s classifiers need two labels')
    if len(data) > MAX_SWEEPS:
        sizes = np.bincount(data.targets)
        limits = np.arange(MAX_SWEEPS)
        data = data.at_most(int(limits[np.minimum(sizes, limits[:, None]).sum(axis=1) <= MAX_SWEEPS].max()))
        logger.warning("Using %d of the %d sweeps, thinning the largest labels evenly", len(data), len(sweeps))
    return data if sweeps.groups is not None else replace(data, groups=np.arange(len(data)))


def as_sweeps(data: TrainingSet) -> Sweeps:
    """With the lifted sweeps at the end."""
    added = (0, len(data.lifted_db))
    columns = {DEPTH: data.depths_mm, STANDOFF: data.standoffs_mm}
    known = {name: np.pad(mm, added, constant_values=np.nan) for name, mm in columns.items() if np.isfinite(mm).any()}
    return Sweeps(
        data.frequencies_hz,
        np.vstack([data.levels_db, data.lifted_db]),
        np.array(data.classes)[np.pad(data.targets, added)],
        np.pad(data.groups, added).astype(str),
        known | {LIFTED: np.pad(np.zeros(len(data)), added, constant_values=1)},
    )


def folds(data: TrainingSet, rows: Integers, count: int = FOLDS) -> list[Split]:
    """Stratified, with whole groups held out. There are none unless two groups can each be spared."""
    held_out = grouped_folds(data.targets[rows], data.groups[rows], count)
    return [(np.delete(rows, held), rows[held]) for held in held_out] if len(held_out) > 1 else []


def quarter(data: TrainingSet) -> Split:
    """Of four folds, the first that tests the most labels."""
    candidates = folds(data, np.arange(len(data)), 4)
    if not candidates:
        raise InputError(
            "the groups cannot be held out without taking a whole label with them; "
            "record each label in at least two groups (specimens or sittings)"
        )
    return max(candidates, key=lambda split: len(np.unique(data.targets[split[1]])))
