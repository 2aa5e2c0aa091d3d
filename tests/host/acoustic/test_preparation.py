import csv
import io
from dataclasses import replace

import numpy as np
import pytest

from cracktone_bridge.sim import plate_waves
from cracktone_edge import load_model
from cracktone_edge.acoustic.alignment import model_window
from cracktone_edge.acoustic.hits import Hits, Window
from cracktone_edge.readers import read_hits, stream_hits
from cracktone_edge.writers import write_hit_archive
from cracktone_host.acoustic.preparation import training_window
from cracktone_host.acoustic.teaching import teach
from tests.support import cracktone, shared


def ringing(rate_hz, samples, lead, tones_hz, decay_s):
    times_s = (np.arange(samples) - lead).clip(0) / rate_hz
    tones_v = np.sin(2 * np.pi * np.array(tones_hz)[:, None] * times_s) * np.exp(-times_s / decay_s)
    return Hits(tones_v + np.random.default_rng(0).normal(0, 1e-3, tones_v.shape), rate_hz, lead)


def simulated(rate_hz, samples, lead, count=12, seed=0):
    labels = np.repeat(list(plate_waves.SOURCES), count)
    waveforms_v = plate_waves.hits(
        labels.tolist(), np.random.default_rng(seed), sample_rate_hz=rate_hz, samples=samples, pretrigger_samples=lead
    )
    return Hits(waveforms_v, rate_hz, lead, labels=labels)


def labels_in(table):
    return np.array([row["label"] for row in csv.DictReader(io.StringIO(table))])


def test_hits_stay_as_they_are_if_the_board_can_capture_them_or_the_user_says_so():
    capturable, too_long = (ringing(5e6, samples, 100, [2e5] * 4, 1e-4) for samples in (4096, 4097))
    assert training_window(capturable) is capturable
    assert training_window(too_long, keep_window=True) is too_long
    assert training_window(too_long).window == Window(5e6, 4096, 100)


@pytest.mark.parametrize(
    ("recording", "expected"),
    [
        pytest.param((5e6, 8000, 100, [2e5] * 20, 5e-5), Window(5e6, 4096, 100), id="short hits are only cut"),
        pytest.param((5e6, 40000, 500, [1e5] * 20, 2e-3), Window(1e6, 4096, 100), id="long ones are slowed"),
        pytest.param((5e6, 40000, 500, [1e5] * 18 + [9e5] * 2, 2e-3), Window(2.5e6, 4096, 250), id="a rare high one"),
        pytest.param((40e6, 8192, 1024, [2e5] * 20, 2e-5), Window(10e6, 2048, 256), id="too fast"),
        pytest.param((3e6, 1200, 300, [2e5] * 20, 5e-5), Window(5e6, 2000, 500), id="between two rates"),
        pytest.param((5e5, 1000, 100, [5e4] * 20, 3e-4), Window(1e6, 2000, 200), id="too slow"),
        pytest.param((10e6, 16000, 8000, [3e6] * 20, 2e-5), Window(10e6, 4096, 2048), id="a long wait"),
    ],
)
def test_the_window_keeps_the_pretrigger_the_band_and_as_much_as_fits(recording, expected):
    assert training_window(ringing(*recording)).window == expected


@pytest.mark.parametrize("is_stated", [True, False])
@pytest.mark.parametrize("recording", [(5e6, 7168, 100), (12.5e6, 2048, 300), (10e6, 16000, 8000)])
def test_predict_fits_the_original_file_as_training_did(tmp_path, recording, is_stated):
    hits = simulated(*recording)
    hits.waveforms_v[::5] = np.roll(hits.waveforms_v[::5], 70, axis=1)
    write_hit_archive(tmp_path / "hits.npz", hits if is_stated else replace(hits, pretrigger_samples=None))
    fitted = training_window(read_hits(tmp_path / "hits.npz"))
    replace(teach(fitted), make_card=None).save(tmp_path / "model")
    again = stream_hits(tmp_path / "hits.npz", window=model_window(load_model(tmp_path / "model")))
    np.testing.assert_allclose(np.vstack([part.waveforms_v for part in again]), fitted.waveforms_v, atol=1e-6)


def test_a_model_of_a_recording_slower_than_the_board_still_takes_that_recording(tmp_path):
    path = shared("formats/ae/vallenae/bearing.tradb")
    cracktone("ae", "train", path, "--clusters", 2, "--method", "agglomerative", "-o", tmp_path)
    assert load_model(tmp_path).window == Window(1e6, 4096, 0)
    assert np.mean(labels_in(cracktone("predict", tmp_path, path).stdout) != "unknown") > 0.95


def test_a_model_of_an_archive_with_no_pretrigger_names_live_hits_and_stored_ones(tmp_path):
    write_hit_archive(tmp_path / "hits.npz", replace(simulated(10e6, 1024, 100, 40), pretrigger_samples=None))
    cracktone("ae", "teach", tmp_path / "hits.npz", "-o", tmp_path / "model")
    listen = ("listen", "--port", "sim", "--count", 20)
    live = cracktone(*listen, "--model", tmp_path / "model", "--db", tmp_path / "live.db")
    assert np.mean(labels_in(live.stdout) != "unknown") >= 0.8
    # The shipped model arms the board with another pre-trigger.
    earlier = cracktone(*listen, "--model", "simulated-plate", "--db", tmp_path / "old.db")
    rejudged = labels_in(cracktone("records", "rejudge", tmp_path / "model", "--db", tmp_path / "old.db").stdout)
    shipped = load_model("simulated-plate").classes
    assert set(shipped) == set(plate_waves.SOURCES)
    assert np.mean(rejudged == labels_in(earlier.stdout)) >= 0.8
