"""The JSON that the page is sent: `View` changes with an action or a finding, and `Live` with every reading."""

import math
from dataclasses import asdict
from functools import lru_cache
from typing import Literal, TypedDict

import numpy as np

from cracktone_edge import CracktoneError, store
from cracktone_edge.arrays import Floats
from cracktone_edge.display import HISTORY_SLOTS, Display, HitDisplay, ScanDisplay, TracePoint
from cracktone_edge.job.inspection import OPENING, Inspection, Limits
from cracktone_edge.job.microwave import MicrowaveInspection
from cracktone_edge.job.station import Station
from cracktone_edge.microwave.model import MicrowaveModel, verdict_map
from cracktone_edge.model import UNKNOWN
from cracktone_edge.records import Job, Readings, Records
from cracktone_edge.records.journal import PROBE_LIFTED, Item
from cracktone_edge.simulated_bench import AS_ASKED, SimulatedBench

MAX_UPLOAD_BYTES = 32 * 2**20  # for an upload, and again for each file unpacked from it
_JOBS, _CHECKS, _GAPS = 30, 20, 3  # how many of the latest are listed
_MAP_SIZE, _MAP_MARGIN = 96, 0.15
_WAVEFORM_BINS = 160
_SPECTRUM_SHARE = 0.99  # the drawn part of a spectrum holds this share of its power

Fields = dict[str, object]
"""A part of a view that only the page's scripts read."""


class View(TypedDict, total=False):
    problem: str
    simulated: bool
    job: Fields
    bench: Fields | None
    # The rest is sent only while no job is open.
    instruments: list[str]
    defaults: dict[str, float]
    closed: Fields | None
    jobs: list[Fields]
    models: list[Fields]
    upload_limit_mb: int


class Live(TypedDict, total=False):
    link_error: str
    drift: str
    recheck_in_min: int
    stale: bool
    # Microwave
    state: Literal["sound", "unknown", "flaw"]
    label: str
    lifted: bool
    reason: str
    top_speed_mm_s: float | None
    depth_mm: float | None
    depth_error_mm: float | None
    standoff_mm: float | None
    # Acoustic emission
    sources: list[Fields]
    slots: int
    slot_s: float
    gap_slots: list[int]
    last_hit: Fields | None


def view_of(station: Station, indications: int) -> View:
    """Return the station's view, which lists this many of the latest indications."""
    view: View = {"problem": station.problem, "simulated": bool(station.board and station.board.info.simulated)}
    if inspection := station.inspection:
        bench = _bench(station.simulated_bench, inspection.kind) if station.simulated_bench else None
        return view | {"job": _job(inspection) | _lists(inspection, indications), "bench": bench}
    if station.stopped:
        return view | {"job": _fields(station.stopped, "asset")}
    return view | _home(station)


def _state(model: MicrowaveModel, label: str) -> Literal["sound", "unknown", "flaw"]:
    """The charts are sent only its first letter."""
    return "sound" if label == model.sound_class else "unknown" if label == UNKNOWN else "flaw"


def _fields(item: object, *names: str) -> Fields:
    time = {"time": item.at[11:16]} if isinstance(item, Item) else {}
    return {name: getattr(item, name) for name in ("id", *names)} | time


def _home(station: Station) -> View:
    jobs = station.records.jobs()[: -_JOBS - 1 : -1]
    try:
        models, problem = store.installed(), ""
    except CracktoneError as error:  # reports must stay available
        models, problem = [], str(error)
    return {
        "problem": problem,
        "instruments": station.instruments,
        "defaults": asdict(Limits()),
        "closed": _closed(station.records, station.closed) if station.closed else None,
        "jobs": [_fields(job, "asset", "place", "operator") | {"date": job.started_at[:10]} for job in jobs],
        "models": [
            _fields(model, "kind", "name", "summary", "active")
            | {"can_roll_back": model.active and sum(other.kind == model.kind for other in models) > 1}
            for model in reversed(models)
        ],
        "upload_limit_mb": MAX_UPLOAD_BYTES >> 20,
    }


def _closed(records: Records, job: Job) -> Fields:
    kind = str(job.details.get("kind"))
    checks = records.reference_checks(job.id, kind)
    passed = bool(checks) and checks[-1].passed
    failure = f"✗ The last reference check failed. {checks[-1].summary}" if checks else "✗ No reference check was done."
    suspect = records.count_suspect(job.id, kind)
    return _fields(job, "asset") | {
        "check": "✓ The closing check passed." if passed else failure,
        "result": _result(records, job, kind),
        "trusted": passed and not suspect,
    }


def _result(records: Records, job: Job, kind: str) -> str:
    counts = records.counts(job.id, kind)
    found, readings = ("indication", "readings") if kind == "microwave" else ("alarm", "hits")
    if not counts:
        return f"No {readings} were taken on the part."
    indications, suspect = records.count_indications(job.id), records.count_suspect(job.id, kind)
    return (
        f"{indications or 'No'} {found}{'s' * (indications > 1)} in {counts.total():,} {readings}, "
        f"{counts[UNKNOWN]:,} of them unknown." + (f" {suspect:,} are SUSPECT." if suspect else "")
    )


def _job(inspection: Inspection) -> Fields:
    job, outcome, quality = inspection.job, inspection.outcome, inspection.model.document["quality"]
    view = _fields(job, "asset") | {
        "kind": inspection.kind,
        inspection.kind: True,
        "working": True,
        "model": inspection.model.id,
        "weak": quality["summary"] if quality["weak"] else "",
        "labels": inspection.model.classes,
        "step": _step(inspection),
        "outcome": outcome and {"passed": outcome.passed, "summary": outcome.summary, "advice": outcome.advice},
        "running": inspection.running,
        "paused": not inspection.running,
        "verified": inspection.verified,
        "result": "" if inspection.running else _result(inspection.records, job, inspection.kind),
    }
    if isinstance(inspection, MicrowaveInspection):
        return view | _microwave(inspection)
    saved = {name: inspection.state.get(name) for name in ("alarms", "threshold_db", "notice", "notice_is_alarm")}
    return view | saved | {"verb": "Listen"}


def _step(inspection: Inspection) -> Fields | None:
    step = inspection.step
    if step is None:
        return None
    leave = "Start these steps again" if inspection.phase == OPENING else "Cancel"
    return {name: getattr(step, name) for name in ("title", "instruction", "limit", "sketch", "button")} | {
        "phase": inspection.phase,
        "number": len(inspection.passed_steps) + 1,
        "count": len(inspection.steps),
        "progress": inspection.progress or ("Listening…" if step.collect else ""),
        "leave": leave if inspection.can_leave_checks else "",
    }


def _microwave(inspection: MicrowaveInspection) -> Fields:
    model, number, begun = inspection.model, inspection.pass_number, bool(inspection.state.get("pass_begun"))
    first_of_pair = "scan along the area." if number == 1 or begun else "scan a new area, or finish."
    return {
        "verb": "Scan",
        "labels": list(dict.fromkeys([inspection.flaw_label, *model.classes])),
        "lifted_label": None if model.guard_tones_hz else PROBE_LIFTED,
        "can_calibrate": inspection.can_calibrate,
        "rescan": bool(inspection.state.get("rescan")),
        "standoff_range_mm": model.standoff_range_mm if "standoff_mm" in model.estimate_names else None,
        "tolerance_db": float(model.sound_tolerance_db),
        "map": _map(model),
        "pass": {
            "begun": begun,
            "title": f"Pass {number}:",
            "instruction": first_of_pair if number % 2 else "repeat, probe turned 90°.",
            "button": "Continue" if begun else f"Start pass {number}",
        },
        "unfinished": inspection.unfinished,
    }


@lru_cache(maxsize=1)
def _map(model: MicrowaveModel) -> Fields | None:
    curve_db = model.sound_centre_lines_db.reshape(-1, len(model.tones_hz))
    margin_db = _MAP_MARGIN * np.ptp(curve_db, axis=0) + 1
    extent_db = np.array([curve_db.min(axis=0) - margin_db, curve_db.max(axis=0) + margin_db])
    regions = verdict_map(model, _MAP_SIZE, extent_db)
    if regions is None:
        return None
    return {
        "x_db": regions.x_db[[0, -1]].tolist(),
        "y_db": regions.y_db[[0, -1]].tolist(),
        "marks": ["".join(_state(model, label)[0] for label in row) for row in regions.labels.tolist()],
        "centre_lines_db": model.sound_centre_lines_db[:, :, list(model.tables.svm_tones[:2])].round(2).tolist(),
    }


def _lists(inspection: Inspection, indications: int) -> Fields:
    records, job_id = inspection.records, inspection.job.id
    findings = records.findings(job_id)
    reviews = {each.indication: _fields(each, "label", "verified_by", "depth_mm") for each in findings}
    return {
        "indication_count": records.count_indications(job_id),
        "indications": [
            _fields(each, "number", "label", "position", "note", "suspect")
            | {"finding": reviews.get(each.id), **each.details}
            for each in reversed(records.indications(job_id, indications))
        ],
        "missed": [
            _fields(each, "label", "position", "note", "verified_by", "depth_mm")
            for each in reversed(findings)
            if each.indication is None
        ],
        "checks": [_fields(each, "name", "passed", "summary") for each in records.checks(job_id)[: -_CHECKS - 1 : -1]],
        "examples": [_fields(each, "counts", "verified_by", "suspect") for each in reversed(records.examples(job_id))],
        "gaps": [_fields(each, "reason", "lost") for each in reversed(records.gaps(job_id, _GAPS))],
    }


def _bench(bench: SimulatedBench, kind: str) -> Fields:
    view: Fields = {"subject": "The probe is" if kind == "microwave" else "The plate is", "chosen": bench.chosen}
    return view | {"scenes": [AS_ASKED, *bench.scenes], "controls": list(bench.controls)}


def live_of(inspection: Inspection, display: Display) -> Live:
    live = _live_scan(display) if isinstance(display, ScanDisplay) else _live_hits(inspection, display)
    recheck_in_min = math.ceil(inspection.recheck_in_s / 60)
    return live | {"link_error": inspection.link_error, "drift": inspection.drift, "recheck_in_min": recheck_in_min}


def trace_row(model: MicrowaveModel, point: TracePoint) -> list[object]:
    shown_db = [point.levels_db[tone] for tone in model.tables.svm_tones[:2]]
    return [_state(model, point.label)[0], point.after_break, *map(_number, (point.off_sound_db, *shown_db))]


def _number(value: float) -> float | None:
    return round(value, 2) if math.isfinite(value) else None


def _live_scan(display: ScanDisplay) -> Live:
    speed_mm_s = display.top_speed_mm_s
    return {
        "state": _state(display.model, display.label),
        "label": display.label,
        "lifted": display.lifted,
        "reason": display.reason and f"{display.reason[0].upper()}{display.reason[1:]}.",
        # Rounded down to fives, so that the figure holds still.
        "top_speed_mm_s": _number(speed_mm_s // 5 * 5 if speed_mm_s >= 10 else speed_mm_s // 0.5 * 0.5),
        "depth_mm": _number(display.depth_mm),
        "depth_error_mm": _number(display.depth_error_mm),
        "standoff_mm": _number(display.standoff_mm),
    }


def _live_hits(inspection: Inspection, display: HitDisplay) -> Live:
    return {
        "sources": [
            {
                "name": source,
                "total": inspection.counts[source],
                "per_minute": display.watch.per_minute(source),
                "counts": history,
                "alarmed": source in display.watch.alarms,
            }
            for source, history in display.histories().items()
        ],
        "slots": HISTORY_SLOTS,
        "slot_s": display.slot_s,
        "gap_slots": sorted(display.gap_slots),
        "last_hit": _hit(display.last_hit) if display.last_hit else None,
    }


def _hit(readings: Readings) -> Fields:
    """The waveform and the spectrum are in percent of their peaks."""
    rate_hz = readings.run.settings["sample_rate_hz"]
    waveform_v = readings.inputs[0] - readings.inputs[0].mean()
    magnitudes = np.abs(np.fft.rfft(waveform_v))
    power = np.cumsum(magnitudes**2)
    drawn = magnitudes[: int(1.3 * np.searchsorted(power, _SPECTRUM_SHARE * power[-1])) + 2]
    bin_khz = rate_hz / len(waveform_v) / 1e3
    # Keep each bin's minimum and maximum, so that no peak is lost.
    starts = np.unique(np.linspace(0, len(waveform_v) - 1, _WAVEFORM_BINS).astype(int))
    outline_v = np.column_stack([np.minimum.reduceat(waveform_v, starts), np.maximum.reduceat(waveform_v, starts)])
    verdict = readings.verdicts[0]
    return {
        "label": verdict.label,
        "amplitude_db": _number(verdict.estimates["amplitude_db"]) or 0,
        "waveform": _percent_of_peak(outline_v.ravel()),
        "spectrum": _percent_of_peak(drawn),
        "duration_us": len(waveform_v) / rate_hz * 1e6,
        "top_khz": (len(drawn) - 1) * bin_khz,
        "peak_khz": int(magnitudes.argmax()) * bin_khz,
    }


def _percent_of_peak(values: Floats) -> list[int]:
    return list(map(int, np.rint(100 * values / (np.abs(values).max() or 1)).tolist()))
