"""A test as its instrument saved it: bare waveforms, hit lists, filters, events, and hits that the recorder made."""

import csv
import io
import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from cracktone_edge import InputError
from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.acoustic.screening import are_self_tests
from cracktone_edge.readers import ReadOptions, read_hits, read_test, stream_hits
from cracktone_edge.writers import write_hit_archive
from tests.edge.readers import writing
from tests.edge.readers.writing import bursts, saved
from tests.support import cracktone, extra, shared

AT_10_MHZ = ReadOptions(sample_rate_hz=10e6)
POOLED = ReadOptions(pool_channels=True)
SELF_TESTS = "formats/ae/MistrasDTA/260114-4ch-1para.DTA"
AFTER_SELF_TESTS = "formats/ae/MistrasDTA/260114-4ch-1para__2.DTA"


def hits_of(amplitudes_db, gain_db=40):
    shape = bursts(1)[0] / abs(bursts(1)).max()
    return shape * 1e-6 * 10 ** ((np.asarray(amplitudes_db)[:, None] + gain_db) / 20)


def hit_list(amplitudes_db, loads):
    rows = (f"  1 {load:9.4f} {load:5d} 50 {level:3.0f}\n" for level, load in zip(amplitudes_db, loads, strict=True))
    return "\n ID     PARA1  COUN  DURATION AMP\n" + "".join(rows)


def table_of(*arguments):
    return list(csv.DictReader(io.StringIO(cracktone(*arguments).stdout)))


@pytest.fixture
def folder(tmp_path):
    """Four hits, whose channels, numbers and times sort in three different orders, and their list."""
    for name, volts in zip(["2_1_900", "1_1_1000", "2_2_20000", "1_2_3000000"], hits_of([50, 80, 60, 70]), strict=True):
        saved(tmp_path / "beam_7" / f"beam_7_{name}.txt", writing.bare_samples(volts))
    saved(tmp_path / "beam_7.TXT", hit_list([50, 80, 60, 70], [10, 20, 30, 40]))
    return tmp_path / "beam_7"


def test_bare_waveforms_take_channel_and_time_from_their_names_and_gain_from_their_list(folder):
    test = read_test(folder, AT_10_MHZ)
    assert test.table.times_s.tolist() == [0.0009, 0.001, 0.02, 3]
    assert test.table.channels.tolist() == [2, 1, 2, 1]
    assert test.table.events.tolist() == [1, 1, 2, 3]
    assert test.table.parametrics["para1"].tolist() == test.table.features["counts"].tolist() == [10, 20, 30, 40]
    assert test.table.features["amplitude_db"] == pytest.approx([50, 80, 60, 70], abs=0.01)
    assert "40 dB above" in test.notes[0]
    at_sensor = read_hits(folder, ReadOptions(sample_rate_hz=10e6, pool_channels=True), listed_gain=True)
    assert at_sensor.waveforms_v == pytest.approx(hits_of([50, 80, 60, 70], 0), abs=1e-9)
    for rows, hits in test.waveforms():
        assert hits.waveforms_v == pytest.approx(hits_of([50, 80, 60, 70], 0)[rows], abs=1e-9)


def test_the_user_gives_what_the_files_do_not_state(folder):
    assert cracktone("inspect", folder, succeeds=False).stderr.count("--sample-rate") == 1
    given = ["--sample-rate", "10 MHz", "--pretrigger-us", 20, "--gain-db", 40]
    facts = json.loads(cracktone("inspect", folder, "--json", *given).stdout)
    assert (facts["count"], facts["sample_rates_hz"], facts["pretrigger_samples"]) == (4, [10e6], [200])
    assert facts["first_peak_v"] == pytest.approx(1e-6 * 10**2.5)
    assert "5MHz" in cracktone("inspect", folder, "--sample-rate", 5, succeeds=False).stderr
    assert "102.4 µs" in cracktone("inspect", folder, *given[:3], 200, succeeds=False).stderr


def test_what_a_file_states_wins(tmp_path):
    path = saved(tmp_path / "hits.dta", writing.dta(bursts(2)))
    hits = read_hits(path, ReadOptions(sample_rate_hz=1e6, pretrigger_us=1, gain_db=40))
    assert (hits.sample_rate_hz, hits.pretrigger_samples) == (10e6, 256)
    assert hits.waveforms_v == pytest.approx(bursts(2), abs=1e-4)


@pytest.mark.parametrize(
    "respelt",
    [
        lambda text: text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace(".", ","),
        lambda text: text.replace(" ", "").rstrip(),
        lambda text: "Signal (mV)\n" + "".join(f"{1000 * float(line):.5f}\n" for line in text.split()),
    ],
)
def test_bare_samples_as_they_are_saved(tmp_path, respelt):
    volts = bursts(1, onset_s=0)[0].round(8)
    path = saved(tmp_path / "a_1_1_5.txt", respelt(writing.bare_samples(volts)))
    assert read_hits(path, AT_10_MHZ).waveforms_v[0] == pytest.approx(volts, abs=1e-12)


def test_a_stray_column_of_numbers_among_other_files_is_skipped(tmp_path):
    writing.archive(tmp_path / "hits.npz", bursts(2))
    saved(tmp_path / "angles.txt", "20\n" * 30)
    assert len(read_hits(tmp_path)) == 2


def test_a_damaged_sample_is_named(tmp_path):
    path = saved(tmp_path / "a_1_1_5.txt", " 0.00030518\n" * 99 + "+0.000x0518\n 0.00030518\n")
    with pytest.raises(InputError, match="line 100"):
        read_hits(path, AT_10_MHZ)


@pytest.mark.parametrize(("no_row", "no_waveform"), [([0], []), ([700], []), ([1499], []), ([900], [40]), ([], [3, 4])])
def test_rows_are_matched_to_waveforms_by_their_amplitudes(tmp_path, no_row, no_waveform):
    amplitudes_db = 45 + np.cumsum(np.random.default_rng(1).uniform(8, 32, 1500)) % 40
    listed, recorded = (np.delete(np.arange(1500), missing) for missing in (no_row, no_waveform))
    path = writing.archive(tmp_path / "test.npz", hits_of(amplitudes_db[recorded]), times_s=recorded)
    saved(tmp_path / "test.TXT", hit_list(amplitudes_db[listed], listed))
    test = read_test(path, ReadOptions(gain_db=40))
    np.testing.assert_equal(test.table.parametrics["para1"], np.where(np.isin(recorded, no_row), np.nan, recorded))
    assert len(test.notes) == bool(no_row) + bool(no_waveform)


def test_the_list_of_another_test_is_not_used(tmp_path):
    ours_db, theirs_db = np.random.default_rng(2).uniform(45, 85, (2, 200))
    path = writing.archive(tmp_path / "test.npz", hits_of(ours_db))
    test = read_test([path, saved(tmp_path / "other.TXT", hit_list(theirs_db, range(200)))])
    assert (len(test.table), test.table.parametrics) == (200, {})
    assert "is not used" in test.notes[0]


@pytest.mark.parametrize(("name", "unlisted"), [("1001", 0), ("1003", 1), ("2003", 0), ("2006", 16), ("3003", 0)])
def test_real_lists_agree_with_their_waveforms(name, unlisted):
    """Energy, which matching does not look at, confirms it. In 2006 the counts are equal, but the rows slip by 16."""
    table = read_test(shared(f"data/tension/EXP{name}.npz"), ReadOptions(gain_db=40)).table
    features = table.features
    assert unlisted <= np.isnan(table.parametrics["para1"]).sum() <= 1.25 * unlisted
    assert np.nanmedian(abs(features["amplitude_db"] - features["instrument_amplitude_db"])) < 0.4
    loud = features["instrument_amplitude_db"] > 60
    assert np.median(abs(features["energy_v2s"][loud] / features["instrument_energy_v2s"][loud] - 1)) < 0.05


def test_a_real_folder_is_read_as_numpy_reads_it():
    folder = shared("data/tension/EXP2009")
    paths = sorted(folder.iterdir(), key=lambda path: int(path.stem.split("_")[-1]))
    hits = read_hits(folder, ReadOptions(sample_rate_hz=5e6))
    np.testing.assert_array_equal(hits.waveforms_v, [np.loadtxt(path) for path in paths])


@pytest.mark.parametrize("separator", [None, ",", ";", "\t"])
def test_an_aewin_list_alone_is_a_table(tmp_path, separator):
    text = writing.AEWIN_LIST
    if separator:
        text = "\n".join(separator.join(line.split()) for line in text.replace("SIG S", "SIG_S").splitlines())
    path = saved(tmp_path / "beam.TXT", text.replace("SIG_S", "SIG S"))
    table = read_test(path).table
    assert table.times_s == pytest.approx([4.8508117, 4.8508517, 90123.5], abs=1e-9)
    assert (table.channels.tolist(), table.events.tolist()) == ([2, 1, 1], [1, 1, 2])
    assert table.features["energy_v2s"] == pytest.approx([46.878e-11, 12.5e-14, 1.125e-8], rel=1e-6, abs=0)
    assert table.parametrics["para1"].tolist() == [0.0095, 0.0095, -1.25]
    assert not table.has_waveform.any()
    assert [row["amplitude_db"] for row in table_of("ae", "features", path, "--channel", 1)] == ["48", "91"]
    with pytest.raises(InputError, match="hit list, which has no waveforms"):
        read_hits(path)


def test_a_spreadsheet_of_hits_may_number_its_rows_and_have_notes(tmp_path):
    text = "ID;CH;AMP;Note;DURATION\n1;1;50;ok;10,5\n2;1;60;;20\n3;2;70;loud;30\n"
    assert read_test(saved(tmp_path / "hits.csv", text)).table.features["duration_us"].tolist() == [10.5, 20, 30]


def test_a_list_of_four_whole_numbers_is_not_a_digital_wave_header(tmp_path):
    path = saved(tmp_path / "hits.txt", "ID CH AMP COUN\n1 2 45 3\n1 1 50 7\n")
    assert read_test(path).table.features["amplitude_db"].tolist() == [45, 50]


def test_a_dta_lists_hits_without_waveforms_and_time_driven_inputs(tmp_path):
    table = read_test(saved(tmp_path / "a.dta", writing.dta_with_list(hits_of([60], 0)))).table
    assert (table.times_s.tolist(), table.has_waveform.tolist()) == ([0, 1], [True, False])
    assert table.features["amplitude_db"] == pytest.approx([60, 70], abs=0.3)
    assert table.parametrics["para1"].tolist() == [-5, 0]


def test_mistras_values_agree_with_another_reader_and_with_the_waveforms():
    path = shared("formats/ae/MistrasDTA/210527-CH1-15.DTA")
    theirs = np.sort(extra("MistrasDTA").read_bin(str(path))[0], order="SSSSSSSS.mmmuuun")
    features = read_test(path).table.features
    assert features["instrument_counts"].tolist() == theirs["COUN"].tolist()
    assert features["instrument_energy_v2s"] == pytest.approx(theirs["ABS-ENERGY"] * 1e-14, rel=1e-5, abs=0)
    assert features["amplitude_db"] == pytest.approx(theirs["AMP"] + 0.5, abs=0.5)  # the instrument rounds down
    assert features["counts"] == pytest.approx(theirs["COUN"], abs=3)


def test_vallen_hits_are_measured_at_the_threshold_that_the_file_states():
    extra("vallenae")
    rows = table_of("ae", "features", shared("formats/ae/vallenae/sample_plain.tradb"))  # this one has no .pridb
    assert [float(row["counts"]) for row in rows] == pytest.approx([2180, 2047, 1854, 1985], rel=0.025)
    assert [float(row["duration_us"]) for row in rows] == pytest.approx([19671.6, 20575.7, 19130.7, 19266.1], abs=0.3)
    assert [float(row["amplitude_db"]) for row in rows] == pytest.approx([93.36, 95.51, 90.66, 89.28], abs=0.05)


def test_a_pridb_alone_is_a_table_and_its_pulses_are_flagged(tmp_path):
    extra("vallenae")
    path = shutil.copyfile(shared("formats/ae/vallenae/sample.pridb"), tmp_path / "sample.pridb")
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE ae_data SET Status = Status | 2048 WHERE TRAI = 1")
        database.execute("UPDATE ae_data SET Status = Status | 64 WHERE TRAI = 3")
    table = read_test(path).table
    assert (table.features["counts"].tolist(), table.events.tolist()) == ([2180, 2047, 1854, 1985], [1] * 4)
    assert table.flags.tolist() == ["self-test pulse", "", "self-test pulse", ""]
    shutil.copyfile(shared("formats/ae/vallenae/sample.tradb"), tmp_path / "sample.tradb")
    assert are_self_tests(read_hits(tmp_path, POOLED)).tolist() == [True, False, True, False]


def test_vallen_parametric_records_reach_the_hits():
    vallen = extra("vallenae.io")
    path = shared("formats/ae/vallenae/bearing.pridb")
    with vallen.PriDatabase(str(path)) as database:
        theirs = {record.time: record.pa0 for record in database.iread_parametric()}
    table = read_test(path).table
    assert table.parametrics["pa0"] == pytest.approx([theirs[time_s] for time_s in table.times_s])


@pytest.mark.parametrize(
    ("limits", "kept_s"),
    [
        ({"min_time_s": 0.001, "max_time_s": 1}, [0.001, 0.02]),
        ({"min_amplitude_db": 55, "max_amplitude_db": 75}, [0.02, 3]),
        ({"min_counts": 20, "channels": (1,)}, [0.001, 3]),
        ({"max_counts": 10, "min_duration_us": 50}, [0.0009]),
    ],
)
def test_filters_keep_the_same_hits_for_reports_and_for_training(folder, limits, kept_s):
    options = ReadOptions(sample_rate_hz=10e6, pool_channels=True, **limits)
    test = read_test(folder, options)
    assert test.table.times_s.tolist() == read_hits(folder, options).times_s.tolist() == kept_s
    for rows, hits in test.waveforms():
        assert test.table.times_s[rows].tolist() == hits.times_s.tolist()


def test_filters_without_a_list_and_filters_that_cannot_work(tmp_path):
    path = writing.archive(tmp_path / "hits.npz", hits_of([50, 80, 60]) + 0.05)
    assert len(read_hits(path, ReadOptions(gain_db=40, min_amplitude_db=55))) == 2
    with pytest.raises(InputError, match="no hits that pass the filters"):
        read_hits(path, ReadOptions(min_counts=1000))
    with pytest.raises(InputError, match="does not state the time"):
        read_hits(path, ReadOptions(min_time_s=1))
    with pytest.raises(InputError, match="--min-counts is above --max-counts"):
        ReadOptions(min_counts=2, max_counts=1)


@pytest.mark.parametrize(
    ("within_us", "events"), [(100, [1, 1, 2, 3, 3]), (10, [1, 2, 3, 4, 4]), (999, [1, 1, 1, 2, 2])]
)
def test_an_event_is_timed_from_its_first_hit_and_has_one_hit_a_channel(tmp_path, within_us, events):
    times_s, channels = 7 + 1e-6 * np.array([0, 100, 150, 160, 170]), [1, 2, 3, 3, 1]
    path = writing.archive(tmp_path / "hits.npz", bursts(5), times_s=times_s[::-1], channels=channels[::-1])
    assert read_test(path, ReadOptions(event_definition_us=within_us)).table.events.tolist() == events


def test_the_channels_of_one_record_are_one_event_without_times(tmp_path):
    path = saved(tmp_path / "wave.txt", writing.digital_wave(bursts(4), channels=2))
    assert read_test(path).table.events.tolist() == [1, 1, 2, 2]


def test_self_tests_and_blank_pretriggers_are_flagged(tmp_path):
    assert {row["fault"] for row in table_of("ae", "features", shared(SELF_TESTS))} == {"self-test pulse"}
    hits = read_hits([shared(SELF_TESTS), shared(AFTER_SELF_TESTS)], POOLED)
    expected = (np.arange(len(hits)) < 40) | (hits.waveforms_v[:, :300] == 0).all(axis=1)
    assert expected.sum() == 40 + 64
    assert are_self_tests(hits).tolist() == expected.tolist()
    write_hit_archive(tmp_path / "hits.npz", hits)
    assert are_self_tests(read_hits(tmp_path / "hits.npz", POOLED)).tolist() == expected.tolist()
    assert are_self_tests(Hits(hits.waveforms_v, 5e6)).sum() > 55  # from the samples alone


def test_predict_gives_flagged_hits_no_source():
    rows = table_of("predict", "simulated-plate", shared(SELF_TESTS), shared(AFTER_SELF_TESTS))
    assert {(row["label"], row["reason"]) for row in rows[:40]} == {("unknown", "self-test pulse")}
    assert [row["label"] for row in rows if row["reason"] == "no pre-trigger"] == ["unknown"] * 64


@pytest.mark.parametrize("data", ["data/plb", "data/plb-raw", "data/plate", "data/tension/EXP1001.npz"])
def test_real_hits_are_not_flagged(data):
    assert not any(are_self_tests(hits).any() for hits in stream_hits(shared(data)))


@pytest.mark.parametrize("decay_us", [5, 50, 500])
def test_simulated_hits_without_noise_are_not_flagged(decay_us):
    random, times_us = np.random.default_rng(3), np.arange(768) / 10
    angles = 2 * np.pi * random.uniform(0.1, 0.8, (200, 3, 1)) * times_us
    abrupt_v = np.sin(angles + random.uniform(0, 7, (200, 3, 1))).sum(axis=1) * np.exp(-times_us / decay_us)
    digitised_v = (np.sin(angles).sum(axis=1) * np.exp(-times_us / decay_us)).round(3)
    assert not are_self_tests(Hits(np.pad([*abrupt_v, *digitised_v], ((0, 0), (256, 0))), 10e6, 256)).any()


def test_a_load_log_is_named_for_what_it_is(tmp_path):
    log = shared("data/tension/Specimen_RawData_3001.csv")
    facts = json.loads(cracktone("inspect", log, "--json").stdout)
    assert (facts["kind"], facts["unit"], facts["highest"]) == ("load log", "N", pytest.approx(5890, abs=5))
    assert "--load" in cracktone("ae", "features", log, succeeds=False).stderr
    scope = writing.oscilloscope(bursts(1)[0]).replace("CH1", "Load")
    assert len(read_hits(saved(tmp_path / "scope.csv", scope))) == 1
