import signal
import sys
from pathlib import Path

import click

from cracktone_host.commands._options import PATH, db_option, model_option, port_option


@click.command()
@port_option
@model_option
@db_option
@click.option("--host", default="127.0.0.1", show_default=True, help="On a network address, phones need the label.")
@click.option("--http-port", default=8750, show_default=True, type=click.IntRange(0, 65535), help="0 picks a free one.")
@click.option("--label", type=PATH, metavar="FILE", help="Write the QR label for --host as HTML, and stop.")
@click.option("--new-token", is_flag=True, help="With --label: lock out every phone that scanned the old label.")
@click.option("--system-files", type=PATH, metavar="DIR", help="Write a systemd unit and a udev rule, and stop.")
def command(
    port: str | None,
    model: str | None,
    db: Path | None,
    host: str,
    http_port: int,
    label: Path | None,
    new_token: bool,
    system_files: Path | None,
) -> None:
    """Serve the technician's page. To try it, give --port sim."""
    from cracktone_edge import store
    from cracktone_edge.files import write_files
    from cracktone_edge.job.station import Station
    from cracktone_edge.records import Records
    from cracktone_edge.web.access import Access, write_label
    from cracktone_edge.web.server import listen_on, service_files, serving

    if new_token and not label:
        raise click.UsageError("--new-token makes the old label useless, so it needs --label FILE")
    if label:
        write_label(label, host, http_port, new_token=new_token)
        click.echo(f"Wrote {label}. Whoever reads it can use this unit.", err=True)
    if system_files:
        options = {"port": port, "model": model and store.locate(model), "db": db, "host": host, "http-port": http_port}
        given = {name: value.resolve() if isinstance(value, Path) else value for name, value in options.items()}
        contents = service_files([f"--{name}={value}" for name, value in given.items() if value])
        write_files(system_files, contents)
        click.echo(f"Wrote {' and '.join(contents)} in {system_files}", err=True)
    if label or system_files:
        return

    access = Access.on(host)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        listen_on(host, http_port) as listener,
        Records.open(db) as records,
        Station(records, port, model) as station,
        serving(station, access, listener) as server,
    ):
        # A service's output goes to a log, which must not hold the token.
        url = access.login_url if sys.stdout.isatty() else access.url
        click.echo(url(listener.getsockname()[1]))
        needs = " A phone needs the token: --label writes it as a QR label." if access.token else ""
        click.echo(f"Open that address in a browser; Ctrl-C stops. Records go to {records.path}.{needs}", err=True)
        server.run()
