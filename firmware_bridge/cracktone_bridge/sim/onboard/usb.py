"""How a Pico's USB serial port differs from a pty."""

import select

from cracktone_bridge.firmware.usb_port import UsbPort

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from cracktone_bridge.firmware.interfaces import Bytes

_WRITE_TIMEOUT_MS = 500
_BYTE_READ_US = 100  # on a Pico, by estimate
_PROMPT = b"\r\n>>> "


class Interrupted(BaseException):
    """The board's KeyboardInterrupt, kept apart from that of whoever runs the simulator."""


class PatientWriter:
    """Writes to a stream that does not block, and gives up when the host has not read for half a second."""

    def __init__(self, stream: "Any") -> None:
        self._stream = stream
        self._poll = select.poll()
        self._poll.register(stream, select.POLLOUT)

    def write(self, data: "Bytes") -> int:
        done = self._stream.write(data) or 0
        while done < len(data) and self._poll.poll(_WRITE_TIMEOUT_MS):
            done += self._stream.write(memoryview(data)[done:]) or 0
        return done


class PicoPort:
    def __init__(
        self, incoming: "Any", outgoing: "Any", idle: "Callable[[], object]", spend_us: "Callable[[int], object]"
    ) -> None:
        """`idle` lets the simulator cut the power, and ends this process if the simulator has gone.

        `spend_us` is told how long each read would have taken, so that the probe moves on meanwhile.
        """
        self._port = UsbPort(incoming, PatientWriter(outgoing))
        self._idle, self._spend_us = idle, spend_us
        self._after_interrupt = b""
        self.write = self._port.write

    def read(self, wait_ms: int) -> bytes:
        data = self._port.read(wait_ms)
        self._spend_us(_BYTE_READ_US * len(data) or 1000 * wait_ms)
        if not data:
            self._idle()
        elif b"\x03" in data:
            self._after_interrupt = data[data.rfind(b"\x03") + 1 :]
            raise Interrupted
        return data

    def prompt(self) -> None:
        """MicroPython's prompt, as far as the client meets it: it echoes, and Ctrl-D on an empty line reboots."""
        self.write(b"Traceback (most recent call last):\r\nKeyboardInterrupt: " + _PROMPT)
        typed, line_is_empty = self._after_interrupt, True
        while True:
            for byte in typed:
                if byte == 0x04 and line_is_empty:
                    self.write(b"\r\nMPY: soft reboot\r\n")
                    return
                if byte in (0x03, 0x0D):
                    line_is_empty = True
                    self.write(_PROMPT)
                elif 0x20 <= byte < 0x7F:
                    line_is_empty = False
                    self.write(bytes((byte,)))
            self._idle()
            typed = self._port.read(10)
