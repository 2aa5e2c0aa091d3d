from pathlib import Path
from typing import TYPE_CHECKING

import click

from cracktone_host.commands._options import PATH, json_option, print_json, scheduler_option
from cracktone_host.commands._reading import reading_options

if TYPE_CHECKING:
    from cracktone_edge.readers import ReadOptions


@click.command()
@click.argument("file", type=PATH)
@click.option("--plot", type=PATH, metavar="PICTURE", help="Draw the first sweeps or hits to a .png, .svg or .pdf.")
@json_option
@reading_options
@scheduler_option
def command(file: Path, plot: Path | None, as_json: bool, reading: "ReadOptions") -> None:
    """Say what a file of sweeps or hits, a hit list or a load log holds.

    It reads the named file alone. Given a folder, it reads it as training would.
    """
    from cracktone_edge.readers.summary import summarise

    summary = summarise(file, reading)
    if plot and not (summary.sweeps or summary.hits):
        raise click.ClickException(f"{file}: is a {summary.kind}, with no sweeps or waveforms to plot")
    if plot:
        from cracktone_host.data_plot import write_plot

        write_plot(plot, summary, click.format_filename(file.name))
        click.echo(f"Wrote {plot}", err=True)
    if as_json:
        print_json(summary.facts)
        return
    noun = {"sweeps": "sweep", "hits": "hit", "hit list": "listed hit", "load log": "row"}[summary.kind]
    click.echo(f"{click.format_filename(file)}: {summary.format}, {summary.count:,} {noun}{'s' * (summary.count != 1)}")
    for heading, text in summary.lines.items():
        if text:
            click.echo(f"  {heading + ':':<15}{text}")
