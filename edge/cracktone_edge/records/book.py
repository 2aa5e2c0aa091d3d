"""What was made of the readings: indications, people's findings, and labelled material for training."""

import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.errors import InputError
from cracktone_edge.microwave.sweeps import Sweeps
from cracktone_edge.model import KINDS, UNKNOWN
from cracktone_edge.records.confirmed import Confirmed, confirm, touching
from cracktone_edge.records.database import RecordsError
from cracktone_edge.records.examples import packed, unpacked
from cracktone_edge.records.items import (
    FINDING_SUFFIX,
    Details,
    Examples,
    Finding,
    Indication,
)
from cracktone_edge.records.journal import WITHDRAWN
from cracktone_edge.records.logbook import Logbook, check_names
from cracktone_edge.records.runs import (
    LAST_ID,
    RUN_BITS,
)
from cracktone_edge.records.suspicion import is_doubtful, overlap

_INDICATION_FIELDS = {"last", "peak", "label", "position", "note", "details"}


class Records(Logbook):
    """A records file. Every write is committed when its call returns, and any thread may call."""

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
        details: Details | None = None,
    ) -> Indication:
        fields = {"label": label, "position": position, "note": note, "details": details or {}}
        with self._database.writing(flush=False):  # as safe as its readings, and no slower to show
            readings = self._own_readings(job_id, kind, first=first, last=last, peak=peak)
            return self.indication(self._add(Indication, job_id, kind, fields | readings).id)

    def update_indication(self, indication_id: str, **fields: Any) -> Indication:
        check_names(fields, _INDICATION_FIELDS)
        with self._database.writing(flush=not fields.keys().isdisjoint(("position", "note"))):
            old = self._journal.get(Indication, indication_id)
            ids = {name: fields[name] for name in ("last", "peak") if name in fields}
            fields |= self._own_readings(old.job, old.kind, first=old.first, **ids)
            self._journal.write(Indication, old.id, old.job, fields)
        return self.indication(indication_id)

    def indication(self, indication_id: str) -> Indication:
        return self._marked([self._journal.get(Indication, indication_id)])[0]

    def indications(self, job_id: str, latest: int | None = None) -> list[Indication]:
        return self._marked(self._journal.of_job(Indication, job_id, latest))

    def count_indications(self, job_id: str) -> int:
        return self._journal.count(Indication, job_id)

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
        """A later finding on the same indication takes the place of the earlier one."""
        label = _known_label(label, verified_by)
        if (first is None) != (last is None):
            raise InputError("a finding on a stretch of readings needs both its first and its last")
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
        """The findings that are of readings, with `first` and `last` set. Where two overlap, the later one holds.

        Findings on indications come last, as each is more particular than one on a whole stretch.
        """
        stretches, particular = [], []
        for finding in self.findings(job_id):
            if finding.indication is not None:
                found = self._journal.get(Indication, finding.indication)
                # Hits of other sources arrive during an alarm, and the finding is not of them.
                verdict = finding.verdict or (found.label if found.kind == "acoustic" else None)
                particular.append(replace(finding, first=found.first, last=found.last, verdict=verdict))
            elif finding.first is not None:
                stretches.append(finding)
        return stretches + particular

    def withdraw(self, uid: str) -> None:
        """Take back a finding, or a set of examples."""
        item = self._journal.find(Examples, uid) or self._journal.get(Finding, uid)
        self._journal.write(type(item), uid, item.job, {WITHDRAWN: True})

    # Training material

    def add_examples(
        self, job_id: str, examples: Sweeps | Hits, verified_by: str, *, details: Details | None = None
    ) -> Examples:
        if examples.labels is None or not len(examples):
            raise InputError("examples for training need a label each, and there must be at least one")
        labels = [_known_label(label, verified_by) for label in examples.labels.tolist()]
        kind = "microwave" if isinstance(examples, Sweeps) else "acoustic"
        fields = {
            "counts": Counter(labels),
            "verified_by": verified_by,
            "details": details or {},
            "reference_checks_before": len(self.reference_checks(job_id, kind)),
        }
        return self._add(Examples, job_id, kind, fields, data=packed(replace(examples, labels=np.array(labels))))

    def examples(self, job_id: str) -> list[Examples]:
        references = {kind: self.reference_checks(job_id, kind) for kind in KINDS}
        return [
            replace(each, suspect=is_doubtful(references[each.kind], each.reference_checks_before))
            for each in self._journal.of_job(Examples, job_id)
        ]

    def example_data(self, examples_id: str) -> Sweeps | Hits:
        kind = self._journal.get(Examples, examples_id).kind
        try:
            return unpacked(kind, self._journal.data(examples_id))
        except (ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise RecordsError(f"{self.path}: the examples {examples_id} are damaged") from error

    def training_examples(self, kind: str, job_id: str | None = None) -> Iterator[Sweeps | Hits]:
        """Those that are not suspect, grouped by job."""
        for job in self.jobs() if job_id is None else [self.job(job_id)]:
            for each in self.examples(job.id):
                if each.kind == kind and not each.suspect:
                    data = self.example_data(each.id)
                    yield replace(data, groups=np.full(len(data), job.id))

    def confirmed(self, kind: str, job_id: str | None = None) -> Iterator[Confirmed]:
        """Each finding once, with those of its readings that are not suspect. No model's verdict is a label."""
        for job in self.jobs() if job_id is None else [self.job(job_id)]:
            findings = [finding for finding in self.labelled_stretches(job.id) if finding.kind == kind]
            for position, finding in enumerate(findings):
                first, last = finding.first or 0, finding.last or 0
                peak = self._journal.get(Indication, finding.indication).peak if finding.indication else None
                batches = self.readings(job.id, kind, first=first, last=last)
                if found := confirm(finding, batches, touching(findings[position + 1 :], first, last), peak):
                    yield found

    def _own_readings(self, job_id: str, kind: str, **ids: int | None) -> dict[str, int | None]:
        """The ids as plain numbers, once they are known to be readings of this job."""
        query = (
            f"SELECT 1 FROM readings JOIN runs ON runs.id = readings.id >> {RUN_BITS} "
            "WHERE readings.id = ? AND job = ? AND kind = ?"
        )
        given = {name: int(reading) for name, reading in ids.items() if reading is not None}
        for reading in set(given.values()):
            if not 0 < reading <= LAST_ID or not self._database.value(query, (reading, job_id, kind)):
                raise InputError(f"{self.path}: job {job_id} has no {kind} reading {reading}")
        if given.get("first", 0) > given.get("last", LAST_ID):
            raise InputError("the first reading of a stretch comes after its last")
        return dict.fromkeys(ids) | given

    def _marked(self, indications: list[Indication]) -> list[Indication]:
        suspect = cache(self.suspect)
        return [
            replace(each, suspect=True) if overlap((each.first, each.last), suspect(each.job, each.kind)) else each
            for each in indications
        ]


def _known_label(label: str, verified_by: str) -> str:
    if not verified_by.strip():
        raise InputError("say how it was verified: a label that nobody checked is not kept")
    if not label.strip() or not label.isprintable() or label.strip().casefold() == UNKNOWN:
        raise InputError(f'"{label}" cannot be a label: give what was found, such as crack or sound')
    return label.strip()
