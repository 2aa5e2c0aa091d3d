import numpy as np
import pytest

from cracktone_edge.acoustic.alignment import ModelWindow, typical_onset
from cracktone_edge.acoustic.hits import Window
from cracktone_edge.readers import ReadOptions, read_hits, stream_hits
from tests.edge.readers import writing
from tests.edge.readers.writing import archive, bursts, refusal, saved
from tests.support import extra, shared


def test_mixed_recordings_train_at_the_lowest_rate(tmp_path):
    archive(tmp_path / "a.npz", bursts(2), pretrigger_samples=256)
    archive(tmp_path / "b.npz", bursts(2, 2000, 5e6, 100e-6), 5e6, pretrigger_samples=500)
    hits = read_hits(tmp_path)
    assert hits.window == Window(5e6, 512, 128)
    np.testing.assert_allclose(hits.waveforms_v, np.tile(bursts(2, 512, 5e6), (2, 1)), atol=1e-3)


def continuous(starts, samples, noise_v=1e-3):
    samples_v = 0.2 + np.random.default_rng(0).normal(0, noise_v, samples)
    for start in starts:
        samples_v[start : start + 1024] += bursts(1, onset_s=0)[0][: samples - start]
    return samples_v


@pytest.mark.parametrize("noise_v", [0, 1e-3])
def test_a_continuous_recording_is_cut_wherever_its_hits_lie(tmp_path, noise_v):
    starts = [20, 300_000, 2**20 - 100, 2**20 + 2**18 - 500, 1_399_000]
    path = writing.wav(tmp_path / "a.wav", continuous(starts, 1_400_000, noise_v))
    [hits] = stream_hits(path, window=ModelWindow(10e6, 1024, 256, onset_samples=typical_onset(bursts(1))))
    np.testing.assert_allclose(hits.times_s * 10e6, starts, atol=20)
    assert all(np.corrcoef(volts, bursts(1)[0])[0, 1] > 0.97 for volts in hits.waveforms_v)
    assert len(read_hits(path)) == len(starts)


def test_threshold_hit_definition_time_and_lockout_decide_what_a_hit_is(tmp_path):
    path = saved(tmp_path / "a.csv", writing.oscilloscope(continuous([1000, 3000, 9000], 12_000)))

    def starts_us(**settings):
        return (read_hits(path, ReadOptions(**settings)).times_s * 1e6).round(-1).tolist()

    assert read_hits(path).waveforms_v.shape == (1, 12_000)
    assert starts_us(hit_definition_us=50, lockout_us=0) == [100, 300, 900]
    assert starts_us(hit_definition_us=250, lockout_us=0) == [100, 900]
    assert starts_us(hit_definition_us=50, lockout_us=300) == [100, 900]
    assert "no hits" in refusal(read_hits, path, ReadOptions(threshold_db=120))


@pytest.mark.parametrize("threshold_db", [40, 50, 60])
def test_a_real_event_that_rings_for_20_ms_is_one_hit(tmp_path, threshold_db):
    extra("vallenae")
    for recorded in stream_hits(shared("formats/ae/vallenae/sample.tradb")):
        samples_v = recorded.waveforms_v[0]
        noise_v = np.resize(samples_v[:400], 20_000)
        path = writing.wav(tmp_path / "a.wav", np.concatenate([noise_v, samples_v, noise_v]), 5e6)
        assert len(read_hits(path, ReadOptions(threshold_db=threshold_db))) == 1
