import re
import shlex
import stat

import pytest

from cracktone_edge.web.access import Access, unit_token
from cracktone_edge.web.server import create_app
from tests.support import cracktone

PAGE = {"X-Cracktone": "page"}
DATE = {"date": "2031-05-06T07:08:09+02:00"}
HOTSPOT = "10.42.0.1"


def client_of(worker, host="127.0.0.1"):
    """Calls the application directly: no socket is opened."""
    return create_app(worker, Access.on(host)).test_client()


@pytest.mark.parametrize("host", ["localhost:8750", "127.0.0.1:8750", "[::1]:8750"])
def test_loopback_needs_no_token(worker, host):
    reply = client_of(worker).post(
        "/api/set_date", json=DATE, headers=PAGE | {"Host": host, "Origin": f"http://{host}"}
    )
    assert reply.status_code == 200
    assert worker.station.records.now().startswith("2031-05-06T07:08")


@pytest.mark.parametrize(
    "headers",
    [
        {},
        PAGE | {"Origin": "http://other.example"},
        PAGE | {"Origin": "http://localhost:3000"},
        PAGE | {"Origin": "null"},
        PAGE | {"Host": "other.example", "Origin": "http://other.example"},
        PAGE | {"Host": "localhost.other.example"},
        PAGE | {"Host": "[nonsense"},
    ],
)
def test_other_sites_cannot_drive_it(worker, headers):
    assert client_of(worker).post("/api/set_date", json=DATE, headers=headers).status_code in (400, 403)
    assert not worker.dated


def test_other_sites_may_not_frame_it_or_ask_leave(worker):
    client = client_of(worker)
    with client.get("/") as page:
        assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
    asking = {"Origin": "http://other.example", "Access-Control-Request-Headers": "x-cracktone"}
    assert "Access-Control-Allow-Origin" not in client.options("/api/run", headers=asking).headers


@pytest.mark.parametrize("host", [HOTSPOT, "0.0.0.0", "::", "", "unit.local"])
def test_on_a_network_everything_needs_the_token(worker, host):
    client = client_of(worker, host)
    job = worker.station.records.start_job("Girder", "Span", "Shift 2")
    for path in (
        "/",
        "/?token=",
        "/?token=é",
        "/api/state",
        f"/jobs/{job.id}/report.html",
        f"/jobs/{job.id}/readings.csv",
    ):
        assert client.get(path, headers=PAGE).status_code == 401
    assert client.post("/api/set_date", json=DATE, headers=PAGE).status_code == 401

    welcome = client.get(f"/?token={unit_token()}")
    assert welcome.location == "/"
    assert "HttpOnly" in welcome.headers["Set-Cookie"]
    assert client.post("/api/set_date", json=DATE, headers=PAGE).status_code == 200
    assert client.post("/api/set_date", json=DATE).status_code == 403


def test_the_label_has_the_token_and_a_new_one_shuts_old_phones_out(worker, tmp_path, cracktone_home):
    label = tmp_path / "label.html"
    cracktone("serve", "--host", HOTSPOT, "--label", label)
    printed = re.search("<code>(.*)</code>", label.read_text())[1]
    assert client_of(worker, HOTSPOT).get("/", query_string={"token": printed.lower()}).status_code == 302
    assert {stat.S_IMODE(path.stat().st_mode) for path in (label, cracktone_home / "token")} == {0o600}
    cracktone("serve", "--host", HOTSPOT, "--label", label, "--new-token")
    assert client_of(worker, HOTSPOT).get("/", query_string={"token": printed}).status_code == 401


def test_a_label_needs_an_address_that_phones_can_use(tmp_path):
    token = unit_token()
    assert "--host" in cracktone("serve", "--label", tmp_path / "label.html", "--new-token", succeeds=False).stderr
    assert unit_token() == token


def test_an_emptied_token_file_lets_nobody_in(cracktone_home):
    (cracktone_home / "token").write_text("")
    assert "damaged" in cracktone("serve", "--host", HOTSPOT, succeeds=False).stderr


def test_the_unit_runs_the_same_options(tmp_path):
    cracktone("serve", "--host", HOTSPOT, "--db", tmp_path / 'my "100%" $x.db', "--system-files", tmp_path)
    command = shlex.split(re.search("ExecStart=(.*)", (tmp_path / "cracktone.service").read_text())[1])
    assert command[3:] == ["serve", f'--db={tmp_path}/my "100%%" $$x.db', f"--host={HOTSPOT}", "--http-port=8750"]
    assert "ID_MM_DEVICE_IGNORE" in (tmp_path / "70-cracktone.rules").read_text()
