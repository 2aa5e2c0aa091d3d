from pathlib import Path

import click

from cracktone_host.commands._jobs import job_id_of, job_option, text_output
from cracktone_host.commands._options import PATH, db_option


@click.command()
@db_option
@job_option
@click.option("-o", "--output", type=PATH, help="The CSV file to write. Default: standard output.")
@click.option(
    "--training",
    type=PATH,
    metavar="DIR",
    help="Instead, write what people have labelled into this new folder, as sweep tables and hit archives.",
)
def command(db: Path | None, job: str | None, output: Path | None, training: Path | None) -> None:
    """Print every stored reading as CSV, oldest first."""
    from cracktone_edge.records import Records
    from cracktone_edge.records.export import write_csv
    from cracktone_edge.records.training_data import write_training_files

    if output and training:
        raise click.UsageError("give --output or --training, not both")
    with Records.read_only(db) as records:
        job_id = job_id_of(records, job)
        if training is None:
            with text_output(output, records) as stream:
                write_csv(records, stream, job_id)
            return
        for path, rows in write_training_files(records, training, job_id).items():
            click.echo(f"{path}: {rows} labelled")
