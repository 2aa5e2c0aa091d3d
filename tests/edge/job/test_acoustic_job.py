import pytest

from cracktone_bridge import clock
from cracktone_edge import InputError
from cracktone_edge.job.acoustic import judge_breaks
from cracktone_edge.job.inspection import Limits
from cracktone_edge.job.station import Station
from tests.edge.job.support import operate


def poll_until(inspection, wanted):
    deadline_s = clock.now_s() + 600
    while not wanted():
        assert clock.now_s() < deadline_s, "it never came"
        inspection.poll()


def start(station):
    return station.start_job("acoustic", "Tank 3", "Yard", "Shift 2")


@pytest.fixture
def listening(station):
    inspection = start(station)
    inspection.measure()
    inspection.poll()
    for _ in range(3):
        operate(inspection, "Break a lead")
    poll_until(inspection, lambda: "Heard 3" in inspection.progress)
    inspection.measure()
    assert inspection.running, inspection.outcome
    return inspection


@pytest.mark.parametrize(
    ("amplitudes_db", "clipped", "opening_db", "passes"),
    [
        ([80, 81, 83], False, None, True),
        ([80, 81, 83.1], False, None, False),
        ([80, 80], False, None, False),
        ([80, 80, 80], True, None, False),
        ([80, 80, 80], False, 82.9, True),
        ([80, 80, 80], False, 83.1, False),
        ([80, 80, 80], False, 76.9, False),
    ],
)
def test_pencil_breaks(amplitudes_db, clipped, opening_db, passes):
    assert judge_breaks(amplitudes_db, clipped, 3, opening_db).passed == passes


def test_the_threshold_follows_the_noise_but_never_deafens_the_sensor(listening):
    threshold_v = listening.state.get("threshold_v")
    assert 4 < threshold_v / listening.board.noise().rms_v < 16
    listening.recheck()
    operate(listening, "noisy")
    listening.measure()
    assert not listening.outcome.passed
    listening.leave_checks()
    operate(listening, "fretting fast")
    poll_until(listening, lambda: listening.counts["fretting"] + listening.counts["unknown"])
    assert listening.records.runs()[-1].settings["threshold_v"] == threshold_v


def test_the_jobs_quiet_time_reaches_the_listener(station, records):
    inspection = station.start_job("acoustic", "Tank 3", "Yard", "Shift 2", Limits(hit_definition_us=200))
    inspection.measure()
    inspection.poll()
    operate(inspection, "Break a lead")
    poll_until(inspection, lambda: inspection.progress)
    assert records.runs()[-1].settings["hit_definition_us"] == 200


def test_an_alarm_is_raised_once_and_stored(listening, records):
    listening.set_alarm("fretting", 10)
    listening.set_alarm("in-plane", 1000)
    operate(listening, "fretting fast")
    poll_until(listening, lambda: listening.counts["fretting"] >= 20)
    listening.pause()
    (alarm,) = records.indications(listening.job.id)
    assert (alarm.label, alarm.details["alarm_per_minute"]) == ("fretting", 10)
    assert alarm.details["per_minute"] >= 20
    assert "fretting" in listening.state.get("notice")


def test_alarms_carry_over_or_are_lost_visibly(station, records):
    start(station).set_alarm("fretting", 10)
    station.close_unchecked()
    assert start(station).watch.alarm_limits == {"fretting": 10}
    station.close_unchecked()
    station.install_model("pencil-breaks")
    inspection = start(station)
    assert inspection.watch.alarm_limits == {}
    assert "fretting" in inspection.state.get("notice")
    with pytest.raises(InputError, match="no source"):
        inspection.set_alarm("fretting", 10)


def test_reference_hits_are_kept_apart_and_a_restart_listens_again(listening, records):
    heard = listening.counts.total()
    listening.record_hits(" In-Plane", "Breaks on the edge")
    poll_until(listening, lambda: listening.progress)
    listening.measure()
    (hits,) = records.training_examples("acoustic")
    assert set(hits.labels) == set(listening.model.predict(hits.waveforms_v)) == {"in-plane"}
    assert records.counts(listening.job.id, "acoustic").total() == heard
    with Station(records, "sim") as restarted:
        assert restarted.inspection.running
        assert records.gaps(listening.job.id)[-1].reason == "the job was stopped"
