"""Arguments and options that several commands share."""

import json
from collections.abc import Mapping
from pathlib import Path

import click

from cracktone_edge.errors import CracktoneError

PATH = click.Path(path_type=Path)
_SCHEDULER_TIMEOUT_S = 10

data_argument = click.argument("data", nargs=-1, required=True, type=PATH)
model_output_option = click.option(
    "-o", "--output", required=True, type=PATH, metavar="MODEL", help="The model folder to write."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
port_option = click.option(
    "--port",
    metavar="PORT",
    help="A device, a pyserial URL, sim or sim:micropython. With one board attached, it may be left out.",
)
model_option = click.option("--model", metavar="MODEL", help="A model folder. Default: the active model.")
engine_option = click.option(
    "--engine",
    type=click.Choice(["table", "onnx", "fixed"], case_sensitive=False),
    default="table",
    show_default=True,
    help="table: numpy. onnx: ONNX Runtime. fixed: the exports' integer arithmetic.",
)
db_option = click.option("--db", type=PATH, metavar="FILE", help="The records file. Default: this device's own.")


def _use_cluster(context: click.Context, _option: click.Parameter, address: str | None) -> None:
    if address is None:
        return
    import joblib
    from distributed import Client

    try:
        client = Client(address, timeout=_SCHEDULER_TIMEOUT_S)
    except (OSError, ValueError) as error:
        raise CracktoneError(f"{address}: no Dask scheduler answers there ({error})") from error
    context.with_resource(client)
    context.with_resource(joblib.parallel_config(backend="dask"))


scheduler_option = click.option(
    "--scheduler",
    metavar="ADDRESS",
    expose_value=False,
    callback=_use_cluster,
    help="Work on this Dask cluster instead of this machine's cores.",
)


def print_json(result: Mapping[str, object]) -> None:
    click.echo(json.dumps(result, allow_nan=False))
