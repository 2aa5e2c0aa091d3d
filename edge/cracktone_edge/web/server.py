"""The page's web server: its routes, its socket, and the systemd files that start it at boot."""

import getpass
import logging
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.resources import files
from string import Template
from typing import TypedDict

from flask import Flask, Response, abort, request
from waitress.server import BaseWSGIServer, MultiSocketServer, create_server
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge
from werkzeug.utils import secure_filename

from cracktone_edge import report
from cracktone_edge.errors import CracktoneError
from cracktone_edge.files import home
from cracktone_edge.job.station import Station
from cracktone_edge.records.export import csv_chunks
from cracktone_edge.web.access import Access
from cracktone_edge.web.actions import NAMES, Actions, model_folder
from cracktone_edge.web.views import MAX_UPLOAD_BYTES
from cracktone_edge.web.worker import State, Worker

MAX_ACTION_BYTES = 16 * 2**10
_MAX_UPLOAD_FILES = 16
_THREADS = 12  # each open page holds one while it waits for the next reading
_UNIT_NAME, _RULE_NAME = "cracktone.service", "70-cracktone.rules"


class Reply(TypedDict, total=False):
    message: str | None
    error: str | None


def create_app(worker: Worker, access: Access) -> Flask:
    app = Flask(__name__)
    app.config.update(MAX_CONTENT_LENGTH=MAX_ACTION_BYTES, MAX_FORM_PARTS=_MAX_UPLOAD_FILES)
    access.guard(app)
    actions, station, records = Actions(worker), worker.station, worker.station.records

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/api/state")
    def state() -> State:
        return worker.state(request.args)

    @app.post(f"/api/<any({', '.join(NAMES)}):name>")
    def act(name: str) -> Reply:
        try:
            values = request.get_json()
        except RecursionError:
            values = None
        if not isinstance(values, dict):
            abort(400, "An action takes one flat JSON object.")
        return {"message": worker.do(partial(actions.perform, name, values))}

    @app.post("/api/install_model")
    def install_model() -> Reply:
        request.max_content_length = MAX_UPLOAD_BYTES
        with model_folder(request.files.getlist("files")) as folder:
            return {"message": worker.do(lambda: f"{station.install_model(folder).name} is installed, and in use.")}

    def download(job_id: str, suffix: str) -> dict[str, str]:
        job = records.job(job_id)
        name = secure_filename(f"cracktone-{job.asset[:60]}-{job.started_at[:10]}-{job.id[:4]}{suffix}")
        return {"Content-Disposition": f'attachment; filename="{name}"'}

    @app.get("/jobs/<job_id>/report.html")
    def job_report(job_id: str) -> Response:
        policy = {"Content-Security-Policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:"}
        return Response(report.render(records, job_id), headers=download(job_id, ".html") | policy)

    @app.get("/jobs/<job_id>/readings.csv")
    def job_readings(job_id: str) -> Response:
        return Response(csv_chunks(records, job_id), mimetype="text/csv", headers=download(job_id, ".csv"))

    @app.errorhandler(CracktoneError)
    def refused(error: CracktoneError) -> tuple[Reply, int]:
        return {"error": str(error)}, 400

    @app.errorhandler(OSError)
    def failed(error: OSError) -> tuple[Reply, int]:
        return {"error": f"the unit cannot store that: {error.strerror or error}"}, 507

    @app.errorhandler(RequestEntityTooLarge)
    def too_large(_: RequestEntityTooLarge) -> tuple[Reply, int]:
        limits = f"{MAX_UPLOAD_BYTES >> 20} MB in {_MAX_UPLOAD_FILES} files for a model"
        return {"error": f"that is over the limit: {limits}, and {MAX_ACTION_BYTES >> 10} kB for anything else"}, 413

    @app.errorhandler(HTTPException)
    def other(error: HTTPException) -> tuple[Reply, int]:
        return {"error": error.description}, error.code or 500

    return app


def listen_on(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise CracktoneError(
            f"{host} port {port}: cannot listen there ({cause}); choose another --host or --http-port"
        ) from error


@contextmanager
def serving(station: Station, access: Access, listener: socket.socket) -> Iterator[BaseWSGIServer | MultiSocketServer]:
    """Yield a server whose `run` serves the page until Ctrl-C."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns whenever a request waits for a thread
    with Worker(station) as worker:
        yield create_server(
            create_app(worker, access),
            sockets=[listener],
            threads=_THREADS,
            max_request_body_size=MAX_UPLOAD_BYTES,
            ident="cracktone",
        )


def service_files(arguments: list[str]) -> dict[str, str]:
    """Return the udev rule, and a systemd unit that runs `serve` as this user with these arguments, by file name."""
    folder = files("cracktone_edge.web") / "system"
    command = [sys.executable, "-m", "cracktone_host", "serve", *arguments]
    unit = Template((folder / _UNIT_NAME).read_text()).substitute(
        user=getpass.getuser(),
        home=_quoted(f"CRACKTONE_HOME={home().resolve()}"),
        command=" ".join(map(_quoted, command)).replace("$", "$$"),
    )
    return {_UNIT_NAME: unit, _RULE_NAME: (folder / _RULE_NAME).read_text()}


def _quoted(word: str) -> str:
    """Quote a word by the rules of systemd.syntax(7)."""
    escapes = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "%": "%%"}
    return f'"{word.translate(str.maketrans(escapes))}"'
