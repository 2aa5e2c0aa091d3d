"""Hits of one sample rate and length, with what is known about each."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from cracktone_edge.arrays import Floats, Integers, Rows, Texts, data_frame, tally
from cracktone_edge.errors import InputError

if TYPE_CHECKING:
    import pandas

_PER_HIT: dict[str, type] = {
    "labels": str,
    "groups": str,
    "channels": int,
    "times_s": float,
    "instrument_energy": float,
    "origins": str,
    "flags": str,
    "thresholds_db": float,
}
_DTYPE_KINDS = {str: "U", int: "iu", float: "f"}


@dataclass(frozen=True)
class Window:
    """How a hit was recorded, or how a model needs it. The pre-trigger is None where the recording does not say."""

    sample_rate_hz: float
    samples: int
    pretrigger_samples: int | None = None

    def __str__(self) -> str:
        return f"{self.samples:,} samples at {self.sample_rate_hz / 1e6:g} MS/s"


@dataclass(frozen=True, repr=False)
class Hits:
    """Waveforms of one sample rate and length. A slice, a mask or a list of indices gives `Hits` again.

    Lists are accepted for arrays, and labels and groups become text. Values that do not fit raise `InputError`.
    """

    waveforms_v: Floats
    """(hits, samples), in volts. Every other array has one entry for each hit."""
    sample_rate_hz: float
    pretrigger_samples: int | None = None
    labels: Texts | None = None
    groups: Texts | None = None
    """The mounting or run of each hit. Validation holds out whole groups."""
    channels: Integers | None = None
    times_s: Floats | None = None
    instrument_energy: Floats | None = None
    """The energy that the recording instrument gave, in its own unit."""
    origins: Texts | None = None
    """Where each hit came from, for messages: "plate.txt, event 7"."""
    flags: Texts | None = None
    """Empty for an ordinary hit. Otherwise why no model should judge it, such as "self-test pulse"."""
    thresholds_db: Floats | None = None
    """The instrument's threshold, in dB re 1 µV at the sensor. NaN where the recording does not say."""

    def __post_init__(self) -> None:
        values = vars(self)  # written directly, as the class is frozen
        values["waveforms_v"] = _as_array("waveforms_v", self.waveforms_v, float)
        shape, rate_hz, pretrigger = self.waveforms_v.shape, self.sample_rate_hz, self.pretrigger_samples
        if len(shape) != 2 or (shape[0] and not shape[1]):
            raise InputError(f"waveforms_v must have a row of samples for each hit, but its shape is {shape}")
        if type(rate_hz) is not float and isinstance(number := np.asarray(rate_hz, object)[()], Real):
            rate_hz = values["sample_rate_hz"] = float(number)
        if not (isinstance(rate_hz, float) and 0 < rate_hz < math.inf):
            raise InputError(f"sample_rate_hz must be a positive number, such as 5e6, not {rate_hz!r}")
        if pretrigger is not None and shape[1]:
            if (type(pretrigger) is not int and np.ndim(pretrigger)) or pretrigger not in range(shape[1]):
                raise InputError(f"pretrigger_samples must be from 0 to {shape[1] - 1}, not {pretrigger!r}")
            values["pretrigger_samples"] = int(pretrigger)
        for name, kind in _PER_HIT.items():
            if values[name] is not None:
                array = values[name] = _as_array(name, values[name], kind)
                if array.shape != shape[:1]:
                    raise InputError(f"{name} needs an entry for each of {shape[0]} hits, but has shape {array.shape}")

    def __len__(self) -> int:
        return len(self.waveforms_v)

    def __getitem__(self, rows: int | Rows) -> Self:
        chosen = [rows] if isinstance(rows, int | np.integer) else rows
        arrays = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        taken: dict[str, Any] = {name: array[chosen] for name, array in arrays.items()}
        return replace(self, **taken)

    take = __getitem__

    def __repr__(self) -> str:
        labels = "" if self.labels is None or not len(self) else f": {tally(self.labels)}"
        return f"<{len(self):,} hits of {self.window}{labels}>"

    @property
    def window(self) -> Window:
        return Window(self.sample_rate_hz, self.waveforms_v.shape[1], self.pretrigger_samples)

    def to_frame(self) -> "pandas.DataFrame":
        """A row for each hit, with the columns of `cracktone ae features` and its `group`. It needs pandas."""
        from cracktone_edge.acoustic.hit_features import Settings
        from cracktone_edge.acoustic.hit_table import measured_table

        table = measured_table(self, Settings())
        known = {"time_s": self.times_s, "channel": self.channels, "fault": table.flags, "label": self.labels}
        more = {"group": self.groups, "instrument_energy": self.instrument_energy, "source": self.origins}
        return data_frame({**table.features, **known, **more})


def _as_array(name: str, values: object, kind: type) -> NDArray[Any]:
    """`values` as an array of text, whole numbers or real numbers. An array of the right kind is not copied."""
    try:
        array = np.asarray(values)
        if array.dtype.kind in _DTYPE_KINDS[kind]:
            return array
        if kind is str or array.dtype.kind in "iuO" or (array.dtype.kind == "f" and not (array % 1).any()):
            return array.astype(kind)
    except (TypeError, ValueError):
        pass
    wanted = {str: "text", int: "whole numbers", float: "real numbers"}[kind]
    raise InputError(f"{name} must hold {wanted}{', in rows of one length' * (name == 'waveforms_v')}")
