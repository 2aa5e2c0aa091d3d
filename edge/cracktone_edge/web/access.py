"""Who may use the page: this machine's own browser or, on a network, whoever has scanned the unit's QR label."""

import base64
import hmac
import ipaddress
import secrets
import socket
import textwrap
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from urllib.parse import urlsplit

import jinja2
import segno
from flask import Flask, abort, redirect, render_template, request
from werkzeug import Response

from cracktone_edge.errors import InputError
from cracktone_edge.files import home, replacing

PAGE_HEADER = "X-Cracktone"
"""Stops requests from other sites: a browser lets them add a header only if the server agrees, and it never does."""

_COOKIE = "cracktone-token"
_COOKIE_AGE_S = 365 * 24 * 3600
_TOKEN_CHARACTERS = 24
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host == "localhost"


def _is_wildcard(host: str) -> bool:
    address = _address(host)
    return address is not None and address.is_unspecified


def _write_secret(path: Path, text: str) -> None:
    with replacing(path) as file:
        if Path(file.name).is_file():
            Path(file.name).chmod(0o600)
        file.write(text.encode())


def unit_token(*, renew: bool = False) -> str:
    """Return this unit's token. It is made on first use and then kept, so that a printed label stays valid."""
    path = home() / "token"
    if renew or not path.exists():
        _write_secret(path, base64.b32encode(secrets.token_bytes(_TOKEN_CHARACTERS * 5 // 8)).decode())
    token = path.read_text(errors="replace").strip()
    if len(token) != _TOKEN_CHARACTERS:
        raise InputError(f"{path}: is damaged; make another with --new-token, and print a new label")
    return token


@dataclass(frozen=True)
class Access:
    host: str = "127.0.0.1"
    token: str | None = None

    @classmethod
    def on(cls, host: str) -> "Access":
        """Return the rules for a server that listens on `host`. Any address but loopback needs the token."""
        return cls(host, None if _is_loopback(host) else unit_token())

    def url(self, port: int) -> str:
        name = socket.gethostname() if _is_wildcard(self.host) else self.host
        return f"http://[{name}]:{port}/" if ":" in name else f"http://{name}:{port}/"

    def login_url(self, port: int) -> str:
        return self.url(port) + (f"?token={self.token}" if self.token else "")

    def guard(self, app: Flask) -> None:
        app.before_request(self._refuse_other_sites)
        if self.token:
            app.before_request(self._require_token)
        app.after_request(_with_headers)

    def _answers_to(self, name: str) -> bool:
        """Refuse other host names, which guards against DNS rebinding."""
        if _is_loopback(name):
            return True
        own = socket.gethostname().lower()
        return bool(self.token) and (_address(name) is not None or name in (self.host.lower(), own, f"{own}.local"))

    def _refuse_other_sites(self) -> None:
        if not self._answers_to(urlsplit(request.host_url).hostname or ""):
            abort(403, "This unit does not answer to that name; use the address that it printed, or its label.")
        if request.origin not in (None, f"http://{request.host}"):
            abort(403, "Another site may not use this unit.")
        if request.path.startswith("/api/") and PAGE_HEADER not in request.headers:
            abort(403, f"A request to /api/ needs the {PAGE_HEADER} header.")

    def _accepts(self, offered: str) -> bool:
        as_printed = "".join(filter(str.isalnum, offered)).upper()
        return hmac.compare_digest(as_printed.encode(), str(self.token).encode())

    def _require_token(self) -> Response | tuple[str, int] | None:
        if request.path == "/" and self._accepts(request.args.get("token", "")):
            response = redirect("/")  # takes the token out of the address bar
            response.set_cookie(_COOKIE, str(self.token), max_age=_COOKIE_AGE_S, httponly=True, samesite="Lax")
            return response
        if self._accepts(request.cookies.get(_COOKIE, "")) or request.endpoint == "static":
            return None
        if request.path != "/":
            abort(401, "Scan the QR label on the unit.")
        return render_template("locked.html", refused="token" in request.args), 401


def _with_headers(response: Response) -> Response:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response


def write_label(path: Path, host: str, port: int, *, new_token: bool = False) -> None:
    """Write a page to print, with a QR code that logs a phone in."""
    if _is_loopback(host) or _is_wildcard(host) or not port:
        raise InputError(f"{host} port {port}: a label needs the address that phones use, such as --host 10.42.0.1")
    token = unit_token(renew=new_token)
    access = Access(host, token)
    template = (files("cracktone_edge.web") / "templates" / "label.html").read_text()
    html = jinja2.Template(template, autoescape=True).render(
        code=segno.make_qr(access.login_url(port), error="q").svg_data_uri(light="white", omitsize=True),
        url=access.url(port),
        token="-".join(textwrap.wrap(token, 4)),
    )
    _write_secret(path, html)
