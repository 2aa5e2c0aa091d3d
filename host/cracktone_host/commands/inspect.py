from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cracktone_host.commands._options import PATH, json_option, print_json, scheduler_option
from cracktone_host.commands._reading import reading_options

if TYPE_CHECKING:
    from cracktone_edge.readers import ReadOptions


@click.command()
@click.argument("file", type=PATH)
@click.option("--plot", type=PATH, metavar="PICTURE", help="Draw the first sweeps or hits to a .png, .svg or .pdf.")
@json_option
@reading_options
@scheduler_option
def command(file: Path, plot: Path | None, as_json: bool, reading: "ReadOptions") -> None:
    """Say what a file of sweeps or hits, a hit list or a load log holds.

    It reads the named file alone. Given a folder, it reads it as training would.
    """
    from cracktone_edge.readers.summary import summarise
    from cracktone_edge.readers.text.cells import quoted

    summary = summarise(file, reading)
    if plot and not (summary.sweeps or summary.hits):
        raise click.ClickException(f"{file}: is a {summary.facts['kind']}, with no sweeps or waveforms to plot")
    if plot:
        from cracktone_host.data_plot import write_plot

        write_plot(plot, summary, click.format_filename(file.name))
        click.echo(f"Wrote {plot}", err=True)
    if as_json:
        print_json(summary.facts)
        return
    facts = summary.facts
    noun, describe = {
        "sweeps": ("sweep", _sweep_lines),
        "hits": ("hit", _hit_lines),
        "hit list": ("listed hit", _hit_list_lines),
        "load log": ("row", _load_log_lines),
    }[facts["kind"]]
    plural = "" if facts["count"] == 1 else "s"
    click.echo(f"{click.format_filename(file)}: {facts['format']}, {facts['count']:,} {noun}{plural}")
    lines = describe(facts)
    lines["Labels"] = _listed([f"{quoted(label)} ({count:,})" for label, count in facts.get("labels", {}).items()])
    for name, text in lines.items():
        if text:
            click.echo(f"  {name + ':':<15}{text}")


def _listed(items: list[Any]) -> str:
    shown = items if len(items) <= 12 else [*items[:6], "...", items[-1]]
    return ", ".join(map(str, shown))


def _sweep_lines(facts: dict[str, Any]) -> dict[str, str]:
    from cracktone_edge.units import hertz

    grid = f"{facts['points']:,} from {hertz(facts['start_hz'])} to {hertz(facts['stop_hz'])}"
    return {
        "Frequencies": grid + ("" if facts["same_grid"] else " in the first sweep; others differ"),
        "First level": f"{facts['first_db']:.3f} dB",
        "Groups": f"{facts['groups'] or ''}",
        "Other columns": _listed(facts["columns"]),
    }


def _hit_lines(facts: dict[str, Any]) -> dict[str, str]:
    from cracktone_edge.units import hertz

    return {
        "Channels": _listed(facts["channels"]),
        "Sample rate": _listed([hertz(rate_hz) for rate_hz in facts["sample_rates_hz"]]),
        "Samples": _listed(facts["lengths"]),
        "Pre-trigger": _listed(facts["pretrigger_samples"]) or "not stated",
        "First peak": "not finite" if facts["first_peak_v"] is None else f"{facts['first_peak_v']:.4g} V",
        "Flagged": _listed([f"{flag} ({count:,})" for flag, count in facts["flags"].items()]),
    }


def _hit_list_lines(facts: dict[str, Any]) -> dict[str, str]:
    return {
        "Channels": _listed(facts["channels"]),
        "Time": "{:g} to {:g} s".format(*facts["times_s"]) if facts["times_s"] else "not stated",
        "Features": _listed(facts["features"]),
        "Parametrics": _listed(facts["parametrics"]),
    }


def _load_log_lines(facts: dict[str, Any]) -> dict[str, str]:
    from cracktone_edge.readers.text.cells import quoted

    return {
        "Time": "{:g} to {:g} s".format(*facts["times_s"]),
        "Load": f"{quoted(facts['column'])}, up to {facts['highest']:g} {facts['unit']}",
        "Use": "give it to `ae report` with --load",
    }
