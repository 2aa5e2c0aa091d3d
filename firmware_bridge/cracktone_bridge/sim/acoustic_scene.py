"""The signal at the simulated comparator and fast ADC."""

import math
import struct
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cracktone_bridge import clock
from cracktone_bridge.config import Settings
from cracktone_bridge.firmware import protocol
from cracktone_bridge.firmware.hit_queue import samples_in
from cracktone_bridge.sim import plate_waves
from cracktone_bridge.sim.replay import HitReplay

Volts = NDArray[np.floating[Any]]

_RATE_HZ = 20.0
# The first waves arrive this long before the point that `plate_waves` takes for the trigger, at most.
_PRECURSOR_S = 50e-6
# Below this multiple of the noise's RMS, a threshold never lets a hit end.
_NEVER_QUIET_IN_RMS = 4
# Triggers that wait longer than this are missed, as on a busy board.
_LONGEST_WAIT_S = 1.0


class Arming(NamedTuple):
    rate_hz: int
    samples: int
    pretrigger: int
    threshold_uv: int
    quiet: int
    lockout: int
    measured: int


class Capture(NamedTuple):
    at_s: float
    """The trigger's time, by `clock.now_s`."""
    measured_v: Volts
    """The window, and the samples after it in which the peak is looked for."""
    continues: bool = False
    clipped: bool = False


def find_triggers(signal_v: Volts, arming: Arming) -> Iterator[tuple[int, bool]]:
    """Each sample at which the board's PIO program triggers, and whether that hit continues one that was cut."""
    crossings = np.flatnonzero(signal_v > arming.threshold_uv / 1e6)
    lasts_before_quiet = crossings[np.diff(crossings, append=np.inf) > arming.quiet]
    longest = samples_in(protocol.LONGEST_HIT_US, arming.rate_hz) + arming.quiet
    watching_from, was_cut = arming.pretrigger, False
    while (index := np.searchsorted(crossings, watching_from)) < len(crossings):
        trigger = int(crossings[index])
        yield trigger, was_cut and trigger - watching_from <= arming.quiet
        captured = last = trigger + arming.measured - arming.pretrigger
        index = np.searchsorted(crossings, captured)
        if index < len(crossings) and crossings[index] <= captured + arming.quiet:
            last = int(lasts_before_quiet[np.searchsorted(lasts_before_quiet, captured)])
        was_cut = last + arming.quiet > captured + longest
        watching_from = min(last + arming.quiet, captured + longest) + arming.lockout + arming.pretrigger


class AcousticScene:
    def __init__(self, settings: Settings, replay: HitReplay | None, seed: int) -> None:
        self.noise_v = replay.noise_v if replay else plate_waves.NOISE_V
        self.triggers = 0
        self._settings, self._replay = settings, replay
        self._random = np.random.default_rng([seed, 2])
        self._arming: Arming | None = None
        self._rate_hz, self._sources = _RATE_HZ, tuple(plate_waves.SOURCES)
        self._next_at_s = 0.0
        self._noise_cut_at_s: float | None = None
        self._records_played = 0
        self._captures: deque[Capture] = deque()
        self._pencil_gains: deque[float] = deque()
        self._unit_noise: Volts = np.empty(0, np.float32)

    def arm(self, arming: Arming | None) -> None:
        self._arming, self._noise_cut_at_s = arming, None
        self._captures.clear()
        self._pencil_gains.clear()
        self._schedule()

    def emit(self, rate_hz: float, source: str | None) -> None:
        known = (*plate_waves.SOURCES, plate_waves.PENCIL)
        if source not in (None, *known) or not 0 <= rate_hz <= 1e5:
            raise ValueError(f"the rate must be from 0 to 100,000 a second, and the source one of {', '.join(known)}")
        self._rate_hz, self._sources = rate_hz, (source,) if source else tuple(plate_waves.SOURCES)
        self._schedule()

    def break_pencil(self, loss_db: float) -> None:
        self._pencil_gains.append(10 ** (-loss_db / 20))

    def take(self, asked: bool) -> tuple[int, float, bytes]:
        """The number of triggers missed; and the age in seconds, summary and codes of a capture, if there is one."""
        arming, missed = self._arming, 0
        if not arming or (self._replay and not asked):
            return 0, 0.0, b""
        if not self._captures:
            if self._replay:
                self._play(self._replay, arming)
            else:
                missed = self._listen(arming)
        self.triggers += missed
        if not self._captures:
            return missed, 0.0, b""
        self.triggers += 1
        at_s, measured_v, continues, clipped = self._captures.popleft()
        highest, lowest = self._codes(np.array([np.inf if clipped else measured_v.max(), measured_v.min()]))
        summary = struct.pack(protocol.HIT_SUMMARY, highest, lowest, continues)
        return missed, max(clock.now_s() - at_s, 0), summary + self._codes(measured_v[: arming.samples]).tobytes()

    def record(self, samples: int) -> bytes:
        """Noise alone: the plate's, the recording's or the ADC's own."""
        self.arm(None)
        step_v = self._settings["full_scale_uv"] / 1e6 / (1 << self._settings["adc_bits"] - 1)
        return self._codes(self._random.normal(0, max(self.noise_v, step_v / 2), samples)).tobytes()

    def _play(self, replay: HitReplay, arming: Arming) -> None:
        if not replay.continuous:
            measured_v = replay.hit_v(self.triggers, arming.rate_hz, arming.pretrigger, arming.measured)
            clipped = replay.hides_clipping(self.triggers, arming.rate_hz)
            self._captures.append(Capture(clock.now_s(), measured_v, clipped=clipped))
        elif self._records_played < len(replay):
            signal_v = replay.signal_v(self._records_played, arming.rate_hz, arming.pretrigger, arming.measured)
            self._records_played += 1
            self._hear(signal_v, arming, clock.now_s())

    def _listen(self, arming: Arming) -> int:
        """Capture the next event if it is due. Return how many were missed."""
        now_s, missed = clock.now_s(), 0
        if arming.threshold_uv / 1e6 < _NEVER_QUIET_IN_RMS * self.noise_v:
            self._hear_only_noise(arming, now_s)
            return 0
        self._noise_cut_at_s = None
        if (overdue_s := now_s - _LONGEST_WAIT_S - self._next_at_s) > 0:
            missed, self._next_at_s = math.ceil(overdue_s * min(self._rate_hz, 1 / plate_waves.RINGING_S)), now_s
        if self._pencil_gains:
            self._hear(self._event_v(plate_waves.PENCIL, self._pencil_gains.popleft(), arming), arming, now_s)
        elif self._next_at_s <= now_s:
            self._hear(self._event_v(str(self._random.choice(self._sources)), 1.0, arming), arming, self._next_at_s)
            # The plate is left to ring out between events, so it gives no more than 40 a second.
            spare_s = max(1 / self._rate_hz - plate_waves.RINGING_S, 0)
            self._next_at_s += plate_waves.RINGING_S + self._random.exponential(spare_s)
        return missed

    def _hear_only_noise(self, arming: Arming, now_s: float) -> None:
        """The signal never goes quiet, so each hit lasts as long as a hit may, and events are lost in it."""
        if self._noise_cut_at_s is None or now_s >= self._noise_cut_at_s:
            measured_v = self._noise_v(arming.measured)
            self._captures.append(Capture(now_s, measured_v, continues=self._noise_cut_at_s is not None))
            self._noise_cut_at_s = now_s + protocol.LONGEST_HIT_US / 1e6 + arming.quiet / arming.rate_hz
            self._pencil_gains.clear()
            self._schedule()

    def _hear(self, signal_v: Volts, arming: Arming, last_at_s: float) -> None:
        """Capture the hits in a signal. The last of them triggered at `last_at_s`."""
        found = list(find_triggers(signal_v[: len(signal_v) - arming.measured + arming.pretrigger], arming))
        for trigger, continues in found:
            at_s = last_at_s - (found[-1][0] - trigger) / arming.rate_hz
            self._captures.append(Capture(at_s, signal_v[trigger - arming.pretrigger :][: arming.measured], continues))

    def _event_v(self, source: str, gain: float, arming: Arming) -> Volts:
        lead = arming.pretrigger + round(_PRECURSOR_S * arming.rate_hz)
        samples = lead + round(plate_waves.RINGING_S * arming.rate_hz) + arming.measured
        event_v: Volts = plate_waves.hits(
            [source], self._random, sample_rate_hz=arming.rate_hz, samples=samples, pretrigger_samples=lead, noise_v=0
        )[0]
        event_v *= gain
        event_v += self._noise_v(samples)
        return event_v

    def _noise_v(self, samples: int) -> Volts:
        """A slice of noise generated once, as generating it for every event would be slow."""
        if len(self._unit_noise) < 2 * samples:
            self._unit_noise = self._random.standard_normal(2 * samples, np.float32)
        start = self._random.integers(len(self._unit_noise) - samples)
        return self._unit_noise[start : start + samples] * np.float32(self.noise_v)

    def _schedule(self) -> None:
        wait_s = self._random.exponential(1 / self._rate_hz) if self._rate_hz else math.inf
        self._next_at_s = clock.now_s() + wait_s

    def _codes(self, waveform_v: Volts) -> NDArray[np.uint16]:
        middle = 1 << self._settings["adc_bits"] - 1
        codes = np.rint(waveform_v * (middle * 1e6 / self._settings["full_scale_uv"])) + middle
        return np.asarray(codes.clip(0, 2 * middle - 1), "<u2")
