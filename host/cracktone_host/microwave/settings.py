"""What a user may choose about training."""

from collections.abc import Sequence
from dataclasses import dataclass

from cracktone_edge.errors import InputError
from cracktone_edge.microwave.tables import MAX_TONES
from cracktone_host.microwave.reader import Reader


@dataclass(frozen=True)
class Settings:
    tone_count: int = 2
    tones_hz: Sequence[float] | None = None
    """Given tones, in place of the search."""
    band_hz: tuple[float, float] | None = None
    sound_label: str | None = None
    noise_db: float = Reader.noise_db
    drift_db: float = Reader.drift_db
    validate: bool = True
    unit: str = ""
    """With `surface` and `flaws`: the user's words for what the model is valid for."""
    surface: str = ""
    flaws: str = ""

    def __post_init__(self) -> None:
        count = self.tone_count if self.tones_hz is None else len(self.tones_hz)
        if not 1 <= count <= MAX_TONES:
            raise InputError(f"a model takes 1 to {MAX_TONES} tones, not {count}")
        if not (0.001 <= self.noise_db <= 10 and 0 <= self.drift_db <= 10):
            raise InputError("the reader's noise must be from 0.001 to 10 dB, and its drift from 0 to 10 dB")

    @property
    def reader(self) -> Reader:
        return Reader(self.noise_db, self.drift_db)
