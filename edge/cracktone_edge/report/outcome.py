"""Each instrument's result in a job, and the sentences that state it. They claim no more than was checked."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TypeVar

from cracktone_edge.model import UNKNOWN
from cracktone_edge.records import INSPECTION, Finding, Indication, Readings, Records, Run
from cracktone_edge.records.journal import IndicationDetails, Item
from cracktone_edge.records.readings import LAST_ID, overlap
from cracktone_edge.units import counted, tones

MAX_PICTURES = 40
_MOST_WARNINGS = 3
_PHRASES = {
    "pass": "in scan pass {}",
    "depth_mm": "about {:.1f} mm deep",
    "lasted_s": "lasting {:.0f} s (the probe was held there, or lifted)",
    "per_minute": "up to {} hits a minute",
    "alarm_per_minute": "against an alarm limit of {}",
}

Listed = TypeVar("Listed", bound=Item)


class Section:
    """One instrument's part of a job. It is built from stored counts, so few readings are loaded."""

    def __init__(self, records: Records, job_id: str, kind: str) -> None:
        self._records = records
        self.kind = kind
        self.has_alarms = bool(records.job(job_id).details.get("alarms"))
        self.noun = "reading" if kind == "microwave" else "hit"
        self.runs = records.runs(job_id, kind)
        self.inspected = [run for run in self.runs if run.purpose == INSPECTION]
        self.checks = self._own(records.checks(job_id))
        self.indications = self._own(records.indications(job_id))
        self.gaps = self._own(records.gaps(job_id))
        self.notices = self._own(records.notices(job_id))
        self.examples = self._own(records.examples(job_id))
        findings = self._own(records.findings(job_id))
        self.reviews = {finding.indication: finding for finding in findings if finding.indication}
        self.other_findings = [finding for finding in findings if not finding.indication]
        self.was_used = bool(self.runs or self.checks or findings or self.gaps or self.examples)

        self.simulated = any(run.board.get("simulated") for run in self.runs)
        self.suspect_count = records.count_suspect(job_id, kind)
        self.tallies = records.tally(job_id, kind)
        self.counts = records.counts(job_id, kind)
        self.total = self.counts.total()
        self.unknown_reasons: Counter[str] = Counter()
        for tally in self.tallies:
            if tally.label == UNKNOWN:
                self.unknown_reasons[tally.reason] += tally.readings
        model_ids = dict.fromkeys(run.model_id for run in self.runs)
        self.models = {model_id: records.model_document(model_id) for model_id in model_ids}
        self.sound_classes = {run.sound_class for run in self.runs} - {None}

    def pictured(self) -> list[Indication]:
        """The indications to picture: first those that the technician annotated, then the deepest."""

        def rank(each: Indication) -> tuple[bool, float]:
            return each.id in self.reviews or bool(each.position or each.note), each.details.get("depth_mm") or 0

        return sorted(sorted(self.indications, key=rank, reverse=True)[:MAX_PICTURES], key=lambda each: each.number)

    def readings_around(self, reading: int, before: int, after: int) -> Readings:
        """The readings before and after the one with this id, within its own run."""
        run = next(run for run in self.runs if run.first <= reading <= run.last)
        return next(self._records.readings(first=max(run.first, reading - before), last=min(run.last, reading + after)))

    def equipment(self) -> dict[str, list[str]]:
        """Each value that each setting had while the part was read."""
        values: dict[str, dict[str, None]] = {}
        for run in self.inspected or self.runs:
            for name, value in _described(run).items():
                if value:
                    values.setdefault(name, {})[value] = None
        return {name: list(seen) for name, seen in values.items()}

    def _own(self, items: Sequence[Listed]) -> list[Listed]:
        return [item for item in items if item.kind == self.kind]


def _described(run: Run) -> dict[str, str]:
    board = run.board
    firmware = f", firmware {board['firmware']}" if board.get("firmware") else ""
    described = {
        "Board": f"{board.get('serial')}{firmware}{' (simulated)' if board.get('simulated') else ''}",
        "Sensor": run.sensor,
        "Model": run.model_id,
    }
    if run.kind == "microwave":
        return described | {
            "Tones": tones(run.input["tones_hz"]),
            "Calibration": run.calibration["summary"] if run.calibration else "none",
        }
    return described | {
        "Preamplifier": f"{run.gain_db:g} dB",
        "Threshold": f"{run.settings['threshold_v'] * 1e3:.3g} mV at the ADC",
        "Hit window": f"{run.raw_width} samples at {run.settings['sample_rate_hz'] / 1e6:g} MS/s",
    }


def headline(section: Section) -> str:
    found = []
    if section.indications:
        found.append(counted(len(section.indications), "indication"))
    if missed := _missed_flaws(section):
        found.append(f"{counted(len(missed), 'flaw')} found by other means")
    if not found:
        return _why_no_result(section) or "No indication"
    return ", and ".join(found) + ("; a reference check failed" if section.suspect_count else "")


def basis(section: Section) -> str:
    sentence = f"The result is based on {counted(section.total, section.noun)}."
    if section.kind == "acoustic":
        sentence += " An indication means that hits from one source came fast enough to raise an alarm."
    if not section.indications:
        return f"{sentence} It applies only to the area that the sensor covered, and within the limits stated below."
    reviews = section.reviews
    confirmed = sum(each.label == reviews[each.id].label for each in section.indications if each.id in reviews)
    corrected, unverified = len(reviews) - confirmed, len(section.indications) - len(reviews)
    follow_up = f"confirmed {confirmed:,} and corrected {corrected:,}, leaving {unverified:,} not verified"
    return f"{sentence} Follow-up of the indications {follow_up}."


def cautions(section: Section) -> Iterator[str]:
    noun = section.noun
    if section.suspect_count:
        suspect = counted(section.suspect_count, noun)
        yield f"A reference check failed, making {suspect} suspect. Inspect that part again."
    yield from _unchecked(section)
    if unknown := section.counts[UNKNOWN]:
        yield f"The model could not judge {counted(unknown, noun)} ({share(unknown, section.total)}), shown as unknown."
    if section.kind == "microwave" and not section.indications and (lone := _flaw_readings(section)):
        yield f"The model judged {counted(lone, noun)} as a flaw, too scattered to form an indication."
    if section.kind == "acoustic" and not (section.indications or section.has_alarms):
        yield "No alarm limit was set, so no indication was possible. See the hits from each source below."
    if section.gaps:
        yield f"The record has {counted(len(section.gaps), 'gap')}, in which nothing was judged."
    warnings = list(dict.fromkeys(notice.text for notice in section.notices if notice.warning))
    yield from warnings[:_MOST_WARNINGS]
    if more := warnings[_MOST_WARNINGS:]:
        yield f"See Notices below for {counted(len(more), 'more warning')}."
    for model_id, document in section.models.items():
        if document["quality"]["weak"]:
            yield f"Model {model_id} did not pass validation in training, so its verdicts may be wrong."
        if document["provenance"].get("simulated"):
            yield f"Model {model_id} was trained on simulated data."


def particulars(details: IndicationDetails) -> str:
    return ", ".join(
        _PHRASES[name].format(value) if name in _PHRASES else f"{name.replace('_', ' ')} {value}"
        for name, value in details.items()
        if value is not None
    )


def evidence(finding: Finding) -> str:
    depth = "" if finding.depth_mm is None else f"{finding.depth_mm:g} mm deep"
    return "; ".join(filter(None, (finding.verified_by, depth, finding.note)))


def _why_no_result(section: Section) -> str:
    if section.suspect_count or any(check.reference and not check.passed for check in section.checks[-1:]):
        return "No valid result: a reference check failed"
    if section.kind == "acoustic":
        was_verified = any(check.reference and check.passed for check in section.checks)
        return "" if section.total or was_verified else "No result: nothing was recorded"
    if not section.total:
        return "No result: the part was not scanned"
    if 2 * sum(section.counts[str(name)] for name in section.sound_classes) <= section.total:
        return "No result: most readings were not judged sound"
    return ""


def _missed_flaws(section: Section) -> list[Finding]:
    if section.kind == "acoustic":  # a label on stored hits names their source, and reports no flaw
        return [each for each in section.other_findings if each.first is None]
    return [each for each in section.other_findings if each.label not in (section.sound_classes or {"sound"})]


def _flaw_readings(section: Section) -> int:
    return sum(count for label, count in section.counts.items() if label not in {UNKNOWN, *section.sound_classes})


def _unchecked(section: Section) -> Iterator[str]:
    references = [check for check in section.checks if check.reference]
    if not references:
        yield "The instrument was not checked against a reference, so this result is not verified."
        return
    for span, when in (
        ((0, references[0].after), "before the first"),
        ((references[-1].after + 1, LAST_ID), "after the last"),
    ):
        if count := overlap(span, [(run.first, run.last) for run in section.inspected]):
            yield f"The instrument is not verified for {counted(count, section.noun)} taken {when} reference check."


def share(count: int, total: int) -> str:
    return "under 0.1%" if count < total / 1000 else f"{min(count / total, 1 if count == total else 0.999):.1%}"
