import click

from cracktone_host.commands._options import json_option, port_option, print_json


@click.command()
@port_option
@json_option
def command(port: str | None, as_json: bool) -> None:
    """Show a board's firmware, front ends and limits."""
    from dataclasses import asdict

    from cracktone_bridge import open_board
    from cracktone_edge.units import hertz

    with open_board(port) as board:
        info, standalone = board.info, board.status()["standalone"]
    if as_json:
        print_json({"port": board.port, **asdict(info), "standalone": standalone})
        return
    lines = {"Port": board.port, "Serial": info.serial, "Firmware": f"{info.firmware} ({info.platform})"}
    if info.simulated:
        unit = "an ideal unit" if info.ideal_unit else "a realistic unit"
        lines["Simulated"] = f"{unit}, replaying a recording" if info.replay else unit
    if band := info.microwave:
        lines["Microwave"] = f"{hertz(band.min_hz)} to {hertz(band.max_hz)}"
        lines["Stand-alone"] = "a model is deployed" if standalone else "no model is deployed"
    if adc := info.acoustic:
        lines["Acoustic"] = (
            f"up to {adc.max_samples} samples at {adc.sample_rate_hz / 1e6:g} MS/s, {adc.adc_bits} bits over "
            f"+-{adc.full_scale_v:.3g} V, preamplifier {adc.preamp_gain_db:g} dB"
        )
        lines["Sensor"] = adc.sensor or "not named"
    for name, text in lines.items():
        click.echo(f"{name:<12} {text}")
