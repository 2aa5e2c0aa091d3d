"""From the files and folders that a user names to the files to read, in order, with what their places say of them."""

import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cracktone_edge.errors import InputError
from cracktone_edge.readers.request import MAX_CHANNELS, Reporter

Paths = Sequence[str | os.PathLike[str]] | str | os.PathLike[str]

MAX_FOLDER_DEPTH = 16
_COMPANIONS = ("_filter.csv", "_energy.txt")
_SYSTEM_FILES = ("thumbs.db", "desktop.ini", "__macosx", "__pycache__", "system volume information")
_ANGLE = re.compile(r"(?:^|_)(\d+(?:\.\d+)?)deg(?![a-z])", re.IGNORECASE)
_DIGITS = re.compile(r"0*([0-9]+)")
_CONTINUATION = re.compile(r"__\d+(?=\.dta$)", re.IGNORECASE)
_WAVEFORM_NAME = re.compile(r"(.+)_([0-9]{1,3})_([0-9]{1,12})_([0-9]{1,15})\.(?:txt|csv)", re.IGNORECASE)


class Source(NamedTuple):
    """Small, as a folder may hold a million."""

    folder: Path
    name: str
    size_bytes: int
    subfolders: tuple[str, ...] | None = None
    """Between the folder that was named and the file. None for a file that was named itself."""
    label: str | None = None
    """For a file that has no labels of its own."""

    @property
    def path(self) -> Path:
        return self.folder / self.name

    @property
    def group(self) -> str | None:
        """In label/specimen/file, the specimen."""
        return self.subfolders[1] if self.subfolders and len(self.subfolders) > 1 else None

    @property
    def may_be_stray(self) -> bool:
        """Notes and pictures lie in any folder. A CSV in a label's folder was meant as data."""
        return self.subfolders is not None and not (self.subfolders and self.name.lower().endswith((".csv", ".npz")))

    def unpacked_bytes(self) -> int:
        if self.name.lower().endswith(".npz"):
            import zipfile

            with suppress(Exception), zipfile.ZipFile(self.path) as archive:  # its reader will name the fault
                return sum(entry.file_size for entry in archive.infolist())
        return self.size_bytes


class WaveformName(NamedTuple):
    """What AEwin puts in the name of an exported waveform. These sort by time."""

    time_s: float
    channel: int
    test: str


def waveform_name(name: str) -> WaveformName | None:
    """What a name of the form TEST_CHANNEL_NUMBER_MICROSECONDS.txt says. None for any other name."""
    found = _WAVEFORM_NAME.fullmatch(name)
    if found is None or not 1 <= int(found[2]) <= MAX_CHANNELS:
        return None
    return WaveformName(int(found[4]) / 1e6, int(found[2]), found[1])


def run_name(path: Path) -> str:
    """The same for a Mistras file and the files that continue it."""
    return _CONTINUATION.sub("", str(path))


def source_at(path: Path) -> Source | None:
    """The file at this path, if there is one."""
    return Source(path.parent, path.name, path.stat().st_size) if os.path.isfile(path) else None


def companion(recording: Path, ending: str) -> Path:
    return recording.with_name(recording.stem.removesuffix("_wave") + ending)


def _as_paths(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]


def named(paths: Paths) -> str:
    """The input, as a message names it."""
    names = [str(path) for path in _as_paths(paths)]
    return ", ".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1:,} more"


def find_sources(paths: Paths, *, reporter: Reporter | None = None, labels_in_names: bool = False) -> list[Source]:
    """`labels_in_names` is for recordings named as the AE paper's are."""
    sources: list[Source] = []
    for path in _as_paths(paths):
        try:
            status = path.stat()
        except (FileNotFoundError, NotADirectoryError) as error:
            raise InputError(f"{path}: no such file or folder") from error
        if stat.S_ISDIR(status.st_mode):
            sources += _walk(path, (), reporter or Reporter())
        elif stat.S_ISREG(status.st_mode):
            sources.append(Source(path.parent, path.name, status.st_size))
        else:
            raise InputError(f"{path}: is a pipe or a device; save the data to a file first")
    return _labelled(_without_companions(sources), labels_in_names)


def _in_natural_order(name: str) -> str:
    """sweep2 comes before sweep10, and a recording before its continuation."""
    stem = os.path.splitext(name)[0].lower()
    return _DIGITS.sub(lambda digits: f"{len(digits[1]):03}{digits[1]}", stem) + "\0" + name


def _walk(folder: Path, subfolders: tuple[str, ...], reporter: Reporter) -> Iterator[Source]:
    if len(subfolders) > MAX_FOLDER_DEPTH:
        raise InputError(f"{folder}: folders nest more than {MAX_FOLDER_DEPTH} deep, or link to themselves")
    for name in sorted(os.listdir(folder), key=_in_natural_order):
        if name.startswith((".", "~$")) or name.lower() in _SYSTEM_FILES:
            skipped = "a hidden or system file"
        elif stat.S_ISDIR((status := os.stat(os.path.join(folder, name))).st_mode):
            yield from _walk(folder / name, (*subfolders, name), reporter)
            continue
        elif stat.S_ISREG(status.st_mode):
            yield Source(folder, name, status.st_size, subfolders)
            continue
        else:
            skipped = "a pipe or a device"
        reporter.notice(f"Skipped {folder / name}: {skipped}")


def _without_companions(sources: list[Source]) -> list[Source]:
    """Files that are read with another one, or that only lead to it."""
    endings = (*_COMPANIONS, ".pridb")
    present = {(source.folder, source.name) for source in sources if source.name.lower().endswith(endings)}
    if not present:
        return sources
    companions = set()
    for source in sources:
        stem, suffix = os.path.splitext(source.name)
        names = {".tradb": [stem + ".pridb"], ".TRADB": [stem + ".PRIDB"]}.get(suffix, [])
        if suffix.lower() == ".txt":
            names = [companion(Path(source.name), ending).name for ending in _COMPANIONS]
        companions |= present.intersection((source.folder, name) for name in names)
    return [source for source in sources if (source.folder, source.name) not in companions]


def _label_in_name(name: str) -> str | None:
    if not name.endswith(".txt"):
        return None
    if angle := _ANGLE.search(name):
        return angle[1]
    return name.removesuffix("_wave.txt") if name.endswith("_wave.txt") else None


def _labelled(sources: list[Source], by_name: bool) -> list[Source]:
    """Subfolders are labels. So are the folders of `sound/ crack/` and `*/*.s1p`, unless names give labels."""
    several_subfolders = len({source.subfolders[0] for source in sources if source.subfolders}) > 1
    folders = {source.folder for source in sources if not source.subfolders}
    names = {folder: os.path.basename(os.path.abspath(folder)) for folder in folders}
    several_folders = len(set(names.values())) > 1
    for index, source in enumerate(sources):
        label = _label_in_name(source.name) if by_name else None
        if source.subfolders and (several_subfolders or label is None):
            label = source.subfolders[0]
        elif label is None and several_folders:
            label = names[source.folder]
        sources[index] = source._replace(label=label)
    return sources
