"""A text file, read once from top to bottom in blocks of whole lines."""

import os
import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple, TextIO

from cracktone_edge.errors import InputError
from cracktone_edge.readers.request import Request

MAX_LINE_CHARACTERS = 2**24
MAX_SWEEP_FILE_BYTES = 2**26
_HEAD_CHARACTERS = 2**15
_HEAD_LINES = 300
_WIDE_HEAD_LINES = 12
_TAIL_BYTES = 2**15
_FRACTION = re.compile(rb"\.\d*([eE][-+]?\d*)?\Z")
_FIXED_FORMAT = re.compile(rb"\d0(e|\Z)|E")
_BLOCK_CHARACTERS = 2**18


class Block(NamedTuple):
    first_line: int
    text: str


def open_text(path: Path) -> TextIO:
    # Comments come in any encoding. A replaced character is refused where it matters: in a label, unit or number.
    return path.open(encoding="utf-8-sig", errors="replace")


def _fraction(line: bytes) -> bytes:
    found = _FRACTION.search(line)
    return found[0] if found else b""


class TextFile:
    """`head` holds the first lines, from which a format is recognised. `blocks` may be called once."""

    def __init__(self, path: Path, stream: TextIO) -> None:
        self.path = path
        self.size_bytes = os.fstat(stream.fileno()).st_size
        self._stream = stream
        self._start = self._read(_HEAD_CHARACTERS)
        self.head = self._start.split("\n", _HEAD_LINES)[:_HEAD_LINES]
        self._is_all_read = len(self._start) < _HEAD_CHARACTERS
        if len(self.head) < _WIDE_HEAD_LINES and not self._is_all_read:
            for _ in range(_WIDE_HEAD_LINES):
                if len(self._start) < MAX_LINE_CHARACTERS:
                    self._start += self._read(1)
            self.head = self._start.split("\n")[:_HEAD_LINES]

    def _read(self, characters: int) -> str:
        text = self._stream.read(characters)
        if text and not text.endswith("\n"):
            text += (rest := self._stream.readline(MAX_LINE_CHARACTERS))
            if len(rest) == MAX_LINE_CHARACTERS:
                raise InputError(f"{self.path}: has a line longer than the limit of {MAX_LINE_CHARACTERS >> 20} MB")
        return text

    def blocks(self, first_line: int, request: Request) -> Iterator[Block]:
        """From a line of the head, counted from 1, to the end."""
        if self._is_all_read:
            yield Block(first_line, self._from_line(first_line))
            return
        text = self._from_line(first_line) + self._read(_BLOCK_CHARACTERS)
        done = 0
        while text:
            if '"' in text:  # a quoted cell may hold line breaks
                for _ in range(_WIDE_HEAD_LINES):
                    if text.count('"') % 2 == 0:
                        break
                    text += self._read(1)
            yield Block(first_line, text)
            done += len(text)
            previous, text = text, self._read(_BLOCK_CHARACTERS)
            if text:
                first_line += previous.count("\n")
                request.reporter.progress(done / max(done, self.size_bytes))

    def rest(self, first_line: int) -> str:
        """As `blocks`, in one piece, for a file of a single sweep."""
        if self.size_bytes > MAX_SWEEP_FILE_BYTES:
            raise InputError(f"{self.path}: larger than the limit of {MAX_SWEEP_FILE_BYTES >> 20} MB for one sweep")
        return self._from_line(first_line) + ("" if self._is_all_read else self._stream.read())

    def _from_line(self, line: int) -> str:
        return "".join(self._start.split("\n", line - 1)[line - 1 :])

    def check_ending(self) -> None:
        """A cut inside the last number leaves a number, but one with fewer digits than those above it."""
        if self._is_all_read and self._start.endswith("\n"):
            return
        with self.path.open("rb") as file:
            file.seek(max(0, self.size_bytes - _TAIL_BYTES))
            tail = file.read()
        if tail[-1:].isspace():
            return
        *lines, last_line = (line.rstrip()[-40:] for line in tail.splitlines()[-20:])
        last = _fraction(last_line)
        above = list(takewhile(bool, map(_fraction, reversed(lines))))
        is_fixed_width = len(above) > 2 and len(set(map(len, above))) == 1 and any(map(_FIXED_FORMAT.search, above))
        if is_fixed_width and len(last) < len(above[0]) and tail[-1:] in b"0123456789.eE+-":
            raise InputError(f"{self.path}: cut short inside its last number; if it is whole, end its last line")

    def error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.path}, line {line}: {cause}")
