"""What the reader of a format is given, and the limits that every reader keeps."""

import logging
from dataclasses import dataclass, field
from pathlib import Path

from cracktone_edge.acoustic.hits import Window
from cracktone_edge.errors import InputError
from cracktone_edge.readers.grids import Tones
from cracktone_edge.readers.options import DEFAULTS, ReadOptions

MAX_POINTS = 1_000_001
MAX_HIT_SAMPLES = 2**22
MAX_CHANNELS = 256
SAMPLE_RATES_HZ = (1.0, 1e11)
BATCH_SAMPLES = 2**18
BATCH_HITS = 2**14


class NotDataError(InputError):
    """A file of no known format. In a folder it is a stray, and is skipped."""


class NoWaveformsError(InputError):
    """An instrument's file that lists hits, but holds none of their waveforms."""


class Reporter:
    """How a reader reaches the user."""

    def progress(self, share_of_file: float) -> None:
        pass

    def notice(self, message: str) -> None:
        logging.getLogger(__name__).warning("%s", message)


class Notices(Reporter):
    """Keeps messages back, as a worker does to return them with its results."""

    def __init__(self) -> None:
        self.messages: list[str] = []

    def notice(self, message: str) -> None:
        self.messages.append(message)


@dataclass(frozen=True)
class Request:
    options: ReadOptions = DEFAULTS
    tones: Tones | None = None
    """All that is wanted of each sweep."""
    window: Window | None = None
    """What to cut from a continuous recording, with each hit's onset at the end of the pre-trigger."""
    for_verdicts: bool = False
    """Labels go unread, and a missing level is NaN instead of an error."""
    alone: bool = False
    """Leave the files beside this one unread."""
    reporter: Reporter = field(default_factory=Reporter)


def check_recording(place: Path | str, sample_rate_hz: float, samples: int = 1, channels: int = 1) -> None:
    """Refuse what a file declares, before anything of that size is made."""
    if not SAMPLE_RATES_HZ[0] <= sample_rate_hz <= SAMPLE_RATES_HZ[1]:
        raise InputError(f"{place}: its sample rate of {sample_rate_hz:g} Hz is outside 1 Hz to 100 GHz")
    if not 1 <= samples <= MAX_HIT_SAMPLES:
        raise InputError(f"{place}: declares {samples:,} samples in a hit; the limits are 1 and {MAX_HIT_SAMPLES:,}")
    if not 1 <= channels <= MAX_CHANNELS:
        raise InputError(f"{place}: declares {channels:,} channels; the limits are 1 and {MAX_CHANNELS}")


def given_sample_rate_hz(path: Path, request: Request) -> float:
    """The user's sample rate, for a file that states none."""
    if request.options.sample_rate_hz is None:
        raise InputError(f"{path}: does not state its sample rate; give it, as in --sample-rate 5MHz")
    return request.options.sample_rate_hz
