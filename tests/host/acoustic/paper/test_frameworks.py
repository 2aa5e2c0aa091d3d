import numpy as np
import pytest
from sklearn.cluster import SpectralClustering
from sklearn.datasets import make_blobs, make_moons
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import maxabs_scale

from cracktone_edge import InputError
from cracktone_host.acoustic.paper import METHODS
from cracktone_host.acoustic.paper.algorithms import kmeans, spectral, standardised, stretched_components, ward
from cracktone_host.acoustic.paper.study import PAPER_FRAMEWORKS, Framework, with_true_crossings

# ARI against 20 degrees, from an independent implementation. The paper prints the first four at 22 degrees.
ANGLES = ("22", "26", "30", "36", "40")
REFERENCE_ARI = {
    "frequency": (0.681, 0.616, 0.973, 0.921, 1.000),
    "frequency-best": (0.973, 0.870, 1.000, 0.973, 0.921),
    "base": (0.325, 0.167, 0.726, 0.616, 0.921),
    "base-best": (0.821, 0.821, 0.845, 0.797, 0.726),
    "spectral": (0.921, 0.973, 1.000, 0.973, 1.000),
    "wpt": (0.015, -0.004, 0.749, 0.575, 0.638),
    "agglomerative": (0.156, 0.068, 0.973, 0.947, 1.000),
}
WITH_TRUE_CROSSINGS = {"frequency": 0.116, "frequency-best": 0.144, "base": 0.478, "base-best": -0.002}


def ari_at(angle, framework, hits):
    pair = hits[np.isin(hits.labels, ["20", angle])]
    return round(adjusted_rand_score(pair.labels, framework.assign(framework.describe(pair), 2)), 3)


@pytest.mark.parametrize("name", METHODS)
def test_each_framework_gives_the_reference_figures(name, pencil_breaks):
    assert tuple(ari_at(angle, PAPER_FRAMEWORKS[name], pencil_breaks) for angle in ANGLES) == REFERENCE_ARI[name]
    as_written = with_true_crossings(PAPER_FRAMEWORKS[name])
    assert (as_written and ari_at("22", as_written, pencil_breaks)) == WITH_TRUE_CROSSINGS.get(name)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("clustering", [kmeans, ward, spectral])
def test_repeated_points_are_no_trouble(clustering):
    assert len(clustering(np.ones((12, 2)), 2)) == 12
    assert len(clustering(np.repeat([[0.0], [1e3]], 8, axis=0) + 1e-9 * np.arange(16)[:, None], 4)) == 16
    assert adjusted_rand_score(clustering(np.repeat([[0.0], [1], [5]], 8, axis=0), 3), np.repeat([0, 1, 2], 8)) == 1


@pytest.mark.filterwarnings("ignore:Graph is not fully connected")
def test_spectral_uses_the_graph_that_scikit_learn_would_build():
    points, _ = make_moons(200, noise=0.12, random_state=0)
    peer = SpectralClustering(3, affinity="nearest_neighbors", n_neighbors=5, n_init=30, random_state=0)
    assert adjusted_rand_score(spectral(points, 3), peer.fit_predict(points)) == 1


@pytest.mark.filterwarnings("error")
def test_a_graph_in_too_many_pieces_keeps_near_pieces_together():
    points, piece = make_blobs(60, centers=[[0, 0], [3, 0], [40, 0], [43, 0]], cluster_std=0.1, random_state=0)
    assert adjusted_rand_score(spectral(points, 2), piece // 2) == 1


def test_stretched_components_are_scikit_learns_times_their_spread():
    features = np.random.default_rng(0).normal(size=(50, 6)) * [1, 1, 0.1, 0.01, 5, 1e4] + 3
    pca = PCA(0.95)
    expected = pca.fit_transform(maxabs_scale(features)) * np.sqrt(pca.explained_variance_)
    assert np.abs(stretched_components(features)) == pytest.approx(np.abs(expected))


def test_a_constant_feature_gets_no_weight():
    assert standardised(np.array([[0.1, 1], [0.1, 3], [0.1, 2]]))[:, 0].tolist() == [0, 0, 0]


def test_a_users_features_see_no_labels_and_cannot_spoil_the_hits(plate_hits):
    def spoiling(hits):
        assert hits.labels is None
        hits.waveforms_v[:] = 0
        return np.arange(len(hits))

    assert Framework("mine", spoiling).describe(plate_hits).shape == (36, 1)
    assert plate_hits.waveforms_v.any()


@pytest.mark.parametrize(
    ("features", "message"), [(lambda hits: [1, 2], "one row for each of the 36 hits"), (["colour"], "span-centroid")]
)
def test_a_users_mistake_is_named(features, message, plate_hits):
    with pytest.raises(InputError, match=message):
        Framework("mine", features).describe(plate_hits)
