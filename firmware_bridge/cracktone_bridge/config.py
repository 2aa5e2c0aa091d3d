"""Checks a board's configuration file and converts it for the firmware."""

import re
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from cracktone_bridge.errors import SettingError
from cracktone_bridge.firmware import hit_queue, lmx2595

REFERENCE = Path(__file__).with_name("board.toml")
Settings = dict[str, Any]

# R0 to R78 from TI's TICS Pro. Those that the firmware never changes match the data sheet's Table 24.
_REGISTERS = """
    241C 0808 0500 0642 0A43 00C8 C802 40B2 2000 1604 10D8 0018 5001 4000 1E70 064F 0080 012C 0064 27B7
    F848 0401 0001 007C 071A 0C2B 0DB0 0002 0488 318C 318C 43EC 0393 1E21 0000 0004 00C8 0404 FFFF FFFF
    0000 0000 0000 0000 1FA3 C0DF 07FC 0300 0300 4180 0000 0080 0820 0000 0000 0000 0000 0020 9001 0001
    0000 00A8 0322 0000 1388 0000 01F4 0000 03E8 0000 C350 0081 0001 003F 0000 0840 000C 0000 0003
"""
_MAX_DOUBLED_REFERENCE_KHZ = 50_000
_MAX_FILE_BYTES = 100_000
_MAX_SAMPLES = 4096
_QUEUE_BYTES = 64 * 1024
_SCAN_QUEUE_BYTES = 8 * 1024  # At the top speed, more than the host's time-out.
_SCAN_HOST_TIMEOUT_MS = 800
_UNWIRED = "none"
_ENCODER = {"x_a_pin": 28, "x_b_pin": 27, "y_a_pin": _UNWIRED, "y_b_pin": _UNWIRED}
_PANEL_PINS = ("button_pin", "green_pin", "red_pin")
_SPARE_PINS = ("strobe_pin", "buzzer_pin", *_PANEL_PINS)
_GPIOS = (*range(23), 26, 27, 28)
_SPI_PINS: dict[int, dict[str, tuple[int, ...]]] = {
    0: {"sck_pin": (2, 6, 18, 22), "mosi_pin": (3, 7, 19)},
    1: {"sck_pin": (10, 14, 26), "mosi_pin": (11, 15, 27)},
}
_RANGES = {
    "reference_khz": (5_000, 1_400_000),
    "spi_bus": (0, 1),
    "output_power": (0, 63),
    "multiplier": (1, 48),
    "detector_pin": (26, 28),
    "adc_reference_mv": (1000, 3600),
    "detector_uv_per_db": (1000, 200_000),
    "floor_db": (-200, 200),
    "low_rail_mv": (0, 3600),
    "high_rail_mv": (1, 3600),
    "settle_us": (0, 2000),
    "averages": (1, 256),
    "adc_bits": (8, 16),
    "sample_rate_hz": (100_000, 10_000_000),
    "pipeline_samples": (0, 32),
    "full_scale_uv": (1000, 100_000_000),
    "threshold_scale_uv": (1000, 100_000_000),
    "preamp_gain_db": (-40, 120),
}
# The firmware runs the Pico at 120 MHz, and a sample takes four cycles of the state machine.
_SAMPLE_CLOCK_HZ = 30_000_000


def load_config(path: Path = REFERENCE) -> Settings:
    """Settings left out of a section are the reference board's."""
    reference = tomllib.loads(REFERENCE.read_text()) | {"encoder": _ENCODER}
    try:
        given = tomllib.loads(_text(path))
        if not given or not all(name in reference and isinstance(given[name], dict) for name in given):
            raise ValueError(
                "it must hold a [microwave] section, an [acoustic] section or both, and nothing else but [encoder]"
            )
        config = {name: _section(name, given[name], reference[name]) for name in given}
        _check_pins(config)
        if "microwave" in config:
            _complete_microwave(config["microwave"], path.parent)
        if "acoustic" in config:
            _complete_acoustic(config["acoustic"])
        if "encoder" in config:
            _complete_encoder(config)
    except SettingError:
        raise
    except ValueError as error:
        raise SettingError(f"{path}: {error}") from error
    return config


def config_with_wheels(wheels: int) -> Settings:
    """The reference board with one or two wheels, wired as the manual suggests."""
    config = load_config()
    config["microwave"] |= dict.fromkeys(_SPARE_PINS if wheels == 2 else ("strobe_pin", "buzzer_pin"))
    config["encoder"] = _section("encoder", {"y_a_pin": 21, "y_b_pin": 22} if wheels == 2 else {}, _ENCODER)
    _complete_encoder(config)
    return config


class CaptureLimits(NamedTuple):
    sample_rates_hz: tuple[float, ...]
    """From the top rate down."""
    max_samples: int
    """In a hit's window, with the pre-trigger."""


def reference_capture_limits() -> CaptureLimits:
    """The sample rates and the longest window that the reference board can capture."""
    settings = load_config()["acoustic"]
    rates_hz = hit_queue.sample_rates_hz(settings["sample_rate_hz"])
    return CaptureLimits(tuple(map(float, rates_hz)), settings["max_samples"])


def read_tics_pro(path: Path) -> list[int]:
    """R0 to R78 of a hex register export. The ramp and read-back registers above them are not used."""
    values = {}
    for number, line in enumerate(_text(path).replace('"', "").splitlines(), 1):
        if not re.match(r"\s*R\d+\b", line, re.IGNORECASE):
            continue
        found = re.fullmatch(r"\s*R(\d+)[\s,;]+0x([0-9a-f]{2})([0-9a-f]{4})[\s,;]*", line, re.IGNORECASE)
        if not found or int(found[1]) != int(found[2], 16):
            raise SettingError(f"{path}, line {number}: expected a register and its word, like R36 0x2400C8")
        values[int(found[1])] = int(found[3], 16)
    for address in range(lmx2595.REGISTER_COUNT):
        if address not in values:
            raise SettingError(f"{path}: R{address} is missing; export all the LMX2595's hex registers from TICS Pro")
    return [values[address] for address in range(lmx2595.REGISTER_COUNT)]


def _text(path: Path) -> str:
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise SettingError(f"{path}: is over {_MAX_FILE_BYTES:,} bytes, too long for a board's settings")
    return path.read_text(encoding="utf-8-sig", errors="replace")


def _section(name: str, given: Settings, reference: Settings) -> Settings:
    for key, value in given.items():
        if key not in reference:
            raise ValueError(f"[{name}] has no setting {key}; `cracktone board flash --show-config` lists them")
        if key in _SPARE_PINS or reference[key] == _UNWIRED:
            if type(value) is not int and not _is_unwired(key, value):
                raise ValueError(f'{key} must be a whole number, or "{_UNWIRED}"')
        elif type(value) is not type(reference[key]):
            raise ValueError(
                f"{key} must be {'text in quotes' if isinstance(reference[key], str) else 'a whole number'}"
            )
        if key in _RANGES and not _RANGES[key][0] <= value <= _RANGES[key][1]:
            raise ValueError(f"{key} must be from {_RANGES[key][0]} to {_RANGES[key][1]}")
    return {key: None if _is_unwired(key, value) else value for key, value in (reference | given).items()}


def _is_unwired(key: str, value: object) -> bool:
    return key.endswith("_pin") and str(value).lower() == _UNWIRED


def _check_pins(config: Settings) -> None:
    users: dict[int, str] = {}
    for section in config.values():
        for key in (key for key in section if key.endswith("_pin") and section[key] is not None):
            for gpio in range(section[key], section[key] + (section["adc_bits"] if key == "first_data_pin" else 1)):
                if gpio not in _GPIOS:
                    raise ValueError(f"{key} needs GPIO {gpio}, but a Pico's header has 0 to 22 and 26 to 28")
                if users.setdefault(gpio, key) != key:
                    spare = [name for name in (users[gpio], key) if name in _SPARE_PINS]
                    remedy = f'; if it is not wired, set {spare[0]} = "{_UNWIRED}"' if spare else ""
                    raise ValueError(f"{users[gpio]} and {key} both use GPIO {gpio}{remedy}")


def _complete_microwave(settings: Settings, folder: Path) -> None:
    if settings["button_pin"] is not None and any(settings[key] is None for key in _PANEL_PINS):
        raise ValueError(f'stand-alone screening needs both LEDs; without them, set button_pin = "{_UNWIRED}"')
    for key, gpios in _SPI_PINS[settings["spi_bus"]].items():
        if settings[key] not in gpios:
            raise ValueError(f"on SPI bus {settings['spi_bus']}, {key} must be one of {gpios}")
    lowest, highest = (settings["multiplier"] * khz for khz in (lmx2595.MIN_KHZ, lmx2595.MAX_KHZ))
    if not lowest <= settings["min_khz"] <= settings["max_khz"] <= highest:
        raise ValueError(f"min_khz and max_khz must lie in order between {lowest} and {highest}")
    if 31 < settings["output_power"] < 48:
        raise ValueError("output_power must be from 0 to 31, or from 48 to 63")
    if export := settings.pop("tics_pro"):
        registers = read_tics_pro(folder / export)
    else:
        registers = [int(word, 16) for word in _REGISTERS.split()]
        lmx2595.set_field(registers, lmx2595.OSC_2X, settings["reference_khz"] <= _MAX_DOUBLED_REFERENCE_KHZ)
        lmx2595.set_field(registers, lmx2595.OUTA_PWR, settings["output_power"])
    lmx2595.comparison_khz(registers, settings["reference_khz"])
    settings["registers"] = registers


def _complete_encoder(config: Settings) -> None:
    settings = config["encoder"]
    if "microwave" not in config:
        raise ValueError("[encoder] paces microwave readings, so it needs a [microwave] section")
    if (settings["y_a_pin"] is None) != (settings["y_b_pin"] is None):
        raise ValueError("a second wheel needs both y_a_pin and y_b_pin")
    pins = [[settings[f"{axis}_a_pin"], settings[f"{axis}_b_pin"]] for axis in "xy"]
    settings["wheels"] = [pair for pair in pins if None not in pair]
    settings |= {"queue_bytes": _SCAN_QUEUE_BYTES, "host_timeout_ms": _SCAN_HOST_TIMEOUT_MS}


def _complete_acoustic(settings: Settings) -> None:
    if _SAMPLE_CLOCK_HZ % settings["sample_rate_hz"]:
        raise ValueError("sample_rate_hz must divide 30 MHz exactly, or the ADC's clock would jitter")
    settings |= {"max_samples": _MAX_SAMPLES, "queue_bytes": _QUEUE_BYTES}
