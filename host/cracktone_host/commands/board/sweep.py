from datetime import date
from functools import partial
from pathlib import Path

import click

from cracktone_host.commands._frequencies import band
from cracktone_host.commands._options import PATH, port_option
from cracktone_host.commands.board._guiding import guide, length_option, lengths_option

_MOST_SWEEPS = 1000


@click.command()
@port_option
@click.option("-o", "--output", required=True, type=PATH, metavar="TABLE", help="The sweep table to make or add to.")
@lengths_option("--standoffs", "Guided: the stand-offs that your shims give. Default: 0.3 to 0.7, 0.025 apart.")
@lengths_option("--notches", "Guided: the depths of your notches. Default: 0.5,0.6,0.75,0.9,1.2,1.6,2.2.")
@click.option("--label", help="Unguided: sweep what is under the probe now, under this label.")
@click.option("--group", help="With --label: the specimen. Default: the label and today's date.")
@length_option("--standoff", "With --label: the stand-off.")
@length_option("--depth", "With --label: the flaw's depth.", allow_zero=True)
@click.option(
    "--count", type=click.IntRange(1, _MOST_SWEEPS), default=3, show_default=True, help="Sweeps at each placement."
)
@click.option("--band", "band_hz", callback=band, metavar="LOW-HIGH", help="Default: the table's, or 12-18GHz.")
@click.option("--points", type=click.IntRange(2, 1024), help="Default: the table's, or 201.")
def command(
    port: str | None,
    output: Path,
    standoffs: tuple[float, ...] | None,
    notches: tuple[float, ...] | None,
    label: str | None,
    group: str | None,
    standoff: float | None,
    depth: float | None,
    count: int,
    band_hz: tuple[float, float] | None,
    points: int | None,
) -> None:
    """Collect this unit's own training sweeps, with no network analyser.

    It guides you over sound metal and notches on each shim, saves as it goes, and resumes if it was stopped.
    """
    import numpy as np

    from cracktone_bridge import open_board
    from cracktone_edge import InputError
    from cracktone_edge.calibration import training_sweeps
    from cracktone_edge.calibration.placements import ReferenceBlock, held_at
    from cracktone_edge.calibration.training_sweeps import BAND_HZ, POINTS, Specimen, SweepLog, take_sweeps
    from cracktone_edge.model import check_classes

    if label is None and (group or standoff or depth is not None):
        raise click.UsageError("--group, --standoff and --depth go with --label")
    if label is not None and (standoffs or notches):
        raise click.UsageError("--standoffs and --notches are for the guided round, which takes no --label")
    if label is not None:
        check_classes([label])
    grid_hz = training_sweeps.sweep_grid_hz(band_hz or BAND_HZ, points or POINTS)
    with open_board(port) as board:
        log = SweepLog(output, board.info.serial, grid_hz)
        if (band_hz or points) and not np.array_equal(log.frequencies_hz, grid_hz):
            raise InputError(f"{output}: its sweeps have other frequencies; leave out --band and --points to use those")

        sweep = partial(take_sweeps, board, count=count, frequencies_hz=log.frequencies_hz)

        def record_at(at: Specimen) -> None:
            with held_at(board, at):
                sweeps = sweep(
                    at.label,
                    group=at.group,
                    standoff_mm=at.standoff_mm,
                    depth_mm=at.depth_mm,
                    offset_mm=at.offset_mm,
                    lifted=at.lifted,
                )
            log.append(sweeps)

        if label is None:
            placements = log.due(training_sweeps.training_round(standoffs, notches))
            guide(board, placements, record_at)
        else:
            placements = [Specimen(standoff or ReferenceBlock.shoe_mm, depth or 0.0)]
            with held_at(board, placements[0], move_probe=standoff is not None or depth is not None):
                log.append(sweep(label, group=group or f"{label} {date.today()}", standoff_mm=standoff, depth_mm=depth))
    what = "simulated sweeps" if board.info.simulated else "sweeps"
    click.echo(f"Added {count * len(placements)} {what} from unit {board.info.serial} to {output}")
