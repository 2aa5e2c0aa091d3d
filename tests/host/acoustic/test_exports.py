"""scikit-learn, the three engines and the compiled header must agree."""

import re
import subprocess
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cracktone_bridge.sim import plate_waves
from cracktone_edge import load_model
from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.acoustic.paper_features import extract
from cracktone_edge.acoustic.spectra import Spectra
from cracktone_edge.model import ENGINES, model_folder
from cracktone_host.acoustic.assembly import feature_model, renamed
from cracktone_host.acoustic.clustering import train
from cracktone_host.acoustic.discriminant import Classes
from tests.host.acoustic.recordings import ANGLES, breaks, events, tension
from tests.support import compile_c, cracktone

ROUNDING = 2e-3
AWKWARD_NAME = 'a "b" */ ??/ \\ é'
FEATURES = ["span-centroid", "inverse-duration"]
MAIN = r"""
#define CRACKTONE_AE_SELF_TEST
#include "model.h"
#include <stdio.h>
int main(void) {
    cracktone_ae_input input[CRACKTONE_AE_INPUTS];
    while (fread(input, sizeof input, 1, stdin) == 1) {
        int nearest, label = cracktone_ae_predict(input, &nearest);
        printf("%s\t%s\n", cracktone_ae_name(label), cracktone_ae_name(nearest));
    }
    return !cracktone_ae_self_test();
}
"""


class Exported:
    def __init__(self, folder, build_folder, waveforms_v):
        self.folder, self.waveforms_v = model_folder(folder), waveforms_v
        self.engines = {engine: load_model(folder, engine) for engine in ENGINES}
        self.integers = self.engines["fixed"].integers
        cracktone("export", folder, "--to", "c", "-o", build_folder / "model.h")
        (build_folder / "main.c").write_text(MAIN)
        self.program = compile_c(build_folder / "main.c", build_folder / "main")

    def in_c(self, inputs):
        words = inputs.astype(np.uint32 if self.integers.spectra else np.int32).tobytes()
        output = subprocess.run([self.program], input=words, capture_output=True, check=True).stdout.decode()
        return [tuple(line.split("\t")) for line in output.splitlines()]

    def check_agreement(self, waveforms_v):
        table = self.engines["table"]
        expected = table.judge(waveforms_v)
        usable = np.isfinite(expected.estimates["novelty"])
        points = (table.features(waveforms_v[usable]) - table.tables.mean) @ table.tables.projection
        distances = np.sort(np.linalg.norm(points[:, None] - table.tables.centres, axis=2))
        clear = ~(np.abs(expected.estimates["novelty"] - 1) < ROUNDING)
        clear[usable] &= (distances[:, 1:2] - distances[:, :1] > ROUNDING * distances[:, 1:2]).all(axis=1)
        for engine in ("onnx", "fixed"):
            verdicts = self.engines[engine].judge(waveforms_v)
            assert verdicts.labels[clear].tolist() == expected.labels[clear].tolist()
            assert verdicts.reasons[clear].tolist() == expected.reasons[clear].tolist()
            assert verdicts.nearest[clear & usable].tolist() == expected.nearest[clear & usable].tolist()
        spectra, usable_v = self.integers.spectra, waveforms_v[usable]
        values = spectra.magnitudes(usable_v.astype(np.float32).astype(float)) if spectra else table.features(usable_v)
        pairs = list(zip(verdicts.labels[usable], verdicts.nearest[usable], strict=True))
        assert self.in_c(self.integers.input_of(values)) == pairs
        return clear.mean()


def k_means_model(hits):
    features = extract(hits.waveforms_v, hits.sample_rate_hz, FEATURES)
    pipeline = make_pipeline(StandardScaler(), KMeans(3, random_state=0)).fit(features)
    scaler, k_means = pipeline
    trained = feature_model(
        hits,
        method="frequency",
        feature_names=FEATURES,
        matrix=np.diag(1 / scaler.scale_),
        offset=-scaler.mean_ / scaler.scale_,
        centres=k_means.cluster_centers_,
        owners=np.arange(3),
    )
    return trained, [f"cluster-{index + 1}" for index in pipeline.predict(features)]


@pytest.fixture(scope="module", params=["pencil-breaks", "long hits", "power shares", "one cluster", "features"])
def exported(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    if request.param == "long hits":  # with pooled frames, of which the first overhangs
        window = {"sample_rate_hz": 2e6, "samples": 1500, "pretrigger_samples": 0}
        waveforms_v = plate_waves.hits(plate_waves.SOURCES * 10, np.random.default_rng(0), **window, noise_v=0.005)
        trained = train(Hits(waveforms_v, 2e6), 3)
        spectra = trained.model.tables.features
        assert spectra.first_sample < 0 and spectra.frames > len(spectra.slice_frames)
    elif request.param in ("power shares", "one cluster"):
        hits = tension(1001)[0][slice(0, None, 9)]
        waveforms_v, trained = hits.waveforms_v, train(hits, 1 if request.param == "one cluster" else 3)
        assert trained.model.tables.features.power_shares == (request.param == "power shares")
    else:
        waveforms_v = np.vstack([part for angle in ANGLES for part in events(angle)])
        if request.param == "pencil-breaks":
            return Exported(request.param, folder, waveforms_v)
        trained, _ = k_means_model(breaks(20, 26, 40))
    replace(renamed(trained, {"cluster-1": AWKWARD_NAME}), make_card=None).save(folder)
    return Exported(folder, folder, waveforms_v)


def test_all_agree_on_whole_recordings(exported):
    assert exported.check_agreement(exported.waveforms_v) > 0.98
    table = exported.engines["table"]
    hits_v = exported.waveforms_v[::5]
    assert [table.predict_one(hit) for hit in hits_v] == table.predict(hits_v).tolist()


def test_two_models_in_one_source_file_do_not_compile(tmp_path, capfd):
    for name in ("pencil-breaks", "simulated-plate"):
        cracktone("export", name, "--to", "c", "-o", tmp_path / f"{name}.h")
    (tmp_path / "main.c").write_text('#include "pencil-breaks.h"\n#include "simulated-plate.h"\nint main(void) {}\n')
    with pytest.raises(subprocess.CalledProcessError):
        compile_c(tmp_path / "main.c", tmp_path / "main")
    assert "already included" in capfd.readouterr().err


def test_following_the_headers_steps_gives_the_verdicts(exported):
    if exported.integers.spectra is None:
        pytest.skip("a framework's header starts from its features")
    header = (exported.program.parent / "model.h").read_text()
    size = {name: int(value) for name, value in re.findall(r"#define CRACKTONE_AE_(\w+) \(?(-?\d+)", header)}
    verdicts = exported.engines["table"].judge(exported.waveforms_v[::5])
    clear = np.abs(verdicts.estimates["novelty"] - 1) > ROUNDING
    hits_v, length = exported.waveforms_v[::5][clear], size["FRAME_SAMPLES"]
    sums = hits_v.reshape(len(hits_v), -1, size["SUMMED_SAMPLES"]).sum(axis=2)
    places = size["FIRST_SAMPLE"] + length // 2 * np.arange(size["FRAMES"])[:, None] + np.arange(length)
    frames = sums.take(places, axis=1, mode="clip") * (0.5 - 0.5 * np.cos(2 * np.pi * np.arange(length) / length))
    magnitudes = np.abs(np.fft.fft(frames))[:, :, size["FIRST_BIN"] :][:, :, : size["BINS"]]
    assert [label for label, _ in exported.in_c(magnitudes * 1e5)] == verdicts.labels[clear].tolist()


@given(seed=st.integers(0, 2**31), noise=st.floats(0, 0.3), rail=st.floats(0.1, 3), steps=st.sampled_from([4, 99, 1e6]))
def test_all_agree_on_mixed_and_spoilt_hits(exported, seed, noise, rail, steps):
    rng = np.random.default_rng(seed)
    first, second = rng.choice(exported.waveforms_v, (2, 4))
    mixed_v = first + rng.uniform(-1, 1, (4, 1)) * second + rng.normal(0, noise**3, first.shape)
    exported.check_agreement(np.round(mixed_v.clip(-rail, rail) * steps))


@given(
    seed=st.integers(0, 2**31),
    extremes=st.lists(st.sampled_from([0, 1, 2**16, 2**31 - 1, 2**31, 2**32 - 1]), min_size=1),
)
def test_extreme_integers_saturate_in_c_as_in_the_fixed_engine(exported, seed, extremes):
    integers, model = exported.integers, exported.engines["fixed"]
    shape = (integers.spectra.frames, integers.spectra.bins) if integers.spectra else (len(FEATURES),)
    inputs = np.random.default_rng(seed).choice(extremes, (3, *shape)) - (0 if integers.spectra else 2**31)
    nearest, novelty = integers.place(inputs)
    names = [model.classes[index] for index in nearest]
    assert exported.in_c(inputs) == [(n if v <= 1 else "unknown", n) for n, v in zip(names, novelty, strict=True)]
    if not integers.spectra:
        assert (novelty > 1).all()


def test_the_graph_stands_alone():
    model, path = load_model("simulated-plate"), model_folder("simulated-plate") / "model.onnx"
    onnx.checker.check_model(path, full_check=True)
    waveforms_v, labels = plate_waves.labelled_hits(6, seed=5)
    waveforms_v[0], waveforms_v[1] = 0, waveforms_v[1].clip(-0.1, 0.1)
    (verdicts,) = onnxruntime.InferenceSession(path).run(["label"], {"X": waveforms_v})
    assert verdicts.tolist() == model.predict(waveforms_v).tolist() == ["unknown", "unknown", *labels[2:]]


def test_feature_tables_give_scikit_learns_clusters():
    hits = breaks(*ANGLES)
    trained, expected = k_means_model(hits)
    assert trained.model.predict(hits.waveforms_v).tolist() == expected


def test_spectrum_tables_give_scikit_learns_discriminant():
    hits, spectra = breaks(*ANGLES), Spectra(512, 0, (1, 1, 1), 2, 20, 0.02)
    features, classes = spectra.features(hits.waveforms_v), np.repeat(np.arange(6), 75)
    part = Classes.of(features, classes)
    expected = LinearDiscriminantAnalysis().fit(features, classes).predict(features)
    assert (part.tables(spectra, part.projection(part.within), part.within).place(features)[0] != expected).sum() <= 1
