"""Folders: listing their files in order, taking labels and groups from their names, and reading the files in turn."""

import os
import re
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.errors import InputError
from cracktone_edge.microwave.sweeps import Sweeps
from cracktone_edge.parallel import has_cluster, parallel_map, with_progress
from cracktone_edge.readers.request import MAX_CHANNELS, NotDataError, Notices, Reporter, Request
from cracktone_edge.readers.text import open_text

Paths = Sequence[str | os.PathLike[str]] | str | os.PathLike[str]

Batch = TypeVar("Batch", Hits, Sweeps)
ReadFile = Callable[["Source", Request], Iterator[Batch]]

MAX_FOLDER_DEPTH = 16
REPORT_HEADER = "time_s,channel,event,label,"
_PARALLEL_ABOVE_BYTES = 2**27  # of text, which takes one core a few seconds; workers take about one to start
_OPENING_BYTES = 2**13  # opening a file takes as long as reading this much
_TASK_BYTES = 2**20
_LARGEST_TASK_BYTES = 2**23
_ROUND_BYTES = 2**24  # of files whose results may wait in memory at once
_BAR_AFTER_S = 0.5
_BAR_STEPS = 1000
_COMPANIONS = ("_filter.csv", "_energy.txt")
_SYSTEM_FILES = ("thumbs.db", "desktop.ini", "__macosx", "__pycache__", "system volume information")
_ANGLE = re.compile(r"(?:^|_)(\d+(?:\.\d+)?)deg(?![a-z])", re.IGNORECASE)
_DIGITS = re.compile(r"0*([0-9]+)")
_CONTINUATION = re.compile(r"__\d+(?=\.dta$)", re.IGNORECASE)
_WAVEFORM_NAME = re.compile(r"(.+)_([0-9]{1,3})_([0-9]{1,12})_([0-9]{1,15})\.(?:txt|csv)", re.IGNORECASE)


class Source(NamedTuple):
    """One file to read. It is kept small, as a folder may hold a million files."""

    folder: Path
    name: str
    size_bytes: int
    subfolders: tuple[str, ...] | None = None
    """The folders between the one that the user named and the file. None if the user named the file."""
    label: str | None = None
    """The label that its folder or name gives. A file's own labels come first."""

    @property
    def path(self) -> Path:
        return self.folder / self.name

    @property
    def group(self) -> str | None:
        """The second subfolder, as in label/specimen/file."""
        return self.subfolders[1] if self.subfolders and len(self.subfolders) > 1 else None

    @property
    def may_be_skipped(self) -> bool:
        """Whether to skip the file if it is not data. A CSV or .npz in a label's folder was meant as data."""
        if self.subfolders and self.name == "hits.csv":  # a report, saved inside the data folder
            with open_text(self.path) as stream:
                return stream.read(len(REPORT_HEADER)) == REPORT_HEADER
        return self.subfolders is not None and not (self.subfolders and self.name.lower().endswith((".csv", ".npz")))

    def unpacked_bytes(self) -> int:
        if self.name.lower().endswith(".npz"):
            import zipfile

            with suppress(Exception), zipfile.ZipFile(self.path) as archive:  # its reader will name the fault
                return sum(entry.file_size for entry in archive.infolist())
        return self.size_bytes


class WaveformName(NamedTuple):
    """What AEwin puts in the name of an exported waveform. These sort by time."""

    time_s: float
    channel: int
    test: str


def waveform_name(name: str) -> WaveformName | None:
    """What a name of the form TEST_CHANNEL_NUMBER_MICROSECONDS.txt says. None for any other name."""
    found = _WAVEFORM_NAME.fullmatch(name)
    if found is None or not 1 <= int(found[2]) <= MAX_CHANNELS:
        return None
    return WaveformName(int(found[4]) / 1e6, int(found[2]), found[1])


def run_name(path: Path) -> str:
    """The file's path, without the __2 that marks a Mistras file as the continuation of another."""
    return _CONTINUATION.sub("", str(path))


def source_at(path: Path) -> Source | None:
    """The file at this path, if there is one."""
    return Source(path.parent, path.name, path.stat().st_size) if os.path.isfile(path) else None


def vallen_partner(path: Path, suffix: str) -> Path:
    """The .pridb of a .tradb, or the reverse, in the same letter case."""
    return path.with_suffix(suffix.upper() if path.suffix.isupper() else suffix)


def companion(recording: Path, ending: str) -> Path:
    """A list that Digital Wave saves beside X_wave.txt, such as X_filter.csv."""
    return recording.with_name(recording.stem.removesuffix("_wave") + ending)


def _as_paths(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]


def named(paths: Paths) -> str:
    """The input, as a message names it."""
    names = [str(path) for path in _as_paths(paths)]
    return ", ".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1:,} more"


def find_sources(paths: Paths, *, reporter: Reporter | None = None, labels_in_names: bool = False) -> list[Source]:
    """List the files to read, in order. With `labels_in_names`, X_20deg_wave.txt gets the label "20"."""
    sources: list[Source] = []
    for path in _as_paths(paths):
        try:
            status = path.stat()
        except (FileNotFoundError, NotADirectoryError) as error:
            raise InputError(f"{path}: no such file or folder") from error
        if stat.S_ISDIR(status.st_mode):
            sources += _walk(path, (), reporter or Reporter())
        elif stat.S_ISREG(status.st_mode):
            sources.append(Source(path.parent, path.name, status.st_size))
        else:
            raise InputError(f"{path}: is a pipe or a device; save the data to a file first")
    return _labelled(_without_companions(sources), labels_in_names)


def _in_natural_order(name: str) -> str:
    """sweep2 comes before sweep10, and a recording before its continuation."""
    stem = os.path.splitext(name)[0].lower()
    return _DIGITS.sub(lambda digits: f"{len(digits[1]):03}{digits[1]}", stem) + "\0" + name


def _walk(folder: Path, subfolders: tuple[str, ...], reporter: Reporter) -> Iterator[Source]:
    if len(subfolders) > MAX_FOLDER_DEPTH:
        raise InputError(f"{folder}: folders nest more than {MAX_FOLDER_DEPTH} deep, or link to themselves")
    for name in sorted(os.listdir(folder), key=_in_natural_order):
        if name.startswith((".", "~$")) or name.lower() in _SYSTEM_FILES:
            skipped = "a hidden or system file"
        elif stat.S_ISDIR((status := os.stat(os.path.join(folder, name))).st_mode):
            yield from _walk(folder / name, (*subfolders, name), reporter)
            continue
        elif stat.S_ISREG(status.st_mode):
            yield Source(folder, name, status.st_size, subfolders)
            continue
        else:
            skipped = "a pipe or a device"
        reporter.notice(f"Skipped {folder / name}: {skipped}")


def _without_companions(sources: list[Source]) -> list[Source]:
    """Leave out Digital Wave's lists and Vallen's .pridb where the recording that they belong to is there too."""
    endings = (*_COMPANIONS, ".pridb")
    if not any(source.name.lower().endswith(endings) for source in sources):
        return sources
    companions = set()
    for source in sources:
        if source.name.endswith((".tradb", ".TRADB")):
            companions.add(vallen_partner(source.path, ".pridb"))
        elif source.name.lower().endswith(".txt"):
            companions.update(companion(source.path, ending) for ending in _COMPANIONS)
    return [source for source in sources if source.path not in companions]


def _label_in_name(name: str) -> str | None:
    if not name.endswith(".txt"):
        return None
    if angle := _ANGLE.search(name):
        return angle[1]
    return name.removesuffix("_wave.txt") if name.endswith("_wave.txt") else None


def _labelled(sources: list[Source], by_name: bool) -> list[Source]:
    """Label each file by its subfolder, by its name, or by its folder if several were given, as in `sound/ crack/`."""
    several_subfolders = len({source.subfolders[0] for source in sources if source.subfolders}) > 1
    folders = {source.folder for source in sources if not source.subfolders}
    names = {folder: os.path.basename(os.path.abspath(folder)) for folder in folders}
    several_folders = len(set(names.values())) > 1
    for index, source in enumerate(sources):
        label = _label_in_name(source.name) if by_name else None
        if source.subfolders and (several_subfolders or label is None):
            label = source.subfolders[0]
        elif label is None and several_folders:
            label = names[source.folder]
        sources[index] = source._replace(label=label)
    return sources


class _ProgressBar(Reporter):
    """One bar for the whole input, by bytes. It appears only if reading takes more than half a second."""

    def __init__(self, total_bytes: int, reporter: Reporter) -> None:
        self.reporter, self.total_bytes, self.done_bytes, self.file_bytes = reporter, total_bytes, 0, 0
        self._due_s = time.monotonic() + _BAR_AFTER_S
        self._steps, self._shown = with_progress(range(_BAR_STEPS), "Reading", _BAR_STEPS), 0

    def progress(self, share_of_file: float) -> None:
        if time.monotonic() > self._due_s:
            step = int(_BAR_STEPS * (self.done_bytes + self.file_bytes * share_of_file) / self.total_bytes)
            self._shown += len(list(islice(self._steps, max(1, self._shown, step) - self._shown)))

    def notice(self, message: str) -> None:
        self.reporter.notice(message)

    def advance(self, sources: Sequence[Source]) -> None:
        self.done_bytes += _cost_bytes(sources)
        self.progress(0.0)

    def close(self) -> None:
        if self._shown:
            list(self._steps)


def _cost_bytes(sources: Iterable[Source]) -> int:
    return sum(source.size_bytes + _OPENING_BYTES for source in sources)


def read_each(read: ReadFile[Batch], sources: Sequence[Source], request: Request) -> Iterator[Batch]:
    """Yield the batches of every file, in order.

    Workers share the files if there is a Dask cluster, or a great deal of text. A binary file is quicker to read here.
    """
    text_files = (source for source in sources if not source.name.lower().endswith((".npz", ".wav", ".dta")))
    use_workers = has_cluster() or _cost_bytes(text_files) > _PARALLEL_ABOVE_BYTES
    with closing(_ProgressBar(_cost_bytes(sources), request.reporter)) as bar:
        request_here = replace(request, reporter=bar)
        for tasks in _rounds(sources) if use_workers else [[sources]]:
            if len(tasks) == 1:
                for source in tasks[0]:
                    bar.file_bytes = source.size_bytes
                    yield from _read_or_skip(read, source, request_here)
                    bar.advance([source])
                continue
            results = parallel_map(partial(_read_task, read, request, os.getcwd()), tasks, "")
            for task, (batches, notices) in zip(tasks, results, strict=True):
                for notice in notices:
                    bar.notice(notice)
                yield from batches
                bar.advance(task)


def _rounds(sources: Sequence[Source]) -> Iterator[list[list[Source]]]:
    """Split the files into tasks, and the tasks into rounds that fit in memory. A large file is a round of its own."""
    tasks: list[list[Source]] = []
    round_bytes = task_bytes = 0
    for source in sources:
        size_bytes = source.unpacked_bytes() + _OPENING_BYTES
        is_large = size_bytes > _LARGEST_TASK_BYTES
        if tasks and (is_large or round_bytes >= _ROUND_BYTES):
            yield tasks
            tasks, round_bytes = [], 0
        if not tasks or task_bytes >= _TASK_BYTES:
            tasks.append([])
            task_bytes = 0
        tasks[-1].append(source)
        task_bytes += size_bytes
        round_bytes += _ROUND_BYTES if is_large else size_bytes
    if tasks:
        yield tasks


def _read_or_skip(read: ReadFile[Batch], source: Source, request: Request) -> Iterator[Batch]:
    try:
        yield from read(source, request)
    except NotDataError as error:
        if not source.may_be_skipped:
            raise
        request.reporter.notice(f"Skipped {error}")


def _read_task(
    read: ReadFile[Batch], request: Request, folder: str, sources: Sequence[Source]
) -> tuple[list[Batch], list[str]]:
    """Read files on a worker. Relative paths start from `folder`, which may not be the worker's own."""
    notices = Notices()
    request = replace(request, reporter=notices)
    batches: list[Batch] = []
    for source in sources:
        if os.getcwd() == folder or source.folder.is_absolute():
            batches += _read_or_skip(read, source, request)
            continue
        for batch in _read_or_skip(read, source._replace(folder=folder / source.folder), request):
            assert batch.origins is not None
            origins = [origin.removeprefix(os.path.join(folder, "")) for origin in batch.origins.tolist()]
            batches.append(replace(batch, origins=np.array(origins, dtype=str)))
    return batches, notices.messages
