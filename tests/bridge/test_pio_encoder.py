"""The firmware's own quadrature counter, on an emulated RP2040."""

import random

import pytest

from cracktone_bridge.config import load_config
from cracktone_bridge.firmware.protocol import counts_between
from tests.bridge.emulated_rp2 import Emulation, EncoderEmulation

PINS = [(28, 27), (3, 22)]
QUARTERS = [(0, 0), (1, 0), (1, 1), (0, 1)]  # A and B, with A leading
SETTLE_CYCLES = 10


class Shaft:
    def __init__(self, emulation, axis):
        self.emulation, self.pins, self.encoder = emulation, PINS[axis], emulation.encoders[axis]
        self.quarter = 0
        self.zero = self.encoder.count()

    def turn(self, direction, bounces=()):
        """A quarter of a pulse. The line that changes first flips back and forth, after these numbers of cycles."""
        before, self.quarter = QUARTERS[self.quarter % 4], self.quarter + direction
        after = QUARTERS[self.quarter % 4]
        line = int(before[0] == after[0])
        for flips, cycles in enumerate(bounces):
            self.emulation.set(self.pins[line], (after, before)[flips % 2][line])
            self.emulation.run(cycles)
        self.emulation.set(self.pins[line], after[line])
        self.emulation.run(2 * SETTLE_CYCLES if bounces else SETTLE_CYCLES)

    @property
    def counted(self):
        return counts_between(self.zero, self.encoder.count())

    @property
    def edges_of_a(self):
        return (self.quarter + 1) // 2


def test_it_counts_two_a_pulse_either_way_and_through_zero():
    shaft = Shaft(EncoderEmulation(PINS[:1]), 0)
    for direction, quarters, expected in ((1, 40, 20), (-1, 100, -30), (1, 60, 0)):
        for _ in range(quarters):
            shaft.turn(direction)
        assert shaft.counted == expected


@pytest.mark.parametrize("most_bounces", [0, 9])
def test_two_wheels_stay_exact_through_reversals_and_bounce(most_bounces):
    emulation, chance = EncoderEmulation(PINS), random.Random(1)
    shafts = [Shaft(emulation, axis) for axis in (0, 1)]
    for _ in range(1000):
        axis = chance.randrange(2)
        bounces = [chance.choice((1, 1, 2, 3, 5, 12)) for _ in range(chance.randint(0, most_bounces))]
        shafts[axis].turn(chance.choice((1, 1, -1)) * (1, -1)[axis], bounces)
        assert [shaft.counted for shaft in shafts] == [shaft.edges_of_a for shaft in shafts]
    assert shafts[0].counted > 50
    assert shafts[1].counted < -50


def test_a_count_read_at_any_cycle_is_whole():
    emulation = EncoderEmulation(PINS[:1])
    shaft, seen = Shaft(emulation, 0), []
    for quarter in range(1, 21):
        for gpio, level in zip(PINS[0], QUARTERS[quarter % 4], strict=True):
            emulation.set(gpio, level)
        for _ in range(SETTLE_CYCLES):
            emulation.run(1)
            seen.append(shaft.counted)
    assert seen == sorted(seen)
    assert set(seen) == set(range(11))


def test_both_wheels_share_one_program_outside_the_captures_block():
    (((block, _), start),) = EncoderEmulation(PINS).loaded.items()
    capture_opcodes, _ = Emulation(load_config()["acoustic"], lambda _: 0).capture._program
    assert (block, 32 - start, len(capture_opcodes)) == (1, 16, 19)
