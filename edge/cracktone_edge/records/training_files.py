"""What people have labelled, as sweep tables and hit archives that the training commands read."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.errors import InputError
from cracktone_edge.files import write_files
from cracktone_edge.microwave.sweeps import Sweeps
from cracktone_edge.model import KINDS
from cracktone_edge.readers.hit_archive import write_hit_archive
from cracktone_edge.readers.sweep_table import write_sweep_table
from cracktone_edge.records.book import Records
from cracktone_edge.records.confirmed import Confirmed
from cracktone_edge.records.items import PROBE_LIFTED
from cracktone_edge.records.runs import hits_of


def write_training_files(records: Records, folder: Path, job_id: str | None = None) -> dict[Path, int]:
    """One file for each frequency grid or hit window, and how many rows each has."""
    if folder.is_dir() and any(folder.iterdir()):
        raise InputError(
            f"{folder}: is not empty, and old files there could hold labels since corrected; give a new one"
        )
    sweeps: defaultdict[tuple[float, ...], list[Sweeps]] = defaultdict(list)
    hits: defaultdict[object, list[Hits]] = defaultdict(list)
    for part in _labelled(records, job_id):
        if isinstance(part, Sweeps):
            sweeps[tuple(part.frequencies_hz.tolist())].append(part)
        else:
            hits[part.window].append(part)
    if not sweeps and not hits:
        raise InputError(f"{records.path}: has no confirmed finding or labelled example that is not suspect")
    rows = {}
    with TemporaryDirectory() as name:
        scratch = Path(name)
        for number, (grid, tables) in enumerate(sweeps.items(), 1):
            path = scratch / f"sweeps-{number}-with-{len(grid)}-points.csv"
            write_sweep_table(path, _as_one_table(tables))
            rows[path.name] = sum(map(len, tables))
        for number, archives in enumerate(hits.values(), 1):
            path = scratch / f"hits-{number}-with-{archives[0].window.samples}-samples.npz"
            write_hit_archive(path, _as_one_archive(archives))
            rows[path.name] = sum(map(len, archives))
        write_files(folder, {name: (scratch / name).read_bytes() for name in rows})
    return {folder / name: count for name, count in rows.items()}


def _labelled(records: Records, job_id: str | None) -> Iterator[Sweeps | Hits]:
    for kind in KINDS:
        yield from map(_rows_of, records.confirmed(kind, job_id))
        yield from records.training_examples(kind, job_id)


def _rows_of(confirmed: Confirmed) -> Sweeps | Hits:
    """An indication or a missed crack counts once, by its peak. Each hit, and each reading of sound metal, counts."""
    finding, readings = confirmed.finding, confirmed.readings
    run = readings.run
    if run.kind == "microwave" and (finding.indication or finding.label != run.sound_class):
        readings = readings.take(slice(confirmed.peak, confirmed.peak + 1))
    labels, groups = np.full(len(readings), finding.label), np.full(len(readings), finding.job)
    if run.kind == "acoustic":
        return replace(hits_of(readings.raw, run.settings), labels=labels, groups=groups)
    depth_mm = 0.0 if finding.label == run.sound_class else finding.depth_mm
    columns = {} if depth_mm is None else {"depth_mm": np.full(len(readings), depth_mm)}
    if finding.label.casefold() == PROBE_LIFTED:
        columns["lifted"] = np.ones(len(readings))
    return Sweeps(np.array(run.input["tones_hz"], dtype=float), readings.levels_db, labels, groups, columns)


def _column(parts: Sequence[Sweeps | Hits], name: str) -> Any:
    return np.concatenate([getattr(part, name) for part in parts])


def _as_one_table(parts: Sequence[Sweeps]) -> Sweeps:
    columns = {
        name: np.concatenate([part.columns.get(name, np.full(len(part), np.nan)) for part in parts])
        for name in dict.fromkeys(name for part in parts for name in part.columns)
    }
    levels_db, labels, groups = (_column(parts, name) for name in ("levels_db", "labels", "groups"))
    return Sweeps(parts[0].frequencies_hz, levels_db, labels, groups, columns)


def _as_one_archive(parts: Sequence[Hits]) -> Hits:
    waveforms_v, labels, groups = (_column(parts, name) for name in ("waveforms_v", "labels", "groups"))
    return Hits(waveforms_v, parts[0].sample_rate_hz, parts[0].pretrigger_samples, labels, groups)
