"""A simulated plate with finite cracks, and the hand that rolls the probe and its wheels over it."""

import math
import time
from collections import deque
from typing import NamedTuple

import numpy as np

from cracktone_bridge.sim.probe import Pose

# A 30 mm wheel on an encoder of 600 pulses a turn, each of which counts twice.
NOMINAL_COUNTS_PER_MM = 2 * 600 / (math.pi * 30)
_DIAMETER_TOLERANCE = 0.03

# Guesses, since every solver run has an endless crack along the broad wall. Both make a crack act as a shallower one.
_SENSED_LENGTH_MM = 4.0
_SHARE_WHEN_TURNED = 0.25
_SENSED_WIDTH_MM = 1.5

_MOST_LEAD_S = 0.005
_WOBBLE_MM = 0.1
_WOBBLE_PERIOD_MM = 70.0


class Crack(NamedTuple):
    """A straight crack. The probe's broad wall lies along y, so a crack along y gives the full signal."""

    start_x_mm: float
    start_y_mm: float
    end_x_mm: float
    end_y_mm: float
    depth_mm: float

    @property
    def length_mm(self) -> float:
        return math.hypot(self.end_x_mm - self.start_x_mm, self.end_y_mm - self.start_y_mm)

    def seen_from(self, x_mm: float, y_mm: float) -> tuple[float, float]:
        """The depth and the offset, in mm, of the endless crack that stands in for this one at a place."""
        length_mm = self.length_mm
        cosine, sine = (self.end_x_mm - self.start_x_mm) / length_mm, (self.end_y_mm - self.start_y_mm) / length_mm
        x_mm, y_mm = x_mm - self.start_x_mm, y_mm - self.start_y_mm
        along_mm, reach_mm = x_mm * cosine + y_mm * sine, _SENSED_LENGTH_MM / 2
        covered = max(min(along_mm + reach_mm, length_mm) - max(along_mm - reach_mm, 0), 0) / _SENSED_LENGTH_MM
        turned = _SHARE_WHEN_TURNED + (1 - _SHARE_WHEN_TURNED) * sine**2
        return self.depth_mm * covered * turned, abs(x_mm * sine - y_mm * cosine)


DEFAULT_CRACKS = (Crack(20, -6, 20, 10, 1.5), Crack(55, -12, 59, 8, 0.8), Crack(85, 5, 85, 17, 2.2))


class Stroke(NamedTuple):
    x_mm: float
    y_mm: float
    speed_mm_s: float
    standoff_mm: float


class PlateScene:
    """Its time is what the board's work would take on a Pico, so a slow machine does not make the hand too fast."""

    def __init__(self, unit_seed: int | None) -> None:
        self.cracks: tuple[Crack, ...] = DEFAULT_CRACKS
        self.strokes: deque[Stroke] = deque()
        self.x_mm = self.y_mm = 0.0
        self.counts_per_mm = [NOMINAL_COUNTS_PER_MM] * 2
        if unit_seed is not None:
            errors = np.random.default_rng([abs(unit_seed), 2]).uniform(-_DIAMETER_TOLERANCE, _DIAMETER_TOLERANCE, 2)
            self.counts_per_mm = (NOMINAL_COUNTS_PER_MM / (1 + errors)).tolist()
        self._standoff_mm = Pose().standoff_mm
        self._counted_from_mm = (0.0, 0.0)
        self._real_time_due_s = 0.0

    def pass_time(self, duration_s: float) -> None:
        if self.strokes:
            self._keep_to_real_time(duration_s)
        while self.strokes and duration_s > 0:
            stroke = self.strokes[0]
            self._standoff_mm = stroke.standoff_mm
            needed_s = math.hypot(stroke.x_mm - self.x_mm, stroke.y_mm - self.y_mm) / stroke.speed_mm_s
            if needed_s <= duration_s:
                self.x_mm, self.y_mm = self.strokes.popleft()[:2]
            else:
                self.x_mm += (stroke.x_mm - self.x_mm) * duration_s / needed_s
                self.y_mm += (stroke.y_mm - self.y_mm) * duration_s / needed_s
            duration_s -= needed_s

    def power_cut(self) -> None:
        self._counted_from_mm = (self.x_mm, self.y_mm)

    def count(self, axis: int) -> int:
        """Since the board started."""
        return round(((self.x_mm, self.y_mm)[axis] - self._counted_from_mm[axis]) * self.counts_per_mm[axis])

    def pose(self) -> Pose:
        """Of two cracks close together, the probe sees only the one that affects it more."""
        wobble_mm = _WOBBLE_MM * math.sin(2 * math.pi * (self.x_mm + self.y_mm) / _WOBBLE_PERIOD_MM)
        seen = [crack.seen_from(self.x_mm, self.y_mm) for crack in self.cracks]
        depth_mm, offset_mm = max(
            [(0.0, 0.0), *seen], key=lambda crack: crack[0] * math.exp(-((crack[1] / _SENSED_WIDTH_MM) ** 2))
        )
        return Pose(self._standoff_mm + wobble_mm, depth_mm, offset_mm)

    def _keep_to_real_time(self, duration_s: float) -> None:
        """A fast machine would otherwise send a client more readings a second than a board can."""
        now_s = time.monotonic()
        self._real_time_due_s = max(self._real_time_due_s, now_s - _MOST_LEAD_S) + duration_s
        if self._real_time_due_s > now_s + _MOST_LEAD_S:
            time.sleep(self._real_time_due_s - now_s)
