import csv
import io
import json
import subprocess
import sys

import numpy as np
import pytest

from cracktone_bridge.sim.plate_waves import labelled_hits
from cracktone_edge import load_model
from cracktone_edge.readers import read_sweeps
from tests.edge.readers import writing
from tests.edge.readers.test_hit_files import FORMS
from tests.edge.readers.writing import GRID_HZ, LEVELS_DB, archive, saved, table
from tests.support import cracktone, shared


def rows_of(*arguments):
    return list(csv.DictReader(io.StringIO(cracktone("predict", *arguments).stdout)))


def column(rows, name):
    return [row[name] for row in rows]


@pytest.fixture(scope="module")
def plates():
    return read_sweeps(shared("data/probe/handheld.csv"))[:60]


@pytest.mark.parametrize("engine", ["table", "onnx", "fixed"])
def test_predict_gives_the_models_verdicts_in_input_order_over_mixed_files(tmp_path, plates, engine):
    grid_hz, levels_db = plates.frequencies_hz, plates.levels_db
    paths = [
        saved(tmp_path / "z.csv", table(["wrong"] * 57, levels_db[:57], grid_hz)),
        saved(tmp_path / "a.s1p", writing.touchstone(grid_hz, levels_db[57], "ri")),
        saved(tmp_path / "folder/9.csv", writing.pna(grid_hz, levels_db[58])).parent,
    ]
    saved(tmp_path / "folder/10.csv", writing.ena(grid_hz, levels_db[59]))
    model = load_model("simulated-probe", engine)
    expected = model.judge(levels_db[:, np.searchsorted(grid_hz, model.tones_hz)])
    rows = rows_of("simulated-probe", *paths, "--engine", engine)
    assert {"sound", "crack"} <= set(column(rows, "label"))
    assert (column(rows, "label"), column(rows, "nearest")) == (expected.labels.tolist(), expected.nearest.tolist())
    assert rows[1]["source"] == f"{paths[0]}, line 3"


def test_sweeps_that_cannot_be_judged_are_unknown(tmp_path):
    model = load_model("simulated-probe")
    levels = [[level] * len(model.tones_hz) for level in ("", "nan", "-inf", "0", "0.5", "40", "-200", "1e300")]
    for rows in (levels, levels[:5], *([row] for row in levels)):
        found = rows_of(
            "simulated-probe", saved(tmp_path / "t.csv", table(["sound"] * len(rows), rows, model.tones_hz))
        )
        assert column(found, "label") == ["unknown"] * len(rows)
        assert set(column(found, "nearest")) <= set(model.classes) and all(column(found, "reason"))


def test_hits_that_cannot_be_judged_are_unknown(tmp_path):
    waveforms_v, labels = labelled_hits(4)
    waveforms_v[0] = 0
    waveforms_v[1] = waveforms_v[1].clip(-0.05, 0.05)
    waveforms_v[2, 5] = np.nan
    rows = rows_of("simulated-plate", archive(tmp_path / "a.npz", waveforms_v, labels=np.array([None] * 4)))
    assert column(rows, "label") == ["unknown"] * 3 + [labels[3]]
    assert column(rows, "reason") == ["silent", "clipped", "not finite", ""]


def test_hits_get_the_same_verdicts_in_every_form_and_at_another_rate(tmp_path):
    from scipy.signal import resample_poly

    waveforms_v, labels = labelled_hits(6)
    waveforms_v = np.round(waveforms_v.astype(float) * 32768).clip(-32767, 32767) / 32768
    for name, write in FORMS.items():
        (tmp_path / name).mkdir()
        write(tmp_path / name, waveforms_v, 10e6)
    archive(tmp_path / "slower/a.npz", resample_poly(waveforms_v, 1, 2, axis=1), 5e6)
    writing.wav(tmp_path / "continuous/a.wav", np.pad(waveforms_v, ((0, 0), (5000, 0))).ravel())
    rows = rows_of("simulated-plate", tmp_path)
    assert column(rows, "label") == list(labels) * (len(FORMS) + 2)


def test_a_table_and_a_folder_of_instrument_files_train_the_same_model(tmp_path, plates):
    plates = plates[np.argsort(plates.labels, kind="stable")]
    grid_hz, levels_db = plates.frequencies_hz[110:160:4], plates.levels_db[:, 110:160:4]
    saved(tmp_path / "t.csv", table(map(str.upper, plates.labels), levels_db, grid_hz, ";").replace(".", ","))
    writers = [("s1p", writing.touchstone), ("csv", writing.pna), ("txt", writing.plain)]
    for index, label in enumerate(plates.labels):
        suffix, write = writers[index % 3]
        saved(tmp_path / f"files/{label}/{index}.{suffix}", write(grid_hz, levels_db[index]))
    for data in ("t.csv", "files"):
        cracktone("mw", "train", tmp_path / data, "-o", tmp_path / f"{data}.model")
    assert load_model(tmp_path / "t.csv.model").id == load_model(tmp_path / "files.model").id


def test_a_fault_leaves_no_half_table(tmp_path, plates):
    good = saved(tmp_path / "a.csv", table(plates.labels, plates.levels_db, plates.frequencies_hz))
    bad = saved(tmp_path / "b.csv", table(["sound"], [LEVELS_DB]))
    result = cracktone("predict", "simulated-probe", *[good] * 20, bad, succeeds=False)
    assert not result.stdout and "b.csv" in result.stderr and "do not cover" in result.stderr
    cracktone("predict", "simulated-probe", good, bad, "-o", tmp_path / "out.csv", succeeds=False)
    assert not (tmp_path / "out.csv").exists()
    assert "also an input" in cracktone("predict", "simulated-probe", good, "-o", good, succeeds=False).stderr
    cracktone("predict", "simulated-probe", good, "-o", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == cracktone("predict", "simulated-probe", good).stdout
    assert "hits are needed" in cracktone("predict", "simulated-plate", good, succeeds=False).stderr


def test_a_file_name_stays_text_in_a_spreadsheet(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    archive(tmp_path / "=1+1.npz", labelled_hits(1)[0])
    assert column(rows_of("simulated-plate", "=1+1.npz"), "source") == ["'=1+1.npz, hit 1"]


def test_inspect_says_what_it_understood_and_draws_it(tmp_path):
    sweeps = saved(tmp_path / "t.csv", table(["sound", "$crack", "sound"], [LEVELS_DB] * 3))
    text = cracktone("inspect", sweeps, "--plot", tmp_path / "sweeps.png").stdout
    assert all(words in text for words in ["sweep table", "3 sweeps", "10 from 12 GHz to 12.27 GHz", '"sound" (2)'])
    facts = json.loads(cracktone("inspect", sweeps, "--json").stdout)
    assert [facts[key] for key in ("kind", "count", "points", "start_hz", "first_db")] == ["sweeps", 3, 10, 12e9, -1.5]
    assert facts["stop_hz"] == GRID_HZ[-1]
    hits = saved(tmp_path / "w.txt", writing.digital_wave(writing.bursts(4), channels=2))
    text = cracktone("inspect", hits, "--channel", "2", "--plot", tmp_path / "hits.svg").stdout
    assert all(words in text for words in ["Digital Wave", "2 hits", "10 MHz"])
    assert (tmp_path / "sweeps.png").read_bytes().startswith(b"\x89PNG")
    assert "Channel 2" in (tmp_path / "hits.svg").read_text()


def in_fresh_python(code, *arguments):
    program = f"import sys\n{code}\nfrom cracktone_host.cli import main\nmain()"
    return subprocess.run([sys.executable, "-c", program, *map(str, arguments)], capture_output=True, text=True)


def test_predict_starts_without_the_slow_libraries(tmp_path, plates):
    slow = ["scipy", "sklearn", "pandas", "skrf", "onnxruntime", "joblib", "rich", "jinja2", "flask", "numpy.random"]
    saved(tmp_path / "sweeps/t.csv", table(plates.labels, plates.levels_db, plates.frequencies_hz))
    for name in "abc":
        archive(tmp_path / f"hits/{name}.npz", labelled_hits(3)[0])
    for model, folder in (("simulated-probe", "sweeps"), ("simulated-plate", "hits")):
        result = in_fresh_python(f"sys.modules.update(dict.fromkeys({slow}))", "predict", model, tmp_path / folder)
        assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("name", ["a.s1p", "a.tradb", "a.wav"])
def test_a_base_install_names_the_extra(tmp_path, name):
    without_extras = "sys.modules.update(skrf=None, vallenae=None, soundfile=None)"
    result = in_fresh_python(without_extras, "inspect", saved(tmp_path / name, "# GHz S DB\n1 -1 0\n"))
    assert result.returncode == 1 and "cracktone[host]" in result.stderr and "Traceback" not in result.stderr
