"""The page of an AE study without labels, and its figures."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.arrays import Floats
from cracktone_host.acoustic.paper.reproducibility import SPLITS, UnlabelledStudy
from cracktone_host.acoustic.paper.study_figures import ari_table
from cracktone_host.page import Page, new_figure

_BANDS = 40
_POWER_SHOWN = 0.995
_PANEL_COLUMNS = 4


def page(study: UnlabelledStudy) -> str:
    """The study as one self-contained HTML page."""
    hits = study.hits
    sheet = Page("Acoustic-emission study without labels" + (", of simulated hits" if study.simulated else ""))
    sheet.text(
        f"{len(hits):,} hits of {hits.window.samples:,} samples at {hits.sample_rate_hz / 1e6:g} MHz. Each framework "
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
        "k-means cuts a single blob the same way every time, so reproducibility alone does not show that families "
        "exist. Compare each figure with the one for a single blob, and look for gaps in the pictures of the clusters. "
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
    sheet.figure(ari_table(table, names), "ARI between each pair of frameworks, trained on all of the hits.")

    sheet.heading("The clusters")
    centres_khz, shares = _band_shares(hits)
    sheet.figure(
        _maps(study, names, shares),
        "Each dot is a hit, placed by the first two principal components of the square roots of its band powers. The "
        "dots are the same in every panel, and the colours are that framework's clusters. Families show as separate "
        "clouds. This view favours methods that use band powers, as the default does. A framework that sorts by "
        "duration or strength may have sound clusters that overlap here.",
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


def _panels(names: list[str]) -> tuple[Figure, list[Axes]]:
    lines = math.ceil(len(names) / _PANEL_COLUMNS)
    figure = new_figure(9, 0.5 + 2.3 * lines)
    panels = figure.subplots(lines, _PANEL_COLUMNS, sharex=True, sharey=True, squeeze=False).ravel().tolist()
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
            axes.plot(
                centres_khz, 100 * shares[members].mean(axis=0), f"C{cluster}", lw=1.2, label=f"{members.sum():,}"
            )
        axes.legend(frameon=False, fontsize=8, handlelength=1, ncols=math.ceil(study.clusters / 6))
    figure.supxlabel("Frequency, kHz", fontsize=10)
    figure.supylabel("Share of the power in each band, %", fontsize=10)
    return figure
