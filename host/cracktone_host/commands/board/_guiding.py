"""Options for lengths, and guiding a person through placements of the probe."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from cracktone_bridge.board import Board
    from cracktone_edge.calibration import Placement

Placed = TypeVar("Placed", bound="Placement")
_LONGEST_MM = 100


def length_mm(text: str, allow_zero: bool = False) -> float:
    value = click.FLOAT(text.lower().strip().removesuffix("mm").replace(",", "."))
    if value is None or not (0 < value < _LONGEST_MM or (allow_zero and value == 0)):
        raise click.BadParameter(f"{text} is not a length above 0 and below {_LONGEST_MM} mm")
    return float(value)


def _lengths_mm(text: str) -> tuple[float, ...]:
    if "," in text and "." not in text and " " not in text and any(part.startswith("0") for part in text.split(",")):
        raise click.BadParameter(f"in {text}, commas separate the lengths, so write decimals with a point: 0.5,1.2")
    return tuple(map(length_mm, text.replace(",", " ").split()))


def lengths_option(name: str, help: str) -> Callable[[Any], Any]:
    return click.option(name, type=_lengths_mm, metavar="MM,MM,...", help=help)


def length_option(name: str, help: str, allow_zero: bool = False) -> Callable[[Any], Any]:
    return click.option(name, type=lambda text: length_mm(text, allow_zero), metavar="MM", help=help)


def wait_for(instruction: str) -> None:
    click.prompt(f"{instruction} Then press Enter", default="", show_default=False, prompt_suffix=" ", err=True)


def guide(board: "Board", placements: Sequence[Placed], measure: Callable[[Placed], None]) -> None:
    """Prompt for each placement and measure it. A simulated board needs no prompts: `measure` moves its probe."""
    from cracktone_edge.calibration.placements import BadReading
    from cracktone_edge.parallel import with_progress

    if board.info.replay:
        raise click.ClickException(f"{board.port}: this board replays a file, so its probe cannot be placed")
    if board.bench:
        for placement in with_progress(placements, "Moving the simulated probe"):
            measure(placement)
        return
    for number, placement in enumerate(placements, 1):
        while True:
            wait_for(f"[{number}/{len(placements)}] {placement.instruction}")
            try:
                measure(placement)
                break
            except BadReading as error:
                click.echo(f"{error}. Try again, or stop with Ctrl-C.", err=True)
