import pytest

from cracktone_bridge import open_board
from cracktone_bridge.sim.simulator import Simulator
from tests.driven_clock import driven_clock
from tests.edge.records.conftest import job, records

__all__ = ["driven_clock", "job", "records"]


@pytest.fixture
def simulator():
    with Simulator() as started:
        yield started


@pytest.fixture
def board(simulator):
    with open_board(simulator.port) as opened:
        yield opened
