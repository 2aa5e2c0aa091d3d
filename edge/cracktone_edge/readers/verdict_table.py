"""A model's verdicts on files, as CSV, a batch at a time."""

import csv
import io
from collections.abc import Iterator
from typing import Any

import numpy as np

from cracktone_edge.acoustic.alignment import judge_fitted, model_window
from cracktone_edge.arrays import Floats, Texts
from cracktone_edge.errors import InputError
from cracktone_edge.model import Model, Verdicts
from cracktone_edge.readers.grids import widest_gap_hz
from cracktone_edge.readers.hit_sets import stream_hits
from cracktone_edge.readers.options import ReadOptions
from cracktone_edge.readers.sources import Paths
from cracktone_edge.readers.sweep_sets import stream_sweeps
from cracktone_edge.spreadsheet import guard

Columns = dict[str, list[Any]]


def verdict_csv(model: Model, paths: Paths, options: ReadOptions) -> Iterator[str]:
    """Pieces of one table, which has a row for each sweep or hit, in input order."""
    batches = (_of_sweeps if model.kind == "microwave" else _of_hits)(model, paths, options)
    for index, columns in enumerate(batches):
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        if index == 0:
            writer.writerow(columns)
        writer.writerows(zip(*columns.values(), strict=True))
        yield text.getvalue()


def _of_sweeps(model: Model, paths: Paths, options: ReadOptions) -> Iterator[Columns]:
    needs = model.document["input"]
    max_gap_hz = None
    if grid := needs.get("grid"):
        stated = [grid.get(name) for name in ("start_hz", "stop_hz", "points")] if isinstance(grid, dict) else None
        max_gap_hz = widest_gap_hz(*_stated("grid", stated, 3, 1e15))
    for sweeps in stream_sweeps(paths, needs["tones_hz"], options, max_gap_hz=max_gap_hz):
        yield _verdict_columns(model.judge(sweeps.levels_db)) | {"source": _texts(sweeps.origins)}


def _of_hits(model: Model, paths: Paths, options: ReadOptions) -> Iterator[Columns]:
    for hits in stream_hits(paths, options, window=model_window(model)):
        assert hits.channels is not None
        yield _verdict_columns(judge_fitted(model, hits)) | {
            "channel": hits.channels.tolist(),
            "time_s": [""] * len(hits) if hits.times_s is None else _numbers(hits.times_s, 7),
            "source": _texts(hits.origins),
        }


def _stated(name: str, values: object, count: int, most: float) -> list[float]:
    """Numbers of the input contract that no engine reads, and so none has checked."""
    if isinstance(values, list) and len(values) == count:
        numbers = [value for value in values if isinstance(value, int | float) and 0 <= value <= most]
        if len(numbers) == count:
            return numbers
    raise InputError(f'the model is damaged: its "{name}" is out of range; copy or train it again')


def _verdict_columns(verdicts: Verdicts) -> Columns:
    columns = {
        "label": _texts(verdicts.labels),
        "nearest": _texts(verdicts.nearest),
        "reason": _texts(verdicts.reasons),
    }
    return columns | {name: _numbers(values, 3) for name, values in verdicts.estimates.items()}


def _texts(values: Texts | None) -> list[str]:
    assert values is not None
    texts: list[str] = values.tolist()
    needs_guard = any(guard(f"{first}=") != f"{first}=" for first in set(values.astype("U1").tolist()) - {""})
    return list(map(guard, texts)) if needs_guard else texts


def _numbers(values: Floats, decimals: int) -> list[str]:
    """NaN is an empty cell."""
    texts = list(map(f"%.{decimals}f".__mod__, values.tolist()))
    for row in np.flatnonzero(~np.isfinite(values)).tolist():
        texts[row] = ""
    return texts
