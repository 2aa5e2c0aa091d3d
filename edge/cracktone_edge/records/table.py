# ruff: noqa  # SHIM: the whole file
from cracktone_edge.records.export import ReadingColumns, gap_text  # noqa: F401
from cracktone_edge.spreadsheet import Column, csv_lines, csv_text


def cell(value):  # type: ignore
    return csv_text([[value, ""]])[:-2]


def lines(columns):  # type: ignore
    rows = len(columns[0].values)
    return csv_lines(
        [c if isinstance(c, Column) else Column("%s", [v for _, v in zip(range(rows), c)]) for c in columns]
    )
