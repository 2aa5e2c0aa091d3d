"""Readings and sweeps of a probe that is held still."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from cracktone_bridge.board import Board
from cracktone_bridge.firmware.protocol import LOW_RAIL
from cracktone_edge.arrays import Floats
from cracktone_edge.calibration.steps import Placement
from cracktone_edge.errors import CracktoneError, InputError
from cracktone_edge.microwave.sweeps import Sweeps

BAND_HZ = (12e9, 18e9)
POINTS = 201
SWEEPS_PER_PLACEMENT = 3
_AVERAGED_READINGS = 16
_MAX_SCATTER_DB = 0.15


class BadReading(CracktoneError):
    """The reading cannot be used, and may be taken again."""


@contextmanager
def held_at(board: Board, placement: Placement, move_probe: bool = True) -> Iterator[None]:
    """A simulated board's probe is put there, and then back as it was. Any other is in its user's hand."""
    if not (move_probe and board.bench):
        yield
        return
    before = board.bench.truth()
    board.bench.place(placement.standoff_mm, placement.depth_mm, placement.offset_mm)
    try:
        yield
    finally:
        if before["roaming"]:
            board.bench.roam()
        else:
            board.bench.place(*(before[name] for name in ("standoff_mm", "depth_mm", "offset_mm", "paint_mm")))


def _read(board: Board, tones_hz: Sequence[int], count: int, nulls: int) -> Floats:
    """A resonance can dip below the detector's range, so that many tones may be at its lower rail."""
    rows_db = []
    for _ in range(count):
        reading = board.levels(tones_hz)
        if (reading.flags & ~np.uint8(LOW_RAIL)).any() or np.count_nonzero(reading.flags) > nulls:
            tone_hz = tones_hz[int(np.isnan(reading.levels_db).argmax())]
            raise BadReading(f"{board.port}: no level at {tone_hz / 1e9:g} GHz: {reading.problem}")
        rows_db.append(reading.raw_db)
    board.rf_off()
    return np.array(rows_db)


def steady_levels_db(board: Board, tones_hz: Sequence[int], has_nulls: bool = False) -> Floats:
    rows_db = _read(board, tones_hz, _AVERAGED_READINGS, nulls=has_nulls)
    # In a null, the least tremor moves the level a long way.
    scatter_db = rows_db.std(axis=0).min() if has_nulls else rows_db.std(axis=0).max()
    if scatter_db > _MAX_SCATTER_DB:
        raise BadReading(
            f"{board.port}: the level wandered by {scatter_db:.2f} dB (limit {_MAX_SCATTER_DB:g}); hold the probe still"
        )
    return np.asarray(rows_db.mean(axis=0).round(3))


def sweep_grid_hz(band_hz: tuple[float, float] = BAND_HZ, points: int = POINTS) -> Floats:
    """In whole kilohertz, as the source tunes."""
    grid_hz = np.linspace(*band_hz, points).round(-3)
    if points < 2 or not (np.diff(grid_hz) > 0).all():
        raise InputError("a sweep needs a band from a lower frequency to a higher, and points at least 1 kHz apart")
    return grid_hz


def take_sweeps(
    board: Board,
    label: str,
    count: int = SWEEPS_PER_PLACEMENT,
    *,
    group: str = "",
    standoff_mm: float | None = None,
    depth_mm: float | None = None,
    offset_mm: float | None = None,
    lifted: bool = False,
    frequencies_hz: Floats | None = None,
) -> Sweeps:
    """Sweeps of whatever is under the probe, as the board reads them: no calibration is applied."""
    grid_hz = sweep_grid_hz() if frequencies_hz is None else frequencies_hz
    levels_db = _read(board, [round(tone_hz) for tone_hz in grid_hz.tolist()], count, nulls=len(grid_hz) // 10)
    known = {
        "standoff_mm": standoff_mm,
        "depth_mm": depth_mm,
        "offset_mm": offset_mm,
        "lifted": lifted,
        "simulated": board.info.simulated,
    }
    return Sweeps(
        grid_hz,
        levels_db.round(3),
        labels=np.full(count, label),
        groups=np.full(count, group) if group else None,
        columns={name: np.full(count, np.nan if value is None else float(value)) for name, value in known.items()},
    )
