"""The model card: what an acoustic model has learned, how well, and what it must not be taken for."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cracktone_edge.model import UNKNOWN, ModelDocument
from cracktone_host.page import Page, new_figure

_MARKERS = "os^Dv<>P*X"


def card_of(document: ModelDocument) -> str:
    quality, classes = document["quality"], document["classes"]
    page = Page(f"Acoustic-emission model: {', '.join(classes)}")
    (page.caution if quality["weak"] else page.text)(quality["summary"])
    for sentence in quality["capability"]:
        page.text(sentence)

    page.heading("Sources")
    page.table(*class_table(document))
    page.figure(
        overview_figure(document),
        "Top left: each source's median spectrum, shaded from the 10th to the 90th percentile. Top right: training "
        "hits in the model's own space, where the sources look further apart than new hits will. "
        "Below: each source's most typical hit.",
    )
    if "confusion" in quality:
        page.heading("Verdicts on held-out hits")
        rows = ([name, *counts] for name, counts in zip(classes, quality["confusion"], strict=True))
        page.table(["True source", *classes, UNKNOWN], rows)
    else:
        page.text("To name a cluster, run: cracktone ae name MODEL cluster-1=NAME")

    page.heading("Limits")
    for sentence in quality["limits"]:
        page.caution(sentence)
    return page.html()


def class_table(document: ModelDocument) -> tuple[list[str], list[list[str]]]:
    """A header, and a row for each class and for the training hits that are unknown."""
    quality, portraits = document["quality"], document["portraits"]
    peaks = [
        f"{portraits['frequencies_khz'][np.argmax(portrait['spectrum_db'][1])]:.0f}" if portrait else ""
        for portrait in portraits["classes"]
    ]
    columns = {"Source": document["classes"], "Hits": list(map(str, quality["class_hits"])), "Peak (kHz)": peaks}
    figures = {"Stability": quality.get("class_stability"), "Held-out recall": quality.get("class_recall")}
    columns |= {title: [f"{value:.2f}" for value in values] for title, values in figures.items() if values}
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return list(columns), [*rows, [UNKNOWN, str(quality["unknown_hits"]), *[""] * (len(columns) - 2)]]


def overview_figure(document: ModelDocument) -> Figure:
    portraits, classes = document["portraits"], document["classes"]
    rows = (len(classes) + 1) // 2
    figure = new_figure(9, 3.6 + 1.3 * rows)
    grid = figure.add_gridspec(1 + rows, 2, height_ratios=[3] + [1] * rows)
    spectra = figure.add_subplot(grid[0, 0], xlabel="Frequency (kHz)", ylabel="Level (dB re peak)", title="Spectra")
    duration_us = document["input"]["samples"] / document["input"]["sample_rate_hz"] * 1e6
    for index, (name, portrait) in enumerate(zip(classes, portraits["classes"], strict=True)):
        if portrait:
            low_db, median_db, high_db = portrait["spectrum_db"]
            spectra.fill_between(portraits["frequencies_khz"], low_db, high_db, color=f"C{index}", alpha=0.2, lw=0)
            spectra.plot(portraits["frequencies_khz"], median_db, color=f"C{index}", lw=1.2)
            waveform = figure.add_subplot(grid[1 + index // 2, index % 2], yticks=[], ylim=(-1100, 1100))
            times_us = np.linspace(0, duration_us, len(portrait["waveform"]))
            waveform.plot(times_us, portrait["waveform"], color=f"C{index}", lw=0.8)
            waveform.set_title(name, loc="left", fontsize="medium")
            waveform.set_xlabel("Time (µs)" if index >= len(classes) - 2 else "")
    _draw_map(figure.add_subplot(grid[0, 1], xticks=[], yticks=[], title="Map of the hits"), document)
    if document["provenance"].get("simulated"):
        figure.suptitle("Simulated hits")
    return figure


def _draw_map(axes: Axes, document: ModelDocument) -> None:
    (x, y), owners = np.array(document["portraits"]["map"]).T, np.array(document["portraits"]["map_classes"])
    names = list(document["classes"])
    marks = [
        axes.scatter(x[owners == index], y[owners == index], 14, f"C{index}", marker=_MARKERS[index % 10], lw=0)
        for index in range(len(names))
    ]
    if (owners < 0).any():
        marks.append(axes.scatter(x[owners < 0], y[owners < 0], 14, "black", marker="x", lw=0.8))
        names.append(UNKNOWN)
    axes.legend(marks, names, fontsize="small", ncols=1 + len(names) // 9)
