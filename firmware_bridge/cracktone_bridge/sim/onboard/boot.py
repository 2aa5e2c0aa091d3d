"""Runs the firmware on simulated hardware. As MicroPython's script, it reaches the chips through two pipes."""

import gc
import json
import struct
import sys

from cracktone_bridge.firmware.server import Server
from cracktone_bridge.sim.onboard import wires
from cracktone_bridge.sim.onboard.hardware import SimulatedHardware
from cracktone_bridge.sim.onboard.usb import Interrupted, PicoPort

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from cracktone_bridge.firmware.interfaces import Settings
    from cracktone_bridge.sim.onboard.hardware import Call


def run(call: "Call", incoming: "Any", outgoing: "Any", setup: "Settings") -> None:
    port = PicoPort(incoming, outgoing, lambda: call(wires.IDLE, 0, b""), lambda us: call(wires.WORK, us, b""))
    hardware = SimulatedHardware(call, port, setup)
    try:
        Server(hardware, setup["config"]).run()
    except Interrupted:
        port.prompt()


def run_over_pipes(requests_fd: int, answers_fd: int, setup_path: str) -> None:
    with open(setup_path) as file:
        setup = json.load(file)
    with open(requests_fd, "wb") as requests, open(answers_fd, "rb") as answers:

        def call(operation: int, number: int, data: bytes) -> bytes:
            try:
                requests.write(struct.pack(wires.REQUEST, operation, number, len(data)) + data)
                if operation < wires.FIRST_ANSWERED:
                    return b""
                (length,) = struct.unpack(wires.ANSWER_LENGTH, answers.read(4))
                return answers.read(length)
            except (OSError, ValueError):  # The simulator has gone.
                sys.exit()

        gc.collect()
        run(call, sys.stdin.buffer, sys.stdout.buffer, setup)
