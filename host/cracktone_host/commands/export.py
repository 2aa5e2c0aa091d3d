from pathlib import Path

import click

from cracktone_host.commands._options import PATH


@click.command()
@click.argument("model")
@click.option("--to", "target", required=True, type=click.Choice(["c", "micropython"], case_sensitive=False))
@click.option("-o", "--output", required=True, type=PATH, help="The header or module to write.")
def command(model: str, target: str, output: Path) -> None:
    """Write a model as integer tables for a microcontroller."""
    from cracktone_host.trained import export

    export(model, output, target)
    click.echo(f"Wrote {output}", err=True)
