"""The base install as a Pi gets it: from a wheel, outside the checkout."""

import csv

import pytest

from tests.installing import install, run
from tests.support import ROOT, system_program

pytestmark = pytest.mark.rig


def labels(result):
    return [row["label"] for row in csv.DictReader(result.stdout.splitlines())]


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    folder = tmp_path_factory.mktemp("base")
    run(system_program("uv"), "build", "-o", folder, ROOT, cwd=folder)
    return install(folder, *folder.glob("*.whl"))


@pytest.mark.parametrize("library", ["sklearn", "scipy", "pandas", "matplotlib", "onnxruntime"])
def test_the_base_install_is_light(base, tmp_path, library):
    assert "ModuleNotFound" in run(base / "python", "-c", f"import {library}", cwd=tmp_path, succeeds=False).stderr


def test_the_front_door_opens_on_the_base_install_and_names_the_extra(base, tmp_path):
    use = "import cracktone as ct; print(ct.__version__, ct.load_model('simulated-probe'), ct.read_hits)"
    assert "microwave model" in run(base / "python", "-c", use, cwd=tmp_path).stdout
    for use in ("ct.HitClusterer", "ct.train(ct.Hits([[0, 1]], 1e6))"):
        result = run(base / "python", "-c", f"import cracktone as ct; {use}", cwd=tmp_path, succeeds=False)
        assert "cracktone[host]" in result.stderr


def test_the_base_install_scans_listens_and_reports(base, tmp_path):
    program = base / "cracktone"
    assert {"sound", "crack"} <= set(labels(run(program, "scan", "--port", "sim", "--count", 40, cwd=tmp_path)))
    assert len(labels(run(program, "listen", "--port", "sim", "--count", 5, cwd=tmp_path))) == 5
    assert len(labels(run(program, "records", "export", cwd=tmp_path))) == 45
    run(program, "report", "-o", "report.html", cwd=tmp_path)
    assert "simulated" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("group", ["", "mw", "ae", "board", "model", "records"])
def test_the_base_install_lists_every_command(base, tmp_path, group):
    assert "Commands:" in run(base / "cracktone", *group.split(), "--help", cwd=tmp_path).stdout


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        ("demo", "host"),
        ("mw train a.csv -o m", "host"),
        ("mw study a.csv -o m", "host"),
        ("ae train a.npz -o m", "host"),
        ("ae teach a.npz -o m", "host"),
        ("ae study a.npz -o m", "host"),
        ("speed --engine onnx", "onnx"),
    ],
)
def test_the_base_install_names_the_extra_that_a_command_needs(base, tmp_path, command, extra):
    message = run(base / "cracktone", *command.split(), cwd=tmp_path, succeeds=False).stderr
    assert f"cracktone[{extra}]" in message
    assert "Traceback" not in message
