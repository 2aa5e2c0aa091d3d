"""Making, joining, regrouping and sampling batches of hits."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.arrays import Integers
from cracktone_edge.readers.request import BATCH_HITS, BATCH_SAMPLES, Reporter

_WHERE_UNKNOWN = {
    "labels": "",
    "groups": "",
    "channels": 1,
    "times_s": np.nan,
    "origins": "",
    "flags": "",
    "thresholds_db": np.nan,
}


class RecordedHit(NamedTuple):
    """As an instrument stores it."""

    counts: Integers
    volts_per_count: float
    sample_rate_hz: float
    pretrigger_samples: int | None
    channel: int
    time_s: float
    origin: str
    flag: str
    threshold_db: float


def batches_of(recorded: Iterable[RecordedHit]) -> Iterator[Hits]:
    for (rate_hz, samples, pretrigger), run in groupby(
        recorded, lambda hit: (hit.sample_rate_hz, len(hit.counts), hit.pretrigger_samples)
    ):
        while batch := list(islice(run, min(BATCH_HITS, max(1, BATCH_SAMPLES // samples)))):
            counts, scales, _, _, channels, times_s, origins, flags, thresholds_db = zip(*batch, strict=True)
            waveforms_v = np.array(counts, np.float32)
            with np.errstate(all="ignore"):
                waveforms_v *= np.array(scales, np.float32)[:, None]
            yield Hits(
                waveforms_v,
                rate_hz,
                pretrigger,
                channels=np.array(channels),
                times_s=np.array(times_s),
                origins=np.array(origins),
                flags=np.array(flags),
                thresholds_db=np.array(thresholds_db),
            )


def joined(parts: Sequence[Hits]) -> Hits:
    """Of one window."""
    if len(parts) == 1:
        return parts[0]
    arrays: dict[str, Any] = {}
    for name in ("waveforms_v", "instrument_energy", *_WHERE_UNKNOWN):
        values = [getattr(part, name) for part in parts]
        if any(array is not None for array in values) and name in _WHERE_UNKNOWN:
            filler = _WHERE_UNKNOWN[name]
            values = [
                np.full(len(part), filler) if array is None else array
                for array, part in zip(values, parts, strict=True)
            ]
        arrays[name] = None if any(array is None for array in values) else np.concatenate(values)
    return replace(parts[0], **arrays)


def rebatched(parts: Iterable[Hits]) -> Iterator[Hits]:
    """Neighbours of one window are joined, as numpy's overhead would swamp the work on a single hit."""
    waiting: list[Hits] = []
    samples = count = 0
    for part in parts:
        if waiting and part.window != waiting[0].window:
            yield joined(waiting)
            waiting, samples, count = [], 0, 0
        waiting.append(part)
        samples += part.waveforms_v.size
        count += len(part)
        if samples >= BATCH_SAMPLES // 2 or count >= BATCH_HITS:
            yield joined(waiting)
            waiting, samples, count = [], 0, 0
    if waiting:
        yield joined(waiting)


def sampled(batches: Iterable[Hits], limit: int) -> list[Hits]:
    """The `limit` hits of the lowest hashes, so that their order in the input has no say in the choice."""
    parts: list[tuple[Hits, NDArray[np.uint64]]] = []
    seen = held = 0
    bound = None
    for hits in rebatched(batches):
        seen += len(hits)
        keys = _hashes(hits)
        if bound is not None:
            hits, keys = hits.take(keys <= bound), keys[keys <= bound]
        if len(hits):
            parts.append((hits, keys))
            held += len(hits)
        if held > limit + limit // 2:
            bound, held = _keep_lowest(parts, limit), limit
    if held > limit:
        _keep_lowest(parts, limit)
    if seen > limit:
        Reporter().notice(f"Using a sample of {limit:,} of the {seen:,} hits")
    return [hits for hits, _ in parts]


def _keep_lowest(parts: list[tuple[Hits, NDArray[np.uint64]]], limit: int) -> np.uint64:
    keys = np.concatenate([keys for _, keys in parts])
    lowest = np.argsort(keys, kind="stable")[:limit]
    kept = np.zeros(len(keys), bool)
    kept[lowest] = True
    for index, rows in enumerate(np.split(kept, np.cumsum([len(hits) for hits, _ in parts[:-1]], dtype=np.intp))):
        parts[index] = parts[index][0].take(rows), parts[index][1][rows]
    parts[:] = [part for part in parts if len(part[0])]
    return np.uint64(keys[lowest[-1]])


def _hashes(hits: Hits) -> NDArray[np.uint64]:
    """Of where each waveform rises and falls, which gain, offset and number format leave alone."""
    from hashlib import blake2b

    rises = np.packbits(hits.waveforms_v[:, 1:] > hits.waveforms_v[:, :-1], axis=1)
    return np.frombuffer(b"".join(blake2b(row.tobytes(), digest_size=8).digest() for row in rises), "<u8")
