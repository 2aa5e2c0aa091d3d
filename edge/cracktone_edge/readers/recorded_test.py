"""A whole acoustic-emission test: the table of its hits, and a way to go over their waveforms."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from cracktone_edge.acoustic.hit_features import Settings
from cracktone_edge.acoustic.hit_table import HitTable, event_numbers, joined_tables
from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.acoustic.screening import recorder_flags
from cracktone_edge.arrays import Integers
from cracktone_edge.readers.hit_sets import no_hits_error
from cracktone_edge.readers.options import DEFAULTS, ReadOptions
from cracktone_edge.readers.request import BATCH_HITS, Notices, Reporter, Request
from cracktone_edge.readers.runs import Measured, Run, find_runs, measure
from cracktone_edge.readers.sources import Paths, named

_KEPT_WAVEFORM_BYTES = 2**28


@dataclass(frozen=True)
class RecordedTest:
    table: HitTable
    """The hits that the filters keep, in order of time. Hits of unknown time come last, in the order of their files."""
    hits_read: int
    """How many there were before the filters."""
    notes: tuple[str, ...]
    """What the user was told during reading, such as skipped files and an assumed gain."""
    _runs: list[Run] = field(repr=False)
    _options: ReadOptions = field(repr=False)
    _rows: Integers = field(repr=False)
    """The table row of each waveform in the files, or -1 for one that the filters removed."""

    def waveforms(self) -> Iterator[tuple[Integers, Hits]]:
        """Batches of waveforms as recorded, in volts at the sensor, each with the table rows of its hits.

        They come in the order of the files, and batches may differ in rate and length. It can be called again and
        again: up to 256 MB of waveforms stay in memory, and the rest are read anew.
        """
        done = 0
        for run in self._runs:
            for hits in run.waveforms(Request(self._options, reporter=Notices())):
                rows = self._rows[done : done + len(hits)]
                done += len(hits)
                if (rows < 0).any():
                    rows, hits = rows[rows >= 0], hits.take(rows >= 0)
                if len(rows):
                    yield rows, replace(hits, flags=recorder_flags(hits))


class _Noting(Notices):
    def notice(self, message: str) -> None:
        super().notice(message)
        Reporter().notice(message)


def read_test(paths: Paths, options: ReadOptions = DEFAULTS, settings: Settings | None = None) -> RecordedTest:
    """Read a test as it was saved: its waveforms, its hit list, or both.

    Args:
        paths: Files or folders. A hit list that lies beside its waveforms is found without being named.
        options: What the files do not state, the filters, and the event-definition time.
        settings: How hits are measured. By default as `ae features` measures them, with the options' threshold.

    Returns:
        The table of hits, with `waveforms()` to go over their waveforms.

    Raises:
        InputError: A file cannot be read, or no hit is left.
    """
    reporter = _Noting()
    request = Request(options, reporter=reporter)
    settings = settings or Settings(options.threshold_db)
    runs = find_runs(paths, request)
    tables, room_bytes = [], _KEPT_WAVEFORM_BYTES
    for run in runs:
        run.room_bytes = room_bytes
        tables += [part.table for part in measure(run, request, settings)]
        room_bytes -= sum(hits.waveforms_v.nbytes for hits in run.kept or ())
    if not tables:
        raise no_hits_error(paths, replace(DEFAULTS, channels=options.channels))
    table = joined_tables(tables)
    del tables
    order = np.argsort(table.times_s, kind="stable")
    order = order[options.keeps(table, named(paths))[order]]
    if not len(order):
        raise no_hits_error(paths, options)
    rows = np.full(len(table), -1)
    rows[order] = np.arange(len(order))
    rows, hits_read, table = rows[table.has_waveform], len(table), table.take(order)
    table = replace(table, events=event_numbers(table, options.event_definition_us * 1e-6))
    return RecordedTest(table, hits_read, tuple(reporter.messages), runs, options, rows)


def stream_features(paths: Paths, options: ReadOptions, settings: Settings) -> Iterator[Measured]:
    """The same hits and values as `read_test` gives, but in input order, and in batches.

    Where a run has waveforms, listed hits that have none are left out, so that the rows are those of `predict`.
    """
    request, is_empty = Request(options), True
    for run in find_runs(paths, request):
        for table, labels, origins in measure(run, request, settings, with_names=True):
            place = run.hit_list.path if run.hit_list else named(paths)
            is_kept = options.keeps(table, place) & (table.has_waveform == table.has_waveform.any())
            kept = np.flatnonzero(is_kept)
            for start in range(0, len(kept), BATCH_HITS):
                is_empty, rows = False, kept[start : start + BATCH_HITS]
                sources = np.full(len(rows), str(place)) if origins is None else origins[rows]
                yield Measured(table.take(rows), None if labels is None else labels[rows], sources)
    if is_empty:
        raise no_hits_error(paths, options)
