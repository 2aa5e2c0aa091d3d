"""Reading many files in order: in this process while that is quickest, and on every core once it is not."""

import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TypeVar

import numpy as np

from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.microwave.sweeps import Sweeps
from cracktone_edge.parallel import parallel_map, with_progress
from cracktone_edge.readers.request import NotDataError, Notices, Reporter, Request
from cracktone_edge.readers.sources import Source

Batch = TypeVar("Batch", Hits, Sweeps)
Reader = Callable[[Source, Request], Iterator[Batch]]

_TRIAL_S = 0.2
_WORKER_START_S = 0.75
_TASK_BYTES = 2**20
_LARGEST_TASK_BYTES = 2**23
_WAVE_BYTES = 2**24  # of files whose results may wait in memory at once
_OPENING_BYTES = 4096  # what opening a file costs, in bytes read
_BAR_AFTER_S = 0.5
_BAR_STEPS = 1000


def _cost(source: Source) -> int:
    return source.size_bytes + _OPENING_BYTES


class _Bar(Reporter):
    """One bar for the whole input, by bytes. A short job never draws it."""

    def __init__(self, total: int, reporter: Reporter) -> None:
        self._reporter = reporter
        self.total, self.done, self.file = total, 0, 0
        self._due_s = time.monotonic() + _BAR_AFTER_S
        self._steps = with_progress(range(_BAR_STEPS), "Reading", _BAR_STEPS)
        self._shown = 0

    def progress(self, share_of_file: float) -> None:
        if time.monotonic() > self._due_s:
            step = max(1, self._shown, int(_BAR_STEPS * (self.done + self.file * share_of_file) / self.total))
            self._shown += len(list(islice(self._steps, step - self._shown)))

    def notice(self, message: str) -> None:
        self._reporter.notice(message)

    def advance(self, cost: int) -> None:
        self.done += cost
        self.progress(0.0)

    def close(self) -> None:
        if self._shown:
            list(self._steps)


class _Pace:
    """Times the reading of the first files, less the one that loaded a library, to see if workers would pay.

    It counts processor time, since workers do not help a machine that is busy with something else.
    """

    def __init__(self) -> None:
        self._seconds = self._slowest_s = 0.0

    def add(self, seconds: float) -> None:
        self._seconds += seconds
        self._slowest_s = max(self._slowest_s, seconds)

    def needs_workers(self, done: int, total: int) -> bool:
        seconds = self._seconds - self._slowest_s
        return seconds > _TRIAL_S and seconds * (total - done) / done > 2 * (_WORKER_START_S + self._slowest_s)


def read_each(read: Reader[Batch], sources: Sequence[Source], request: Request) -> Iterator[Batch]:
    """Every source's batches, in order. A large file streams here; only small ones go to workers."""
    bar, pace = _Bar(sum(map(_cost, sources)), request.reporter), _Pace()
    request_here = replace(request, reporter=bar)
    use_workers = _has_cluster()
    index = 0
    try:
        while index < len(sources):
            tasks = _next_wave(sources, index) if use_workers else []
            if len(tasks) > 1:
                results = parallel_map(partial(_read_task, read, request, os.getcwd()), tasks, "")
                for task, (batches, notices) in zip(tasks, results, strict=True):
                    for notice in notices:
                        bar.notice(notice)
                    yield from batches
                    bar.advance(sum(map(_cost, task)))
                    index += len(task)
                continue
            for source in tasks[0] if tasks else sources[index : index + 1]:
                bar.file = _cost(source)
                yield from _timed(_unless_stray(read, source, request_here), pace)
                bar.advance(bar.file)
                index += 1
            use_workers = use_workers or pace.needs_workers(bar.done, bar.total)
    finally:
        bar.close()


def _has_cluster() -> bool:
    if not sys.modules.get("joblib"):
        return False
    from joblib.parallel import get_active_backend

    return type(get_active_backend()[0]).__name__.startswith("Dask")


def _timed(batches: Iterator[Batch], pace: _Pace) -> Iterator[Batch]:
    seconds, start_s = 0.0, time.thread_time()
    for batch in batches:
        seconds += time.thread_time() - start_s
        yield batch
        start_s = time.thread_time()
    pace.add(seconds + time.thread_time() - start_s)


def _unless_stray(read: Reader[Batch], source: Source, request: Request) -> Iterator[Batch]:
    try:
        yield from read(source, request)
    except NotDataError as error:
        if not source.may_be_stray:
            raise
        request.reporter.notice(f"Skipped {error}")


def _next_wave(sources: Sequence[Source], start: int) -> list[list[Source]]:
    tasks: list[list[Source]] = []
    wave_bytes, task_bytes = 0, _TASK_BYTES
    for source in (sources[index] for index in range(start, len(sources))):
        cost = source.unpacked_bytes() + _OPENING_BYTES
        if cost > _LARGEST_TASK_BYTES or wave_bytes >= _WAVE_BYTES:
            break
        if task_bytes >= _TASK_BYTES:
            tasks.append([])
            task_bytes = 0
        tasks[-1].append(source)
        task_bytes += cost
        wave_bytes += cost
    return tasks


def _read_task(
    read: Reader[Batch], request: Request, folder: str, sources: Sequence[Source]
) -> tuple[list[Batch], list[str]]:
    """A worker may have another working folder than the one from which the user named the files."""
    notices = Notices()
    request = replace(request, reporter=notices)
    batches: list[Batch] = []
    for source in sources:
        if os.getcwd() == folder or source.folder.is_absolute():
            batches += _unless_stray(read, source, request)
            continue
        for batch in _unless_stray(read, source._replace(folder=folder / source.folder), request):
            assert batch.origins is not None
            origins = [origin.removeprefix(os.path.join(folder, "")) for origin in batch.origins.tolist()]
            batches.append(replace(batch, origins=np.array(origins, dtype=str)))
    return batches, notices.messages
