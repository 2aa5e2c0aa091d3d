"""A job and its entries other than readings: checks, indications, findings, examples, gaps and notices.

They are stored as a log of changes that only grows, so two files merge by taking the union of their logs. A change's
revision is one more than the last that its author had seen, so a later correction wins without a clock. The `items`
table holds each entry's current state. Times are ISO 8601 text for display, and never decide the order.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict, TypeVar

from cracktone_edge.errors import InputError
from cracktone_edge.records.database import Database, RecordsError, new_uid, to_json

if TYPE_CHECKING:
    from cracktone_edge.calibration.gate import CalibrationRecord

PROBE_LIFTED = "probe lifted"
"""The label for an indication caused by lifting the probe. Labelling it "sound" would teach that air is sound metal."""
FINDING_SUFFIX = "f"
"""A finding's id is its indication's id plus this, so that corrections made in different files match when merged."""
WITHDRAWN = "withdrawn"

Details = Mapping[str, object]
"""JSON fields that the `job` package defines: a job's saved state, or the figures that a check measured."""
IndicationDetails = TypedDict(
    "IndicationDetails",
    {"pass": int, "depth_mm": float, "lasted_s": float, "per_minute": int, "alarm_per_minute": int},
    total=False,
)


class ExampleDetails(TypedDict, total=False):
    board: str
    calibration: "CalibrationRecord | None"


@dataclass(frozen=True)
class Job:
    id: str
    asset: str
    place: str
    operator: str
    guided: bool
    """False for a job of `scan` or `listen`, which the page does not resume."""
    details: Details
    started_at: str
    note: str = ""
    closed_at: str | None = None


@dataclass(frozen=True)
class Item:
    id: str
    job: str
    kind: str
    """The instrument: `microwave` or `acoustic`."""
    at: str
    number: int
    """Counted from 1, among the job's items of this type."""


@dataclass(frozen=True)
class Check(Item):
    name: str
    passed: bool
    summary: str
    reference: bool
    """Whether it verifies the instrument. If such a check fails, the readings on both sides of it are suspect."""
    details: Details
    after: int
    """The id of the job's last reading before the check, or 0."""


@dataclass(frozen=True)
class Indication(Item):
    label: str
    first: int
    last: int
    peak: int | None
    position: str
    note: str
    details: IndicationDetails
    suspect: bool = False


@dataclass(frozen=True)
class Finding(Item):
    """What a person verified by other means, about an indication, a stretch of readings, or a missed crack."""

    label: str
    verified_by: str
    indication: str | None
    first: int | None
    last: int | None
    verdict: str | None
    """If given, the finding covers only those readings from `first` to `last` that had this verdict."""
    depth_mm: float | None
    position: str
    note: str


@dataclass(frozen=True)
class Examples(Item):
    """Labelled sweeps or reference hits, recorded for training."""

    counts: Mapping[str, int]
    verified_by: str
    details: ExampleDetails
    reference_checks_before: int
    suspect: bool = False


@dataclass(frozen=True)
class Gap(Item):
    reason: str
    lost: int | None
    """How many readings were lost, if that is known."""
    duration_s: float | None
    after: int


@dataclass(frozen=True)
class Notice(Item):
    text: str
    warning: bool
    after: int


Stored = TypeVar("Stored", bound=Item | Job)


class Change(NamedTuple):
    uid: str
    item: str
    type: str
    job: str
    revision: int
    fields: str
    data: bytes | None


def type_name(item_type: type) -> str:
    return item_type.__name__.lower()


class Journal:
    def __init__(self, database: Database) -> None:
        self._database = database

    def write(
        self,
        item_type: type[Stored],
        uid: str,
        job: str,
        fields: Mapping[str, object],
        data: bytes | None = None,
        *,
        flush: bool = True,
    ) -> None:
        """Add an item, or change some of its fields."""
        with self._database.writing(flush=flush):
            revision = self.revision(uid) + 1
            self.apply(Change(new_uid(), uid, type_name(item_type), job, revision, to_json(fields), data), merged=False)

    def revision(self, uid: str) -> int:
        return self._database.value("SELECT max(revision) FROM changes WHERE item = ?", (uid,)) or 0

    def apply(self, change: Change, *, merged: bool) -> None:
        with self._database.writing() as connection:
            connection.execute("INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", change)
            fields: dict[str, object] = {}
            history = "SELECT fields FROM changes WHERE item = ? ORDER BY revision, uid"
            for (changed,) in connection.execute(history, (change.item,)):
                fields |= json.loads(changed)
            number = self.count(change.type, change.job) + 1
            connection.execute(
                "INSERT INTO items VALUES (NULL, ?, ?, ?, ?, ?, ?) "
                "ON CONFLICT (uid) DO UPDATE SET fields = excluded.fields",
                (change.item, change.type, change.job, number, merged, to_json(fields)),
            )

    def find(self, item_type: type[Stored], uid: str) -> Stored | None:
        return next(iter(self._select(item_type, "uid = ?", uid)), None)

    def get(self, item_type: type[Stored], uid: str) -> Stored:
        found = self.find(item_type, uid)
        if found is None:
            raise InputError(f"{self._database.path}: has no {type_name(item_type)} {uid}")
        return found

    def of_job(self, item_type: type[Stored], job: str, latest: int | None = None) -> list[Stored]:
        skipped = 0 if latest is None else self.count(type_name(item_type), job) - latest
        return self._select(item_type, "job = ? AND number > ? ORDER BY number", job, skipped)

    def every(self, item_type: type[Stored], *, merged_too: bool = True) -> list[Stored]:
        return self._select(item_type, "merged <= ? ORDER BY id", merged_too)

    def data(self, uid: str) -> bytes:
        return bytes(self._database.value("SELECT data FROM changes WHERE item = ? AND revision = 1", (uid,)))

    def count(self, name: str, job: str) -> int:
        return self._database.value("SELECT max(number) FROM items WHERE type = ? AND job = ?", (name, job)) or 0

    def _select(self, item_type: type[Stored], condition: str, *values: object) -> list[Stored]:
        query = f"SELECT uid, job, number, fields FROM items WHERE type = ? AND {condition}"
        found = []
        try:
            for uid, job, number, text in self._database.rows(query, (type_name(item_type), *values)):
                fields: dict[str, Any] = json.loads(text)
                if item_type is not Job:
                    fields |= {"job": job, "number": number}
                if not fields.pop(WITHDRAWN, False):
                    found.append(item_type(id=uid, **fields))
        except (ValueError, TypeError) as error:
            raise RecordsError(f"{self._database.path}: a stored {type_name(item_type)} is damaged") from error
        return found
