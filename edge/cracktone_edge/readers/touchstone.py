"""Touchstone files, through scikit-rf's parser. `skrf.Network` is never used, as it first tries to unpickle."""

import io
import re
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from skrf.io.touchstone import Touchstone

from cracktone_edge.errors import InputError
from cracktone_edge.microwave.sweeps import Sweeps
from cracktone_edge.readers.request import Request
from cracktone_edge.readers.sweep_values import decibels, linear_levels_error, looks_linear, single_sweep
from cracktone_edge.readers.text import TextFile, parse_number, quoted

_COMMENT = re.compile(r"!.*")
_INFORMATION = re.compile(r"\[begin information\](?s:.*?)(\[end information\]|\Z)")
_OPTION_LINE = re.compile(r"#(.*)")
_FIRST_DATA = re.compile(r"^[ \t]*[-+.\d].*", re.MULTILINE)
_PORTS = re.compile(r"\[number of ports\]\s*(\d{1,30})")
_OPTIONS = (("ghz", "hz", "khz", "mhz"), ("s", "z", "y", "g", "h"), ("ma", "db", "ri"))  # the default comes first
_NOISE_COLUMNS = 5
_UNMEASURED = 1e-9


def read(file: TextFile, request: Request) -> Iterator[Sweeps]:
    network = _parse(file, _simplified(file))
    row, column = _chosen(file, network.s, request)
    levels_db = decibels(network.s[:, row, column])
    if network.format == "db" and request.options.levels != "db" and row == column and looks_linear(levels_db):
        if request.options.levels != "linear":
            raise linear_levels_error(file.path)
        levels_db = decibels(levels_db)
    yield single_sweep(file.path, network.f, levels_db, request)


def _simplified(file: TextFile) -> str:
    """Rewrite what the specification allows but scikit-rf cannot parse. Line numbers stay the same."""
    text = _COMMENT.sub("", file.rest(1)).lower()
    if "[" in text:
        text = _INFORMATION.sub(lambda block: "\n" * block[0].count("\n"), text).replace("]", "] ")
        if re.search(r"\[matrix format\]\s*(lower|upper)", text):
            text = text.replace("21_12", "12_21")
    if "," in text and "[mixed-mode order]" not in text and "." not in text.partition("#")[2].partition("\n")[2]:
        text = text.replace(",", ".")
    if not (options := _OPTION_LINE.search(text)):
        raise InputError(f'{file.path}: has no option line, such as "# GHz S DB R 50", to say what its numbers are')
    words = options[1].split()
    unit, parameter, form = (next((word for word in words if word in known), known[0]) for known in _OPTIONS)
    line = text.count("\n", 0, options.start()) + 1
    ohms = [word for word in words if word not in (unit, parameter, form, "r")]
    if unknown := [word for word in ohms if parse_number(word.removeprefix("r")) is None]:
        raise file.error(line, f"{quoted(unknown[0])} does not belong in an option line")
    if parameter not in "sz":
        raise file.error(line, f"holds {parameter.upper()}-parameters; save it as S-parameters")
    ordered = f"# {unit} {parameter} {form} r {' '.join(word.removeprefix('r') for word in ohms) or 50}"
    return text[: options.start()] + ordered + text[options.end() :]


def _parse(file: TextFile, text: str) -> Any:
    declared = _PORTS.search(text) if "[" in text else None
    ports = int(declared[1] if declared else re.sub(r"\D", "", file.path.suffix) or 0)
    first = _FIRST_DATA.search(text)
    if not first:
        raise InputError(f"{file.path}: has no data; it is cut short or not Touchstone")
    if not 0 < ports**2 <= len(text):
        raise InputError(f"{file.path}: declares {ports:,} ports, which its data cannot fill")
    by_line = not declared and ports <= 2  # then each frequency has a line of its own
    if by_line and len(first[0].split()) != 1 + 2 * ports**2:
        raise _fault(file, text, ports, by_line)
    if " s ma r " in text[: first.start()] and "".join(first[0].split()[1:2]).startswith("-"):
        line = text.count("\n", 0, first.start()) + 1
        raise file.error(line, "has a negative magnitude; if its levels are in dB, its option line must say DB")
    stream = io.StringIO(text)
    stream.name = "network.ts" if declared else f"network.s{ports}p"
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            network = Touchstone(stream)
    except (ValueError, LookupError, TypeError, ArithmeticError) as error:
        raise _fault(file, text, ports, by_line) from error
    is_whole = len(network.f) and network.s_flat.shape[1] in (ports**2, ports * (ports + 1) // 2)
    if not is_whole or (network.noise is not None and network.noise.shape[1] != _NOISE_COLUMNS):
        raise _fault(file, text, ports, by_line)
    if network.frequency_nb not in (None, len(network.f)):
        raise InputError(f"{file.path}: declares {network.frequency_nb:,} frequencies but has {len(network.f):,}")
    return network


def _fault(file: TextFile, text: str, ports: int, by_line: bool) -> InputError:
    """Find the line at fault, which scikit-rf does not report."""
    last_line, last_frequency = 1, -np.inf
    for number, line in enumerate(text.split("\n"), 1):
        words = line.split()
        if not words or words[0][0] in "#[":
            continue
        values = [None if "," in word else parse_number(word) for word in words]
        if None in values:
            return file.error(number, f"{quoted(words[values.index(None)])} is not a number")
        frequency = values[0] or 0.0
        if by_line and ports == 2 and frequency < last_frequency:
            if len(words) != _NOISE_COLUMNS:
                return file.error(number, "the frequency falls, but what follows is not noise data")
            continue
        if by_line and len(words) != 1 + 2 * ports**2:
            cause = "it is cut short, or its name gives the wrong number of ports"
            return file.error(number, f"has {len(words)} numbers where {1 + 2 * ports**2} are expected; {cause}")
        last_line, last_frequency = number, frequency
    return file.error(last_line, f"cut short or damaged: its data does not fill the matrices of {ports} ports")


def _name(row: int, column: int) -> str:
    return f"S{row + 1}{column + 1}" if max(row, column) < 9 else f"S{row + 1},{column + 1}"


def _is_measured(values: Any) -> bool:
    """Analysers fill what they did not measure with zeros, in whichever format they save."""
    return not (abs(values) <= _UNMEASURED).all() and not (len(values) > 2 and (values == 1).all())


def _chosen(file: TextFile, matrices: Any, request: Request) -> tuple[int, int]:
    wanted = (request.options.parameter or "S11").upper()
    match = re.fullmatch(r"S?(\d)(\d)|S?\(?(\d{1,4})[,_](\d{1,4})\)?", wanted)
    row, column = (int(port) - 1 for port in match.groups() if port) if match else (-1, -1)
    ports = matrices.shape[1]
    exists = 0 <= row < ports and 0 <= column < ports
    if exists and (_is_measured(matrices[:, row, column]) or (ports == 1 and request.for_verdicts)):
        return row, column
    found = [_name(row, column) for row, column in np.ndindex(ports, ports) if _is_measured(matrices[:, row, column])]
    advice = (
        f"it has {', '.join(found[:32])}; choose one with --parameter"
        if found
        else "no other parameter has data either"
    )
    raise InputError(f"{file.path}: has nothing in {wanted}; {advice}")
