import csv
import io
from datetime import datetime, timedelta, timezone

import numpy as np
import pytest

from cracktone_edge import load_model
from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.microwave.sweeps import Sweeps
from cracktone_edge.readers import read_hits, read_sweeps
from tests.edge.records.filling import TONES_HZ, VOLTS_PER_CODE, add_hits, add_labels, add_readings
from tests.support import cracktone

MW = "microwave"


def rows_of(result):
    return list(csv.DictReader(io.StringIO(result.stdout), strict=True))


def test_every_reading_is_a_row_with_what_is_known_of_it(records):
    records.set_date(datetime(2031, 5, 6, 7, 8, tzinfo=timezone(timedelta(hours=2))))
    job = records.start_job('=HYPERLINK("x"), \nbay 2', "", "").id
    ids = add_readings(records, job, [[-3.5, np.nan], [-4, -5]], ["unknown", "crack"]).ids
    records.add_finding(job, MW, "sound", "+dye", first=ids[1], last=ids[1])
    records.add_check(job, MW, "Recheck", True, "", reference=True)
    records.add_gap(job, MW, "unplugged")
    add_hits(records, job, [[1, 2]], ["@fibre"])
    add_readings(records, job, [[-1, -2, -3]], ["sound"], tones_hz=[1, 2, 3])
    records.add_check(job, MW, "Closing check", False, "", reference=True)
    rows = rows_of(cracktone("records", "export", "--db", records.path))

    def column(name):
        return [row[name] for row in rows]

    assert column("label") == ["unknown", "crack", "'@fibre", "sound"]
    assert column("raw1_db") == ["-2.5", "-3.0", "", "0.0"]
    assert column("level2_db") == ["", "-5.0", "", "-2.0"]
    assert column("tone3_hz") == ["", "", "", "3"]
    assert column("gap_before") == ["", "", "", "unplugged"]
    assert column("suspect") == ["no", "no", "no", "yes"]
    assert column("verified_by") == ["", "'+dye", "", ""]
    assert column("gain_db") == ["", "", "40.0", ""]
    assert set(column("asset")) == {'\'=HYPERLINK("x"), \nbay 2'}
    first, second = map(datetime.fromisoformat, column("time")[:2])
    assert (first.isoformat()[:13], first.utcoffset().seconds, (second - first).microseconds) == (
        "2031-05-06T07",
        7200,
        10_000,
    )


def test_one_job_can_be_named_by_the_start_of_its_id(records, job, tmp_path):
    add_labels(records, job, ["sound"])
    add_labels(records, records.start_job("", "", "").id, ["crack"] * 2)
    assert [row["readings"] for row in rows_of(cracktone("records", "jobs", "--db", records.path))] == ["1", "2"]
    cracktone("records", "export", "--db", records.path, "--job", job[:8].upper(), "-o", tmp_path / "job.csv")
    assert len((tmp_path / "job.csv").read_text().splitlines()) == 2
    assert "no job's id" in cracktone("records", "export", "--db", records.path, "--job", "z", succeeds=False).stderr


def test_training_files_hold_peoples_labels_and_each_flaw_once(records, job, tmp_path):
    arguments = ("records", "export", "--db", records.path, "--training", tmp_path / "training")
    ids = add_labels(records, job, ["sound", "sound", "crack", "crack", "crack", "crack"]).ids
    assert "no confirmed finding" in cracktone(*arguments, succeeds=False).stderr
    mark = records.add_indication(job, MW, "crack", ids[2], ids[4], peak=ids[3])
    records.add_finding(job, MW, "crack", "dye", indication=mark.id, depth_mm=1.5)
    records.add_finding(job, MW, "sound", "dye", first=ids[0], last=ids[1])
    records.add_examples(
        job, Sweeps(np.array([1e9, 2e9, 3e9]), -np.ones((2, 3)), np.array(["sound", "crack"])), "block"
    )
    hit_ids = add_hits(records, job, np.arange(64).reshape(2, 32), ["unknown", "fibre"]).ids
    records.add_finding(job, "acoustic", "rubbing", "seen", first=hit_ids[0], last=hit_ids[1], verdict="unknown")
    records.add_examples(job, Hits(np.ones((1, 32), np.float32), 10e6, 16, np.array(["pencil"])), "lead")
    cracktone(*arguments)

    hits_file, tones_file, sweeps_file = sorted((tmp_path / "training").iterdir())
    tones, hits = read_sweeps([tones_file]), read_hits([hits_file])
    assert (tones.frequencies_hz.tolist(), set(tones.groups)) == (TONES_HZ, {job})
    assert (tones.labels.tolist(), tones.columns["depth_mm"].tolist()) == (["sound", "sound", "crack"], [0, 0, 1.5])
    assert tones.levels_db.tolist() == [[0, -1], [-2, -3], [-6, -7]]
    assert read_sweeps([sweeps_file]).labels.tolist() == ["sound", "crack"]
    assert hits.labels.tolist() == ["rubbing", "pencil"]
    np.testing.assert_array_equal(hits.waveforms_v[0], np.arange(32) * VOLTS_PER_CODE)
    assert "not empty" in cracktone(*arguments, succeeds=False).stderr


def test_a_lifted_probe_is_exported_as_lifted(records, job, tmp_path):
    ids = add_labels(records, job, ["crack", "crack"]).ids
    for reading, label in zip(ids, ("crack", "probe lifted"), strict=True):
        mark = records.add_indication(job, MW, "crack", reading, reading)
        records.add_finding(job, MW, label, "seen", indication=mark.id)
    cracktone("records", "export", "--db", records.path, "--training", tmp_path / "training")
    assert (read_sweeps(list((tmp_path / "training").iterdir())).columns["lifted"] > 0).tolist() == [False, True]


def test_a_model_rejudges_the_readings_that_have_its_tones(records, job, caplog):
    model = load_model("simulated-probe")
    arguments = ("records", "rejudge", "simulated-probe", "--db", records.path)
    add_labels(records, job, ["sound"], tones_hz=[1e9, 2e9])
    assert "taken at 1 and 2 GHz" in cracktone(*arguments, succeeds=False).stderr
    levels_db = [[0, *model.sound_levels_db([0.5])[0]], [0, 50, 50, 50, 50]]
    add_readings(records, job, levels_db, ["crack", "crack"], tones_hz=[1e9, *model.tones_hz])
    result = cracktone(*arguments)
    assert [(row["recorded_label"], row["label"]) for row in rows_of(result)] == [
        ("crack", "sound"),
        ("crack", "unknown"),
    ]
    assert "crack to sound: 1" in result.stderr
    assert "left out 1 readings" in caplog.text
    assert records.counts(job, MW) == {"sound": 1, "crack": 2}


@pytest.mark.parametrize("command", [["records", "export"], ["records", "jobs"]])
def test_empty_records_give_a_header_alone(records, command):
    assert len(cracktone(*command, "--db", records.path).stdout.splitlines()) == 1
