from pathlib import Path

import click

from cracktone_host.commands._options import PATH, json_option, print_json


@click.command()
@click.option("-o", "--output", default="cracktone-demo", show_default=True, type=PATH, help="The folder to write.")
@json_option
def command(output: Path, as_json: bool) -> None:
    """Train, export and read both instruments, with no hardware."""
    from cracktone_host.demo import run_demo

    result = run_demo(output, say=lambda text: click.echo(text, err=as_json))
    if as_json:
        print_json(result)
