"""From what a user gives as a port to a board."""

import re
from collections.abc import Callable
from contextlib import ExitStack

from cracktone_bridge.board import Board
from cracktone_bridge.errors import SettingError
from cracktone_bridge.link import Event, Link, log_event
from cracktone_bridge.ports import Connector, only_board

_SIMULATED = re.compile(r"sim(:micropython)?(?::unit=(\d{1,9}))?")


def is_simulated(port: str) -> bool:
    return port.lower().partition(":")[0] == "sim"


def open_board(
    port: str | None = None, *, patience_s: float = 10.0, on_event: Callable[[Event], None] | None = None
) -> Board:
    """`port` is a device, a pyserial URL, `sim[:micropython][:unit=SEED]`, or None for the one board attached."""
    name = device = only_board() if port is None else port
    with ExitStack() as resources:
        if is_simulated(name):
            from cracktone_bridge.sim.simulator import Simulator

            if not (parts := _SIMULATED.fullmatch(name.lower())):
                raise SettingError(f"{name}: a simulated port is sim or sim:micropython, with or without :unit=SEED")
            simulator = Simulator(micropython=bool(parts[1]), unit=int(parts[2]) if parts[2] else None)
            device = resources.enter_context(simulator).port
        link = Link(Connector(device))
        resources.callback(link.close)
        link.name, link.on_event = name, on_event or log_event
        board = Board(link, patience_s)
        board.resources.push(resources.pop_all())
        return board
