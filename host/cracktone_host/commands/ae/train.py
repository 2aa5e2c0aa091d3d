from pathlib import Path

import click

from cracktone_edge.readers.options import ReadOptions
from cracktone_host.acoustic.paper import METHODS
from cracktone_host.commands._options import data_argument, json_option, model_output_option
from cracktone_host.commands._reading import hit_options
from cracktone_host.commands.ae._training import keep_window_option, read_for_training, save_and_tell, simulated_option


@click.command()
@data_argument
@model_output_option
@click.option("--clusters", type=click.IntRange(min=1), metavar="K", help="How many. Default: as the hits show.")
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
def command(
    data: tuple[Path, ...],
    output: Path,
    clusters: int | None,
    method: str,
    reading: ReadOptions,
    keep_window: bool,
    simulated: bool,
    as_json: bool,
) -> None:
    """Cluster hits by their frequency content, reading no labels."""
    from cracktone_host.acoustic.clustering import train_clusters

    hits = read_for_training(data, reading)
    trained = train_clusters(
        hits, clusters, method=method, keep_window=keep_window, pool_channels=True, simulated=simulated
    )
    save_and_tell(trained, output, as_json)
