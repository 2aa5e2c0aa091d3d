"""Frequencies as they are typed in options."""

import re

import click

_FREQUENCY = re.compile(r"\s*(\d+\.?\d*(?:e\+?\d{1,2})?)\s*([kmg]?hz)?\s*")
_HZ_PER = {"hz": 1, "khz": 1e3, "mhz": 1e6, "ghz": 1e9}


def frequencies_hz(text: str) -> list[float]:
    """Read a list or a range. The last unit applies to bare numbers; with no unit, those under 1000 are GHz."""
    matches = [_FREQUENCY.fullmatch(part) for part in re.split(r"\.\.|[,:-]", text.lower())]
    parts = [(float(match[1]), match[2]) for match in matches if match]
    if len(parts) < len(matches):
        raise click.BadParameter(f'cannot read "{text}" as frequencies; write them as in 15.66GHz,16.5GHz')
    return [value * _HZ_PER[unit or parts[-1][1] or ("ghz" if value < 1000 else "hz")] for value, unit in parts]


def band(_context: click.Context, _option: click.Parameter, text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    ends_hz = frequencies_hz(text)
    if len(ends_hz) != 2:
        raise click.BadParameter("give its two ends, as in 15-17GHz")
    return ends_hz[0], ends_hz[1]
