import io
import json
import math
import re
import time
import zipfile
from importlib.resources import files

import pytest

import cracktone_models
from cracktone_bridge import open_board
from cracktone_edge import InputError, store
from cracktone_edge.job.station import Station
from cracktone_edge.records import Records
from cracktone_edge.web import worker as worker_module
from cracktone_edge.web.access import Access
from cracktone_edge.web.actions import NAMES
from cracktone_edge.web.server import create_app
from cracktone_edge.web.views import MAX_UPLOAD_BYTES
from cracktone_edge.web.worker import Worker
from tests.bridge.rigs import HANG_S

JOB = {"kind": "microwave", "asset": "Girder 7", "place": "North span", "operator": "Shift 2"}


@pytest.fixture
def client(worker):
    client = create_app(worker, Access()).test_client()
    client.environ_base["HTTP_X_CRACKTONE"] = "page"
    return client


@pytest.fixture
def scanning(worker, client, monkeypatch):
    monkeypatch.setattr(worker_module, "UNWATCHED_S", math.inf)
    worker.station.board = open_board("sim")
    assert client.post("/api/start_job", json=JOB).status_code == 200
    for _ in range(3):
        client.post("/api/measure", json={})
    client.post("/api/operate_bench", json={"name": "on sound metal"})
    client.post("/api/run", json={})
    return await_state(client, lambda state: state["live"]["state"] == "sound")


def await_state(client, wanted):
    deadline_s = time.monotonic() + HANG_S
    while not wanted(state := client.get("/api/state").json):
        assert time.monotonic() < deadline_s, f"never came: {state['live']}"
        time.sleep(0.02)  # On the driven clock, this thread's sleeps would hold the worker's readings up.
    return state


def zipped(parts):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return stream.getvalue()


def upload(client, name, content):
    return client.post("/api/install_model", data={"files": (io.BytesIO(content), name)})


def shipped(name):
    return (cracktone_models.folder(name) / "model.json").read_bytes()


def test_a_page_gets_only_what_is_new_and_never_an_old_sound(client, scanning, monkeypatch):
    later = client.get("/api/state", query_string=scanning["seen"]).json
    assert len(later["trace"]) <= later["seen"]["reading"] - scanning["seen"]["reading"]
    json.dumps(scanning, allow_nan=False)
    monkeypatch.setattr(worker_module, "STALE_S", -1)
    live = client.get("/api/state").json["live"]
    assert live["stale"]
    assert "sound" not in live.values()

    assert "close the open job" in upload(client, "model.json", shipped("simulated-probe")).json["error"]
    assert "cannot set_alarm" in client.post("/api/set_alarm", json={}).json["error"]

    monkeypatch.setattr(worker_module, "UNWATCHED_S", -1)
    job = await_state(client, lambda state: state["view"]["job"]["paused"])["view"]["job"]
    assert job["rescan"]
    assert job["gaps"][0]["reason"] == "no page was watching"


@pytest.mark.parametrize(
    ("action", "values", "cause"),
    [
        ("start_job", JOB | {"asset": " "}, "asset"),
        ("start_job", JOB | {"asset": 7}, "asset must be text"),
        ("start_job", JOB | {"asset": "x" * 1001}, "at most 1000"),
        ("start_job", JOB | {"asset": "x" * 20_000}, "over the limit"),
        ("start_job", JOB | {"kind": "radar"}, "radar"),
        ("start_job", JOB | {"recheck_min": float("nan")}, "must be a number"),
        ("start_job", JOB | {"recheck_min": 0}, "between rechecks"),
        ("start_job", JOB | {"limits": 1}, "no limit named"),
        ("start_job", {}, "kind"),
        ("start_job", [], "JSON object"),
        ("set_date", {"date": "yesterday"}, "not a date"),
        ("set_date", {"date": "1970-01-01T00:00:00Z"}, "set its date"),
        ("measure", {}, "no job"),
        ("close_unchecked", {}, "no job"),
        ("roll_back_model", {"kind": "microwave"}, "no earlier"),
        ("stop", {}, "not found"),
    ],
)
def test_a_bad_action_gets_its_cause_and_changes_nothing(worker, client, action, values, cause):
    reply = client.post(f"/api/{action}", json=values)
    assert 400 <= reply.status_code < 500
    assert cause in reply.json["error"]
    assert worker.station.records.jobs() == []


def test_models_are_installed_and_rolled_back(client):
    assert upload(client, "model.json", shipped("simulated-plate")).status_code == 200
    archive = zipped({"../../breaks/model.json": shipped("pencil-breaks"), "__MACOSX/._model.json": b"x"})
    assert upload(client, "Breaks.ZIP", archive).json["message"].startswith("Breaks is installed")
    client.post("/api/roll_back_model", json={"kind": "acoustic"})
    assert [(each.name, each.active) for each in store.installed()] == [("uploaded", True), ("Breaks", False)]


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("model.json", lambda: b"{", "uploaded/model.json: damaged"),
        ("photo.jpg", lambda: b"x", "no model.json"),
        ("a.zip", lambda: zipped({"model.json": "{}"})[:-9], "not a zip file"),
        ("a.zip", lambda: zipped({"a/model.json": "{}", "b/model.json": "{}"}), "more than one"),
        ("a.zip", lambda: zipped({"model.json": bytes(MAX_UPLOAD_BYTES + 1)}), "limit of 32 MB"),
        ("model.json", lambda: bytes(MAX_UPLOAD_BYTES + 1), "32 MB"),
    ],
)
def test_a_bad_upload_installs_nothing(client, name, make, cause):
    assert cause in upload(client, name, make()).json["error"]
    assert store.installed() == []


def misspell_quality(content):
    document = json.loads(content)
    document["quality"]["sumary"] = document["quality"].pop("summary")
    return json.dumps(document).encode()


def test_a_misspelt_quality_key_is_refused_at_upload_and_at_install(client, tmp_path):
    content = misspell_quality(shipped("simulated-probe"))
    assert '"quality.summary" is missing' in upload(client, "model.json", content).json["error"]
    (tmp_path / "model.json").write_bytes(content)
    with pytest.raises(InputError, match=r"quality\.summary"):
        store.install(tmp_path)
    assert store.installed() == []


def test_an_installed_model_with_a_misspelt_key_stops_its_job_but_not_the_server():
    path = store.install("simulated-probe").folder / "model.json"
    with Records.open() as records:
        with Station(records, "sim") as station:
            station.start_job(**JOB)
        path.write_bytes(misspell_quality(path.read_bytes()))
        with Station(records, "sim") as station, Worker(station) as worker:
            client = create_app(worker, Access()).test_client()
            client.environ_base["HTTP_X_CRACKTONE"] = "page"
            assert "quality.summary" in client.get("/api/state").json["view"]["problem"]
            assert client.post("/api/close_unchecked", json={}).status_code == 200
            assert "quality.summary" in client.post("/api/start_job", json=JOB).json["error"]
            assert upload(client, "model.json", shipped("simulated-probe")).status_code == 200
            assert client.post("/api/start_job", json=JOB).status_code == 200


def test_the_page_needs_nothing_from_outside_and_asks_only_for_actions_that_exist():
    assets = {each.name: each.read_text() for each in (files("cracktone_edge.web") / "static").iterdir()}
    assert [
        name for name, text in assets.items() if re.search(r"https?://(?!www.w3.org/2000/svg)|innerHTML", text)
    ] == []
    asked = re.findall(r'(?:data-action=|act\(|send\(|action: )"(\w+)"', "".join(assets.values()))
    assert set(asked) == {*NAMES, "install_model"}
