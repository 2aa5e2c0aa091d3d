"""The QR label that lets a phone into a unit."""

import textwrap
from importlib.resources import files
from pathlib import Path

import jinja2
import segno

from cracktone_edge.errors import InputError
from cracktone_edge.web.access import Access, is_loopback, is_wildcard, unit_token, write_secret


def write_label(path: Path, host: str, port: int, *, new_token: bool = False) -> None:
    if is_loopback(host) or is_wildcard(host) or not port:
        raise InputError(f"{host} port {port}: a label needs the address that phones use, such as --host 10.42.0.1")
    token = unit_token(renew=new_token)
    access = Access(host, token)
    template = (files("cracktone_edge.web") / "templates" / "label.html").read_text()
    html = jinja2.Template(template, autoescape=True).render(
        code=segno.make_qr(access.login_url(port), error="q").svg_data_uri(light="white", omitsize=True),
        url=access.url(port),
        token="-".join(textwrap.wrap(token, 4)),
    )
    write_secret(path, html)
