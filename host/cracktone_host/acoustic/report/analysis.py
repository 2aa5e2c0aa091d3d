"""Everything that a report says of a test, before it is drawn or written."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cracktone_edge.acoustic.hit_table import HitTable
from cracktone_edge.readers.options import ReadOptions
from cracktone_edge.spreadsheet import csv_lines, csv_text, number_column, text_column
from cracktone_host.acoustic.report.labelling import Labelling
from cracktone_host.acoustic.report.load import LoadFinding

_CSV_ROWS_AT_ONCE = 2**13


@dataclass(frozen=True)
class Analysis:
    """The hits of a test, with the cluster and the load of each."""

    paths: Sequence[Path]
    options: ReadOptions
    table: HitTable
    """The hits that the filters kept, in order of time."""
    hits_read: int
    """How many there were before the filters."""
    reading_notes: Sequence[str]
    labelling: Labelling
    load: LoadFinding
    load_path: Path | None
    model_path: Path | None

    def columns(self) -> dict[str, NDArray[Any]]:
        """The columns of `hits.csv`, under their titles. `pandas.DataFrame` takes this as it is."""
        table, load = self.table, self.load.load
        columns: dict[str, NDArray[Any]] = {
            "time_s": table.times_s,
            "channel": table.channels,
            "event": table.events,
            "label": self.labelling.labels,
            **table.features,
        }
        last: dict[str, NDArray[Any]] = {}
        if load is not None and self.load_path is not None:
            unit = "".join(filter(str.isalnum, load.unit.lower()))
            last["load_" + unit if unit else "load"] = load.at_hits
        last |= {"nearest": self.labelling.nearest, "reason": self.labelling.reasons}
        last["hit"] = np.arange(1, len(table) + 1)
        for name, values in table.parametrics.items():
            columns[f"parametric_{name}" if name in columns or name in last else name] = values
        return columns | last

    def csv_chunks(self) -> Iterator[str]:
        """`hits.csv`, in pieces. A value that is not known is an empty cell."""
        columns = self.columns()
        yield csv_text([list(columns)])
        forms = dict.fromkeys(columns, "%.7g") | dict.fromkeys(self.table.parametrics, "%.10g")
        forms |= {"time_s": "%.7f", "channel": "%d", "event": "%d", "hit": "%d"}
        for start in range(0, len(self.table), _CSV_ROWS_AT_ONCE):
            parts = [(values[start : start + _CSV_ROWS_AT_ONCE], forms[name]) for name, values in columns.items()]
            yield csv_lines([text_column(v) if v.dtype == object else number_column(v, form) for v, form in parts])
