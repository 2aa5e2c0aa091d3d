"""Items, kept as a log of changes that is only ever added to.

Two files merge by taking the union of their logs. A change's revision is one more than the last that its author had
seen, so a later correction wins with no clock. The `items` table holds each item as its changes leave it.
"""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

from cracktone_edge.errors import InputError
from cracktone_edge.records.database import Database, RecordsError, new_uid, to_json
from cracktone_edge.records.items import Item, Job

Stored = TypeVar("Stored", bound=Item | Job)

WITHDRAWN = "withdrawn"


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
            number = self._last_number(change.type, change.job) + 1
            connection.execute(
                "INSERT INTO items VALUES (NULL, ?, ?, ?, ?, ?, ?) "
                "ON CONFLICT (uid) DO UPDATE SET fields = excluded.fields",
                (change.item, change.type, change.job, number, merged, to_json(fields)),
            )

    def count(self, item_type: type[Item], job: str) -> int:
        return self._last_number(type_name(item_type), job)

    def find(self, item_type: type[Stored], uid: str) -> Stored | None:
        return next(iter(self._select(item_type, "uid = ?", uid)), None)

    def get(self, item_type: type[Stored], uid: str) -> Stored:
        found = self.find(item_type, uid)
        if found is None:
            raise InputError(f"{self._database.path}: has no {type_name(item_type)} {uid}")
        return found

    def of_job(self, item_type: type[Stored], job: str, latest: int | None = None) -> list[Stored]:
        skipped = 0 if latest is None else self._last_number(type_name(item_type), job) - latest
        return self._select(item_type, "job = ? AND number > ? ORDER BY number", job, skipped)

    def every(self, item_type: type[Stored], *, merged_too: bool = True) -> list[Stored]:
        return self._select(item_type, "merged <= ? ORDER BY id", merged_too)

    def data(self, uid: str) -> bytes:
        return bytes(self._database.value("SELECT data FROM changes WHERE item = ? AND revision = 1", (uid,)))

    def _last_number(self, name: str, job: str) -> int:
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
