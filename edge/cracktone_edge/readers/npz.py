"""The arrays of an .npz, read a few rows at a time. Nothing is ever unpickled."""

import math
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from cracktone_edge.errors import InputError

_MAX_ITEM_BYTES = 4096
_MAX_DEFLATE_RATIO = 1040
_IN_MEMORY_BYTES = 2**26
_TURNED_BATCHES = 8  # at once, as each takes a seek for every column


class StoredArray:
    """Its shape is checked against the bytes that are really there before any row is read."""

    def __init__(self, path: Path, archive: zipfile.ZipFile, name: str) -> None:
        self._place = f'{path}: "{name}"'
        entry = archive.getinfo(f"{name}.npy")
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{self._place} is compressed in a way that numpy does not write")
        self._stream: IO[bytes] = archive.open(entry)
        read_header = npy.read_array_header_1_0 if npy.read_magic(self._stream) == (1, 0) else npy.read_array_header_2_0
        self.shape, self._by_column, self.dtype = read_header(self._stream)
        if self.dtype.hasobject:
            raise InputError(
                f"{self._place} holds pickled Python objects, which are never loaded; "
                "save it as an array of numbers or strings, such as numpy.array(labels, dtype=str)"
            )
        if self.dtype.kind not in "fiubUS" or not 0 < self.dtype.itemsize <= _MAX_ITEM_BYTES:
            raise InputError(f"{self._place} holds neither real numbers nor short strings, but {self.dtype}")
        self.size = math.prod(self.shape)
        stored_bytes = min(entry.file_size - self._stream.tell(), _MAX_DEFLATE_RATIO * path.stat().st_size)
        if min(self.shape, default=0) < 0 or self.size * self.dtype.itemsize != stored_bytes:
            raise InputError(f"{self._place} declares the shape {self.shape} but holds {stored_bytes:,} bytes")

    def read(self, count: int) -> NDArray[Any]:
        """The next values, in the order in which they are stored."""
        content = self._stream.read(count * self.dtype.itemsize)
        if len(content) < count * self.dtype.itemsize:
            raise InputError(f"{self._place} is cut short")
        return np.frombuffer(content, self.dtype)

    def batches(self, rows: int) -> Iterator[NDArray[Any]]:
        """Of a matrix; a vector is one row."""
        height, width = self.shape if len(self.shape) == 2 else (1, self.size)
        if self._by_column and height > 1:
            yield from self._transposed(height, width, rows)
            return
        for start in range(0, height, rows):
            yield self.read(min(rows, height - start) * width).reshape(-1, width)

    def _transposed(self, height: int, width: int, rows: int) -> Iterator[NDArray[Any]]:
        """numpy stores a transposed array column by column, so a long one is turned round through a scratch file."""
        item_bytes = self.dtype.itemsize
        with tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES) as scratch:
            while content := self._stream.read(2**20):
                scratch.write(content)
            rows *= _TURNED_BATCHES
            for start in range(0, height, rows):
                count = min(rows, height - start)
                columns = []
                for column in range(width):
                    scratch.seek((column * height + start) * item_bytes)
                    columns.append(scratch.read(count * item_bytes))
                yield np.frombuffer(b"".join(columns), self.dtype).reshape(width, count).T
