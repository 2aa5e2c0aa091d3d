"""A wheel's calibration over a known length, and the file in which a board keeps it."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from cracktone_bridge.errors import SettingError
from cracktone_bridge.firmware.protocol import counts_between

AXES = ("x", "y")
STORED_NAME = "wheels"
LENGTH_RANGE_MM = (50, 10_000)
_FORMAT = 1
_LEAST_COUNTS_PER_MM = 2
_MOST_SLIP = 0.01


class OtherFormat(ValueError):
    """The file is whole, but another release wrote it."""


@dataclass(frozen=True)
class WheelCalibration:
    counts_per_mm: float
    """Negative if the wheel counts down along its axis."""
    length_mm: float
    """The length that it was rolled over."""
    date: str


def check_length(length_mm: float) -> None:
    """Raise `SettingError` unless a wheel can be calibrated over this length."""
    if not LENGTH_RANGE_MM[0] <= length_mm <= LENGTH_RANGE_MM[1]:
        raise SettingError(f"a wheel is calibrated over {LENGTH_RANGE_MM[0]} to {LENGTH_RANGE_MM[1]:,} mm")


def fit_wheel(length_mm: float, counts: Sequence[int], date: str) -> WheelCalibration:
    """Calibrate a wheel from a roll out and back. The way out becomes the direction of its axis.

    Args:
        length_mm: From the start mark to the end mark.
        counts: The wheel's count at the start mark, at the end mark, and back at the start mark.
        date: Kept with the result.

    Raises:
        SettingError: The wheel hardly counted, or the two ways disagree.
    """
    check_length(length_mm)
    start, end, back = counts
    out, home = counts_between(start, end), counts_between(back, end)
    if max(abs(out), abs(home)) < _LEAST_COUNTS_PER_MM * length_mm:
        raise SettingError(
            f"the wheel gave {abs(out)} counts over {length_mm:g} mm, and needs {_LEAST_COUNTS_PER_MM} a mm or more; "
            "check that it turns, and that both of the encoder's channels are wired"
        )
    if abs(out - home) > _MOST_SLIP * abs(out):
        raise SettingError(
            f"the wheel gave {out} counts on the way out and {home} on the way back, more than {_MOST_SLIP:.0%} apart; "
            "it slipped or missed a mark, so clean it and try again"
        )
    return WheelCalibration((out + home) / 2 / length_mm, float(length_mm), date)


def encode_wheels(wheels: dict[str, WheelCalibration]) -> bytes:
    """The stored file, from each axis's calibration."""
    return json.dumps({"format": _FORMAT, "axes": {axis: asdict(wheel) for axis, wheel in wheels.items()}}).encode()


def decode_wheels(content: bytes) -> dict[str, WheelCalibration]:
    """Each axis's calibration, from the stored file. Raises `ValueError` with the cause if it cannot be used."""
    try:
        stored = json.loads(content)
        version = stored["format"]
        if version == _FORMAT:
            wheels = {axis: WheelCalibration(**fields) for axis, fields in stored["axes"].items()}
            scales = [abs(wheel.counts_per_mm) for wheel in wheels.values()]
            if all(0 < scale < math.inf for scale in scales):
                return wheels
    except (ValueError, TypeError, KeyError, AttributeError):
        version = _FORMAT
    if version != _FORMAT:
        raise OtherFormat(f"has format {version}, and this program reads {_FORMAT}; update cracktone")
    raise ValueError("is damaged; run `cracktone board wheel`")
