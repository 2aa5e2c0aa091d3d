"""What the page may ask for, and the checks on the values and model files that it sends."""

import inspect
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO

from werkzeug.datastructures import FileStorage
from werkzeug.utils import secure_filename

from cracktone_edge.errors import InputError
from cracktone_edge.job.inspection import Limits
from cracktone_edge.model import CARD_NAME, DOCUMENT_NAME, GRAPH_NAME
from cracktone_edge.web.views import MAX_UPLOAD_BYTES
from cracktone_edge.web.worker import INDICATIONS_PER_PAGE, Worker

MAX_TEXT_CHARACTERS = 1000

_OF_PAGE = ("set_date", "start_job", "roll_back_model", "operate_bench", "show_older")
_OF_STATION = ("resume", "close_unchecked")
_OF_INSPECTION = (
    *("measure", "leave_checks", "recheck", "close", "run", "pause"),
    *("annotate", "review", "add_missed", "withdraw"),
    *("calibrate", "rezero", "finish_pass", "record_sweeps"),
    *("set_alarm", "acknowledge", "record_hits"),
)
NAMES = (*_OF_PAGE, *_OF_STATION, *_OF_INSPECTION)

_LARGEST_NUMBER = 1e9
_YEARS = range(2024, 2200)
_MODEL_FILES = (DOCUMENT_NAME, GRAPH_NAME, CARD_NAME)


class Actions:
    """Runs on the worker's thread. An action's data is typed by the signature of the method that has its name."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._station = worker.station

    def perform(self, name: str, values: Mapping[str, object]) -> str | None:
        """Do one of `NAMES`, and return its message for the technician. Bad values raise `InputError`."""
        owner = self if name in _OF_PAGE else self._station if name in _OF_STATION else self._station.inspection
        if owner is None:
            raise InputError("no job is under way")
        if not hasattr(owner, name):
            raise InputError(f"this job's instrument cannot {name}")
        method: Callable[..., str | None] = getattr(owner, name)
        return method(**_checked_arguments(name, method, dict(values)))

    def set_date(self, date: str) -> None:
        try:
            now = datetime.fromisoformat(date)
        except ValueError as error:
            raise InputError(f'"{date}" is not a date') from error
        if now.year not in _YEARS:
            raise InputError(f"this phone says that the year is {now.year}; set its date")
        self._station.records.set_date(now)
        self._worker.dated = True

    def start_job(
        self, kind: str, asset: str, place: str, operator: str, sensor: str = "", date: str = "", **limits: float
    ) -> None:
        job_limits = Limits().changed(limits)
        if date:
            self.set_date(date)
        self._station.start_job(kind, asset, place, operator, job_limits, sensor)
        self._worker.indications_shown = INDICATIONS_PER_PAGE

    def roll_back_model(self, kind: str) -> str:
        return f"{self._station.roll_back_model(kind).name} is in use again."

    def operate_bench(self, name: str) -> None:
        if not (self._station.inspection and self._station.simulated_bench):
            raise InputError("only a job on a simulated board has a bench")
        self._station.simulated_bench.operate(name)

    def show_older(self) -> None:
        self._worker.indications_shown += INDICATIONS_PER_PAGE


def _checked_arguments(action: str, method: Callable[..., object], values: dict[str, object]) -> dict[str, object]:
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
            values[name] = value.encode(errors="replace").decode()  # JSON may hold a lone surrogate
        elif wanted is bool:
            if not isinstance(value, bool):
                raise InputError(f"{name} must be true or false")
        elif isinstance(value, bool) or not (isinstance(value, int | float) and abs(value) < _LARGEST_NUMBER):
            raise InputError(f"{name} must be a number")
    return values


@contextmanager
def model_folder(uploads: Iterable[FileStorage]) -> Iterator[Path]:
    """Yield a temporary folder with the model's files, which were sent one by one or in a zip file."""
    parts: dict[str, bytes] = {}
    folder_name = "uploaded"
    for upload in uploads:
        sent = PurePosixPath(upload.filename or "")
        zipped = sent.suffix.lower() == ".zip"
        if zipped:
            folder_name = secure_filename(sent.stem)[:60] or folder_name
        for name, content in _unzipped(upload.stream, sent.name) if zipped else [(sent.name, upload.read())]:
            if name in parts:
                raise InputError(f"{sent.name}: there is more than one {name}; send one model at a time")
            if name in _MODEL_FILES:
                parts[name] = content
    if DOCUMENT_NAME not in parts:
        raise InputError(f"no {DOCUMENT_NAME} was sent; choose a zip file of the model's folder, or the files in it")
    with TemporaryDirectory() as parent:
        folder = Path(parent, folder_name)
        folder.mkdir()
        for name, content in parts.items():
            (folder / name).write_bytes(content)
        try:
            yield folder
        except InputError as error:
            raise InputError(str(error).replace(str(folder), folder_name)) from error


def _unzipped(stream: IO[bytes], archive_name: str) -> Iterator[tuple[str, bytes]]:
    try:
        with zipfile.ZipFile(stream) as archive:
            for entry in archive.infolist():
                name = PurePosixPath(entry.filename).name
                if name not in _MODEL_FILES:
                    continue
                # Only for these two methods does zipfile limit how much it unpacks.
                if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise InputError(f"{archive_name}: packed by an unusual method; make an ordinary zip file")
                if entry.file_size > MAX_UPLOAD_BYTES:
                    raise InputError(f"{archive_name}: its {name} is over the limit of {MAX_UPLOAD_BYTES >> 20} MB")
                with archive.open(entry) as part:
                    yield name, part.read(MAX_UPLOAD_BYTES)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{archive_name}: damaged, locked or not a zip file") from error
