import numpy as np
import pytest

from cracktone_edge import InputError
from cracktone_edge.readers import ReadOptions, read_hits, stream_hits, stream_sweeps


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("levels", "banana"),
        ("frequency_unit", 9),
        ("parameter", 21),
        ("channels", "first"),
        ("channels", [1.5]),
        ("channels", -1),
        ("channels", True),
        ("all_events", "no"),
        ("sample_rate_hz", 0),
        ("sample_rate_hz", "5MHz"),
        ("gain_db", float("nan")),
        ("lockout_us", -1),
        ("min_counts", float("nan")),
        ("event_definition_us", None),
    ],
)
def test_an_impossible_value_is_refused_by_name(name, value):
    with pytest.raises(InputError, match=f"{name} must be"):
        ReadOptions(**{name: value})


@pytest.mark.parametrize(
    ("channels", "expected"), [("all", [1, 2, 3]), (2, [2]), ([3, 1], [1, 3]), ("1, 3", [1, 3]), (np.array([2]), [2])]
)
def test_channels_in_every_spelling(tmp_path, channels, expected):
    path, options = tmp_path / "hits.npz", ReadOptions(channels=channels)
    np.savez(path, waveforms=np.eye(3, 64), sample_rate=1e6, channels=[1, 2, 3])
    assert read_hits(path, options).channels.tolist() == expected
    assert [hits.channels.tolist() for hits in stream_hits(path, options)] == [expected]


def test_sweeps_stream_whole_or_at_tones(tmp_path):
    (tmp_path / "a.csv").write_text("label,12,13\nSound,-1,-2\n")
    (tmp_path / "b.csv").write_text("label,12,13,14\ncrack,-3,-4,-5\n")
    options = ReadOptions(frequency_unit="GHz")
    whole = [(sweeps.labels.tolist(), sweeps.levels_db.tolist()) for sweeps in stream_sweeps(tmp_path, options)]
    assert whole == [(["sound"], [[-1, -2]]), (["crack"], [[-3, -4, -5]])]
    assert [sweeps.levels_db.tolist() for sweeps in stream_sweeps(tmp_path, [13e9], options)] == [[[-2], [-4]]]


def test_arguments_of_the_wrong_kind_are_named(tmp_path):
    with pytest.raises(InputError, match="must be a ReadOptions, not dict"):
        stream_hits(tmp_path, {"channels": 1})
    with pytest.raises(InputError, match="rising order"):
        list(stream_sweeps(tmp_path, [13e9, 12e9]))
