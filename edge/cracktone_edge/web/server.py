"""Serving the page."""

import logging
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from waitress.server import BaseWSGIServer, MultiSocketServer, create_server

from cracktone_edge.errors import CracktoneError
from cracktone_edge.job.station import Station
from cracktone_edge.web.access import Access
from cracktone_edge.web.app import create_app
from cracktone_edge.web.model_upload import MAX_UPLOAD_BYTES
from cracktone_edge.web.worker import Worker

_THREADS = 12
"""Each open page holds one while it waits for the next reading."""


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
    """A server to `run`, which returns on Ctrl-C."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns whenever a request waits for a thread
    with Worker(station) as worker:
        yield create_server(
            create_app(worker, access),
            sockets=[listener],
            threads=_THREADS,
            max_request_body_size=MAX_UPLOAD_BYTES,
            ident="cracktone",
        )
