import csv
import json
import re
from dataclasses import replace

import joblib
import numpy as np
import pytest

from cracktone_edge import InputError
from cracktone_edge.microwave.sweeps import Sweeps
from cracktone_edge.readers import read_sweeps
from cracktone_host.microwave.paper import recipe
from cracktone_host.microwave.paper.study import SplitFit, held_out_quarter, study
from tests.support import cracktone, shared


def dips(labels, groups=None, points=61, depth_db=12):
    """Each label has its resonance a little higher than the last."""
    labels = np.array(labels)
    centres = 0.45 + 0.04 * np.unique(labels, return_inverse=True)[1]
    levels_db = -depth_db / (1 + np.square((np.linspace(0, 1, points) - centres[:, None]) / 0.05))
    levels_db += np.random.default_rng(0).normal(0, 0.1, levels_db.shape)
    return Sweeps(np.linspace(2e9, 3.2e9, points), levels_db, labels, None if groups is None else np.array(groups))


@pytest.fixture
def in_this_process():
    with joblib.parallel_config(backend="sequential"):
        yield


@pytest.mark.parametrize("seed", [0, 1])
def test_two_tones_from_270_bench_sweeps_classify_the_other_90(seed):
    sweeps = read_sweeps([shared("data/probe/fixed.csv")])
    known, new = np.split(np.random.default_rng(seed).permutation(360), [270])
    trained = recipe.train(sweeps[known])
    tones = np.searchsorted(sweeps.frequencies_hz, trained.model.tones_hz)
    assert trained.model.predict(sweeps.levels_db[new][:, tones]).tolist() == sweeps.labels[new].tolist()
    assert trained.document["quality"]["svm"] == {"degree": 1, "C": 0.25}
    assert not trained.document["quality"]["weak"]


def test_the_recipe_says_that_it_is_weak_in_the_hand(tmp_path):
    command = ("mw", "train", shared("data/probe/handheld.csv"), "-o", tmp_path, "--method", "paper", "--json")
    result = json.loads(cracktone(*command).stdout)
    assert result["tones_hz"] == [16_380_000_000, 16_410_000_000]
    assert result["summary"].startswith("Weak: ReliefF's top two tones")
    assert result["validation"]["flaws_unknown"] > 0.02


def test_a_recipe_that_cannot_be_validated_is_weak():
    assert recipe.train(dips(["a", "b"] * 10, groups=["x", "y"] * 10)).document["quality"]["weak"]


def test_no_group_straddles_a_split():
    data = recipe.paper_training_set(dips(["sound", "crack"] * 60, groups=[f"plate {n // 4}" for n in range(120)]))
    known, held = held_out_quarter(data)
    folds = recipe.stratified_folds(data, known)
    assert len(held) in (28, 32)
    assert sorted(np.concatenate([tested for _, tested in folds])) == sorted(known)
    for fitted, tested in [(known, held), *folds]:
        assert not set(data.groups[fitted]) & set(data.groups[tested])


def test_nothing_is_learnt_from_the_rows_that_a_split_tests():
    data = recipe.paper_training_set(dips(["sound", "crack"] * 20, depth_db=0.3))
    split = held_out_quarter(data)
    levels_db, targets = data.levels_db.copy(), data.targets.copy()
    levels_db[split[1][1:], 5] = -200
    targets[split[1]] = 1 - targets[split[1]]
    plain, spoilt = (SplitFit(rows, [2], split) for rows in (data, replace(data, levels_db=levels_db, targets=targets)))
    assert plain.window == spoilt.window
    np.testing.assert_equal(plain.weights, spoilt.weights)
    assert len(plain.predictions) == 17
    for method, predictions in plain.predictions.items():
        assert predictions[:, 0].tolist() == spoilt.predictions[method][:, 0].tolist()


def test_a_large_set_is_thinned_without_losing_a_rare_label():
    data = recipe.paper_training_set(dips(["sound"] * 2500 + ["crack"] * 30, points=4))
    assert np.bincount(data.targets).tolist() == [30, recipe.MAX_SWEEPS - 30]


def test_three_odd_labels_in_two_sittings(tmp_path, in_this_process):
    results = study(dips(["=oak", "<b>pine</b>", "_$ash$"] * 12, groups=["monday"] * 18 + ["friday"] * 18))
    results.save(tmp_path)
    summary = json.loads((tmp_path / "study.json").read_text())
    assert (summary["folds"], summary["held_out_sweeps"], len(summary["results"])) == (2, 18, 34)
    assert all(row["held_out"]["accuracy"] == 1 for row in summary["results"] if row["ranking"] == "relieff")
    html = (tmp_path / "study.html").read_text()
    assert "Too few groups remain" in html
    assert "<b>" not in html
    assert re.findall(r'src="(.{5})', html) == ["data:"] * 5
    with (tmp_path / "held-out.csv").open() as file:
        assert [row["tone_count"] for row in csv.DictReader(file) if row["ranking"] == "default"] == ["5", "2"]


def test_the_lifted_and_simulated_columns_count_as_they_do_in_training(in_this_process):
    sweeps = dips(["crack", "sound"] * 12 + ["up"] * 3, groups=["monday"] * 12 + ["friday"] * 15, points=2)
    results = study(replace(sweeps, columns={"lifted": (sweeps.labels == "up") * 1.0, "simulated": np.ones(27)}))
    assert results.simulated
    assert not any("thinning" in note for note in results.notes)
    assert results.final.default_documents[2]["provenance"]["sweeps"] == {"crack": 6, "sound": 6, "lifted": 3}


@pytest.mark.parametrize(
    ("sweeps", "message"),
    [
        (dips(["a"] * 20), "need two labels"),
        (dips(["a"] * 20 + ["b"] * 2), 'too few rows are labelled "b"'),
        (dips(["a", "b"] * 10, groups=["x", "y"] * 10), "at least two groups"),
    ],
)
def test_what_cannot_be_studied_is_refused(sweeps, message):
    with pytest.raises(InputError, match=message):
        study(sweeps)


@pytest.mark.rig
@pytest.mark.parametrize("points", [1, 2])
def test_the_fewest_rows_and_points(points, tmp_path, in_this_process):
    results = study(dips(["sound", "crack"] * 5, points=points))
    results.save(tmp_path)
    assert results.tone_counts == (points,)


@pytest.mark.rig
def test_the_study_of_the_papers_bench(tmp_path):
    summary = json.loads(cracktone("mw", "study", shared("data/probe/fixed.csv"), "-o", tmp_path, "--json").stdout)
    assert (summary["training_sweeps"], summary["held_out_sweeps"], summary["folds"]) == (270, 90, 10)
    assert sorted(summary["top_tones_hz"]["relieff"][:2]) == [16_560_000_000, 16_590_000_000]
    by_method = {(row["ranking"], row["tone_count"], row["classifier"]): row for row in summary["results"]}
    assert by_method["relieff", 2, "svm"]["held_out"]["accuracy"] == 1
    assert by_method["default", 2, "default"]["held_out"]["missed"] == 0


@pytest.mark.rig
def test_the_study_says_when_two_tones_do_not_suffice(tmp_path):
    cracktone("mw", "study", shared("data/room-vna/sweeps.csv"), "-o", tmp_path)
    assert "2 tones do not suffice" in (tmp_path / "study.html").read_text()
