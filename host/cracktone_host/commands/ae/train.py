from pathlib import Path
from typing import Any

import click

from cracktone_edge.readers.options import ReadOptions
from cracktone_host.acoustic.paper import METHODS
from cracktone_host.commands._options import data_argument, json_option, model_output_option
from cracktone_host.commands._reading import hit_options
from cracktone_host.commands.ae._training import keep_window_option, read_for_training, save_and_tell, simulated_option


@click.command()
@data_argument
@model_output_option
@click.option("--clusters", type=click.IntRange(min=1), metavar="K", help="How many clusters. Default: automatic.")
@click.option(
    "--method",
    type=click.Choice(["default", *METHODS], case_sensitive=False),
    default="default",
    help="One of the paper's frameworks, instead of the default method.",
)
@hit_options
@keep_window_option
@simulated_option
@json_option
def command(data: tuple[Path, ...], output: Path, reading: ReadOptions, as_json: bool, **options: Any) -> None:
    """Cluster hits by their frequency content. Labels are not used."""
    from cracktone_host.acoustic.clustering import train_clusters

    save_and_tell(train_clusters(read_for_training(data, reading), pool_channels=True, **options), output, as_json)
