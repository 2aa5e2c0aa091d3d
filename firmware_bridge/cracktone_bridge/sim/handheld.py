"""Labelled sweeps of the simulated probe, with the variation of hand-held use."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cracktone_bridge.sim.probe import FREQUENCIES_HZ, Pose, Reals
from cracktone_bridge.sim.unit import Unit

STANDOFF_RANGE_MM = (0.3, 0.7)
DEPTH_RANGE_MM = (0.5, 2.25)
OFFSET_RANGE_MM = (0.0, 0.75)
LIFTED_RANGE_MM = (0.8, 3.0)
_IDEAL_UNIT = Unit()


class HandheldSweeps(NamedTuple):
    frequencies_hz: Reals
    levels_db: Reals
    labels: NDArray[np.str_]
    groups: NDArray[np.str_]
    columns: dict[str, Reals]


def handheld_sweeps(
    seed: int = 0,
    sound: int = 66,
    cracked: int = 60,
    repeats: int = 5,
    unit: Unit = _IDEAL_UNIT,
    frequencies_hz: ArrayLike = FREQUENCIES_HZ,
    noise_db: float = 0.05,
    lifted: int = 0,
) -> HandheldSweeps:
    """`sound` and `cracked` count poses. Each is a group, swept `repeats` times with noise per point and per sweep.

    `lifted` adds single sweeps of sound metal from above the stand-off range, marked in a column of that name.
    """
    random = np.random.default_rng(seed)

    def covering(range_mm: tuple[float, float], count: int) -> Reals:
        low_mm, high_mm = range_mm
        return np.round(low_mm + (high_mm - low_mm) * (random.permutation(count) + random.random(count)) / count, 3)

    held = sound + cracked
    poses_mm = np.zeros((held + lifted, 3))
    poses_mm[:sound, 0] = covering(STANDOFF_RANGE_MM, sound)
    for column, range_mm in enumerate((STANDOFF_RANGE_MM, DEPTH_RANGE_MM, OFFSET_RANGE_MM)):
        poses_mm[sound:held, column] = covering(range_mm, cracked)
    poses_mm[held:, 0] = np.geomspace(*LIFTED_RANGE_MM, lifted).round(3)
    grid_hz = np.asarray(frequencies_hz, dtype=np.float64)
    clean_db = np.array([unit.levels_db(Pose(*pose_mm), grid_hz) for pose_mm in poses_mm.tolist()])
    rows = np.concatenate([random.permutation(np.repeat(np.arange(held), repeats)), np.arange(held, held + lifted)])
    noise = random.normal(0, noise_db, (len(rows), len(grid_hz))) + random.normal(0, noise_db, (len(rows), 1))
    columns = dict(zip(("standoff_mm", "depth_mm", "offset_mm"), poses_mm[rows].T, strict=True))
    if lifted:
        columns["lifted"] = (rows >= held).astype(np.float64)
    return HandheldSweeps(
        grid_hz,
        clean_db[rows] + noise,
        np.array(["sound" if row < sound else "crack" if row < held else "lifted" for row in rows]),
        np.array([f"simulated-{seed}-{row}" if row < held else "lifted" for row in rows]),
        columns,
    )
