"""What a technician may set for a job. The defaults are trade custom, not a standard."""

from dataclasses import dataclass

from cracktone_bridge.hit_stream import HIT_DEFINITION_RANGE_US, HIT_DEFINITION_US
from cracktone_edge.errors import InputError

_RANGES = {
    "recheck_min": ("the minutes between rechecks", 0.01, 10_080),
    "notch_mm": ("the reference notch's depth in mm", 0.1, 10),
    "threshold_margin_db": ("the threshold's margin over the noise in dB", 1, 40),
    "pencil_spread_db": ("the spread of pencil breaks in dB", 0.1, 12),
    "hit_definition_us": ("the quiet time that ends a hit, in µs,", *HIT_DEFINITION_RANGE_US),
}


@dataclass(frozen=True)
class Limits:
    recheck_min: float = 30
    notch_mm: float = 1
    threshold_margin_db: float = 6
    pencil_spread_db: float = 3
    hit_definition_us: float = HIT_DEFINITION_US

    def __post_init__(self) -> None:
        for name, (words, least, most) in _RANGES.items():
            if not least <= getattr(self, name) <= most:
                raise InputError(f"{words} must lie between {least} and {most}")
