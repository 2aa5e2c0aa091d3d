import json
import threading
from dataclasses import asdict
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cracktone_edge import InputError
from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.microwave.sweeps import Sweeps
from cracktone_edge.records import Records
from tests.edge.records.filling import VOLTS_PER_CODE, add_hits, add_labels, add_readings, append, start_run

MW = "microwave"


def column(records, name, **query):
    return [value for batch in records.readings(**query) for value in getattr(batch, name).tolist()]


def test_a_reading_keeps_its_values_verdict_and_set_up(records, job):
    add_readings(records, job, [[-3.25, np.nan], [-4.0, -5.5]], ["unknown", "crack"])
    with Records.read_only(records.path) as reopened:
        (stored,) = reopened.readings()
        assert reopened.model_document(stored.run.model_id)["quality"]["limits"] == ["Bare steel only."]
    np.testing.assert_array_equal(stored.inputs, [[-3.25, np.nan], [-4.0, -5.5]])
    np.testing.assert_array_equal(stored.raw, [[-2.25, np.nan], [-3.0, -4.5]])
    assert stored.verdicts[0][:3] == ("unknown", "sound", "out of range")
    run = stored.run
    assert (run.job, run.sensor, run.board["serial"], run.calibration["id"]) == (job, "probe 7", "TEST-1", "cal-1")


def test_a_hit_keeps_its_codes_and_gain(records, job):
    codes = [[-2048, 0, 2047, 0] * 8, [0] * 32]
    add_hits(records, job, codes, ["fibre", "unknown"])
    (stored,) = records.readings()
    assert stored.raw.tolist() == codes
    np.testing.assert_array_equal(stored.inputs, np.array(codes) * VOLTS_PER_CODE)
    assert stored.run.gain_db == 40


def test_order_holds_when_the_clock_jumps_back(records):
    for year, asset in [(2030, "first"), (1999, "second"), (2015, "third")]:
        records.set_date(datetime(year, 1, 1, tzinfo=UTC))
        add_labels(records, records.start_job(asset, "", "").id, [asset])
    assert [(job.asset, job.started_at[:4]) for job in records.jobs()] == [
        ("first", "2030"),
        ("second", "1999"),
        ("third", "2015"),
    ]
    assert [batch.verdicts.labels[0] for batch in records.readings()] == ["first", "second", "third"]


def test_the_job_to_resume_is_guided_open_and_this_devices_own(records, job, tmp_path):
    records.start_job("terminal", "", "", guided=False)
    records.close_job(records.start_job("done", "", "").id)
    with Records.open(tmp_path / "other.db") as other:
        other.start_job("elsewhere", "", "")
    records.merge(tmp_path / "other.db")
    assert records.open_job().id == job
    records.close_job(job)
    assert records.open_job() is None


@given(st.lists(st.sampled_from(["reading", "pass", "fail"]), max_size=12))
def test_suspect_is_all_between_the_good_checks_around_a_failed_one(tmp_path_factory, events):
    with Records.open(tmp_path_factory.mktemp("suspect") / "r.db") as records:
        job = records.start_job("", "", "").id
        for event in events:
            if event == "reading":
                add_labels(records, job, ["sound"])
            else:
                records.add_check(job, MW, "Reference", event == "pass", "", reference=True)
        stretches = [part.split() for part in " ".join(events).split("pass")]
        expected = ["fail" in part for part in stretches for event in part if event == "reading"]
        assert column(records, "suspect") == expected
        assert records.count_suspect(job, MW) == sum(expected)


def test_only_its_own_instruments_reference_check_makes_a_reading_suspect(records, job):
    add_labels(records, job, ["sound"])
    records.add_check(job, MW, "Sound patch", False, "")
    records.add_check(job, "acoustic", "Pencil breaks", False, "", reference=True)
    records.add_check(records.start_job("", "", "").id, MW, "Reference", False, "", reference=True)
    assert column(records, "suspect") == [False]


def test_counts_leave_out_readings_of_the_reference_block(records, job):
    add_labels(records, job, ["crack"] * 3, purpose="check")
    writer = start_run(records, job)
    for start_s in (0, 5, 25):
        append(writer, np.zeros((3, 2)), ["sound", "sound", "unknown"], start_s)
    assert records.counts(job, MW) == {"sound": 6, "unknown": 3}
    assert [each[1:] for each in records.tally(job, MW) if each.reason] == [
        (0, "unknown", "out of range", 2),
        (20, "unknown", "out of range", 1),
    ]


def test_an_indication_grows_is_annotated_and_is_plain_json(records, job):
    ids = add_labels(records, job, ["sound", "crack", "crack", "sound", "crack"]).ids
    first = records.add_indication(job, MW, "crack", ids[1], ids[1])
    records.update_indication(first.id, last=ids[2], details={"depth_mm": 1.5})
    records.update_indication(first.id, position="weld 3")
    records.add_indication(job, MW, "crack", ids[4], ids[4])
    grown = json.loads(json.dumps(asdict(records.indications(job)[0])))
    assert (grown["number"], grown["last"], grown["position"], grown["details"]) == (
        1,
        ids[2],
        "weld 3",
        {"depth_mm": 1.5},
    )
    assert [each.number for each in records.indications(job, latest=1)] == [records.count_indications(job)] == [2]


def test_only_what_a_person_confirmed_last_is_offered_for_training(records, job):
    ids = add_labels(records, job, ["crack"] * 8).ids
    marks = [records.add_indication(job, MW, "crack", ids[i], ids[i + 1], peak=ids[i + 1]).id for i in (0, 2, 4, 6)]
    records.add_finding(job, MW, "crack", "by eye", indication=marks[0])
    records.add_finding(job, MW, "sound", "dye penetrant", indication=marks[0])
    records.add_finding(job, MW, "crack", "dye penetrant", indication=marks[1], depth_mm=1.2)
    records.withdraw(records.add_finding(job, MW, "crack", "a slip", indication=marks[2]).id)
    records.add_finding(job, MW, "crack", "dye penetrant", position="missed, and not scanned again")
    offered = [(each.finding.label, each.readings.ids.tolist(), each.peak) for each in records.confirmed(MW)]
    assert offered == [("sound", ids[:2].tolist(), 1), ("crack", ids[2:4].tolist(), 1)]
    records.add_check(job, MW, "Closing check", False, "", reference=True)
    assert list(records.confirmed(MW)) == []
    assert all(each.suspect for each in records.indications(job))


def test_a_reading_never_has_two_confirmed_labels(records, job):
    ids = add_labels(records, job, ["sound", "crack", "sound"]).ids
    mark = records.add_indication(job, MW, "crack", ids[1], ids[1])
    records.add_finding(job, MW, "crack", "dye penetrant", indication=mark.id)
    records.add_finding(job, MW, "sound", "dye penetrant", first=ids[0], last=ids[2])
    offered = {each.finding.label: each.readings.ids.tolist() for each in records.confirmed(MW)}
    assert offered == {"sound": [ids[0], ids[2]], "crack": [ids[1]]}


def test_a_finding_on_an_alarm_takes_only_that_sources_hits(records, job):
    ids = add_hits(records, job, np.eye(3, 32), ["fibre", "matrix", "fibre"]).ids
    alarm = records.add_indication(job, "acoustic", "fibre", ids[0], ids[2])
    records.add_finding(job, "acoustic", "rubbing", "saw the clamp slip", indication=alarm.id)
    (confirmed,) = records.confirmed("acoustic")
    assert confirmed.readings.ids.tolist() == [ids[0], ids[2]]


def test_examples_come_back_whole_unless_suspect_or_withdrawn(records, job):
    sweeps = Sweeps(
        np.array([1e9, 2e9]), np.array([[-1.0, -2.0]]), np.array(["crack"]), columns={"depth_mm": np.ones(1)}
    )
    records.add_examples(job, sweeps, "notch")
    records.withdraw(records.add_examples(job, sweeps, "a slip").id)
    records.add_check(job, MW, "Recheck", True, "", reference=True)
    records.add_examples(job, sweeps, "notch")
    records.add_check(job, MW, "Closing check", False, "", reference=True)
    records.add_examples(job, Hits(np.ones((2, 4), np.float32), 1e6, 1, np.array(["a", "b"])), "pencil")
    (kept,) = records.training_examples(MW)
    assert (kept.levels_db.tolist(), kept.columns["depth_mm"].tolist(), kept.groups.tolist()) == (
        [[-1, -2]],
        [1],
        [job],
    )
    (hits,) = records.training_examples("acoustic")
    assert (hits.window.pretrigger_samples, hits.sample_rate_hz, hits.labels.tolist()) == (1, 1e6, ["a", "b"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"verified_by": " "}, "how the label was verified"),
        ({"label": "Unknown"}, "cannot be a label"),
        ({"indication": "nothing"}, "no indication nothing"),
        ({"first": 5, "last": 6}, "no microwave reading"),
        ({"first": 10**30, "last": 10**30}, "no microwave reading"),
        ({"first": 5}, "its first and its last"),
        ({"depth_mm": float("nan")}, "not possible"),
        ({"job_id": "nothing"}, "no job nothing"),
    ],
)
def test_a_bad_finding_is_refused_and_not_stored(records, job, arguments, cause):
    with pytest.raises(InputError, match=cause):
        records.add_finding(**{"job_id": job, "kind": MW, "label": "crack", "verified_by": "dye"} | arguments)
    assert records.findings(job) == []


def test_threads_and_programs_share_a_file_that_none_had_made(tmp_path):
    def work():
        with Records.open(tmp_path / "shared.db") as records:
            writer = start_run(records, records.start_job("", "", "").id)
            for _ in range(20):
                append(writer, np.zeros((2, 2)), ["sound", "crack"])

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    with Records.read_only(tmp_path / "shared.db") as records:
        assert [run.count for run in records.runs()] == [40] * 4
