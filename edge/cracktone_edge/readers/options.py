"""What a user may say about their files, where the files cannot say it themselves, and which hits they want."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cracktone_edge.errors import InputError

if TYPE_CHECKING:
    from cracktone_edge.acoustic.hit_table import HitTable
    from cracktone_edge.acoustic.hits import Window
    from cracktone_edge.arrays import Flags

FILTERS = ("time_s", "amplitude_db", "duration_us", "counts")
"""Each has a `min_` and a `max_` option."""


@dataclass(frozen=True)
class ReadOptions:
    parameter: str | None = None
    """The S-parameter or trace to read. By default S11, or a CSV's first trace."""
    levels: str | None = None
    """What unnamed levels are: "db", "linear" or "real-imaginary"."""
    frequency_unit: str | None = None
    """The unit of frequencies that name none: "hz", "khz", "mhz" or "ghz"."""
    channels: tuple[int, ...] = ()
    """Read only these."""
    pool_channels: bool = False
    """Let hits of every channel into one training set."""
    all_events: bool = False
    """Ignore a Digital Wave recording's list of kept events."""
    threshold_db: float | None = None
    """Where a hit starts in a continuous recording, in dB re 1 µV at the sensor; by default, from its noise.

    Duration, rise time and counts use it too, in place of a threshold that the file states.
    """
    hit_definition_us: float | None = None
    lockout_us: float | None = None
    sample_rate_hz: float | None = None
    """For files that state none, as are `pretrigger_us` and `gain_db`."""
    pretrigger_us: float | None = None
    gain_db: float | None = None
    """The amplification that is still in the samples. It is taken out, so that hits are in volts at the sensor."""
    min_time_s: float | None = None
    """This and the next seven are filters. A hit that is just on a limit is kept."""
    max_time_s: float | None = None
    min_amplitude_db: float | None = None
    max_amplitude_db: float | None = None
    min_duration_us: float | None = None
    max_duration_us: float | None = None
    min_counts: float | None = None
    max_counts: float | None = None
    event_definition_us: float = 500.0
    """Hits on other channels within this time of a first hit are one event with it."""

    def __post_init__(self) -> None:
        if self.gain_db is not None and not abs(self.gain_db) <= 200:
            raise InputError("the gain must lie between -200 and 200 dB")
        for name, (lowest, highest) in self.filters.items():
            if not lowest <= highest:
                option = name.replace("_", "-")
                raise InputError(f"--min-{option} is above --max-{option}, so no hit can pass")

    @property
    def filters(self) -> dict[str, tuple[float, float]]:
        """The lowest and the highest value to keep, for each of `FILTERS` that has a limit."""
        given = {name: (getattr(self, f"min_{name}"), getattr(self, f"max_{name}")) for name in FILTERS}
        return {
            name: (float("-inf") if lowest is None else lowest, float("inf") if highest is None else highest)
            for name, (lowest, highest) in given.items()
            if (lowest, highest) != (None, None)
        }

    def keeps(self, table: "HitTable", place: Path | str) -> "Flags":
        """Which hits are on `channels` and pass the filters. Raises InputError if `place` lacks what one needs."""
        import numpy as np

        is_kept = np.isin(table.channels, self.channels) if self.channels else np.ones(len(table), bool)
        for name, (lowest, highest) in self.filters.items():
            values = table.times_s if name == "time_s" else table.features[name]
            if len(table) and np.isnan(values).all() and (name == "time_s" or not table.has_waveform.any()):
                raise InputError(
                    f"{place}: does not state the {name.split('_')[0]} of its hits, so cannot be filtered by it"
                )
            is_kept &= (values >= lowest) & (values <= highest)
        return is_kept

    def pretrigger_samples(self, window: "Window", place: Path | str) -> int:
        """`pretrigger_us` in the samples of a record. Raises InputError, naming `place`, if the record is too short."""
        samples = round((self.pretrigger_us or 0) * 1e-6 * window.sample_rate_hz)
        if not 0 <= samples < window.samples:
            raise InputError(
                f"{place}: its records last {window.samples / window.sample_rate_hz * 1e6:g} µs, "
                f"so they cannot have a pre-trigger of {self.pretrigger_us:g} µs"
            )
        return samples


DEFAULTS = ReadOptions()
