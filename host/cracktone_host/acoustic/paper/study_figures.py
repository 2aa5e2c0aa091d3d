"""The figures of an AE study."""

import math
from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cracktone_edge.acoustic import paper_features
from cracktone_host.acoustic.paper.frameworks import DEFAULT
from cracktone_host.acoustic.paper.results import Results
from cracktone_host.acoustic.paper.selection import Selection, numbers
from cracktone_host.page import new_figure

_SPECTRUM_POWER_SHOWN = 0.999


def _ari_lines(lines: Mapping[str, Sequence[float]], positions: Sequence[float], joined: bool = True) -> Axes:
    axes = new_figure().subplots()
    drawn = []
    for (name, values), marker in zip(lines.items(), cycle("osD^v<>PX*h")):
        style = {"color": "black", "linewidth": 2.5, "zorder": 3} if name == DEFAULT else {"linewidth": 1.2}
        (line,) = axes.plot(positions, values, marker=marker, linestyle="-" if joined else "")
        line.set(**style)
        drawn.append(line)
    axes.set(ylabel="ARI", ylim=(min(-0.05, *(min(values) - 0.05 for values in lines.values())), 1.05))
    axes.grid(alpha=0.3)
    axes.legend(drawn, list(lines), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return axes


def _figure_of(axes: Axes) -> Figure:
    figure = axes.get_figure()
    assert isinstance(figure, Figure)
    return figure


def _name_ticks(axes: Axes, labels: Sequence[str]) -> None:
    crowded = sum(map(len, labels)) > 36
    axes.set_xticks(range(len(labels)), labels, rotation=40 * crowded, ha="right" if crowded else "center")
    axes.set_xlim(-0.5, len(labels) - 0.5)


def ari_by_label(results: Results) -> Figure:
    reference, others = results.selection.reference, results.selection.others
    lines = {name: list(by_label.values()) for name, by_label in results.ari.items()}
    if values := numbers([reference, *others]):
        differences = [value - values[0] for value in values[1:]]
        axes = _ari_lines(lines, differences)
        quantity = "angle, degrees" if results.selection.as_in_paper else "label"
        axes.set(xlabel=f"Difference in {quantity}", xticks=differences)
    else:
        axes = _ari_lines(lines, range(len(others)), joined=False)
        for place, line in enumerate(axes.lines):  # side by side, or equal scores would hide each other
            line.set_xdata(np.arange(len(others)) + 0.6 * (place / (len(lines) - 1) - 0.5))
        _name_ticks(axes, others)
    return _figure_of(axes)


def ari_by_count(results: Results) -> Figure:
    by_count = {name: counts for name, by_label in results.nested("signals").items() for counts in by_label.values()}
    axes = _ari_lines({name: list(counts.values()) for name, counts in by_count.items()}, list(by_count[DEFAULT]))
    axes.set_xlabel("Hits of each label")
    return _figure_of(axes)


def mean_waveforms(selection: Selection) -> Figure:
    hits, count = selection.hits, len(selection.rows_of)
    columns = min(count, 2 if count == 4 else 3)
    lines = math.ceil(count / columns)
    figure = new_figure(8, 0.8 + 1.7 * lines)
    panels = figure.subplots(lines, columns, sharex=True, sharey=True, squeeze=False).ravel()
    times_us = (np.arange(hits.window.samples) - (hits.pretrigger_samples or 0)) * 1e6 / hits.sample_rate_hz
    for axes, (label, rows) in zip(panels, selection.rows_of.items(), strict=False):
        mean_v, spread_v = hits.waveforms_v[rows].mean(axis=0), hits.waveforms_v[rows].std(axis=0)
        axes.fill_between(times_us, mean_v - spread_v, mean_v + spread_v, alpha=0.35, linewidth=0)
        axes.plot(times_us, mean_v, linewidth=0.8)
        axes.set_title(label, fontsize=10)
    for axes in panels[count:]:
        axes.set_visible(False)
    figure.supxlabel("Time, µs", fontsize=10)
    figure.supylabel("V", fontsize=10)
    return figure


def mean_spectra(selection: Selection) -> Figure:
    hits = selection.hits
    frequencies_khz = np.fft.rfftfreq(hits.window.samples, 1e3 / hits.sample_rate_hz)[1:]
    spectra_mv = np.array(
        [np.abs(np.fft.rfft(hits.waveforms_v[rows]))[:, 1:].mean(axis=0) for rows in selection.rows_of.values()]
    ) * (2e3 / hits.window.samples)
    power = np.square(spectra_mv).sum(axis=0).cumsum()
    shown = slice(np.searchsorted(power, _SPECTRUM_POWER_SHOWN * power[-1]) + 2)
    axes = new_figure().subplots()
    axes.set_prop_cycle(color=colormaps["turbo"](np.linspace(0.05, 0.95, len(spectra_mv))))
    lines = axes.plot(frequencies_khz[shown], spectra_mv[:, shown].T, linewidth=1.2)
    axes.set(xlabel="Frequency, kHz", ylabel="Magnitude, mV", xlim=(0, None), ylim=(0, None))
    axes.legend(lines, list(selection.rows_of), frameon=False, ncols=math.ceil(len(lines) / 12))
    return _figure_of(axes)


def amplitudes_and_rise_times(selection: Selection) -> Figure:
    hits = selection.hits
    features = paper_features.extract(hits.waveforms_v, hits.sample_rate_hz, ["positive-peak", "rise-time"])
    figure = new_figure(8, 3)
    for axes, values, name in zip(figure.subplots(1, 2), features.T, ["Amplitude, V", "Rise time, µs"], strict=True):
        for place, rows in enumerate(selection.rows_of.values()):
            known = values[rows][np.isfinite(values[rows])]
            if len(known):
                axes.errorbar(place, known.mean(), known.std(), fmt="o", color="C0", capsize=4)
        axes.set_ylabel(name)
        _name_ticks(axes, list(selection.rows_of))
    return figure


def ari_by_subset_size(results: Results) -> Figure:
    figure = new_figure(8, 3.4)
    panels = figure.subplots(1, len(results.best_subsets), sharey=True, squeeze=False)[0]
    for axes, (name, by_label) in zip(panels, results.nested("subsets").items(), strict=True):
        (scores,) = by_label.values()
        sizes = np.array([len(subset.split()) for subset in scores])
        scatter = np.random.default_rng(0).uniform(-0.3, 0.3, len(sizes))
        axes.plot(sizes + scatter, list(scores.values()), ".", markersize=3, alpha=0.4)
        axes.plot(np.unique(sizes), [best["ari"] for best in results.best_subsets[name]], "o-")
        axes.set(title=name, xlabel="Features in the subset", xticks=np.unique(sizes))
    panels[0].set_ylabel("ARI")
    return figure


def ari_table(rows: Mapping[str, Sequence[float]], columns: Sequence[str]) -> Figure:
    """A table of ARI in which a higher figure has a darker cell."""
    axes = new_figure(max(6, 1.4 + 0.95 * len(columns)), 0.8 + 0.36 * len(rows)).subplots()
    table = np.array(list(rows.values()))
    axes.imshow(table, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), ari in np.ndenumerate(table):
        axes.text(column, row, f"{ari:.3f}", ha="center", va="center", color="white" if ari > 0.6 else "black")
    axes.set_xticks(range(len(columns)), columns, fontsize=8 if len(columns) > 4 else None)
    axes.set_yticks(range(len(rows)), list(rows))
    axes.xaxis.tick_top()
    return _figure_of(axes)
