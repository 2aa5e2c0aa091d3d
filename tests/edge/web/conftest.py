import pytest

from cracktone_edge.job.station import Station
from cracktone_edge.records import Records
from cracktone_edge.web.worker import Worker
from tests.driven_clock import driven_clock

__all__ = ["driven_clock"]


@pytest.fixture
def worker():
    """With no board, until a test gives its station one."""
    with Records.open() as records, Station(records) as station, Worker(station) as worker:
        yield worker
