import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cracktone_host.commands._frequencies import band, frequencies_hz
from cracktone_host.commands._options import data_argument, json_option, model_output_option, print_json
from cracktone_host.commands._reading import sweep_options

if TYPE_CHECKING:
    from cracktone_edge.readers.options import ReadOptions


def _tones(_context: click.Context, _option: click.Parameter, text: str | None) -> dict[str, Any]:
    if text is None:
        return {}
    return {"tone_count": int(text)} if re.fullmatch(r"-?\d{1,2}", text) else {"tones_hz": frequencies_hz(text)}


@click.command()
@data_argument
@model_output_option
@click.option(
    "--tones",
    callback=_tones,
    metavar="N|LIST",
    help="Exactly N tones (1 to 5), or these (15.66GHz,16.5GHz), and no guard.  [default: two, and two guard tones]",
)
@click.option("--band", "band_hz", callback=band, metavar="LOW-HIGH", help="Choose within this band: 15-17GHz.")
@click.option(
    "--method",
    type=click.Choice(["default", "paper"], case_sensitive=False),
    default="default",
    help="paper: ReliefF's top tones and a tuned polynomial SVM, for comparison.",
)
@click.option("--sound", "sound_label", metavar="LABEL", help="The label of sound metal, if not sound, ok or good.")
@click.option("--noise-db", type=float, default=0.05, show_default=True, help="The noise on each level (one sigma).")
@click.option("--drift-db", type=float, default=0.05, show_default=True, help="The drift of the gain (one sigma).")
@click.option("--device", "unit_name", default="", metavar="TEXT", help="For the card: the unit that took the sweeps.")
@click.option("--surface", default="", metavar="TEXT", help="For the card: the surface and coating.")
@click.option("--flaws", default="", metavar="TEXT", help="For the card: the kind and direction of the flaws.")
@click.option("--simulated", is_flag=True, help="The sweeps are simulated: say so wherever the model's figures appear.")
@sweep_options
@json_option
def command(
    data: tuple[Path, ...],
    output: Path,
    tones: dict[str, Any],
    method: str,
    unit_name: str,
    simulated: bool,
    reading: "ReadOptions",
    as_json: bool,
    **choices: Any,
) -> None:
    """Choose the tones, train the SVM, validate it and write its card."""
    from cracktone_edge.microwave.model import MicrowaveModel
    from cracktone_edge.model import CARD_NAME
    from cracktone_host.microwave.training import Settings, train_microwave

    settings = Settings(**tones, **choices, unit=unit_name)
    trained = train_microwave(data, output, settings, method=method, simulated=simulated, options=reading)
    model = trained.model
    assert isinstance(model, MicrowaveModel)
    if as_json:
        head = {"model": str(output), "id": model.id, "method": method, "classes": model.classes}
        print_json(head | {"svm_tones_hz": model.svm_tones_hz, "tones_hz": model.tones_hz} | model.document["quality"])
    else:
        from cracktone_host.microwave.card import printout

        click.echo(printout(model.document))
    click.echo(f"Wrote {output}" + (f"; its card is {output / CARD_NAME}" if trained.make_card else ""), err=True)
