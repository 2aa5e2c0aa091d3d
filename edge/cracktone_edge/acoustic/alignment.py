"""Fitting recorded hits to a model's window: the one place where hits are aligned, cut and resampled.

Each hit is placed by its own samples, so a verdict never depends on the other hits in the batch.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

import numpy as np

from cracktone_edge.acoustic.hits import Hits, Window
from cracktone_edge.acoustic.screening import GOOD, NOT_FINITE, fault_codes, faults, recorder_flags
from cracktone_edge.arrays import Flags, Floats, Integers
from cracktone_edge.errors import InputError
from cracktone_edge.model import Model, ModelInput, Verdicts, overruled
from cracktone_edge.units import hertz

USABLE_SHARE_OF_RATE = 0.48
"""Resampling keeps the frequencies up to this share of the lower sample rate."""
TOO_SHORT = "record too short"
"""The reason given for a hit whose record stops too early for the model."""

_SAME_RATE = 1e-5
_ONSET_SHARE_OF_PEAK = 0.2
_ONSET_IN_NOISE_RMS = 6
_NOISE_BLOCKS = 32
_LEAST_NOISE_BLOCK_SAMPLES = 16
_DIED_AWAY_SHARE_OF_PEAK = 0.1
_ROWS_AT_ONCE = 256

# Shares of the model's window.
_ONSET_TOLERANCE = 0.01
_UNSTATED_ONSET_SPREAD = 0.125
_COVERS_WHILE_RINGING = (0.99, 0.95, 0.9, 0.85, 0.8, 0.75)
_LEAST_COVER = 0.1

_FILTER_LOBES = 32
_KAISER_BETA = 7.0
_BLOCK_SAMPLES = 128
_MAX_WEIGHTS = 2**20


@dataclass(frozen=True)
class ModelWindow(Window):
    """A model's window, with what is needed to place a hit in it. It can be passed wherever a `Window` can."""

    onset_samples: int | None = None
    """Where the training hits typically start in the window."""
    onset_range_samples: tuple[float, float] | None = None
    """The earliest and the latest onset at which a hit is left where it was recorded."""
    recorded_duration_s: float | None = None
    """The length of the training records, if training cut or resampled them."""
    recorded_rate_hz: float | None = None
    """The sample rate of the training records, if training resampled them."""
    least_sample_rate_hz: float | None = None
    """The slowest recording that holds everything the model looks at. None means the model's own rate."""
    least_cover: float = _COVERS_WHILE_RINGING[1]
    """The share of the window that a record must reach if its hit is still ringing when the record stops."""


@dataclass(frozen=True, repr=False)
class FittedHits(Hits):
    """Training hits that remember how they were fitted, so that the model can fit other hits in the same way."""

    fitted_to: ModelWindow | None = None


def fit_hits(hits: Hits, window: Window, *, have_ended: bool = False) -> Hits:
    """Align, cut and resample hits to a window.

    Where the hits and the window both state a pre-trigger, the triggers are aligned. Otherwise each hit is moved so
    that its onset falls where the training hits had theirs, unless it already lies among those.

    Args:
        hits: Recorded at any rate, length and pre-trigger.
        window: `model_window(model)` for a model, or a plain `Window`.
        have_ended: The recorder stops each record when its hit is over, so short records are expected.

    Returns:
        The hits in that window, in the same order. What was not recorded is filled with the baseline. For a model,
        the missing end of a hit that was still ringing is NaN instead, which makes its verdict unknown.
        A hit that is clipped anywhere in its record, even outside the window, gets that for its flag.

    Raises:
        InputError: The sample rate is too low for the window, or the records are too short for any hit to be used.
    """
    needs = window if isinstance(window, ModelWindow) else ModelWindow(**vars(window))
    step = hits.sample_rate_hz / window.sample_rate_hz
    step = 1.0 if abs(step - 1) < _SAME_RATE else step
    _check_rate(hits, needs)
    start, shifts = _placement(hits, needs, step)
    # Flags are found first, since cutting, padding and resampling can hide the signs of them.
    waveforms_v, flags = hits.waveforms_v, recorder_flags(hits)
    if (step, start, waveforms_v.shape[1]) != (1, 0, window.samples) or shifts.any():
        covers = (waveforms_v.shape[1] - start - shifts) / (window.samples * step)
        if (is_cut := (covers > 1) | (start + shifts > 0)).any():  # the model will not see all of these records
            flags = np.where(is_cut & (flags == ""), faults(waveforms_v), flags)
        too_short = _are_cut_off(hits.waveforms_v, covers, needs.least_cover)
        if not have_ended:
            _check_length(hits, needs, start, step, too_short)
        waveforms_v = _fitted(waveforms_v, start, shifts, step, window.samples)
        if isinstance(window, ModelWindow) and too_short.any():
            unrecorded = np.arange(window.samples) >= np.maximum(covers * window.samples, 1)[:, None]
            waveforms_v = np.where(too_short[:, None] & unrecorded, np.nan, waveforms_v)
    rate_hz, pretrigger = window.sample_rate_hz, window.pretrigger_samples
    return replace(hits, waveforms_v=waveforms_v, sample_rate_hz=rate_hz, pretrigger_samples=pretrigger, flags=flags)


def judge_fitted(model: Model, fitted: Hits) -> Verdicts:
    """`model.judge` for hits that `fit_hits` has already fitted. Flagged and cut-off hits are unknown."""
    too_short = np.isnan(fitted.waveforms_v[:, -1]) & np.isfinite(fitted.waveforms_v[:, 0])
    problems = np.where(too_short, TOO_SHORT, "" if fitted.flags is None else fitted.flags)
    return overruled(model.judge(fitted.waveforms_v), problems)


def common_window(parts: Sequence[Hits]) -> Window:
    """One window for hits recorded in several: the lowest rate, and a length that nine hits in ten have in full."""
    windows = [part.window for part in parts]
    rate_hz = min(window.sample_rate_hz for window in windows)
    stated = all(window.pretrigger_samples is not None for window in windows)
    before = np.array([(window.pretrigger_samples or 0) if stated else 0 for window in windows])
    after = np.array([window.samples for window in windows]) - before
    scales = rate_hz / np.array([window.sample_rate_hz for window in windows])
    counts = [len(part) for part in parts]
    lead, tail = (round(np.quantile(np.repeat(span * scales, counts), 0.1, method="lower")) for span in (before, after))
    return Window(rate_hz, max(1, lead + tail), lead if stated else None)


# What a model says about its input.


def input_contract(hits: Hits, band_hz: Sequence[float]) -> ModelInput:
    """The "input" part of `model.json` for a model that is trained on these hits and looks at this band."""
    window = hits.fitted_to if isinstance(hits, FittedHits) and hits.fitted_to else window_of_training(hits)
    return {
        "sample_rate_hz": hits.sample_rate_hz,
        "samples": hits.window.samples,
        "pretrigger_samples": hits.pretrigger_samples,
        "onset_samples": window.onset_samples,
        "onset_range_samples": list(window.onset_range_samples) if window.onset_range_samples else None,
        "recorded_duration_s": window.recorded_duration_s,
        "recorded_rate_hz": window.recorded_rate_hz,
        "band_hz": [float(band_hz[0]), float(band_hz[1])],
    }


def window_of_training(hits: Hits) -> ModelWindow:
    """The window of a model that is trained on these hits as they are."""
    window = ModelWindow(**vars(hits.window))
    found, is_clear = _onsets_above_noise(hits.waveforms_v)
    if not is_clear.any():
        return replace(window, onset_samples=hits.pretrigger_samples or 0, onset_range_samples=(0, window.samples))
    # With no stated trigger, the range must hold every hit, or `predict` would move one that training did not.
    shares = (0, 1) if hits.pretrigger_samples is None else (0.05, 0.95)
    earliest, latest = np.quantile(found[is_clear], shares).round().tolist()
    return replace(window, onset_samples=int(np.median(found[is_clear])), onset_range_samples=(earliest, latest))


@lru_cache(maxsize=8)
def model_window(model: Model) -> ModelWindow:
    """The window that `fit_hits` and the readers need for an acoustic model. Raises InputError if it is damaged."""
    contract = model.document["input"]
    rate_hz, samples = float(contract["sample_rate_hz"]), contract["samples"]

    onset, onset_range = contract.get("onset_samples"), contract.get("onset_range_samples")
    duration_s, recorded_rate_hz = contract.get("recorded_duration_s"), contract.get("recorded_rate_hz")
    for name, values, count, most in (
        ("onset_samples", [onset or 0], 1, samples),
        ("onset_range_samples", onset_range or [0, 0], 2, math.inf),
        ("band_hz", contract["band_hz"], 2, rate_hz),
        ("recorded_duration_s", [duration_s or 0], 1, math.inf),
        ("recorded_rate_hz", [recorded_rate_hz or 0], 1, math.inf),
    ):
        if len(values) != count or not all(isinstance(v, int | float) and 0 <= v <= most for v in values):
            raise InputError(f'the model is damaged: its "{name}" is out of range; copy or train it again')
    is_of_first_release = "onset_range_samples" not in contract
    if is_of_first_release and onset is not None and contract["pretrigger_samples"] is None:
        spread = _UNSTATED_ONSET_SPREAD * samples
        onset_range = [max(onset - spread, 0), onset + spread]
    return ModelWindow(
        rate_hz,
        samples,
        contract["pretrigger_samples"],
        onset_samples=onset,
        onset_range_samples=(onset_range[0], onset_range[1]) if onset_range else None,
        recorded_duration_s=duration_s,
        recorded_rate_hz=recorded_rate_hz,
        least_sample_rate_hz=min(rate_hz, recorded_rate_hz or rate_hz, contract["band_hz"][1] / USABLE_SHARE_OF_RATE),
        least_cover=_least_cover(model),
    )


def _least_cover(model: Model) -> float:
    """How much of a ringing hit a model needs, found by cutting its check vectors short until a verdict changes.

    Models differ widely: one that tells pencil angles apart fails without the last twentieth of a hit.
    """
    if "checks" not in model.document:  # it has not been saved
        return ModelWindow.least_cover
    whole_v = np.array(model.document["checks"]["inputs"], dtype=np.float32)
    labels, samples = model.predict(whole_v), whole_v.shape[1]
    for enough, shorter in pairwise(_COVERS_WHILE_RINGING):
        if (model.predict(_span(whole_v[:, : math.ceil(shorter * samples)], 0, samples, 0)) != labels).any():
            return enough
    return _COVERS_WHILE_RINGING[-1]


def arming_window(model: Model, sample_rates_hz: Sequence[float], max_samples: int) -> Window:
    """The window to arm a board with, so that `fit_hits` can turn its hits into the model's.

    This is the model's own window if the board can capture it, and otherwise the same stretch of time at the nearest
    rate that holds the model's band. A model that states no pre-trigger gets the trigger where its hits started.

    Args:
        model: An acoustic model.
        sample_rates_hz: The rates that the board offers.
        max_samples: The longest record that the board can capture.

    Raises:
        InputError: The board has no window that will do.
    """
    needs = model_window(model)
    lead = needs.onset_samples if needs.pretrigger_samples is None else needs.pretrigger_samples
    lead = needs.samples // 4 if lead is None else lead
    # A faster recording loses nothing, so it comes before a slower one.
    slowest_full_hz = needs.sample_rate_hz * (1 - _SAME_RATE)
    for rate_hz in sorted(sample_rates_hz, key=lambda hz: (hz < slowest_full_hz, abs(hz - needs.sample_rate_hz))):
        scale = rate_hz / needs.sample_rate_hz
        samples = max(round(needs.samples * scale), 1)
        if samples <= max_samples and not _is_too_slow(rate_hz, needs):
            return Window(float(rate_hz), samples, min(round(lead * scale), samples - 1))
    rates = ", ".join(f"{rate_hz / 1e6:g}" for rate_hz in sample_rates_hz)
    raise InputError(
        f"the board cannot capture the model's {needs}; "
        f"it takes up to {max_samples:,} samples at {rates} MS/s. Train the model again with `cracktone ae train` or "
        "`ae teach`, which choose a window that the reference board can capture"
    )


def cutting_window(window: Window) -> Window:
    """What to cut from a continuous recording for this window. Each hit's onset goes at the end of the pre-trigger."""
    return Window(window.sample_rate_hz, window.samples, _onset_position(window))


def _onset_position(window: Window) -> int | None:
    onset = window.onset_samples if isinstance(window, ModelWindow) else None
    return window.pretrigger_samples if onset is None else onset


# Finding where a hit starts.


def onsets(waveforms_v: Floats, baseline_v: float | None = None) -> Integers:
    """The sample at which each hit first passes a fifth of its peak. The baseline defaults to each hit's mean."""
    swings_v = _swings(waveforms_v, baseline_v)
    first: Integers = (swings_v > _ONSET_SHARE_OF_PEAK * swings_v.max(axis=1, keepdims=True)).argmax(axis=1)
    return first


def typical_onset(waveforms_v: Floats) -> int:
    """The median of the hits' `onsets`, in samples, or 0 if no hit has one."""
    starts = range(0, len(waveforms_v), _ROWS_AT_ONCE)
    found = np.concatenate([onsets(waveforms_v[start : start + _ROWS_AT_ONCE]) for start in starts])
    found = found[found > 0]  # a silent or non-finite hit has none
    return int(np.median(found)) if len(found) else 0


def _onsets_above_noise(waveforms_v: Floats) -> tuple[Integers, Flags]:
    """As `onsets`, but the noise before a faint hit is passed over. Also says which hits rise out of their noise."""
    found, is_clear = np.zeros(len(waveforms_v), dtype=np.intp), np.zeros(len(waveforms_v), dtype=bool)
    for start in range(0, len(waveforms_v), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        swings_v = _swings(waveforms_v[rows])
        thresholds_v = np.maximum(_ONSET_SHARE_OF_PEAK * swings_v.max(axis=1), _noise_peaks(swings_v))
        over = swings_v > thresholds_v[:, None]
        found[rows], is_clear[rows] = over.argmax(axis=1), over.any(axis=1)
    return found, is_clear


def _swings(waveforms_v: Floats, baseline_v: float | None = None) -> Floats:
    with np.errstate(all="ignore"):
        swings_v: Floats = abs(
            waveforms_v - (waveforms_v.mean(axis=1, keepdims=True) if baseline_v is None else baseline_v)
        )
    return swings_v


def _noise_peaks(swings_v: Floats) -> Floats:
    """The level that each record's noise stays under, from the RMS of the record's quietest block."""
    count, samples = swings_v.shape
    block = min(max(samples // _NOISE_BLOCKS, _LEAST_NOISE_BLOCK_SAMPLES), samples)
    blocks_v = swings_v[:, : samples // block * block].reshape(count, samples // block, block)
    with np.errstate(all="ignore"):
        rms_v = np.sqrt(np.einsum("hbs,hbs->hb", blocks_v, blocks_v, dtype=np.float64).min(axis=1) / block)
    return np.asarray(_ONSET_IN_NOISE_RMS * rms_v)


# Placing the window in each record.


def _placement(hits: Hits, window: ModelWindow, step: float) -> tuple[float, Integers]:
    """Where the window starts in every record, and how much later it starts in each one; in recorded samples."""
    unmoved = np.zeros(len(hits), dtype=np.intp)
    if hits.pretrigger_samples is not None and window.pretrigger_samples is not None:
        return hits.pretrigger_samples - window.pretrigger_samples * step, unmoved
    wanted = _onset_position(window)
    if wanted is None:  # a plain window that says nothing of where hits start
        wanted, earliest, latest = window.samples // 4, 0.0, window.samples / 2
        if _lasts(hits, window.samples / window.sample_rate_hz, step):
            return 0.0, unmoved
        start = 0.0
    else:
        start = 0.0 if hits.pretrigger_samples is None else hits.pretrigger_samples - wanted * step
        durations_s = (window.samples / window.sample_rate_hz, window.recorded_duration_s)
        is_like_training = any(_lasts(hits, duration_s, step) for duration_s in durations_s if duration_s)
        earliest, latest = wanted, wanted
        if window.onset_range_samples and (is_like_training or hits.pretrigger_samples is not None):
            earliest, latest = window.onset_range_samples
    found, is_clear = _onsets_above_noise(hits.waveforms_v)
    positions, tolerance = (found - start) / step, _ONSET_TOLERANCE * window.samples
    if hits.pretrigger_samples is not None:  # What came long before a stated trigger belongs to an earlier hit.
        is_clear &= positions >= 0
    is_misplaced = is_clear & ((positions < earliest - tolerance) | (positions > latest + tolerance))
    return start, np.where(is_misplaced, np.rint((positions - wanted) * step), 0).astype(np.intp)


def _lasts(hits: Hits, duration_s: float, step: float) -> bool:
    return bool(abs(hits.waveforms_v.shape[1] - duration_s * hits.sample_rate_hz) <= max(1, step))


def _are_cut_off(waveforms_v: Floats, covers: Floats, least_cover: float) -> Flags:
    """Which records stop too early. `covers` is the share of the window that each record reaches."""
    cut_off: Flags = covers < least_cover
    if cut_off.any():
        swings_v = _swings(waveforms_v[cut_off])
        ends_v = swings_v[:, -max(1, swings_v.shape[1] // 10) :].max(axis=1)
        rings_on = ends_v > _DIED_AWAY_SHARE_OF_PEAK * swings_v.max(axis=1)
        # A faint hit ends in noise that is more than a tenth of its peak.
        noise_v = _noise_peaks(swings_v)
        rings_on &= (ends_v > noise_v) | (swings_v.max(axis=1) <= noise_v)
        cut_off[cut_off] = rings_on | (covers[cut_off] < _LEAST_COVER)
    return cut_off


def _origin(hits: Hits) -> str:
    return "the hits" if hits.origins is None or not len(hits) else str(hits.origins[0])


def _is_too_slow(rate_hz: float, window: ModelWindow) -> bool:
    return rate_hz < (window.least_sample_rate_hz or window.sample_rate_hz) * (1 - _SAME_RATE)


def _check_rate(hits: Hits, window: ModelWindow) -> None:
    if _is_too_slow(hits.sample_rate_hz, window):
        least_rate_hz = window.least_sample_rate_hz or window.sample_rate_hz
        raise InputError(
            f"{_origin(hits)}: its sample rate of {hertz(hits.sample_rate_hz, 6)} is too low for the model's band, "
            f"which needs {hertz(least_rate_hz, 4)} or more. Record faster, or train a model at this rate"
        )


def _check_length(hits: Hits, window: ModelWindow, start: float, step: float, too_short: Flags) -> None:
    """Refuse records that are too short for any hit, but not those in which a hit merely starts late."""
    recorded = hits.waveforms_v.shape[1]
    if len(hits) and too_short.all() and recorded - start < window.least_cover * window.samples * step:
        raise InputError(
            f"{_origin(hits)}: too short; once aligned, its {recorded:,} samples end after "
            f"{(recorded - start) / hits.sample_rate_hz * 1e6:.4g} µs, "
            f"where {window.samples:,} samples at {hertz(window.sample_rate_hz, 6)} "
            f"({window.samples / window.sample_rate_hz * 1e6:.4g} µs) are needed"
        )


# Cutting and resampling, with numpy alone, as the base install has no scipy.


def _fitted(waveforms_v: Floats, start: float, shifts: Integers, step: float, samples: int) -> Floats:
    """`samples` values of each hit, `step` recorded samples apart, from `start` plus the hit's own shift."""
    with np.errstate(all="ignore"):
        if step == 1:
            return _spans(waveforms_v, round(start) + shifts, samples, 0)
        reach = math.ceil(_FILTER_LOBES * max(1, step))
        first = math.floor(start)
        spans_v = _spans(waveforms_v, first + shifts, math.ceil(samples * step) + 2, reach)
        fitted_v = np.empty((len(spans_v), samples), spans_v.dtype)
        block = max(1, min(_BLOCK_SAMPLES, int(_MAX_WEIGHTS / (_BLOCK_SAMPLES * step + 2 * reach))))
        for done in range(0, samples, block):
            position = start - first + done * step
            weights = _weights(round(position % 1, 9), step, min(block, samples - done), reach, spans_v.dtype.char)
            fitted_v[:, done : done + block] = spans_v[:, int(position) : int(position) + len(weights)] @ weights
        _keep_faults(spans_v[:, reach:-reach], fitted_v)
    return fitted_v


def _spans(waveforms_v: Floats, firsts: Integers, length: int, margin: int) -> Floats:
    """`length` samples of each hit from its own first sample, with `margin` more on either side."""
    spans_v = np.empty((len(waveforms_v), length + 2 * margin), np.result_type(waveforms_v, np.float32))
    distinct = np.unique(firsts).tolist()
    for first in distinct:
        rows = firsts == first if len(distinct) > 1 else slice(None)
        spans_v[rows] = _span(waveforms_v[rows], first, length, margin)
    return spans_v


def _span(waveforms_v: Floats, first: int, length: int, margin: int) -> Floats:
    recorded = waveforms_v.shape[1]
    before, after = max(0, -first), max(0, first + length - recorded)
    if before > 1 or after > 3 or (not margin and before + after):
        baseline_v = np.median(waveforms_v, axis=1, keepdims=True)
        padding = [np.broadcast_to(baseline_v, (len(baseline_v), count)) for count in (before, after)]
        waveforms_v, first = np.hstack([padding[0], waveforms_v, padding[1]]), first + before
    low, high = first - margin, first + length + margin
    inside_v = waveforms_v[:, max(0, low) : high]
    if inside_v.shape[1] == high - low:
        return inside_v
    # The filter reaches past the ends of the record. A point reflection keeps level and slope there.
    missing = (max(0, -low), high - low - max(0, -low) - inside_v.shape[1])
    return np.pad(inside_v, ((0, 0), missing), mode="reflect", reflect_type="odd")


@lru_cache(maxsize=16)
def _weights(phase: float, step: float, count: int, reach: int, dtype: str) -> Floats:
    """A Kaiser-windowed sinc that cuts off at the lower of the two Nyquist frequencies: (inputs, count)."""
    positions = reach + phase + step * np.arange(count)
    distances = np.arange(int(positions[-1]) + reach + 1)[:, None] - positions
    taper = np.i0(_KAISER_BETA * np.sqrt(np.clip(1 - (distances / reach) ** 2, 0, None))) * (abs(distances) < reach)
    weights = np.sinc(distances / max(1, step)) * taper
    normalised: Floats = (weights / weights.sum(axis=0)).astype(dtype)
    return normalised


def _keep_faults(recorded_v: Floats, fitted_v: Floats) -> None:
    """Keep clipped hits clipped and silent hits silent. The filter would round off a flat top, and add noise."""
    codes = fault_codes(np.ascontiguousarray(recorded_v))
    fitted_v[codes == NOT_FINITE] = np.nan
    for row in np.flatnonzero((codes != GOOD) & (codes != NOT_FINITE)):
        low_v, middle_v, high_v = np.quantile(recorded_v[row], [0, 0.5, 1])
        np.clip(fitted_v[row], (low_v + middle_v) / 2, (middle_v + high_v) / 2, out=fitted_v[row])
