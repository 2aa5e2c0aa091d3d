"""Labelled sweeps, checked and put in the form that training works on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cracktone_edge.arrays import Flags, Floats, Integers
from cracktone_edge.errors import InputError
from cracktone_edge.microwave.estimates import DEPTH, STANDOFF
from cracktone_edge.microwave.sweeps import SOUND, Sweeps
from cracktone_edge.microwave.tables import MAX_CLASSES
from cracktone_edge.model import check_classes

LIFTED = "lifted"
MIN_ROWS_PER_LABEL = 5
_MAX_LEVEL_DB = 300
_FLAW_WORDS = r"(crack|flaw|defect|notch|damage|fault)(s|ed|d|ive|y)?"
_SOUND_NAME = re.compile(
    "sound|ok|good|healthy|intact|pristine|pass|clean|"
    rf"(no|non|not|un)[ _-]?{_FLAW_WORDS}|{_FLAW_WORDS}[ _-]?(free|less)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class TrainingSet:
    frequencies_hz: Floats
    levels_db: Floats
    classes: tuple[str, ...]
    sound: int
    """The sound class, or -1."""
    targets: Integers
    groups: Integers
    """Rows with the same number never straddle a split."""
    depths_mm: Floats
    standoffs_mm: Floats
    lifted_db: Floats
    """Sweeps of the probe lifted out of range. They are of no class, and stay whichever rows are taken."""

    def __len__(self) -> int:
        return len(self.levels_db)

    @property
    def is_sound(self) -> Flags:
        return np.asarray(self.targets == self.sound)

    @property
    def tones_hz(self) -> list[int]:
        return [round(frequency_hz) for frequency_hz in self.frequencies_hz.tolist()]

    def take(self, rows: Integers | Flags) -> "TrainingSet":
        names = ("levels_db", "targets", "groups", "depths_mm", "standoffs_mm")
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def at(self, columns: Sequence[int] | Integers) -> "TrainingSet":
        names = ("frequencies_hz", "levels_db", "lifted_db")
        return replace(self, **{name: getattr(self, name)[..., columns] for name in names})

    def at_most(self, rows_per_class: int) -> "TrainingSet":
        of_class = (np.flatnonzero(self.targets == target) for target in np.unique(self.targets))
        return self.take(np.concatenate([rows[evenly(len(rows), rows_per_class)] for rows in of_class]))


def evenly(count: int, most: int) -> Integers:
    """At most so many of `count` indices, evenly spread."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def _origin(sweeps: Sweeps, row: int) -> str:
    return f"sweep {row + 1}" if sweeps.origins is None else str(sweeps.origins[row])


def is_lifted(sweeps: Sweeps) -> Flags:
    return np.asarray(sweeps.columns.get(LIFTED, np.zeros(len(sweeps))) > 0)


def is_simulated(sweeps: Sweeps) -> bool:
    return bool(np.any(sweeps.columns.get("simulated", 0) == 1))


def check_sweeps(sweeps: Sweeps) -> None:
    if not len(sweeps):
        raise InputError("there are no sweeps to train on")
    if sweeps.labels is None:
        raise InputError(
            f"{_origin(sweeps, 0)}: has no label; training needs a label column, or a subfolder for each label"
        )
    unusable = ~(np.abs(sweeps.levels_db) <= _MAX_LEVEL_DB)
    if unusable.any():
        row, column = np.argwhere(unusable)[0]
        raise InputError(
            f"{_origin(sweeps, row)}: the level at {sweeps.frequencies_hz[column]:.0f} Hz is "
            f"{sweeps.levels_db[row, column]:g}; training needs a number within {_MAX_LEVEL_DB} dB of zero"
        )
    sweeps = sweeps.take(~is_lifted(sweeps))
    if not len(sweeps):
        raise InputError(f"every sweep is marked as {LIFTED}, so there are none to train on")
    labels, first_rows, counts = np.unique(np.asarray(sweeps.labels), return_index=True, return_counts=True)
    if len(labels) > MAX_CLASSES:
        raise InputError(f"{_origin(sweeps, 0)}: the data has {len(labels)} labels, and the limit is {MAX_CLASSES}")
    for label, row, count in zip(labels.tolist(), first_rows, counts, strict=True):
        try:
            check_classes([label])
        except InputError as error:
            raise InputError(f"{_origin(sweeps, row)}: {error}") from error
        if count < MIN_ROWS_PER_LABEL:
            raise InputError(
                f'{_origin(sweeps, row)}: too few rows are labelled "{label}": {count}, '
                f"and training needs at least {MIN_ROWS_PER_LABEL} of each label"
            )


def within_band(sweeps: Sweeps, band_hz: tuple[float, float] | None) -> Sweeps:
    if band_hz is None:
        return sweeps
    frequencies_hz = sweeps.frequencies_hz
    inside = (frequencies_hz >= min(band_hz) - 1) & (frequencies_hz <= max(band_hz) + 1)
    if not inside.any():
        raise InputError(
            f"the sweeps, which span {frequencies_hz[0] / 1e9:g}-{frequencies_hz[-1] / 1e9:g} GHz, "
            f"have no point in the band {min(band_hz) / 1e9:g}-{max(band_hz) / 1e9:g} GHz"
        )
    return replace(sweeps, frequencies_hz=frequencies_hz[inside], levels_db=sweeps.levels_db[:, inside])


def tone_columns(frequencies_hz: Floats, tones_hz: Sequence[float]) -> Integers:
    """The grid point nearest to each tone."""
    steps_hz = np.diff(frequencies_hz)
    columns = np.abs(frequencies_hz - np.asarray(tones_hz, dtype=np.float64)[:, None]).argmin(axis=1)
    for tone_hz, column in zip(tones_hz, columns, strict=True):
        reach_hz = min(steps_hz.max(initial=2.0) / 2, 0.005 * frequencies_hz[column]) + 1
        if not abs(frequencies_hz[column] - tone_hz) <= reach_hz:
            raise InputError(
                f"the sweeps have no point near {tone_hz / 1e9:g} GHz; "
                f"their nearest is {frequencies_hz[column] / 1e9:g} GHz"
            )
    return np.asarray(columns)


def training_set(sweeps: Sweeps, sound_label: str | None = None) -> TrainingSet:
    """The rows come in an order of their own, so that the same sweeps give the same model however they were filed."""
    check_sweeps(sweeps)
    lifted_db = np.unique(np.asarray(sweeps.levels_db[is_lifted(sweeps)], dtype=np.float64).round(6), axis=0)
    sweeps = sweeps.take(~is_lifted(sweeps))
    names, targets = np.unique(np.asarray(sweeps.labels), return_inverse=True)
    classes = tuple(names.tolist())
    depths_mm, standoffs_mm = (_lengths_mm(sweeps, name) for name in (DEPTH, STANDOFF))
    levels_db = np.asarray(sweeps.levels_db, dtype=np.float64).round(6)
    sound = _sound_class(classes, targets, depths_mm, sound_label)
    data = TrainingSet(
        sweeps.frequencies_hz,
        levels_db,
        classes,
        sound,
        targets,
        np.arange(len(sweeps)),
        depths_mm,
        standoffs_mm,
        lifted_db,
    )
    # The last digits of a level are noise, so this order is as good as a shuffle.
    keys = np.rint(levels_db[:, evenly(levels_db.shape[1], 8)] * 1000).astype(np.int64)
    order = np.lexsort([*keys.T, keys.sum(axis=1) * 37 % 101, targets])
    return replace(data.take(order), groups=_groups(sweeps.take(order), depths_mm[order]))


def _lengths_mm(sweeps: Sweeps, name: str) -> Floats:
    lengths_mm = np.asarray(sweeps.columns.get(name, np.full(len(sweeps), np.nan)), dtype=np.float64)
    for row in np.flatnonzero((lengths_mm < 0) | (lengths_mm > 1e6))[:1]:
        raise InputError(f"{_origin(sweeps, row)}: {name} is {lengths_mm[row]:g}; leave it empty where it is not known")
    return lengths_mm


def _groups(sweeps: Sweeps, depths_mm: Floats) -> Integers:
    """Without stated groups, sweeps of one depth at one stand-off count as repeats of one flaw, and copies as one."""
    if sweeps.groups is not None:
        return np.asarray(np.unique(sweeps.groups, return_inverse=True)[1])
    geometry = [
        np.nan_to_num(sweeps.columns[name]) for name in (DEPTH, STANDOFF, "offset_mm") if name in sweeps.columns
    ]
    firsts: dict[bytes, int] = {}
    originals = [firsts.setdefault(sweep.tobytes(), row) for row, sweep in enumerate(sweeps.levels_db)]
    alone = np.where(depths_mm > 0, -1, originals)
    return np.asarray(np.unique(np.column_stack([alone, *geometry]), axis=0, return_inverse=True)[1].ravel())


def _sound_class(classes: tuple[str, ...], targets: Integers, depths_mm: Floats, sound_label: str | None) -> int:
    folded = [name.casefold() for name in classes]
    wanted = (sound_label or SOUND).strip().casefold()
    if wanted in folded:
        return folded.index(wanted)
    if sound_label:
        raise InputError(f'no sweep is labelled "{sound_label}"; the labels are {", ".join(classes)}')
    indices = range(len(classes))
    for candidates in (
        [index for index in indices if _SOUND_NAME.fullmatch(classes[index])],
        [index for index in indices if (depths_mm[targets == index] == 0).all() and (depths_mm > 0).any()],
    ):
        if len(candidates) == 1:
            return candidates[0]
    return -1
