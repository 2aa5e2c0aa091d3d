"""Confirmed microwave readings and sweeps, as levels that can stand beside the active model's training data."""

from collections import defaultdict
from functools import cache

import numpy as np

from cracktone_edge.arrays import Floats
from cracktone_edge.calibration import correction_of
from cracktone_edge.errors import InputError
from cracktone_edge.microwave.model import MicrowaveModel
from cracktone_edge.microwave.sweeps import CRACK, Sweeps
from cracktone_edge.model import build_model
from cracktone_edge.readers.grids import Tones
from cracktone_edge.records import Confirmed, Examples, Job, Records
from cracktone_host.microwave.training_set import is_lifted
from cracktone_host.retraining.cases import Case, Gathering, specimen_at, specimen_of, thinned

_MOST_READINGS = 500
_OTHER_MODEL = "they were read for a model with other tones, or for another unit's"
_PLACE_COLUMNS = ("depth_mm", "standoff_mm", "offset_mm")


class _Unusable(Exception):
    """Its message is the cause."""


def levels_at(sweeps: Sweeps, frequencies_hz: Floats | tuple[int, ...]) -> Floats:
    interpolation = Tones(tuple(map(float, frequencies_hz))).on("the sweeps", sweeps.frequencies_hz)
    return interpolation.apply(sweeps.levels_db[:, interpolation.points])


def lies_on_sound_curve(model: MicrowaveModel, sound_db: Floats) -> bool:
    return bool(len(sound_db) and np.median(model.off_sound_db(sound_db)) < model.sound_tolerance_db)


def confirmed_cases(records: Records, active: MicrowaveModel, grid_hz: Floats | None) -> list[Case]:
    """At the active model's tones or, given a grid, only the whole sweeps, on that grid."""
    gathering = Gathering(active.classes)

    @cache
    def shares_levels(model_id: str) -> bool:
        """A calibration turns a unit's levels into its own model's, and another model may have quite other ones."""
        other = build_model(records.model_document(model_id))
        if not isinstance(other, MicrowaveModel) or other.tones_hz != active.tones_hz:
            return False
        pairs = ((active, other), (other, active))
        return any(lies_on_sound_curve(model, curve.sound_spines_db.mean(axis=1)) for model, curve in pairs)

    used_models = {run.model_id for run in records.runs(kind="microwave")}
    for found in records.confirmed("microwave"):
        if grid_hz is not None:
            gathering.left_out["readings of a few tones cannot move the tones"] += 1
        elif not shares_levels(found.readings.run.model_id):
            gathering.left_out[_OTHER_MODEL] += 1
        else:
            gathering.cases.append(_reading_case(records, found, gathering.spelled(found.finding.label), active))
    for job in records.jobs():
        for examples in records.examples(job.id):
            if examples.kind == "microwave" and not examples.suspect:
                fitted_for = (examples.details.get("calibration") or {}).get("model_id")
                if fitted_for in used_models and not shares_levels(fitted_for):
                    gathering.left_out[_OTHER_MODEL] += 1
                    continue
                sweeps = records.example_data(examples.id)
                assert isinstance(sweeps, Sweeps)
                try:
                    gathering.cases += _sweep_cases(
                        job, sweeps, _corrected_db(examples, sweeps, active, grid_hz), gathering
                    )
                except _Unusable as cause:
                    gathering.left_out[str(cause)] += 1
    # A label such as "no crack" or "crak" would be learned as a kind of flaw, and vouch as one.
    known = (*active.classes, CRACK)
    gathering.left_out.update(
        f'"{case.label}" is none of the model\'s classes' for case in gathering.cases if case.label not in known
    )
    gathering.cases = [case for case in gathering.cases if case.label in known]
    return gathering.finish()


def _reading_case(records: Records, found: Confirmed, label: str, active: MicrowaveModel) -> Case:
    finding, levels_db = found.finding, found.readings.inputs.astype(np.float64)
    if label == active.sound_class:
        rows_db = thinned(levels_db, _MOST_READINGS)
    else:  # the readings on either side of a crack are of sound metal
        rows_db = levels_db[[found.peak if finding.indication else int(active.off_sound_db(levels_db).argmax())]]
    return Case(
        label,
        rows_db,
        finding.job,
        specimen_of(records, finding),
        depth_mm=np.nan if finding.depth_mm is None else finding.depth_mm,
        simulated=bool(found.readings.run.board.get("simulated")),
    )


def _corrected_db(examples: Examples, sweeps: Sweeps, active: MicrowaveModel, grid_hz: Floats | None) -> Floats:
    calibration = examples.details.get("calibration")
    if not calibration:
        raise _Unusable("their unit was not calibrated when it took them")
    if tuple(calibration.get("tones_hz", active.tones_hz)) != active.tones_hz:
        raise _Unusable("their unit was calibrated at other tones")
    correction = correction_of(calibration)
    try:
        raw_db = levels_at(sweeps, active.tones_hz if grid_hz is None else grid_hz)
    except InputError as error:
        raise _Unusable("their frequencies do not cover the model's") from error
    if correction.gain_db is not None:
        return raw_db + correction.gain_db
    if grid_hz is not None:
        raise _Unusable("they are from another unit than the original data, and can be corrected at the tones alone")
    return correction.apply(raw_db)


def _sweep_cases(job: Job, sweeps: Sweeps, levels_db: Floats, gathering: Gathering) -> list[Case]:
    simulated = bool(np.any(sweeps.columns.get("simulated", np.zeros(1)) == 1))
    cases = []
    for label, rows in placements(sweeps, apart_if_unplaced=False):
        depth_mm, standoff_mm = (
            float(sweeps.columns[name][rows[0]]) if name in sweeps.columns else np.nan for name in _PLACE_COLUMNS[:2]
        )
        # With nothing else to tell them apart, flaws of one depth in one place are taken for one.
        specimen = specimen_at(job, f"{label} {depth_mm if depth_mm > 0 else job.id}")
        label = gathering.spelled(label)
        cases.append(Case(label, levels_db[rows], job.id, specimen, depth_mm, standoff_mm, simulated))
    return cases


def placements(sweeps: Sweeps, apart_if_unplaced: bool = True) -> list[tuple[str, list[int]]]:
    """Each label with rows that repeat one another: the same in group, depth, stand-off and offset."""
    assert sweeps.labels is not None
    lengths = [np.nan_to_num(sweeps.columns[name]).tolist() for name in _PLACE_COLUMNS if name in sweeps.columns]
    groups = [""] * len(sweeps) if sweeps.groups is None else sweeps.groups.tolist()
    repeats = defaultdict(list)
    for row, (label, *place) in enumerate(zip(sweeps.labels.tolist(), groups, *lengths, strict=True)):
        repeats[label, row if apart_if_unplaced and not any(place) else tuple(place)].append(row)
    return [(label, rows) for (label, _), rows in repeats.items()]


def frozen_notches(sweeps: Sweeps, active: MicrowaveModel, grid_hz: Floats | None) -> list[Case]:
    """Each placement over a flaw is a case."""
    if sweeps.labels is None:
        return []
    sweeps = sweeps.take(~is_lifted(sweeps))
    levels_db = levels_at(sweeps, active.tones_hz if grid_hz is None else grid_hz)
    spelled = Gathering(active.classes).spelled
    cases = [Case(spelled(label), levels_db[rows], specimen=str(rows[0])) for label, rows in placements(sweeps)]
    return [case for case in cases if case.label != active.sound_class]
