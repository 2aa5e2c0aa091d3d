"""What the instrument did: a records file's jobs, readings, checks and gaps."""

import json
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from datetime import datetime, timedelta
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeVar

from cracktone_edge.errors import InputError
from cracktone_edge.files import home
from cracktone_edge.model import KINDS, Document
from cracktone_edge.records import merging
from cracktone_edge.records.database import Database, new_uid
from cracktone_edge.records.items import (
    Check,
    Details,
    Gap,
    Item,
    Job,
    Notice,
)
from cracktone_edge.records.journal import Journal
from cracktone_edge.records.runs import (
    INSPECTION,
    LAST_ID,
    Readings,
    Run,
    RunWriter,
    Setup,
    Span,
    Tally,
    last_reading,
    read_run,
    select_runs,
)
from cracktone_edge.records.suspicion import doubtful_spans, overlap

Added = TypeVar("Added", bound=Item)
File = str | PathLike[str]

_JOB_FIELDS = {"asset", "place", "operator", "note", "details"}


class Logbook:
    def __init__(self, path: File | None, *, writable: bool, create: bool) -> None:
        self.path = home() / "records.db" if path is None else Path(path)
        self._database = Database(self.path, writable=writable, create=create)
        self._journal = Journal(self._database)
        self._given_date: tuple[datetime, float] | None = None

    @classmethod
    def open(cls, path: File | None = None, create: bool = True) -> Self:
        """Without a path, this device's own records."""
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

    def merge(self, other: File) -> merging.Merged:
        """Add what the other file has and this one lacks, all or nothing."""
        with Logbook.read_only(other) as source:
            return merging.merge(self._database, source._database)

    def backup(self, path: File) -> None:
        """One whole new file, even while readings are being added."""
        self._database.backup(Path(path))

    def snapshot(self) -> AbstractContextManager[object]:
        """Within it, this thread's questions are all answered from the file as it is now."""
        return self._database.snapshot()

    def set_date(self, now: datetime) -> None:
        """Count from this date from now on, whatever the system's clock says."""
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
        check_names(fields, _JOB_FIELDS)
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

    def start_run(self, setup: Setup, model: Document) -> RunWriter:
        self.job(setup.job)
        return RunWriter(self._database, setup, model, self.now())

    def runs(self, job_id: str | None = None, kind: str | None = None, *, purpose: str | None = None) -> list[Run]:
        return select_runs(self._database, job=job_id, kind=kind, purpose=purpose)

    def readings(
        self,
        job_id: str | None = None,
        kind: str | None = None,
        *,
        first: int = 0,
        last: int | None = None,
        purpose: str | None = None,
    ) -> Iterator[Readings]:
        """Oldest first, in batches that are each of one run."""
        span = (int(first), LAST_ID if last is None else int(last))
        suspect = cache(self.suspect)
        for run in select_runs(self._database, span, job=job_id, kind=kind, purpose=purpose):
            yield from read_run(self._database, run, span, suspect(run.job, run.kind))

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

    def model_document(self, model_id: str) -> Document:
        text = self._database.value("SELECT document FROM models WHERE id = ?", (model_id,))
        if text is None:
            raise InputError(f"{self.path}: has no readings by the model {model_id}")
        document: Document = json.loads(text)
        return document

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
        """From the last good reference check before each failed one, to the first good one after it."""
        return doubtful_spans(self.reference_checks(job_id, kind))

    def count_suspect(self, job_id: str, kind: str) -> int:
        """How many readings of the part are suspect."""
        spans = self.suspect(job_id, kind)
        return sum(overlap((run.first, run.last), spans) for run in self.runs(job_id, kind, purpose=INSPECTION))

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
            return self._add(item_type, job_id, kind, {"after": last_reading(self._database, job_id, kind), **fields})


def check_names(fields: Mapping[str, object], allowed: set[str]) -> None:
    if unknown := fields.keys() - allowed:
        raise TypeError(f"cannot change {', '.join(sorted(unknown))}")
