"""`import cracktone`, used as from a notebook."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import cracktone as ct
from cracktone_bridge.sim.plate_waves import labelled_hits
from tests.support import ROOT, cracktone, shared

WAVEFORMS_V, SOURCES = labelled_hits(60)
HITS = ct.Hits(WAVEFORMS_V, 10e6, labels=SOURCES)


@pytest.fixture(scope="module")
def sweeps():
    return ct.read_sweeps(shared("data/probe/fixed.csv"))


def test_importing_loads_no_host_library_and_changes_no_warnings_filter():
    program = """
import sys, warnings
import cracktone as ct
ct.load_model("simulated-probe"), ct.read_hits, ct.train
assert not {"sklearn", "scipy", "pandas", "matplotlib"} & set(sys.modules)
import sklearn.svm, scipy.signal, scipy.interpolate
before = list(warnings.filters)
import cracktone_host.microwave.training, cracktone_host.acoustic.clustering
assert warnings.filters == before
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("name", ct.__all__)
def test_every_public_name_is_documented(name):
    assert f"ct.{name}" in (ROOT / "docs/api.md").read_text()
    assert getattr(ct, name).__doc__


def test_hits_from_training_to_a_frame_and_an_export(tmp_path):
    trained = ct.train(WAVEFORMS_V, sample_rate_hz=10e6)
    assert adjusted_rand_score(SOURCES, trained.predict(HITS)) == 1
    assert "Found 3 clusters" in repr(trained)
    verdicts = trained.judge(HITS[SOURCES == "fretting"])
    assert verdicts[:2].to_frame()["label"].tolist() == [verdicts[0].label, verdicts[1].label]
    trained.save(tmp_path / "model")
    ct.export(trained, tmp_path / "ours.h")
    cracktone("export", tmp_path / "model", "--to", "c", "-o", tmp_path / "command.h")
    assert (tmp_path / "ours.h").read_text() == (tmp_path / "command.h").read_text()


def test_python_trains_the_model_that_the_command_does(sweeps, tmp_path):
    cracktone("mw", "train", shared("data/probe/fixed.csv"), "-o", tmp_path)
    trained = pickle.loads(pickle.dumps(ct.train(sweeps)))
    assert trained.model.id == ct.load_model(tmp_path).id
    assert trained.predict(sweeps).tolist() == sweeps.labels.tolist()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ct.train(WAVEFORMS_V), "sample_rate_hz if it holds hits"),
        (lambda: ct.train(HITS, SOURCES), "use teach"),
        (lambda: ct.teach(WAVEFORMS_V, SOURCES), "sample_rate_hz"),
        (lambda: ct.teach(HITS, SOURCES[:5]), "labels"),
        (lambda: ct.HitClusterer().fit(WAVEFORMS_V), "sample_rate_hz"),
        (lambda: ct.export("simulated-plate", "model.py", "micropython"), "only microwave"),
        (lambda: ct.load_model("simulated-probe").predict(HITS), "Hits"),
    ],
)
def test_a_slip_gets_a_message(call, message):
    with pytest.raises(ct.InputError, match=message):
        call()


@pytest.mark.parametrize(("classes", "unknown"), [([0, 1, 2], -1), ([-1, 1, 10], -2), (["a", "b", "c"], "unknown")])
def test_a_classifier_answers_in_the_type_of_its_labels(classes, unknown):
    y = classes * 20
    fitted = ct.HitClassifier(10e6).fit(WAVEFORMS_V, y)
    with_silence_v = np.vstack([WAVEFORMS_V[:3], np.zeros(1024)])
    assert fitted.predict(with_silence_v).tolist() == [*classes, unknown]
    assert fitted.set_params(allow_unknown=False).predict(with_silence_v)[-1] in classes


def test_the_hit_estimators_work_with_scikit_learns_tools(tmp_path):
    inverted = make_pipeline(FunctionTransformer(np.negative), ct.HitClassifier(10e6))
    by_features = make_pipeline(ct.HitFeatures(10e6), StandardScaler(), KNeighborsClassifier())
    for pipeline in (inverted, by_features):
        assert cross_val_score(pipeline, WAVEFORMS_V, SOURCES, cv=2).mean() > 0.9
    search = GridSearchCV(ct.HitClusterer(10e6), {"n_clusters": [2, 3]}, scoring="adjusted_rand_score", cv=2)
    best = pickle.loads(pickle.dumps(search.fit(WAVEFORMS_V, SOURCES).best_estimator_))
    assert best.n_clusters_ == 3 and best.score(WAVEFORMS_V) > 0.5
    best.save(tmp_path)
    assert ct.load_model(tmp_path).predict(HITS).tolist() == [f"cluster-{index + 1}" for index in best.labels_]
    frame = ct.HitFeatures(10e6).set_output(transform="pandas").fit_transform(WAVEFORMS_V)
    assert frame["amplitude_db"][0] == pytest.approx(20 * np.log10(np.abs(WAVEFORMS_V[0]).max() / 1e-6), abs=0.1)


def test_the_tone_classifier_works_with_scikit_learns_tools(sweeps, tmp_path):
    is_cracked = (sweeps.labels != "sound").astype(int)
    classifier = ct.ToneClassifier(sweeps.frequencies_hz, sound_label=0, validate=False)
    search = GridSearchCV(classifier, {"n_tones": [2, 3]}, cv=2).fit(sweeps.levels_db, is_cracked)
    best = pickle.loads(pickle.dumps(search.best_estimator_))
    assert best.score(sweeps.levels_db, is_cracked) == 1
    best.save(tmp_path)
    assert list(ct.load_model(tmp_path).tones_hz) == best.tones_hz_.tolist()
    with pytest.raises(ct.InputError, match="frequencies_hz"):
        clone(best).set_params(frequencies_hz=None).fit(sweeps.levels_db, is_cracked).save(tmp_path)


class FromNarrowRows:
    """scikit-learn's checks use a few columns, and a hit needs many samples. Here each column is one tone's level."""

    def _readings(self, rows):
        times = np.arange(256)
        tones = np.sin(np.linspace(0.4, 2.4, rows.shape[1])[:, None] * times) * np.exp(-times / 80)
        return super()._readings(np.exp(np.arcsinh(rows) / 2) @ tones + np.sin(0.15 * times) * np.exp(-times / 80))


class NarrowClassifier(FromNarrowRows, ct.HitClassifier):
    pass


class NarrowClusterer(FromNarrowRows, ct.HitClusterer):
    pass


ESTIMATORS = [
    ct.HitFeatures(1e6),
    ct.ToneClassifier(n_tones=2, validate=False, allow_unknown=False),
    NarrowClassifier(1e6, allow_unknown=False),
    NarrowClusterer(1e6, 2, allow_unknown=False),
]


@pytest.mark.rig
@parametrize_with_checks(ESTIMATORS)
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)
