"""`ae features`: the usual features of a stream of hits, as CSV."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from types import SimpleNamespace

import numpy as np

from cracktone_edge.acoustic.hit_table import HitTable
from cracktone_edge.arrays import Texts
from cracktone_edge.spreadsheet import csv_text, guard


def csv_chunks(batches: Iterable[tuple[HitTable, Texts | None, Texts | None]], columns: Sequence[str]) -> Iterator[str]:
    """One piece of text for each batch of (table, labels, origins), with the features that `columns` names.

    The header comes with the first piece, so a file that cannot be read prints nothing.
    """
    header = csv_text([[*columns, "time_s", "channel", "fault", "label", "source"]])
    for table, labels, origins in batches:
        yield header + "".join(map(str.__add__, _numbers(table, columns), _texts(table, labels, origins)))
        header = ""


def _numbers(table: HitTable, columns: Sequence[str]) -> list[str]:
    """One format for a whole row takes a third of the time of one for each cell."""
    unknown = np.full(len(table), np.nan)
    values = [*(table.features.get(name, unknown) for name in columns), table.times_s, table.channels]
    form = "%.7g," * len(columns) + "%.7f,%d,"
    return [(form % row).replace("nan", "") for row in zip(*(column.tolist() for column in values), strict=True)]


def _texts(table: HitTable, labels: Texts | None, origins: Texts | None) -> list[str]:
    known = [[""] * len(table) if texts is None else map(guard, texts.tolist()) for texts in (labels, origins)]
    lines: list[str] = []
    writer = csv.writer(SimpleNamespace(write=lines.append), lineterminator="\n")
    writer.writerows(zip(table.flags.tolist(), *known, strict=True))
    return lines
