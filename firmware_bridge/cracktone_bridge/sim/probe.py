"""The simulated probe: S11 at any pose, interpolated between the full-wave solver runs in `probe_data/`."""

import math
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Reals = NDArray[np.float64]
Complexes = NDArray[np.complex128]

FREQUENCIES_HZ = np.linspace(12e9, 18e9, 201)
_FINE_FREQUENCIES_HZ = np.linspace(12e9, 18e9, 801)

# Outside the solved range the nearest run is used, but a crack fades out.
_STANDOFF_RANGE_MM = (0.25, 3.0)
_DEEPEST_MM = 2.25
_FADE_FROM_MM, _FADE_TO_MM = 3.0, 4.0

# No run has paint. It is taken as a wider gap and a lower resonance, so that 0.25 mm moves a sound plate about 3 dB.
_PAINT_PERMITTIVITY = 3.5
_PAINT_DETUNING_PER_MM = 0.07

_TRAVEL_PER_READING_MM = 0.5
_PLATE_LENGTH_MM = 1100.0
# The first cracks are close, so that short scans find one. Later gaps let a display return to sound.
_CRACKS_AT_MM = (6.0, 26.0, 46.0, 66.0, 86.0, 256.0, 426.0, 596.0, 766.0, 936.0)
_PLATE_DEPTHS_MM = (1.5, 0.8, 2.2, 1.1, 1.8)


class Pose(NamedTuple):
    standoff_mm: float = 0.5
    depth_mm: float = 0.0
    """0 is sound metal."""
    offset_mm: float = 0.0
    """From the crack to the probe's centre."""
    paint_mm: float = 0.0


AIR = Pose(standoff_mm=_STANDOFF_RANGE_MM[1])


def s11(pose: Pose, frequencies_hz: ArrayLike) -> Complexes:
    """Outside 12-18 GHz, the value at the band's edge."""
    unpainted_hz = np.multiply(frequencies_hz, 1 + _PAINT_DETUNING_PER_MM * pose.paint_mm)
    return np.asarray(np.interp(unpainted_hz, _FINE_FREQUENCIES_HZ, _spectrum(pose)))


def roaming_pose(reading: int) -> Pose:
    """The pose of a hand-held probe at its n-th reading along a cracked plate."""
    along_mm = reading * _TRAVEL_PER_READING_MM % _PLATE_LENGTH_MM
    offset_mm, crack = min((abs(along_mm - at_mm), crack) for crack, at_mm in enumerate(_CRACKS_AT_MM))
    standoff_mm = 0.5 + 0.12 * math.sin(reading / 23) + 0.05 * math.sin(reading / 7.3)
    if offset_mm >= _FADE_TO_MM:
        return Pose(standoff_mm)
    return Pose(standoff_mm, _PLATE_DEPTHS_MM[crack % len(_PLATE_DEPTHS_MM)], offset_mm)


class Interpolation:
    """Kriging of the sound plates along the stand-off, plus kriging of what a crack adds to them.

    The length scales are those with the least error on left-out runs.
    """

    def __init__(self, poses_mm: Reals, values: Complexes) -> None:
        sound = poses_mm[:, 1] == 0
        self._sound_points = self._sound_coordinates(poses_mm[sound])
        self._sound_weights = _fit(self._sound_points, values[sound])
        cracks_mm = poses_mm[~sound]
        added = (values[~sound] - self._without_crack(cracks_mm)) / self._strength(cracks_mm)
        self._crack_points = self._crack_coordinates(cracks_mm)
        self._crack_weights = _fit(self._crack_points, added)

    def __call__(self, poses_mm: Reals) -> Complexes:
        """Rows of stand-off, depth and offset."""
        values = self._without_crack(poses_mm)
        if poses_mm[:, 1].any():
            added = _matern(self._crack_coordinates(poses_mm), self._crack_points) @ self._crack_weights
            values += self._strength(poses_mm) * added
        return values

    def _without_crack(self, poses_mm: Reals) -> Complexes:
        return _matern(self._sound_coordinates(poses_mm), self._sound_points) @ self._sound_weights

    @staticmethod
    def _sound_coordinates(poses_mm: Reals) -> Reals:
        return poses_mm[:, :1] ** -0.5 / 0.4

    @staticmethod
    def _crack_coordinates(poses_mm: Reals) -> Reals:
        standoff_mm, depth_mm, offset_mm = poses_mm.T
        detuning = depth_mm**0.7 * np.exp(-((offset_mm / 0.86) ** 2))
        return np.column_stack([standoff_mm**-0.5 / 0.24, detuning / 0.41, offset_mm / 8.7, depth_mm / 3.6])

    @staticmethod
    def _strength(poses_mm: Reals) -> Reals:
        depth_mm, offset_mm = poses_mm[:, 1:2], poses_mm[:, 2:]
        fade = np.interp(offset_mm, (_FADE_FROM_MM, _FADE_TO_MM), (1, 0))
        return np.asarray(np.tanh(depth_mm / 0.5) * np.exp(-((offset_mm / 2.8) ** 2)) * fade)


def _matern(points: Reals, others: Reals) -> Reals:
    distance = np.sqrt(5 * ((points[:, None] - others) ** 2).sum(axis=2))
    return np.asarray((1 + distance + distance**2 / 3) * np.exp(-distance))


def _fit(points: Reals, values: Complexes) -> Complexes:
    return np.asarray(np.linalg.solve(_matern(points, points) + 1e-7 * np.eye(len(points)), values), np.complex128)


def _halve_steps(rows: Complexes) -> Complexes:
    """Insert a column between each two, by cubic interpolation."""
    padded = np.pad(rows, ((0, 0), (1, 1)), mode="reflect", reflect_type="odd")
    middles = (9 * (padded[:, 1:-2] + padded[:, 2:-1]) - padded[:, :-3] - padded[:, 3:]) / 16
    return np.insert(rows, np.arange(1, rows.shape[1]), middles, axis=1)


@cache
def _runs() -> tuple[Interpolation, Complexes]:
    with np.load(Path(__file__).with_name("probe_data") / "runs.npz") as runs:
        shapes = _halve_steps(_halve_steps(runs["shapes"].astype(np.complex128)))
        return Interpolation(runs["poses_mm"], runs["amounts"].astype(np.complex128)), shapes


@lru_cache(maxsize=64)
def _spectrum(pose: Pose) -> Complexes:
    amounts_at, shapes = _runs()
    nearest_mm, furthest_mm = _STANDOFF_RANGE_MM
    gap_mm = min(max(pose.standoff_mm + pose.paint_mm / _PAINT_PERMITTIVITY, nearest_mm), furthest_mm)
    depth_mm = min(max(pose.depth_mm, 0.0), _DEEPEST_MM)
    spectrum = amounts_at(np.array([[gap_mm, depth_mm, min(abs(pose.offset_mm), _FADE_TO_MM)]]))[0] @ shapes
    # Far from any run the interpolation can overshoot, and a passive probe has no gain.
    return np.asarray(spectrum / np.maximum(np.abs(spectrum), 1))
