"""Merging records files: adding to one file whatever it lacks from another."""

import json
import logging
from typing import NamedTuple

from cracktone_edge.records.database import Database, RecordsError, to_json
from cracktone_edge.records.journal import FINDING_SUFFIX, Change, Finding, Indication, Job, Journal, type_name
from cracktone_edge.records.readings import RUN_BITS, select_runs

_READING_FIELDS = ("first", "last", "peak", "after")  # these hold reading ids, which differ from file to file


class Merged(NamedTuple):
    """How much a merge added."""

    jobs: int
    readings: int
    entries: int
    """Checks, indications, findings and the like, and corrections of them."""


def merge(target: Database, source: Database) -> Merged:
    with source.snapshot():
        if source.value("PRAGMA quick_check(1)") != "ok":
            raise RecordsError(f"{source.path}: damaged, so nothing was merged from it")
        with target.writing() as connection:
            connection.executemany("INSERT OR IGNORE INTO models VALUES (?, ?)", source.rows("SELECT * FROM models"))
            readings, shifts = _copy_runs(target, source)
            try:
                jobs, entries = _copy_changes(target, source, shifts)
            except (ValueError, TypeError, KeyError) as error:
                raise RecordsError(f"{source.path}: an entry is damaged, so nothing was merged from it") from error
    return Merged(jobs, readings, entries)


def _copy_runs(target: Database, source: Database) -> tuple[int, dict[int, int]]:
    """Return the number of new readings and, for each source run, the amount to add to its reading ids."""
    held = {run.id: run.count for run in select_runs(target)}
    added, shifts = 0, {}
    with target.writing() as writer, source.snapshot() as reader:
        for run in select_runs(source):
            _, uid, *setup = reader.execute("SELECT * FROM runs WHERE id = ?", (run.id,)).fetchone()
            writer.execute("INSERT OR IGNORE INTO runs VALUES (NULL, ?, ?, ?, ?, ?)", (uid, *setup))
            own_id = target.value("SELECT id FROM runs WHERE uid = ?", (uid,))
            shifts[run.id] = (own_id - run.id) << RUN_BITS
            count = held.get(own_id, 0)
            if run.count > count:  # a run only ever grows at its end
                added += run.count - count
                readings = reader.execute(
                    "SELECT id + ?, time_s, label, nearest, reason, numbers, raw FROM readings "
                    "WHERE id BETWEEN ? AND ?",
                    (shifts[run.id], run.first + count, run.last),
                )
                writer.executemany("INSERT INTO readings VALUES (?, ?, ?, ?, ?, ?, ?)", readings)
                tallies = "SELECT ?, time_s, label, reason, count FROM tallies WHERE run = ?"
                writer.executemany(
                    "REPLACE INTO tallies VALUES (?, ?, ?, ?, ?)", reader.execute(tallies, (own_id, run.id))
                )
    return added, shifts


def _copy_changes(target: Database, source: Database, shifts: dict[int, int]) -> tuple[int, int]:
    journal = Journal(target)
    jobs = entries = 0
    disputed = set()
    with source.snapshot() as reader:
        for row in reader.execute(f"SELECT {', '.join(Change._fields)} FROM changes ORDER BY id"):
            change = Change(*row)
            if target.value("SELECT 1 FROM changes WHERE uid = ?", (change.uid,)):
                continue
            fields = json.loads(change.fields)
            fields |= {
                name: fields[name] + shifts[fields[name] >> RUN_BITS] for name in _READING_FIELDS if fields.get(name)
            }
            if change.type == type_name(Finding) and journal.revision(change.item) >= change.revision:
                own = journal.find(Finding, change.item)
                if own is None or own.label != fields.get("label"):
                    disputed.add(change.item)
            journal.apply(change._replace(fields=to_json(fields)), merged=True)
            if change.type == type_name(Job) and change.revision == 1:
                jobs += 1
            else:
                entries += 1
    for uid in sorted(disputed):
        finding, indication = journal.find(Finding, uid), journal.find(Indication, uid.removesuffix(FINDING_SUFFIX))
        if indication:
            logging.warning(
                "%s: the finding on indication %d of job %s was changed in both files. It is now recorded as %s; "
                "to change that, run `cracktone records confirm`.",
                source.path,
                indication.number,
                indication.job,
                finding.label if finding else "withdrawn",
            )
    return jobs, entries
