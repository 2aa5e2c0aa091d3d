"""Hit archives: .npz files of waveforms."""

import struct
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.errors import InputError
from cracktone_edge.readers.npz import StoredArray
from cracktone_edge.readers.request import (
    BATCH_HITS,
    BATCH_SAMPLES,
    NotDataError,
    Request,
    check_recording,
    given_sample_rate_hz,
)

_PER_HIT = {
    "labels": str,
    "groups": str,
    "channels": np.int64,
    "times_s": np.float64,
    "instrument_energy": np.float64,
    "flags": str,
    "thresholds_db": np.float64,
}
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, struct.error, EOFError, OSError, RuntimeError),
    *(ValueError, TypeError, OverflowError, SyntaxError, tokenize.TokenError),  # from numpy's parser of headers
)


def read(path: Path, request: Request) -> Iterator[Hits]:
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                yield from _batches(path, archive, request)
        except InputError:
            raise
        except _DAMAGE as error:
            raise InputError(f"{path}: cut short, damaged or not an .npz archive ({error})") from error


def _batches(path: Path, archive: zipfile.ZipFile, request: Request) -> Iterator[Hits]:
    names = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
    if "waveforms" not in names:
        raise NotDataError(f'{path}: not a hit archive, as it has no "waveforms" (it has: {", ".join(names[:8])})')
    if "sample_rate" not in names and request.options.sample_rate_hz is None:
        raise InputError(f'{path}: has no "sample_rate"; add it, in Hz, or give it, as in --sample-rate 5MHz')
    waveforms = StoredArray(path, archive, "waveforms")
    if len(waveforms.shape) not in (1, 2) or waveforms.dtype.kind not in "fiu":
        found = f"{waveforms.dtype} of shape {waveforms.shape}"
        raise InputError(f'{path}: "waveforms" must be numbers, hits x samples, and not {found}')
    if not waveforms.size:
        raise InputError(f'{path}: holds no hits, as "waveforms" is empty')
    count, samples = waveforms.shape if len(waveforms.shape) == 2 else (1, waveforms.size)
    sample_rate_hz = (
        _one_number(path, archive, "sample_rate") if "sample_rate" in names else given_sample_rate_hz(path, request)
    )
    check_recording(path, sample_rate_hz, samples)
    pretrigger = _one_number(path, archive, "pretrigger_samples") if "pretrigger_samples" in names else None
    if pretrigger is not None and not 0 <= pretrigger < samples:
        raise InputError(f'{path}: "pretrigger_samples" is {pretrigger:g}, outside a hit of {samples} samples')

    unread = ("labels", "groups") if request.for_verdicts else ()
    per_hit = {name: StoredArray(path, archive, name) for name in _PER_HIT if name in names and name not in unread}
    for name, array in per_hit.items():
        if array.size != count:
            raise InputError(f'{path}: has {count:,} waveforms but {array.size:,} "{name}"')
    done, prefix = 0, f"{path}, hit "
    for batch in waveforms.batches(min(BATCH_HITS, max(1, BATCH_SAMPLES // samples))):
        known: dict[str, Any] = {name: _converted(name, array.read(len(batch))) for name, array in per_hit.items()}
        known.setdefault("channels", np.ones(len(batch), np.int64))
        yield Hits(
            batch.astype(np.float32 if batch.dtype.itemsize <= 2 or batch.dtype == "f4" else np.float64, copy=False),
            sample_rate_hz,
            None if pretrigger is None else int(pretrigger),
            origins=np.array([f"{prefix}{hit}" for hit in range(done + 1, done + len(batch) + 1)]),
            **known,
        )
        done += len(batch)
        request.reporter.progress(done / count)


def _converted(name: str, values: Any) -> Any:
    if _PER_HIT[name] is str and values.dtype.kind == "S":
        return np.array([value.decode() for value in values.tolist()])
    return values.astype(_PER_HIT[name])


def _one_number(path: Path, archive: zipfile.ZipFile, name: str) -> float:
    """A number, which may be repeated for every hit."""
    array = StoredArray(path, archive, name)
    found: set[float] = set()
    for start in range(0, array.size if array.dtype.kind in "fiu" else 0, BATCH_SAMPLES):
        values = array.read(min(BATCH_SAMPLES, array.size - start))
        found |= {float(values.min()), float(values.max())}
    if len(found) != 1:
        raise InputError(f'{path}: "{name}" must be one finite number')
    return found.pop()


def write_hit_archive(path: Path, hits: Hits) -> None:
    from cracktone_edge.files import replacing

    arrays = {name: getattr(hits, name) for name in (*_PER_HIT, "pretrigger_samples")}
    with replacing(path) as file:
        known = {name: values for name, values in arrays.items() if values is not None}
        np.savez(file, waveforms=hits.waveforms_v, sample_rate=hits.sample_rate_hz, **known)
