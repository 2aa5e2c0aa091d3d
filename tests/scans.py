"""Simulated scans with positions: lines of true solver runs, and lines interpolated between those runs."""

import numpy as np

from cracktone_bridge.sim.probe import Pose, s11
from tests.support import shared

NOISE_DB = 0.05


def noisy(levels_db, random):
    """Noise on each level and on the gain, as in handheld.csv."""
    return random.normal(levels_db, NOISE_DB) + random.normal(0, NOISE_DB, (len(levels_db), 1))


def wandering_mm(x_mm, random, middle_mm=0.5, swing_mm=0.08):
    slow, fast = random.uniform(0, 2 * np.pi, 2)
    return middle_mm + swing_mm * (0.7 * np.sin(x_mm / 9 + slow) + 0.3 * np.sin(x_mm / 3 + fast))


def interpolated_line(tones_hz, x_mm, standoffs_mm, cracks, random):
    """`cracks` holds pairs of x and depth in mm. A reading sees the nearest."""
    levels_db = []
    for x, standoff_mm in zip(x_mm, np.broadcast_to(standoffs_mm, len(x_mm)), strict=True):
        offset_mm, depth_mm = min(((abs(x - at_mm), depth_mm) for at_mm, depth_mm in cracks), default=(9, 0))
        levels_db.append(20 * np.log10(abs(s11(Pose(standoff_mm, depth_mm * (offset_mm < 4), offset_mm), tones_hz))))
    return noisy(np.array(levels_db), random)


class SolverRuns:
    """The runs of runs.npz on its regular grid. No cracked one is in handheld.csv."""

    def __init__(self, tones_hz):
        with np.load(shared("data/probe/runs.npz")) as runs:
            columns = [abs(runs["frequency_hz"] - tone_hz).argmin() for tone_hz in tones_hz]
            poses_mm = np.column_stack([runs[name] for name in ("standoff_mm", "depth_mm", "offset_mm")])
            levels_db = 20 * np.log10(abs(runs["s11"][:, columns]))
        self._levels_db = dict(zip(map(tuple, poses_mm.round(3).tolist()), levels_db, strict=True))
        self._plates_mm = np.array([pose[0] for pose in self._levels_db if not pose[1]])

    def plate(self, standoff_mm):
        return self._levels_db[self._plates_mm[abs(self._plates_mm - standoff_mm).argmin()], 0, 0]

    def crossings(self):
        """Each stand-off and depth that was solved at several offsets."""
        return [pose[:2] for pose in self._levels_db if pose[2] == 2]

    def line(self, standoff_mm, depth_mm, step_mm, shift_mm, random):
        """Over a crack at x = 0, leaving out offsets that were not solved. Over sound metal the stand-off wanders."""
        rows = []
        drift = random.uniform(-0.012, 0.012)
        for x_mm in (np.arange(-12, 12, step_mm) + shift_mm).tolist():
            if abs(x_mm) > 3:
                rows.append((x_mm, self.plate(np.clip(standoff_mm + drift * x_mm, 0.3, 0.7))))
            elif (pose := (standoff_mm, depth_mm, abs(x_mm))) in self._levels_db:
                rows.append((x_mm, self._levels_db[pose]))
        return np.array([x_mm for x_mm, _ in rows]), noisy(np.array([levels_db for _, levels_db in rows]), random)
