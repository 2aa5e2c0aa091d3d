from pathlib import Path

import click

from cracktone_edge.readers.options import ReadOptions
from cracktone_host.commands._options import data_argument, json_option, model_output_option
from cracktone_host.commands._reading import hit_options
from cracktone_host.commands.ae._training import keep_window_option, read_for_training, save_and_tell, simulated_option


@click.command()
@data_argument
@model_output_option
@hit_options
@keep_window_option
@simulated_option
@json_option
def command(data: tuple[Path, ...], output: Path, reading: ReadOptions, as_json: bool, **options: bool) -> None:
    """Learn named sources from labelled reference hits."""
    from cracktone_host.acoustic.teaching import teach_sources

    save_and_tell(teach_sources(read_for_training(data, reading), pool_channels=True, **options), output, as_json)
