import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cracktone_bridge.sim import plate_waves
from cracktone_edge import InputError, load_model
from cracktone_edge.acoustic.spectra import Spectra
from cracktone_edge.model import build_model
from tests.support import extra

HITS_V, LABELS = plate_waves.labelled_hits(90, seed=11)
MODELS = {name: (load_model(name), load_model(name, "fixed")) for name in ("simulated-plate", "pencil-breaks")}


@pytest.fixture(scope="module", params=["table", "fixed", "onnx"])
def model(request):
    if request.param == "onnx":
        extra("onnxruntime")
    return load_model("simulated-plate", request.param)


def test_new_hits_get_their_source(model):
    assert model.predict(HITS_V).tolist() == LABELS.tolist()
    assert [model.predict_one(hit) for hit in HITS_V[:6].tolist()] == LABELS[:6].tolist()


@given(exponent=st.floats(-12, 12), offset=st.floats(-20, 20), polarity=st.sampled_from([1, -1]))
def test_gain_and_offset_change_no_verdict(model, exponent, offset, polarity):
    hits_v = (HITS_V[:6].astype(float) + offset) * polarity * 10**exponent
    assert model.predict(hits_v).tolist() == [model.predict_one(hit) for hit in hits_v] == LABELS[:6].tolist()


def test_a_noisy_12_bit_converter_changes_no_verdict(model):
    counts = np.round(HITS_V * 1000 + 2048 + np.random.default_rng(0).normal(0, 1, HITS_V.shape)).astype(np.uint16)
    assert model.predict(counts).tolist() == [model.predict_one(hit) for hit in counts] == LABELS.tolist()


@pytest.mark.filterwarnings("error")
def test_what_cannot_be_judged_is_unknown_with_its_reason(model):
    rng = np.random.default_rng(0)
    spoilt = {
        "silent": [np.zeros(1024), np.full(1024, 3.0)],
        "clipped": [HITS_V[0].clip(-0.05, 0.05)],
        "not finite": [np.where(np.arange(1024) == 9, value, HITS_V[0]) for value in (np.nan, np.inf)]
        + [HITS_V[0].astype(float) * 1e300],
        "unlike the training hits": [rng.normal(size=1024), np.sin(np.arange(1024) * 0.2) + rng.normal(0, 0.01, 1024)],
    }
    for reason, rows in spoilt.items():
        verdicts = model.judge([*rows, HITS_V[0]])
        assert verdicts.reasons.tolist() == [reason] * len(rows) + [""]
        assert set(verdicts.labels[:-1]) == {model.predict_one(row) for row in rows} == {"unknown"}
        assert set(verdicts.nearest) <= set(model.classes)


@pytest.mark.parametrize("batch", [HITS_V[0], HITS_V[:, :1000], [["a"] * 1024], [[0] * 1024, [0]], HITS_V + 0j, None])
def test_input_of_another_shape_is_refused(model, batch):
    with pytest.raises(InputError, match="samples"):
        model.predict(batch)


def test_batches_of_any_size_and_layout(model):
    assert model.predict([]).tolist() == []
    assert model.predict(np.asfortranarray(np.tile(HITS_V, (7, 1)))[::-1]).tolist() == np.tile(LABELS, 7)[::-1].tolist()


@pytest.mark.parametrize("name", ["simulated-plate", "pencil-breaks"])
@given(seed=st.integers(0, 2**31), share=st.floats(0, 1), noise=st.floats(0, 0.05), rail=st.floats(0.5, 2))
def test_one_hit_and_the_fixed_engine_follow_the_batch(name, seed, share, noise, rail):
    table, fixed = MODELS[name]
    rng = np.random.default_rng(seed)
    first, second = rng.choice([row for row in table.document["checks"]["inputs"] if any(row)], 2)
    hit = share * first + (1 - share) * second + rng.normal(0, noise, 1024)
    hit = np.round(hit / np.abs(hit).max() * 500).clip(-500 * rail, 500 * rail)
    verdict = table.judge([hit])[0]
    novelty = verdict.estimates["novelty"]
    assert fixed.judge([hit]).estimates["novelty"][0] == pytest.approx(novelty, rel=2e-3, nan_ok=True)
    if not abs(novelty - 1) < 2e-3:
        assert table.predict_one(hit) == fixed.predict_one(hit) == verdict.label


def test_features_are_those_of_a_plain_fourier_sum():
    spectra = Spectra(frame_samples=16, first_sample=-8, slice_frames=(1, 3), first_bin=2, bins=4, floor=0.25)
    hit = np.random.default_rng(0).normal(size=27)
    padded, times = np.r_[[hit[0]] * 8, hit, [hit[-1]] * 5], np.arange(16)
    kernel = np.sin(np.pi * times / 16) ** 2 * np.exp(-2j * np.pi * np.outer([2, 3, 4, 5], times) / 16)
    frames = [np.abs(kernel @ padded[start : start + 16]) for start in (0, 8, 16, 24)]
    levels = np.r_[frames[0], np.mean(frames[1:], axis=0)]
    assert spectra.features(hit[None])[0] == pytest.approx(np.log(levels / levels.mean() + 0.25), abs=1e-6)


def test_halvings_add_up_runs_of_samples():
    hits = np.random.default_rng(0).normal(size=(3, 111))
    whole = Spectra(
        frame_samples=64, first_sample=-32, slice_frames=(1, 3), first_bin=2, bins=4, floor=0.25, halvings=2
    )
    plain = Spectra(frame_samples=16, first_sample=-8, slice_frames=(1, 3), first_bin=2, bins=4, floor=0.25)
    assert whole.features(hits) == pytest.approx(plain.features(hits[:, :108].reshape(3, 27, 4).sum(axis=2)))


@pytest.mark.parametrize(
    "damage",
    [
        lambda tables: tables["mean"].pop(),
        lambda tables: tables["owners"].__setitem__(0, 3),
        lambda tables: tables["radii"].__setitem__(0, 0),
        lambda tables: tables["projection"][0].__setitem__(0, 1e99),
        lambda tables: tables["features"].update(first_sample=700),
        lambda tables: tables["features"].update(frame_samples=2**40),
        lambda tables: tables["features"].update(halvings=3),
        lambda tables: tables["features"].update(halvings=-1),
        lambda tables: tables["features"].update(first_sample=-1),
        lambda tables: tables.update(features=["no-such-feature"]),
    ],
)
def test_tables_that_do_not_fit_together_are_refused(damage):
    document = copy.deepcopy(MODELS["simulated-plate"][0].document)
    damage(document["tables"])
    with pytest.raises(InputError, match="tables"):
        build_model(document)
