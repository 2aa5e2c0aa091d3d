"""The options of every command that reads data. They reach the command as one argument, `reading`."""

import functools
import math
import re
from collections.abc import Callable
from typing import Any

import click

Command = Callable[..., Any]


def _channels(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> tuple[int, ...] | None:
    """None stands for all of them."""
    names = [name.strip().lower() for value in values for name in value.split(",")]
    if "all" in names:
        return None
    if not all(name.isdecimal() and len(name) < 6 for name in names):
        raise click.BadParameter("give channel numbers, such as 1 or 1,2, or all")
    return tuple(sorted(set(map(int, names))))


def _finite(_context: click.Context, _option: click.Parameter, value: float | None) -> float | None:
    if value is not None and math.isnan(value):
        raise click.BadParameter("give a number")
    return value


def _sample_rate_hz(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    found = re.fullmatch(
        r"(\d+(?:\.\d*|,\d{1,2})?(?:e\+?\d{1,2})?|\.\d+) ?([kmg]?)(hz|s/s|sa/s|sps)?", text.strip().lower()
    )
    if found is None:
        raise click.BadParameter("give a rate such as 5MHz, 500kHz or 5e6")
    rate_hz = round(float(found[1].replace(",", ".")) * {"": 1, "k": 1e3, "m": 1e6, "g": 1e9}[found[2]], 3)
    if rate_hz < 1000 and not found[2] and not found[3]:
        raise click.BadParameter(f"give the unit too, as in {text}MHz")
    if not 1 <= rate_hz <= 1e11:
        raise click.BadParameter("give a rate between 1 Hz and 100 GHz")
    return rate_hz


def _filter(name: str, metavar: str, lower: str, higher: str) -> dict[str, dict[str, Any]]:
    number = {"type": float, "callback": _finite, "metavar": metavar}
    return {
        f"min_{name}": number | {"help": f"Leave out hits {lower}."},
        f"max_{name}": number | {"help": f"Leave out hits {higher}."},
    }


def _choice(*names: str) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


_TIME_US = {"type": click.FloatRange(0, 1e7), "callback": _finite, "metavar": "US"}
_SWEEP_OPTIONS: dict[str, dict[str, Any]] = {
    "parameter": {"metavar": "NAME", "help": "The S-parameter or trace to read. Default: S11, or a CSV's first trace."},
    "levels": {
        "type": _choice("db", "linear", "real-imaginary"),
        "help": "What levels are, where a file does not say.",
    },
    "frequency_unit": {"type": _choice("hz", "khz", "mhz", "ghz"), "help": "Where a file does not say."},
}
_HIT_OPTIONS: dict[str, dict[str, Any]] = {
    "channel": {
        "multiple": True,
        "callback": _channels,
        "metavar": "N",
        "help": "The channels to read: 2, 1,3 or all.",
    },
    "sample_rate": {"callback": _sample_rate_hz, "metavar": "RATE", "help": "Such as 5MHz, where a file does not say."},
    "pretrigger_us": _TIME_US | {"help": "The time recorded before the trigger, where a file does not say."},
    "gain_db": {
        "type": click.FloatRange(-200, 200),
        "callback": _finite,
        "metavar": "DB",
        "help": "The preamplifier gain that is still in the samples, where a file does not say.",
    },
    "all_events": {"is_flag": True, "help": "Read the events that a Digital Wave _filter.csv leaves out, too."},
    "threshold_db": {
        "type": click.FloatRange(-60, 200),
        "callback": _finite,
        "metavar": "DB",
        "help": "Where a hit starts in a continuous recording, in dB re 1 µV. Default: 6 dB over its noise.",
    },
    "hit_definition_us": _TIME_US | {"help": "The quiet time that ends such a hit."},
    "lockout_us": _TIME_US | {"help": "The time after it in which echoes are ignored."},
    **_filter("time_s", "S", "before this time of the test", "after it"),
    **_filter("amplitude_db", "DB", "below this amplitude, in dB re 1 µV at the sensor", "above it"),
    **_filter("duration_us", "US", "shorter than this", "longer than this"),
    **_filter("counts", "N", "with fewer threshold crossings than this", "with more"),
}
_EVENT_OPTIONS: dict[str, dict[str, Any]] = {
    "event_definition_us": _TIME_US
    | {
        "default": 500,
        "show_default": True,
        "help": "Hits on other channels within this time of a first hit are one event.",
    },
}


def _adding(options: dict[str, dict[str, Any]]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_reading(**arguments: Any) -> Any:
            from cracktone_edge.readers.options import ReadOptions

            given = {name: arguments.pop(name) for name in options}
            channels = given.pop("channel", ())
            given["sample_rate_hz"] = given.pop("sample_rate", None)
            return command(
                **arguments, reading=ReadOptions(**given, channels=channels or (), pool_channels=channels is None)
            )

        decorated: Command = with_reading
        for name, settings in reversed(options.items()):
            decorated = click.option(f"--{name.replace('_', '-')}", **settings)(decorated)
        return decorated

    return decorate


sweep_options = _adding(_SWEEP_OPTIONS)
hit_options = _adding(_HIT_OPTIONS)
whole_test_options = _adding(_HIT_OPTIONS | _EVENT_OPTIONS)
reading_options = _adding(_SWEEP_OPTIONS | _HIT_OPTIONS)
