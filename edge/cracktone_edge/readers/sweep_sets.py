"""Sweeps from any mix of files and folders: all at once for training, or in batches for verdicts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cracktone_edge.arrays import Texts
from cracktone_edge.errors import InputError
from cracktone_edge.microwave.sweeps import Sweeps
from cracktone_edge.readers import grids
from cracktone_edge.readers.formats import SWEEPS, opened
from cracktone_edge.readers.grids import Tones
from cracktone_edge.readers.options import DEFAULTS, ReadOptions
from cracktone_edge.readers.request import Request
from cracktone_edge.readers.sources import Paths, Source, find_sources, named
from cracktone_edge.readers.text.cells import tidy_name
from cracktone_edge.readers.workload import read_each

_BATCH_SWEEPS = 1024


def read_sweeps(paths: Paths, options: ReadOptions = DEFAULTS, *, tones_hz: Sequence[float] | None = None) -> Sweeps:
    """On one grid, with every level finite and labels in lower case."""
    parts = list(sweep_batches(paths, Request(options, None if tones_hz is None else Tones(tuple(tones_hz)))))
    for part in parts[1:]:
        if not grids.same_grid(parts[0].frequencies_hz, part.frequencies_hz):
            raise _unequal_grids(parts, part)
    sweeps = _joined(parts)
    origins = _origins(sweeps)
    labels, groups = (
        _joined_names([part.labels for part in parts], parts),
        _joined_names([part.groups for part in parts], parts),
    )
    if labels is not None and (labels == "").any():
        raise InputError(
            f"{origins[(labels == '').argmax()]}: has no label, though other sweeps do; "
            "fill in its label cell, or move the file into the subfolder of its label"
        )
    if groups is not None:  # a sweep of no stated group is a group of its own
        groups = np.where(groups == "", origins, groups) if (groups == "").any() else groups
    columns = {
        name: np.concatenate([part.columns.get(name, np.full(len(part), np.nan)) for part in parts])
        for name in dict.fromkeys(name for part in parts for name in part.columns)
    }
    return replace(sweeps, labels=labels, groups=groups, columns=columns)


def stream_sweeps(
    paths: Paths, tones_hz: Sequence[float], options: ReadOptions = DEFAULTS, *, max_gap_hz: float | None = None
) -> Iterator[Sweeps]:
    """The levels at the tones alone, in input order, without labels. A missing level is NaN."""
    waiting: list[Sweeps] = []
    count = 0
    for part in sweep_batches(paths, Request(options, Tones(tuple(tones_hz), max_gap_hz), for_verdicts=True)):
        waiting.append(part)
        count += len(part)
        if count >= _BATCH_SWEEPS:
            yield _joined(waiting)
            waiting, count = [], 0
    if waiting:
        yield _joined(waiting)


def sweep_batches(paths: Paths, request: Request) -> Iterator[Sweeps]:
    """As each file gives them."""
    is_empty = True
    for sweeps in read_each(_read_source, find_sources(paths), request):
        is_empty = False
        yield sweeps
    if is_empty:
        raise InputError(f"{named(paths)}: holds no sweeps")


def _read_source(source: Source, request: Request) -> Iterator[Sweeps]:
    with opened(source, request, SWEEPS) as (found, file):
        for sweeps in found.read(file, request):
            if sweeps.labels is None and source.label and not request.for_verdicts:
                sweeps = replace(sweeps, labels=np.full(len(sweeps), tidy_name(source.label).lower()))
            if sweeps.groups is None and source.group and not request.for_verdicts:
                sweeps = replace(sweeps, groups=np.full(len(sweeps), tidy_name(source.group).lower()))
            yield sweeps


def _origins(sweeps: Sweeps) -> Texts:
    assert sweeps.origins is not None
    return sweeps.origins


def _joined(parts: list[Sweeps]) -> Sweeps:
    if len(parts) == 1:
        return parts[0]
    levels_db = np.concatenate([part.levels_db for part in parts])
    return Sweeps(parts[0].frequencies_hz, levels_db, origins=np.concatenate([_origins(part) for part in parts]))


def _joined_names(names: list[Texts | None], parts: list[Sweeps]) -> Texts | None:
    joined = [
        name
        for texts, part in zip(names, parts, strict=True)
        for name in ([""] * len(part) if texts is None else texts.tolist())
    ]
    return np.array(joined) if any(joined) else None


def _unequal_grids(parts: list[Sweeps], other: Sweeps) -> InputError:
    """Blames whichever of the two grids fewer sweeps have."""
    usual, odd = sorted(
        (parts[0], other),
        key=lambda one: -sum(len(part) for part in parts if grids.same_grid(one.frequencies_hz, part.frequencies_hz)),
    )
    found, expected = grids.describe(odd.frequencies_hz), grids.describe(usual.frequencies_hz)
    if found == expected:
        expected += ", spaced otherwise"
    return InputError(
        f"{_origins(odd)[0]}: its frequency grid ({found}) differs from that of {_origins(usual)[0]} ({expected}); "
        "sweeps that are used together need one grid"
    )
