"""What one file, or one folder, was understood to hold."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.acoustic.screening import recorder_flags
from cracktone_edge.arrays import Texts
from cracktone_edge.microwave.sweeps import Sweeps
from cracktone_edge.readers import grids
from cracktone_edge.readers.formats import HIT_LIST, LOAD_LOG, SWEEPS, first_format
from cracktone_edge.readers.hit_sets import hit_batches
from cracktone_edge.readers.options import ReadOptions
from cracktone_edge.readers.recorded_test import read_test
from cracktone_edge.readers.request import NoWaveformsError, Request
from cracktone_edge.readers.sweep_sets import sweep_batches

_EXAMPLE_SWEEPS = 200
_EXAMPLE_HITS = 6


@dataclass
class Summary:
    facts: dict[str, Any]
    """As `inspect --json` prints them."""
    sweeps: list[Sweeps] = field(default_factory=list)
    hits: list[Hits] = field(default_factory=list)
    """The first few, to plot."""


def summarise(path: Path, options: ReadOptions) -> Summary:
    request = Request(options, alone=not path.is_dir())
    found = first_format(path, request)
    summary = Summary({"kind": found.kind, "format": "folder" if path.is_dir() else found.name})
    add = {SWEEPS: _add_sweeps, HIT_LIST: _add_hit_list, LOAD_LOG: _add_load_log}.get(found.kind, _add_hits)
    try:
        add(summary, path, request)
    except NoWaveformsError as error:
        if path.is_dir() or path.suffix.lower() == ".tradb":
            raise
        _add_hit_list(summary, path, request)
        request.reporter.notice(str(error))
    return summary


def _add_hit_list(summary: Summary, path: Path, request: Request) -> None:
    table = read_test(path, request.options).table
    times_s = table.times_s[np.isfinite(table.times_s)]
    summary.facts |= {
        "kind": HIT_LIST,
        "count": len(table),
        "channels": np.unique(table.channels).tolist(),
        "times_s": [float(times_s[0]), float(times_s[-1])] if len(times_s) else [],
        "features": [name for name, values in table.features.items() if np.isfinite(values).any()],
        "parametrics": list(table.parametrics),
    }


def _add_load_log(summary: Summary, path: Path, _request: Request) -> None:
    from cracktone_edge.readers.load_log import read_load_log

    log = read_load_log(path)
    summary.facts |= {
        "count": len(log.times_s),
        "times_s": [float(log.times_s[0]), float(log.times_s[-1])],
        "column": log.title,
        "unit": log.unit,
        "highest": float(log.values.max()),
    }


def _count(names: Counter[str], texts: Texts | None) -> None:
    names.update(() if texts is None else filter(None, texts.tolist()))


def _add_sweeps(summary: Summary, path: Path, request: Request) -> None:
    count, same_grid, columns = 0, True, set[str]()
    labels, groups = Counter[str](), Counter[str]()
    for sweeps in sweep_batches(path, request):
        if count < _EXAMPLE_SWEEPS:
            summary.sweeps.append(sweeps.take(slice(_EXAMPLE_SWEEPS - count)))
        count += len(sweeps)
        same_grid &= grids.same_grid(summary.sweeps[0].frequencies_hz, sweeps.frequencies_hz)
        columns.update(sweeps.columns)
        _count(labels, sweeps.labels)
        _count(groups, sweeps.groups)
    first = summary.sweeps[0]
    summary.facts |= {
        "count": count,
        "points": len(first.frequencies_hz),
        "start_hz": float(first.frequencies_hz[0]),
        "stop_hz": float(first.frequencies_hz[-1]),
        "first_db": float(first.levels_db[0, 0]),
        "same_grid": same_grid,
        "labels": dict(sorted(labels.items())),
        "groups": len(groups),
        "columns": sorted(columns),
    }


def _add_hits(summary: Summary, path: Path, request: Request) -> None:
    count, channels, windows, labels = 0, set[int](), set(), Counter[str]()
    flags = Counter[str]()
    for hits in hit_batches(path, request):
        if count < _EXAMPLE_HITS:
            summary.hits.append(hits.take(np.arange(min(len(hits), _EXAMPLE_HITS - count))))
        count += len(hits)
        channels.update(() if hits.channels is None else hits.channels.tolist())
        windows.add(hits.window)
        _count(labels, hits.labels)
        _count(flags, recorder_flags(hits))
    peak_v = float(abs(summary.hits[0].waveforms_v[0]).max())
    summary.facts |= {
        "count": count,
        "channels": sorted(channels),
        "sample_rates_hz": sorted({window.sample_rate_hz for window in windows}),
        "first_peak_v": peak_v if np.isfinite(peak_v) else None,
        "lengths": sorted({window.samples for window in windows}),
        "pretrigger_samples": sorted(
            {each.pretrigger_samples for each in windows if each.pretrigger_samples is not None}
        ),
        "flags": dict(sorted(flags.items())),
        "labels": dict(sorted(labels.items())),
    }
