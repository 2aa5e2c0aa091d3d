"""The HTML pages of the two AE studies, with labels and without, and their figures."""

import math
from collections.abc import Mapping, Sequence
from itertools import cycle
from statistics import fmean
from typing import cast

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cracktone_edge.acoustic import paper_features
from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.arrays import Floats
from cracktone_edge.units import hertz
from cracktone_host.acoustic.paper.reproducibility import SPLITS, UnlabelledStudy
from cracktone_host.acoustic.paper.selection import Selection, numbers
from cracktone_host.acoustic.paper.study import CLUSTERINGS, DEFAULT, Study
from cracktone_host.page import Page, new_figure

_SPECTRUM_POWER_SHOWN = 0.999
_BANDS = 40
_POWER_SHOWN = 0.995


def labelled_page(study: Study) -> str:
    """A study of labelled hits as one self-contained HTML page."""
    sheet = Page("Acoustic-emission study" + (" of simulated hits" if study.simulated else ""))
    hits, reference = study.selection.hits, study.selection.reference
    counts = ", ".join(f"{label} ({len(rows)})" for label, rows in study.selection.rows_of.items())
    sheet.text(
        f"{len(hits)} hits of {hits.window.samples} samples at {hertz(hits.sample_rate_hz)}, labelled {counts}. "
        "Each framework clusters them without their labels, as in Muir et al., “Quantitative Benchmarking of Acoustic "
        "Emission Machine Learning Frameworks for Damage Mechanism Identification”. The adjusted Rand index (ARI) is 1 "
        "where clusters match the labels and about 0 by chance. “default” is the method of cracktone ae train."
    )
    if study.notes:
        sheet.text(" ".join(study.notes))
    sheet.caution(
        "A cluster is not a damage mechanism, and pencil breaks do not validate one. Where each label was recorded in "
        "a run of its own, whatever else changed between the runs is mixed in with the label."
    )

    sheet.heading("Ranking")
    sheet.text(
        f"Under each label is the ARI when its hits and those of {reference} are split into two clusters. "
        "“All pairs” is the mean over every pair of labels. “All at once” makes one cluster for each label."
    )
    sheet.table(*study.ranking_table())
    sheet.figure(_ari_by_label(study), f"Discriminating power: ARI against {reference}.")

    sheet.heading("The hits")
    sheet.figure(_mean_waveforms(study.selection), "Each label's mean waveform, ± one standard deviation.")
    sheet.figure(_mean_spectra(study.selection), "Each label's mean magnitude spectrum.")
    sheet.figure(
        _amplitudes_and_rise_times(study.selection),
        "Mean positive peak, and time to it from the first sample above a tenth of it, ± one standard deviation.",
    )

    _, label, _ = next(iter(study.scores["signals"]))
    sheet.heading("Number of signals")
    sheet.figure(
        _ari_by_count(study),
        f"{label} against {reference}. Where a line has not levelled off, record more hits.",
    )

    if study.best_subsets:
        _subsets(sheet, study)

    means = {
        name: [fmean(by_clustering[algorithm].values()) for algorithm in CLUSTERINGS]
        for name, by_clustering in study.nested("crossed").items()
    }
    sheet.heading("Feature sets and clustering algorithms")
    sheet.figure(
        _ari_table(means, list(CLUSTERINGS)),
        f"Mean ARI against {reference}. Each feature set keeps its own framework's scaling.",
    )

    sheet.heading("With true crossing counts")
    sheet.text(
        "The paper's analysis counted one zero crossing in every stretch, so its “average”, “rise” and “reverberation” "
        "frequencies are inverse durations. The ranking uses those. With the crossings counted, as its text says:"
    )
    rows = [
        [name, *(f"{ari:.3f}" for ari in (*by_label.values(), fmean(by_label.values())))]
        for name, by_label in study.nested("true_crossings").items()
    ]
    sheet.table(["Framework", *study.selection.others, "Mean"], rows)
    return sheet.html()


def _subsets(sheet: Page, study: Study) -> None:
    sheet.heading("Feature subsets")
    sheet.text(
        f"Every subset of the features, on {study.selection.others[0]} against {study.selection.reference}. "
        "The best of thousands is picked with the labels in hand, so expect a lower ARI from it on other hits. "
        "The paper chose base-best and frequency-best this way, on 22 against 20 degrees."
    )
    sheet.figure(_ari_by_subset_size(study), "Each dot is a subset; the line joins the best of each size.")
    rows = [
        [name, len(best["features"]), f"{best['ari']:.3f}", ", ".join(best["features"])]
        for name, by_size in study.best_subsets.items()
        for best in by_size[:4]
    ]
    sheet.table(["Framework", "Size", "ARI", "Best subset"], rows)


def _ari_lines(lines: Mapping[str, Sequence[float]], positions: Sequence[float], joined: bool = True) -> Axes:
    axes = new_figure().subplots()
    for (name, values), marker in zip(lines.items(), cycle("osD^v<>PX*h")):
        style = {"color": "black", "linewidth": 2.5, "zorder": 3} if name == DEFAULT else {"linewidth": 1.2}
        axes.plot(positions, values, marker=marker, linestyle="-" if joined else "")[0].set(**style)
    axes.set(ylabel="ARI", ylim=(min(-0.05, *(min(values) - 0.05 for values in lines.values())), 1.05))
    axes.grid(alpha=0.3)
    axes.legend(axes.lines, list(lines), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return axes


def _name_ticks(axes: Axes, labels: Sequence[str]) -> None:
    crowded = sum(map(len, labels)) > 36
    axes.set_xticks(range(len(labels)), labels, rotation=40 * crowded, ha="right" if crowded else "center")
    axes.set_xlim(-0.5, len(labels) - 0.5)


def _ari_by_label(study: Study) -> Figure:
    reference, others = study.selection.reference, study.selection.others
    lines = {name: list(by_label.values()) for name, by_label in study.ari.items()}
    if values := numbers([reference, *others]):
        differences = [value - values[0] for value in values[1:]]
        axes = _ari_lines(lines, differences)
        quantity = "angle, degrees" if study.selection.as_in_paper else "label"
        axes.set(xlabel=f"Difference in {quantity}", xticks=differences)
    else:
        axes = _ari_lines(lines, range(len(others)), joined=False)
        for place, line in enumerate(axes.lines):  # side by side, or equal scores would hide each other
            line.set_xdata(np.arange(len(others)) + 0.6 * (place / (len(lines) - 1) - 0.5))
        _name_ticks(axes, others)
    return cast(Figure, axes.figure)


def _ari_by_count(study: Study) -> Figure:
    by_count = {name: counts for name, by_label in study.nested("signals").items() for counts in by_label.values()}
    axes = _ari_lines({name: list(counts.values()) for name, counts in by_count.items()}, list(by_count[DEFAULT]))
    axes.set_xlabel("Hits of each label")
    return cast(Figure, axes.figure)


def _mean_waveforms(selection: Selection) -> Figure:
    hits, count = selection.hits, len(selection.rows_of)
    figure, panels = _panels(list(selection.rows_of), min(count, 2 if count == 4 else 3))
    times_us = (np.arange(hits.window.samples) - (hits.pretrigger_samples or 0)) * 1e6 / hits.sample_rate_hz
    for axes, rows in zip(panels, selection.rows_of.values(), strict=True):
        mean_v, spread_v = hits.waveforms_v[rows].mean(axis=0), hits.waveforms_v[rows].std(axis=0)
        axes.fill_between(times_us, mean_v - spread_v, mean_v + spread_v, alpha=0.35, linewidth=0)
        axes.plot(times_us, mean_v, linewidth=0.8)
    figure.supxlabel("Time, µs", fontsize=10)
    figure.supylabel("V", fontsize=10)
    return figure


def _mean_spectra(selection: Selection) -> Figure:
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
    return cast(Figure, axes.figure)


def _amplitudes_and_rise_times(selection: Selection) -> Figure:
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


def _ari_by_subset_size(study: Study) -> Figure:
    figure = new_figure(8, 3.4)
    panels = figure.subplots(1, len(study.best_subsets), sharey=True, squeeze=False)[0]
    for axes, (name, by_label) in zip(panels, study.nested("subsets").items(), strict=True):
        (scores,) = by_label.values()
        sizes = np.array([len(subset.split()) for subset in scores])
        scatter = np.random.default_rng(0).uniform(-0.3, 0.3, len(sizes))
        axes.plot(sizes + scatter, list(scores.values()), ".", markersize=3, alpha=0.4)
        axes.plot(np.unique(sizes), [best["ari"] for best in study.best_subsets[name]], "o-")
        axes.set(title=name, xlabel="Features in the subset", xticks=np.unique(sizes))
    panels[0].set_ylabel("ARI")
    return figure


def _ari_table(rows: Mapping[str, Sequence[float]], columns: Sequence[str]) -> Figure:
    """A table of ARI in which a higher figure has a darker cell."""
    axes = new_figure(max(6, 1.4 + 0.95 * len(columns)), 0.8 + 0.36 * len(rows)).subplots()
    table = np.array(list(rows.values()))
    axes.imshow(table, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), ari in np.ndenumerate(table):
        axes.text(column, row, f"{ari:.3f}", ha="center", va="center", color="white" if ari > 0.6 else "black")
    axes.set_xticks(range(len(columns)), columns, fontsize=8 if len(columns) > 4 else None)
    axes.set_yticks(range(len(rows)), list(rows))
    axes.xaxis.tick_top()
    return cast(Figure, axes.figure)


def unlabelled_page(study: UnlabelledStudy) -> str:
    """A study without labels as one self-contained HTML page."""
    hits = study.hits
    sheet = Page("Acoustic-emission study without labels" + (", of simulated hits" if study.simulated else ""))
    sheet.text(
        f"{len(hits):,} hits of {hits.window.samples:,} samples at {hertz(hits.sample_rate_hz)}. Each framework "
        f"sorts them into {study.clusters} clusters. With no labels there is no right answer to score against, so this "
        "page asks whether a framework finds the same clusters twice, and whether the frameworks agree. Both are "
        "measured by the adjusted Rand index (ARI), which is 1 for the same clusters and about 0 by chance. “default” "
        "is the method of cracktone ae train. The others are from Muir et al., “Quantitative Benchmarking of Acoustic "
        "Emission Machine Learning Frameworks for Damage Mechanism Identification”."
    )
    sheet.text(f"Left to choose the number of clusters, the default method reports: {study.families_summary}")
    if study.notes:
        sheet.text(" ".join(study.notes))
    sheet.caution(
        "k-means cuts even one blob of points the same way each time, so reproducibility alone does not show that "
        "families of hits exist. Compare each figure with the one for a single blob, and look for gaps in the "
        "pictures of the clusters. "
        "A cluster is not a damage mechanism: confirm what a source is by other means."
    )

    sheet.heading("Reproducibility")
    sheet.text(
        f"The hits are split into two random halves, {SPLITS} times. A model is trained on each half, and both models "
        "then sort all of the hits. Reproducibility is the mean ARI between the two, and “Lowest” is the worst split. "
        "“One blob” is the same test on random points that have the spread of the framework's features and no families "
        "at all; the default method works on waveforms, so it has no such figure. “Agreement” is the mean ARI with the "
        "other frameworks. Where the largest cluster holds nearly every hit, the framework has only set outliers aside."
    )
    sheet.table(*study.ranking_table())
    sheet.figure(_reproducibility(study), "ARI between the models of two halves. Each dot is one split.")

    names = [row["framework"] for row in study.ranking]
    sheet.heading("Agreement between the frameworks")
    sheet.text(
        "Frameworks that use different features and still agree are evidence of real families. base-best and "
        "frequency-best take their features from base and frequency, so agreement among those four says less."
    )
    table = {name: [study.agreement[name][other] for other in names] for name in names}
    sheet.figure(_ari_table(table, names), "ARI between each pair of frameworks, trained on all of the hits.")

    sheet.heading("The clusters")
    centres_khz, shares = _band_shares(hits)
    sheet.figure(
        _maps(study, names, shares),
        "Each dot is a hit, placed by the first two principal components of the square roots of its band powers. The "
        "dots are the same in every panel, and the colours are that framework's clusters. Families show as separate "
        "clouds. This view favours methods that use band powers, as the default does. A framework that sorts by "
        "duration or strength may have valid clusters that overlap here.",
    )
    sheet.figure(_spectra(study, names, centres_khz, shares), "Each cluster's mean spectrum, and its number of hits.")
    return sheet.html()


def _reproducibility(study: UnlabelledStudy) -> Figure:
    figure = new_figure(8, 1.2 + 0.34 * len(study.ranking))
    axes = figure.subplots()
    for place, row in enumerate(study.ranking):
        scores = study.trials[row["framework"]].halves_ari
        (bar,) = axes.barh(place, row["reproducibility"], height=0.6, color="#bcd7ee")
        (dots,) = axes.plot(scores, [place] * len(scores), "o", color="C0", markersize=4)
        blob_ari = row["one_blob_reproducibility"]
        (cross,) = axes.plot(math.nan if blob_ari is None else blob_ari, place, "x", color="C3", markersize=9, mew=2)
    axes.set_yticks(range(len(study.ranking)), [row["framework"] for row in study.ranking])
    axes.invert_yaxis()
    axes.set(xlabel="ARI", xlim=(min(-0.02, *(row["lowest_reproducibility"] - 0.02 for row in study.ranking)), 1.02))
    figure.legend([bar, dots, cross], ["Mean", "One split", "One blob"], loc="outside upper center", ncols=3)
    return figure


def _band_shares(hits: Hits) -> tuple[Floats, Floats]:
    """The centres of equal bands that span the signal, and the share of each hit's power in each."""
    powers = np.abs(np.fft.rfft(hits.waveforms_v))[:, 1:] ** 2
    powers /= powers.sum(axis=1, keepdims=True)
    bins = int(np.searchsorted(powers.mean(axis=0).cumsum(), _POWER_SHOWN))
    bins = min(max(bins + 1, _BANDS), powers.shape[1])
    width = max(bins // _BANDS, 1)
    bands = bins // width
    shares = powers[:, : bands * width].reshape(len(hits), bands, width).sum(axis=2)
    centres_khz = (np.arange(bands) * width + (width + 1) / 2) * hits.sample_rate_hz / hits.window.samples / 1e3
    return centres_khz, shares


def _panels(names: list[str], columns: int = 4) -> tuple[Figure, list[Axes]]:
    lines = math.ceil(len(names) / columns)
    figure = new_figure(9, 0.5 + 2.3 * lines)
    panels = figure.subplots(lines, columns, sharex=True, sharey=True, squeeze=False).ravel().tolist()
    for axes, name in zip(panels, names, strict=False):
        axes.set_title(name, fontsize=10)
    for axes in panels[len(names) :]:
        axes.set_visible(False)
    return figure, panels[: len(names)]


def _maps(study: UnlabelledStudy, names: list[str], shares: Floats) -> Figure:
    roots = np.sqrt(shares) - np.sqrt(shares).mean(axis=0)
    points = roots @ np.linalg.svd(roots, full_matrices=False)[2][:2].T
    figure, panels = _panels(names)
    size = float(np.clip(3000 / len(points), 2, 14))
    for axes, name in zip(panels, names, strict=True):
        colours = [f"C{cluster}" for cluster in study.trials[name].assigned.tolist()]
        axes.scatter(points[:, 0], points[:, -1], c=colours, s=size, alpha=0.6, linewidths=0)
        axes.set(xticks=[], yticks=[])
    return figure


def _spectra(study: UnlabelledStudy, names: list[str], centres_khz: Floats, shares: Floats) -> Figure:
    figure, panels = _panels(names)
    for axes, name in zip(panels, names, strict=True):
        assigned = study.trials[name].assigned
        for cluster in np.unique(assigned).tolist():
            members = assigned == cluster
            percents = 100 * shares[members].mean(axis=0)
            axes.plot(centres_khz, percents, f"C{cluster}", lw=1.2, label=f"{members.sum():,}")
        axes.legend(frameon=False, fontsize=8, handlelength=1, ncols=math.ceil(study.clusters / 6))
    figure.supxlabel("Frequency, kHz", fontsize=10)
    figure.supylabel("Share of the power in each band, %", fontsize=10)
    return figure
