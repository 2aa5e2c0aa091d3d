"""What every file of one sweep ends in: checked frequencies, and only the levels that were asked for."""

from pathlib import Path

import numpy as np

from cracktone_edge.arrays import Floats
from cracktone_edge.errors import InputError
from cracktone_edge.microwave.sweeps import Sweeps
from cracktone_edge.readers import grids
from cracktone_edge.readers.request import MAX_POINTS, Request
from cracktone_edge.units import hertz


def single_sweep(path: Path, frequencies_hz: Floats, levels_db: Floats, request: Request) -> Sweeps:
    if len(frequencies_hz) > MAX_POINTS:
        raise InputError(f"{path}: has {len(frequencies_hz):,} points; the limit is {MAX_POINTS:,}")
    frequencies_hz = grids.tidy(frequencies_hz)
    if not (frequencies_hz.min() >= 0 and frequencies_hz.max() < np.inf):
        point = (np.isfinite(frequencies_hz) & (frequencies_hz >= 0)).argmin() + 1
        raise InputError(f"{path}: the frequency of point {point} is missing, negative or not finite")
    if not (frequencies_hz[1:] > frequencies_hz[:-1]).all():
        order = np.argsort(frequencies_hz)
        frequencies_hz, levels_db = frequencies_hz[order], levels_db[order]
        if len(repeated := frequencies_hz[1:][np.diff(frequencies_hz) == 0]):
            raise InputError(
                f"{path}: has two points at {hertz(repeated[0])}; "
                "its frequencies were rounded, or it holds more than one sweep"
            )
    if request.tones:
        interpolation = request.tones.on(path, frequencies_hz)
        levels_db = interpolation.apply(levels_db[None, interpolation.points])[0]
        frequencies_hz = np.array(request.tones.frequencies_hz)
    if not request.for_verdicts and not np.isfinite(levels_db).all():
        raise InputError(f"{path}: has no finite level at {hertz(frequencies_hz[np.isfinite(levels_db).argmin()])}")
    return Sweeps(frequencies_hz, levels_db[None], origins=np.array([str(path)]))
