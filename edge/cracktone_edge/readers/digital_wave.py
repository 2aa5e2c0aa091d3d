"""Digital Wave text exports, with the lists of kept events and energies that may lie beside them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.arrays import Floats
from cracktone_edge.errors import InputError
from cracktone_edge.readers.detect import digital_wave_line
from cracktone_edge.readers.folders import companion
from cracktone_edge.readers.request import MAX_HIT_SAMPLES, Request, check_recording
from cracktone_edge.readers.text import Columns, TextFile, first_numbers, numbers_in, open_text, separator_of

_PRETRIGGER_DIVISOR = 4  # not stated in the export: a quarter of each record, as in the paper's recordings


def read(file: TextFile, request: Request) -> Iterator[Hits]:
    line = digital_wave_line(file) or 1
    rate_mhz, *counts = list(numbers_in(file.head[line - 1]) or ())
    events, samples, channels = map(int, counts)
    place, sample_rate_hz = f"{file.path}, line {line}", round(rate_mhz * 1e6, 3)
    check_recording(place, sample_rate_hz, samples, channels)
    declared = f"{events:,} events of {samples:,} samples"
    if samples * channels > 4 * MAX_HIT_SAMPLES or 2 * events * samples * channels > file.size_bytes:
        raise InputError(f"{place}: declares {declared}, more than the file can hold; it is cut short or damaged")
    kept = None if request.alone or request.options.all_events else _kept_events(file.path, events, request)
    energies = None if request.alone or request.for_verdicts else _energies(file.path, events, channels)

    rest: Floats = np.empty((0, channels))
    done = 0
    for rows in Columns(line + 1, separator_of(file.head[line - 1]), tuple(range(channels))).rows(file, request):
        rows = np.concatenate([rest, rows]) if len(rest) else rows
        if done * samples + len(rows) > events * samples:
            raise InputError(f"{place}: declares {declared}, but more rows follow")
        whole = len(rows) // samples
        rest = rows[whole * samples :]
        numbers = np.repeat(np.arange(done, done + whole), channels)
        hits = Hits(
            rows[: whole * samples].reshape(whole, samples, channels).transpose(0, 2, 1).reshape(-1, samples),
            sample_rate_hz,
            samples // _PRETRIGGER_DIVISOR if request.options.pretrigger_us is None else None,
            channels=np.tile(np.arange(1, channels + 1), whole),
            times_s=None if kept is None else kept[numbers, 1],
            instrument_energy=None if energies is None else energies[done : done + whole].ravel(),
            origins=np.array([f"{file.path}, event {number + 1}" for number in numbers.tolist()], dtype=str),
        )
        yield hits if kept is None else hits[kept[numbers, 0] > 0]
        done += whole
    if done < events:
        raise InputError(f"{file.path}: cut short in event {done + 1:,}; line {line} declares {declared}")


def _table(path: Path) -> Floats:
    with open_text(path) as stream:
        if columns := first_numbers(file := TextFile(path, stream)):
            return np.concatenate(list(columns.rows(file, Request())))
    raise InputError(f"{path}: lists no events")


def _kept_events(recording: Path, events: int, request: Request) -> Floats | None:
    """A row for each event: its number and time if _filter.csv keeps it, and zeros if not."""
    path = companion(recording, "_filter.csv")
    if not path.is_file():
        return None
    listed = _table(path)
    numbers = listed[:, 0]
    wrong = ~((numbers >= 1) & (numbers <= events) & (numbers == np.floor(numbers)))
    if wrong.any():
        raise InputError(f"{path}: lists event {numbers[wrong][0]:g}, but {recording.name} has events 1 to {events}")
    kept = np.zeros((events, 2))
    kept[numbers.astype(int) - 1] = np.column_stack(
        [numbers, listed[:, 1] if listed.shape[1] > 1 else numbers * np.nan]
    )
    if (count := np.count_nonzero(kept[:, 0])) < events:
        request.reporter.notice(f"{recording}: read the {count} of {events} events that its _filter.csv keeps")
    return kept


def _energies(recording: Path, events: int, channels: int) -> Floats | None:
    path = companion(recording, "_energy.txt")
    if not path.is_file():
        return None
    energies = _table(path)[:, 1:]
    if len(energies) != events or energies.shape[1] < channels:
        raise InputError(
            f"{path}: must have a row for each of the {events} events of {recording.name}, on each channel"
        )
    return energies[:, :channels]
