from pathlib import Path
from typing import TYPE_CHECKING

import click

from cracktone_host.commands._options import (
    PATH,
    data_argument,
    json_option,
    model_option,
    model_output_option,
    print_json,
)
from cracktone_host.commands._reading import reading_options

if TYPE_CHECKING:
    from cracktone_edge.readers.options import ReadOptions


@click.command()
@data_argument
@model_output_option
@click.option("--db", multiple=True, type=PATH, metavar="FILE", help="Records; repeat it. Default: this device's own.")
@model_option
@click.option("--frozen", multiple=True, type=PATH, help="Labelled notches that it must still find. Default: DATA's.")
@click.option("--move-tones", is_flag=True, help="Choose the tones again, from the recorded whole sweeps.")
@click.option("--clusters", type=click.IntRange(1), metavar="K", help="Default: as before, and one a new source.")
@reading_options
@json_option
def command(
    data: tuple[Path, ...],
    output: Path,
    db: tuple[Path, ...],
    model: str | None,
    frozen: tuple[Path, ...],
    move_tones: bool,
    clusters: int | None,
    reading: "ReadOptions",
    as_json: bool,
) -> None:
    """Train a candidate from DATA, the active model's original data, and the labels confirmed in the records.

    It is compared with the active model on held-out jobs and frozen notches, and written only if it is no worse.
    """
    from cracktone_edge import InputError, store
    from cracktone_edge.acoustic.model import AcousticModel
    from cracktone_edge.microwave.model import MicrowaveModel
    from cracktone_edge.readers import kind_of_data
    from cracktone_host.retraining import printout
    from cracktone_host.retraining.cases import merged
    from cracktone_host.retraining.from_files import retrain_acoustic, retrain_microwave

    kind = "microwave" if kind_of_data(data) == "sweeps" else "acoustic"
    if clusters if kind == "microwave" else move_tones:
        raise click.UsageError("--move-tones is for sweeps, and --clusters for hits")
    active = store.choose(kind, model, simulated=False)
    if output.resolve() == store.locate(model or active.id).resolve():
        raise InputError(f"{output}: is the model being retrained; write the candidate beside it, to keep a way back")
    with merged(db) as records:
        if isinstance(active, MicrowaveModel):
            outcome = retrain_microwave(active, records, data, frozen, reading, move_tones)
        else:
            assert isinstance(active, AcousticModel)
            outcome = retrain_acoustic(active, records, data, frozen, reading, clusters)
    if outcome.candidate:
        outcome.candidate.save(output)
    if as_json:
        print_json({"active": active.id} | printout.as_json(outcome))
    elif text := printout.as_text(outcome):
        click.echo(text)
    if outcome.refusals:
        raise click.ClickException(f"the candidate is refused, and was not written: {'; '.join(outcome.refusals)}")
    click.echo(f"Wrote {output}. To use it: cracktone model install {output}", err=True)
