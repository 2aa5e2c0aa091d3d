"""The firmware on a Raspberry Pi Pico or Pico 2. The board's main.py calls `main`."""

import gc
import json
import sys
import time

import machine
from machine import Pin

from .protocol import Refused
from .server import Server
from .usb_port import UsbPort

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .interfaces import Capture, Encoder, Output, Settings

# Both chips reach it, and it divides to the ADC's clock without jitter.
_SYSTEM_HZ = 120_000_000
_SPI_HZ = 10_000_000
_DEAD_MAN_MS = 700


class SourceEnable:
    """The source's CE pin. A timer drops it unless it is raised again in time, even if the main loop is stuck."""

    def __init__(self, gpio: int) -> None:
        self._pin = Pin(gpio, Pin.OUT, value=0)
        self._timer = machine.Timer(-1)

    def value(self, level: int) -> None:
        if level:
            self._timer.init(mode=machine.Timer.ONE_SHOT, period=_DEAD_MAN_MS, callback=self._expire)
        self._pin.value(level)

    def _expire(self, _timer: object) -> None:
        self._pin.value(0)


class Unwired:
    """An output whose GPIO has been given to something else."""

    def value(self, level: int) -> None:
        pass


class Pico:
    def __init__(self) -> None:
        self.time: Any = time  # The stubs give ticks a type of their own.
        self.port = UsbPort(sys.stdin.buffer, sys.stdout.buffer)
        self.folder = "cracktone-data"

    def describe(self) -> "Settings":
        gc.collect()
        return {"serial": machine.unique_id().hex(), "platform": sys.version, "free_bytes": gc.mem_free()}

    def output(self, gpio: "int | None", level: int) -> "Output":
        return Unwired() if gpio is None else Pin(gpio, Pin.OUT, value=level)

    def strobe(self, gpio: "int | None") -> "Output":
        return self.output(gpio, 0)

    def encoder(self, axis: int, a_gpio: int, b_gpio: int) -> "Encoder":
        from .pio_encoder import PioEncoder

        return PioEncoder(axis, a_gpio, b_gpio)

    def source_enable(self, gpio: int) -> SourceEnable:
        return SourceEnable(gpio)

    def input(self, gpio: int, pull_up: bool) -> Pin:
        return Pin(gpio, Pin.IN, Pin.PULL_UP if pull_up else Pin.PULL_DOWN)

    def spi(self, settings: "Settings") -> machine.SPI:
        sck, mosi = Pin(settings["sck_pin"]), Pin(settings["mosi_pin"])
        return machine.SPI(settings["spi_bus"], baudrate=_SPI_HZ, polarity=0, phase=0, sck=sck, mosi=mosi)

    def adc(self, gpio: int) -> machine.ADC:
        return machine.ADC(Pin(gpio))

    def capture(self, settings: "Settings") -> "Capture":
        from .pio_capture import PioCapture

        return PioCapture(settings)

    def bench(self, command: bytes) -> bytes:
        raise Refused("only a simulated board has a bench")


def main() -> None:
    machine.freq(_SYSTEM_HZ)
    with open("cracktone/config.json") as file:
        config = json.load(file)
    gc.collect()
    Server(Pico(), config).run()
