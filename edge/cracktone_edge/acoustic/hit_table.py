"""The hits of a test as a table: a row for each hit, with its time, channel, event, features and parametric inputs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cracktone_edge.acoustic.hit_features import Settings, hit_features
from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.acoustic.screening import hit_flags
from cracktone_edge.arrays import Flags, Floats, Integers, Texts
from cracktone_edge.spreadsheet import constant_column, csv_lines, csv_text, number_column, text_column

CLASSIC_FEATURES = ("amplitude_db", "duration_us", "rise-time_us", "counts", "energy_v2s")
"""The features that instruments list too. Every table has these columns, with NaN where a value is unknown."""


@dataclass(frozen=True)
class HitTable:
    """Every array has one entry for each hit."""

    times_s: Floats
    """NaN where unknown."""
    channels: Integers
    events: Integers
    """Hits with the same number are one event, heard on several channels."""
    features: dict[str, Floats]
    """Named as `ae features` names them, at the sensor. An instrument's own values start with "instrument_"."""
    parametrics: dict[str, Floats]
    """The instrument's slow inputs, such as load, under their own names in lower case. NaN where unknown."""
    flags: Texts
    """Empty for an ordinary hit. Otherwise why no model should judge it, such as "self-test pulse" or "clipped"."""
    has_waveform: Flags

    def __len__(self) -> int:
        return len(self.times_s)

    def take(self, rows: Integers | Flags | slice) -> "HitTable":
        """The table of the given rows."""
        return HitTable(
            self.times_s[rows],
            self.channels[rows],
            self.events[rows],
            {name: values[rows] for name, values in self.features.items()},
            {name: values[rows] for name, values in self.parametrics.items()},
            self.flags[rows],
            self.has_waveform[rows],
        )


def measured_table(hits: Hits, settings: Settings) -> HitTable:
    """Measure waveforms. The channels of one record, which share an origin, are one event."""
    count = len(hits)
    values = hit_features(hits.waveforms_v, hits.sample_rate_hz, settings, hits.thresholds_db).T.astype(np.float32)
    starts_event = np.ones(count, bool)
    if hits.origins is not None:
        starts_event[1:] = hits.origins[1:] != hits.origins[:-1]
    return HitTable(
        np.full(count, np.nan) if hits.times_s is None else hits.times_s,
        np.ones(count, np.int64) if hits.channels is None else hits.channels,
        np.cumsum(starts_event),
        dict(zip(settings.columns, values, strict=True)),
        {},
        hit_flags(hits),
        np.ones(count, bool),
    )


def listed_table(
    times_s: Floats,
    channels: Integers,
    features: Mapping[str, ArrayLike],
    parametrics: Mapping[str, ArrayLike],
    flags: Texts,
) -> HitTable:
    """The table of hits that an instrument has listed, without their waveforms."""
    count = len(times_s)
    features = {name: np.full(count, np.nan, np.float32) for name in CLASSIC_FEATURES} | dict(features)
    return HitTable(
        np.array(times_s, np.float64),
        np.array(channels, np.int64),
        np.arange(1, count + 1),
        {name: np.array(values, np.float32) for name, values in features.items()},
        {name: np.array(values, np.float64) for name, values in parametrics.items()},
        flags,
        np.zeros(count, bool),
    )


def joined_tables(tables: Sequence[HitTable]) -> HitTable:
    """One table after the other. A column that some of them lack is NaN there."""
    if len(tables) == 1:
        return tables[0]

    def column(name: str) -> NDArray[Any]:
        return np.concatenate([getattr(table, name) for table in tables])

    def columns(parts: list[dict[str, Floats]]) -> dict[str, Floats]:
        return {
            name: np.concatenate(
                [
                    part[name] if name in part else np.full(len(table), np.nan, np.float32)
                    for part, table in zip(parts, tables, strict=True)
                ]
            )
            for name in dict.fromkeys(name for part in parts for name in part)
        }

    events_before = np.cumsum([0, *(table.events.max(initial=0) for table in tables[:-1])])
    return HitTable(
        column("times_s"),
        column("channels"),
        column("events") + np.repeat(events_before, [len(table) for table in tables]),
        columns([table.features for table in tables]),
        columns([table.parametrics for table in tables]),
        column("flags"),
        column("has_waveform"),
    )


def event_numbers(table: HitTable, event_definition_s: float) -> Integers:
    """Number the events of a table that is in order of time, from 1.

    An event is a first hit, and the hits on other channels that follow it within `event_definition_s` seconds.
    A second hit on one of its channels starts the next event. Hits of unknown time stay grouped as they are.
    """
    times_s, channels = table.times_s, table.channels
    starts_event = np.ones(len(table), bool)
    starts_event[1:] = ~(np.isnan(times_s[1:]) & (table.events[1:] == table.events[:-1]))
    reach_s = event_definition_s + 1e-9  # so that rounding does not decide for a hit that is just on the limit
    close = np.flatnonzero(np.diff(times_s) <= reach_s) + 1
    previous_row, first_s, heard = -1, 0.0, set[int]()
    for row in map(int, close):
        if row - 1 != previous_row:
            first_s, heard = times_s.item(row - 1), {channels.item(row - 1)}
        time_s, channel, previous_row = times_s.item(row), channels.item(row), row
        if time_s - first_s <= reach_s and channel not in heard:
            starts_event[row] = False
            heard.add(channel)
        else:
            first_s, heard = time_s, {channel}
    return np.cumsum(starts_event)


def csv_chunks(batches: Iterable[tuple[HitTable, Texts | None, Texts | None]], columns: Sequence[str]) -> Iterator[str]:
    """The CSV of `ae features`: a piece for each batch of (table, labels, origins), with the features in `columns`.

    The header comes with the first piece, so a file that cannot be read prints nothing.
    """
    header, empty = csv_text([[*columns, "time_s", "channel", "fault", "label", "source"]]), constant_column("")
    for table, labels, origins in batches:
        cells = [number_column(table.features[name], "%.7g") if name in table.features else empty for name in columns]
        cells += [number_column(table.times_s, "%.7f"), number_column(table.channels, "%d")]
        cells += [empty if texts is None else text_column(texts) for texts in (table.flags, labels, origins)]
        yield header + csv_lines(cells)
        header = ""
