"""The --job option and the output file, for the commands that read records."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import click

from cracktone_edge.errors import InputError

if TYPE_CHECKING:
    from cracktone_edge.records import Records

job_option = click.option("--job", metavar="JOB", help="A job's id, or the start of it, from `cracktone records jobs`.")


def job_id_of(records: "Records", start: str | None) -> str | None:
    """Return the id of the one job whose id starts like this. Raises `InputError` for no match or several."""
    if start is None:
        return None
    found = [job.id for job in records.jobs() if job.id.startswith(start.strip().lower())]
    if len(found) != 1:
        many = f"{len(found)} jobs have ids that start" if found else "no job's id starts"
        raise InputError(f'{records.path}: {many} with "{start}"; see `cracktone records jobs`')
    return found[0]


@contextmanager
def text_output(path: Path | None, records: "Records") -> Iterator[TextIO]:
    """Yield standard output or, given a path, a file that is written whole or not at all."""
    from cracktone_edge.files import replacing

    if path is None:
        yield sys.stdout
        return
    if path.exists() and path.samefile(records.path):
        raise InputError(f"{path}: is the records file itself; give another name to write")
    with replacing(path) as file:
        stream = io.TextIOWrapper(file, encoding="utf-8", newline="")
        yield stream
        stream.detach()
