"""The load on the specimen at each hit, from a parametric input of the recorder or from the test machine's log."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cracktone_edge.acoustic.hit_table import HitTable
from cracktone_edge.acoustic.screening import SELF_TEST
from cracktone_edge.arrays import Flags, Floats, evenly
from cracktone_edge.errors import InputError
from cracktone_edge.readers.load_log import LoadLog

_COUNTERS = ("pctd", "pcta")
"""Vallen's parametric inputs that count cycles."""
_DEAD_INPUT_STEPS = 256
_DEAD_INPUT_REVERSALS = 5
_CYCLE_HITS = 500
_MOST_DRAWN_CYCLES = 6
_OFFSET_HITS = 400
_OFFSET_TRIALS = 2000
_OFFSET_FEWEST_HITS = 10
_AT_PEAK = 0.002
_OFFSET_MAX_MISFIT = 0.05
"""The RMS error of the fit, as a share of the parametric input's standard deviation."""
_OFFSET_MAX_UNCERTAINTY = 0.05
"""As a share of the log's duration."""


@dataclass(frozen=True)
class Load:
    """The load at each hit, and its history over the test on the recorder's clock."""

    name: str
    unit: str
    at_hits: Floats
    """NaN where it is not known."""
    history_times_s: Floats
    history: Floats
    offset_s: float | None = None
    """For a test machine's log: the recorder's time when the log's clock read zero."""

    @cached_property
    def is_cyclic(self) -> bool:
        """Whether it goes up and down too often for a plot against it to follow the test."""
        known = self.at_hits[np.isfinite(self.at_hits)]
        known = known[np.sort(np.random.default_rng(0).permutation(len(known))[:_CYCLE_HITS])]
        return bool(len(known) and np.abs(np.diff(known)).sum() > 2 * _MOST_DRAWN_CYCLES * np.ptp(known))

    @property
    def is_known_between_hits(self) -> bool:
        """A parametric input is read only at hits, and a cyclic load may have gone anywhere between two of them."""
        return self.offset_s is not None or not self.is_cyclic

    @property
    def title(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name


@dataclass(frozen=True)
class ClockOffset:
    """An estimate of the recorder's time when the log's clock read zero."""

    offset_s: float
    uncertainty_s: float
    """Offsets within this many seconds of it fit nearly as well."""


@dataclass(frozen=True)
class LoadFinding:
    """The load, if there is one, and what the reader of the report must know about it."""

    load: Load | None
    notes: list[str]
    cautions: list[str]


def plotted_hits(table: HitTable) -> Flags:
    """Which hits to plot: all but the self-test pulses, or those if there are no others."""
    is_emission: Flags = table.flags != SELF_TEST
    return is_emission if is_emission.any() else ~is_emission


def find_load(table: HitTable, log: LoadLog | None, offset_s: float | None, column: str | None) -> LoadFinding:
    """Take the load from the log if there is one, and otherwise from the first parametric input that has a signal.

    Args:
        table: The hits, in order of time.
        log: The test machine's log.
        offset_s: The recorder's time when the log's clock read zero. By default it is estimated, or else taken as 0.
        column: Without a log, the parametric input to use.
    """
    usable = [name for name, values in table.parametrics.items() if name not in _COUNTERS and has_signal(values)]
    chosen = [_named_parametric(table.parametrics, column)] if column is not None and log is None else []
    dead = [name.upper() for name in table.parametrics if name not in (*usable, *chosen, *_COUNTERS)]
    notes = [f"{name} hardly changes, as if nothing was connected, so it is not used." for name in dead]
    if log is not None:
        return _finding_from_log(table, log, offset_s, usable, notes)
    if column is None and not usable:
        return LoadFinding(None, [*notes, "There is no load to plot against; --load adds the test machine's log."], [])
    name = (chosen or usable)[0]
    values = table.parametrics[name]
    if not np.isfinite(values).any():
        raise InputError(f"the parametric input {name} has no value at any hit")
    notes.append(
        f"The parametric input {name.upper()} is taken to follow the load. It is shown as recorded, since the files "
        "give no scale for it; --load adds the test machine's log, for the load in newtons."
    )
    if others := [other for other in usable if other != name]:
        notes.append(f"To use {' or '.join(others)} instead, give --load-column.")
    known = np.isfinite(table.times_s) & np.isfinite(values) & plotted_hits(table)
    return LoadFinding(Load(name.upper(), "as recorded", values, table.times_s[known], values[known]), notes, [])


def _finding_from_log(
    table: HitTable, log: LoadLog, offset_s: float | None, usable: list[str], notes: list[str]
) -> LoadFinding:
    timed = np.isfinite(table.times_s)
    if not timed.any():
        raise InputError("the hits have no times, so they cannot be matched with a load log; leave out --load")
    notes, cautions = [*log.notes, *notes], []
    estimates = ((name, estimate_offset(log, table.times_s, table.parametrics[name])) for name in usable)
    if offset_s is not None:
        notes.append(f"The log's clock read zero at {offset_s:g} s on the recorder's clock, as given.")
    elif found := [(name, estimate) for name, estimate in estimates if estimate]:
        name, estimate = min(found, key=lambda pair: pair[1].uncertainty_s)
        offset_s = round(estimate.offset_s, 3)
        notes.append(
            f"The log's clock read zero at {offset_s:.3f} s on the recorder's clock, give or take "
            f"{estimate.uncertainty_s:.2g} s. That was estimated by matching the rise of {name.upper()} to its peak "
            "with that of the logged load; --load-offset sets another."
        )
    else:
        offset_s = 0.0
        why = "No parametric input shows it clearly" if usable else "No parametric input follows the load"
        cautions.append(
            f"The offset between the two clocks is not known. {why}, so the log and the recorder were assumed to have "
            "started together. If they did not, every load here is shifted: give --load-offset."
        )
    load = load_from_log(log, offset_s, table.times_s)
    span = f"{load.history_times_s[0]:,.1f} to {load.history_times_s[-1]:,.1f} s on the recorder's clock"
    if (outside := int(np.isnan(load.at_hits[timed]).sum())) == timed.sum():
        raise InputError(
            f"no hit lies within the load log, which runs from {span}, while the hits run from "
            f"{table.times_s[timed][0]:,.1f} to {table.times_s[timed][-1]:,.1f} s; give --load-offset, "
            "the recorder's time when the log's clock read zero"
        )
    if outside:
        notes.append(
            f"The log runs from {span}. Hits outside it have no load, and are missing from the plots against load: "
            f"{outside:,} of {timed.sum():,}."
        )
    return LoadFinding(load, notes, cautions)


def load_from_log(log: LoadLog, offset_s: float, times_s: Floats) -> Load:
    """Interpolate a log at the hits' times. Hits before its first row or after its last get no load."""
    history_times_s = log.times_s + offset_s
    at_hits = np.interp(times_s, history_times_s, log.values, left=np.nan, right=np.nan)
    return Load(log.title, log.unit, at_hits, history_times_s, log.values, offset_s)


def has_signal(values: Floats) -> bool:
    """Whether a parametric input, in order of time, carries a signal.

    An input with nothing connected is constant, or flickers up and down over a few steps of its converter.
    """
    values = values[np.isfinite(values)]
    levels = np.unique(values)
    if len(levels) < 2:
        return False
    span = levels[-1] - levels[0]
    is_coarse = span < _DEAD_INPUT_STEPS * np.diff(levels).min()
    flickers = np.abs(np.diff(values)).sum() > _DEAD_INPUT_REVERSALS * span or 4 * len(levels) <= min(len(values), 16)
    return not (is_coarse and flickers)


def _named_parametric(parametrics: Mapping[str, Floats], name: str) -> str:
    """The key of the parametric input that the user named, whatever its case and spacing."""
    for key in parametrics:
        if re.sub(r"\W", "", key).casefold() == re.sub(r"\W", "", name).casefold():
            return key
    raise InputError(
        f"the hits have no parametric input named {name}; "
        + (f"they have {', '.join(parametrics)}" if parametrics else "give the test machine's log with --load")
    )


def estimate_offset(log: LoadLog, times_s: Floats, parametric: Floats) -> ClockOffset | None:
    """Find the clock offset at which a parametric input rises to its peak as the logged load does.

    The input's scale and zero are unknown, so a steady ramp alone would fit at any offset. What settles it is that
    both reach the same peak, which the hits must show by going on while the load is held or falls.

    Args:
        log: The test machine's log.
        times_s: The hits' times on the recorder's clock, rising.
        parametric: The input's value at each hit, in any unit.

    Returns:
        None unless one offset fits well and all others fit clearly worse.
    """
    known = np.isfinite(times_s) & np.isfinite(parametric)
    times_s, parametric = times_s[known], parametric[known]
    if len(times_s) < _OFFSET_FEWEST_HITS or not np.ptp(parametric) or not np.ptp(log.values):
        return None
    limit_s = _OFFSET_MAX_UNCERTAINTY * np.ptp(log.times_s)
    input_below_peak, load_below_peak = _below_peak(parametric), _below_peak(log.values)
    peak = int((input_below_peak <= _AT_PEAK).argmax())
    has_stopped_rising = times_s[-1] - times_s[peak] > limit_s or input_below_peak[peak:].max() > _OFFSET_MAX_MISFIT
    if peak + 1 < _OFFSET_FEWEST_HITS or not has_stopped_rising:
        return None
    rising = evenly(peak + 1, _OFFSET_HITS)
    measured = input_below_peak[rising]

    def misfits(offsets_s: Floats) -> Floats:
        loads = np.interp(times_s[rising] - offsets_s[:, None], log.times_s, load_below_peak)
        scales = loads @ measured / np.maximum((loads * loads).sum(axis=1), 1e-30)
        return np.asarray(np.sqrt(((measured - scales[:, None] * loads) ** 2).mean(axis=1)) / measured.std())

    coarse_s, step_s = np.linspace(
        times_s[0] - log.times_s[-1], times_s[peak] - log.times_s[0], _OFFSET_TRIALS, retstep=True
    )
    coarse = misfits(coarse_s)
    fine_s = coarse_s[coarse.argmin()] + np.linspace(-2 * step_s, 2 * step_s, _OFFSET_TRIALS // 10)
    fine = misfits(fine_s)
    best_s = fine_s[fine.argmin()]
    # A trial may miss a rival's best offset by half a step, and so fit no better than the winner's neighbours do.
    nearly_as_good = 1.5 * fine[np.abs(fine_s - best_s) <= step_s / 2].max()
    rivals_s = coarse_s[coarse <= nearly_as_good]
    # The true peak may have come in the silence on either side of the hit that shows it.
    silence_s = np.diff(times_s[peak - 1 : peak + 2]).max()
    uncertainty_s = np.abs(rivals_s - best_s).max(initial=step_s) + silence_s
    if fine.min() > _OFFSET_MAX_MISFIT or uncertainty_s > limit_s:
        return None
    return ClockOffset(float(best_s), float(uncertainty_s))


def _below_peak(values: Floats) -> Floats:
    """0 at the peak and 1 at the other extreme. In a compression test the peak is the most negative value."""
    peak = values[np.abs(values - values[0]).argmax()]
    return np.asarray(np.abs(values - peak) / np.ptp(values))
