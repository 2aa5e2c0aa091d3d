"""What the technician adds to a job's indications."""

from dataclasses import dataclass

from cracktone_edge.errors import InputError
from cracktone_edge.records import Records


@dataclass(frozen=True)
class Findings:
    records: Records
    job_id: str
    kind: str
    classes: tuple[str, ...]

    def spelt(self, label: str) -> str:
        """The model's own spelling, so that "Crack " does not become a class of its own."""
        return next((name for name in self.classes if name.casefold() == label.strip().casefold()), label.strip())

    def annotate(self, indication: str, position: str = "", note: str = "") -> None:
        if self.records.indication(indication).job != self.job_id:
            raise InputError("that indication belongs to another job")
        self.records.update_indication(indication, position=position, note=note)

    def review(self, indication: str, label: str, verified_by: str, depth_mm: float | None = None) -> None:
        """Confirm an indication with its own label, or correct it with another."""
        label = self.spelt(label)
        self.records.add_finding(self.job_id, self.kind, label, verified_by, indication=indication, depth_mm=depth_mm)

    def add_missed(
        self,
        label: str,
        position: str,
        verified_by: str,
        depth_mm: float | None,
        note: str,
        span: tuple[int, int] | tuple[None, None] = (None, None),
    ) -> None:
        if not position.strip():
            raise InputError("say where the crack is")
        first, last = span
        self.records.add_finding(
            self.job_id,
            self.kind,
            label,
            verified_by,
            first=first,
            last=last,
            depth_mm=depth_mm,
            position=position,
            note=note,
        )

    def withdraw(self, item: str) -> None:
        """Take back a finding, or a set of examples for training."""
        if item not in {each.id for each in (*self.records.findings(self.job_id), *self.records.examples(self.job_id))}:
            raise InputError("this job has no such finding")
        self.records.withdraw(item)
