"""Finding hits that no model should judge or learn from, whatever their gain and DC offset.

A hit may be faulty: not finite, silent or clipped. Or the recorder may have made it: a self-test pulse, or a record
that starts in the middle of a signal.
"""

import numpy as np

from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.arrays import Flags, Floats, Integers, Texts

FAULTS = ("", "not finite", "silent", "clipped")
GOOD, NOT_FINITE, SILENT, CLIPPED = range(len(FAULTS))

FLAT_TOP_SAMPLES = 3
"""A clipped hit has at least this many samples at its highest or lowest value."""
SILENT_STEPS = 4.5
"""A silent hit spans fewer steps of its converter than this."""
SHOULDER_STEPS = 8.5
SHOULDER_SHARE = 0.012
"""The shoulder of a peak is the samples within SHOULDER_STEPS converter steps of it, or this share of the hit's span. A
peak that only rounding has flattened has about as many samples on its shoulder as on its top."""
SURE_SHOULDER_SHARE = 0.99 * SHOULDER_SHARE
"""Slightly narrower, so that the quick first test never passes a hit that the full test would call clipped."""

SELF_TEST = "self-test pulse"
NO_PRETRIGGER = "no pre-trigger"
_LEAST_BLANK_SAMPLES = 32
_STRETCHES = 8
_SUSTAINED_SHARE = 0.2


def are_self_tests(hits: Hits) -> Flags:
    """Which hits the recorder made itself, so that they belong to no source."""
    return ~np.isin(recorder_flags(hits), FAULTS)


def hit_flags(hits: Hits) -> Texts:
    """For each hit, its entry in `recorder_flags`, or else its fault, or else an empty string."""
    flags = recorder_flags(hits)
    return np.where(flags != "", flags, faults(hits.waveforms_v))


def recorder_flags(hits: Hits) -> Texts:
    """For each hit, the flag that it already has, or else `NO_PRETRIGGER` or an empty string.

    A recorder that triggers again during a signal has no pre-trigger samples, and writes zeros instead. A model would
    take the step from those zeros into the signal for a feature of the source.
    """
    flags = np.full(len(hits), "") if hits.flags is None else hits.flags
    opening_v = hits.waveforms_v[:, :_LEAST_BLANK_SAMPLES]
    blank = np.flatnonzero((opening_v == opening_v[:, :1]).all(axis=1) & (flags == ""))
    is_from_recorder = hits.thresholds_db is not None
    if rows := [row for row in blank.tolist() if _starts_in_mid_signal(hits.waveforms_v[row], is_from_recorder)]:
        flags = np.where(np.isin(np.arange(len(hits)), rows), NO_PRETRIGGER, flags)
    return flags


def _starts_in_mid_signal(waveform_v: Floats, is_from_recorder: bool) -> bool:
    """A noise-free simulated hit starts blank too, but it rises smoothly, dies away or has no converter steps."""
    if not (np.abs(waveform_v) <= np.finfo(np.float32).max).all():  # such a hit is flagged as not finite instead
        return False
    signal_v = waveform_v[(waveform_v != waveform_v[0]).argmax() :].astype(np.float64) - waveform_v[0]
    length = len(signal_v) // _STRETCHES
    if length < _LEAST_BLANK_SAMPLES:
        return False
    levels_v = signal_v[: length * _STRETCHES].reshape(_STRETCHES, length).std(axis=1)
    if levels_v[-1] <= _SUSTAINED_SHARE * levels_v.max():
        return False
    jumps = abs(signal_v[0]) > 2 * abs(np.diff(signal_v[:4])).max()
    if not is_from_recorder and not (jumps and (levels_v[1:] > 1.05 * levels_v[:-1]).any()):
        return False
    gaps_v = np.diff(np.unique(signal_v))
    has_converter_steps = np.count_nonzero(gaps_v < 1.1 * gaps_v.min()) >= _LEAST_BLANK_SAMPLES
    return bool(has_converter_steps and abs(signal_v[0]) > SHOULDER_STEPS * gaps_v.min())


def faults(waveforms_v: Floats) -> Texts:
    """What is wrong with each hit, or an empty string."""
    return np.array(FAULTS)[fault_codes(waveforms_v)]


def fault_codes(waveforms_v: Floats) -> Integers:
    """Each hit's index into `FAULTS`."""
    count, samples = waveforms_v.shape
    flat, starts = waveforms_v.ravel(), np.arange(count) * samples
    highest, lowest = waveforms_v.argmax(axis=1), waveforms_v.argmin(axis=1)
    tops, bottoms = flat[starts + highest], flat[starts + lowest]
    finite = np.isfinite(tops) & np.isfinite(bottoms)
    codes = np.where(finite, GOOD, NOT_FINITE)
    edges = starts.repeat(2)
    with np.errstate(over="ignore", invalid="ignore"):
        reaches = SURE_SHOULDER_SHARE * (tops - bottoms)
        for firsts, extremes, bounds, extreme_of, is_near in (
            (highest, tops, tops - reaches, np.maximum, np.greater_equal),
            (lowest, bottoms, bottoms + reaches, np.minimum, np.less_equal),
        ):
            # A flat top reaches its extreme again, two or more samples after the first time.
            edges[1::2] = starts + np.minimum(firsts + 2, samples - 1)
            rows = np.flatnonzero((extreme_of.reduceat(flat, edges)[1::2] == extremes) & (codes == GOOD))
            if not len(rows):
                continue
            # Most are cleared by the samples just under the extreme, before the cost of finding the converter's step.
            suspects = waveforms_v[rows]
            near = np.flatnonzero(is_near(suspects, bounds[rows, None]))
            owners = near // samples
            counts = np.bincount(owners, suspects.take(near) == extremes[rows][owners], minlength=len(rows))
            rows = rows[(counts >= FLAT_TOP_SAMPLES) & (np.bincount(owners, minlength=len(rows)) < 2 * counts)]
            if len(rows):
                codes[rows] = _flat_top_codes(waveforms_v[rows], extremes[rows])
    return codes


def _flat_top_codes(waveforms_v: Floats, extremes: Floats) -> Integers:
    depths = np.abs(waveforms_v - extremes[:, None])
    counts, spans = (depths == 0).sum(axis=1), depths.max(axis=1)
    changes = np.abs(np.diff(waveforms_v))
    steps = np.where(changes == 0, np.inf, changes).min(axis=1, initial=np.inf)
    reaches = np.maximum(SHOULDER_STEPS * steps, SHOULDER_SHARE * spans)
    shoulders = (depths <= reaches[:, None]).sum(axis=1) - counts
    return np.where(spans <= SILENT_STEPS * steps, SILENT, np.where(counts > shoulders + 1, CLIPPED, GOOD))
