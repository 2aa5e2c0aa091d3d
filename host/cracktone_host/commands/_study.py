"""What `mw study` and `ae study` share."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from cracktone_edge.errors import InputError


def _folder(_context: click.Context, _option: click.Parameter, path: Path) -> Path:
    if path.exists() and not path.is_dir():  # said now, not after the work
        raise InputError(f"{path}: is a file; give the name of a folder to write")
    return path


output_option = click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(path_type=Path),
    callback=_folder,
    metavar="DIR",
    help="The folder for the page, the CSV tables and the JSON.",
)
simulated_option = click.option("--simulated", is_flag=True, help="Say on the page that the data was simulated.")


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    click.echo(title)
    for row in cells:
        click.echo("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
