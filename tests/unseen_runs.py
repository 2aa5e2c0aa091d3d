"""Scoring a microwave model on simulated sweeps that its training has not seen."""

import numpy as np

from cracktone_edge.readers import read_sweeps
from cracktone_host.microwave.dataset import tone_columns
from tests.support import shared

NOISE_DB = 0.05


def poses_mm(sweeps):
    return np.column_stack([sweeps.columns[name] for name in ("standoff_mm", "depth_mm", "offset_mm")])


def unseen_runs(seen):
    runs, known = read_sweeps([shared("data/probe/runs.csv")]), poses_mm(seen).tolist()
    return runs[np.array([pose not in known for pose in poses_mm(runs).tolist()])]


def shares(model, clean, repeats=20):
    """Each clean sweep is read many times, with noise on each level and on the gain, as in handheld.csv."""
    random = np.random.default_rng(0)
    levels_db = np.repeat(clean.levels_db[:, tone_columns(clean.frequencies_hz, model.tones_hz)], repeats, axis=0)
    labels = model.predict(random.normal(levels_db, NOISE_DB) + random.normal(0, NOISE_DB, (len(levels_db), 1)))
    standoff_mm, depth_mm, offset_mm = np.repeat(poses_mm(clean), repeats, axis=0).T
    cracks, plates, held, sound = (
        (depth_mm > 0) & (offset_mm <= 0.75),
        depth_mm == 0,
        standoff_mm <= 0.7,
        labels == "sound",
    )
    outcomes = {
        "Cracks called sound": sound[cracks & held],
        "Cracks 1 mm or deeper called sound": sound[cracks & held & (depth_mm >= 1)],
        "Sound plates not called sound": ~sound[plates & held],
        "Cracks named crack": labels[cracks & held] == "crack",
        "Cracks called unknown": labels[cracks & held] == "unknown",
        "Cracks called sound at 0.75-2 mm stand-off": sound[cracks & (standoff_mm >= 0.75) & (standoff_mm <= 2)],
        "Lifted plates called sound": sound[plates & (standoff_mm >= 0.9)],
        "Lifted plates called crack": labels[plates & (standoff_mm >= 0.9)] == "crack",
        "Sound plates called sound at 1-2 mm stand-off": sound[plates & (standoff_mm >= 1) & (standoff_mm <= 2)],
        "Sound plates called sound at 2.5-6 mm stand-off": sound[plates & (standoff_mm >= 2.5)],
    }
    return {name: flags.mean() for name, flags in outcomes.items() if len(flags)}
