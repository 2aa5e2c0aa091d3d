"""The report's pictures, as shapes for the template to draw in SVG: the Pi has no plotting library."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cracktone_edge.arrays import Floats
from cracktone_edge.model import UNKNOWN
from cracktone_edge.records import Indication
from cracktone_edge.records.readings import SLOT_S
from cracktone_edge.report.outcome import Section
from cracktone_edge.units import hertz

_MARGIN_READINGS = 20
_MAX_READINGS = 200
_MAX_POINTS = 1024
_MAX_BARS = 60
_COLOURS = ("#b3261e", "#0b57a4", "#1b7a43", "#7b3fa0", "#8a5a00", "#00777a", "#c2418c")
_DASHES = ("", "5 2", "2 2", "7 2 2 2", "1 3")
_SOUND_FILL, _UNKNOWN_FILL, _INDICATION_FILL = "#cfd6dc", "url(#hatch)", "#ffe2b8"


class Line(NamedTuple):
    path: str
    colour: str
    dashes: str
    name: str


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    fill: str


@dataclass
class Chart:
    """Shapes are in a plot area of `width` by `height`, with its origin at the top left."""

    x_name: str
    y_name: str
    x_range: tuple[float, float]
    y_range: tuple[float, float]
    width: int = 290
    height: int = 100
    lines: list[Line] = field(default_factory=list)
    boxes: list[Box] = field(default_factory=list)
    fills: dict[str, str] = field(default_factory=dict)

    def x_ticks(self) -> list[tuple[float, str]]:
        return [(round(self._x(tick), 1), f"{tick:g}") for tick in _ticks(*self.x_range, self.width // 45)]

    def y_ticks(self) -> list[tuple[float, str]]:
        return [(round(self._y(tick), 1), f"{tick:g}") for tick in _ticks(*self.y_range, 4)]

    def add_line(self, xs: Floats, ys: Floats, name: str = "") -> None:
        steps, pen = [], "M"
        for x, y in zip(xs.tolist(), ys.tolist(), strict=True):
            if math.isfinite(y):
                steps.append(f"{pen}{self._x(x):.1f} {self._y(y):.1f}")
            pen = "L" if math.isfinite(y) else "M"
        style = len(self.lines)
        self.lines.append(
            Line("".join(steps), _COLOURS[(style + 1) % len(_COLOURS)], _DASHES[style % len(_DASHES)], name)
        )

    def add_box(self, xs: tuple[float, float], ys: tuple[float, float], fill: str) -> None:
        left, right, bottom, top = self._x(xs[0]), self._x(xs[1]), self._y(ys[0]), self._y(ys[1])
        self.boxes.append(Box(round(left, 1), round(top, 1), round(right - left, 1), round(bottom - top, 1), fill))

    def _x(self, value: float) -> float:
        return (value - self.x_range[0]) / (self.x_range[1] - self.x_range[0]) * self.width

    def _y(self, value: float) -> float:
        return (self.y_range[1] - value) / (self.y_range[1] - self.y_range[0]) * self.height


def of_indication(section: Section, indication: Indication) -> list[Chart]:
    return [_strip(section, indication)] if section.kind == "microwave" else _hit(section, indication)


def timeline(section: Section) -> Chart | None:
    """Verdicts against time, with the runs laid end to end."""
    if not section.tallies:
        return None
    starts_s: dict[int, float] = {}
    end_s = 0.0
    for run in section.inspected:
        starts_s[run.id] = end_s
        end_s += float(section.readings_around(run.last, 0, 0).times_s[0])
    bar_s = SLOT_S * max(1, math.ceil(end_s / SLOT_S / _MAX_BARS))
    bars: dict[int, Counter[str]] = {}
    for tally in section.tallies:
        bars.setdefault(int((starts_s[tally.run] + tally.time_s) // bar_s), Counter())[tally.label] += tally.readings
    unit, unit_s = ("s", 1) if end_s < 300 else ("min", 60) if end_s < 18_000 else ("h", 3600)
    bar = bar_s / unit_s
    tallest = max(counts.total() for counts in bars.values())
    x_range = (0, max(max(bars) + 1, 6) * bar)
    chart = Chart(f"Time spent recording, {unit}", f"{section.noun}s in {bar_s} s", x_range, (0, tallest * 1.05), 640)
    findings = sorted(section.counts.keys() - section.sound_classes - {UNKNOWN})
    fills = {label: _COLOURS[position % len(_COLOURS)] for position, label in enumerate(findings)}
    fills |= {UNKNOWN: _UNKNOWN_FILL} | {str(label): _SOUND_FILL for label in section.sound_classes}
    chart.fills = {label: fill for label, fill in fills.items() if section.counts[label]}
    for position, counts in bars.items():
        below = 0
        for label, fill in chart.fills.items():
            if counts[label]:
                chart.add_box(((position + 0.05) * bar, (position + 0.95) * bar), (below, below + counts[label]), fill)
                below += counts[label]
    return chart


def _strip(section: Section, indication: Indication) -> Chart:
    length = min(indication.last - indication.first, _MAX_READINGS)
    readings = section.readings_around(indication.first, _MARGIN_READINGS, length + _MARGIN_READINGS)
    numbers = (readings.ids - indication.first).astype(float)
    x_range = (numbers[0] - 0.5, numbers[-1] + 0.5)
    chart = Chart("Readings from the start of the indication", "Level, dB", x_range, _range(readings.levels_db))
    chart.add_box((-0.5, min(indication.last - indication.first + 0.5, x_range[1])), chart.y_range, _INDICATION_FILL)
    for tone_hz, levels_db in zip(readings.run.input["tones_hz"], readings.levels_db.T, strict=True):
        chart.add_line(numbers, levels_db, hertz(tone_hz))
    return chart


def _hit(section: Section, indication: Indication) -> list[Chart]:
    readings = section.readings_around(indication.peak or indication.last, 0, 0)
    samples_v, settings = readings.inputs[0], readings.run.settings
    times_us = (np.arange(len(samples_v)) - (settings["pretrigger_samples"] or 0)) / settings["sample_rate_hz"] * 1e6
    waveform = Chart("Time, µs", "Signal at the ADC, V", _range(times_us, 0), _range(samples_v))
    waveform.add_line(*_thinned(times_us, samples_v))

    magnitudes = np.abs(np.fft.rfft(samples_v - samples_v.mean()))
    frequencies_khz = np.fft.rfftfreq(len(samples_v), 1e3 / settings["sample_rate_hz"])
    band_hz = readings.run.input.get("band_hz") or (0, math.inf)
    shown = frequencies_khz <= band_hz[1] * 1.25e-3
    spectrum = Chart("Frequency, kHz", "Magnitude", _range(frequencies_khz[shown], 0), (0, 1.05))
    spectrum.add_line(*_thinned(frequencies_khz[shown], magnitudes[shown] / (magnitudes.max() or 1)))
    return [waveform, spectrum]


def _thinned(xs: Floats, ys: Floats) -> tuple[Floats, Floats]:
    """Thin a long trace by keeping the largest point in each short stretch."""
    step = math.ceil(len(ys) / _MAX_POINTS)
    starts = np.arange(len(ys) // step) * step
    kept = starts + np.abs(ys[: len(starts) * step]).reshape(-1, step).argmax(axis=1)
    return xs[kept], ys[kept]


def _range(values: Floats, padding: float = 0.08) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    margin = (high - low) * padding if high > low else 1.0
    return low - margin, high + margin


def _ticks(low: float, high: float, most: int) -> Sequence[float]:
    decade = 10 ** math.floor(math.log10((high - low) / most))
    step = next(decade * factor for factor in (1, 2, 5, 10) if (high - low) / (decade * factor) <= most)
    return [count * step for count in range(math.ceil(low / step), math.floor(high / step) + 1)]
