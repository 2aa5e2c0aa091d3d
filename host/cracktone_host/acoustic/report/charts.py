"""The report's figures. Each draws a bounded number of points, however many hits there are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from cracktone_edge.arrays import Flags, Floats, Integers, evenly
from cracktone_host.acoustic.report.labelling import Portrait
from cracktone_host.acoustic.report.load import Load

# Okabe and Ito's colours, which colour-blind readers can tell apart, then more for those who need more.
_COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#6a3d9a", "#8c510a", "#a6a600", "#b2182b", "#01665e", "#08306b"),
)
_MARKERS = "os^Dv<>P*hp"
_LOAD_COLOUR = "#333333"
_WIDTH_IN = 9.0
_DOTS_PER_INCH = 150
_LEGEND_CHARACTERS = 130
_LEGEND_STYLE = {"frameon": False, "fontsize": 9, "handletextpad": 0.3, "columnspacing": 1.2}
_SCATTER_CELLS = (260, 150)
_CURVE_STEPS = 600
_ENVELOPE_STEPS = 80
_DWELL_SAMPLES = 20_000
_LOG_SCALE_RATIO = 30
_MINOR_SHARE = 0.02


class Series(NamedTuple):
    """Hits that are drawn alike: a cluster, a channel, or those with no verdict."""

    name: str
    rows: Integers
    """Their rows in the table of hits, rising."""
    colour: str
    marker: str


def numbered_series(name: str, rows: Integers, number: int) -> Series:
    """A series with the colour and marker that belong to its number, counted from 0."""
    return Series(name, rows, _COLOURS[number % len(_COLOURS)], _MARKERS[number % len(_MARKERS)])


@dataclass(frozen=True)
class Timeline:
    """The times and the load that the hits are plotted against."""

    times_s: Floats | None
    """None where the files give no times, and the hits' order stands in for them."""
    load: Load | None
    plotted: Flags
    """The hits whose times and loads set the ends of the axes."""

    @property
    def progress(self) -> Floats:
        return np.arange(1.0, len(self.plotted) + 1) if self.times_s is None else self.times_s


def in_display_unit(load: Load) -> Load:
    """Large forces in kN, as labs quote them."""
    if load.unit != "N" or np.abs(load.history).max() < 2000:
        return load
    return replace(load, unit="kN", at_hits=load.at_hits / 1000, history=load.history / 1000)


def amplitude_figure(timeline: Timeline, series: Sequence[Series], amplitudes_db: Floats) -> Figure:
    """A point for each hit. Where points would cover each other, one of them, taken at random, stands for all."""
    size = float(np.clip(9 - 1.9 * np.log10(sum(len(part.rows) for part in series)), 1.6, 4.5))

    def draw(axes: Axes, x: Floats, _against_load: bool) -> None:
        rows = np.concatenate([part.rows for part in series])
        owners = np.repeat(np.arange(len(series)), [len(part.rows) for part in series])
        known = np.isfinite(x[rows]) & np.isfinite(amplitudes_db[rows])
        rows, owners = rows[known], owners[known]
        shown = _one_in_each_cell(x[rows], amplitudes_db[rows])
        rows, owners = rows[shown], owners[shown]
        for index in np.argsort(-np.bincount(owners, minlength=len(series))):  # the rarest on top
            part, own = series[index], rows[owners == index]
            own_size, edge = (size + 1.5, 0.8) if part.marker in "x*" else (size, 0)
            axes.plot(x[own], amplitudes_db[own], part.marker, color=part.colour, ms=own_size, mew=edge)

    return _against_time_and_load(timeline, series, "Amplitude (dB)", draw)


def rate_figure(timeline: Timeline, series: Sequence[Series]) -> Figure:
    """The stacked hit rate. Against load, it is the hits in each band of load divided by the time spent there."""
    rows = np.concatenate([part.rows for part in series])
    bins = int(np.clip(2 * np.sqrt(len(rows)), 10, 100))
    only_counts = timeline.load is not None and not timeline.load.is_known_between_hits

    def draw(axes: Axes, x: Floats, against_load: bool) -> None:
        known = x[rows][np.isfinite(x[rows])]
        if not len(known):
            return
        edges = _round_edges(known.min(), known.max(), bins)
        spent_s = np.diff(edges)
        if against_load and timeline.load:
            spent_s = np.ones(len(spent_s)) if only_counts else _time_at_load_s(timeline.load, edges)
        floor = np.zeros(len(spent_s))
        for part in series:
            counts = np.histogram(x[part.rows], len(spent_s), (edges[0], edges[-1]))[0]
            top = floor + np.divide(counts, spent_s, out=np.zeros(len(spent_s)), where=spent_s > 0)
            axes.stairs(top, edges, baseline=floor, fill=True, color=part.colour, lw=0)
            floor = top

    figure = _against_time_and_load(timeline, series, "Hit rate (1/s)", draw, from_zero=True, one_scale=not only_counts)
    if only_counts:
        figure.axes[1].set_title("Hits in each band", y=0.88, fontsize=9)
    return figure


def cumulative_figure(timeline: Timeline, series: Sequence[Series], weights: Floats | None, title: str) -> Figure:
    """The running total of `weights`, or of hits.

    Against load it follows the test, so a hold is a vertical line. Under a cyclic load it is the total up to each load.
    """
    weights_or_ones = np.ones(len(timeline.plotted)) if weights is None else np.nan_to_num(weights)
    totals = [np.cumsum(weights_or_ones[part.rows]) for part in series]
    all_rows = np.concatenate([part.rows for part in series])
    # A few stray hits with next to no energy are no reason for a logarithmic scale.
    ends = [total[-1] for total in totals if len(total) > _MINOR_SHARE * len(all_rows) and total[-1] > 0]
    highest = max(total[-1] for total in totals)
    is_logarithmic = weights is not None and bool(ends) and highest > _LOG_SCALE_RATIO * min(ends)

    def draw(axes: Axes, x: Floats, against_load: bool) -> None:
        if against_load and timeline.load and timeline.load.is_cyclic:
            edges = np.linspace(np.nanmin(x), np.nanmax(x), _CURVE_STEPS + 1)
            for part in series:
                sums = np.histogram(
                    x[part.rows], _CURVE_STEPS, (edges[0], edges[-1]), weights=weights_or_ones[part.rows]
                )[0]
                axes.plot(edges[1:], sums.cumsum(), color=part.colour, lw=1.5)
            return
        # Every curve passes through the same moments, so that all follow the load between a rare cluster's hits.
        known = np.sort(all_rows[np.isfinite(x[all_rows])])
        moments = known[_turning_points(x[known])]
        for part, total in zip(series, totals, strict=True):
            if not len(known):
                continue
            jumps = np.searchsorted(total, np.linspace(0, total[-1], _CURVE_STEPS)).clip(max=len(total) - 1)
            early = np.arange(min(len(total), _CURVE_STEPS // 10))
            rows = np.union1d(moments, part.rows[np.concatenate([jumps, early])])
            rows = rows[(rows >= part.rows[0]) & np.isfinite(x[rows])]
            y = total[np.searchsorted(part.rows, rows, side="right") - 1]
            if len(rows) and rows[0] == part.rows[0]:
                rows, y = np.r_[rows[0], rows], np.r_[0, y]
            axes.plot(x[rows], y, color=part.colour, lw=1.5, drawstyle="steps-post")

    figure = _against_time_and_load(timeline, series, title, draw, from_zero=not is_logarithmic, whole=weights is None)
    if is_logarithmic:
        figure.axes[0].set_yscale("log")
        figure.axes[0].set_ylim(max(min(ends) / 300, highest / 1e7), highest * 2)
        figure.axes[0].yaxis.set_minor_locator(NullLocator())
        _plain_log_labels(figure.axes[0])
    elif weights is not None:
        figure.axes[0].yaxis.set_major_formatter("{x:,.10g}")
    return figure


def amplitude_distribution_figure(series: Sequence[Series], amplitudes_db: Floats) -> Figure:
    """A stacked histogram, and beside it the number of hits at or above each amplitude."""
    figure, (histogram, exceedance) = _figure(series, columns=2, gap_in=1.05)
    values = [amplitudes_db[part.rows][np.isfinite(amplitudes_db[part.rows])] for part in series]
    pooled = np.concatenate(values)
    width_db = max(1 if len(pooled) > 1000 else 2, np.ceil(np.ptp(pooled) / 150))
    # Recorders give whole decibels, which must not fall on an edge.
    edges = np.arange(np.floor(pooled.min()) - 0.5, pooled.max() + width_db, width_db)
    floor = np.zeros(len(edges) - 1)
    for part, own in zip(series, values, strict=True):
        counts = np.histogram(own, len(floor), (edges[0], edges[-1]))[0]
        histogram.stairs(floor + counts, edges, baseline=floor, fill=True, color=part.colour, lw=0)
        floor = floor + counts
        above = counts[::-1].cumsum()[::-1]
        shown = (above > 0) & (counts.cumsum() > 0)
        exceedance.plot(edges[:-1][shown] + 0.5, above[shown], color=part.colour, marker=part.marker, ms=2.5)
    histogram.set(xlabel="Amplitude (dB)", ylabel=f"Hits in each {width_db:g} dB")
    histogram.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
    histogram.yaxis.set_major_formatter("{x:,.0f}")
    exceedance.set(xlabel="Amplitude (dB)", ylabel="Hits at or above it", yscale="log", xlim=histogram.get_xlim())
    exceedance.set_ylim(0.7, max(12, 1.5 * max(map(len, values))))
    exceedance.yaxis.set_minor_locator(NullLocator())
    _plain_log_labels(exceedance)
    return figure


def portrait_figure(portraits: Sequence[tuple[Series, Portrait]]) -> Figure:
    """A row for each cluster: its spectrum beside those of the others, then its typical hits."""
    columns = 1 + max(len(portrait.typical_hits) for _, portrait in portraits)
    height_in = 0.55 + 1.6 * len(portraits)
    figure = Figure(figsize=(_WIDTH_IN, height_in), dpi=_DOTS_PER_INCH)
    grid = figure.add_gridspec(len(portraits), columns, width_ratios=[1.5] + [1] * (columns - 1))
    grid.update(left=0.08, right=0.985, top=1 - 0.3 / height_in, bottom=0.55 / height_in, wspace=0.36, hspace=0.5)
    lowest_db = max(-60, min(np.percentile(portrait.spectrum_db[1], 5) for _, portrait in portraits) - 5)
    highest_db = max(portrait.spectrum_db[2].max() for _, portrait in portraits) + 2
    for row, (part, portrait) in enumerate(portraits):
        is_last = row == len(portraits) - 1
        axes = _styled(figure.add_subplot(grid[row, 0]))
        for _, other in portraits:
            axes.plot(other.frequencies_hz / 1e3, other.spectrum_db[1], color="#bbbbbb", lw=0.6)
        frequencies_khz, (low_db, median_db, high_db) = portrait.frequencies_hz / 1e3, portrait.spectrum_db
        axes.fill_between(frequencies_khz, low_db, high_db, color=part.colour, alpha=0.25, lw=0)
        axes.plot(frequencies_khz, median_db, color=part.colour, lw=1.3)
        axes.set(xlim=(0, frequencies_khz[-1]), ylim=(lowest_db, highest_db), ylabel="Power (dB)")
        axes.set_xlabel("Frequency (kHz)" if is_last else "")
        axes.set_title(_shortened(part.name), loc="left", y=1, fontsize=10, fontweight="bold")
        for column, hit in enumerate(portrait.typical_hits, 1):
            axes = _styled(figure.add_subplot(grid[row, column]))
            shown = _turning_points(hit.waveform_v)
            reach_mv = 1.08e3 * float(np.abs(hit.waveform_v).max()) or 1
            axes.plot(hit.times_us[shown], 1e3 * hit.waveform_v[shown], color=part.colour, lw=0.6)
            axes.set(xlim=hit.times_us[[0, -1]], ylim=(-reach_mv, reach_mv), xlabel="Time (µs)" if is_last else "")
            axes.set_title(f"Hit {hit.row + 1:,} (mV)", loc="left", y=1, fontsize=9)
            axes.locator_params(nbins=4)
    return figure


def _against_time_and_load(
    timeline: Timeline,
    series: Sequence[Series],
    title: str,
    draw: Callable[[Axes, Floats, bool], None],
    *,
    from_zero: bool = False,
    whole: bool = False,
    one_scale: bool = True,
) -> Figure:
    """One quantity against time, with the load's history over it, and beside that against load."""
    load = timeline.load
    has_history = load is not None and timeline.times_s is not None
    figure, panels = _figure(
        series, columns=2 if load else 1, gap_in=1.05 if one_scale else 1.35, load=load if has_history else None
    )
    over_time = panels[0]
    if load:
        if one_scale:
            panels[1].sharey(over_time)
            panels[1].tick_params(labelleft=False)
        draw(panels[1], load.at_hits, True)
        panels[1].set_xlabel(_shortened(load.title))
        panels[1].set_xlim(_padded(load.at_hits[timeline.plotted], load.history))
    draw(over_time, timeline.progress, False)
    over_time.set(xlabel="Hit, in the order read" if timeline.times_s is None else "Time (s)", ylabel=title)
    over_time.set_xlim(_padded(timeline.progress[timeline.plotted]))
    over_time.ticklabel_format(axis="x", style="plain", useOffset=False)
    if from_zero:
        over_time.set_ylim(bottom=0)
    if whole:
        over_time.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
        over_time.yaxis.set_major_formatter("{x:,.0f}")
    if load and has_history:
        twin = over_time.twinx()
        for shown in _envelope(load.history) if load.is_cyclic else [_turning_points(load.history)]:
            twin.plot(load.history_times_s[shown], load.history[shown], color=_LOAD_COLOUR, lw=1.1, ls="--")
        twin.set_ylim(_padded(load.history))
        twin.set_ylabel(_shortened(load.title), color=_LOAD_COLOUR, fontsize=9)
        twin.locator_params(axis="y", nbins=6)
        twin.tick_params(colors=_LOAD_COLOUR, labelsize=9)
    return figure


def _figure(
    series: Sequence[Series], columns: int, gap_in: float, load: Load | None = None
) -> tuple[Figure, list[Axes]]:
    """Panels under a legend. The margins are fixed, since working them out takes longer than drawing does."""
    handles: list[Artist] = [Line2D([], [], color=part.colour, marker=part.marker, ms=6, ls="") for part in series]
    names = [_shortened(part.name) for part in series]
    if load:
        handles.append(Line2D([], [], color=_LOAD_COLOUR, lw=1.1, ls="--"))
        names.append(_shortened(load.name))
    legend_columns = _LEGEND_CHARACTERS // (max(map(len, names)) + 7)
    legend_in = 0.22 + 0.2 * -(-len(names) // legend_columns)
    figure = Figure(figsize=(_WIDTH_IN, 2.85 + legend_in), dpi=_DOTS_PER_INCH)
    height_in, left_in, right_in = figure.get_figheight(), 1.0, 0.2
    width_in = (_WIDTH_IN - left_in - right_in - gap_in * (columns - 1)) / columns
    lefts = [(left_in + column * (width_in + gap_in)) / _WIDTH_IN for column in range(columns)]
    bottom, width, height = 0.5 / height_in, width_in / _WIDTH_IN, 2.35 / height_in
    panels = [_styled(figure.add_axes((left, bottom, width, height))) for left in lefts]
    figure.legend(handles, names, loc="upper center", ncols=legend_columns, **_LEGEND_STYLE)
    return figure, panels


def _styled(axes: Axes) -> Axes:
    axes.grid(color="#e6e6e6", lw=0.6)
    axes.set_axisbelow(True)
    axes.tick_params(labelsize=9)
    axes.locator_params(nbins=6)
    return axes


def _plain_log_labels(axes: Axes) -> None:
    """Label a log axis with plain numbers. matplotlib's own labels are formulas, which `page` turns off."""
    axes.yaxis.set_major_formatter(FuncFormatter(lambda y, _: f"{y:,.0f}" if y >= 1 else f"{y:g}"))


def _shortened(name: str) -> str:
    return name if len(name) <= 28 else f"{name[:27]}…"


def _padded(*values: Floats) -> tuple[float, float]:
    """Limits for an axis, which starts at zero unless the values lie far from it."""
    known = np.concatenate([part[np.isfinite(part)] for part in values])
    low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 1.0)
    margin = 0.03 * (high - low) or 0.5
    return (0 if 0 <= low < high / 2 else low - margin), high + margin


def _round_edges(low: float, high: float, bins: int) -> Floats:
    return np.asarray(MaxNLocator(bins, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high if high > low else low + 1))


def _time_at_load_s(load: Load, edges: Floats) -> Floats:
    """How long the load lay in each band, taking it to change steadily between the moments at which it is known."""
    steps = np.linspace(0, len(load.history) - 1, max(_DWELL_SAMPLES, len(load.history)))
    times_s, values = (np.interp(steps, np.arange(len(load.history)), y) for y in (load.history_times_s, load.history))
    middles = (values[1:] + values[:-1]) / 2
    spent_s = np.histogram(middles, len(edges) - 1, (edges[0], edges[-1]), weights=np.diff(times_s))[0]
    # A parametric input is known only from the first hit on, so most of the time in that hit's band is missing.
    first = int(np.clip(np.searchsorted(edges, values[0], side="right") - 1, 0, len(spent_s) - 1))
    spent_s[first] = max(spent_s[first], np.median(spent_s))
    return spent_s


def _one_in_each_cell(x: Floats, y: Floats) -> Integers:
    """The indices of one point, taken at random, from each occupied cell of a grid about as fine as a marker."""
    if not len(x):
        return np.arange(0)
    order = np.random.default_rng(0).permutation(len(x))
    column, row = (
        ((values - values.min()) / (np.ptp(values) or 1) * (cells - 1)).astype(np.intp)
        for values, cells in zip((x, y), _SCATTER_CELLS, strict=True)
    )
    chosen = np.full(_SCATTER_CELLS, -1)
    chosen[column[order], row[order]] = order
    return chosen[chosen >= 0]


def _turning_points(values: Floats) -> Integers:
    """The indices of the ends, and of the least and greatest value in each short stretch, so that no peak is lost."""
    length = len(values) // _CURVE_STEPS
    if length < 3:
        return np.arange(len(values))
    stretches = np.pad(values, (0, -len(values) % length), mode="edge").reshape(-1, length)
    starts = np.arange(len(stretches)) * length
    return np.unique(
        [*(starts + stretches.argmin(axis=1)), *(starts + stretches.argmax(axis=1)), *evenly(len(values), 2)]
    )


def _envelope(values: Floats) -> list[Integers]:
    """The indices of the least value in each stretch, and those of the greatest."""
    stretches = np.array_split(np.arange(len(values)), min(len(values), _ENVELOPE_STEPS))
    return [np.array([rows[pick(values[rows])] for rows in stretches]) for pick in (np.argmin, np.argmax)]
