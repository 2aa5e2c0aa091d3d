"""WAV files. Full scale is taken as 1 V."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import soundfile

from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.arrays import Floats
from cracktone_edge.errors import InputError
from cracktone_edge.readers.hit_batches import Recording
from cracktone_edge.readers.request import BATCH_SAMPLES, Request

_LENGTH_LEFT_OPEN = (0x7FFFFFFF, 0xFFFFFFFF)  # by a recorder that wrote to a pipe


def read(path: Path, request: Request) -> Iterator[Hits]:
    with path.open("rb", buffering=0) as file:
        _check_whole(path, file)
    try:
        with soundfile.SoundFile(path) as sound:
            recording = Recording(path, float(sound.samplerate), range(1, sound.channels + 1))
            if not sound.frames:
                raise InputError(f"{path}: holds no samples")
            yield from recording.hits(_chunks(sound, request), request)
    except soundfile.LibsndfileError as error:
        raise InputError(f"{path}: damaged, or not a WAV file ({error.error_string})") from error


def _check_whole(path: Path, file: BinaryIO) -> None:
    """Refuse a file that was cut short, which libsndfile would read without complaint."""
    if file.read(12)[:4] != b"RIFF":
        return
    while len(header := file.read(8)) == 8:
        name, size_bytes = struct.unpack("<4sI", header)
        if name == b"data":
            present = path.stat().st_size - file.tell()
            if size_bytes > present and size_bytes not in _LENGTH_LEFT_OPEN:
                raise InputError(f"{path}: cut short; it declares {size_bytes:,} bytes of samples and has {present:,}")
            return
        if not name.isascii() or not size_bytes:
            return
        file.seek(size_bytes + size_bytes % 2, 1)


def _chunks(sound: soundfile.SoundFile, request: Request) -> Iterator[Floats]:
    dtype = "float64" if sound.subtype in ("DOUBLE", "PCM_32") else "float32"
    done, frames = 0, sound.frames
    while done < frames and len(chunk := sound.read(BATCH_SAMPLES // sound.channels, dtype, always_2d=True)):
        yield chunk
        done += len(chunk)
        request.reporter.progress(done / frames)
