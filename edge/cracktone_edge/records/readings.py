"""Readings, stored in runs. A run is a series of readings taken with one set-up.

A reading's id is its run's id, shifted left, plus its number in the run. So ids give the order without a clock, and a
run is one unbroken range of the table.
"""

import json
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import pairwise, repeat
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict, cast

import numpy as np
from numpy.typing import NDArray

from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.arrays import Flags, Floats, Integers
from cracktone_edge.model import ModelDocument, ModelInput, Verdicts
from cracktone_edge.records.database import Database, RecordsError, new_uid, to_json
from cracktone_edge.records.journal import Check

if TYPE_CHECKING:
    from cracktone_edge.calibration.gate import CalibrationRecord

INSPECTION = "inspection"
"""The `purpose` of readings of the part. Other readings, such as a reference check's, do not count in the result."""

RUN_BITS = 32
LAST_ID = 2**53 - 1
SLOT_S = 10
_FLUSH_INTERVAL_S = 1.0
_BATCH_BYTES = 2**22
_MAX_BATCH_READINGS = 8192
_NUMBER = np.dtype("<f8")
_COLUMNS = ("ids", "times_s", "raw", "levels_db", "suspect")

Span = tuple[int, int]
"""The first and the last id of some readings."""


class BoardRecord(TypedDict, total=False):
    """The fields of the board's `BoardInfo` that are read back. All of them are stored."""

    serial: str
    firmware: str
    simulated: bool


class RunSettings(TypedDict, total=False):
    """A microwave run has `sound_class`, and an acoustic run has the others."""

    sound_class: str | None
    sample_rate_hz: float
    pretrigger_samples: int | None
    volts_per_code: float
    zero_code: int
    threshold_v: float
    hit_definition_us: float


@dataclass(frozen=True)
class Setup:
    job: str
    kind: str
    purpose: str
    model_id: str
    input: ModelInput
    board: BoardRecord
    calibration: "CalibrationRecord | None"
    sensor: str
    gain_db: float | None
    settings: RunSettings


@dataclass(frozen=True)
class Run(Setup):
    id: int
    started_at: str
    raw_type: str
    raw_width: int
    estimate_names: Sequence[str]
    count: int

    @property
    def sound_class(self) -> str | None:
        """The model's label for sound metal, if it has one."""
        return self.settings.get("sound_class")

    @property
    def first(self) -> int:
        return (self.id << RUN_BITS) + 1

    @property
    def last(self) -> int:
        return (self.id << RUN_BITS) + self.count


@dataclass(frozen=True)
class Readings:
    run: Run
    ids: NDArray[np.int64]
    times_s: Floats
    """Since the run began, by a clock that cannot jump."""
    raw: NDArray[Any]
    """As the board gave them: levels in dB, or ADC codes."""
    levels_db: Floats
    """After the calibration. For hits it has no columns."""
    verdicts: Verdicts
    suspect: Flags

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def inputs(self) -> Floats:
        """Calibrated levels in dB, or samples in volts."""
        return self.levels_db if self.run.kind == "microwave" else hits_of(self.raw, self.run.settings).waveforms_v

    def take(self, rows: Integers | Flags | slice) -> "Readings":
        return replace(self, verdicts=self.verdicts[rows], **{name: getattr(self, name)[rows] for name in _COLUMNS})


class Tally(NamedTuple):
    run: int
    time_s: int
    """The start of an interval `SLOT_S` long, counted from the start of the run."""
    label: str
    reason: str
    readings: int


def hits_of(codes: Integers, settings: RunSettings) -> Hits:
    waveforms_v = np.subtract(codes, settings["zero_code"], dtype=np.float32)
    waveforms_v *= np.float32(settings["volts_per_code"])
    return Hits(waveforms_v, settings["sample_rate_hz"], settings["pretrigger_samples"])


class RunWriter:
    """Adds readings to a run. The run itself is stored together with its first readings."""

    def __init__(self, database: Database, setup: Setup, model: ModelDocument, started_at: str) -> None:
        self._database = database
        self._setup = setup
        self._model = model
        self._started_at = started_at
        self._run: Run | None = None
        self._count = 0
        self._flush_due_s = 0.0

    def append(
        self, times_s: Floats, raw: NDArray[Any], verdicts: Verdicts, levels_db: Floats | None = None
    ) -> Readings:
        """The readings are committed when this returns."""
        count = len(raw)
        levels_db = np.empty((count, 0)) if levels_db is None else levels_db
        run, stored = self._run, self._count
        now_s = time.monotonic()
        flush = now_s >= self._flush_due_s
        with self._database.writing(flush=flush) as connection:
            if run is None or (stored + count) >> RUN_BITS:
                run, stored = self._begin(raw, list(verdicts.estimates)), 0
            first = run.first + stored
            numbers = np.column_stack([levels_db, *(verdicts.estimates[name] for name in run.estimate_names)])
            labels, reasons = verdicts.labels.tolist(), verdicts.reasons.tolist()
            columns = (times_s.tolist(), labels, verdicts.nearest.tolist(), reasons)
            blobs = (_blobs(numbers, _NUMBER), _blobs(raw, np.dtype(run.raw_type)))
            connection.executemany(
                "INSERT INTO readings VALUES (?, ?, ?, ?, ?, ?, ?)",
                zip(range(first, first + count), *columns, *blobs, strict=True),
            )
            slots_s = (times_s // SLOT_S * SLOT_S).tolist()
            connection.executemany(
                "INSERT INTO tallies VALUES (?, ?, ?, ?, ?) "
                "ON CONFLICT (run, time_s, label, reason) DO UPDATE SET count = count + excluded.count",
                [(*key, n) for key, n in Counter(zip(repeat(run.id), slots_s, labels, reasons)).items()],
            )
        self._run, self._count = run, stored + count
        if flush:
            self._flush_due_s = now_s + _FLUSH_INTERVAL_S
        ids = np.arange(first, first + count, dtype=np.int64)
        return Readings(run, ids, times_s, raw, levels_db, verdicts, np.zeros(count, dtype=bool))

    def _begin(self, raw: NDArray[Any], estimate_names: list[str]) -> Run:
        setup = self._setup
        fields: dict[str, Any] = asdict(setup) | {
            "started_at": self._started_at,
            "raw_type": raw.dtype.newbyteorder("<").str,
            "raw_width": raw.shape[1],
            "estimate_names": estimate_names,
        }
        with self._database.writing() as connection:
            connection.execute("INSERT OR IGNORE INTO models VALUES (?, ?)", (setup.model_id, to_json(self._model)))
            row = (new_uid(), setup.job, setup.kind, setup.purpose, to_json(fields))
            run_id = connection.execute("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid
        return Run(id=run_id or 0, count=0, **fields)


def _blobs(rows: NDArray[Any], dtype: np.dtype[Any]) -> list[bytes]:
    packed = np.ascontiguousarray(rows, dtype)
    if not packed.shape[1]:
        return [b""] * len(packed)
    return cast(list[bytes], packed.view(f"V{packed[0].nbytes}").ravel().tolist())


_LAST_OF_RUN = f"SELECT max(id) FROM readings WHERE id > runs.id << {RUN_BITS} AND id < (runs.id + 1) << {RUN_BITS}"


def select_runs(database: Database, span: Span = (0, LAST_ID), **wanted: str | None) -> list[Run]:
    """The runs that overlap the span, filtered by `job`, `kind` or `purpose`."""
    given = {column: value for column, value in wanted.items() if value is not None}
    conditions = "".join(f" AND {column} = ?" for column in given)
    rows = database.rows(
        f"SELECT id, setup, ({_LAST_OF_RUN}) FROM runs WHERE id BETWEEN ? AND ?{conditions} ORDER BY id",
        (span[0] >> RUN_BITS, span[1] >> RUN_BITS, *given.values()),
    )
    try:
        return [Run(id=run, count=last - (run << RUN_BITS), **json.loads(setup)) for run, setup, last in rows]
    except (ValueError, TypeError) as error:
        raise RecordsError(f"{database.path}: a stored run is damaged") from error


def last_reading(database: Database, job: str, kind: str) -> int:
    query = f"SELECT ({_LAST_OF_RUN}) FROM runs WHERE job = ? AND kind = ? ORDER BY id DESC LIMIT 1"
    return database.value(query, (job, kind)) or 0


def read_run(database: Database, run: Run, span: Span, suspect: Sequence[Span]) -> Iterator[Readings]:
    """Each batch is one short query, so that a slow consumer never stops SQLite from emptying its log."""
    step = max(1, min(_MAX_BATCH_READINGS, _BATCH_BYTES // (run.raw_width * np.dtype(run.raw_type).itemsize)))
    last = min(span[1], run.last)
    for first in range(max(span[0], run.first), last + 1, step):
        query = "SELECT * FROM readings WHERE id BETWEEN ? AND ? ORDER BY id"
        try:
            readings = _decoded(run, database.rows(query, (first, min(first + step - 1, last))))
        except (ValueError, TypeError) as error:
            raise RecordsError(f"{database.path}: the readings from {first} on are damaged") from error
        for start, stop in suspect:
            readings.suspect[(readings.ids >= start) & (readings.ids <= stop)] = True
        yield readings


def _decoded(run: Run, rows: list[Any]) -> Readings:
    ids, times_s, labels, nearest, reasons, number_blobs, raw_blobs = zip(*rows, strict=True)
    tones = run.raw_width if run.kind == "microwave" else 0
    numbers = np.frombuffer(b"".join(number_blobs), _NUMBER).reshape(len(rows), tones + len(run.estimate_names))
    raw = np.frombuffer(b"".join(raw_blobs), run.raw_type).reshape(len(rows), run.raw_width)
    estimates = dict(zip(run.estimate_names, numbers[:, tones:].T, strict=True))
    verdicts = Verdicts(np.array(labels), np.array(nearest), np.array(reasons), estimates)
    suspect = np.zeros(len(rows), dtype=bool)
    return Readings(run, np.array(ids, dtype=np.int64), np.array(times_s), raw, numbers[:, :tones], verdicts, suspect)


def joined(batches: Sequence[Readings]) -> Readings:
    """Join batches of one run into a single batch."""
    if len(batches) == 1:
        return batches[0]
    parts = [batch.verdicts for batch in batches]
    estimates = {name: np.concatenate([part.estimates[name] for part in parts]) for name in parts[0].estimates}
    verdicts = Verdicts(**concatenated(parts, "labels", "nearest", "reasons"), estimates=estimates)
    return replace(batches[0], verdicts=verdicts, **concatenated(batches, *_COLUMNS))


def concatenated(parts: Sequence[object], *names: str) -> dict[str, Any]:
    return {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}


def is_suspect(references: Sequence[Check], checks_before: int) -> bool:
    """Whether the reference check on either side failed, for data recorded after `checks_before` checks."""
    return not all(check.passed for check in references[max(checks_before - 1, 0) : checks_before + 1])


def suspect_spans(references: Sequence[Check]) -> list[Span]:
    """The readings next to a failed check. They are computed, not stored, so no crash or merge can lose the marks."""
    edges = [0, *(check.after for check in references), LAST_ID]
    spans: list[Span] = []
    for checks_before, (after, last) in enumerate(pairwise(edges)):
        if last > after and is_suspect(references, checks_before):
            first = spans.pop()[0] if spans and spans[-1][1] == after else after + 1
            spans.append((first, last))
    return spans


def overlap(span: Span, others: Sequence[Span]) -> int:
    """How many of the span's ids lie in the others."""
    return sum(max(0, min(span[1], last) - max(span[0], first) + 1) for first, last in others)
