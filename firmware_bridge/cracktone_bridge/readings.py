"""Decodes the front ends' replies into arrays with units."""

import struct
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cracktone_bridge.firmware import protocol

TONE_RESULT_FIELDS = [("level_mdb", "<i4"), ("flags", "u1")]
_TONE_RESULT = np.dtype(TONE_RESULT_FIELDS)
_HIT_HEADER = [("seconds", "<u4"), ("microseconds", "<u4"), ("extremes", "<u2", (2,)), ("continues", "<u2")]
_PROBLEMS = {
    protocol.UNLOCKED: "the source did not lock",
    protocol.NOT_DARK: "the detector reads power with the source off",
    protocol.LOW_RAIL: "the detector is at its lower rail",
    protocol.HIGH_RAIL: "the detector is at its upper rail",
}


@dataclass(frozen=True)
class Reading:
    levels_db: NDArray[np.float64]
    """NaN wherever a flag is set, so that no model gives a verdict on it."""
    raw_db: NDArray[np.float64]
    """NaN only where the source did not lock."""
    flags: NDArray[np.uint8]
    problem: str
    time_s: float
    """By the board's clock, since it started."""


@dataclass(frozen=True)
class HitBatch:
    codes: NDArray[np.uint16]
    """(hits, samples), as the ADC gave them."""
    times_s: NDArray[np.float64]
    extreme_codes: NDArray[np.uint16]
    """(hits, 2): the highest and the lowest code. The board looks for them beyond the window too."""
    continuous: NDArray[np.bool_]
    """Whether each hit continues one that was cut short because it never went quiet."""
    lost: int
    """Hits known to be lost just before these."""
    interrupted: str
    """Why capture was interrupted before these hits, if it was. The number lost is unknown."""
    sample_rate_hz: float
    pretrigger_samples: int | None
    zero_code: int
    volts_per_code: float

    def __len__(self) -> int:
        return len(self.codes)

    @cached_property
    def waveforms_v(self) -> NDArray[np.float32]:
        """At the ADC, after the preamplifier."""
        return self._volts(self.codes)

    @property
    def extremes_v(self) -> NDArray[np.float32]:
        """`extreme_codes` in volts at the ADC."""
        return self._volts(self.extreme_codes)

    @cached_property
    def clipped(self) -> NDArray[np.bool_]:
        """Whether each hit touched a rail of the ADC, in its window or after it."""
        highest, lowest = self.extreme_codes.T
        return np.asarray((lowest == 0) | (highest >= 2 * self.zero_code - 1))

    def _volts(self, codes: NDArray[np.uint16]) -> NDArray[np.float32]:
        volts = codes.astype(np.float32)
        volts -= self.zero_code
        volts *= np.float32(self.volts_per_code)
        return volts


class Noise(NamedTuple):
    rms_v: float
    peak_v: float


def parse_reading(reply: bytearray) -> Reading:
    seconds, microseconds = struct.unpack_from(protocol.TIME, reply)
    results = np.frombuffer(reply, _TONE_RESULT, offset=protocol.TIME_BYTES)
    raw_db, flags = results["level_mdb"] / 1000, results["flags"]
    levels_db, problem = raw_db.copy(), ""
    if flags.any():
        levels_db[flags != 0] = np.nan
        raw_db[flags & protocol.UNLOCKED != 0] = np.nan
        problem = next(text for flag, text in _PROBLEMS.items() if (flags & flag).any())
    return Reading(levels_db, raw_db, flags, problem, seconds + microseconds / 1e6)


def parse_hits(
    records: memoryview, samples: int
) -> tuple[NDArray[np.uint16], NDArray[np.float64], NDArray[np.uint16], NDArray[np.bool_]]:
    """The first four fields of a `HitBatch`."""
    hits = np.frombuffer(records, [*_HIT_HEADER, ("codes", "<u2", (samples,))])
    return hits["codes"], hits["seconds"] + hits["microseconds"] / 1e6, hits["extremes"], hits["continues"] != 0
