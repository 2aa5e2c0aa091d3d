"""The clock of the client, live loops, jobs and simulator. A test can replace it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol


class TimeSource(Protocol):
    """The `time` functions that a clock needs."""

    def monotonic(self) -> float: ...

    def sleep(self, duration_s: float, /) -> None: ...


_source: TimeSource = time


def now_s() -> float:
    """Seconds since an arbitrary start. It never goes back."""
    return _source.monotonic()


def sleep(duration_s: float) -> None:
    """Wait `duration_s` seconds by this clock."""
    _source.sleep(duration_s)


@contextmanager
def driven_by(source: TimeSource) -> Iterator[None]:
    """Take the time from `source`, in every thread of this process, until the block ends."""
    global _source
    usual, _source = _source, source
    try:
        yield
    finally:
        _source = usual
