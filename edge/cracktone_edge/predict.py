"""From data files to a model's verdicts, a batch at a time, as `cracktone predict` prints them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

import numpy as np

from cracktone_edge.acoustic.alignment import judge_fitted, model_window
from cracktone_edge.model import Model, Verdicts
from cracktone_edge.readers import stream_hits, stream_sweeps
from cracktone_edge.readers.folders import Paths
from cracktone_edge.readers.options import DEFAULTS, ReadOptions
from cracktone_edge.spreadsheet import Column, constant_column, csv_lines, csv_text, number_column, text_column

if TYPE_CHECKING:
    from cracktone_edge.microwave.model import MicrowaveModel


def verdict_csv(model: Model, paths: Paths, options: ReadOptions = DEFAULTS) -> Iterator[str]:
    """Yield the pieces of a CSV table with a verdict for each sweep or hit, in input order.

    The header comes with the first rows, so a file that cannot be read raises InputError before any text is given.
    """
    judge = _judge_sweeps if model.kind == "microwave" else _judge_hits
    for index, (verdicts, origin_columns) in enumerate(judge(model, paths, options)):
        texts = {"label": verdicts.labels, "nearest": verdicts.nearest, "reason": verdicts.reasons}
        columns = {name: text_column(values) for name, values in texts.items()}
        columns |= {name: number_column(values, "%.3f") for name, values in verdicts.estimates.items()}
        columns |= origin_columns
        yield ("" if index else csv_text([list(columns)])) + csv_lines(list(columns.values()))


def _judge_sweeps(model: Model, paths: Paths, options: ReadOptions) -> Iterator[tuple[Verdicts, dict[str, Column]]]:
    tones = cast("MicrowaveModel", model).tones
    for sweeps in stream_sweeps(paths, tones.frequencies_hz, options, max_gap_hz=tones.max_gap_hz):
        yield model.judge(sweeps), {"source": text_column(np.asarray(sweeps.origins))}


def _judge_hits(model: Model, paths: Paths, options: ReadOptions) -> Iterator[tuple[Verdicts, dict[str, Column]]]:
    """The readers fit the hits to the model, since only they know how to cut a continuous recording for it."""
    for hits in stream_hits(paths, options, window=model_window(model)):
        columns = {
            "channel": number_column(np.asarray(hits.channels), "%d"),
            "time_s": constant_column("") if hits.times_s is None else number_column(hits.times_s, "%.7f"),
            "source": text_column(np.asarray(hits.origins)),
        }
        yield judge_fitted(model, hits), columns
