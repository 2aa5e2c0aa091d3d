"""Requests and replies over a port that may damage bytes, stall, vanish or come back with a restarted board."""

import json
import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import serial

from cracktone_bridge import clock
from cracktone_bridge.errors import BoardError, LinkLost
from cracktone_bridge.firmware import codec, protocol
from cracktone_bridge.ports import PORT_ERRORS, Connector

MAX_REPLY_BYTES = 16 * 1024 * 1024
_MOST_TIMEOUTS = 5
_LOST_AFTER_S = 1.0
# A Pico reads a request byte by byte. Retries sent too soon would pile up and delay the next request.
_BYTE_S = 0.0005
_SHORT_REQUEST_BYTES = 128
_PROMPT = b"\r\n>>> "
_REMEMBERED_BYTES = 300


class Event(NamedTuple):
    kind: str
    """One of "lost", "reconnected" and "rebooted"."""
    text: str


class Restarted(Exception):
    """The board has restarted and lost its settings. The request was not carried out since."""


def log_event(event: Event) -> None:
    logging.warning(event.text)


class Link:
    def __init__(self, connector: Connector, timeout_s: float = 0.1, wake_after_s: float = 2.5) -> None:
        """After a silence of `timeout_s` a request is sent again, and after `wake_after_s` the board is restarted."""
        self.name = connector.name
        self.on_event: Callable[[Event], None] = log_event
        self.description: dict[str, Any] = {}
        """The board's last answer to HELLO."""
        self.retries = 0
        self._connector, self._timeout_s, self._wake_after_s = connector, timeout_s, wake_after_s
        self._port: serial.Serial | None = connector.open(timeout_s / 2)
        self._decoder = codec.Decoder(MAX_REPLY_BYTES)
        self._sequence = 0
        self._in_step = False
        self._lost = False
        self._waiting_since: float | None = None
        self._wakings = self._silences = 0
        self._heard = b""
        self._trouble = ""

    @property
    def healthy(self) -> bool:
        return self._port is not None and self._in_step and not self._lost

    def close(self) -> None:
        port, self._port, self._in_step = self._port, None, False
        if port:
            with suppress(*PORT_ERRORS):
                port.close()

    def hello(self, deadline: float) -> None:
        """Renew `description`."""
        self._in_step = False
        attempt = 0
        number = int.from_bytes(os.urandom(4)) & protocol.COUNTER_MASK
        while not (reply := self._attempt(protocol.HELLO, number, b"", attempt, 0.0, deadline)):
            attempt += 1
        before, now = self.description, self._describe(reply[1])
        if before and now["serial"] != before["serial"]:
            raise BoardError(f"{self.name}: board {before['serial']} was replaced by {now['serial']}; start again")
        if before and any(now.get(part) != before.get(part) for part in ("microwave", "acoustic", "encoder")):
            raise BoardError(f"{self.name}: the board was flashed with other settings; start again")
        self.description, self._in_step = now, True
        if now["boot"] != before.get("boot"):
            self._sequence = now["sequence"]
        if before and now["boot"] != before["boot"]:
            self.on_event(Event("rebooted", f"{self.name}: the board restarted; its settings are restored"))
            raise Restarted

    def request(
        self, kind: int, payload: bytes | Callable[[int], bytes], deadline: float, work_s: float = 0.0
    ) -> bytearray:
        """The reply's payload. A `payload` that is a function is given the number of failed attempts.

        `work_s` is how long the board may need for it, and does not count against the deadline.
        """
        if not callable(payload):
            work_s += _BYTE_S * max(len(payload) - _SHORT_REQUEST_BYTES, 0)
        deadline += work_s
        if not self._in_step:
            self.hello(deadline)
            self._sequence = self.description["sequence"]
        self._sequence = self._sequence + 1 & protocol.COUNTER_MASK
        attempt = 0
        while True:
            content = payload(attempt) if callable(payload) else payload
            reply = self._attempt(kind, self._sequence, content, attempt, work_s, deadline)
            if reply and reply[0] != protocol.ERROR:
                return reply[1]
            if reply and reply[1][0] != protocol.OUT_OF_STEP:
                raise BoardError(f"{self.name}: {reply[1][1:].decode(errors='replace')}")
            if reply or not self._in_step:
                self.hello(deadline)
                # If the board has carried this request out, the same number fetches the reply that it kept.
                if self.description["sequence"] != self._sequence:
                    self._sequence = self.description["sequence"] + 1 & protocol.COUNTER_MASK
            attempt += 1

    def send_last(self, kind: int, payload: bytes, deadline: float) -> None:
        """Send a request that disconnects the port."""
        self.request(protocol.ECHO, b"", deadline)
        self._sequence = self._sequence + 1 & protocol.COUNTER_MASK
        while self._port:
            self._attempt(kind, self._sequence, payload, 0, 0.0, deadline)

    def _describe(self, payload: bytearray) -> dict[str, Any]:
        try:
            description: dict[str, Any] = json.loads(payload)
            level = description["protocol"]
        except (ValueError, TypeError, KeyError):
            level = "unknown"
        if level != protocol.LEVEL:
            raise BoardError(
                f"{self.name}: the firmware speaks protocol {level}, and this program {protocol.LEVEL}; "
                "run `cracktone board flash` to make them match"
            )
        return description

    def _attempt(
        self, kind: int, sequence: int, payload: bytes, attempt: int, work_s: float, deadline: float
    ) -> tuple[int, bytearray] | None:
        now = clock.now_s()
        if self._waiting_since is None or not (attempt or self._lost):
            self._waiting_since = now + work_s
        if attempt:
            self.retries += 1
            if now > deadline:
                self._in_step = False
                raise self._give_up()
            if now - self._waiting_since > _LOST_AFTER_S:
                self._note_lost("the board does not answer")
        try:
            port = self._port or self._reopen()
            if not port:
                return None
            if attempt and self._needs_waking(now - self._waiting_since):
                self._wake(port)
            port.write(codec.encode_request(kind, sequence, payload))
            silence_s = self._timeout_s * min(1 + self._silences / 2, _MOST_TIMEOUTS)
            self._silences += 1
            reply = self._receive(port, kind, sequence, silence_s, work_s, max(deadline, now + work_s + silence_s))
        except PORT_ERRORS:
            self.close()
            self._note_lost("the board was unplugged")
            return None
        if reply:
            self._waiting_since, self._heard, self._trouble = None, b"", ""
            self._wakings = self._silences = 0
            if self._lost:
                self._lost = False
                self.on_event(Event("reconnected", f"{self.name}: the board answers again"))
        return reply

    def _receive(
        self, port: serial.Serial, kind: int, sequence: int, silence_s: float, work_s: float, deadline: float
    ) -> tuple[int, bytearray] | None:
        """Silence is timed in real time, like the port's reads. Only the deadline uses `clock`."""
        decoder = self._decoder
        damaged_before = decoder.damaged
        quiet_at = time.monotonic() + work_s + silence_s
        while True:
            while frame := decoder.next_frame():
                if frame[1] == sequence and frame[0] in (kind | protocol.REPLY, protocol.ERROR):
                    return frame[0], frame[2]
            if decoder.damaged > damaged_before and not decoder.frame_bytes:
                return None
            if time.monotonic() > quiet_at or clock.now_s() > deadline:
                if not decoder.frame_bytes:
                    return None
                decoder.give_up()
            elif data := port.read(decoder.wanted_bytes()):
                decoder.feed(data)
                if decoder.frame_bytes:
                    self._silences = 0
                    quiet_at = max(quiet_at, time.monotonic() + silence_s)
                else:
                    self._heard = (self._heard + data)[-_REMEMBERED_BYTES:]

    def _reopen(self) -> serial.Serial | None:
        try:
            self._port = self._connector.open(self._timeout_s / 2)
        except BoardError as error:
            self._trouble = str(error).removeprefix(f"{self.name}: ")
            clock.sleep(self._timeout_s / 2)
            return None
        self._decoder.clear()
        self._waiting_since, self._trouble, self._wakings = clock.now_s(), "", 0
        return self._port

    def _needs_waking(self, waited_s: float) -> bool:
        """A restart loses queued hits. MicroPython's prompt would echo, so a silent board gets longer."""
        doublings = min(self._wakings, 20) + (2 if self.description and not self._heard else 0)
        return _PROMPT in self._heard or waited_s > self._wake_after_s * (1 << doublings)

    def _wake(self, port: serial.Serial) -> None:
        """Ctrl-C, Ctrl-B and Ctrl-D start the firmware again from either of MicroPython's prompts."""
        said = [line for line in self._heard.decode(errors="replace").splitlines() if "Error: " in line]
        if said and said[-1].isprintable():
            self._trouble = f"the firmware stops with {said[-1]}; run `cracktone board flash`"
        port.write(b"\x03")
        time.sleep(self._timeout_s / 2)  # Ctrl-C empties the board's input.
        port.reset_input_buffer()
        port.write(b"\x02\x04")
        self._heard = b""
        self._wakings += 1

    def _note_lost(self, cause: str) -> None:
        if self.description and not self._lost:
            self._lost = True
            self.on_event(Event("lost", f"{self.name}: {cause}; trying to reconnect"))

    def _give_up(self) -> BoardError:
        if self.description:
            self._note_lost("the board does not answer")
            return LinkLost(f"{self.name}: the link is lost: {self._trouble or 'the board does not answer'}")
        advice = "no cracktone firmware answers; check the port, or run `cracktone board flash`"
        return BoardError(f"{self.name}: {self._trouble or advice}")
