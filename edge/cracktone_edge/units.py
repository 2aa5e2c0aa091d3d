"""Quantities and counts as a message or a page shows them."""

from collections.abc import Iterable


def hertz(frequency_hz: float, digits: int = 9) -> str:
    """A frequency in the unit that suits it, such as "12.5 GHz" or "150 kHz", to at most `digits` digits."""
    for unit, size_hz in (("GHz", 1e9), ("MHz", 1e6), ("kHz", 1e3)):
        if abs(frequency_hz) >= size_hz:
            return f"{frequency_hz / size_hz:.{digits}g} {unit}"
    return f"{frequency_hz:.{digits}g} Hz"


def tones(tones_hz: Iterable[float]) -> str:
    """Microwave tones in one phrase, such as "12, 14.5 and 17 GHz"."""
    *others, last = (f"{tone_hz / 1e9:g}" for tone_hz in tones_hz)
    return f"{', '.join(others)} and {last} GHz" if others else f"{last} GHz"


def counted(count: int, noun: str) -> str:
    """A number of things, such as "1 hit" or "3,551 hits"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
