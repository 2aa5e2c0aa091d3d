import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from cracktone_edge import InputError
from cracktone_edge.writers import write_hit_archive
from cracktone_host.acoustic.paper import recipe, reproducibility
from cracktone_host.acoustic.paper.reproducibility import study_without_labels
from cracktone_host.acoustic.paper.study import PAPER_FRAMEWORKS, Framework
from tests.support import cracktone


@pytest.fixture(autouse=True)
def two_splits(monkeypatch):
    monkeypatch.setattr(reproducibility, "SPLITS", 2)


@pytest.mark.parametrize("method", ["frequency", "agglomerative"])
def test_a_half_sorts_the_hits_as_a_model_trained_on_it_does(plate_hits, method):
    half, framework = np.arange(0, len(plate_hits), 2), PAPER_FRAMEWORKS[method]
    by_model = recipe.train(plate_hits[half], method, 3).model.judge(plate_hits.waveforms_v).nearest
    assert (
        adjusted_rand_score(by_model, recipe.nearest_clusters(framework, framework.describe(plate_hits), 3, half)) == 1
    )


def test_real_families_come_back_and_a_coin_does_not(plate_hits, in_this_process):
    rng = np.random.default_rng(0)
    coin = Framework("coin", ["energy"], np.asarray, lambda points, count: rng.integers(count, size=len(points)))
    results = study_without_labels(plate_hits, [coin], clusters=3)
    summary = results.summary()
    assert summary["reproducibility"]["default"] > 0.9
    assert summary["reproducibility"]["coin"] < 0.2
    assert abs(summary["agreement"]["coin"]["default"]) < 0.1
    clusters = [results.trials[name].assigned for name in ("default", "frequency")]
    assert summary["agreement"]["default"]["frequency"] == pytest.approx(adjusted_rand_score(*clusters))


def test_the_command_studies_hits_that_have_no_labels(plate_hits, tmp_path, in_this_process):
    write_hit_archive(tmp_path / "hits.npz", replace(plate_hits, labels=None))
    summary = json.loads(cracktone("ae", "study", tmp_path / "hits.npz", "-o", tmp_path / "study", "--json").stdout)
    assert summary == json.loads((tmp_path / "study/study.json").read_text())
    assert set(summary["reproducibility"]) == set(summary["agreement"]) == {"default", *PAPER_FRAMEWORKS}
    assert summary["clusters"] == summary["families"] == 3
    assert "reproducibility alone does not show that families" in (tmp_path / "study/study.html").read_text()
    refused = cracktone("ae", "study", tmp_path / "hits.npz", "-o", tmp_path, "--reference", "a", succeeds=False)
    assert "need labelled hits" in refused.stderr


def test_too_few_hits_are_refused(plate_hits):
    with pytest.raises(InputError, match="needs 30 usable hits, and there are 29"):
        study_without_labels(plate_hits[:29], clusters=3)
