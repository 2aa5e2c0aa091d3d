from pathlib import Path

import click

from cracktone_host.commands._options import PATH


@click.command()
@click.argument("model", type=PATH)
@click.argument("pairs", nargs=-1, required=True, metavar="OLD=NEW...")
@click.option("-o", "--output", type=PATH, metavar="MODEL", help="Write a renamed copy instead of changing MODEL.")
def command(model: Path, pairs: tuple[str, ...], output: Path | None) -> None:
    """Name a model's clusters, as in: cluster-1="fibre break"."""
    from cracktone_host.acoustic.assembly import rename

    names: dict[str, str] = {}
    for pair in pairs:
        old_name, equals, new_name = map(str.strip, pair.partition("="))
        if not equals:
            raise click.UsageError(f'"{pair}" needs the form OLD=NEW, as in cluster-1=fretting')
        if names.setdefault(old_name, new_name) != new_name:
            raise click.UsageError(f'"{old_name}" is given two names')
    rename(model, names, output)
    click.echo(f"Wrote {output or model}", err=True)
