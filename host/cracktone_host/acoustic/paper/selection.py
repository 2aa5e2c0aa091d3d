"""Which hits a study takes, and which label it compares the others with."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.arrays import Integers, evenly
from cracktone_edge.errors import InputError
from cracktone_host.acoustic.preparation import usable_hits, without_self_tests

PAPER_HITS_PER_LABEL = 75
DEFAULT_HITS_PER_LABEL = 250
MAX_HITS_PER_LABEL = 1000
MIN_HITS_PER_LABEL = 5
MAX_LABELS = 30
_PAPER_REFERENCE = "20"


@dataclass(frozen=True)
class Selection:
    """The hits that a study with labels uses."""

    hits: Hits
    rows_of: dict[str, Integers]
    """Each label's rows of `hits`, in the order of the labels: by value if all are numbers."""
    reference: str
    as_in_paper: bool
    """The labels are the paper's angles, so a sample is a label's first hits. Otherwise it is spread evenly."""
    notes: tuple[str, ...]

    @property
    def others(self) -> list[str]:
        return [label for label in self.rows_of if label != self.reference]

    def rows(self, labels: Sequence[str], per_label: int = MAX_HITS_PER_LABEL) -> tuple[Integers, Integers]:
        """At most `per_label` rows of each of these labels, and for each row the index of its label in `labels`."""
        parts = [_some(self.rows_of[label], per_label, self.as_in_paper) for label in labels]
        return np.concatenate(parts), np.repeat(np.arange(len(parts)), [len(part) for part in parts])


def numbers(labels: Sequence[str]) -> list[float] | None:
    """The labels' values, such as angles, if every label is a number."""
    try:
        values = [float(label) for label in labels]
    except ValueError:
        return None
    return values if all(map(math.isfinite, values)) else None


def _some(rows: Integers, count: int, first: bool) -> Integers:
    return rows[:count] if first else rows[evenly(len(rows), count)]


def select(hits: Hits, reference: str | None = None, hits_per_label: int | None = None) -> Selection:
    """Choose the hits and the reference label. `study` describes the arguments and the errors."""
    if hits_per_label is not None and not MIN_HITS_PER_LABEL <= hits_per_label <= MAX_HITS_PER_LABEL:
        raise InputError(f"a study takes from {MIN_HITS_PER_LABEL} to {MAX_HITS_PER_LABEL} hits of each label")
    usable = usable_hits(without_self_tests(hits))
    if usable.labels is None:
        raise InputError(
            "a study scores clusters against labels, and these hits have none; "
            'put them in one subfolder per label, give the archive a "labels" array, or use study_without_labels'
        )
    names: list[str] = np.unique(usable.labels).tolist()
    if len(names) > MAX_LABELS:
        raise InputError(f"the hits have {len(names)} different labels, and a study compares at most {MAX_LABELS}")
    numeric = numbers(names) is not None
    rows_of = {name: np.flatnonzero(usable.labels == name) for name in (sorted(names, key=float) if numeric else names)}
    notes = [
        f'The label "{name}" is left out: it has {len(rows_of.pop(name))} usable hits and needs {MIN_HITS_PER_LABEL}.'
        for name in names
        if len(rows_of[name]) < MIN_HITS_PER_LABEL
    ]
    if len(rows_of) < 2:
        found = ", ".join(f'"{name}": {(usable.labels == name).sum()}' for name in names)
        raise InputError(f"a study needs two labels with {MIN_HITS_PER_LABEL} usable hits each; there are {found}")

    as_in_paper = numeric and _PAPER_REFERENCE in rows_of
    if reference is None:
        reference = _PAPER_REFERENCE if as_in_paper else next(iter(rows_of))
    matches = [name for name in rows_of if name.casefold() == reference.strip().casefold()]
    if reference not in rows_of and len(matches) != 1:
        raise InputError(f'the reference "{reference}" is not one of the labels: {", ".join(rows_of)}')
    count = hits_per_label or (PAPER_HITS_PER_LABEL if as_in_paper else DEFAULT_HITS_PER_LABEL)
    if any(len(rows) > count for rows in rows_of.values()):
        which = f"first {count} hits of each label" if as_in_paper else f"{count} hits of each label, evenly spread"
        notes.append(f"The study takes {'the' if as_in_paper else 'at most'} {which}.")
    parts = {name: _some(rows, count, as_in_paper) for name, rows in rows_of.items()}
    chosen = np.sort(np.concatenate(list(parts.values())))
    return Selection(
        usable.take(chosen),
        {name: np.searchsorted(chosen, rows) for name, rows in parts.items()},
        reference if reference in rows_of else matches[0],
        as_in_paper,
        tuple(notes),
    )
