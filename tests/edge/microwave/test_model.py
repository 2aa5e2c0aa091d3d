import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cracktone_bridge.sim.handheld import handheld_sweeps
from cracktone_bridge.sim.probe import Pose
from cracktone_bridge.sim.unit import Unit
from cracktone_edge import InputError, load_model
from cracktone_edge.microwave.model import (
    NOT_FINITE,
    OUT_OF_RANGE,
    PROBE_LIFTED,
    UNLIKE_FLAW,
    UNLIKE_SOUND,
    verdict_map,
)
from cracktone_edge.microwave.sweeps import Sweeps
from cracktone_edge.model import build_model
from tests.support import extra

# Worked by hand: sound where x + y > -10, and seen within 0.5 dB of the line from (-4, -4) to (-2, -4).
BY_HAND = {
    "kind": "microwave",
    "classes": ["crack", "sound"],
    "input": {"tones_hz": [15_000_000_000, 16_000_000_000]},
    "tables": {
        "low_db": [-20, -20],
        "high_db": [0, 0],
        "degree": 1,
        "boundaries": [[10, -1, -1]],
        "sound": {
            "class": 1,
            "centres_db": [[-3, -4]],
            "axes": [[[0, 1], [1, 0]]],
            "half_widths_db": [[0.5, 1.5]],
            "scatter_db": 0.1,
            "standoffs_mm": [0.3, 0.7],
            "curve_db": [[-2, -4], [-4, -4]],
        },
        "estimates": {},
    },
}
CASES = [
    ([-3, -4], "sound", "sound", ""),
    ([-4.49, -3.51], "sound", "sound", ""),
    ([-3, -3.49], "unknown", "sound", UNLIKE_SOUND),
    ([-4.51, -4], "unknown", "sound", UNLIKE_SOUND),
    ([-3, -7.01], "crack", "crack", ""),
    ([-20, -20], "crack", "crack", ""),
    ([-20.01, -4], "unknown", "crack", OUT_OF_RANGE),
    ([0.01, -4], "unknown", "sound", OUT_OF_RANGE),
    ([1e300, 1e300], "unknown", "sound", OUT_OF_RANGE),
    ([np.inf, -4], "unknown", "sound", NOT_FINITE),
    ([-3, np.nan], "unknown", "crack", NOT_FINITE),
]


@pytest.fixture(scope="module", params=["table", "fixed"])
def shipped(request):
    return load_model("simulated-probe", request.param)


@pytest.mark.parametrize("engine", ["table", "fixed"])
@pytest.mark.parametrize("copies", [1, 3000])
def test_verdicts_worked_by_hand(engine, copies):
    model = build_model(BY_HAND, engine)
    rows, labels, nearest, reasons = (list(column) * copies for column in zip(*CASES, strict=True))
    verdicts = model.judge(rows)
    assert (verdicts.labels.tolist(), verdicts.nearest.tolist(), verdicts.reasons.tolist()) == (
        labels,
        nearest,
        reasons,
    )
    assert model.predict(rows).tolist() == labels
    assert [model.predict_one(row) for row, *_ in CASES] == labels[: len(CASES)]


def guarded_by_hand(**changes):
    """The same SVM, after a lift tone that reads -3 to -1 when seated. Cracks were seen within 2 dB of (-2, -3, -9)."""
    axes = np.eye(3).tolist()
    sound = {
        "centres_db": [[-2, -3, -4]],
        "axes": [axes],
        "half_widths_db": [[0.5, 1.5, 0.5]],
        "curve_db": [[-2] * 3] * 2,
    }
    guard = {
        "svm_tones": [1, 2],
        "seated_low_db": [-3, -20, -20],
        "seated_high_db": [-1, -1, -1],
        "flaws": {"centres_db": [[-2, -3, -9]], "axes": [axes], "half_widths_db": [[2, 2, 2]]},
    }
    tables = {"low_db": [-20] * 3, "high_db": [0] * 3, "sound": BY_HAND["tables"]["sound"] | sound}
    tones_hz = [12_000_000_000, *BY_HAND["input"]["tones_hz"]]
    return BY_HAND | {
        "input": {"tones_hz": tones_hz},
        "tables": BY_HAND["tables"] | tables | {"guard": guard | changes},
    }


@pytest.mark.parametrize("engine", ["table", "fixed"])
@pytest.mark.parametrize(
    ("row", "verdict"),
    [
        ([-2, -3, -4], ("sound", "sound", "")),
        ([-2.6, -3, -4], ("unknown", "sound", UNLIKE_SOUND)),
        ([-2, -3, -9], ("crack", "crack", "")),
        ([-2, -3, -11.1], ("unknown", "crack", UNLIKE_FLAW)),
        ([-3.1, -3, -9], ("unknown", "crack", PROBE_LIFTED)),
        ([-2, -0.9, -4], ("unknown", "sound", PROBE_LIFTED)),
        ([-21, -3, -9], ("unknown", "crack", OUT_OF_RANGE)),
        ([np.nan, -3, -4], ("unknown", "sound", NOT_FINITE)),
    ],
)
def test_guarded_verdicts_worked_by_hand(engine, row, verdict):
    model = build_model(guarded_by_hand(), engine)
    assert (model.svm_tones_hz, model.guard_tones_hz) == ((15e9, 16e9), (12e9,))
    assert model.judge([row])[0][:3] == model.judge([row] * 300)[-1][:3] == verdict
    assert model.predict_one(row) == verdict[0]


@pytest.mark.parametrize(
    "damage", [{"svm_tones": [2, 1]}, {"svm_tones": [1, 3]}, {"svm_tones": []}, {"seated_low_db": [0]}, {"flaws": {}}]
)
def test_a_damaged_guard_is_refused(damage):
    with pytest.raises(InputError, match="damaged"):
        build_model(guarded_by_hand(**damage))


def test_the_sound_curve_worked_by_hand():
    model = build_model(BY_HAND)
    assert model.sound_levels_db([0.5, 9]).tolist() == [[-3, -4], [-4, -4]]
    np.testing.assert_equal(model.off_sound_db([[-3, -5], [1, -8], [np.nan, 0]]), [1, 5, np.nan])
    x_db, y_db, labels = verdict_map(model, 21)
    assert [(x_db[x], y_db[y]) for y, x in np.argwhere(labels == "sound")] == [(-4, -4), (-3, -4), (-2, -4)]


@pytest.mark.parametrize(
    "row",
    [
        [],
        [-3],
        [-3] * 5,
        [[-3] * 4],
        [[-3]] * 4,
        ["-3"] * 4,
        [-3, -3, -3, None],
        [-3j, -4] * 2,
        -3,
        "abcd",
        [99, "x"] * 2,
    ],
)
def test_a_row_that_does_not_fit_is_refused(shipped, row):
    for call in (
        shipped.predict_one,
        lambda row: shipped.predict([row]),
        lambda row: shipped.predict_one(np.array(row)),
    ):
        with pytest.raises(InputError, match=f"{shipped.tones_hz[-2] / 1e9:g} and"):
            call(row)


def test_an_empty_batch_has_no_verdicts(shipped):
    assert len(shipped.predict(np.empty((0, 4)))) == len(shipped.judge([])) == 0


@given(st.lists(st.floats(-12, 0) | st.floats(), min_size=4, max_size=4))
def test_one_row_gets_the_verdict_of_a_batch(shipped, row):
    assert shipped.predict_one(row) == shipped.predict_one(np.array(row)) == shipped.predict([row])[0]


def test_a_large_batch_gets_the_verdicts_of_single_rows_and_is_left_unchanged():
    model = load_model("simulated-probe")
    random = np.random.default_rng(0)
    rows = random.normal(model.sound_levels_db(random.uniform(0.3, 0.7, 20_000)), 0.2).astype(np.float32)
    before = rows.copy()
    labels = model.predict(rows).tolist()
    assert labels == [model.predict_one(row) for row in rows]
    assert set(labels) == {"sound", "unknown", "crack"}
    np.testing.assert_array_equal(rows, before)


def test_the_shipped_model_reads_new_simulated_plates(shipped):
    new = handheld_sweeps(seed=99, sound=150, cracked=150, repeats=2, frequencies_hz=shipped.tones_hz)
    verdicts, sound = shipped.judge(new.levels_db), new.labels == "sound"
    assert np.mean(verdicts.labels[sound] == "sound") > 0.98
    assert np.mean(verdicts.labels[~sound] == "sound") < 0.003
    assert np.mean(verdicts.labels[~sound] == "crack") > 0.93
    found = verdicts.labels == "crack"
    depth_errors_mm = np.abs(verdicts.estimates["depth_mm"] - new.columns["depth_mm"])
    assert np.mean(depth_errors_mm[found] <= verdicts.estimates["depth_error_mm"][found]) > 0.8
    assert np.isnan(depth_errors_mm[~found]).all()
    assert np.nanmean(np.abs(verdicts.estimates["standoff_mm"] - new.columns["standoff_mm"])[sound]) < 0.01


def test_the_shipped_model_tells_a_lifted_probe_from_a_dead_detector(shipped):
    poses = [Pose(standoff_mm, depth_mm) for standoff_mm in np.linspace(0.9, 3, 22) for depth_mm in (0, 1, 2)]
    lifted_db = np.repeat([Unit().levels_db(pose, shipped.tones_hz) for pose in poses], 20, axis=0)
    verdicts = shipped.judge(np.random.default_rng(0).normal(lifted_db, 0.05))
    assert set(verdicts.labels) == {"unknown"}
    assert np.mean(verdicts.reasons == PROBE_LIFTED) > 0.95
    assert set(shipped.judge([[-60] * 4, [-40] * 4, [10] * 4]).reasons) == {OUT_OF_RANGE}


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("input", "tones_hz"), [2, 1]),
        (("input", "tones_hz"), [1.5, 2]),
        (("tables", "degree"), 10**6),
        (("tables", "low_db"), [5, 5]),
        (("tables", "high_db"), [1e9, 0]),
        (("tables", "boundaries"), [[1, 2]]),
        (("tables", "sound", "class"), 2),
        (("tables", "sound", "axes"), []),
        (("tables", "sound", "axes"), [[[0, 7], [1, 0]]]),
    ],
)
def test_damaged_tables_are_refused(path, value):
    document = part = copy.deepcopy(BY_HAND)
    for key in path[:-1]:
        part = part[key]
    part[path[-1]] = value
    with pytest.raises(InputError, match="damaged tables"):
        build_model(document)


def test_whole_sweeps_are_read_at_the_tones_and_between_the_points_of_a_fine_grid():
    model = build_model(BY_HAND)
    for grid_hz in (np.linspace(14e9, 17e9, 4), np.linspace(14.001e9, 17e9, 200)):
        sweeps = Sweeps(grid_hz, [12 - grid_hz / 1e9, 72 - 5 * grid_hz / 1e9])
        np.testing.assert_allclose(model.tones.levels_db(sweeps), [[-3, -4], [-3, -8]])
        assert model.predict(sweeps).tolist() == model.judge(sweeps).labels.tolist() == ["sound", "crack"]
        assert len(model.judge(sweeps[:0])) == 0
    for grid_hz, cause in (([14e9, 17e9], "too coarse to interpolate"), ([1e9, 2e9], "do not cover")):
        with pytest.raises(InputError, match=cause):
            model.predict(Sweeps(grid_hz, [[-3, -4]]))


@pytest.mark.parametrize("engine", ["table", "onnx", "fixed"])
def test_a_model_pickles(engine):
    if engine == "onnx":
        extra("onnxruntime")
    model = load_model("simulated-probe", engine)
    again = pickle.loads(pickle.dumps(model))
    assert (again.id, again.engine) == (model.id, engine)
    assert again.predict(model.document["checks"]["inputs"]).tolist() == model.document["checks"]["labels"]
