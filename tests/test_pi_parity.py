"""An emulated Raspberry Pi gives the host's verdicts, and with `fixed` the host's very bits."""

import subprocess
import sys

import numpy as np
import pytest

from cracktone_bridge.sim import plate_waves
from cracktone_edge import load_model
from cracktone_edge.readers import read_hits
from tests.support import ROOT, shared, system_program

pytestmark = pytest.mark.rig

JUDGE = """
import sys
import numpy as np
from cracktone_edge import load_model

inputs, outputs, *engines = sys.argv[1:]
found = {}
for name, rows in np.load(inputs).items():
    for engine in engines:
        model = load_model(name, engine)
        verdicts = model.judge(rows)
        found[f"{name} {engine} labels"] = verdicts.labels
        found[f"{name} {engine} one by one"] = [model.predict_one(row) for row in rows[:200]]
        if engine == "fixed" and model.kind == "acoustic":
            found[f"{name} {engine} novelty"] = verdicts.estimates["novelty"]
np.savez(outputs, **found)
"""


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    rng = np.random.default_rng(1)
    probe = load_model("simulated-probe")
    near_sound_db = probe.sound_levels_db(rng.uniform(0.3, 0.7, 20_000)) + rng.normal(0, 0.2, (20_000, 4))
    extremes_db = [[np.nan, -5] * 2, [1e300, -1e300] * 2, [-3e6, 3e6] * 2]
    rows = {
        "simulated-probe": np.concatenate([extremes_db, near_sound_db, rng.uniform(-30, 3, (20_000, 4))]),
        "simulated-plate": plate_waves.labelled_hits(200, seed=9)[0],
        "pencil-breaks": read_hits([shared("data/plb")]).waveforms_v,
    }
    path = tmp_path_factory.mktemp("parity") / "inputs.npz"
    np.savez(path, **rows)
    return path


def judged(python, inputs, outputs, engines):
    subprocess.run([*python, "-c", JUDGE, inputs, outputs, *engines], check=True)
    return dict(np.load(outputs))


@pytest.mark.parametrize(("arch", "engines"), [("arm64", ["table", "onnx", "fixed"]), ("armhf", ["table", "fixed"])])
def test_a_pi_gives_the_hosts_verdicts(inputs, tmp_path, arch, engines):
    shared("tools/pi-python")
    system_program("uv")
    on_host = judged([sys.executable], inputs, tmp_path / "host.npz", engines)
    on_pi = judged([ROOT / ".ci" / "pi", arch], inputs, tmp_path / "pi.npz", engines)
    assert len(set(on_host["simulated-probe fixed labels"])) == 3
    np.testing.assert_equal(on_pi, on_host)
