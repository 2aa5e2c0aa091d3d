"""The default model's guard tones, on simulated sweeps."""

from dataclasses import replace

import numpy as np
import pytest

from cracktone_bridge.sim.handheld import handheld_sweeps
from cracktone_edge import InputError
from cracktone_edge.microwave.model import PROBE_LIFTED
from cracktone_edge.microwave.sweeps import Sweeps
from cracktone_edge.readers import read_sweeps
from cracktone_host.microwave.training import Settings, train
from tests.support import shared
from tests.unseen_runs import shares, unseen_runs

QUICK = Settings(validate=False)


@pytest.fixture(scope="module")
def handheld():
    return read_sweeps([shared("data/probe/handheld.csv")])


@pytest.mark.parametrize("labels_alone", [False, True])
def test_unseen_solver_runs_with_no_lifted_training_sweeps(handheld, labels_alone):
    model = train(replace(handheld, groups=None, columns={}) if labels_alone else handheld, QUICK).model
    runs = unseen_runs(handheld)
    found = shares(model, runs)
    assert found["Cracks called sound"] <= 0.003
    assert found["Sound plates not called sound"] <= 0.01
    assert set(model.judge(runs[runs.columns["standoff_mm"] >= 0.9]).reasons) == {PROBE_LIFTED}
    assert (model.poses is None) == labels_alone


def test_the_guard_only_withholds_the_verdict_of_the_two_tone_svm(handheld):
    guarded, plain = (train(handheld, replace(QUICK, tone_count=count)).model for count in (None, 2))
    runs = unseen_runs(handheld)
    assert (guarded.svm_tones_hz, plain.guard_tones_hz) == (plain.tones_hz, ())
    runs = runs[runs.columns["standoff_mm"] <= 1]
    nearest, labels = plain.judge(runs).nearest, guarded.predict(runs)
    assert ((labels == nearest) | (labels == "unknown")).all()
    assert set(labels) == {"sound", "crack", "unknown"}


@pytest.mark.parametrize(("grid_ghz", "guards_ghz"), [((15.6, 16.5), ()), ((12, 15.6, 16.5), (12,))])
def test_short_sweeps_get_the_guard_tones_that_they_have_to_spare(grid_ghz, guards_ghz):
    model = train(Sweeps(*handheld_sweeps(repeats=2, frequencies_hz=np.multiply(grid_ghz, 1e9))), QUICK).model
    assert model.guard_tones_hz == tuple(ghz * 1e9 for ghz in guards_ghz)


def test_guard_tones_may_be_given():
    sweeps = Sweeps(*handheld_sweeps(repeats=2, frequencies_hz=[12e9, 15.6e9, 16e9, 16.5e9]))
    model = train(sweeps, replace(QUICK, tones_hz=(16.5e9, 15.6e9), guard_tones_hz=(12e9,))).model
    assert (model.svm_tones_hz, model.guard_tones_hz) == ((15.6e9, 16.5e9), (12e9,))
    with pytest.raises(InputError, match="needs tones_hz"):
        Settings(guard_tones_hz=(12e9,))


def test_poses_are_averaged_and_limited():
    sweeps = Sweeps(*handheld_sweeps(sound=10, cracked=12, repeats=3, frequencies_hz=[15.6e9, 16.5e9]))
    poses = train(sweeps, QUICK).model.poses
    assert (len(poses.depths_mm), np.count_nonzero(poses.depths_mm)) == (22, 12)
    repeats = sweeps.columns["depth_mm"] == poses.depths_mm[-1]
    np.testing.assert_allclose(poses.levels_db[-1], sweeps.levels_db[repeats].mean(axis=0), atol=0.001)
    many = Sweeps(*handheld_sweeps(sound=200, cracked=500, repeats=1, frequencies_hz=[15.6e9, 16.5e9]))
    assert len(train(many, QUICK).model.poses.depths_mm) == 600
