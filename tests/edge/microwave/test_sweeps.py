import numpy as np
import pytest

from cracktone_edge import InputError
from cracktone_edge.microwave.sweeps import Sweeps
from tests.support import extra

PARTS = {
    "frequencies_hz": [1e9, 2e9],
    "levels_db": [[-1, -2], [-3, -4], [-5, -6]],
    "labels": [0, 1, 0],
    "groups": ["a", "b", "c"],
    "columns": {"depth_mm": [0, 1.5, None]},
}


def test_lists_and_integers_become_a_frame_and_a_summary():
    sweeps = Sweeps(**PARTS)
    extra("pandas")
    frame = sweeps.to_frame()
    assert list(frame) == ["label", "group", "depth_mm", 1_000_000_000, 2_000_000_000]
    assert frame.iloc[1].tolist() == ["1", "b", 1.5, -3, -4]
    assert repr(sweeps) == "<Sweeps: 3 of 2 points from 1 GHz to 2 GHz; 2 0, 1 1; with depth_mm>"


@pytest.mark.parametrize("rows", [slice(1, 2), [1], 1, -2, [False, True, False], np.array([False, True, False])])
def test_every_part_follows_a_selection(rows):
    extra("pandas")
    assert Sweeps(**PARTS)[rows].to_frame().to_numpy().tolist() == [["1", "b", 1.5, -3, -4]]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("frequencies_hz", [2e9, 1e9], "above the one before"),
        ("frequencies_hz", [1e9, np.inf], "finite"),
        ("frequencies_hz", [np.nan, 1e9], "finite"),
        ("frequencies_hz", [], "one row"),
        ("levels_db", [-1, -2], "a row for each sweep"),
        ("levels_db", [[-1, -2], [-3]], "equal length"),
        ("levels_db", np.ones((3, 2)) * 1j, "real numbers"),
        ("labels", ["a", "b"], "each of the 3 sweeps"),
        ("labels", "abc", "each of the 3 sweeps"),
        ("labels", ["a", np.nan, "b"], "sweep 2 has nan"),
        ("groups", ["a", "b", None], "sweep 3 has None"),
        ("columns", {"depth_mm": [1]}, "depth_mm must have one value"),
        ("columns", [1, 2, 3], "columns must"),
    ],
)
def test_bad_parts_are_named(name, value, message):
    with pytest.raises(InputError, match=message):
        Sweeps(**PARTS | {name: value})
