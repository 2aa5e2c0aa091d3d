"""Hits over a pty, from the firmware under real MicroPython with a Pico's heap to volts in the client.

The capture is a copy from memory, as it is from a Pico's ring, so that the link alone is timed.
"""

import json
import subprocess
import tempfile
from contextlib import contextmanager

import numpy as np
import serial

from cracktone_bridge import open_board
from cracktone_bridge.config import load_config
from cracktone_bridge.sim.interpreter import command, find_micropython
from tests.benchmarks.harness import Result, side_by_side
from tests.bridge.rigs import raw_pty

SAMPLES = 1024
HITS = 620
CODES = f"import array\ncodes = array.array('H', (n * 2654435761 % 4093 + 1 for n in range({SAMPLES})))\n"

FIRMWARE = """
import json, time
from cracktone_bridge.firmware.server import Server
from cracktone_bridge.firmware.usb_port import UsbPort

class Hardware:
    time, folder, ring = time, FOLDER, bytes(6) + bytes(codes)
    port = UsbPort(sys.stdin.buffer, sys.stdout.buffer)
    describe = lambda self: {"serial": "benchmark", "platform": ""}
    capture = lambda self, settings: self
    arm = disarm = lambda self, *settings: None
    missed = lambda self: 0

    def take(self, into, asked):
        if asked:
            into[:] = self.ring
            return time.ticks_us()

Server(Hardware(), json.loads(CONFIG)).run()
"""

CSV_LINES = f"""
while sys.stdin.buffer.read(1):
    for _ in range({HITS}):
        sys.stdout.buffer.write(",".join(map(str, codes)) + "\\n")
"""


@contextmanager
def running(script):
    with (
        raw_pty() as (board_end, port),
        subprocess.Popen(command(find_micropython(), CODES + script), stdin=board_end, stdout=board_end) as process,
    ):
        try:
            yield port
        finally:
            process.kill()


def run():
    config = json.dumps({"acoustic": load_config()["acoustic"]})
    with (
        tempfile.TemporaryDirectory() as folder,
        running(f"FOLDER, CONFIG = {folder!r}, {config!r}\n{FIRMWARE}") as port,
        running(CSV_LINES) as csv_port,
        open_board(port) as board,
        serial.Serial(csv_port, timeout=10) as csv_link,
    ):
        board.arm(10e6, SAMPLES, threshold_v=0.1)

        def ours():
            left = HITS
            while left:
                left -= len(board.hits(left).waveforms_v)

        def csv_in_bulk():
            csv_link.write(b"?")
            left, rest = HITS, b""
            while left:
                *lines, rest = (rest + csv_link.read(csv_link.in_waiting or 1)).split(b"\n")
                for line in lines:
                    np.fromstring(line, np.float32, sep=",")
                left -= len(lines)

        ours_s, csv_s = (seconds / HITS for seconds in side_by_side(ours, csv_in_bulk))
    yield Result(
        "One hit of 1024 samples over a pty, from MicroPython",
        ours_s,
        peer_name="A CSV line, read in bulk",
        peer=csv_s,
        target=7,
        note=f"{1 / ours_s:,.0f} hits a second (target 10,000)",
    )
