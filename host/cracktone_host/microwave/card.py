"""What a model does, how well, and what it is valid for: as a page (the model card), and as text for a terminal."""

import textwrap
from itertools import compress

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from cracktone_edge.arrays import Floats, evenly
from cracktone_edge.microwave.model import MicrowaveModel, verdict_map
from cracktone_edge.model import UNKNOWN, Detection, ModelDocument, Quality
from cracktone_edge.units import tones
from cracktone_host.microwave.dataset import TrainingSet, tone_columns
from cracktone_host.microwave.pod import probability, trials
from cracktone_host.microwave.validation import HeldOut, percent
from cracktone_host.page import Page, new_figure

_SOUND_COLOUR = "#0072b2"
_OTHER_COLOURS = ("#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", *colormaps["tab20b"](range(20))[:, :3])
_UNKNOWN_COLOUR = "#b0b0b0"


def card(model: MicrowaveModel, data: TrainingSet, held_out: HeldOut | None) -> str:
    quality, provenance = model.document["quality"], model.document["provenance"]
    source = " Simulated data." if provenance.get("simulated") else ""
    page = Page(f"Microwave model {model.id}")
    (page.caution if quality["weak"] else page.text)(quality["summary"])
    if source:
        page.caution("Every figure here is from simulated sweeps. The model is not for a real probe.")
    for sentence in quality["capability"][1:]:
        page.text(sentence)
    page.heading("Valid for")
    for limit in quality["limits"]:
        page.text(limit)

    page.heading("Tones")
    page.text(f"{_tones_line(model.document)}.")
    page.figure(_sweeps_figure(model, data), f"Training sweeps. Dashed lines mark {tones(model.tones_hz)}.{source}")
    page.heading("Boundary")
    further = " The other tones are set to their levels on sound metal." if len(model.tones_hz) > 2 else ""
    if model.guard_tones_hz:
        further += " The guard then withholds a flaw's name wherever training saw no such flaw."
    caption = f"The shading is the model's verdict, and the dots are the training readings.{further}{source}"
    page.figure(_boundary_figure(model, data), caption)

    if held_out is not None and (validation := quality["validation"]):
        page.heading("Validation")
        page.text(
            f"{validation['rows']} sweeps were held out, a whole group at a time, in {validation['folds']} folds. "
            "Training was repeated without each fold, and chose these tones: "
            f"{'; '.join(map(tones, validation['fold_tones_hz']))}."
        )
        page.table(
            ["True label", *(f"Called {name}" for name in (*model.classes, UNKNOWN))],
            ([name, *counts] for name, counts in zip(model.classes, validation["confusion"], strict=True)),
        )
        page.table(*_tone_count_table(quality))
        if fit := quality["detection"]:
            page.heading("Probability of detection")
            page.figure(
                _detection_figure(fit, held_out),
                f'Each dot is a flaw held out of training. A verdict of "unknown" does not count as found.{source}',
            )
    page.heading("Training data")
    page.table(["Label", "Sweeps"], provenance["sweeps"].items())
    if provenance.get("data"):
        page.text(f"From {', '.join(map(str, provenance['data']))}.")
    return page.html()


def _colours(model: MicrowaveModel) -> dict[str, tuple[float, float, float]]:
    others = [name for name in model.classes if name != model.sound_class]
    colours = {name: to_rgb(_OTHER_COLOURS[place % len(_OTHER_COLOURS)]) for place, name in enumerate(others)}
    return dict.fromkeys(model.classes, to_rgb(_SOUND_COLOUR)) | colours | {UNKNOWN: to_rgb(_UNKNOWN_COLOUR)}


def _add_legend(figure: Figure, model: MicrowaveModel, names: tuple[str, ...]) -> None:
    colours = _colours(model)
    figure.legend([Patch(color=colours[name]) for name in names], names, loc="outside upper center", ncols=6)


def _sweeps_figure(model: MicrowaveModel, data: TrainingSet) -> Figure:
    figure, colours = new_figure(), _colours(model)
    axes = figure.subplots(subplot_kw={"xlabel": "Frequency, GHz", "ylabel": "Level, dB"})
    some = data.at_most(60 // len(data.classes)).at(evenly(len(data.frequencies_hz), 1200))
    for target, name in enumerate(model.classes):
        levels_db = some.levels_db[some.targets == target]
        axes.plot(some.frequencies_hz / 1e9, levels_db.T, color=colours[name], linewidth=0.6, alpha=0.6)
    for tone_hz in model.tones_hz:
        axes.axvline(tone_hz / 1e9, color="black", linestyle="--", linewidth=1)
    _add_legend(figure, model, model.classes)
    return figure


def _boundary_figure(model: MicrowaveModel, data: TrainingSet) -> Figure:
    colours = _colours(model)
    some = data.at(tone_columns(data.frequencies_hz, model.tones_hz)).at_most(1000)
    room_db = np.maximum(np.ptp(some.levels_db, axis=0) * 0.1, 1)
    extent_db = np.array([some.levels_db.min(axis=0) - room_db, some.levels_db.max(axis=0) + room_db])
    verdicts = verdict_map(model, 400, extent_db)
    shown = list(model.tables.svm_tones[:2])
    some, extent_db = some.at(shown), extent_db[:, shown]
    figure = new_figure(8, 3 if verdicts is None else 6)
    axes = figure.subplots(subplot_kw={"xlabel": f"Level at {tones(model.svm_tones_hz[:1])}, dB"})
    if verdicts is None:
        labels = model.predict(np.linspace(extent_db[0], extent_db[1], 800))[None]
        heights: Floats = some.targets.astype(np.float64) + np.resize(np.linspace(-0.3, 0.3, 17), len(some))
        bottom, top = -0.5, len(model.classes) - 0.5
        axes.set_yticks(range(len(model.classes)), model.classes)
    else:
        labels, heights, (bottom, top) = verdicts.labels, some.levels_db[:, 1], extent_db[:, 1]
        axes.set_ylabel(f"Level at {tones(model.svm_tones_hz[1:2])}, dB")
    names, codes = np.unique(labels, return_inverse=True)
    shades = 0.7 + 0.3 * np.array([colours[name] for name in names])
    edges = (extent_db[0, 0], extent_db[1, 0], bottom, top)
    axes.imshow(shades[codes.reshape(labels.shape)], extent=edges, origin="lower", aspect="auto")
    axes.scatter(some.levels_db[:, 0], heights, s=6, c=[colours[model.classes[target]] for target in some.targets])
    _add_legend(figure, model, (*model.classes, UNKNOWN))
    return figure


def _detection_figure(fit: Detection, held_out: HeldOut) -> Figure:
    figure = new_figure()
    axes = figure.subplots(subplot_kw={"xlabel": "Depth, mm", "ylabel": "Share found", "ylim": (-0.04, 1.04)})
    axes.scatter(*trials(*held_out.flaw_hits()), s=10, color=_OTHER_COLOURS[0], alpha=0.6, label="one flaw")
    shallowest_mm, deepest_mm = fit["depth_range_mm"]
    depths_mm = np.linspace(shallowest_mm, deepest_mm, 200)
    axes.plot(depths_mm, probability(fit, depths_mm), color="black", label="fitted curve")
    axes.axhline(0.9, color=_UNKNOWN_COLOUR, linewidth=1)
    for depth_mm, name, style in ((fit["a90_mm"], "a90", ":"), (fit["a90_95_mm"], "a90/95", "--")):
        if depth_mm is not None:
            axes.axvline(depth_mm, color=_SOUND_COLOUR, linestyle=style, label=f"{name}: {depth_mm:g} mm")
    axes.legend(loc="center right")
    return figure


def _tone_count_table(quality: Quality) -> tuple[list[str], list[list[str]]]:
    """The header and rows of the held-out figures for each number of tones. Empty columns are left out."""
    rows = [["Tones", "Right", "Flaws called sound", "Flaws unknown", "Sound not called sound", "At"]]
    entries = [(str(len(entry["tones_hz"])), entry) for entry in quality.get("by_tone_count", [])]
    for name, entry in entries + ([("Guarded", quality["guarded"])] if "guarded" in quality else []):
        shares = (entry["balanced_accuracy"], entry["missed"], entry["flaws_unknown"], entry["false_calls"])
        rows.append([name, *map(percent, shares), tones(entry["tones_hz"])])
    shown = [cell != percent(None) for cell in rows[-1]]
    header, *rows = (list(compress(row, shown)) for row in rows)
    return header, rows


def _tones_line(document: ModelDocument) -> str:
    model = MicrowaveModel(document)
    guards = f"; guard tones: {tones(model.guard_tones_hz)}" if model.guard_tones_hz else ""
    return f"Tones: {tones(model.svm_tones_hz)}{guards}"


def printout(document: ModelDocument) -> str:
    quality = document["quality"]
    lines = [_tones_line(document)]
    lines += [textwrap.fill(sentence, 100) for sentence in dict.fromkeys([quality["summary"], *quality["capability"]])]
    header, rows = _tone_count_table(quality)
    if len(rows) > 1:
        widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
        lines += ["", *("  ".join(map(str.ljust, row, widths)).rstrip() for row in (header, *rows))]
    limits = [textwrap.fill(f"- {limit}", 100, subsequent_indent="  ") for limit in quality["limits"]]
    lines += ["", "Valid for", *limits]
    return "\n".join(lines)
