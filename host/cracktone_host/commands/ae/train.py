from pathlib import Path

import click

from cracktone_edge.readers.options import ReadOptions
from cracktone_host.acoustic.paper import METHODS
from cracktone_host.commands._options import data_argument, json_option, model_output_option
from cracktone_host.commands._reading import hit_options
from cracktone_host.commands.ae._training import keep_window_option, read_for_training, save_and_tell, simulated_option

_DEFAULT = "default"


@click.command()
@data_argument
@model_output_option
@click.option("--clusters", type=click.IntRange(min=1), metavar="K", help="How many. Default: as the hits show.")
@click.option(
    "--method",
    type=click.Choice([_DEFAULT, *METHODS], case_sensitive=False),
    default=_DEFAULT,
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
    from cracktone_host.acoustic.assembly import marked_simulated
    from cracktone_host.acoustic.clustering import train

    hits = read_for_training(data, reading, keep_window)
    if method == _DEFAULT:
        trained = train(hits, clusters, pool_channels=True)  # the reader has refused channels that were not named
    else:
        from cracktone_host.acoustic.paper import recipe

        trained = recipe.train(hits, method, clusters)
    save_and_tell(marked_simulated(trained) if simulated else trained, output, as_json)
