"""Jobs, readings and findings, stored in one SQLite file. `docs/records.md` describes the format."""

from cracktone_edge.records.database import RecordsError
from cracktone_edge.records.journal import Examples, Finding, Gap, Indication, Job
from cracktone_edge.records.readings import INSPECTION, Readings, Run, Setup
from cracktone_edge.records.records import Records
from cracktone_edge.records.training_data import Confirmed

__all__ = [
    "INSPECTION",
    "Confirmed",
    "Examples",
    "Finding",
    "Gap",
    "Indication",
    "Job",
    "Readings",
    "Records",
    "RecordsError",
    "Run",
    "Setup",
]
