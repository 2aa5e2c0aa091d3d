import sys
from contextlib import nullcontext
from pathlib import Path

import click

from cracktone_edge.errors import InputError
from cracktone_edge.readers.options import ReadOptions
from cracktone_host.commands._options import PATH, data_argument, scheduler_option
from cracktone_host.commands._reading import hit_options


def _edges(_context: click.Context, _option: click.Parameter, text: str | None) -> tuple[float, ...] | None:
    try:
        return None if text is None else tuple(map(float, text.split(",")))
    except ValueError as error:
        raise click.BadParameter("give band edges in kHz, such as 0,150,300") from error


@click.command()
@data_argument
@click.option("-o", "--output", type=PATH, metavar="CSV", help="The file to write. Default: standard output.")
@click.option(
    "--bands",
    callback=_edges,
    metavar="KHZ,...",
    help="Edges of the partial powers. Default: 0,150,300,450,600,900,1200.",
)
@hit_options
@scheduler_option
def command(data: tuple[Path, ...], output: Path | None, bands: tuple[float, ...] | None, reading: ReadOptions) -> None:
    """Write the usual features of every hit as CSV.

    Duration, rise time and counts use --threshold-db, at the sensor. Without it they use the threshold that the file
    states, or else a tenth of each hit's peak.
    """
    from cracktone_edge.acoustic.hit_features import BAND_EDGES_KHZ, Settings
    from cracktone_edge.acoustic.hit_table import csv_chunks
    from cracktone_edge.files import replacing
    from cracktone_edge.readers.hits import stream_features

    if output and output.is_file() and any(path.exists() and output.samefile(path) for path in data):
        raise InputError(f"{output}: is also an input; write the features to another file")
    settings = Settings(reading.threshold_db, band_edges_khz=bands or BAND_EDGES_KHZ)
    with replacing(output) if output else nullcontext(sys.stdout.buffer) as stream:
        for chunk in csv_chunks(stream_features(data, reading, settings), settings.columns):
            stream.write(chunk.encode(errors="replace"))
        stream.flush()
