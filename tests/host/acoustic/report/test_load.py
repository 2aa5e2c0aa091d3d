import numpy as np
import pytest

from cracktone_edge.readers.load_log import LoadLog
from cracktone_host.acoustic.report.load import estimate_offset, has_signal, load_from_log

LOG_TIMES_S = np.arange(0, 60.01, 0.1)


def estimated(true_load, last_hit_s, offset_s=7.3, gain=0.002, log_load=None):
    """Simulated: a recorder that sees the load through an unknown gain and zero, with noise."""
    rng = np.random.default_rng(1)
    times_s = np.sort(rng.uniform(10, last_hit_s, 800))
    parametric = 0.4 + gain * (true_load(times_s) + rng.normal(0, 3, len(times_s)))
    log = LoadLog(LOG_TIMES_S, (log_load or true_load)(LOG_TIMES_S), "Load", "N")
    return estimate_offset(log, times_s + offset_s, parametric)


def ramp_and_hold(times_s):
    return 100 * np.minimum(times_s, 60)


@pytest.mark.parametrize("offset_s", [7.3, -4.0])
@pytest.mark.parametrize("gain", [0.002, -1.0])
@pytest.mark.parametrize(
    ("load", "last_hit_s"),
    [
        (ramp_and_hold, 90),
        (lambda t: -ramp_and_hold(t), 90),
        (lambda t: np.where(t < 50, 100 * t, 0), 52),
        (lambda t: 100 * np.minimum(t, 40), 60),
        (lambda t: 100 * t * (1 + np.sin(t / 2)) / 2, 60),
    ],
    ids=["hold after the log", "compression", "break", "hold in the log", "growing cycles"],
)
def test_a_known_offset_is_recovered(load, last_hit_s, offset_s, gain):
    found = estimated(load, last_hit_s, offset_s, gain)
    assert found.offset_s == pytest.approx(offset_s, abs=0.3)
    assert abs(found.offset_s - offset_s) <= found.uncertainty_s


def test_no_offset_is_guessed_where_several_fit_or_none_does():
    assert estimated(ramp_and_hold, last_hit_s=45) is None
    assert estimated(lambda t: 3000 + 2000 * np.sin(t), last_hit_s=40) is None
    assert estimated(lambda t: 100 * t * (1 + np.sin(t / 2)), 60, log_load=ramp_and_hold) is None


def test_hits_outside_the_log_get_no_load():
    log = LoadLog(np.array([0.0, 10]), np.array([0.0, 1000]), "Load", "N")
    load = load_from_log(log, 5, np.array([4.9, 5, 7.5, 15, 15.1, np.nan]))
    np.testing.assert_array_equal(load.at_hits, [np.nan, 0, 250, 1000, np.nan, np.nan])


def test_an_input_with_nothing_connected_is_told_from_a_coarse_or_cyclic_load():
    rng = np.random.default_rng(0)
    assert not has_signal(np.full(100, 0.2))
    assert not has_signal(np.full(100, np.nan))
    assert not has_signal(0.0003 * rng.integers(0, 6, 500))
    assert has_signal(np.linspace(0, 14, 3000).round(1))
    assert has_signal((3 * np.sin(rng.uniform(0, 7, 3000)) / 0.0003).round() * 0.0003)
