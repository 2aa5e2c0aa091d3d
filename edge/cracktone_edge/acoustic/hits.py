"""Hits of one sample rate and length, with what is known about each."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from cracktone_edge.arrays import Flags, Floats, Integers, Texts


@dataclass(frozen=True)
class Window:
    """How a hit was recorded, or how a model needs it."""

    sample_rate_hz: float
    samples: int
    pretrigger_samples: int | None = None
    """None where the recording does not say."""


@dataclass(frozen=True)
class Hits:
    waveforms_v: Floats
    """(hits, samples). Every other array has one entry per hit."""
    sample_rate_hz: float
    pretrigger_samples: int | None = None
    labels: Texts | None = None
    groups: Texts | None = None
    """The mounting or run of each hit. A group never straddles a validation split."""
    channels: Integers | None = None
    times_s: Floats | None = None
    instrument_energy: Floats | None = None
    """The energy that the recording instrument gave, in its own unit."""
    origins: Texts | None = None
    """Where each hit came from, for messages: "plate.txt, event 7"."""
    flags: Texts | None = None
    """Empty for an ordinary hit. Otherwise what the record is instead, such as "self-test pulse"."""
    thresholds_db: Floats | None = None
    """The instrument's threshold, in dB re 1 µV at the sensor. NaN where the recording does not say."""

    def __len__(self) -> int:
        return len(self.waveforms_v)

    @property
    def window(self) -> Window:
        return Window(self.sample_rate_hz, self.waveforms_v.shape[1], self.pretrigger_samples)

    def take(self, rows: Integers | Flags | slice) -> "Hits":
        values = {entry.name: getattr(self, entry.name) for entry in fields(self)}
        taken: dict[str, Any] = {name: value[rows] for name, value in values.items() if isinstance(value, np.ndarray)}
        return replace(self, **taken)
