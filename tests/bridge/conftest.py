import pytest

from cracktone_bridge import open_board
from tests.driven_clock import driven_clock, real_time
from tests.support import real_micropython

__all__ = ["driven_clock", "real_time"]


@pytest.fixture(params=["cpython", "micropython"])
def micropython(request):
    """Whether the firmware runs under the real interpreter."""
    return request.param == "micropython" and bool(real_micropython())


@pytest.fixture
def board(request, micropython):
    """The physical board of `pytest --port DEVICE`, or else a simulated one."""
    device = request.config.getoption("--port")
    if device and micropython:
        pytest.skip("a physical board is tested once")
    with open_board(device or ("sim:micropython" if micropython else "sim")) as board:
        yield board
