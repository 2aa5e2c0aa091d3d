import click

from cracktone_host.commands._options import json_option, port_option, print_json


@click.command()
@port_option
@json_option
def command(port: str | None, as_json: bool) -> None:
    """Show a board's firmware, front ends, wheels and limits."""
    from dataclasses import asdict

    from cracktone_bridge import open_board
    from cracktone_bridge.errors import BoardError
    from cracktone_edge.units import hertz

    with open_board(port) as board:
        info, standalone = board.info, board.status()["standalone"]
        try:
            stored = board.wheel_calibrations() if board.wheel_axes else {}
        except BoardError as error:
            click.echo(error, err=True)
            stored = {}
    wheels = {axis: stored.get(axis) for axis in board.wheel_axes}
    if as_json:
        calibrations = {axis: asdict(wheel) if wheel else None for axis, wheel in wheels.items()}
        print_json({"port": board.port, **asdict(info), "standalone": standalone, "wheels": calibrations})
        return
    lines = {"Port": board.port, "Serial": info.serial, "Firmware": f"{info.firmware} ({info.platform})"}
    if info.simulated:
        unit = "an ideal unit" if info.ideal_unit else "a realistic unit"
        lines["Simulated"] = f"{unit}, replaying a recording" if info.replay else unit
    if band := info.microwave:
        lines["Microwave"] = f"{hertz(band.min_hz)} to {hertz(band.max_hz)}"
        lines["Stand-alone"] = "a model is deployed" if standalone else "no model is deployed"
    for axis, wheel in wheels.items():
        lines[f"Wheel {axis}"] = (
            f"{abs(wheel.counts_per_mm):.3f} counts a mm, calibrated over {wheel.length_mm:g} mm on {wheel.date}"
            if wheel
            else f"not calibrated; run `cracktone board wheel --axis {axis} --length MM`"
        )
    if adc := info.acoustic:
        lines["Acoustic"] = (
            f"up to {adc.max_samples} samples at {adc.sample_rate_hz / 1e6:g} MS/s, {adc.adc_bits} bits over "
            f"+-{adc.full_scale_v:.3g} V, preamplifier {adc.preamp_gain_db:g} dB"
        )
        lines["Sensor"] = adc.sensor or "not named"
    for name, text in lines.items():
        click.echo(f"{name:<12} {text}")
