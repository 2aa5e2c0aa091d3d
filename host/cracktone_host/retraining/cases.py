"""The evidence that retraining uses: what people confirmed in the records, as cases.

A case is one finding or one set of examples. It counts once, however many readings it has.
"""

import logging
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cracktone_edge.arrays import Floats, evenly
from cracktone_edge.records import Finding, Job, Records


@dataclass(frozen=True)
class Case:
    """Readings that share one confirmed label."""

    label: str
    rows: Floats
    """Levels in dB, or the waveforms of hits in volts."""
    job: str = ""
    specimen: str = ""
    """Identifies the physical flaw, so that one that was found twice counts once."""
    depth_mm: float = np.nan
    standoff_mm: float = np.nan
    simulated: bool = False


def model_spelling(label: str, classes: Sequence[str]) -> str:
    """The label as the model's `classes` spell it, whatever letter case it was typed in."""
    plain = " ".join(label.split()).casefold()
    return next((name for name in classes if name.casefold() == plain), plain)


def usable_cases(cases: list[Case], left_out: Counter[str]) -> list[Case]:
    """Drop simulated cases if there are real ones. Log that, and the count for each reason in `left_out`."""
    real = [case for case in cases if not case.simulated]
    if 0 < len(real) < len(cases):
        left_out["they are from a simulated board, and others are from a real one"] += len(cases) - len(real)
    for reason, count in left_out.items():
        logging.warning("Left out %d of the confirmed findings and examples: %s.", count, reason)
    return real or cases


@contextmanager
def merged_records(paths: Sequence[Path]) -> Iterator[Records]:
    """Open several devices' records as one, in which nothing counts twice. With no path, open this device's own."""
    if len(paths) < 2:
        with Records.read_only(paths[0] if paths else None) as records:
            yield records
        return
    with tempfile.TemporaryDirectory() as folder, Records.open(Path(folder, "merged_records.db")) as records:
        for path in paths:
            records.merge(path)
        yield records


def specimen_at(job: Job, position: str) -> str:
    """A `Case.specimen` for a position on a job's asset, ignoring spaces and letter case."""
    return "\n".join("".join(part.split()).casefold() for part in (job.asset, job.place, position))


def specimen_of(records: Records, finding: Finding) -> str:
    """A finding's `Case.specimen`. Findings at one position of one asset are one flaw, on any pass or visit."""
    position = finding.position or (records.indication(finding.indication).position if finding.indication else "")
    return specimen_at(records.job(finding.job), position) if position.strip() else finding.id


def thinned(rows: Floats, most: int) -> Floats:
    """At most `most` of the rows, evenly spread."""
    return rows if len(rows) <= most else rows[evenly(len(rows), most)]
