"""A clock that the program drives by what it does, so that a test sees the same times on any machine.

Run as a script, this file is the `cracktone` command on such a clock.
"""

import runpy
import sys
import threading
import time

import pytest

from cracktone_bridge import clock

TICK_S = 1e-4


class DrivenClock:
    """A sleep passes at once. Each look at the clock takes a tick, so that a loop that never sleeps still ends."""

    def __init__(self):
        self._now_s = 1000.0
        self._lock = threading.Lock()

    def monotonic(self):
        # The simulated board looks as often as the machine lets it, so its looks must not count.
        return self.advance(0 if threading.current_thread().name == "simulated board" else TICK_S)

    def sleep(self, duration_s):
        self.advance(duration_s)
        time.sleep(0.0005)  # A loop that waits for another thread or process must leave it the processor.

    def advance(self, duration_s):
        with self._lock:
            self._now_s += duration_s
            return self._now_s


@pytest.fixture
def real_time():
    """Ask for this to keep the machine's clock: in a test of what happens when nothing answers."""


@pytest.fixture(autouse=True)
def driven_clock(request):
    if "real_time" in request.fixturenames or request.config.getoption("--port"):
        yield None
        return
    with clock.driven_by(driven := DrivenClock()):
        yield driven


def driven_command_line(*arguments):
    """The arguments that run a command in a process of its own, on a driven clock."""
    return [sys.executable, __file__, *map(str, arguments)]


if __name__ == "__main__":
    sys.path.pop(0)  # This folder, whose names would hide installed ones.
    with clock.driven_by(DrivenClock()):
        runpy.run_module("cracktone_host", run_name="__main__")
