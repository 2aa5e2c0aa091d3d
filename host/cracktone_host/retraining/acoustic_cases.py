"""Confirmed hits and reference hits, in the active model's window."""

import logging

import numpy as np

from cracktone_edge.acoustic.alignment import fit_hits, model_window
from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.acoustic.model import AcousticModel
from cracktone_edge.acoustic.screening import faults, hit_flags
from cracktone_edge.arrays import Floats
from cracktone_edge.errors import InputError
from cracktone_edge.records import Records
from cracktone_edge.records.runs import hits_of
from cracktone_host.retraining.cases import Case, Gathering, specimen_of, thinned

_MOST_HITS = 100


def confirmed_cases(records: Records, active: AcousticModel) -> list[Case]:
    gathering = Gathering(active.classes)

    def add(label: str, hits: Hits, job: str, specimen: str, simulated: bool) -> None:
        hits = hits.take(hit_flags(hits) == "")
        if not len(hits):
            gathering.left_out["their hits are clipped, silent or self-test pulses"] += 1
            return
        waveforms_v = _in_the_window(hits, active)
        if not len(waveforms_v):
            gathering.left_out["their hits do not fit the model's sample rate and length"] += 1
            return
        rows_v = thinned(waveforms_v, _MOST_HITS)
        gathering.cases.append(Case(gathering.spelled(label), rows_v, job, specimen, simulated=simulated))

    sensors = set()
    for found in records.confirmed("acoustic"):
        finding, run = found.finding, found.readings.run
        sensors.add(run.sensor)
        hits = hits_of(found.readings.raw, run.settings)
        add(finding.label, hits, finding.job, specimen_of(records, finding), bool(run.board.get("simulated")))
    for job in records.jobs():
        simulated = any(run.board.get("simulated") for run in records.runs(job.id, "acoustic"))
        for number, examples in enumerate(records.training_examples("acoustic", job.id)):
            assert isinstance(examples, Hits)
            assert examples.labels is not None
            for label in np.unique(examples.labels).tolist():
                add(label, examples.take(examples.labels == label), job.id, f"{job.id} {number} {label}", simulated)
    if len(sensors) > 1:
        logging.warning("The findings come from several sensors, which hear a source differently: %s.", sorted(sensors))
    return gathering.finish()


def _in_the_window(hits: Hits, active: AcousticModel) -> Floats:
    """The waveforms of those hits that were recorded fast enough, and for long enough, for the model."""
    try:
        waveforms_v = fit_hits(hits, model_window(active)).waveforms_v
    except InputError:
        return np.empty((0, active.window.samples))
    return np.asarray(waveforms_v[faults(waveforms_v) == ""])


def frozen_sources(hits: Hits, active: AcousticModel) -> list[Case]:
    """Each of the model's sources at each mounting is a case."""
    if hits.labels is None:
        return []
    hits = hits.take(hit_flags(hits) == "")
    assert hits.labels is not None
    spelled = Gathering(active.classes).spelled
    groups = np.full(len(hits), "") if hits.groups is None else hits.groups
    return [
        Case(spelled(label), hits.waveforms_v[(hits.labels == label) & (groups == group)], specimen=f"{label} {group}")
        for label, group in sorted(set(zip(hits.labels.tolist(), groups.tolist(), strict=True)))
        if spelled(label) in active.classes
    ]
