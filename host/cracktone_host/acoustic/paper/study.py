"""`ae study`: the paper's benchmark on any labelled hits, with our default and any framework of the user's."""

import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np

from cracktone_edge.acoustic.hits import Hits, Window
from cracktone_edge.arrays import Floats, Integers
from cracktone_edge.files import write_files
from cracktone_edge.spreadsheet import csv_text
from cracktone_host.acoustic import clustering
from cracktone_host.acoustic.paper import experiments
from cracktone_host.acoustic.paper.frameworks import DEFAULT, PAPER_FRAMEWORKS, Framework, described_hits
from cracktone_host.acoustic.paper.results import Results
from cracktone_host.acoustic.paper.selection import select
from cracktone_host.acoustic.paper.study_page import page

__all__ = ["Framework", "Study", "study"]

logger = logging.getLogger(__name__)


class Study(Results):
    def save(self, folder: str | PathLike[str]) -> None:
        """Write `study.html`, `study.json`, `ranking.csv` and a CSV of every trial of each experiment."""
        contents = {
            "study.html": page(self),
            "study.json": json.dumps(self.summary(), indent=1, allow_nan=False),
            "ranking.csv": csv_text([list(self.ranking[0]), *(list(row.values()) for row in self.ranking)]),
        }
        for experiment, scores in self.scores.items():
            header = (*experiments.COLUMNS[experiment], "ari")
            contents[f"{experiment}.csv"] = csv_text([header, *((*key, round(ari, 6)) for key, ari in scores.items())])
        write_files(Path(folder), contents)


def study(
    hits: Hits,
    frameworks: Sequence[Framework] = (),
    *,
    reference: str | None = None,
    hits_per_label: int | None = None,
    simulated: bool = False,
) -> Study:
    """Run every experiment. `frameworks` are ranked beside the paper's seven and our default."""
    selection = select(hits, reference, hits_per_label)
    notes = list(selection.notes)
    described = described_hits(selection.hits, _built_in(selection.hits, notes), frameworks, notes)
    for note in notes:
        logger.warning("%s", note)
    return Study(selection, experiments.run(selection, described), tuple(notes), simulated)


def _built_in(hits: Hits, notes: list[str]) -> Iterator[Framework]:
    yield Framework(DEFAULT, _waveforms, np.asarray, partial(_default_clusters, hits.window))
    has_energy = hits.instrument_energy is not None and np.isfinite(hits.instrument_energy).all()
    for framework in PAPER_FRAMEWORKS.values():
        if framework.name == "wpt" and not has_energy:
            stand_in = replace(framework, name="wpt-own-energy")
            notes.append(
                "wpt needs the instrument's energy, which these hits lack, so it is left out. "
                f"{stand_in.name} is the same with the energy of the waveform."
            )
            yield stand_in
        else:
            yield framework


def _waveforms(hits: Hits) -> Floats:
    return hits.waveforms_v


def _default_clusters(window: Window, waveforms_v: Floats, clusters: int) -> Integers:
    hits = Hits(waveforms_v, window.sample_rate_hz, window.pretrigger_samples)
    return np.asarray(clustering.assign(hits, clusters))
