"""AEwin's hit list, which it calls a line listing: a row of titles such as ID, CH, RISE and AMP, then a row a hit."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cracktone_edge.acoustic.hit_table import HitTable, joined_tables, listed_table
from cracktone_edge.acoustic.screening import SELF_TEST
from cracktone_edge.arrays import Floats
from cracktone_edge.errors import InputError
from cracktone_edge.readers.request import MAX_CHANNELS, Request
from cracktone_edge.readers.text import cells
from cracktone_edge.readers.text.columns import Columns
from cracktone_edge.readers.text.file import Block, TextFile
from cracktone_edge.readers.text.titles import HitListTitles, hit_list_titles

V2S_PER_ATTOJOULE = 1e-14
"""AEwin gives energy as if the sensor drove 10 kΩ."""
FEATURES = {
    "amp": ("amplitude_db", 1.0),
    "duration": ("duration_us", 1.0),
    "rise": ("rise-time_us", 1.0),
    "coun": ("counts", 1.0),
    "abs-energy": ("energy_v2s", V2S_PER_ATTOJOULE),
    "thr": ("instrument_threshold_db", 1.0),
    "pcnts": ("instrument_counts-to-peak", 1.0),
    "ener": ("instrument_energy-counts", 1.0),
    "asl": ("instrument_average-signal-level_db", 1.0),
    "a-frq": ("instrument_average-frequency_hz", 1e3),
    "frq-c": ("instrument_frequency-centroid_hz", 1e3),
    "p-frq": ("instrument_peak-frequency_hz", 1e3),
}
"""By AEwin's title: the feature's name here, and the factor to its unit."""

_SECONDS = {"ssssssss.mmmuuun": 1, "time": 1, "ddd": 86400, "dd": 86400, "hh": 3600, "mm": 60, "ss.mmmuuun": 1}
_SELF_TEST_ID = 10
_LARGEST_VALUE = 1e30
_PARAMETRIC = re.compile(r"para\d+")


class _Layout(NamedTuple):
    titles: list[str]
    """Of the columns that are read."""
    columns: Columns
    row: re.Pattern[str]
    """Matches a line that is a hit."""
    has_message_ids: bool


def read_list(file: TextFile, request: Request) -> HitTable:
    """The hits in the order of the file. Channels are 0 and times are NaN where the list has no such column."""
    found = hit_list_titles(file)
    assert found is not None
    layout = _layout(file, found)
    tables = [_table(file, layout, rows) for rows in _rows(file, layout, request)]
    if not tables:
        raise InputError(f"{file.path}: is an AEwin hit list, but lists no hits")
    return joined_tables(tables)


def _layout(file: TextFile, found: HitListTitles) -> _Layout:
    """The first column, ID, says what kind of message a line is. Lines of other kinds lie between the hits."""
    titles = [part for title in found.titles for part in title.split(":")]
    if repeated := [title for title in titles if titles.count(title) > 1 and title in (*FEATURES, *_SECONDS)]:
        raise file.error(found.line, f"has two columns titled {repeated[0].upper()}")
    below = file.head[found.line :]
    ids = [int(start[1]) for line in below[:20] if (start := re.match(r"\W*([0-9]{1,9})", line))]
    is_row_number = len(ids) > 2 and ids == list(range(ids[0], ids[0] + len(ids)))
    has_message_ids = next(filter(None, titles)) == "id" and not is_row_number
    row = re.compile(rf"\W*(?:1|{_SELF_TEST_ID})(?:\.0)?(?![\d.:])" if has_message_ids else r"\W*\d")
    if not has_message_ids and found.separator and not _is_known(titles[0]):  # a first column of names
        row = re.compile(r".*[;,|\t]\W*\d")

    used = tuple(range(len(titles)))
    first = next(filter(row.match, below), None)
    if found.separator and first:  # a spreadsheet may have columns of notes, or empty ones
        values = cells.split(first.replace(":", found.separator), found.separator)
        numeric = {column for column, cell in enumerate(values) if cells.number(cell) is not None}
        if max(numeric, default=0) < len(titles):
            used = tuple(column for column in used if column in numeric or _is_known(titles[column]))
    columns = Columns(found.line + 1, found.separator, used)
    return _Layout([titles[column] for column in used], columns, row, has_message_ids)


def _is_known(title: str) -> bool:
    return title in ("id", "ch", *FEATURES, *_SECONDS) or bool(_PARAMETRIC.fullmatch(title))


def _rows(file: TextFile, layout: _Layout, request: Request) -> Iterator[Floats]:
    separator = layout.columns.separator
    for block in file.blocks(layout.columns.first_line, request):
        # Other lines are left empty, not dropped, so that a message can name the right line.
        is_hit = layout.row.match
        text = "\n".join([line if is_hit(line) else "" for line in block.text.split("\n")])
        text = text.replace("*", " ").replace(":", separator or " ")
        if len(rows := layout.columns.parse(file, Block(block.first_line, text))):
            yield rows


def _table(file: TextFile, layout: _Layout, rows: Floats) -> HitTable:
    rows = np.where(abs(rows) < _LARGEST_VALUE, rows, np.nan)
    columns = dict(zip(layout.titles, rows.T, strict=True))
    # "1,380" reads as 1.38. No count is like that, and no hit is shorter than its rise time.
    for title, least in (("coun", np.inf), ("ch", np.inf), ("duration", columns.get("rise", 0))):
        if title in columns and len(broken := columns[title][(columns[title] % 1 > 0) & (columns[title] < least)]):
            raise InputError(
                f"{file.path}: has {broken[0]:g} under {title.upper()}, which cannot be right; "
                "save the list without thousands separators, and with a title over every column"
            )
    channels = columns.get("ch", np.zeros(len(rows)))
    if not ((channels >= 0) & (channels <= MAX_CHANNELS)).all():
        raise InputError(f"{file.path}: has a channel that is missing or outside 1 to {MAX_CHANNELS}")
    times_s = [columns[title] * unit_s for title, unit_s in _SECONDS.items() if title in columns]
    is_self_test = (rows[:, 0] == _SELF_TEST_ID) & layout.has_message_ids
    return listed_table(
        np.sum(times_s, axis=0) if times_s else np.full(len(rows), np.nan),
        channels.astype(np.int64),
        {name: columns[title] * factor for title, (name, factor) in FEATURES.items() if title in columns},
        {title: values for title, values in columns.items() if _PARAMETRIC.fullmatch(title)},
        np.where(is_self_test, SELF_TEST, "") if is_self_test.any() else np.full(len(rows), ""),
    )
