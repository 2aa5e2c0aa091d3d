import json

import numpy as np
import pytest

from cracktone_bridge.sim.handheld import handheld_sweeps
from cracktone_edge import load_model
from cracktone_edge.microwave.sweeps import Sweeps
from cracktone_edge.writers import write_sweep_table
from cracktone_host.microwave.training import Settings, train_microwave
from tests.support import cracktone


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "sweeps.csv"
    sweeps = handheld_sweeps(sound=40, cracked=40, repeats=2, frequencies_hz=np.linspace(15e9, 17e9, 21))
    write_sweep_table(path, Sweeps(*sweeps))
    return path


def test_json_and_card(table, tmp_path):
    options = ["--band", "15.5-16.6GHz", "--tones", "3", "--surface", "<b>bare</b> steel", "--simulated", "--json"]
    result = json.loads(cracktone("mw", "train", table, "-o", tmp_path, *options).stdout)
    assert result["tones_hz"] == list(load_model(tmp_path, "onnx").tones_hz)
    assert len(result["tones_hz"]) == 3
    assert all(15.5e9 <= tone_hz <= 16.6e9 for tone_hz in result["tones_hz"])
    assert [len(entry["tones_hz"]) for entry in result["by_tone_count"]] == [1, 2, 3, 4, 5]
    assert "simulated" in result["summary"]
    card = (tmp_path / "card.html").read_text()
    assert "&lt;b&gt;bare&lt;/b&gt; steel" in card
    assert card.count("<img") == 3
    assert result["svm_tones_hz"] == result["tones_hz"]
    assert "No guard tones" in card and "with the default guard tones" in card


def test_the_default_has_two_tones_for_the_svm_and_two_guard_tones(table, tmp_path):
    result = json.loads(cracktone("mw", "train", table, "-o", tmp_path, "--json").stdout)
    assert (len(result["svm_tones_hz"]), len(result["tones_hz"])) == (2, 4)
    assert set(result["svm_tones_hz"]) < set(result["tones_hz"])
    assert "No guard tones" not in (tmp_path / "card.html").read_text()


def test_a_weak_model_is_written_and_says_so_everywhere(table, tmp_path):
    assert (
        "Weak: one tone does not suffice" in cracktone("mw", "train", table, "-o", tmp_path, "--tones", "15GHz").stdout
    )
    assert load_model(tmp_path).document["quality"]["weak"]
    cracktone("export", tmp_path, "--to", "c", "-o", tmp_path / "model.h")
    assert "WEAK" in (tmp_path / "model.h").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--tones", "6"], "1 to 5 tones"),
        (["--tones", "two"], "cannot read"),
        (["--noise-db", "nan"], "noise must be"),
        (["--method", "paper", "--tones", "15GHz,16GHz"], "ranks the tones itself"),
    ],
)
def test_bad_options_write_nothing(table, tmp_path, options, message):
    assert message in cracktone("mw", "train", table, "-o", tmp_path / "model", *options, succeeds=False).stderr
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize("method", ["default", "paper"])
def test_python_writes_what_the_command_writes(table, tmp_path, method):
    cracktone("mw", "train", table, "-o", tmp_path / "command", "--method", method, "--tones", "1", "--simulated")
    train_microwave(str(table), tmp_path / "python", Settings(tone_count=1), method=method, simulated=True)
    assert load_model(tmp_path / "python").document == load_model(tmp_path / "command").document
