"""Warm-up drift, from a comb of tones read over the reference block then and now.

The model's tones alone would not do: a shoe set down a few micrometres higher can move them just as drift does. Across
the resonance that moves some tones up and others down, while drift moves them all alike.
"""

from collections.abc import Sequence

import numpy as np

from cracktone_edge.arrays import Floats
from cracktone_edge.errors import CracktoneError

MAX_DRIFT_DB = 1.0
MAX_CHANGE_OF_SHAPE_DB = 0.4
_COMB_TONES = 32
_COMB_REACH = 0.05


def comb_hz(tones_hz: Sequence[int], band_hz: tuple[float, float]) -> tuple[int, ...]:
    low_hz, high_hz = np.clip([min(tones_hz) * (1 - _COMB_REACH), max(tones_hz) * (1 + _COMB_REACH)], *band_hz)
    return tuple(1000 * round(tone_hz / 1000) for tone_hz in np.linspace(low_hz, high_hz, _COMB_TONES).tolist())


def drift_db(then_db: Floats, now_db: Floats) -> float:
    changes_db = now_db - then_db
    drift = float(np.median(changes_db))
    shape_db = float(np.sqrt(np.mean((changes_db - drift) ** 2)))
    if shape_db > MAX_CHANGE_OF_SHAPE_DB:
        cause = (
            f"the response differs from the block's by {shape_db:.1f} dB in shape (limit {MAX_CHANGE_OF_SHAPE_DB:g})"
        )
    elif abs(drift) > MAX_DRIFT_DB:
        cause = f"the level has moved by {drift:+.1f} dB, more than warming explains (limit {MAX_DRIFT_DB:g})"
    else:
        return round(drift, 3)
    raise not_rezeroed(cause)


def not_rezeroed(cause: str) -> CracktoneError:
    return CracktoneError(
        f"not re-zeroed: {cause}. Hold the probe on the block's sound metal with no shim; if it was, calibrate again"
    )
