"""The SQLite file: its tables, its format version, and transactions that survive a kill or a full disk."""

import json
import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, cast

from cracktone_edge.errors import CracktoneError, InputError
from cracktone_edge.files import partial_path, sync_folder

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"CrkT")
_BUSY_TIMEOUT_S = 30
_PAGE_BYTES = 8192  # holds three hits of 1024 samples; the default holds one, and is half empty

_TABLES = (
    "CREATE TABLE models (id TEXT PRIMARY KEY, document TEXT NOT NULL)",
    """CREATE TABLE runs (id INTEGER PRIMARY KEY, uid TEXT NOT NULL UNIQUE, job TEXT NOT NULL, kind TEXT NOT NULL,
        purpose TEXT NOT NULL, setup TEXT NOT NULL)""",
    "CREATE INDEX runs_of_job ON runs (job)",
    """CREATE TABLE readings (id INTEGER PRIMARY KEY, time_s REAL NOT NULL, label TEXT NOT NULL, nearest TEXT NOT NULL,
        reason TEXT NOT NULL, numbers BLOB NOT NULL, raw BLOB NOT NULL)""",
    """CREATE TABLE tallies (run INTEGER, time_s INTEGER, label TEXT, reason TEXT, count INTEGER NOT NULL,
        PRIMARY KEY (run, time_s, label, reason)) WITHOUT ROWID""",
    """CREATE TABLE changes (id INTEGER PRIMARY KEY, uid TEXT NOT NULL UNIQUE, item TEXT NOT NULL, type TEXT NOT NULL,
        job TEXT NOT NULL, revision INTEGER NOT NULL, fields TEXT NOT NULL, data BLOB)""",
    "CREATE INDEX changes_of_item ON changes (item, revision, uid)",
    """CREATE TABLE items (id INTEGER PRIMARY KEY, uid TEXT NOT NULL UNIQUE, type TEXT NOT NULL, job TEXT NOT NULL,
        number INTEGER NOT NULL, merged INTEGER NOT NULL, fields TEXT NOT NULL)""",
    "CREATE INDEX items_of_job ON items (type, job, number)",
)


class RecordsError(CracktoneError):
    """The records cannot be read or written, so a job must stop."""


def new_uid() -> str:
    return os.urandom(8).hex()


def to_json(value: object) -> str:
    # A lone surrogate in someone's text could never be written out again.
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode(errors="replace").decode()


class Database:
    """Each thread has a connection of its own, so that a long report never holds up a reading."""

    def __init__(self, path: Path, *, writable: bool, create: bool) -> None:
        self.path = path
        self._writable = writable
        self._local = threading.local()
        self._connections: list[sqlite3.Connection] = []
        self._write_lock = threading.RLock()  # SQLite's own wait for a writer polls, which adds delay
        if path.is_dir():
            raise InputError(f"{path}: is a folder; give the name of a records file")
        if create:
            path.parent.mkdir(parents=True, exist_ok=True)
        elif not path.exists():
            raise InputError(f"{path}: no such records file")
        try:
            self._prepare(create)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        while self._connections:
            self._connections.pop().close()

    def rows(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        with self.explaining_errors():
            return self._connection.execute(query, values).fetchall()

    def value(self, query: str, values: Sequence[object] = ()) -> Any:
        """The first cell of the result, or None."""
        rows = self.rows(query, values)
        return rows[0][0] if rows else None

    @contextmanager
    def writing(self, *, flush: bool = True) -> Iterator[sqlite3.Connection]:
        """A write transaction. Its commit survives a killed process and, with `flush`, a power cut too."""
        with self._write_lock, self._transaction("BEGIN IMMEDIATE", flush) as connection:
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[sqlite3.Connection]:
        """This thread sees the file as it is now, whatever others write meanwhile."""
        with self._transaction("BEGIN", flush=False) as connection:
            yield connection

    @contextmanager
    def explaining_errors(self, path: Path | None = None) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise RecordsError(f"{path or self.path}: {_explanation(error)}") from error

    def backup(self, target: Path) -> None:
        if target.exists():
            raise InputError(f"{target}: already exists; give a new name, or merge into it")
        target.parent.mkdir(parents=True, exist_ok=True)
        with partial_path(target, target.parent) as staging, self.explaining_errors(target):
            staging.mkdir()  # a folder, so that SQLite's own log files are cleaned up too
            with closing(sqlite3.connect(staging / target.name)) as copy:
                self._connection.backup(copy)
                copy.execute("PRAGMA journal_mode = DELETE")
            (staging / target.name).rename(target)
            sync_folder(target.parent)

    @contextmanager
    def _transaction(self, begin: str, flush: bool) -> Iterator[sqlite3.Connection]:
        with self.explaining_errors():
            connection = self._connection
            if connection.in_transaction:
                yield connection
                return
            connection.execute("PRAGMA synchronous = FULL" if flush else "PRAGMA synchronous = NORMAL")
            with connection:
                connection.execute(begin)
                yield connection

    @property
    def _connection(self) -> sqlite3.Connection:
        if not hasattr(self._local, "connection"):
            connection = sqlite3.connect(
                self._uri(), _BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False, uri=True
            )
            self._connections.append(connection)
            connection.execute("PRAGMA trusted_schema = OFF")
            connection.execute(f"PRAGMA query_only = {not self._writable}")
            self._local.connection = connection
        return cast(sqlite3.Connection, self._local.connection)

    def _uri(self) -> str:
        path = self.path.resolve()
        if self._writable:
            return path.as_uri()
        if Path(f"{path}-wal").exists():
            return f"{path.as_uri()}?mode=ro"
        # A read-only connection could not remove the log files that it makes, nor make them on a write-protected card.
        unlocked = os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)
        return f"{path.as_uri()}?{'mode=rw' if unlocked else 'immutable=1'}"

    def _prepare(self, create: bool) -> None:
        if create and self._is_empty():
            self.rows(f"PRAGMA page_size = {_PAGE_BYTES}")
            with self.writing() as connection:
                if self._is_empty():  # another program may have come first
                    for statement in _TABLES:
                        connection.execute(statement)
                    connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                    connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        if self.value("PRAGMA application_id") != _APPLICATION_ID:
            raise RecordsError(f"{self.path}: {'is empty' if self._is_empty() else 'not a cracktone records file'}")
        version = self.value("PRAGMA user_version")
        if version != FORMAT_VERSION:
            raise RecordsError(
                f"{self.path}: its format version is {version} and this cracktone reads version {FORMAT_VERSION}; "
                "upgrade cracktone"
            )
        if self._writable:
            self._start_log()

    def _start_log(self) -> None:
        # SQLite does not wait for this lock, which two programs that start together both want.
        deadline_s = time.monotonic() + _BUSY_TIMEOUT_S
        with self.explaining_errors():
            while True:
                try:
                    self._connection.execute("PRAGMA journal_mode = WAL").fetchall()
                    return
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline_s:
                        raise
                    time.sleep(0.01)

    def _is_empty(self) -> bool:
        # SQLite takes a file of one byte for an empty database.
        return not self.value("SELECT count(*) FROM sqlite_master") and self.path.stat().st_size != 1


def _explanation(error: sqlite3.Error) -> str:
    kept = "what was stored before is safe"
    return {
        sqlite3.SQLITE_FULL: f"the disk is full, so nothing more can be recorded; {kept}. Free some space",
        sqlite3.SQLITE_IOERR: f"the disk is full or failing, so nothing more can be recorded; {kept}",
        sqlite3.SQLITE_NOTADB: "not a cracktone records file",
        sqlite3.SQLITE_CORRUPT: "damaged or cut short; copy it again with `cracktone records backup`",
        sqlite3.SQLITE_BUSY: f"another program has kept it locked for {_BUSY_TIMEOUT_S} s",
        sqlite3.SQLITE_READONLY: "is read-only, so nothing can be recorded in it",
        sqlite3.SQLITE_CANTOPEN: "cannot be opened; check its permissions and those of its folder",
    }.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, str(error))
