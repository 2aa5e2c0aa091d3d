"""The picture that `inspect --plot` draws."""

from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.errors import InputError
from cracktone_edge.files import replacing
from cracktone_edge.microwave.sweeps import Sweeps
from cracktone_edge.readers.summary import Summary

_FORMATS = ("png", "svg", "pdf")


def write_plot(path: Path, summary: Summary, name: str) -> None:
    picture_format = path.suffix.lower().removeprefix(".")
    if picture_format not in _FORMATS:
        raise InputError(f"{path}: end the picture's name in .png, .svg or .pdf")
    with rc_context({"text.parse_math": False}), np.errstate(all="ignore"), replacing(path) as file:
        figure = _sweeps_figure(summary.sweeps) if summary.sweeps else _hits_figure(summary.hits)
        shown, count = sum(map(len, summary.sweeps or summary.hits)), summary.count
        figure.suptitle(name + (f": the first {shown} of {count:,} {summary.kind}" if shown < count else ""))
        figure.savefig(file, format=picture_format, dpi=120)


def _sweeps_figure(parts: list[Sweeps]) -> Figure:
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    opacity = 1.0 if sum(map(len, parts)) < 10 else 0.4
    colours: dict[str, str] = {}
    examples = {}
    for sweeps in parts:
        labels = [""] * len(sweeps) if sweeps.labels is None else sweeps.labels.tolist()
        for label, levels_db in zip(labels, sweeps.levels_db, strict=True):
            colour = colours.setdefault(label, f"C{len(colours)}")
            style = ".-" if len(levels_db) < 10 else "-"
            [examples[label]] = axes.plot(
                sweeps.frequencies_hz / 1e9, levels_db, style, c=colour, lw=0.8, alpha=opacity
            )
    if any(examples) and len(examples) <= 10:
        axes.legend(list(examples.values()), list(examples))
    axes.set(xlabel="Frequency, GHz", ylabel="Level, dB")
    axes.grid(alpha=0.3)
    return figure


def _hits_figure(parts: list[Hits]) -> Figure:
    rows = [(hits, row) for hits in parts for row in range(len(hits))]
    figure = Figure(figsize=(10, 1.2 + 1.4 * len(rows)), layout="constrained")
    grid = figure.subplots(len(rows), 2, squeeze=False, width_ratios=[2, 1])
    for (wave, spectrum), (hits, row) in zip(grid, rows, strict=True):
        volts = hits.waveforms_v[row]
        wave.plot((np.arange(len(volts)) - (hits.pretrigger_samples or 0)) / hits.sample_rate_hz * 1e6, volts, lw=0.6)
        wave.set_ylabel("V" if hits.channels is None else f"Channel {hits.channels[row]}, V")
        amplitudes_v = abs(np.fft.rfft(volts - volts.mean())) * 2 / len(volts)
        frequencies_khz = np.fft.rfftfreq(len(volts), 1e3 / hits.sample_rate_hz)
        spectrum.plot(frequencies_khz[1:], 20 * np.log10(amplitudes_v[1:] / 1e-6), lw=0.6)
        spectrum.set_ylabel("dB re 1 µV")
    grid[-1][0].set_xlabel("Time, µs")
    grid[-1][1].set_xlabel("Frequency, kHz")
    return figure
