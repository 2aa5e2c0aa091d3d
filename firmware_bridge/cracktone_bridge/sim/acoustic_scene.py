"""What the simulated comparator and the fast ADC see."""

import math
from collections import deque
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cracktone_bridge import clock
from cracktone_bridge.config import Settings
from cracktone_bridge.sim import plate_waves
from cracktone_bridge.sim.replay import HitReplay

Volts = NDArray[np.floating[Any]]

_RATE_HZ = 20.0
_HITS_AT_ONCE = 16
# Triggers left waiting for longer were missed, as they would be on a board that was kept busy.
_LONGEST_WAIT_S = 1.0


class Arming(NamedTuple):
    rate_hz: int
    samples: int
    pretrigger: int
    threshold_uv: int
    lockout: int


class AcousticScene:
    def __init__(self, settings: Settings, replay: HitReplay | None, seed: int) -> None:
        self.noise_v = 0.0 if replay else plate_waves.NOISE_V
        self.triggers = 0
        self._settings, self._replay = settings, replay
        self._random = np.random.default_rng([seed, 2])
        self._arming: Arming | None = None
        self._rate_hz, self._sources = _RATE_HZ, tuple(plate_waves.SOURCES)
        self._next_at = self._deaf_until = 0.0
        self._coming: list[Volts] = []
        self._pencil_gains: deque[float] = deque()

    def arm(self, arming: Arming | None) -> None:
        self._arming = arming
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
        """The number of triggers missed; and the age in seconds and the codes of a capture, if there is one."""
        if not self._arming:
            return 0, 0.0, b""
        if self._replay:
            if not asked:
                return 0, 0.0, b""
            missed, age_s, waveform_v = 0, 0.0, self._replay.waveform_v(self.triggers)
        else:
            missed, age_s, heard_v = self._listen(self._arming)
            self.triggers += missed
            if heard_v is None:
                return missed, 0.0, b""
            waveform_v = heard_v
        self.triggers += 1
        return missed, age_s, self._codes(waveform_v)

    def record(self, samples: int) -> bytes:
        """Under a replay there is only the ADC's own noise."""
        self.arm(None)
        step_v = self._settings["full_scale_uv"] / 1e6 / (1 << self._settings["adc_bits"] - 1)
        return self._codes(self._random.normal(0, max(self.noise_v, step_v / 2), samples))

    def _listen(self, arming: Arming) -> tuple[int, float, Volts | None]:
        now = clock.now_s()
        dead_s = (arming.samples - arming.pretrigger + arming.lockout) / arming.rate_hz
        missed = 0
        if (overdue_s := now - _LONGEST_WAIT_S - self._next_at) > 0:
            missed, self._next_at = math.ceil(overdue_s / (1 / self._rate_hz + dead_s)), now
        at = now
        waveform_v: Volts = np.zeros(arming.samples)
        if self._pencil_gains:
            waveform_v = self._synthesise([plate_waves.PENCIL], arming)[0] * self._pencil_gains.popleft()
        elif self._next_at <= now:
            if not self._coming:
                self._coming = list(self._synthesise(list(self._random.choice(self._sources, _HITS_AT_ONCE)), arming))
            at, waveform_v = self._next_at, self._coming.pop()
            self._next_at += dead_s + self._random.exponential(1 / self._rate_hz)
        elif now < self._deaf_until or arming.threshold_uv / 1e6 > 5 * self.noise_v:
            return missed, 0.0, None
        waveform_v = waveform_v + self._random.normal(0, self.noise_v, arming.samples)
        if np.abs(waveform_v).max() < arming.threshold_uv / 1e6:
            return missed, 0.0, None
        self._deaf_until = at + dead_s
        return missed, now - at, waveform_v

    def _synthesise(self, sources: list[str], arming: Arming) -> Volts:
        return plate_waves.hits(
            sources,
            self._random,
            sample_rate_hz=arming.rate_hz,
            samples=arming.samples,
            pretrigger_samples=arming.pretrigger,
            noise_v=0.0,
        )

    def _schedule(self) -> None:
        self._coming = []
        wait_s = self._random.exponential(1 / self._rate_hz) if self._rate_hz else math.inf
        self._next_at = clock.now_s() + wait_s

    def _codes(self, waveform_v: Volts) -> bytes:
        middle = 1 << self._settings["adc_bits"] - 1
        codes = np.rint(waveform_v * (middle * 1e6 / self._settings["full_scale_uv"])) + middle
        return bytes(codes.clip(0, 2 * middle - 1).astype("<u2").tobytes())
