"""What `ae train` and `ae teach` share."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from cracktone_edge.readers.options import ReadOptions
from cracktone_host.commands._options import print_json

if TYPE_CHECKING:
    from cracktone_edge.acoustic.hits import Hits
    from cracktone_host.trained import TrainedModel

simulated_option = click.option("--simulated", is_flag=True, help="Say in the model that its hits were simulated.")
keep_window_option = click.option(
    "--keep-window", is_flag=True, help="Train on the records as they are, even if the board cannot capture them."
)


def read_for_training(data: tuple[Path, ...], reading: ReadOptions) -> "Hits":
    """The hits, or a sample of them. The reader refuses several channels unless the user has named them."""
    from cracktone_edge.readers import read_hits
    from cracktone_host.acoustic.preparation import MAX_TRAINING_HITS

    return read_hits(data, reading, limit=MAX_TRAINING_HITS)


def save_and_tell(trained: "TrainedModel", output: Path, as_json: bool) -> None:
    from rich.console import Console
    from rich.table import Table

    from cracktone_edge.model import CARD_NAME
    from cracktone_host.acoustic.card import class_table

    trained.save(output)
    document = trained.document
    if as_json:
        facts = {"model": str(output), "method": document["method"], "classes": document["classes"]}
        counts = {"clusters": len(document["classes"]), "hits": document["provenance"]["hits"]}
        print_json({**facts, **counts, **document["input"], **document["quality"]})
    else:
        click.echo("\n".join([document["quality"]["summary"], *document["quality"]["capability"]]))
        header, rows = class_table(document)
        table = Table(*header, box=None, pad_edge=False)
        for row in rows:
            table.add_row(*row)
        Console(markup=False, emoji=False, highlight=False).print(table)
    click.echo(f"Wrote {output}; its card is {output / CARD_NAME}", err=True)
