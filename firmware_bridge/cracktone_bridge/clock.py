"""The one clock of the client, the live loops, jobs and the simulated scenes, which a test can replace with its own."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol


class TimeSource(Protocol):
    """What the `time` module has, and a test's clock must have."""

    def monotonic(self) -> float: ...

    def sleep(self, duration_s: float, /) -> None: ...


_source: TimeSource = time


def now_s() -> float:
    """Seconds since an arbitrary start. It never goes back."""
    return _source.monotonic()


def sleep(duration_s: float) -> None:
    """Wait until `now_s` has gone on by `duration_s` seconds."""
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
