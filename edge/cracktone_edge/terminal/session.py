"""Reading with no questions asked: CSV to a pipe or up to a count, and otherwise a live view."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, repeat
from typing import TextIO

from cracktone_bridge import clock
from cracktone_bridge.errors import LinkLost
from cracktone_edge.errors import CracktoneError
from cracktone_edge.job.watching import HitWatch, ScanWatch
from cracktone_edge.live import Loop, Update
from cracktone_edge.live.judging import estimate_names
from cracktone_edge.live.listener import MEASURES
from cracktone_edge.records import Gap
from cracktone_edge.records.table import ReadingColumns, cell, gap_text, lines
from cracktone_edge.spreadsheet import write_rows
from cracktone_edge.terminal.words import gap_warning, summary, tell

Watch = ScanWatch | HitWatch


def run(loop: Loop, watch: Watch, count: int | None) -> None:
    """Until `count` readings or Ctrl-C. Whatever ends it, the board is switched off and the job is closed."""
    try:
        if count is not None:
            write_csv(loop, watch, sys.stdout, count)
        else:
            with suppress(KeyboardInterrupt):
                if sys.stdout.isatty():
                    show_live(loop, watch)
                else:
                    write_csv(loop, watch, sys.stdout, None)
    except KeyboardInterrupt:
        stored = summary(loop.records, loop.job_id, loop.model.kind)
        raise CracktoneError(f"stopped before --count {count} was reached. {stored}") from None
    finally:
        loop.stop()
        watch.pause()
        loop.records.close_job(loop.job_id)
    tell(summary(loop.records, loop.job_id, loop.model.kind))


def write_csv(loop: Loop, watch: Watch, stream: TextIO, count: int | None) -> None:
    """Unsmoothed rows. Gaps, alarms and drift are told on standard error; a gap is also named in the row after it."""
    model = loop.model
    measures = MEASURES if isinstance(watch, HitWatch) else ()
    columns = ReadingColumns(len(model.document["input"].get("tones_hz", ())), [*estimate_names(model), *measures])
    write_rows(stream, [[*columns.names, "gap_before"]])
    stream.flush()
    gaps: list[Gap] = []
    drifted = False
    for update in _updates(loop, count):
        news = watch.take(update)
        if isinstance(news, str) and news:
            tell(news)
        if update.gaps:
            tell(gap_warning(update.gaps))
            gaps += update.gaps
        if update.drift and not drifted:
            tell(update.drift)
        drifted = bool(update.drift)
        if update.readings:
            stream.write(lines([*columns.of(update.readings), chain([cell(gap_text(gaps))], repeat(""))]))
            stream.flush()
            gaps.clear()


def show_live(loop: Loop, watch: Watch) -> None:
    from cracktone_edge.terminal import views
    from cracktone_edge.terminal.live_screen import LiveScreen

    counts: Counter[str] = Counter()
    last_gap = ""
    with LiveScreen() as screen:
        for update in _updates(loop, None):
            watch.take(update)
            if update.readings:
                counts.update(update.readings.verdicts.labels.tolist())
            if update.gaps:
                last_gap = gap_warning(update.gaps)
            if screen.is_due:
                body = views.view_of(watch, counts, loop.records, loop.job_id, update.link_error)
                keys = "Ctrl-C ends. No reference check was made: --guided does a whole job."
                screen.show(views.screen(views.title(loop.board, loop.model), body, (update.drift, last_gap), keys))


def _updates(loop: Loop, count: int | None) -> Iterator[Update]:
    """With no count, a lost link is waited out. With one, a script is waiting, so only for the board's patience."""
    answered_s = clock.now_s()
    while count != 0:
        update = loop.read(count)
        yield update
        if not update.link_error:
            answered_s = clock.now_s()
        elif count is not None and clock.now_s() - answered_s > loop.board.patience_s:
            raise LinkLost(update.link_error)
        if count is not None and update.readings:
            count -= len(update.readings)
