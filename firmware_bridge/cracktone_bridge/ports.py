"""Finding and opening serial ports."""

import errno
import os
from contextlib import suppress
from dataclasses import dataclass

import serial
from serial.tools import list_ports

from cracktone_bridge.errors import BoardError

_MICROPYTHON_ON_PICO = (0x2E8A, 0x0005)
_WRITE_TIMEOUT_S = 1.0

PORT_ERRORS: tuple[type[Exception], ...] = (OSError,)
if os.name == "posix":
    import termios

    PORT_ERRORS += (termios.error,)


@dataclass(frozen=True)
class Attached:
    port: str
    usb_serial: str | None


def attached_boards() -> list[Attached]:
    """Every Pico that runs MicroPython, found by its USB id. No port is opened."""
    found = [port for port in list_ports.comports() if (port.vid, port.pid) == _MICROPYTHON_ON_PICO]
    return [Attached(port.device, port.serial_number) for port in sorted(found, key=lambda port: port.device)]


def only_board() -> str:
    ports = [board.port for board in attached_boards()]
    if not ports:
        raise BoardError("no board is attached; plug one in, name its --port, or try --port sim")
    if len(ports) > 1:
        raise BoardError(f"several boards are attached ({', '.join(ports)}); choose one with --port")
    return ports[0]


def open_port(name: str, timeout_s: float) -> serial.Serial:
    try:
        return serial.serial_for_url(name, 115200, timeout=timeout_s, write_timeout=_WRITE_TIMEOUT_S, exclusive=True)
    except (ValueError, TypeError, KeyError) as error:  # pyserial's URL handlers raise all three
        raise BoardError(f"{name}: is not a device, a pyserial URL, sim or sim:micropython ({error})") from error
    except PORT_ERRORS as error:
        raise BoardError(f"{name}: {_explanation(error)}") from error


def _explanation(error: Exception) -> str:
    code = getattr(error, "errno", None)
    if code in (errno.EBUSY, errno.EAGAIN):
        return "the port is in use; stop the other program (cracktone serve, mpremote, Thonny or ModemManager)"
    if code in (errno.EACCES, errno.EPERM):
        return "no permission to open the port; run `sudo usermod -aG dialout $USER`, then log in again"
    if code == errno.ENOENT:
        return "no such port; check the cable, and see `cracktone board list`"
    return f"cannot be opened as a serial port ({error})"


class Connector:
    """Opens one board's port, and finds the board again if its port name changes."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._usb_serial = None
        if "://" not in name:
            device = os.path.realpath(name)
            self._usb_serial = next((at.usb_serial for at in attached_boards() if at.port in (name, device)), None)

    def open(self, timeout_s: float) -> serial.Serial:
        name = self.name
        if self._usb_serial:
            with suppress(StopIteration):
                name = next(at.port for at in attached_boards() if at.usb_serial == self._usb_serial)
        return open_port(name, timeout_s)
