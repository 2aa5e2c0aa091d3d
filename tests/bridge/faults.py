"""A seeded campaign of faults between the client and the firmware under real MicroPython, with a Pico's heap.

The chips replay rows that are all different, so every reading can be held against what they showed the board.
"""

import random
import time
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import serial

from cracktone_bridge.board import Board
from cracktone_bridge.link import Link
from cracktone_bridge.ports import Connector
from cracktone_bridge.sim.replay import HitReplay, SweepReplay
from cracktone_bridge.sim.simulator import Simulator
from cracktone_bridge.sim.world import PowerCut
from tests.bridge.rigs import HANG_S

BYTE_FAULTS = ("flip", "drop", "repeat", "insert", "AT command", "old traffic")
RESTARTS = ("Ctrl-C", "reboot", "power unplugged")
KINDS = (*BYTE_FAULTS, "stall", "cable unplugged", "no lock", *RESTARTS)
FAULTY_SHARE = 0.3
TIMEOUT_S = 0.003
WAKE_AFTER_S = 0.5
ROWS = 251
TONES_HZ = [15.66e9, 16.5e9]
AWKWARD_BYTES = b"\x03\x04\r\n\x7e\x7d\xc7\x9e"
# The request decoder's buffer may grow to one request, and the collector keeps a little garbage.
HEAP_SLACK_BYTES = 2048


@dataclass
class Outcome:
    faults: Counter = field(default_factory=Counter)
    readings: int = 0
    hits: int = 0
    hits_lost_in_restarts: int = 0
    heap_growth_bytes: int = 0
    faults_in_longest_boot: int = 0


class Saboteur(Connector):
    def __init__(self, simulator, rng, faults):
        super().__init__(simulator.port)
        self.rng, self.faults = rng, faults
        self.restart_share = 0.0
        self.world = simulator.world
        self._cut, self._calls_to_cut = None, 0
        self._call, self.world.call = self.world.call, self._call_or_cut

    def open(self, timeout_s):
        return FaultyPort(super().open(timeout_s), self)

    def _call_or_cut(self, *arguments):
        """A cut comes after any number of the firmware's pin changes and SPI words, so at every step."""
        self._calls_to_cut -= 1
        if self._cut and self._calls_to_cut <= 0:
            self.world.coming_cut, self._cut = self._cut, None
        return self._call(*arguments)

    def damage(self, data, history, to_board):
        """The bytes as they arrive, and whether they are held up."""
        rng, data, stalled = self.rng, bytearray(data), False
        history.append(bytes(data))
        del history[:-8]
        for _ in range(rng.randint(1, 6) if rng.random() < FAULTY_SHARE else 0):
            kind = rng.choice(RESTARTS if rng.random() < self.restart_share else (*BYTE_FAULTS * 3, *KINDS[6:8]))
            if not data or (kind == "Ctrl-C" and not to_board):
                continue
            self.faults[kind] += 1
            at, span = rng.randrange(len(data)), rng.choice((1, 1, 2, 7, 64, len(data)))
            match kind:
                case "flip":
                    data[at] ^= 1 << rng.randrange(8)
                case "drop":
                    del data[at : at + span]
                case "repeat":
                    data[at:at] = data[at : at + span]
                case "insert":
                    data[at:at] = rng.randbytes(min(span, 64)).replace(b"\x03", b"\x7e")
                case "AT command":
                    data[at:at] = rng.choice((b"AT\r", b"AT+GCAP\r\n", b"~\x00x\xf0~"))
                case "old traffic":
                    data[:0] = rng.choice(history)
                case "stall":
                    stalled = True
                case "cable unplugged":
                    raise serial.SerialException("unplugged, while the board keeps its power")
                case "Ctrl-C":
                    data[at:at] = b"\x03"
                case _:
                    self._calls_to_cut = rng.choice((1, rng.randrange(40), rng.randrange(400)))
                    self._cut = PowerCut(None if kind == "reboot" else 0.0)
        if to_board and not self.restart_share:
            data = data.replace(b"\x03", b"\x13")
        return bytes(data), stalled


class FaultyPort:
    def __init__(self, port, saboteur):
        self._port, self._saboteur = port, saboteur
        self._sent, self._received = [], []
        self._unsent = self._unread = b""
        self._burst_bytes = self._stalled_reads = 0
        self.close = port.close

    def write(self, data):
        held = len(data) % 64 == 0  # USB keeps a transfer that ends on a full packet until more follows.
        if len(data) > 2:  # Leave the waking keys alone, or old ones would restart the board for ever.
            data, stalled = self._saboteur.damage(data, self._sent, to_board=True)
            held |= stalled
        self._unsent += data
        self._burst_bytes = 0
        if not held:
            unsent, self._unsent = self._unsent, b""
            self._port.write(unsent)

    def read(self, size):
        withheld = self._burst_bytes and self._burst_bytes % 64 == 0
        if (len(self._unread) <= withheld or self._stalled_reads) and (data := self._port.read(1)):
            data += self._port.read(self._port.in_waiting)
            self._burst_bytes += len(data)
            data, stalled = self._saboteur.damage(data, self._received, to_board=False)
            self._unread += data
            self._stalled_reads += 5 * stalled
            withheld = self._burst_bytes % 64 == 0
        if self._stalled_reads:
            self._stalled_reads -= 1
            return b""
        size = max(min(size, len(self._unread) - withheld), 0)
        data, self._unread = self._unread[:size], self._unread[size:]
        return data

    def reset_input_buffer(self):
        self._unread = b""
        self._port.reset_input_buffer()


class Sweeps:
    def __init__(self, rng):
        self.levels_db = np.column_stack([rng.permutation(ROWS) * -0.25, rng.uniform(-30, 0, ROWS)])
        self.replay = SweepReplay(TONES_HZ, self.levels_db)

    def start(self, board):
        pass

    def step(self, board, saboteur, restarts, outcome):
        scene, rng = saboteur.world.microwave, saboteur.rng
        if rng.random() < 0.05 or not outcome.readings:
            outcome.faults["no lock"] += 1
            scene.source.failures_to_lock = rng.randint(1, 12)
        before, restarts_before = scene.readings, len(restarts)
        reading = board.levels(TONES_HZ)
        while scene.mid_reading:  # The reply can overtake the strobe on its way to the chips.
            time.sleep(0)
        assert 1 <= scene.readings - before <= 1 + 2 * (len(restarts) - restarts_before), "a request ran twice"
        good = reading.flags == 0
        assert np.isnan(reading.levels_db[~good]).all()
        errors_db = reading.levels_db - self.levels_db[(scene.readings - 1) % ROWS]
        assert (np.abs(errors_db[good]) < 0.1).all(), "a wrong reading"
        outcome.readings += 1


class Hits:
    def __init__(self, rng):
        awkward = np.frombuffer(b"\x03\x03\r\n\n\r\x04\x04\x7e\x03", "<u2")
        self.codes = np.where(rng.random((ROWS, 1024)) < 0.5, rng.choice(awkward, (ROWS, 1024)), 2048).astype(int)
        self.codes[:, 0], self.codes[:, 1] = 100 + np.arange(ROWS), 2048 + 2008
        self.replay = HitReplay((self.codes - 2048) / 2048, 10e6, 256)
        self.accounted = 0
        self.restarted = False

    def start(self, board):
        board.arm(10e6, 1024, threshold_v=0.1)

    def step(self, board, saboteur, restarts, outcome):
        batch = board.hits(limit=saboteur.rng.randint(1, 4), wait_s=0)
        self.restarted |= bool(batch.interrupted)
        assert not batch.lost, "the queue never fills here, so the link alone lost a hit"
        for codes in batch.codes:
            row = int(codes[0]) - 100
            assert (codes == self.codes[row]).all(), "a wrong hit"
            skipped = (row - self.accounted) % ROWS
            assert not skipped or (self.restarted and skipped < ROWS // 2), "a hit was lost in silence, or repeated"
            outcome.hits_lost_in_restarts += skipped
            outcome.hits += 1
            self.accounted += skipped + 1
            self.restarted = False


def campaign(faults, seed, restart_share=0.004):
    """Raises at the first wrong reading, silent loss, hang or growth of the heap."""
    outcome, rng = Outcome(), random.Random(seed)
    for instrument in (Sweeps, Hits):
        work = instrument(np.random.default_rng(seed))
        with Simulator(micropython=True, replay=work.replay, seed=seed) as simulator:
            saboteur, restarts = Saboteur(simulator, rng, outcome.faults), []
            link = Link(saboteur, TIMEOUT_S, WAKE_AFTER_S)
            link.on_event = lambda event, restarts=restarts: event.kind == "rebooted" and restarts.append(event)
            with Board(link, patience_s=HANG_S) as board:
                work.start(board)
                # A restart would hide a leak, so the second half has none.
                for saboteur.restart_share in (restart_share, 0.0):
                    _run(work, board, saboteur, restarts, outcome, faults // 4)
    assert outcome.heap_growth_bytes <= HEAP_SLACK_BYTES, "the heap grew"
    return outcome


def _run(work, board, saboteur, restarts, outcome, faults):
    rng, until, heap_by_boot = saboteur.rng, outcome.faults.total() + faults, {}
    while outcome.faults.total() < until:
        for _ in range(20):
            work.step(board, saboteur, restarts, outcome)
        # With its framing, this reply is a whole number of USB packets.
        payload = bytes(rng.choices(AWKWARD_BYTES, k=64 * rng.randint(1, 3) - 16))
        assert board.echo(payload) == payload
        if rng.random() < 0.02:
            board.store("file", payload)
            assert board.load("file") == payload
        status = board.status()
        heap_by_boot.setdefault(status["boot"], []).append((outcome.faults.total(), status["free_bytes"]))
    samples = np.array(max(heap_by_boot.values(), key=len))
    early, late = samples[: (len(samples) + 1) // 2, 1], samples[len(samples) // 2 :, 1]
    outcome.heap_growth_bytes = max(outcome.heap_growth_bytes, int(early.max() - late.max()))
    outcome.faults_in_longest_boot = max(outcome.faults_in_longest_boot, int(samples[-1, 0] - samples[0, 0]))
