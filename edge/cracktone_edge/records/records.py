"""`Records`: the class through which a records file is read and written."""

import json
import time
import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import numpy as np

from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.errors import InputError
from cracktone_edge.files import home
from cracktone_edge.microwave.sweeps import Sweeps
from cracktone_edge.model import KINDS, UNKNOWN, ModelDocument
from cracktone_edge.records import readings
from cracktone_edge.records.database import Database, RecordsError, new_uid
from cracktone_edge.records.journal import (
    FINDING_SUFFIX,
    WITHDRAWN,
    Check,
    Details,
    ExampleDetails,
    Examples,
    Finding,
    Gap,
    Indication,
    IndicationDetails,
    Item,
    Job,
    Journal,
    Notice,
    type_name,
)
from cracktone_edge.records.merge import Merged, merge
from cracktone_edge.records.readings import INSPECTION, LAST_ID, RUN_BITS, Readings, Run, RunWriter, Setup, Span, Tally
from cracktone_edge.records.training_data import Confirmed, confirm, packed, touching, unpacked

Added = TypeVar("Added", bound=Item)
File = str | PathLike[str]


class Records:
    """A records file. Every write is committed before its call returns, and any thread may call.

    `kind` is "microwave" or "acoustic". `first` and `last` are reading ids, both inclusive. Methods raise `InputError`
    for an unknown id or a bad value, and `RecordsError` if the file cannot be read or written.
    """

    def __init__(self, path: File | None, *, writable: bool, create: bool) -> None:
        self.path = home() / "records.db" if path is None else Path(path)
        self._database = Database(self.path, writable=writable, create=create)
        self._journal = Journal(self._database)
        self._given_date: tuple[datetime, float] | None = None

    @classmethod
    def open(cls, path: File | None = None, create: bool = True) -> Self:
        """Open a file for reading and writing. The default is this device's own records file."""
        return cls(path, writable=True, create=create)

    @classmethod
    def read_only(cls, path: File | None = None) -> Self:
        return cls(path, writable=False, create=False)

    def close(self) -> None:
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def merge(self, other: File) -> Merged:
        """Add whatever this file lacks from the other. If that fails, nothing is added."""
        with Records.read_only(other) as source:
            return merge(self._database, source._database)

    def backup(self, path: File) -> None:
        """Copy the records to a new file. This is safe while readings are being added."""
        self._database.backup(Path(path))

    def snapshot(self) -> AbstractContextManager[object]:
        """Inside this context, the calling thread sees the file as it was at the start."""
        return self._database.snapshot()

    def set_date(self, now: datetime) -> None:
        """Set the date for new entries, for a device whose own clock is wrong."""
        self._given_date = (now if now.tzinfo else now.astimezone(), time.monotonic())

    def now(self) -> str:
        if self._given_date is None:
            return datetime.now().astimezone().isoformat(timespec="milliseconds")
        date, given_s = self._given_date
        return (date + timedelta(seconds=time.monotonic() - given_s)).isoformat(timespec="milliseconds")

    # Jobs

    def start_job(
        self, asset: str, place: str, operator: str, *, guided: bool = True, details: Details | None = None
    ) -> Job:
        uid = new_uid()
        fields = {"asset": asset, "place": place, "operator": operator, "guided": guided, "details": details or {}}
        self._journal.write(Job, uid, uid, fields | {"started_at": self.now()})
        return self.job(uid)

    def update_job(self, job_id: str, **fields: Any) -> Job:
        _check_names(fields, "asset", "place", "operator", "note", "details")
        self._journal.write(Job, self.job(job_id).id, job_id, fields)
        return self.job(job_id)

    def close_job(self, job_id: str) -> Job:
        if self.job(job_id).closed_at is None:
            self._journal.write(Job, job_id, job_id, {"closed_at": self.now()})
        return self.job(job_id)

    def job(self, job_id: str) -> Job:
        return self._journal.get(Job, job_id)

    def jobs(self) -> list[Job]:
        return self._journal.every(Job)

    def open_job(self) -> Job | None:
        """The guided job to resume: the newest that was started in this file and not closed."""
        own = self._journal.every(Job, merged_too=False)
        return next((job for job in reversed(own) if job.guided and job.closed_at is None), None)

    # Readings

    def start_run(self, setup: Setup, model: ModelDocument) -> RunWriter:
        self.job(setup.job)
        return RunWriter(self._database, setup, model, self.now())

    def runs(self, job_id: str | None = None, kind: str | None = None, *, purpose: str | None = None) -> list[Run]:
        return readings.select_runs(self._database, job=job_id, kind=kind, purpose=purpose)

    def readings(
        self,
        job_id: str | None = None,
        kind: str | None = None,
        *,
        first: int = 0,
        last: int | None = None,
        purpose: str | None = None,
    ) -> Iterator[Readings]:
        """The matching readings, oldest first, in batches. A batch never spans two runs."""
        span = (int(first), LAST_ID if last is None else int(last))
        suspect = cache(self.suspect)
        for run in readings.select_runs(self._database, span, job=job_id, kind=kind, purpose=purpose):
            yield from readings.read_run(self._database, run, span, suspect(run.job, run.kind))

    def tally(self, job_id: str, kind: str) -> list[Tally]:
        """The verdicts on the part, counted by time, label and reason."""
        runs = "SELECT id FROM runs WHERE job = ? AND kind = ? AND purpose = ?"
        query = f"SELECT * FROM tallies WHERE run IN ({runs}) ORDER BY run, time_s"
        return list(map(Tally._make, self._database.rows(query, (job_id, kind, INSPECTION))))

    def counts(self, job_id: str, kind: str) -> Counter[str]:
        """The verdicts on the part, counted by label."""
        counts: Counter[str] = Counter()
        for tally in self.tally(job_id, kind):
            counts[tally.label] += tally.readings
        return counts

    def model_document(self, model_id: str) -> ModelDocument:
        text = self._database.value("SELECT document FROM models WHERE id = ?", (model_id,))
        if text is None:
            raise InputError(f"{self.path}: has no readings judged by model {model_id}")
        return cast(ModelDocument, json.loads(text))

    # Checks, gaps and notices

    def add_check(
        self,
        job_id: str,
        kind: str,
        name: str,
        passed: bool,
        summary: str,
        *,
        reference: bool = False,
        details: Details | None = None,
    ) -> Check:
        fields = {"name": name, "passed": bool(passed), "summary": summary, "details": details or {}}
        return self._add_in_order(Check, job_id, kind, fields | {"reference": reference})

    def checks(self, job_id: str) -> list[Check]:
        return self._journal.of_job(Check, job_id)

    def reference_checks(self, job_id: str, kind: str) -> list[Check]:
        return [check for check in self.checks(job_id) if check.reference and check.kind == kind]

    def suspect(self, job_id: str, kind: str) -> list[Span]:
        """The suspect id ranges: from the last passed reference check before a failed one to the next that passed."""
        return readings.suspect_spans(self.reference_checks(job_id, kind))

    def count_suspect(self, job_id: str, kind: str) -> int:
        """How many readings of the part are suspect."""
        spans, runs = self.suspect(job_id, kind), self.runs(job_id, kind, purpose=INSPECTION)
        return sum(readings.overlap((run.first, run.last), spans) for run in runs)

    def add_gap(
        self, job_id: str, kind: str, reason: str, *, lost: int | None = None, duration_s: float | None = None
    ) -> Gap:
        return self._add_in_order(Gap, job_id, kind, {"reason": reason, "lost": lost, "duration_s": duration_s})

    def end_gap(self, gap: Gap, duration_s: float) -> Gap:
        self._journal.write(Gap, gap.id, gap.job, {"duration_s": duration_s})
        return self._journal.get(Gap, gap.id)

    def gaps(self, job_id: str, latest: int | None = None) -> list[Gap]:
        return self._journal.of_job(Gap, job_id, latest)

    def add_notice(self, job_id: str, kind: str, text: str, *, warning: bool = False) -> Notice:
        return self._add_in_order(Notice, job_id, kind, {"text": text, "warning": warning})

    def notices(self, job_id: str) -> list[Notice]:
        return self._journal.of_job(Notice, job_id)

    # Indications and findings

    def add_indication(
        self,
        job_id: str,
        kind: str,
        label: str,
        first: int,
        last: int,
        *,
        peak: int | None = None,
        position: str = "",
        note: str = "",
        details: IndicationDetails | None = None,
    ) -> Indication:
        fields = {"label": label, "position": position, "note": note, "details": details or {}}
        with self._database.writing(flush=False):  # like readings, it is shown without waiting for the disk
            ids = self._own_readings(job_id, kind, first=first, last=last, peak=peak)
            return self.indication(self._add(Indication, job_id, kind, fields | ids).id)

    def update_indication(self, indication_id: str, **fields: Any) -> Indication:
        _check_names(fields, "last", "peak", "label", "position", "note", "details")
        with self._database.writing(flush=not fields.keys().isdisjoint(("position", "note"))):
            old = self._journal.get(Indication, indication_id)
            ids = {name: fields[name] for name in ("last", "peak") if name in fields}
            fields |= self._own_readings(old.job, old.kind, first=old.first, **ids)
            self._journal.write(Indication, old.id, old.job, fields)
        return self.indication(indication_id)

    def indication(self, indication_id: str) -> Indication:
        return self._with_suspect_flags([self._journal.get(Indication, indication_id)])[0]

    def indications(self, job_id: str, latest: int | None = None) -> list[Indication]:
        return self._with_suspect_flags(self._journal.of_job(Indication, job_id, latest))

    def count_indications(self, job_id: str) -> int:
        return self._journal.count(type_name(Indication), job_id)

    def add_finding(
        self,
        job_id: str,
        kind: str,
        label: str,
        verified_by: str,
        *,
        indication: str | None = None,
        first: int | None = None,
        last: int | None = None,
        verdict: str | None = None,
        depth_mm: float | None = None,
        position: str = "",
        note: str = "",
    ) -> Finding:
        """Record what a person verified. It replaces any earlier finding on the same indication."""
        label = _checked_label(label, verified_by)
        if (first is None) != (last is None):
            raise InputError("a finding on a stretch of readings needs its first and its last reading")
        if depth_mm is not None and not 0 <= depth_mm < np.inf:
            raise InputError(f"a depth of {depth_mm} mm is not possible")
        if indication is not None:
            found = self.indication(indication)
            if (found.job, found.kind) != (job_id, kind):
                raise InputError(f"indication {indication} belongs to another job or instrument")
        fields = {"label": label, "verified_by": verified_by, "indication": indication, "verdict": verdict}
        words = {"depth_mm": depth_mm, "position": position, "note": note, WITHDRAWN: False}
        span = self._own_readings(job_id, kind, first=first, last=last)
        uid = None if indication is None else indication + FINDING_SUFFIX
        return self._add(Finding, job_id, kind, fields | words | span, uid)

    def findings(self, job_id: str) -> list[Finding]:
        return self._journal.of_job(Finding, job_id)

    def labelled_stretches(self, job_id: str) -> list[Finding]:
        """The findings that cover readings, with `first` and `last` set. Where two overlap, the later one applies.

        Findings on indications come last, because they are more specific than findings on a whole stretch.
        """
        stretches, on_indications = [], []
        for finding in self.findings(job_id):
            if finding.indication is not None:
                found = self._journal.get(Indication, finding.indication)
                # Hits from other sources also arrive during an alarm. The finding does not cover those.
                verdict = finding.verdict or (found.label if found.kind == "acoustic" else None)
                on_indications.append(replace(finding, first=found.first, last=found.last, verdict=verdict))
            elif finding.first is not None:
                stretches.append(finding)
        return stretches + on_indications

    def withdraw(self, uid: str) -> None:
        """Take back a finding, or a set of examples."""
        item = self._journal.find(Examples, uid) or self._journal.get(Finding, uid)
        self._journal.write(type(item), uid, item.job, {WITHDRAWN: True})

    # Training material

    def add_examples(
        self, job_id: str, examples: Sweeps | Hits, verified_by: str, *, details: ExampleDetails | None = None
    ) -> Examples:
        if examples.labels is None or not len(examples):
            raise InputError("examples for training need a label each, and there must be at least one")
        labels = [_checked_label(label, verified_by) for label in examples.labels.tolist()]
        kind = "microwave" if isinstance(examples, Sweeps) else "acoustic"
        fields = {
            "counts": Counter(labels),
            "verified_by": verified_by,
            "details": details or {},
            "reference_checks_before": len(self.reference_checks(job_id, kind)),
        }
        return self._add(Examples, job_id, kind, fields, data=packed(replace(examples, labels=np.array(labels))))

    def examples(self, job_id: str) -> list[Examples]:
        references = cache(self.reference_checks)
        return [
            replace(each, suspect=readings.is_suspect(references(job_id, each.kind), each.reference_checks_before))
            for each in self._journal.of_job(Examples, job_id)
        ]

    def example_data(self, examples_id: str) -> Sweeps | Hits:
        kind = self._journal.get(Examples, examples_id).kind
        try:
            return unpacked(kind, self._journal.data(examples_id))
        except (ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise RecordsError(f"{self.path}: the examples {examples_id} are damaged") from error

    def training_examples(self, kind: str, job_id: str | None = None) -> Iterator[Sweeps | Hits]:
        """The stored examples that are not suspect, with the job as their group."""
        for job in self.jobs() if job_id is None else [self.job(job_id)]:
            for each in self.examples(job.id):
                if each.kind == kind and not each.suspect:
                    data = self.example_data(each.id)
                    yield replace(data, groups=np.full(len(data), job.id))

    def confirmed(self, kind: str, job_id: str | None = None) -> Iterator[Confirmed]:
        """Each finding, with those of its readings that are not suspect. Verdicts are never used as labels."""
        for job in self.jobs() if job_id is None else [self.job(job_id)]:
            findings = [finding for finding in self.labelled_stretches(job.id) if finding.kind == kind]
            for position, finding in enumerate(findings):
                first, last = finding.first or 0, finding.last or 0
                peak = self._journal.get(Indication, finding.indication).peak if finding.indication else None
                batches = self.readings(job.id, kind, first=first, last=last)
                if found := confirm(finding, batches, touching(findings[position + 1 :], first, last), peak):
                    yield found

    def _add(
        self,
        item_type: type[Added],
        job_id: str,
        kind: str,
        fields: Mapping[str, object],
        uid: str | None = None,
        data: bytes | None = None,
    ) -> Added:
        if kind not in KINDS:
            raise InputError(f'there is no instrument "{kind}"; choose from {", ".join(KINDS)}')
        uid = uid or new_uid()
        self._journal.write(item_type, uid, self.job(job_id).id, {"kind": kind, "at": self.now(), **fields}, data)
        return self._journal.get(item_type, uid)

    def _add_in_order(self, item_type: type[Added], job_id: str, kind: str, fields: Mapping[str, object]) -> Added:
        with self._database.writing():
            return self._add(
                item_type, job_id, kind, {"after": readings.last_reading(self._database, job_id, kind), **fields}
            )

    def _own_readings(self, job_id: str, kind: str, **ids: int | None) -> dict[str, int | None]:
        """Check that the ids are readings of this job, and return them as plain integers."""
        query = (
            f"SELECT 1 FROM readings JOIN runs ON runs.id = readings.id >> {RUN_BITS} "
            "WHERE readings.id = ? AND job = ? AND kind = ?"
        )
        given = {name: int(reading) for name, reading in ids.items() if reading is not None}
        for reading in set(given.values()):
            if not 0 < reading <= LAST_ID or not self._database.value(query, (reading, job_id, kind)):
                raise InputError(f"{self.path}: job {job_id} has no {kind} reading {reading}")
        if given.get("first", 0) > given.get("last", LAST_ID):
            raise InputError("the first reading of a stretch comes after the last")
        return dict.fromkeys(ids) | given

    def _with_suspect_flags(self, indications: list[Indication]) -> list[Indication]:
        suspect = cache(self.suspect)
        counts = (readings.overlap((each.first, each.last), suspect(each.job, each.kind)) for each in indications)
        return [replace(each, suspect=True) if count else each for each, count in zip(indications, counts, strict=True)]


def _check_names(fields: Mapping[str, object], *allowed: str) -> None:
    if unknown := fields.keys() - allowed:
        raise TypeError(f"cannot change {', '.join(sorted(unknown))}")


def _checked_label(label: str, verified_by: str) -> str:
    if not verified_by.strip():
        raise InputError("say how the label was verified; unverified labels are not stored")
    if not label.strip() or not label.isprintable() or label.strip().casefold() == UNKNOWN:
        raise InputError(f'"{label}" cannot be a label: give what was found, such as crack or sound')
    return label.strip()
