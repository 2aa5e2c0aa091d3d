import json
import random
import re
import struct
import zlib

import pytest
import serial
from hypothesis import given
from hypothesis import strategies as st

from cracktone_bridge.firmware import codec
from cracktone_bridge.sim.replay import SweepReplay
from cracktone_bridge.sim.simulator import Simulator
from tests.bridge.rigs import run_micropython
from tests.support import ROOT

LIMIT = 300
frames = st.tuples(st.integers(0, 255), st.integers(0, 2**30 - 1), st.binary(max_size=LIMIT))


def as_documented(kind, sequence, payload):
    """A frame built from docs/protocol.md alone."""
    header = bytes([0xC7, 0x9E, kind]) + sequence.to_bytes(4, "little") + len(payload).to_bytes(4, "little")
    body = header + bytes([zlib.crc32(header) % 256]) + payload
    return body + zlib.crc32(body).to_bytes(4, "little")


def drained(decoder):
    return list(iter(decoder.next_frame, None))


def taken(stream, step):
    decoder = codec.RequestDecoder(LIMIT)
    return [frame for start in range(0, len(stream), step) for frame in decoder.take(stream[start : start + step])]


@given(frames)
def test_a_frame_is_as_documented(frame):
    kind, sequence, payload = frame
    expected = as_documented(*frame)
    padding = b"" if len(expected) % 64 else b"\0"
    assert b"".join(codec.encode(kind, sequence, [payload[:7], payload[7:]])) == expected + padding


@given(frames, st.integers(1, 128))
def test_a_request_has_nothing_that_micropython_acts_on(frame, step):
    request = codec.encode_request(*frame)
    assert not set(request) & {1, 2, 3, 4, 5, 10, 13}
    assert taken(2 * request, step) == [frame, frame]


def test_no_transfer_ends_on_a_full_usb_packet():
    for length in range(200):
        assert len(codec.encode_request(2, 77, bytes(length))) % 64
        assert len(b"".join(codec.encode(2, 77, [bytes(length)]))) % 64


def test_framing_costs_under_one_percent_of_a_hit():
    assert len(b"".join(codec.encode(0xA1, 1, [bytes(2048)]))) <= 2048 * 1.01


def test_every_flipped_bit_is_caught():
    good = as_documented(0x90, 5, b"levels")
    for bit in range(8 * len(good)):
        decoder = codec.Decoder(LIMIT)
        decoder.feed((int.from_bytes(good) ^ 1 << bit).to_bytes(len(good)))
        assert drained(decoder) == []


junk = st.lists(
    st.one_of(
        st.binary(max_size=40),
        st.just(codec.SYNC),
        st.tuples(frames, st.integers(1, 15)).map(lambda pair: as_documented(*pair[0])[: -pair[1] - 1]),
    ),
    max_size=6,
).map(b"".join)


@given(junk, frames, st.integers(1, 50))
def test_the_next_good_frame_is_found_after_junk(before, frame, step):
    stream, decoder, found = before + as_documented(*frame), codec.Decoder(LIMIT), []
    for start in range(0, len(stream), step):
        decoder.feed(stream[start : start + step])
        found += drained(decoder)
        assert len(decoder.pending) < LIMIT + 16
    while decoder.frame_bytes:
        decoder.give_up()
        found += drained(decoder)
    assert found[-1] == frame


@given(junk, frames, st.integers(1, 128))
def test_the_next_good_request_is_found_after_junk(before, frame, step):
    assert taken(before + b"\x7d" + codec.encode_request(*frame), step)[-1] == frame


def test_the_boards_decoder_survives_fuzzing_in_a_picos_heap():
    rng, stream = random.Random(5), bytearray()
    for sequence in range(400):
        damaged = bytearray(codec.encode_request(2, 2**29, rng.randbytes(rng.randrange(1, LIMIT))))
        damaged[rng.randrange(1, len(damaged) - 1)] ^= 0x40
        stream += rng.randbytes(rng.randrange(300)) + codec.SYNC * rng.randrange(9) + damaged
        stream += codec.encode_request(2, sequence, b"good")
    script = """
from cracktone_bridge.firmware.codec import RequestDecoder
decoder, longest = RequestDecoder(4096), 0
while chunk := sys.stdin.buffer.read(100):
    for _, sequence, payload in decoder.take(chunk):
        if payload == b"good":
            print(sequence)
    longest = max(longest, len(decoder.frames.pending))
print(longest)
"""
    *found, longest = map(int, run_micropython(script, bytes(stream)).split())
    assert found == list(range(400))
    assert longest < 4096 + 16


def test_a_client_written_from_the_protocol_page_gets_a_reading():
    hello = bytes.fromhex(re.search(r"```\n(7E .*)\n```", (ROOT / "docs/protocol.md").read_text())[1])

    def ask(request):
        port.write(request)
        port.read_until(b"\xc7\x9e")
        kind, sequence, length, _ = struct.unpack("<BIIB", port.read(10))
        payload = port.read(length)
        assert port.read(4) == as_documented(kind, sequence, payload)[-4:]
        return payload

    def escaped(frame):
        return b"~" + re.sub(rb"[}~\x01-\x05\n\r]", lambda byte: bytes([0x7D, byte[0][0] ^ 0x20]), frame)

    with Simulator(replay=SweepReplay([15e9], [[-7.5], [-9]])) as board, serial.Serial(board.port, timeout=30) as port:
        sequence = json.loads(ask(hello))["sequence"] + 1
        request = escaped(as_documented(0x10, sequence, struct.pack("<I", 15_000_000)))
        reply = ask(request)
        assert struct.unpack("<IIiB", reply)[2:] == (pytest.approx(-7500, abs=50), 0)
        assert ask(request) == reply
        assert ask(escaped(as_documented(0x10, sequence + 2, b""))) == b"\x01"
        assert ask(escaped(as_documented(0x10, sequence + 1, b"odd")))[0] == 2
