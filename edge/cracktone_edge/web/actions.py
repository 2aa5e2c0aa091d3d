"""What the page may ask for, and checking the values that it sends."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from datetime import datetime

from cracktone_edge.errors import InputError
from cracktone_edge.job.limits import Limits
from cracktone_edge.web.views import Json
from cracktone_edge.web.worker import INDICATIONS_PER_PAGE, Worker

MAX_TEXT_CHARACTERS = 1000

_OF_PAGE = ("set_date", "start_job", "roll_back_model", "operate_bench", "show_older")
_OF_STATION = ("resume", "close_unchecked")
_OF_FINDINGS = ("annotate", "review", "withdraw")
_OF_INSPECTION = (
    *("measure", "leave_checks", "recheck", "close", "run", "pause", "add_missed"),
    *("calibrate", "rezero", "finish_pass", "record_sweeps"),
    *("set_alarm", "acknowledge", "record_hits"),
)
NAMES = (*_OF_PAGE, *_OF_STATION, *_OF_FINDINGS, *_OF_INSPECTION)

_LARGEST_NUMBER = 1e9
_DATES = range(2024, 2200)


class Actions:
    """Called on the worker's thread."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._station = worker.station

    def perform(self, name: str, values: Json) -> str | None:
        """`name` is one of `NAMES`, and `values` are the arguments of the method that has it."""
        method = self._method(name)
        _check(name, method, values)
        return method(**values)

    def set_date(self, date: str) -> None:
        try:
            now = datetime.fromisoformat(date)
        except ValueError as error:
            raise InputError(f'"{date}" is not a date') from error
        if now.year not in _DATES:
            raise InputError(f"this phone says that the year is {now.year}; set its date")
        self._station.records.set_date(now)
        self._worker.dated = True

    def start_job(
        self, kind: str, asset: str, place: str, operator: str, sensor: str = "", date: str = "", **limits: float
    ) -> None:
        if unknown := limits.keys() - {entry.name for entry in fields(Limits)}:
            raise InputError(f"a job has no limit named {', '.join(sorted(unknown))}")
        if date:
            self.set_date(date)
        self._station.start_job(kind, asset, place, operator, Limits(**limits), sensor)
        self._worker.indications_shown = INDICATIONS_PER_PAGE

    def roll_back_model(self, kind: str) -> str:
        return f"{self._station.roll_back_model(kind).name} is in use again."

    def operate_bench(self, name: str) -> None:
        inspection = self._station.inspection
        if not (inspection and inspection.rehearsal):
            raise InputError("only a job on a simulated board has a bench")
        inspection.rehearsal.operate(name)

    def show_older(self) -> None:
        self._worker.indications_shown += INDICATIONS_PER_PAGE

    def _method(self, name: str) -> Callable[..., str | None]:
        inspection = self._station.inspection
        owner: object = self if name in _OF_PAGE else self._station
        if name in _OF_INSPECTION or name in _OF_FINDINGS:
            if inspection is None:
                raise InputError("no job is under way")
            owner = inspection.findings if name in _OF_FINDINGS else inspection
        if not hasattr(owner, name):
            raise InputError(f"this job's instrument cannot {name}")
        method: Callable[..., str | None] = getattr(owner, name)
        return method


def _check(action: str, method: Callable[..., object], values: Json) -> None:
    signature = inspect.signature(method)
    try:
        signature.bind(**values)
    except TypeError as error:
        raise InputError(f"{action}: {error}") from error
    for name, value in values.items():
        wanted = signature.parameters[name].annotation if name in signature.parameters else float
        if wanted is str:
            if not isinstance(value, str) or len(value) > MAX_TEXT_CHARACTERS:
                raise InputError(f"{name} must be text of at most {MAX_TEXT_CHARACTERS} characters")
            values[name] = value.encode(errors="replace").decode()  # JSON can carry half a character
        elif wanted is bool:
            if not isinstance(value, bool):
                raise InputError(f"{name} must be true or false")
        elif type(value) not in (int, float) or not abs(value) < _LARGEST_NUMBER:
            raise InputError(f"{name} must be a number")
