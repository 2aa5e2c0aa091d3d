"""Detecting a file's format: a binary file by its suffix, and a text file by its first lines."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from cracktone_edge.errors import InputError
from cracktone_edge.readers import text
from cracktone_edge.readers.folders import REPORT_HEADER, Paths, Source, find_sources, named, waveform_name
from cracktone_edge.readers.options import ReadOptions
from cracktone_edge.readers.request import NotDataError, Notices, Request
from cracktone_edge.readers.sweep_table import header_line, label_line
from cracktone_edge.readers.sweep_values import LEAST_PLAIN_HZ
from cracktone_edge.readers.text import Columns, TextFile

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
    """Its `read(file, request)` yields `Sweeps` or `Hits`, and its `read_list`, if any, gives a `HitTable`."""
    holds_many: bool = False
    """One file holds many hits, which form one group in validation."""
    stops_with_hit: bool = False
    """The instrument may stop each record when its hit ends, so records differ in length."""
    states_gain: bool = False
    """Its reader gives volts at the sensor."""

    @property
    def reader(self) -> ModuleType:
        return import_module(f"cracktone_edge.readers.{self.module}")


_SWEEP_TABLE = Format("sweep table", SWEEPS, "sweep_table")
_TOUCHSTONE = Format("Touchstone", SWEEPS, "touchstone")
_ANALYSER = Format("analyser CSV", SWEEPS, "analyser_csv")
_DIGITAL_WAVE = Format("Digital Wave text", HITS, "digital_wave", holds_many=True)
_AEWIN = Format("AEwin text", HITS, "aewin")
_OSCILLOSCOPE = Format("oscilloscope CSV", HITS, "oscilloscope")
BARE_SAMPLES = Format("samples with no header", HITS, "bare_samples")
AEWIN_LIST = Format("AEwin hit list", HIT_LIST, "aewin")
_LOAD_LOG = Format("test machine's log", LOAD_LOG, "load_log")
_VALLEN = Format("Vallen transient database", HITS, "vallen", holds_many=True, stops_with_hit=True, states_gain=True)
_BINARY = {
    ".npz": Format("hit archive", HITS, "hit_archive", holds_many=True),
    ".wav": Format("WAV", HITS, "wav"),
    ".dta": Format("Mistras DTA", HITS, "mistras", holds_many=True, states_gain=True),
    ".tradb": _VALLEN,
    ".pridb": _VALLEN._replace(name="Vallen primary database"),
}
_TOUCHSTONE_SUFFIX = re.compile(r"\.([ghsyz]\d+p|ts)")
_TEXT_SUFFIXES = ("", ".csv", ".tsv", ".tab", ".txt", ".dat", ".prn", ".asc")
_SPREADSHEETS = (".xlsx", ".xls", ".ods", ".numbers")
_LOAD_WORD = re.compile(r"load|force|kraft|stress|charge|carga|fuerza|forza|\b(k?N|lbf)\b", re.IGNORECASE)
_AEWIN_SAMPLES = re.compile(rb"(?:[ -]\d\.\d+\r?\n){16}")
_LEAST_BARE_SAMPLES = 16
_ONE_NUMBER = re.compile(r"""[\s"']*([-+\u2212]?(?:\d+|(?=\.\d)))([.,]\d+|\.)?([eE][-+]?\d+)?"?[\s,;]*""")
_STATES_A_TIME_BASE = re.compile(r"(rate|interval|inc|delta|dt|fs|hz)\D{0,12}[=:,;\t]\s*\d|\d ?[kmg]?hz", re.IGNORECASE)
_HIT_LIST_TITLES = {"amp", "rise", "coun", "duration", "ener", "abs-energy", "pcnts", "para1", "ssssssss.mmmuuun"}
_HIT_LIST_WORD = re.compile(r"amp|coun|ener|rise|mmmuuun")
_TWO_WORD_TITLE = re.compile(r"\b(sig|abs|pac|threshold|cycle) (str\w*|ener\w*|co?u?nt\w*)")
_FASTEST_LOG_STEP_S = 9e-5


@contextmanager
def opened(source: Source, request: Request, kind: str | None = None) -> Iterator[tuple[Format, Path | TextFile]]:
    """Yield a file's format, and the path or open text that its reader takes. Refuse a file that is not of `kind`."""
    path, suffix = source.path, source.path.suffix.lower()
    is_known = suffix in _BINARY or _TOUCHSTONE_SUFFIX.fullmatch(suffix)
    if suffix in _SPREADSHEETS:
        raise NotDataError(f"{path}: is a workbook; save its sheet as CSV")
    if source.subfolders is not None and not is_known and suffix not in _TEXT_SUFFIXES:
        raise NotDataError(f"{path}: not sweeps or hits in a format that cracktone reads")
    if not source.size_bytes:
        raise (InputError if is_known else NotDataError)(f"{path}: is empty")
    if suffix in _BINARY:
        yield _of_kind(_BINARY[suffix], path, kind), path
        return
    if kind == HITS and waveform_name(source.name) and _starts_as_aewin_samples(path):
        yield BARE_SAMPLES, path  # a shortcut, as one test has thousands of these files
        return
    with text.open_text(path) as stream:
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
    _refuse_unrelated(found, file)
    path = file.path if isinstance(file, TextFile) else file
    if found.kind in _FOR_REPORTS:
        raise NotDataError(f"{path}: {_FOR_REPORTS[found.kind]}")
    raise InputError(f"{path}: holds {_IN_WORDS[found.kind]} ({found.name}), where {_IN_WORDS[str(kind)]} are needed")


def _refuse_unrelated(found: Format, file: Path | TextFile) -> None:
    """An .npz of other arrays, or a log of temperatures against time, looks like hits until its start is read."""
    if found in (_BINARY[".npz"], _OSCILLOSCOPE):
        next(found.reader.read(file, Request(reporter=Notices())), None)


def _text_format(file: TextFile, request: Request) -> Format:
    start = "\n".join(line[:80] for line in file.head[:24]).lower()
    if start.startswith(REPORT_HEADER):
        raise NotDataError(f"{file.path}: is a table of results from `ae report`; give the recordings instead")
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
    if header_line(file):
        return _SWEEP_TABLE
    if _is_load_log(file):
        return _LOAD_LOG
    if columns := text.find_columns(file):
        return _ANALYSER if _is_against_frequency(file, columns, request.options) else _OSCILLOSCOPE
    if not start.strip(' \t\n,;"'):
        raise NotDataError(f"{file.path}: is empty")
    if line := label_line(file):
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
    """Return "sweeps" or "hits", according to the first data file in `paths`."""
    return first_format(paths, Request()).kind


def first_format(paths: Paths, request: Request) -> Format:
    for source in find_sources(paths, reporter=Notices()):
        try:
            with opened(source, request) as (found, file):
                if source.subfolders is not None and found.kind in _FOR_REPORTS:
                    continue
                if source.may_be_skipped:
                    _refuse_unrelated(found, file)
                return found
        except NotDataError:
            if not source.may_be_skipped:
                raise
    raise InputError(f"{named(paths)}: holds no sweeps or hits")


def _is_against_frequency(file: TextFile, columns: Columns, options: ReadOptions) -> bool:
    """Whether columns of numbers are a sweep or a waveform, judged by their titles or else by their first column."""
    titles = text.column_titles(file.head[: columns.first_line - 1], columns)
    frequency, time = text.axis_column(titles, text.FREQUENCY_TITLE), text.axis_column(titles, text.TIME_TITLE)
    if frequency is not None or time is not None:
        return time is None or (frequency is not None and (frequency <= time or "freq" in titles[frequency]))
    if "sequence" in titles[0]:
        return False
    above = text.split_cells(file.head[columns.first_line - 2].lower(), ",") if columns.first_line > 1 else []
    is_titled = 1 < len(above) < len(columns.used) and (
        text.FREQUENCY_TITLE.search(above[0]) or text.TIME_TITLE.match(above[0])
    )
    if columns.separator == "," and is_titled and text.parse_number(above[1]) is None:
        cause = "a decimal comma needs semicolons or tabs between cells"
        raise file.error(columns.first_line, f"has {len(columns.used)} values under {len(above)} titles; {cause}")
    lines = file.head[columns.first_line - 1 : columns.first_line + 20]
    rows = [text.split_cells(line, columns.separator)[columns.used[0] :] for line in lines]
    axis = [value for row in rows if row and (value := text.parse_number(row[0])) is not None] or [0.0]
    if min(axis) >= 0 and (options.frequency_unit or LEAST_PLAIN_HZ <= max(axis) < 1e13):
        return True
    if 0 < axis[-1] - axis[0] <= text.SLOWEST_PLAIN_STEP_S * (len(axis) - 1):
        return False
    raise NotDataError(
        f"{file.path}, line {columns.first_line}: cannot tell what the first column of numbers is; "
        'give it a title such as "Frequency (GHz)" or "Time (us)"'
    )


def _starts_as_value(line: str) -> bool:
    return bool(text.STARTS_AS_NUMBER.match(line)) or text.number_or_nan(line) is not None


def single_column_line(file: TextFile) -> int | None:
    """Where a file that is just one column of numbers starts, beneath at most a few lines of titles."""
    lines = [(number, line) for number, line in enumerate(file.head[:40], 1) if line.strip(" \t,;")]
    first = next((at for at, (_, line) in enumerate(lines[:6]) if _starts_as_value(line)), len(lines))
    found = [_ONE_NUMBER.fullmatch(line) for _, line in lines[first : first + _LEAST_BARE_SAMPLES]]
    numbers = [number for number in found if number]
    if len(numbers) < _LEAST_BARE_SAMPLES - 2 or not found[1]:  # the reader will name the line of a fault
        return None
    if any(_STATES_A_TIME_BASE.search(line) for _, line in lines[:first]):  # not to be overruled by the user's rate
        return None
    # "0,12" may be a decimal comma. But "0,12", "1,15", "2,11" and so on are two columns.
    if all((number[2] or "").startswith(",") for number in numbers):
        wholes = [text.parse_number(number[1]) or 0 for number in numbers]
        if wholes == sorted(set(wholes)):
            return None
    return lines[first][0]


def digital_wave_line(file: TextFile) -> int | None:
    """Digital Wave's header is numbers too: the rate in MHz, then counts of events, samples and channels."""
    for line_number, line in enumerate(file.head[:10], 1):
        if len(line) < 200 and (values := text.numbers_in(line)) and len(values) > 1:
            is_header = len(values) == 4 and 0 < values[0] <= 1000 and values[2] >= 2
            return line_number if is_header and all(value >= 0 and value.is_integer() for value in values[1:]) else None
    return None


class HitListTitles(NamedTuple):
    line: int
    separator: str | None
    titles: list[str]
    """In lower case."""


def hit_list_titles(file: TextFile) -> HitListTitles | None:
    """The row of titles of an AEwin hit list, if the file is one."""
    for number, line in enumerate(file.head[:100], 1):
        if len(line) < 1000 and not line[:1].isdigit() and _HIT_LIST_WORD.search(line := line.lower()):
            separator = text.separator_of(line)
            titles = text.split_cells(_TWO_WORD_TITLE.sub(r"\1-\2", line), separator)
            known = _HIT_LIST_TITLES.intersection(titles)
            if len(known) + len({"id", "ch"}.intersection(titles)) >= 3 and known - {"para1", "ssssssss.mmmuuun"}:
                return HitListTitles(number, separator, titles)
    return None
