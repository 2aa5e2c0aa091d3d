"""Helpers shared by the bridge's tests and benchmarks."""

import os
import subprocess
import time
import tty
from contextlib import contextmanager

from cracktone_bridge import clock
from cracktone_bridge.selftest import selftest
from cracktone_bridge.sim.interpreter import command
from tests.support import command_line, real_micropython

HANG_S = 400


def run_micropython(script, stdin=b""):
    """The script's output, under the real interpreter with a Pico's heap."""
    result = subprocess.run(command(real_micropython(), script), input=stdin, capture_output=True)
    assert result.returncode == 0, (result.stdout + result.stderr).decode(errors="replace")
    return result.stdout.decode()


def eventually(condition):
    """The condition's first true result. The time limit only ends a test that would hang."""
    deadline_s = time.monotonic() + HANG_S
    while not (result := condition()):
        assert time.monotonic() < deadline_s, "the condition never held"
        clock.sleep(0.01)
    return result


def failed_checks(board):
    """Of the self-test. It counts retries, so the link is told to wait for a board that is only slow."""
    board._link._timeout_s = HANG_S
    return [check.name for check in selftest(board) if not check.passed]


@contextmanager
def simulating(*options):
    """`cracktone board simulate` in a process of its own, and the port that it prints."""
    with subprocess.Popen(command_line("board", "simulate", *options), stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.terminate()


@contextmanager
def raw_pty():
    """The board's end, and the name of the host's."""
    board_end, host_end = os.openpty()
    try:
        tty.setraw(host_end)
        yield board_end, os.ttyname(host_end)
    finally:
        os.close(board_end)
        os.close(host_end)
