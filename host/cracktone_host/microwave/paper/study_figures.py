"""The figures of a microwave study."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from cracktone_edge.arrays import Floats, Texts
from cracktone_edge.model import UNKNOWN, build_model
from cracktone_host.microwave.paper.classifiers import SVM
from cracktone_host.microwave.paper.experiments import DEFAULT, Contender
from cracktone_host.microwave.paper.rankings import RANKINGS, RELIEFF
from cracktone_host.microwave.paper.recipe import fitted_svm
from cracktone_host.microwave.paper.results import TITLES, Results
from cracktone_host.microwave.training_set import TrainingSet, tone_columns
from cracktone_host.page import new_figure

_MAP_PIXELS = 220
# Folds that all score alike would otherwise have no density to draw.
_MIN_KAPPA_BANDWIDTH = 0.01


def _colours(data: TrainingSet) -> list[str]:
    """The sound label has the first."""
    order = sorted(range(len(data.classes)), key=lambda target: target != data.sound)
    return [f"C{order.index(target)}" for target in range(len(data.classes))]


def _legend(figure: Figure, names: list[str], colours: list[str]) -> None:
    handles = [Patch(color=colour) for colour in colours]
    figure.legend(handles, names, loc="outside upper center", ncols=min(len(names), 5), frameon=False)


def sweeps(results: Results) -> Figure:
    data, window = results.data, results.final.ranked.window
    figure = new_figure(8, 3.6)
    whole, close = figure.subplots(1, 2, sharey=True)
    frequencies_ghz = data.frequencies_hz / 1e9
    for target, colour in enumerate(_colours(data)):
        levels_db = data.levels_db[data.targets == target]
        low_db, high_db = np.percentile(levels_db, [5, 95], axis=0)
        for axes, part in ((whole, slice(None)), (close, window)):
            axes.fill_between(frequencies_ghz[part], low_db[part], high_db[part], color=colour, alpha=0.25, linewidth=0)
            axes.plot(frequencies_ghz[part], levels_db[:, part].mean(axis=0), color=colour, linewidth=1.2)
            axes.set_xlabel("Frequency, GHz")
    whole.axvspan(*frequencies_ghz[window][[0, -1]], color="0.92", zorder=0)
    whole.set_ylabel("Level, dB")
    _legend(figure, list(data.classes), _colours(data))
    return figure


def weights(results: Results) -> Figure:
    ranked, frequencies_ghz = results.final.ranked, results.data.frequencies_hz / 1e9
    figure = new_figure(8, 4.6)
    units = {"information-gain": ", bits", "chi-squared": ", as Cramér's V"}
    for axes, (name, title) in zip(figure.subplots(2, 2, sharex=True).flat, RANKINGS.items(), strict=True):
        top = ranked.top(name, results.tone_counts[0])
        axes.plot(frequencies_ghz[ranked.window], ranked.weights[name], ".-", markersize=4, linewidth=1)
        axes.plot(frequencies_ghz[top], ranked.weights[name][top - ranked.window.start], "o", color="C3", markersize=5)
        axes.set_title(title + units.get(name, ""), fontsize=10)
    figure.supxlabel("Frequency, GHz", fontsize=10)
    return figure


def _panels(results: Results, height_in: float) -> tuple[Figure, dict[int, Axes]]:
    figure = new_figure(8, height_in)
    row = figure.subplots(1, len(results.tone_counts), sharex=True, sharey=True, squeeze=False)[0]
    for axes, count in zip(row, results.tone_counts, strict=True):
        axes.set_title(f"{count} tones", fontsize=10)
    return figure, dict(zip(results.tone_counts, row, strict=True))


def accuracy_spread(results: Results) -> Figure:
    figure, panels = _panels(results, 3)
    for count, axes in panels.items():
        compared = results.compared(count)
        for place, entry in enumerate(compared.values()):
            accuracies = entry.over_folds("accuracy")
            heights = place + np.linspace(-0.25, 0.25, len(accuracies))
            axes.plot(accuracies, heights, "o", color=f"C{place}", markersize=4, alpha=0.7)
            axes.vlines(accuracies.mean(), place - 0.38, place + 0.38, color="black")
        axes.set_yticks(range(len(compared)), list(compared))
        axes.set(xlabel="Accuracy", ylim=(len(compared) - 0.5, -0.5))
    low, high = axes.get_xlim()
    axes.set_xlim(low, min(high, 1 + 0.04 * (1 - low)))
    return figure


def kappa_densities(results: Results) -> Figure:
    figure, panels = _panels(results, 3.4)
    lowest = min(e.over_folds("kappa").min(initial=1) for count in panels for e in results.compared(count).values())
    kappas = np.linspace(lowest - 0.1, 1, 400)
    for count, axes in panels.items():
        for place, entry in enumerate(results.compared(count).values()):
            if len(values := entry.over_folds("kappa")):
                width = max(1.06 * values.std() * len(values) ** -0.2, _MIN_KAPPA_BANDWIDTH)
                bumps = np.exp(-0.5 * np.square((kappas - values[:, None]) / width)) / (width * np.sqrt(2 * np.pi))
                # Wider lines behind, so that equal densities all show.
                axes.plot(kappas, bumps.mean(axis=0), color=f"C{place}", linewidth=3.4 - 0.6 * place)
        axes.set_xlabel("Kappa")
    figure.axes[0].set_ylabel("Density")
    names = list(results.compared(results.tone_counts[-1]))
    _legend(figure, names, [f"C{place}" for place in range(len(names))])
    return figure


def boundaries(results: Results) -> Figure:
    data, (known, held) = results.data, results.quarter
    tones = np.sort(results.final.ranked.top(RELIEFF, 2))
    svm = fitted_svm(data.at(tones).take(known), results.entries[Contender(RELIEFF, 2, SVM)].setting)
    maps = {"The paper: ReliefF and SVM": (tones, svm.predict)}
    if document := results.final.default_documents.get(2):
        columns = tone_columns(data.frequencies_hz, document["input"]["tones_hz"])
        maps[TITLES[DEFAULT]] = (columns, build_model(document).predict)
    figure = new_figure(4 * len(maps), 4.2)
    names, colours = [*data.classes, UNKNOWN], [*_colours(data), "0.75"]
    for axes, (title, (columns, predict)) in zip(
        figure.subplots(1, len(maps), squeeze=False)[0], maps.items(), strict=True
    ):
        _draw_regions(axes, data.at(columns).take(held), predict, dict(zip(names, colours, strict=True)))
        axes.set_title(title, fontsize=10)
    _legend(figure, names, colours)
    return figure


def _draw_regions(axes: Axes, shown: TrainingSet, predict: Callable[[Floats], Texts], colours: dict[str, str]) -> None:
    margin_db = 0.1 * np.ptp(shown.levels_db, axis=0) + 0.1
    x_db, y_db = np.linspace(shown.levels_db.min(0) - margin_db, shown.levels_db.max(0) + margin_db, _MAP_PIXELS).T
    labels, pixels = np.unique(predict(np.dstack(np.meshgrid(x_db, y_db)).reshape(-1, 2)), return_inverse=True)
    image = to_rgba_array([colours[label] for label in labels], 0.3)[pixels.reshape(_MAP_PIXELS, _MAP_PIXELS)]
    axes.imshow(image, origin="lower", extent=(x_db[0], x_db[-1], y_db[0], y_db[-1]), aspect="auto")
    dots = [colours[shown.classes[target]] for target in shown.targets]
    axes.scatter(shown.levels_db[:, 0], shown.levels_db[:, 1], c=dots, s=18, edgecolors="white", linewidths=0.4)
    x_ghz, y_ghz = shown.frequencies_hz / 1e9
    axes.set(xlabel=f"{x_ghz:.6g} GHz, dB", ylabel=f"{y_ghz:.6g} GHz, dB")
