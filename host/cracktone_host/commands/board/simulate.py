import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cracktone_host.commands._options import PATH
from cracktone_host.commands._reading import reading_options

if TYPE_CHECKING:
    from cracktone_bridge.sim.replay import Replay
    from cracktone_edge.readers.options import ReadOptions


@click.command()
@click.option("--micropython", is_flag=True, help="Run the firmware under the real MicroPython, with a Pico's heap.")
@click.option(
    "--replay", multiple=True, type=PATH, metavar="DATA", help="Play these sweeps or hits to the board, in order."
)
@click.option(
    "--continuous",
    is_flag=True,
    help="Play each replayed AE record once, as a signal in which the board's threshold finds the hits.",
)
@click.option("--unit", type=click.IntRange(min=0), metavar="SEED", help="A realistic unit, which needs calibrating.")
@click.option(
    "--wheels", type=click.IntRange(0, 2), default=0, help="Position wheels: 1 for x, 2 for x and y. Default: none."
)
@reading_options
def command(
    micropython: bool, replay: tuple[Path, ...], continuous: bool, unit: int | None, wheels: int, reading: "ReadOptions"
) -> None:
    """Start a simulated board, print its port, and run until stopped."""
    from cracktone_bridge.sim.simulator import Simulator

    if continuous and not replay:
        raise click.UsageError("--continuous needs AE records to play: give --replay DATA")
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: sys.exit())
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores it
        signal.signal(signal.SIGHUP, lambda *_: sys.exit())
    recording = _recording(replay, reading, continuous) if replay else None
    with Simulator(micropython=micropython, unit=unit, replay=recording, wheels=wheels) as simulator:
        click.echo(simulator.port)
        if sys.stderr.isatty():
            click.echo("A simulated board is on that port. Ctrl-C stops it.", err=True)
        simulator.wait()


def _recording(paths: tuple[Path, ...], reading: "ReadOptions", continuous: bool) -> "Replay":
    """The rows that `predict` would judge, in the same order. Labels are ignored, and every channel is read."""
    from dataclasses import replace

    import numpy as np

    from cracktone_bridge.sim.replay import HitReplay, SweepReplay
    from cracktone_edge.acoustic.alignment import window_of_training
    from cracktone_edge.acoustic.screening import CLIPPED, fault_codes
    from cracktone_edge.errors import InputError
    from cracktone_edge.readers import kind_of_data, read_hits
    from cracktone_edge.readers.request import Request
    from cracktone_edge.readers.sweep_values import same_grid
    from cracktone_edge.readers.sweeps import sweep_batches

    if kind_of_data(paths) == "hits":
        hits = read_hits(paths, replace(reading, pool_channels=True), listed_gain=True)
        return HitReplay(
            hits.waveforms_v,
            hits.sample_rate_hz,
            hits.pretrigger_samples,
            onset_samples=window_of_training(hits).onset_samples if hits.pretrigger_samples is None else None,
            clipped=fault_codes(hits.waveforms_v) == CLIPPED,
            continuous=continuous,
        )
    if continuous:
        raise InputError(f"{paths[0]}: holds sweeps, and --continuous is for AE records")
    parts = list(sweep_batches(paths, Request(reading, for_verdicts=True)))
    if not all(same_grid(part.frequencies_hz, parts[0].frequencies_hz) for part in parts):
        raise InputError(f"{paths[0]}: sweeps that are replayed together need one frequency grid")
    return SweepReplay(parts[0].frequencies_hz, np.concatenate([part.levels_db for part in parts]))
