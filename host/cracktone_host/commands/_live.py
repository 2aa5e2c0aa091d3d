"""What `scan` and `listen` share."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cracktone_edge.errors import CracktoneError
from cracktone_host.commands._options import db_option, model_option, port_option

if TYPE_CHECKING:
    from cracktone_bridge.board import Board
    from cracktone_edge.job.station import Station
    from cracktone_edge.model import Model
    from cracktone_edge.records import Records

_OPTIONS = (
    port_option,
    model_option,
    click.option("--count", type=click.IntRange(0), metavar="N", help="Print N readings as CSV, and stop."),
    db_option,
    click.option("--guided", is_flag=True, help="Do a whole job, with its reference checks, as the page does."),
    click.option("--asset", default="", help="What is inspected, for the report."),
    click.option("--place", default="", help="Where it is, for the report."),
    click.option("--operator", default="", help="Who inspects it, for the report."),
    click.option("--sensor", default="", help="The probe or sensor, to keep with each reading."),
)


@dataclass(frozen=True)
class Live:
    port: str | None
    model: str | None
    count: int | None
    db: Path | None
    guided: bool
    asset: str
    place: str
    operator: str
    sensor: str

    @contextmanager
    def equipment(self, kind: str) -> Iterator[tuple["Board", "Model", "Records"]]:
        from cracktone_bridge import open_board
        from cracktone_edge import store
        from cracktone_edge.records import Records

        with _ending_on_sigterm(), open_board(self.port) as board:
            model = store.choose(kind, self.model, simulated=board.info.simulated)
            with Records.open(self.db) as records:
                yield board, model, records

    def start_job(self, records: "Records", **details: object) -> str:
        return records.start_job(self.asset, self.place, self.operator, guided=False, details=details).id

    @contextmanager
    def station(self, kind: str, **limits: float) -> Iterator["Station"]:
        """With a guided job open on it: the one left open, if there is one, or else a new one with these `Limits`."""
        from cracktone_edge.job.limits import Limits
        from cracktone_edge.job.station import Station
        from cracktone_edge.records import Records

        wanted = Limits(**limits)
        if self.count is not None or not (sys.stdin.isatty() and sys.stdout.isatty()):
            raise click.UsageError("--guided needs a terminal, and takes no --count")
        with _ending_on_sigterm(), Records.open(self.db) as records:
            left_open = records.open_job()
            if left_open and (left_open.details["kind"] != kind or self.asset not in ("", left_open.asset)):
                raise CracktoneError(
                    f'{records.path}: the {left_open.details["kind"]} job on "{left_open.asset}" is still open; '
                    "go on with it and close it first"
                )
            if left_open and Limits(**left_open.details["limits"] | limits) != Limits(**left_open.details["limits"]):
                raise CracktoneError(
                    f'{records.path}: the job on "{left_open.asset}" is still open, with other settings; '
                    "leave them out to go on with it, and close it before changing them"
                )
            with Station(records, self.port, self.model, self.sensor) as station:
                if station.problem:
                    raise CracktoneError(station.problem)
                if not left_open:
                    asked = (
                        getattr(self, name) or click.prompt(name.title()) for name in ("asset", "place", "operator")
                    )
                    asset, place, operator = asked
                    station.start_job(kind, asset, place, operator, wanted)
                yield station


def live_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options, and passes them as one argument, `live`."""

    @wraps(command)
    def gathered(**values: Any) -> None:
        command(live=Live(**{name: values.pop(name) for name in Live.__dataclass_fields__}), **values)

    decorated: Callable[..., None] = gathered
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated


@contextmanager
def _ending_on_sigterm() -> Iterator[None]:
    """A service manager's stop then switches the board off and closes the job, as Ctrl-C does."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, usual)
