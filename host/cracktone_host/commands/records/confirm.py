from pathlib import Path

import click

from cracktone_host.commands._jobs import job_id_of
from cracktone_host.commands._options import db_option


@click.command()
@click.argument("job")
@click.argument("number", type=click.IntRange(1))
@click.argument("label")
@click.option("--verified-by", required=True, metavar="METHOD", help='How it was verified, such as "dye penetrant".')
@click.option("--depth-mm", type=float, help="The flaw's depth, if it was measured.")
@click.option("--note", default="")
@db_option
def command(
    job: str, number: int, label: str, verified_by: str, depth_mm: float | None, note: str, db: Path | None
) -> None:
    """Record what an indication really is. NUMBER is its number in JOB's report, and LABEL is what was found."""
    from cracktone_edge import InputError
    from cracktone_edge.records import Records
    from cracktone_edge.records.journal import PROBE_LIFTED

    with Records.open(db, create=False) as records:
        job_id = str(job_id_of(records, job))
        indications = records.indications(job_id)
        if number > len(indications):
            raise InputError(f"{records.path}: job {job_id} has no indication {number}; it has {len(indications)}")
        found = indications[number - 1]
        run = next(records.readings(first=found.first, last=found.first)).run
        known = {name.casefold(): name for name in records.model_document(run.model_id)["classes"]}
        if found.kind == "microwave":
            known[PROBE_LIFTED] = PROBE_LIFTED
        label = known.get(label.strip().casefold(), label)
        records.add_finding(job_id, found.kind, label, verified_by, indication=found.id, depth_mm=depth_mm, note=note)
    new = "" if label in known.values() else f", which is none of the usual labels ({', '.join(known.values())})"
    click.echo(f"Indication {number}, judged {found.label}, is recorded as {label}{new}.")
