"""The default microwave model beside the paper's recipe, both trained on handheld.csv. All of it is simulated."""

from dataclasses import replace
from pathlib import Path

import numpy as np

import cracktone_models
from cracktone_bridge.sim.handheld import handheld_sweeps
from cracktone_edge import load_model
from cracktone_edge.microwave.sweeps import Sweeps
from cracktone_edge.readers import read_sweeps
from cracktone_host.microwave.paper import recipe
from cracktone_host.microwave.training import Settings, train
from tests.benchmarks.harness import Result
from tests.support import shared
from tests.unseen_runs import poses_mm, shares, unseen_runs

REPEATS = 200
# Made as the shared runs were, by cracktone_bridge/sim/probe_data/probe.py, with more shallow cracks and lifted poses.
FURTHER_RUNS = Path(__file__).with_name("further_runs.npz")


def solver_runs(handheld):
    unseen = unseen_runs(handheld)
    with np.load(FURTHER_RUNS) as further:
        levels_db = np.vstack([unseen.levels_db, further["levels_db"]])
        poses = np.vstack([poses_mm(unseen), further["poses_mm"]])
    columns = dict(zip(("standoff_mm", "depth_mm", "offset_mm"), poses.T, strict=True))
    return Sweeps(handheld.frequencies_hz, levels_db, columns=columns)


def run():
    handheld = read_sweeps([shared("data/probe/handheld.csv")])
    ours = train(handheld, Settings(validate=False)).model
    others = {
        "from labels alone": train(replace(handheld, groups=None, columns={}), Settings(validate=False)).model,
        "two tones": train(handheld, Settings(2, validate=False)).model,
        "three tones": train(handheld, Settings(3, validate=False)).model,
        "the shipped model": load_model(Path(cracktone_models.__file__).with_name("simulated-probe")),
        "the paper's recipe": recipe.train(handheld).model,
    }
    tones_hz = np.unique([tone_hz for model in (ours, *others.values()) for tone_hz in model.tones_hz])
    between = Sweeps(*handheld_sweeps(7, sound=500, cracked=5000, repeats=1, frequencies_hz=tones_hz, noise_db=0))
    for name, clean in (("unseen solver runs", solver_runs(handheld)), ("poses interpolated between runs", between)):
        by_others = {title: shares(model, clean, REPEATS) for title, model in others.items()}
        for work, share in shares(ours, clean, REPEATS).items():
            note = "; ".join(f"{title}: {found[work]:.2%}" for title, found in by_others.items())
            yield Result(f"{work}, {name}", 100 * share, "%", note=note)
