"""Judging stored readings again with another model. The records are not changed."""

import logging
from collections import Counter
from dataclasses import replace
from functools import lru_cache
from typing import TextIO

from cracktone_edge.acoustic.model import AcousticModel
from cracktone_edge.acoustic.screening import CLIPPED, FAULTS
from cracktone_edge.errors import InputError
from cracktone_edge.live.listener import judge_hits
from cracktone_edge.live.loop import estimate_names
from cracktone_edge.model import Model, Verdicts
from cracktone_edge.records import Records
from cracktone_edge.records.export import REVIEW_NAMES, ReadingColumns, review_columns
from cracktone_edge.records.readings import INSPECTION, Readings, Run, hits_of
from cracktone_edge.spreadsheet import constant_column, csv_lines, text_column, write_rows
from cracktone_edge.units import tones


def write_rejudged(
    records: Records, model: Model, stream: TextIO, job_id: str | None = None
) -> Counter[tuple[str, str]]:
    """Write CSV of each reading's new verdict beside its recorded one. Return the count of each (old, new) pair."""
    runs = _judgeable_runs(records, model, job_id)
    columns = ReadingColumns(
        max(run.raw_width for run in runs) if model.kind == "microwave" else 0, estimate_names(model)
    )
    stretches = lru_cache(maxsize=4)(records.labelled_stretches)
    write_rows(stream, [[*columns.names, "recorded_label", "recorded_model", *REVIEW_NAMES, "job"]])
    pairs: Counter[tuple[str, str]] = Counter()
    for run in runs:
        for old in records.readings(first=run.first, last=run.last):
            new = replace(old, verdicts=rejudge(model, old))
            recorded = (text_column(old.verdicts.labels), constant_column(run.model_id))
            review = review_columns(stretches(run.job), old)
            stream.write(csv_lines([*columns.of(new), *recorded, *review, constant_column(run.job)]))
            pairs.update(zip(old.verdicts.labels.tolist(), new.verdicts.labels.tolist(), strict=True))
    return pairs


def _judgeable_runs(records: Records, model: Model, job_id: str | None) -> list[Run]:
    """The inspection runs that have the model's tones, or fit its window. Others are left out, with a warning."""
    runs, left_out = [], Counter[str]()
    for run in records.runs(job_id, model.kind, purpose=INSPECTION):
        try:
            rejudge(model, next(records.readings(first=run.first, last=run.first)))
            runs.append(run)
        except InputError as error:
            left_out[str(error)] += run.count
    if not runs:
        cause = next(iter(left_out), f"it has no {model.kind} readings")
        raise InputError(f"{records.path}: nothing for model {model.id} to judge: {cause}")
    for cause, count in left_out.items():
        logging.warning("%s: left out %d readings: %s", records.path, count, cause)
    return runs


def rejudge(model: Model, readings: Readings) -> Verdicts:
    """Judge one batch again. Microwave levels keep the calibration that they were taken with."""
    if isinstance(model, AcousticModel):
        clipped = readings.verdicts.reasons == FAULTS[CLIPPED]
        return judge_hits(model, hits_of(readings.raw, readings.run.settings), clipped)
    recorded_hz, needed_hz = list(readings.run.input["tones_hz"]), model.document["input"]["tones_hz"]
    if not set(needed_hz) <= set(recorded_hz):
        raise InputError(f"they were taken at {tones(recorded_hz)}, and the model needs {tones(needed_hz)}")
    return model.judge(readings.levels_db[:, [recorded_hz.index(tone_hz) for tone_hz in needed_hz]])
