"""Files replayed through the firmware, under real MicroPython and over pyserial, keep their verdicts."""

import csv
import io

import numpy as np
import pytest

from cracktone_edge.readers import read_hits
from tests.bridge.rigs import vallen_event
from tests.edge.terminal.support import simulated_port
from tests.support import cracktone, extra, real_micropython, shared


def column(name, *arguments):
    return np.array([row[name] for row in csv.DictReader(io.StringIO(cracktone(*arguments).stdout))])


def labels(*arguments):
    return column("label", *arguments)


def agreement(command, model, data):
    real_micropython()
    from_files = labels("predict", model, data)
    assert len(set(from_files) - {"unknown"}) > 1
    with simulated_port("--micropython", "--replay", data) as port:
        counts = (7, len(from_files) - 7)  # in two goes, as a client must use up no more than it reports
        live = np.concatenate([labels(command, "--port", port, "--model", model, "--count", n) for n in counts])
    assert labels("records", "export").tolist() == live.tolist()
    print(f"{data.name}: {(live == from_files).sum()} of {len(live)} agree")
    return (live == from_files).mean()


def test_the_probes_sweeps():
    assert agreement("scan", "simulated-probe", shared("data/probe/handheld.csv")) >= 0.95


def test_the_papers_recordings():
    assert agreement("listen", "pencil-breaks", shared("data/plb")) >= 0.95


def test_a_real_event_played_as_a_signal_is_one_hit_a_channel():
    event = vallen_event()
    with simulated_port("--replay", shared("formats/ae/vallenae/sample.tradb"), "--continuous") as port:
        amplitudes_db = column("amplitude_db", "listen", "--port", port, "--threshold-db", 50, "--count", 4)
    assert amplitudes_db.astype(float) == pytest.approx([vallen_db for _, vallen_db in event.values()], abs=0.2)


@pytest.mark.rig
def test_a_hit_has_the_same_amplitude_live_as_in_its_file():
    data, gain = shared("data/tension/EXP2003.npz"), ("--gain-db", 40)
    from_file = column("amplitude_db", "ae", "features", data, *gain).astype(float)
    hits = read_hits(data)
    # The shipped model runs at 10 MS/s, where the board looks for the peak over 794 µs, and between the
    # recording's samples.
    peaks_in_time = np.abs(hits.waveforms_v).argmax(axis=1) < 3900
    with simulated_port("--replay", data, *gain) as port:
        live = column("amplitude_db", "listen", "--port", port, "--count", len(hits)).astype(float)
    assert np.quantile(np.abs(live - from_file)[peaks_in_time], 0.95) < 0.6


@pytest.mark.rig
@pytest.mark.parametrize(
    ("training", "command", "data"),
    [
        (["mw", "train", "--method", "paper"], "scan", "data/probe/fixed.csv"),
        (["ae", "train", "--method", "frequency", "--clusters", 6], "listen", "data/plb"),
        (["ae", "train", "--clusters", 2], "listen", "data/plb"),
        (["ae", "train"], "listen", "data/tension/EXP2003.npz"),
        (["ae", "train", "--clusters", 3], "listen", "data/tension/EXP2003.npz"),
    ],
)
def test_with_a_model_trained_here(training, command, data, tmp_path):
    extra("sklearn")
    cracktone(*training, shared(data), "-o", tmp_path / "model")
    assert agreement(command, tmp_path / "model", shared(data)) >= 0.95
