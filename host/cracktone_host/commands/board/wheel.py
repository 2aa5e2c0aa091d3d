from datetime import date

import click

from cracktone_host.commands._options import json_option, port_option, print_json
from cracktone_host.commands.board._guiding import wait_for

_SIMULATED_ROLL_S = 0.2


def _length_mm(text: str) -> float:
    number = text.lower().strip().removesuffix("mm").strip()
    if len(number.partition(",")[2]) == 3:
        raise click.BadParameter(f"the comma in {text} could mark thousands or decimals; leave it out, or use a point")
    return float(click.FLOAT(number.replace(",", ".")) or 0)


@click.command()
@port_option
@click.option(
    "--length", required=True, type=_length_mm, metavar="MM", help="Between two marks. 200 mm or more is best."
)
@click.option(
    "--axis", type=click.Choice(["x", "y"], case_sensitive=False), default="x", show_default=True, help="Which wheel."
)
@json_option
def command(port: str | None, length: float, axis: str, as_json: bool) -> None:
    """Calibrate a position wheel by rolling it over a known length and back.

    The result is stored on the board. The way out becomes the direction of the axis.
    """
    from dataclasses import asdict

    from cracktone_bridge import open_board
    from cracktone_bridge.wheel import check_length, fit_wheel

    check_length(length)
    with open_board(port) as board:
        board.wheel_count(axis)  # A board without this wheel is refused before anyone is asked to move.
        counts = []
        for move_mm, instruction in (
            (0.0, "Put the probe on the start mark."),
            (length, f"Roll it {length:g} mm along {axis}, to the end mark."),
            (-length, "Roll it back to the start mark."),
        ):
            if board.bench:
                truth = board.bench.truth()
                place = {name: truth[name] + move_mm * (name == f"{axis}_mm") for name in ("x_mm", "y_mm")}
                board.bench.slide(**place, speed_mm_s=length / _SIMULATED_ROLL_S)
                board.bench.wait_until_still()
            else:
                wait_for(instruction)
            counts.append(board.wheel_count(axis))
        wheel = fit_wheel(length, counts, date.today().isoformat())
        board.store_wheel_calibration(axis, wheel)
    if as_json:
        print_json({"serial": board.info.serial, "simulated": board.info.simulated, "axis": axis, **asdict(wheel)})
    else:
        unit = f"{'Simulated unit' if board.info.simulated else 'Unit'} {board.info.serial}"
        click.echo(f"{unit}: the {axis} wheel gives {abs(wheel.counts_per_mm):.3f} counts a mm. Stored on the board.")
