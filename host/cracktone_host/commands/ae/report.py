from pathlib import Path
from typing import Any

import click

from cracktone_edge.readers.options import ReadOptions
from cracktone_host.commands._options import PATH, data_argument
from cracktone_host.commands._reading import whole_test_options
from cracktone_host.commands.ae._training import keep_window_option


@click.command()
@data_argument
@click.option("-o", "--output", required=True, type=PATH, metavar="DIR", help="The folder for index.html and hits.csv.")
@click.option("--model", metavar="MODEL", help="Judge the hits with this model, instead of clustering them.")
@click.option("--clusters", type=click.IntRange(1, 64), metavar="K", help="How many clusters. Default: automatic.")
@keep_window_option
@click.option("--load", type=PATH, metavar="FILE", help="The test machine's log of load against time.")
@click.option(
    "--load-offset",
    "load_offset_s",
    type=float,
    metavar="SECONDS",
    help="The recorder's time when the log's clock read zero. Default: estimated from a parametric input, or else 0.",
)
@click.option(
    "--load-column", metavar="NAME", help="The log's column to plot against, or without a log, the parametric input."
)
@click.option("--save-model", is_flag=True, help="Also save the clustering in DIR, to use on other tests.")
@click.option("--simulated", is_flag=True, help="Say on the page that the hits were simulated.")
@whole_test_options
def command(data: tuple[Path, ...], output: Path, reading: ReadOptions, **options: Any) -> None:
    """Report on a whole test: a page of plots, and a table of its hits.

    Each channel is clustered on its own, unless you give --channel all.
    """
    from cracktone_host.acoustic.report import PAGE_NAME, TABLE_NAME, write_report
    from cracktone_host.acoustic.report.page import findings

    analysis = write_report(data, output, reading, **options)
    click.echo("\n".join([*(text for text, _ in findings(analysis)), *analysis.load.notes]))
    click.echo(f"Wrote {output / PAGE_NAME} and {output / TABLE_NAME}", err=True)
