"""Which format a file is in: binary ones by their suffix, text by what it holds."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from cracktone_edge.errors import InputError
from cracktone_edge.readers import table_header
from cracktone_edge.readers.request import NotDataError, Notices, Request
from cracktone_edge.readers.sources import Paths, Source, find_sources, named, waveform_name
from cracktone_edge.readers.text.columns import digital_wave_line, find_columns, single_column_line
from cracktone_edge.readers.text.file import TextFile, open_text
from cracktone_edge.readers.text.titles import hit_list_titles, is_against_frequency

if TYPE_CHECKING:
    from cracktone_edge.acoustic.hit_table import HitTable

SWEEPS, HITS, HIT_LIST, LOAD_LOG = "sweeps", "hits", "hit list", "load log"
_IN_WORDS = {SWEEPS: "microwave sweeps", HITS: "acoustic hits"}
_FOR_REPORTS = {
    HIT_LIST: "is an AEwin hit list, which has no waveforms; `ae report` and `ae features` read it",
    LOAD_LOG: "is a test machine's log of load against time; give it to `ae report` with --load",
}


class Format(NamedTuple):
    name: str
    kind: str
    module: str
    """Its `read(file, request)` yields batches of that kind. It is imported when such a file is met."""
    holds_many: bool = False
    """A file is a run of many hits, and so a group."""
    stops_with_hit: bool = False
    """The instrument can record each hit for as long as it lasts, so that hardly two are of one length."""
    states_gain: bool = False
    """Its reader gives volts at the sensor."""

    def read(self, file: Path | TextFile, request: Request) -> Iterator[Any]:
        batches: Iterator[Any] = import_module(f"cracktone_edge.readers.{self.module}").read(file, request)
        return batches

    def read_list(self, file: Path | TextFile, request: Request) -> "HitTable":
        """The instrument's own table of hits, for a format that has one."""
        table: HitTable = import_module(f"cracktone_edge.readers.{self.module}").read_list(file, request)
        return table


_SWEEP_TABLE = Format("sweep table", SWEEPS, "sweep_table")
_TOUCHSTONE = Format("Touchstone", SWEEPS, "analysers.touchstone")
_ANALYSER = Format("analyser CSV", SWEEPS, "analysers.analyser_csv")
_DIGITAL_WAVE = Format("Digital Wave text", HITS, "recorders.digital_wave", holds_many=True)
_AEWIN = Format("AEwin text", HITS, "recorders.aewin")
_OSCILLOSCOPE = Format("oscilloscope CSV", HITS, "recorders.oscilloscope")
BARE_SAMPLES = Format("samples with no header", HITS, "recorders.bare_samples")
AEWIN_LIST = Format("AEwin hit list", HIT_LIST, "recorders.aewin_list")
_LOAD_LOG = Format("test machine's log", LOAD_LOG, "load_log")
_VALLEN = Format(
    "Vallen transient database", HITS, "recorders.vallen", holds_many=True, stops_with_hit=True, states_gain=True
)
_BINARY = {
    ".npz": Format("hit archive", HITS, "hit_archive", holds_many=True),
    ".wav": Format("WAV", HITS, "recorders.wav"),
    ".dta": Format("Mistras DTA", HITS, "recorders.mistras", holds_many=True, states_gain=True),
    ".tradb": _VALLEN,
    ".pridb": _VALLEN._replace(name="Vallen primary database"),
}
_TOUCHSTONE_SUFFIX = re.compile(r"\.([ghsyz]\d+p|ts)")
_TEXT_SUFFIXES = ("", ".csv", ".tsv", ".tab", ".txt", ".dat", ".prn", ".asc")
_SPREADSHEETS = (".xlsx", ".xls", ".ods", ".numbers")
_LOAD_WORD = re.compile(r"load|force|kraft|stress|charge|carga|fuerza|forza|\b(k?N|lbf)\b", re.IGNORECASE)
_AEWIN_SAMPLES = re.compile(rb"(?:[ -]\d\.\d+\r?\n){16}")
_FASTEST_LOG_STEP_S = 9e-5
_UNKNOWN = "not sweeps or hits in a format that cracktone reads"


@contextmanager
def opened(source: Source, request: Request, kind: str | None = None) -> Iterator[tuple[Format, Path | TextFile]]:
    """The file as its format's reader takes it. With `kind`, a file of the other kind is refused."""
    path, suffix = source.path, source.path.suffix.lower()
    is_known = suffix in _BINARY or _TOUCHSTONE_SUFFIX.fullmatch(suffix)
    if suffix in _SPREADSHEETS:
        raise NotDataError(f"{path}: is a workbook; save its sheet as CSV")
    if source.subfolders is not None and not is_known and suffix not in _TEXT_SUFFIXES:
        raise NotDataError(f"{path}: {_UNKNOWN}")
    if not source.size_bytes:
        raise (InputError if is_known else NotDataError)(f"{path}: is empty")
    if suffix in _BINARY:
        yield _of_kind(_BINARY[suffix], path, kind), path
        return
    if kind == HITS and waveform_name(source.name) and _starts_as_aewin_samples(path):
        yield BARE_SAMPLES, path  # a test has thousands of these, so they are spared the search for their format
        return
    with open_text(path) as stream:
        file = TextFile(path, stream)
        if "\0" in file.head[0] or "\0" in "".join(file.head[:20]):
            error = InputError if is_known or suffix == ".csv" else NotDataError
            raise error(f"{path}: is not UTF-8 text; if it is UTF-16 or a workbook, save it as CSV UTF-8")
        found = _of_kind(_TOUCHSTONE if is_known else _text_format(file, request), file, kind)
        file.check_ending()
        yield found, file


def _starts_as_aewin_samples(path: Path) -> bool:
    with path.open("rb", buffering=0) as file:
        return bool(_AEWIN_SAMPLES.match(file.read(320)))


def format_of(source: Source) -> Format | None:
    """None for a file that is not understood. Reading it will name the cause."""
    try:
        with opened(source, Request()) as (found, _):
            return found
    except (InputError, OSError):
        return None


def _of_kind(found: Format, file: Path | TextFile, kind: str | None) -> Format:
    if kind in (None, found.kind):
        return found
    _refuse_stray(found, file)
    path = file.path if isinstance(file, TextFile) else file
    if found.kind in _FOR_REPORTS:
        raise NotDataError(f"{path}: {_FOR_REPORTS[found.kind]}")
    raise InputError(f"{path}: holds {_IN_WORDS[found.kind]} ({found.name}), where {_IN_WORDS[str(kind)]} are needed")


def _refuse_stray(found: Format, file: Path | TextFile) -> None:
    """An .npz of other arrays, or a log of temperatures against time, shows what it is only once it is read."""
    if found in (_BINARY[".npz"], _OSCILLOSCOPE):
        next(found.read(file, Request(reporter=Notices())), None)


def _text_format(file: TextFile, request: Request) -> Format:
    start = "\n".join(line[:80] for line in file.head[:24]).lower()
    if "sample interval" in start and ("source file name" in start or "channel number" in start):
        return _AEWIN
    if "[version] 2" in start:
        return _TOUCHSTONE
    if re.search(r"(?m)^\s*#\s*[kmg]?hz\s+s\s+(ri|ma|db)", start):
        raise InputError(f"{file.path}: is Touchstone; end its name in .s1p, .s2p and so on, after its number of ports")
    if hit_list_titles(file):
        return AEWIN_LIST
    if digital_wave_line(file):
        return _DIGITAL_WAVE
    if single_column_line(file):
        return BARE_SAMPLES
    if table_header.header_line(file):
        return _SWEEP_TABLE
    if _is_load_log(file):
        return _LOAD_LOG
    if columns := find_columns(file):
        return _ANALYSER if is_against_frequency(file, columns, request.options) else _OSCILLOSCOPE
    if not start.strip(' \t\n,;"'):
        raise NotDataError(f"{file.path}: is empty")
    if line := table_header.label_line(file):
        cause = 'has a "label" column but no frequencies, such as 12000000000 or 12 GHz, as headers'
        raise NotDataError(f"{file.path}, line {line}: {cause}")
    raise NotDataError(f"{file.path}: has no rows of numbers, so it is cut short or holds no sweeps or hits")


def _is_load_log(file: TextFile) -> bool:
    """An oscilloscope may have a channel called load too, but it samples faster than any test machine."""
    if not _LOAD_WORD.search("\n".join(line[:400] for line in file.head[:100] if not line[-1:].isdigit())):
        return False
    from cracktone_edge.readers.load_log import is_load_log, read_load_log

    if not is_load_log(file.head):
        return False
    try:
        times_s = read_load_log(file.path).times_s
    except InputError:
        return False
    return bool(times_s[-1] - times_s[0] >= _FASTEST_LOG_STEP_S * (len(times_s) - 1))


def kind_of_data(paths: Paths) -> str:
    """Whether the first file that holds data holds "sweeps" or "hits"."""
    return first_format(paths, Request()).kind


def first_format(paths: Paths, request: Request) -> Format:
    for source in find_sources(paths, reporter=Notices()):
        try:
            with opened(source, request) as (found, file):
                if source.subfolders is not None and found.kind in _FOR_REPORTS:
                    continue
                if source.may_be_stray:
                    _refuse_stray(found, file)
                return found
        except NotDataError:
            if not source.may_be_stray:
                raise
    raise InputError(f"{named(paths)}: holds no sweeps or hits")
