"""Everything that a report says of a test, before it is drawn or written."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cracktone_edge.acoustic.hit_table import HitTable
from cracktone_edge.readers.options import ReadOptions
from cracktone_edge.spreadsheet import csv_text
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
        forms = [
            "%s" if values.dtype == object else "%d" if values.dtype.kind in "iu" else "%.7g"
            for values in columns.values()
        ]
        forms[0] = "%.7f"
        forms = ["%.10g" if name in self.table.parametrics else form for name, form in zip(columns, forms, strict=True)]
        for start in range(0, len(self.table), _CSV_ROWS_AT_ONCE):
            yield _csv_rows([values[start : start + _CSV_ROWS_AT_ONCE] for values in columns.values()], forms)


def _csv_rows(columns: Sequence[NDArray[Any]], forms: Sequence[str]) -> str:
    """One format for a whole row takes a third of the time of one for each cell."""
    cells, row_forms = [], []
    for values, form in zip(columns, forms, strict=True):
        column = values.tolist()
        if values.dtype == object:
            written = {text: csv_text([[text]]).removesuffix("\n") if text else "" for text in set(column)}
            column = list(map(written.__getitem__, column))
        elif values.dtype.kind == "f" and np.isnan(values).any():
            column, form = [form % value if value == value else "" for value in column], "%s"
        cells.append(column)
        row_forms.append(form)
    return "".join(map((",".join(row_forms) + "\n").__mod__, zip(*cells, strict=True)))
