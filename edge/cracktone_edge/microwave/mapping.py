"""From microwave readings with positions to a map: what was covered, and where the cracks are.

Each line is mapped alone (`Mapper.line`), so a live job can map lines as they come. `Mapper.join` then makes one
indication of the crossings that belong to one crack. `docs/mapping.md` explains the method and its limits.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cracktone_edge.arrays import Flags, Floats, Integers
from cracktone_edge.errors import InputError
from cracktone_edge.microwave.model import PROBE_LIFTED, MicrowaveModel
from cracktone_edge.microwave.sweeps import Sweeps
from cracktone_edge.microwave.tables import DEPTH, DEPTH_ERROR, STANDOFF, Poses
from cracktone_edge.model import UNKNOWN, Model

MAX_STEP_MM = 1.5
"""A crack shows over this much travel, so a longer step could miss one."""
SWATH_MM = 10.0
"""The width of metal that one line covers: the span of the probe's rings."""
MAX_LINES = 20_000
MAX_POSITION_MM = 1e7

_TAIL_MM = 4.0  # a deep crack disturbs readings this far away
_SAME_CRACK_MM = 1.0
_RESOLUTION_MM = 1.75
_MAX_LINK_MM = 2 * SWATH_MM
_BACKLASH_MM = 1.0
_THINNING_MM = 0.1

_FAR_TOLERANCES, _SHARP_TOLERANCES = 3.5, 5  # multiples of the model's tolerance for sound metal
_NOISE_DB = 0.07
_MAX_POSES = 400
_STANDOFF_KNOWN_TO_MM = 0.03
_STANDOFF_WANDER = 0.012  # mm for each mm of travel
_DEGREES_OF_FREEDOM = 5
_LEAST_EVIDENCE = 1.0
_LEAST_EVIDENCE_ALONE = -8.0  # for a short disturbance with sound metal on both sides
_TAIL_EVIDENCE_PER_TONE = 2.5  # one crack's tail can look this much like a second crack
_NAMED_EVIDENCE = 2.0  # a reading that the model names a flaw is seldom far from one

StretchKind = Literal["gap", "lifted", "unknown"]


class Crossing(NamedTuple):
    """One line's passage over one crack. `depth_mm` is NaN if it could not be sized."""

    x_mm: float
    y_mm: float
    depth_mm: float
    depth_error_mm: float


class Stretch(NamedTuple):
    """A part of a line that must be scanned again."""

    kind: StretchKind
    y_mm: float
    start_x_mm: float
    end_x_mm: float


@dataclass(frozen=True)
class Line:
    """All that the passes along one `y_mm` showed. Spans are arrays of rows (start, end) in mm, in rising order."""

    y_mm: float
    extent_mm: tuple[float, float]
    covered_mm: Floats
    lifted_mm: Floats
    unknown_mm: Floats
    crossings: list[Crossing]

    def covers(self, x_mm: float) -> bool:
        return bool(_inside(self.covered_mm, np.array([x_mm]))[0])


@dataclass(frozen=True)
class Indication:
    """One crack. Each error is a band either side of its value. None means that the scan cannot tell."""

    x_mm: float
    y_mm: float
    start_mm: tuple[float, float]
    """(x, y) on the first line that crossed it, as `end_mm` is on the last."""
    end_mm: tuple[float, float]
    length_mm: float
    length_error_mm: float | None
    may_be_longer: bool
    """No covered line lies beyond one of its ends, so the length is a lower bound."""
    direction_deg: float | None
    """From the x axis towards the y axis: 90 is square to the lines."""
    direction_error_deg: float | None
    depth_mm: float | None
    """At its deepest."""
    depth_error_mm: float | None
    may_be_deeper: bool
    """The depth's band reaches beyond the deepest training crack."""
    crossings: list[Crossing]


@dataclass(frozen=True)
class ScanMap:
    """The map of one area: the rectangle that holds all its readings."""

    indications: list[Indication]
    lines: list[Line]
    stretches: list[Stretch]
    missed_strips_mm: list[tuple[float, float]]
    """From y to y: the metal between lines that lie more than `SWATH_MM` apart."""
    strips_mm: Floats
    """(lines, 2): from y to y, the metal that each line stands for."""
    extent_mm: tuple[float, float]
    covered_share: float


def map_scan(model: Model, sweeps: Sweeps) -> ScanMap:
    """Map sweeps that have the columns `x_mm` and `y_mm`. Those of one `y_mm` are a line, in the order taken.

    Raises:
        InputError: A position is missing, or the model cannot tell sound metal.
    """
    mapper = Mapper(model)
    return mapper.area(*positions_mm(sweeps), mapper.model.tones.levels_db(sweeps))


def positions_mm(sweeps: Sweeps) -> tuple[Floats, Floats]:
    """The columns `x_mm` and `y_mm`. Raises `InputError`, naming the sweep, if one has no position."""

    def place(row: int) -> str:
        return f"sweep {row + 1}" if sweeps.origins is None or not len(sweeps) else str(sweeps.origins[row])

    if missing := [name for name in ("x_mm", "y_mm") if name not in sweeps.columns]:
        raise InputError(
            f"{place(0)}: has no {' or '.join(missing)}; a map needs a sweep table with the columns x_mm "
            "(along the line) and y_mm (the same for a whole line)"
        )
    for name in ("x_mm", "y_mm"):
        if not (usable := abs(sweeps.columns[name]) <= MAX_POSITION_MM).all():
            raise InputError(f"{place(int(usable.argmin()))}: {name} is empty, or too large to be a position in mm")
    return sweeps.columns["x_mm"].astype(np.float64), sweeps.columns["y_mm"].astype(np.float64)


class Mapper:
    """Maps readings with one model. Keep it for a whole job: it learns the probe's response at the first crack."""

    def __init__(self, model: Model) -> None:
        if not isinstance(model, MicrowaveModel):
            raise InputError(f"a map needs a microwave model, and this one is {model.kind}")
        if model.sound_class is None:
            raise InputError("the model has no class for sound metal, so it cannot map; train it with --sound LABEL")
        self.model = model
        poses = model.poses
        self._poses = poses if poses is not None and _Response.can_learn_from(poses) else None
        self.fits_crossings = self._poses is not None
        """False if the model has too few training poses. Only readings that it names as flaws then count."""

    @cached_property
    def _response(self) -> "_Response":
        assert self._poses is not None
        return _Response(self._poses)

    def area(self, x_mm: Floats, y_mm: Floats, levels_db: Floats) -> ScanMap:
        """Map readings in the order taken. `levels_db` is (readings, tones), at the model's tones."""
        if not len(x_mm):
            raise InputError("there are no readings to map")
        lines_y_mm, line_of, counts = np.unique(y_mm.round(3), return_inverse=True, return_counts=True)
        if len(lines_y_mm) > MAX_LINES:
            raise InputError(
                f"y_mm has {len(lines_y_mm):,} different values, and the limit is {MAX_LINES:,} lines; "
                "give all the readings of a line the same y_mm"
            )
        rows_by_line = np.split(np.argsort(line_of, kind="stable"), np.cumsum(counts)[:-1])
        lines = zip(lines_y_mm.tolist(), rows_by_line, strict=True)
        return self.join(self.line(y, x_mm[rows], levels_db[rows]) for y, rows in lines)

    def line(self, y_mm: float, x_mm: ArrayLike, levels_db: ArrayLike) -> Line:
        """Map all the readings of one line, in the order taken, with any repeats and reversals."""
        along_mm, levels = np.asarray(x_mm, dtype=np.float64), np.asarray(levels_db, dtype=np.float64)
        labels = self.model.predict(levels)
        sound = labels == self.model.sound_class
        named = ~sound & (labels != UNKNOWN)
        lifted, off_sound = np.zeros_like(sound), np.zeros(len(sound))
        if len(doubtful := np.flatnonzero(~sound)):
            lifted[doubtful] = self.model.judge(levels[doubtful]).reasons == PROBE_LIFTED
            off_sound[doubtful] = self.model.off_sound_db(levels[doubtful]) / self.model.sound_tolerance_db
        # The middle of a very deep crack can trip the guard against lifts. A true lift starts from sound metal.
        over_a_flaw = ~lifted & (off_sound > _SHARP_TOLERANCES)
        lifted[1:-1] &= ~(over_a_flaw[:-2] & over_a_flaw[2:])
        # Noise takes about one sound reading in a hundred just outside the sound region, but none far outside.
        suspect = named | (off_sound > 2)
        readings = _Readings(along_mm, levels, sound, named, suspect, off_sound, lifted)

        crossings: list[Crossing] = []
        covered_mm, lifted_mm, unknown_mm = [], [], []
        for rows in _passes(along_mm):
            at_mm = along_mm[rows]
            found = list(self._crossings(y_mm, readings.take(rows)))
            crossings += found
            # A crack accounts for the odd readings around it.
            near_a_crack = _inside(_tails_mm(one.x_mm for one in found), at_mm)
            judged = sound[rows] | (near_a_crack & ~lifted[rows] & np.isfinite(levels[rows]).all(axis=1))
            interrupted = np.diff(np.cumsum((off_sound[rows] > _FAR_TOLERANCES) & ~judged)[judged]) > 0
            covered_mm.append(_runs(at_mm[judged], MAX_STEP_MM, interrupted))
            lifted_mm.append(_runs(at_mm[lifted[rows]], MAX_STEP_MM))
            unknown_mm.append(_runs(at_mm[~judged], MAX_STEP_MM))
        covered = _union(np.concatenate(covered_mm))
        return Line(
            y_mm,
            (float(along_mm.min()), float(along_mm.max())),
            covered[covered[:, 1] - covered[:, 0] >= MAX_STEP_MM],  # a probe that only trembled covers nothing
            _union(np.concatenate(lifted_mm)),
            _union(np.concatenate(unknown_mm)),
            _merge_repeats(crossings),
        )

    def _crossings(self, y_mm: float, readings: "_Readings") -> Iterator[Crossing]:
        for start_mm, end_mm in _runs(readings.suspects_mm, _TAIL_MM).tolist():
            near = readings.between(start_mm - 2 * _TAIL_MM, end_mm + 2 * _TAIL_MM).thinned()
            start_mm, end_mm = start_mm - _THINNING_MM, end_mm + _THINNING_MM
            fitted = self._fit(y_mm, near, start_mm, end_mm) if self.fits_crossings else []
            yield from fitted
            if not fitted:
                yield from self._unfitted_crossings(y_mm, near, start_mm, end_mm)

    def _is_sharp(self, near: "_Readings") -> Flags:
        """A crack is a sharp or brief change. Drift or paint also leaves the sound curve, but smoothly and for long."""
        runs_mm = _runs(near.suspects_mm, _TAIL_MM)
        brief = _inside(runs_mm[runs_mm[:, 1] - runs_mm[:, 0] <= 2 * _TAIL_MM], near.x_mm)
        sharpness = near.sharpness_db() / self.model.sound_tolerance_db
        return np.asarray(np.maximum(sharpness, np.where(brief, near.off_sound, 0)) > _SHARP_TOLERANCES)

    def _fit(self, y_mm: float, near: "_Readings", start_mm: float, end_mm: float) -> list[Crossing]:
        """Find the cracks in one disturbed stretch, the clearest first."""
        response = self._response
        disturbed = near.suspect & (near.x_mm >= start_mm) & (near.x_mm <= end_mm)
        suspects_mm = near.x_mm[disturbed]
        seeds = disturbed & ~near.lifted & self._is_sharp(near)
        if not len(seeds_mm := near.x_mm[seeds][response.could_be_a_crack(near.levels_db[seeds])]):
            return []
        standoffs_mm = np.full(len(near.x_mm), np.nan)
        if near.sound.any():
            standoffs_mm[near.sound] = self.model.judge(near.levels_db[near.sound]).estimates.get(STANDOFF, np.nan)
        fits: list[_Fit] = []
        for run_mm in _runs(seeds_mm, MAX_STEP_MM).tolist():
            for first_mm in np.arange(run_mm[0], run_mm[1] + 1e-6, _TAIL_MM).tolist():
                fits += response.fits(near, standoffs_mm, first_mm, min(first_mm + _TAIL_MM, run_mm[1]))
        kept: list[_Fit] = []
        least_in_a_tail = _TAIL_EVIDENCE_PER_TONE * max(len(self.model.tones_hz) - 1, 1)
        for fit in sorted(fits, key=lambda fit: -fit.evidence):
            apart_mm = min((abs(fit.x_mm - other.x_mm) for other in kept), default=math.inf)
            least = least_in_a_tail if apart_mm <= _TAIL_MM else _LEAST_EVIDENCE
            if end_mm - start_mm > 4 * _TAIL_MM:  # paint or drift, in which some readings fit a crack by chance
                least = 1.5 * least_in_a_tail
            # A crack much shallower than any in training looks like the tail of another, or like noise.
            is_clear = fit.evidence >= least and fit.depth_mm >= response.least_clear_depth_mm
            if apart_mm >= _RESOLUTION_MM and (
                is_clear or (apart_mm > _TAIL_MM and self._stands_alone(fit.x_mm, near))
            ):
                kept.append(fit)
        if not self.model.guard_tones_hz:
            # The edge of a lift can then fit as a crack does, but the disturbance goes on beyond a crack's tail.
            beyond_mm = suspects_mm[~_inside(_tails_mm(fit.x_mm for fit in kept), suspects_mm)]
            runs_mm = _runs(suspects_mm, MAX_STEP_MM)
            lifts_mm = runs_mm[np.unique(np.searchsorted(runs_mm[:, 1], beyond_mm))]
            kept = [fit for fit in kept if not _inside(lifts_mm + np.array([-1, 1]), np.array([fit.x_mm]))[0]]
        return [Crossing(fit.x_mm, y_mm, fit.depth_mm, fit.depth_error_mm) for fit in kept]

    def _stands_alone(self, x_mm: float, near: "_Readings") -> bool:
        """Whether the readings leave the sound curve here as briefly as over a shallow crack, and not by a lift."""
        around = near.between(x_mm - _TAIL_MM - _SAME_CRACK_MM, x_mm + _TAIL_MM + _SAME_CRACK_MM)
        is_short = (abs(around.suspects_mm - x_mm) <= _RESOLUTION_MM + _SAME_CRACK_MM / 2).all()
        sound_mm = around.x_mm[around.sound]
        is_flanked = (sound_mm < x_mm).any() and (sound_mm > x_mm).any()
        may_be_a_lift = around.lifted.any() or self.model.nearly_lifted(around.levels_db[around.suspect]).any()
        return bool(is_short and is_flanked and around.far_off.any() and not may_be_a_lift)

    def _unfitted_crossings(self, y_mm: float, near: "_Readings", start_mm: float, end_mm: float) -> Iterator[Crossing]:
        """Without a fit, a flaw is a short disturbance that is named or shaped as one. A long one may be a lift."""
        sharp_mm = near.x_mm[self._is_sharp(near) & (near.far_off if self.fits_crossings else near.suspect)]
        runs_mm = _runs(near.between(start_mm, end_mm).suspects_mm, MAX_STEP_MM)
        if end_mm - start_mm <= 1.5 * _TAIL_MM + 2 * _THINNING_MM:  # one crack, whose tails may touch the sound curve
            runs_mm = _runs(runs_mm.ravel(), math.inf)
        for first_mm, last_mm in runs_mm.tolist():
            run = near.between(first_mm, last_mm)
            if last_mm - first_mm > 2 * _TAIL_MM or run.lifted.any() or not np.isin(run.x_mm, sharp_mm).any():
                continue
            is_mild = self.fits_crossings and run.off_sound.max() < 4 * _SHARP_TOLERANCES
            if is_mild and self.model.nearly_lifted(run.levels_db[run.far_off]).all():
                continue  # it fits no crack, and lies just past the far end of the sound curve
            if not run.named.any() and not self._is_crack_shaped(run, near):
                continue
            verdicts = self.model.judge(run.levels_db)
            depth_mm = error_mm = math.nan
            if DEPTH in verdicts.estimates and not self.fits_crossings:
                deepest = np.flatnonzero(run.named)[verdicts.estimates[DEPTH][run.named].argmax()]
                depth_mm, error_mm = (float(verdicts.estimates[name][deepest]) for name in (DEPTH, DEPTH_ERROR))
            yield Crossing((first_mm + last_mm) / 2, y_mm, depth_mm, error_mm)

    def _is_crack_shaped(self, run: "_Readings", near: "_Readings") -> bool:
        """Whether readings leave the sound curve briefly and far, and the guard tones show that it is no lift."""
        if not self.model.guard_tones_hz or self.model.nearly_lifted(run.levels_db).any():
            return False
        sound_mm = near.x_mm[near.sound]
        is_flanked = (sound_mm < run.x_mm[0]).any() and (sound_mm > run.x_mm[-1]).any()
        return bool(is_flanked and run.suspect.sum() > 1 and (run.off_sound > _SHARP_TOLERANCES).any())

    def join(self, lines: Iterable[Line]) -> ScanMap:
        """Make one map of lines, each at a different `y_mm`."""
        ordered = sorted(lines, key=lambda line: line.y_mm)
        y_mm = np.array([line.y_mm for line in ordered])
        extent_mm = (min(line.extent_mm[0] for line in ordered), max(line.extent_mm[1] for line in ordered))
        reaches_mm = np.minimum(np.diff(y_mm), SWATH_MM) / 2 if len(y_mm) > 1 else np.array([SWATH_MM / 2])
        below_mm, above_mm = np.r_[reaches_mm[0], reaches_mm][: len(y_mm)], np.r_[reaches_mm, reaches_mm[-1]]
        strips_mm = np.column_stack([y_mm - below_mm, y_mm + above_mm[: len(y_mm)]])
        lengths_mm = np.array([np.diff(line.covered_mm).sum() for line in ordered])
        area_mm2 = (extent_mm[1] - extent_mm[0]) * (strips_mm[-1, 1] - strips_mm[0, 0])
        deepest_mm = math.inf if self._poses is None else float(self._poses.depths_mm.max())
        indications = [_indication(track, ordered, y_mm, deepest_mm) for track in _tracks(ordered)]
        return ScanMap(
            sorted(indications, key=lambda one: (one.x_mm, one.y_mm)),
            ordered,
            [stretch for line in ordered for stretch in _stretches(line, extent_mm)],
            [(low[1], high[0]) for low, high in pairwise(strips_mm.tolist()) if high[0] - low[1] > 1e-6],
            strips_mm,
            extent_mm,
            min(float(lengths_mm @ np.diff(strips_mm)[:, 0] / area_mm2), 1.0) if area_mm2 else 0.0,
        )


# Passes and spans


class _Readings(NamedTuple):
    """Readings and their verdicts. `between` and `thinned` are for those of one pass, in rising order of x."""

    x_mm: Floats
    levels_db: Floats
    sound: Flags
    named: Flags
    """The model named a flaw."""
    suspect: Flags
    """Named, or well off the sound curve."""
    off_sound: Floats
    """The distance from the sound curve, in the model's tolerances."""
    lifted: Flags

    @property
    def far_off(self) -> Flags:
        return self.off_sound > _FAR_TOLERANCES

    @property
    def suspects_mm(self) -> Floats:
        return self.x_mm[self.suspect]

    def take(self, rows: slice | Integers) -> "_Readings":
        return _Readings._make(column[rows] for column in self)

    def between(self, start_mm: float, end_mm: float) -> "_Readings":
        return self.take(slice(np.searchsorted(self.x_mm, start_mm), np.searchsorted(self.x_mm, end_mm, "right")))

    def sharpness_db(self) -> Floats:
        """How far each reading is from the mean of those a crack's width to either side."""
        sides_mm = np.stack([self.x_mm - MAX_STEP_MM, self.x_mm + MAX_STEP_MM])
        bends_db = [
            tone_db - np.interp(sides_mm, self.x_mm, tone_db).mean(axis=0)
            for tone_db in np.clip(np.nan_to_num(self.levels_db), -100, 20).T
        ]
        return np.asarray(np.linalg.norm(bends_db, axis=0))

    def thinned(self) -> "_Readings":
        """Readings at almost one place repeat each other's errors. Keep one, and a named one if there is any."""
        cells = np.floor(self.x_mm / _THINNING_MM + 0.01)
        order = np.lexsort((~self.suspect, ~self.named, cells))
        return self.take(order[np.unique(cells[order], return_index=True)[1]])


def _passes(x_mm: Floats) -> Iterator[Integers]:
    """The rows of each movement in one direction, in rising order of x. The stand-off differs from pass to pass."""
    moves = np.flatnonzero(np.diff(x_mm))
    forward = x_mm[moves + 1] > x_mm[moves]
    turns = [0, *moves[1:][forward[1:] != forward[:-1]].tolist(), len(x_mm) - 1]
    ends, furthest, heading = [0], 0, 0.0
    for row in turns:
        moved_mm = x_mm[row] - x_mm[furthest]
        if moved_mm * heading > 0:
            furthest = row
        elif abs(moved_mm) > _BACKLASH_MM:
            ends += [furthest] * bool(heading)
            furthest, heading = row, math.copysign(1, moved_mm)
    for first, last in pairwise([*ends, len(x_mm) - 1]):
        yield first + np.argsort(x_mm[first : last + 1], kind="stable")


def _runs(x_mm: Floats, step_mm: float, interrupted: Flags | bool = False) -> Floats:
    """The spans of rising positions that are at most `step_mm` apart. A span also ends at each interrupted step."""
    if not len(x_mm):
        return np.empty((0, 2))
    breaks = (np.diff(x_mm) > step_mm + 1e-6) | interrupted
    return np.column_stack([x_mm[np.append(True, breaks)], x_mm[np.append(breaks, True)]])


def _union(spans_mm: Floats) -> Floats:
    if len(spans_mm) < 2:
        return spans_mm.reshape(-1, 2)
    starts_mm, ends_mm = np.sort(spans_mm, axis=0).T
    breaks = starts_mm[1:] > ends_mm[:-1]
    return np.column_stack([starts_mm[np.append(True, breaks)], ends_mm[np.append(breaks, True)]])


def _tails_mm(cracks_x_mm: Iterable[float]) -> Floats:
    return _union(np.array([[x_mm - _TAIL_MM, x_mm + _TAIL_MM] for x_mm in cracks_x_mm]))


def _inside(spans_mm: Floats, x_mm: Floats) -> Flags:
    return np.searchsorted(spans_mm[:, 0], x_mm, "right") > np.searchsorted(spans_mm[:, 1], x_mm)


def _stretches(line: Line, extent_mm: tuple[float, float]) -> Iterator[Stretch]:
    """Whatever is not covered, named after the readings in it."""
    edges_mm = np.concatenate([extent_mm[:1], line.covered_mm.ravel(), extent_mm[1:]]).reshape(-1, 2).tolist()
    for index, (start_mm, end_mm) in enumerate(edges_mm):
        # Lines never start at quite the same x, and a crack that close to a reading shows in it.
        if len(edges_mm) > 1 and index in (0, len(edges_mm) - 1) and end_mm - start_mm <= MAX_STEP_MM / 2:
            continue
        lifted, unknown = (
            np.searchsorted(spans_mm[:, 0], end_mm, "right") > np.searchsorted(spans_mm[:, 1], start_mm)
            for spans_mm in (line.lifted_mm, line.unknown_mm)
        )
        yield Stretch("lifted" if lifted else "unknown" if unknown else "gap", line.y_mm, start_mm, end_mm)


# Fitting a crossing


class _Fit(NamedTuple):
    x_mm: float
    depth_mm: float
    depth_error_mm: float
    evidence: float
    """The log of how much likelier the readings are from a crack there than from anything else."""


def _amplitudes(levels_db: Floats) -> Floats:
    """A resonance is a sharp spike in dB, and far smoother as |S11|."""
    return np.asarray(10 ** (np.clip(np.nan_to_num(levels_db, nan=20), -100, 20) / 20))


def _matern(points: Floats, others: Floats) -> Floats:
    squares = (points**2).sum(axis=1)[:, None] + (others**2).sum(axis=1) - 2 * points @ others.T
    distances = np.sqrt(5 * np.maximum(squares, 0))
    return np.asarray((1 + distances + distances**2 / 3) * np.exp(-distances))


class _Process:
    """A Gaussian process from a pose (stand-off, depth, offset) to |S11| at each tone.

    A crack detunes the probe much as a change of stand-off does, so one coordinate is their sum. Its form, and the
    length scales, are those that make the training poses likeliest.
    """

    def __init__(self, poses_mm: Floats, amplitudes: Floats) -> None:
        self._poses_mm, self._units_mm = poses_mm, np.maximum(poses_mm.max(axis=0), 0.25)
        self._mean, self._spread = amplitudes.mean(axis=0), amplitudes.std(axis=0) + 1e-6
        self._targets = (amplitudes - self._mean) / self._spread
        # Logs of: five inverse length scales, the weight of the stand-off, the crack's width and power, the noise.
        self._logs = np.log([3.0, 1.0, 0.5, 0.3, 0.3, 1.0, 1.1, 0.7, 0.03])
        best = self._cost(self._logs)
        for step in (0.7, 0.35, 0.35, 0.15, 0.07):
            for change in step * np.eye(len(self._logs)):
                for sign in (1, -1):
                    before = best
                    while (
                        abs(trial := self._logs + sign * change).max() < 5 and (cost := self._cost(trial)) < best - 0.5
                    ):
                        self._logs, best = trial, cost
                    if best < before:
                        break
        self._points = self._coordinates(poses_mm, self._logs)
        self._inverse = np.linalg.inv(self._covariance(self._logs))
        self._weights = self._inverse @ self._targets
        self._scales = (self._targets * self._weights).mean(axis=0) * self._spread**2

    def _coordinates(self, poses_mm: Floats, logs: Floats) -> Floats:
        standoff, depth, offset = (poses_mm / self._units_mm).T
        weight, width, power = np.exp(logs[5:8])
        closeness = np.maximum(standoff, 0.05) ** -0.5
        detuning = depth**power * np.exp(-((offset / width) ** 2))
        columns = [detuning - weight * closeness, closeness, detuning, offset * (depth > 0), depth]
        return np.asarray(np.column_stack(columns) * np.exp(logs[:5]))

    def _covariance(self, logs: Floats) -> Floats:
        points = self._coordinates(self._poses_mm, logs)
        return np.asarray(_matern(points, points) + np.exp(2 * logs[8]) * np.eye(len(points)))

    def _cost(self, logs: Floats) -> float:
        covariance = self._covariance(logs)
        scales = (self._targets * np.linalg.solve(covariance, self._targets)).mean(axis=0)
        log_determinant = 2 * np.log(np.linalg.cholesky(covariance).diagonal()).sum()
        return float(len(covariance) * np.log(scales + 1e-12).sum() + len(scales) * log_determinant) / 2

    def __call__(self, poses_mm: Floats) -> tuple[Floats, Floats]:
        """The mean and the variance at each pose: (poses, tones)."""
        near = _matern(self._coordinates(poses_mm, self._logs), self._points)
        unexplained = np.maximum(1 - ((near @ self._inverse) * near).sum(axis=1), 0)
        return self._mean + near @ self._weights * self._spread, unexplained[:, None] * self._scales


class _Response:
    """What the probe reads over a crack, tabulated by offset, stand-off and depth, and the fit of readings to that.

    Only readings within the trained offsets of a crack are fitted. Those further out give the stand-off.
    """

    @staticmethod
    def can_learn_from(poses: Poses) -> bool:
        cracks = poses.depths_mm > 0
        return bool(cracks.sum() >= 20 and np.ptp(poses.depths_mm[cracks]) > 0 and np.ptp(poses.offsets_mm[cracks]) > 0)

    def __init__(self, poses: Poses) -> None:
        poses_mm = np.column_stack([poses.standoffs_mm, poses.depths_mm, abs(poses.offsets_mm)])
        cracks_mm = poses_mm[poses_mm[:, 1] > 0]
        low_mm, high_mm = cracks_mm.min(axis=0), cracks_mm.max(axis=0)
        rows = np.unique(np.linspace(0, len(poses_mm) - 1, _MAX_POSES).astype(int))
        process = _Process(poses_mm[rows], _amplitudes(poses.levels_db[rows]))

        # The grid goes beyond the trained depths, so that estimates do not pile up at their ends.
        self._depths_mm = np.linspace(0.6 * low_mm[1], 1.2 * high_mm[1], 49)
        self.least_clear_depth_mm = float(0.75 * low_mm[1])
        self._standoffs_mm = np.linspace(0.95 * low_mm[0], 1.05 * high_mm[0] + 1e-3, 57)
        self._reach_mm = float(min(high_mm[2], MAX_STEP_MM / 2)) + 0.05
        self._pitch_mm = self._reach_mm / 16
        offsets_mm = self._pitch_mm * np.arange(17)
        grid_mm = np.stack(np.meshgrid(self._standoffs_mm, self._depths_mm, indexing="ij"), axis=-1).reshape(-1, 2)
        tables = [process(np.column_stack([grid_mm, np.full(len(grid_mm), offset)])) for offset in offsets_mm]
        shape = (len(offsets_mm), len(self._standoffs_mm), len(self._depths_mm), -1)
        means, variances = (np.reshape(table, shape) for table in zip(*tables, strict=True))

        variances += (np.maximum(means, 0.05) * _NOISE_DB * math.log(10) / 20) ** 2
        for axis in range(3):  # the true pose lies between the grid's points
            variances += np.gradient(means, axis=axis) ** 2 / 12
        wander_mm = _STANDOFF_WANDER * offsets_mm[:, None, None, None]
        variances += (np.gradient(means, self._standoffs_mm, axis=1) * wander_mm) ** 2
        # The misfit, sum((amplitude - mean)^2 / variance), is then one product with (amplitude^2, amplitude, 1).
        constants = (means**2 / variances).sum(axis=-1, keepdims=True)
        terms = np.concatenate([1 / variances, -2 * means / variances, constants], axis=-1)
        self._misfit_terms = np.ascontiguousarray(np.moveaxis(terms, -1, 0), np.float32)
        # Against anything else, which spreads each tone's |S11| over a range of about a half.
        self._peaks = (-0.5 * np.log(2 * np.pi * variances / 0.5**2).sum(axis=-1)).astype(np.float32)
        self._power = (_DEGREES_OF_FREEDOM + means.shape[-1]) / 2
        self._coarse_terms = self._misfit_terms[:, ::2, ::3, ::2].reshape(len(self._misfit_terms), -1)

    @staticmethod
    def _powers(levels_db: Floats) -> Floats:
        amplitudes = _amplitudes(levels_db)
        return np.column_stack([amplitudes**2, amplitudes, np.ones(len(amplitudes))]).astype(np.float32)

    def could_be_a_crack(self, levels_db: Floats) -> Flags:
        """A quick screen that spares the fit most readings of a lifted probe."""
        blocks = np.split(self._powers(levels_db), range(256, len(levels_db), 256))
        return np.concatenate([(block @ self._coarse_terms).min(axis=1) < 40 for block in blocks])

    def fits(self, near: _Readings, standoffs_mm: Floats, first_mm: float, last_mm: float) -> Iterator[_Fit]:
        """Each likely crack with its centre near this span. `standoffs_mm` is NaN but for sound readings."""
        reach = len(self._peaks) - 1
        standoffs, log_prior = self._standoff_prior(near.x_mm, standoffs_mm, first_mm, last_mm)
        centres_mm = first_mm + self._pitch_mm * np.arange(-reach, (last_mm - first_mm) / self._pitch_mm + reach + 1)
        places = np.rint((near.x_mm - centres_mm[0]) / self._pitch_mm).astype(int)
        used = np.flatnonzero((places >= -reach) & (places < len(centres_mm) + reach))

        terms, peaks = self._misfit_terms[:, :, standoffs], self._peaks[:, standoffs]
        scores = np.zeros((len(centres_mm), *peaks.shape[1:]), np.float32)
        counts, suspects = np.zeros((2, len(centres_mm)))
        flat_terms = terms.reshape(len(terms), -1)
        for row, powers in zip(used.tolist(), self._powers(near.levels_db[used]), strict=True):
            misfits = abs(powers @ flat_terms).reshape(peaks.shape)
            # Student's t, so that one odd reading does not rule the fit.
            likelihoods = peaks - self._power * np.log(1 + misfits / _DEGREES_OF_FREEDOM)
            if near.sound[row] or near.lifted[row]:  # it needs no crack to explain it, so it can only count against one
                likelihoods -= max(likelihoods.max(), 0)
            elif near.named[row]:
                likelihoods += _NAMED_EVIDENCE
            place = int(places[row])
            low, high = max(place - reach, 0), min(place + reach + 1, len(centres_mm))
            scores[low:high] += likelihoods[abs(np.arange(low, high) - place)]
            counts[low:high] += 1
            suspects[low:high] += near.suspect[row] and not near.lifted[row]
        # Close readings share the table's errors, so they count as no more than a few independent ones.
        scores *= np.minimum(1, 4 / np.maximum(counts, 1)).astype(np.float32)[:, None, None]
        scores += log_prior[:, None].astype(np.float32)
        best = np.where(suspects > 0, scores.max(axis=(1, 2)), -np.inf)

        while best[centre := int(best.argmax())] > _LEAST_EVIDENCE_ALONE:
            apart_mm = abs(centres_mm - centres_mm[centre])
            around = apart_mm <= self._reach_mm
            weights = np.exp(np.maximum(scores[around] - np.float32(best[centre]), -50)).sum(axis=1, dtype=np.float64)
            evidence = float(best[centre] + np.log(weights.sum() / (len(self._depths_mm) * 2 * reach)))
            weights /= weights.sum()
            by_depth = weights.sum(axis=0)
            low_mm, depth_mm, high_mm = np.interp([0.05, 0.5, 0.95], by_depth.cumsum() - by_depth / 2, self._depths_mm)
            if evidence > _LEAST_EVIDENCE_ALONE:
                error_mm = math.hypot(max(depth_mm - low_mm, high_mm - depth_mm), np.diff(self._depths_mm)[0])
                yield _Fit(float(weights.sum(axis=1) @ centres_mm[around]), float(depth_mm), float(error_mm), evidence)
            best[apart_mm < _RESOLUTION_MM] = -np.inf

    def _standoff_prior(
        self, x_mm: Floats, standoffs_mm: Floats, first_mm: float, last_mm: float
    ) -> tuple[slice, Floats]:
        """The stand-offs worth trying and the log of their chances, from the sound readings on either side."""
        middle_mm, known = (first_mm + last_mm) / 2, np.isfinite(standoffs_mm)
        sides = []
        for beyond_mm in (first_mm - x_mm, x_mm - last_mm):
            rows = np.flatnonzero(known & (beyond_mm > self._reach_mm) & (beyond_mm < 2 * _TAIL_MM))
            if len(rows := rows[np.argsort(beyond_mm[rows])[:3]]):
                sides.append((x_mm[rows].mean(), np.sort(standoffs_mm[rows])[len(rows) // 2]))
        if not sides:
            return slice(None), np.full(len(self._standoffs_mm), -math.log(len(self._standoffs_mm)))
        sides_mm, at_sides_mm = np.transpose(sides)
        spread_mm = _STANDOFF_KNOWN_TO_MM * (3 - len(sides))
        sigmas = (self._standoffs_mm - np.interp(middle_mm, sides_mm, at_sides_mm)) / spread_mm
        tried = np.flatnonzero(abs(sigmas) <= abs(sigmas).min() + 4)
        log_chances = -3 * np.log1p(sigmas[tried] ** 2 / 5)
        return slice(tried[0], tried[-1] + 1), log_chances - np.log(np.exp(log_chances).sum())


# From crossings to indications


def _merge_repeats(crossings: Sequence[Crossing]) -> list[Crossing]:
    """One crossing for each crack on a line. Repeats share the fit's errors, so they do not narrow the band."""
    groups: list[list[Crossing]] = []
    for crossing in sorted(crossings):
        if groups and crossing.x_mm - groups[-1][0].x_mm < _RESOLUTION_MM:
            groups[-1].append(crossing)
        else:
            groups.append([crossing])
    return [_mean_crossing(group) if len(group) > 1 else group[0] for group in groups]


def _mean_crossing(crossings: Sequence[Crossing]) -> Crossing:
    sized = np.array([crossing for crossing in crossings if crossing.depth_mm > 0])
    if not len(sized):
        return crossings[0]._replace(x_mm=float(np.mean([crossing.x_mm for crossing in crossings])))
    x_mm, _, depth_mm, _ = np.average(sized, axis=0, weights=(sized[:, 3] + 0.01) ** -2).tolist()
    return Crossing(x_mm, crossings[0].y_mm, depth_mm, float(sized[:, 3].min()))


def _expected_x_mm(track: Sequence[Crossing], y_mm: float) -> float:
    """Where a crack meets a line if it keeps its recent direction."""
    last, earlier = track[-1], track[max(len(track) - 4, 0)]
    slope = (last.x_mm - earlier.x_mm) / max(abs(last.y_mm - earlier.y_mm), _SAME_CRACK_MM)
    return last.x_mm + slope * abs(y_mm - last.y_mm)


def _tracks(lines: Sequence[Line]) -> list[list[Crossing]]:
    """Follow each crack from line to line. It ends at sound metal, but goes on past a line that was not covered."""
    tracks: list[list[Crossing]] = []
    going: list[list[Crossing]] = []
    for line in lines:
        going = [track for track in going if line.y_mm - track[-1].y_mm <= _MAX_LINK_MM]
        found_mm = np.array([crossing.x_mm for crossing in line.crossings])
        expected_mm = [_expected_x_mm(track, line.y_mm) for track in going]
        links = []
        for index, (track, x_mm) in enumerate(zip(going, expected_mm, strict=True)):
            # A crack may set out at 45 degrees to the y axis, and then bend by about half that.
            slack_mm = _SAME_CRACK_MM + (line.y_mm - track[-1].y_mm) * (1 if len(track) == 1 else 0.4)
            low, high = np.searchsorted(found_mm, [x_mm - slack_mm, x_mm + slack_mm]).tolist()
            links += [(abs(found_mm[found] - x_mm), index, found) for found in range(low, high)]
        extended: set[int] = set()
        new = dict(enumerate(line.crossings))
        for _, index, found in sorted(links):
            if index not in extended and found in new:
                extended.add(index)
                going[index].append(new.pop(found))
        ended = _inside(line.covered_mm, np.array(expected_mm))
        started = [[crossing] for crossing in new.values()]
        going = [track for index, track in enumerate(going) if index in extended or not ended[index]] + started
        tracks += started
    return tracks


def _indication(track: list[Crossing], lines: Sequence[Line], lines_y_mm: Floats, deepest_mm: float) -> Indication:
    x_mm, y_mm, depths_mm, errors_mm = np.transpose(track)
    span_mm = float(y_mm[-1] - y_mm[0])
    slope = float(np.polyfit(y_mm - y_mm[0], x_mm, 1)[0]) if span_mm else 0.0

    # Each end lies somewhere between the last line that crossed the crack and the next one.
    beyond_mm = []
    for crossings, step in ((track[::-1], -1), (track, 1)):
        index = int(np.searchsorted(lines_y_mm, crossings[-1].y_mm)) + step
        if 0 <= index < len(lines) and lines[index].covers(_expected_x_mm(crossings, lines[index].y_mm)):
            beyond_mm.append(abs(lines[index].y_mm - crossings[-1].y_mm) / 2)
    stretch = math.hypot(1, slope)

    depth_mm = error_mm = None
    if (depths_mm > 0).any():
        # The greatest of many noisy depths is too deep, so take the one that is surely deepest.
        deepest = np.nanargmax(depths_mm - errors_mm)
        depth_mm, error_mm = float(depths_mm[deepest]), float(errors_mm[deepest])
    return Indication(
        x_mm=float(x_mm.mean()),
        y_mm=float(y_mm[0] + y_mm[-1]) / 2,
        start_mm=(track[0].x_mm, track[0].y_mm),
        end_mm=(track[-1].x_mm, track[-1].y_mm),
        length_mm=(span_mm + sum(beyond_mm)) * stretch,
        length_error_mm=sum(beyond_mm) * stretch if beyond_mm else None,
        may_be_longer=len(beyond_mm) < 2,
        direction_deg=math.degrees(math.atan2(1, slope)) if span_mm else None,
        direction_error_deg=math.degrees(math.atan2(_SAME_CRACK_MM / 2, span_mm)) if span_mm else None,
        depth_mm=depth_mm,
        depth_error_mm=error_mm,
        may_be_deeper=depth_mm is not None and error_mm is not None and depth_mm + error_mm > deepest_mm,
        crossings=track,
    )
