import csv
import io
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from cracktone_edge import InputError, load_model
from cracktone_edge.model import ENGINES
from cracktone_edge.writers import write_hit_archive
from cracktone_host.acoustic.paper import METHODS, recipe
from cracktone_host.acoustic.paper.study import PAPER_FRAMEWORKS
from tests.support import cracktone


def test_train_then_predict_gives_the_papers_figure(pencil_breaks, tmp_path):
    pair = pencil_breaks[:150]
    write_hit_archive(tmp_path / "hits.npz", pair)
    cracktone("ae", "train", tmp_path / "hits.npz", "-o", tmp_path / "model", "--method", "frequency", "--clusters", 2)
    for engine in ENGINES:
        table = cracktone("predict", tmp_path / "model", tmp_path / "hits.npz", "--engine", engine).stdout
        labels = [row["label"] for row in csv.DictReader(io.StringIO(table))]
        assert round(adjusted_rand_score(pair.labels, labels), 3) == 0.681


@pytest.mark.parametrize("method", METHODS)
def test_a_model_keeps_each_training_hit_in_its_frameworks_cluster(method, pencil_breaks, tmp_path):
    hits, framework = pencil_breaks[np.isin(pencil_breaks.labels, ["20", "26", "40"])], PAPER_FRAMEWORKS[method]
    replace(recipe.train(hits, method, 3), make_card=None).save(tmp_path)
    clusters = framework.assign(framework.describe(hits), 3)
    for engine in ENGINES:
        assert adjusted_rand_score(clusters, load_model(tmp_path, engine).predict(hits.waveforms_v)) == 1, engine


def test_the_order_of_the_hits_changes_no_verdict(plate_hits):
    orders = (slice(None), slice(None, None, -1))
    forwards, backwards = (recipe.train(plate_hits[order], "spectral").model for order in orders)
    assert forwards.predict(plate_hits.waveforms_v).tolist() == backwards.predict(plate_hits.waveforms_v).tolist()


def test_noise_is_weak(plate_hits):
    noise = replace(plate_hits, waveforms_v=np.random.default_rng(0).normal(size=(120, 512)), labels=None)
    assert recipe.train(noise, "spectral", 2).document["quality"]["weak"]


def test_what_a_framework_cannot_use_is_refused(plate_hits):
    with pytest.raises(InputError, match=r"200-800 kHz.*at 250 kHz"):
        recipe.train(replace(plate_hits, sample_rate_hz=250e3), "spectral", 2)
    with pytest.raises(InputError, match="at least 60 hits"):
        recipe.train(plate_hits, "base", 20)
