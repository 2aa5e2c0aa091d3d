import pytest

from cracktone_edge.job.station import Station
from cracktone_edge.records import Records
from tests.driven_clock import driven_clock

__all__ = ["driven_clock"]


@pytest.fixture
def records():
    with Records.open() as records:
        yield records


@pytest.fixture
def station(records):
    with Station(records, "sim") as station:
        yield station
