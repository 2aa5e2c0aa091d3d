from dataclasses import replace

import numpy as np
import pytest

from cracktone_bridge.config import reference_capture_limits
from cracktone_bridge.sim import plate_waves
from cracktone_edge import InputError, load_model
from cracktone_edge.acoustic.alignment import ModelWindow, arming_window, fit_hits, model_window, typical_onset
from cracktone_edge.acoustic.hits import Hits, Window
from cracktone_edge.acoustic.screening import faults
from cracktone_edge.live.listener import judge_hits
from cracktone_edge.model import build_model
from cracktone_edge.readers import read_hits
from tests.edge.readers.writing import bursts
from tests.support import shared

WINDOW = Window(10e6, 1024, 256)
NARROW_BAND = ModelWindow(10e6, 1024, 256, least_sample_rate_hz=2.1e6)
SOURCES = np.repeat(list(plate_waves.SOURCES), 10)


def simulated(rate_hz=10e6, samples=1024, lead=256, seed=1):
    rng = np.random.default_rng(seed)
    return plate_waves.hits(SOURCES.tolist(), rng, sample_rate_hz=rate_hz, samples=samples, pretrigger_samples=lead)


def judged(model, hits):
    return judge_hits(model, hits, np.zeros(len(hits), dtype=bool))


def with_input(model, **changes):
    return build_model(model.document | {"input": model.document["input"] | changes})


@pytest.mark.parametrize("rate_hz", [2.5e6, 3.3e6, 5e6, 10e6, 12.5e6, 40e6, 1e9])
def test_a_hit_at_another_rate_and_pretrigger_becomes_the_same_hit_sampled_in_the_window(rate_hz):
    pretrigger = round(60e-6 * rate_hz)
    recorded = Hits(2 + bursts(3, 3 * pretrigger, rate_hz, pretrigger / rate_hz), rate_hz, pretrigger)
    fitted = fit_hits(recorded, NARROW_BAND)
    assert fitted.window == WINDOW
    np.testing.assert_allclose(fitted.waveforms_v, 2 + bursts(3), atol=1e-3)


def test_what_the_lower_rate_cannot_hold_is_filtered_out_and_does_not_alias():
    whistle = np.sin(2 * np.pi * 9.7e6 * np.arange(8192) / 40e6)
    fitted = fit_hits(Hits(whistle[None], 40e6, 2048), WINDOW)
    assert abs(fitted.waveforms_v).max() < 1e-3


def test_without_a_stated_trigger_onsets_are_aligned():
    late = Hits(bursts(3, 4000, onset_s=100e-6), 10e6)
    fitted = fit_hits(late, replace(NARROW_BAND, onset_samples=typical_onset(bursts(3))))
    np.testing.assert_allclose(fitted.waveforms_v.argmax(axis=1), bursts(3).argmax(axis=1), atol=2)


def test_a_rate_below_the_band_is_refused():
    with pytest.raises(InputError, match="sample rate of 2 MHz is too low"):
        fit_hits(Hits(bursts(1, 512, 2e6), 2e6), NARROW_BAND)
    with pytest.raises(InputError, match="needs 10 MHz"):
        fit_hits(Hits(bursts(1, 512, 5e6), 5e6), WINDOW)


def test_a_short_record_is_padded_only_if_its_hit_has_died_away():
    fitted = fit_hits(Hits(bursts(1, 850), 10e6, 256), WINDOW)
    np.testing.assert_allclose(fitted.waveforms_v, bursts(1), atol=2e-3)
    with pytest.raises(InputError, match="too short"):
        fit_hits(Hits(bursts(1, 450), 10e6, 256), WINDOW)


@pytest.mark.parametrize("rate_hz", [5e6, 40e6])
def test_faults_are_still_seen_after_resampling(rate_hz):
    waveforms_v = bursts(4, round(102.4e-6 * rate_hz), rate_hz)
    waveforms_v[0] = waveforms_v[0].clip(-0.4, 0.4)
    waveforms_v[1] = 0.3
    waveforms_v[2, 300] = np.nan
    fitted = fit_hits(Hits(waveforms_v, rate_hz), NARROW_BAND)
    assert faults(fitted.waveforms_v).tolist() == ["clipped", "silent", "not finite", ""]


@pytest.mark.parametrize("model_pretrigger", [256, None])
@pytest.mark.parametrize("is_stated", [True, False])
@pytest.mark.parametrize(
    "recording", [(10e6, 1024, 256), (10e6, 1024, 60), (10e6, 4096, 1500), (5e6, 1024, 400), (12.5e6, 2048, 100)]
)
def test_a_released_model_names_hits_however_they_were_recorded(recording, is_stated, model_pretrigger):
    model = with_input(load_model(shared("released/0.1.0/simulated-plate")), pretrigger_samples=model_pretrigger)
    hits = Hits(simulated(*recording), recording[0], recording[2] if is_stated else None)
    assert np.mean(judged(model, hits).labels == SOURCES) >= 0.9


def test_a_hit_is_fitted_the_same_way_alone_and_among_hits_that_start_elsewhere():
    hits = Hits(np.vstack([simulated(5e6, 1200, lead)[::10] for lead in (50, 300, 650, 1000)]), 5e6)
    window = model_window(load_model("simulated-plate"))
    alone = [fit_hits(hits[slice(row, row + 1)], window).waveforms_v[0] for row in range(len(hits))]
    together = fit_hits(hits, window).waveforms_v
    np.testing.assert_allclose(together, alone, atol=1e-6)
    assert np.isfinite(together[:9]).all()


def test_the_noise_before_a_faint_hit_is_not_taken_for_its_onset():
    clean_v = bursts(1, 4000, onset_s=200e-6)
    noise_v = np.random.default_rng(0).normal(0, 0.08 * abs(clean_v).max(), (20, 4000))
    fitted = fit_hits(Hits(clean_v + noise_v, 10e6), replace(NARROW_BAND, onset_samples=typical_onset(bursts(1))))
    np.testing.assert_allclose(abs(fitted.waveforms_v).argmax(axis=1), abs(bursts(1)).argmax(), atol=100)


def test_a_model_that_needs_the_end_of_a_hit_gives_no_verdict_without_it():
    hits = read_hits(shared("data/plb/220426_30deg_4mm_wave.txt"))
    verdicts = judged(load_model("pencil-breaks"), replace(hits, waveforms_v=hits.waveforms_v[:, :950]))
    assert set(verdicts.labels) == {"unknown"}
    assert set(verdicts.reasons) == {"record too short"}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, Window(10e6, 1024, 256)),
        ({"pretrigger_samples": None, "onset_samples": 100}, Window(10e6, 1024, 100)),
        ({"sample_rate_hz": 4e6}, Window(5e6, 1280, 320)),
        ({"sample_rate_hz": 20e6, "band_hz": [5e4, 2e6]}, Window(10e6, 512, 128)),
    ],
)
def test_a_board_is_armed_for_the_stretch_of_time_that_the_model_needs(changes, expected):
    limits = reference_capture_limits()
    model = with_input(load_model("simulated-plate"), **changes)
    assert arming_window(model, limits.sample_rates_hz, limits.max_samples) == expected


def test_a_board_too_slow_or_too_small_for_the_model_is_refused():
    with pytest.raises(InputError, match="cannot capture the model's 1,024 samples at 10 MS/s"):
        arming_window(load_model("simulated-plate"), [10e6, 1e6], 512)


@pytest.mark.parametrize("damage", [{"onset_samples": -1}, {"onset_range_samples": [3]}, {"recorded_rate_hz": "fast"}])
def test_a_damaged_description_of_the_input_is_named(damage):
    with pytest.raises(InputError, match=f'damaged: its "{next(iter(damage))}"'):
        model_window(with_input(load_model("simulated-plate"), **damage))


def test_a_self_test_pulse_is_unknown_for_that_reason_after_resampling():
    flags = np.where(np.arange(len(SOURCES)) == 3, "self-test pulse", "")
    verdicts = judged(load_model("simulated-plate"), Hits(simulated(5e6, 512, 128), 5e6, 128, flags=flags))
    assert (verdicts.labels[3], verdicts.reasons[3]) == ("unknown", "self-test pulse")
    assert verdicts.labels[4] == SOURCES[4]
