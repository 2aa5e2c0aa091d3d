"""Frames, for both ends of the link. docs/protocol.md describes them."""

import struct
from binascii import crc32

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from .interfaces import Bytes

SYNC = b"\xc7\x9e"
_HEADER = "<2sBII"  # sync, kind, sequence number, payload bytes; then one check byte
_HEADER_BYTES = 12
CRC_BYTES = 4
_USB_PACKET_BYTES = 64

START = b"\x7e"
_ESCAPE = b"\x7d"
# 0x03 interrupts MicroPython. The other control bytes would drive its prompt, if the firmware were not running.
_ESCAPED = _ESCAPE + START + b"\x01\x02\x03\x04\x05\n\r"


def _padding(length: int) -> bytes:
    """A USB transfer that ends on a full packet may be held back until more follows."""
    return b"" if length % _USB_PACKET_BYTES else b"\0"


def checksum(crc: int) -> bytes:
    return struct.pack("<I", crc)


def encode(kind: int, sequence: int, parts: "Sequence[Bytes]") -> "Iterator[Bytes]":
    """A frame in pieces, so that the board sends hits from where they lie."""
    length = sum(len(part) for part in parts)
    header = struct.pack(_HEADER, SYNC, kind, sequence, length)
    header += bytes((crc32(header) & 0xFF,))
    yield header
    crc = crc32(header)
    for part in parts:
        crc = crc32(part, crc)
        yield part
    yield checksum(crc) + _padding(_HEADER_BYTES + length + CRC_BYTES)


def encode_request(kind: int, sequence: int, payload: bytes) -> bytes:
    frame = b"".join(encode(kind, sequence, (payload,)))
    for byte in _ESCAPED:
        frame = frame.replace(bytes((byte,)), _ESCAPE + bytes((byte ^ 0x20,)))
    return START + frame + _padding(1 + len(frame))


class Decoder:
    """Finds the good frames in a stream. Drained after each `feed`, it keeps less than one frame."""

    def __init__(self, max_payload_bytes: int) -> None:
        self.max_payload_bytes = max_payload_bytes
        self.pending = bytearray()
        self.frame_bytes = 0
        """The size of the frame that `pending` begins with, once its header has been checked."""
        self.damaged = 0
        """How many frames have failed their CRC."""

    def feed(self, data: "Bytes") -> None:
        self.pending.extend(data)

    def wanted_bytes(self) -> int:
        """The fewest bytes that could complete a frame."""
        return (self.frame_bytes or _HEADER_BYTES + CRC_BYTES) - len(self.pending)

    def give_up(self) -> None:
        """Stop waiting for the rest of a frame. Good frames that came after its start are still found."""
        self._drop(1)

    def clear(self) -> None:
        self._drop(len(self.pending))

    def next_frame(self) -> "tuple[int, int, bytearray] | None":
        """Kind, sequence number and payload."""
        while self.frame_bytes or self._find_header():
            if len(self.pending) < self.frame_bytes:
                break
            end = self.frame_bytes - CRC_BYTES
            if checksum(crc32(memoryview(self.pending)[:end])) == self.pending[end : self.frame_bytes]:
                _, kind, sequence, _ = struct.unpack_from(_HEADER, self.pending)
                payload = self.pending[_HEADER_BYTES:end]
                self._drop(self.frame_bytes)
                return kind, sequence, payload
            self.damaged += 1
            self._drop(1)
        return None

    def _find_header(self) -> bool:
        pending = self.pending
        start = pending.find(SYNC)
        while 0 <= start <= len(pending) - _HEADER_BYTES:
            check = start + _HEADER_BYTES - 1
            length = struct.unpack_from(_HEADER, pending, start)[3]
            if length <= self.max_payload_bytes and crc32(pending[start:check]) & 0xFF == pending[check]:
                self._drop(start)
                self.frame_bytes = _HEADER_BYTES + length + CRC_BYTES
                return True
            start = pending.find(SYNC, start + 1)
        self._drop(start if start >= 0 else max(len(pending) - 1, 0))
        return False

    def _drop(self, count: int) -> None:
        self.pending[:count] = b""
        self.frame_bytes = 0


class RequestDecoder:
    """Undoes `encode_request`. Each start byte begins afresh, so the board needs no time-out."""

    def __init__(self, max_payload_bytes: int) -> None:
        self.frames = Decoder(max_payload_bytes)
        self._flip = 0

    def take(self, data: bytes) -> "Iterator[tuple[int, int, bytearray]]":
        """The requests that these bytes complete. It works on slices, as a byte loop is slow on a Pico."""
        frames = self.frames
        for starts, part in enumerate(data.split(START)):
            if starts:
                frames.clear()
                self._flip = 0
            for escapes, run in enumerate(part.split(_ESCAPE)):
                if escapes:
                    self._flip = 0x20
                if run:
                    frames.pending.append(run[0] ^ self._flip)
                    frames.feed(run[1:])
                    self._flip = 0
            while frame := frames.next_frame():
                yield frame
