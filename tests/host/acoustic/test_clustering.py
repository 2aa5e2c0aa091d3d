from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from cracktone_bridge.sim import plate_waves
from cracktone_bridge.sim.plate_waves import Mounting, Source
from cracktone_edge import InputError
from cracktone_edge.acoustic.hits import Hits
from cracktone_host.acoustic.clustering import assign, train
from tests.host.acoustic.recordings import (
    ANGLES,
    best_f1,
    breaks,
    echoes,
    events,
    labelled,
    plate,
    tension,
    through_sensors,
)

WAVEFORMS_V, LABELS = plate_waves.labelled_hits(90)
HITS = Hits(WAVEFORMS_V, 10e6)


def ari(hits, clusters):
    return adjusted_rand_score(hits.labels, assign(hits, clusters))


def test_it_chooses_the_number_of_sources():
    trained = train(HITS)
    new_v, labels = plate_waves.labelled_hits(90, seed=1)
    assert adjusted_rand_score(labels, trained.model.predict(new_v)) > 0.95
    assert trained.document["classes"] == ["cluster-1", "cluster-2", "cluster-3"]
    assert trained.document["quality"]["stability"] > 0.95 and not trained.document["quality"]["weak"]


def test_order_and_labels_change_nothing():
    hits = HITS[:45]
    shuffled = replace(hits, labels=LABELS[:45])[np.random.default_rng(0).permutation(45)]
    assert train(shuffled, 3).model.id == train(hits, 3).model.id


@pytest.mark.parametrize("source", [*plate_waves.SOURCES, "noise"])
def test_one_source_or_noise_is_one_cluster_and_says_which(source):
    rng = np.random.default_rng(1)
    waveforms_v = rng.normal(size=(200, 1024)) if source == "noise" else plate_waves.hits([source] * 200, rng)
    trained = train(Hits(waveforms_v, 10e6))
    quality = trained.document["quality"]
    assert trained.document["classes"] == ["cluster-1"]
    assert ("like noise" if source == "noise" else "like one source") in quality["summary"]
    assert quality["weak"] == (source == "noise")
    known = trained.model.predict(WAVEFORMS_V) == "cluster-1"
    assert (known == (source == LABELS)).mean() >= 0.97


@pytest.mark.parametrize("different", [1, 4, 30])
def test_repeated_hits_do_not_become_sources(different):
    gains = np.random.default_rng(0).uniform(0.5, 2, (120, 1))
    trained = train(Hits(np.resize(WAVEFORMS_V[::3][:different], (120, 1024)) * gains, 10e6))
    assert trained.document["classes"] == ["cluster-1"]
    assert trained.document["provenance"]["hits"] == different
    assert trained.document["quality"]["weak"] == (different < 16)


def test_a_minority_with_a_band_of_its_own_gets_a_cluster():
    rng, times = np.random.default_rng(7), np.arange(512) - 64
    sources = np.repeat([0, 1, 2], [140, 140, 20])
    steps = np.array([0.38, 0.88, 1.9])[sources, None] * rng.uniform(0.97, 1.03, (300, 1))
    bursts_v = np.sin(steps * times) * np.exp(-times / 90) * (times > 0) + rng.normal(0, 0.01, (300, 512))
    assert adjusted_rand_score(sources, assign(Hits(bursts_v, 2e6), 3)) == 1


def test_self_test_pulses_are_left_out(caplog):
    flagged = replace(HITS, flags=np.where(LABELS == "fretting", "self-test pulse", ""))
    assert len(train(flagged).document["classes"]) == 2
    assert "Left out 30 of 90 hits that are self-test pulses" in caplog.text


def test_clusters_forced_on_one_source_are_weak():
    quality = train(Hits(WAVEFORMS_V[1::3], 10e6), 2).document["quality"]
    assert quality["weak"] and "weak" in quality["summary"]


@pytest.mark.parametrize(("rate_hz", "samples", "pretrigger"), [(2e6, 256, 0), (5e6, 3000, 500), (40e6, 8192, 4000)])
def test_the_band_and_frames_follow_the_recording(rate_hz, samples, pretrigger):
    rng, window = (
        np.random.default_rng(2),
        {"sample_rate_hz": rate_hz, "samples": samples, "pretrigger_samples": pretrigger},
    )
    hits = labelled({name: plate_waves.hits([name] * 15, rng, **window) for name in plate_waves.SOURCES}, rate_hz)
    assert ari(hits, 3) == 1


def test_sources_are_preferred_to_sensors_that_differ_more():
    rng = np.random.default_rng(3)
    other = Mounting(distance_m=0.05, couplant_cutoff_hz=150e3, resonances_hz=(90e3,))

    def two_sensors(source):
        hum_v = 0.003 * np.sin(0.39 * np.arange(1024) + rng.uniform(0, 7, (30, 1)))
        return np.vstack(
            [plate_waves.hits([source] * 30, rng), plate_waves.hits([source] * 30, rng, mounting=other) + hum_v]
        )

    hits = labelled({ratio: two_sensors(Source(ratio, 0.4e-6, 0.4)) for ratio in (0.6, 2.0)})
    assert ari(hits, 2) > 0.9


@pytest.mark.parametrize("change", [Mounting.remounted, Mounting.moved])
def test_three_sources_at_seven_simulated_mountings_are_three_clusters(change):
    rng = np.random.default_rng(4)
    mountings = [change(Mounting(), rng) for _ in range(7)]
    sources = [Source(1, 0.4e-6, 0.4), Source(2.5, 0.4e-6, 0.4), Source(2.5, 0.6e-6, 0.4)]
    runs = [[plate_waves.hits([source] * 20, rng, mounting=mounting) for mounting in mountings] for source in sources]
    hits = labelled({index: np.vstack(run) for index, run in enumerate(runs)})
    assert ari(hits, 3) > 0.8
    assert len(train(hits).model.classes) <= 4


def test_recorded_sources_are_matched_across_three_simulated_sensors():
    rng = np.random.default_rng(0)
    assert np.mean([ari(through_sensors(breaks(20, angle), 3, rng), 2) for angle in ANGLES[1:]]) > 0.9


def test_a_first_split_that_cut_through_a_source_is_mended():
    assert ari(breaks(20, 22, 30, 40), 4) > 0.75


def spikes(count):
    rng, times = np.random.default_rng(5), (np.arange(1024) - 256).clip(0)
    shape = -np.expm1(-times / 1.5) * np.exp(-times / 150) * np.cos(times / 50)
    return shape * rng.uniform(0.2, 0.5, (count, 1)) * rng.choice([-1, 1], (count, 1)) + rng.normal(
        0, 1e-3, (count, 1024)
    )


def test_spikes_give_way_to_sources_and_are_unknown(caplog):
    model = train(Hits(np.vstack([WAVEFORMS_V, spikes(30)]), 10e6), 3).model
    assert adjusted_rand_score(LABELS, model.predict(WAVEFORMS_V)) > 0.95
    assert set(model.predict(spikes(30))) == {"unknown"}
    assert "Left out 30 of 120 hits that are shaped like electrical spikes" in caplog.text


@pytest.mark.parametrize("clusters", [None, 2])
def test_spikes_keep_a_cluster_that_no_other_source_needs(clusters):
    trained = train(Hits(np.vstack([WAVEFORMS_V[::3], spikes(20)]), 10e6), clusters)
    assert set(trained.model.predict(spikes(20))) == {"cluster-2"}
    assert "cluster-2 are shaped like electrical spikes" in " ".join(trained.document["quality"]["capability"])


def test_noise_gets_no_source_from_a_model_of_faint_hits():
    rng, times = np.random.default_rng(6), np.arange(1024) - 200
    steps = np.repeat([0.3, 0.8, 1.4], 40)[:, None] * rng.normal(1, 0.02, (120, 1))
    bursts_v = np.sin(steps * times) * np.exp(-times / 120) * (times > 0) * rng.uniform(0.2, 1, (120, 1))
    bursts_v += rng.normal(0, 0.06, bursts_v.shape)
    model = train(Hits(bursts_v, 2e6), 3).model
    assert (model.predict(rng.normal(size=(100, 1024))) == "unknown").mean() >= 0.95
    assert (model.predict(bursts_v) == "unknown").mean() <= 0.05


def test_a_model_holds_no_recording():
    trained = train(HITS[:45], 3)
    outlines = [portrait["waveform"] for portrait in trained.document["portraits"]["classes"]]
    held = np.vstack([trained.check_candidates[1:], outlines])
    # The noise before a hit is its own.
    assert np.corrcoef(held[:, :180], WAVEFORMS_V[:, :180])[: len(held), len(held) :].max() < 0.8


def test_clipped_and_silent_hits_are_left_out_and_named(caplog):
    good_v = WAVEFORMS_V[:30]
    spoilt_v = np.vstack([np.zeros((1, 1024)), good_v[:2].clip(-0.05, 0.05), good_v])
    assert train(Hits(spoilt_v, 10e6), 3).model.id == train(Hits(good_v, 10e6), 3).model.id
    assert "Left out 3 of 33 hits: 1 silent, 2 clipped (hit 1; hit 2; hit 3)" in caplog.text


def test_identical_hits_give_a_weak_model():
    assert train(Hits(np.tile(WAVEFORMS_V[0], (12, 1)), 10e6), 2).document["quality"]["weak"]


@pytest.mark.parametrize(
    ("hits", "clusters", "message"),
    [
        (replace(HITS, channels=np.arange(90) % 2), 2, "channels 0, 1"),
        (HITS[:5], 2, "too few hits"),
        (Hits(np.zeros((20, 1024)), 10e6), 2, "20 silent"),
        (Hits(WAVEFORMS_V[:, 300:310], 10e6), 2, "at least 32 samples"),
    ],
)
def test_hits_that_cannot_be_clustered_are_refused(hits, clusters, message):
    with pytest.raises(InputError, match=message):
        train(hits, clusters)


def test_pairs_of_recorded_angles_meet_the_targets():
    scores = {pair: ari(breaks(*pair), 2) for pair in combinations(ANGLES, 2)}
    assert np.mean([score for pair, score in scores.items() if 20 in pair]) >= 0.975
    assert np.mean(list(scores.values())) >= 0.82


def test_no_recorded_angle_has_structure_of_its_own():
    for angle in ANGLES:
        model = train(Hits(events(angle)[0], 10e6)).model
        assert model.classes == ("cluster-1",)
        assert (model.predict(echoes()) == "unknown").mean() >= 0.99


@pytest.mark.parametrize(("test", "families"), [(1001, 3), (2003, 2), (2006, 2)])
def test_real_damage_shows_its_families_and_the_slow_one_among_them(test, families):
    hits, slow = tension(test)
    model = train(hits).model
    labels = model.predict(hits.waveforms_v)
    assert len(model.classes) == families and best_f1(labels, slow) >= 0.8
    assert (labels == "unknown").mean() <= 0.02


def test_real_damage_from_one_source_is_one_cluster():
    assert train(tension(3003)[0]).model.classes == ("cluster-1",)


@pytest.mark.parametrize("test", [1001, 2003])
def test_two_halves_of_a_real_test_give_the_same_clusters(test):
    hits, _ = tension(test)
    halves = np.array_split(np.random.default_rng(0).permutation(len(hits)), 2)
    assert adjusted_rand_score(*(train(hits[half], 3).model.predict(hits.waveforms_v) for half in halves)) >= 0.85


@pytest.mark.parametrize("name", ["coupling", "distance"])
@pytest.mark.parametrize("channel", [1, 2])
def test_sources_are_found_across_recorded_mountings(name, channel):
    hits = plate(name, channel)
    assert ari(hits, 3) >= 0.8
    assert len(train(hits).model.classes) == 3


def test_recorded_echoes_are_unknown_and_breaks_are_not():
    hits = breaks(20, 26, 40)
    model = train(hits[slice(0, None, 2)], 3).model
    assert (model.predict(echoes()) == "unknown").mean() >= 0.99
    assert (model.predict(hits.waveforms_v[1::2]) == "unknown").mean() <= 0.05
