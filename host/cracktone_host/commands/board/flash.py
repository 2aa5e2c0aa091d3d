from pathlib import Path

import click

from cracktone_host.commands._options import PATH, port_option


@click.command()
@port_option
@click.option("--config", "config_path", type=PATH, metavar="FILE", help="Pins and parts. Default: what the board has.")
@click.option("--show-config", is_flag=True, help="Print the reference board's configuration, to copy and edit.")
def command(port: str | None, config_path: Path | None, show_config: bool) -> None:
    """Put the firmware on a Pico that runs MicroPython. Safe to repeat; calibrations stay."""
    from cracktone_bridge.board import is_simulated, open_board
    from cracktone_bridge.config import REFERENCE, load_config
    from cracktone_bridge.ports import only_board
    from cracktone_edge.errors import InputError

    if show_config:
        click.echo(REFERENCE.read_text(), nl=False)
        return
    from cracktone_bridge.flash import flash

    config = load_config(config_path) if config_path else None
    port = port or only_board()
    if is_simulated(port):
        raise InputError(f"{port}: a simulated board always runs this firmware, so there is nothing to flash")
    flash(port, config, lambda text: click.echo(text, err=True))
    with open_board(port) as board:
        click.echo(f"Board {board.info.serial} runs firmware {board.info.firmware}. Next: cracktone board selftest")
