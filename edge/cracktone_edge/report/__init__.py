"""A job's report: one printable HTML file."""

from datetime import datetime
from importlib.metadata import version

import jinja2

from cracktone_edge.model import KINDS
from cracktone_edge.records import Job, Records
from cracktone_edge.report import charts, outcome
from cracktone_edge.units import counted


def _time(iso: str, job: Job) -> str:
    """A time in the job's own zone. After a restart, the device may be in another until a phone connects."""
    started = datetime.fromisoformat(job.started_at)
    moment = datetime.fromisoformat(iso).astimezone(started.tzinfo)
    return moment.strftime("%H:%M:%S" if moment.date() == started.date() else "%Y-%m-%d %H:%M:%S")


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__name__), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.filters |= {
    "thousands": "{:,}".format,
    "counted": counted,
    "date": lambda iso: f"{iso[:10]} {iso[11:16]} (UTC{iso[-6:]})",
    "time": _time,
}


def render(records: Records, job_id: str) -> str:
    """Return the job's report as HTML. Raises `InputError` if there is no such job."""
    with records.snapshot():
        job = records.job(job_id)
        sections = [section for kind in KINDS if (section := outcome.Section(records, job.id, kind)).was_used]
        return _TEMPLATES.get_template("report.html").render(
            job=job,
            sections=sections,
            outcome=outcome,
            charts=charts,
            made_at=records.now(),
            version=version("cracktone"),
        )
