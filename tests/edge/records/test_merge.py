from contextlib import ExitStack

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cracktone_edge.microwave.sweeps import Sweeps
from cracktone_edge.records import Records
from tests.edge.records.filling import add_hits, add_labels, add_readings, append, start_run
from tests.support import cracktone

MW = "microwave"


@pytest.fixture
def office(tmp_path):
    with Records.open(tmp_path / "office.db") as opened:
        add_labels(opened, opened.start_job("The office's own", "", "").id, ["sound"] * 3)  # so that ids must shift
        yield opened


def contents(records):
    """All that a file says, less the ids that are its own."""
    jobs = {}
    for job in records.jobs():
        readings = [(each.raw.tolist(), each.suspect.tolist()) for each in records.readings(job.id)]
        marks = {
            each.id: (each.position, each.note, next(records.readings(first=each.first, last=each.last)).raw.tolist())
            for each in records.indications(job.id)
        }
        findings = {each.id: each.label for each in records.findings(job.id)}
        jobs[job.id] = (job, readings, marks, findings, records.counts(job.id, MW), records.examples(job.id))
    return jobs


def test_merging_twice_adds_nothing_and_later_only_what_is_new(records, job, office):
    writer = start_run(records, job)
    ids = append(writer, [[-1, -2], [-3, -4]], ["crack", "crack"]).ids
    mark = records.add_indication(job, MW, "crack", ids[0], ids[1])
    records.add_finding(job, MW, "crack", "by eye", indication=mark.id)
    records.add_examples(job, Sweeps(np.ones(1), np.ones((1, 1)), np.array(["sound"])), "block")
    assert office.merge(records.path) == (1, 2, 3)
    assert office.merge(records.path) == office.merge(office.path) == (0, 0, 0)

    records.add_check(job, MW, "Recheck", True, "", reference=True)
    append(writer, [[-5, -6]], ["sound"])
    records.add_check(job, MW, "Closing check", False, "", reference=True)
    add_hits(records, job, [[1, 2]], ["fibre"])
    records.add_finding(job, MW, "sound", "dye penetrant", indication=mark.id)
    records.close_job(job)
    assert office.merge(records.path) == (0, 2, 4)
    assert contents(office)[job] == contents(records)[job]
    (confirmed,) = office.confirmed(MW)
    assert (confirmed.finding.label, confirmed.readings.inputs.tolist()) == ("sound", [[-1, -2], [-3, -4]])


def test_an_old_copy_does_not_undo_a_correction_made_at_the_office(records, job, office):
    (reading,) = add_labels(records, job, ["crack"]).ids
    mark = records.add_indication(job, MW, "crack", reading, reading)
    records.add_finding(job, MW, "crack", "by eye", indication=mark.id)
    cracktone("records", "merge", records.path, "--db", office.path)
    cracktone("records", "confirm", job[:6], 1, " Sound", "--verified-by", "sectioning", "--db", office.path)
    cracktone("records", "merge", records.path, "--db", office.path)
    assert [each.label for each in office.findings(job)] == ["sound"]


def test_corrections_that_disagree_are_told(records, job, office, caplog):
    (reading,) = add_labels(records, job, ["crack"]).ids
    mark = records.add_indication(job, MW, "crack", reading, reading)
    office.merge(records.path)
    records.add_finding(job, MW, "crack", "by eye", indication=mark.id)
    office.add_finding(job, MW, "sound", "dye penetrant", indication=mark.id)
    office.merge(records.path)
    assert "indication 1" in caplog.text
    assert "changed in both files" in caplog.text


ACTIONS = st.tuples(st.sampled_from(["scan", "note", "place", "find", "merge"]), st.integers(0, 2), st.integers(0, 2))


@settings(max_examples=20)
@given(st.lists(ACTIONS, min_size=6, max_size=20))
def test_three_files_agree_in_the_end_whatever_happened_on_the_way(tmp_path_factory, actions):
    folder = tmp_path_factory.mktemp("files")
    with ExitStack() as stack:
        files = [stack.enter_context(Records.open(folder / f"{number}.db")) for number in range(3)]
        for step, (action, own, other) in enumerate(actions):
            records = files[own]
            marks = [each for job in records.jobs() for each in records.indications(job.id)]
            if action == "scan":
                job = records.start_job(str(step), "", "").id
                (reading,) = add_readings(records, job, [[step, own]], ["crack"]).ids
                records.add_indication(job, MW, "crack", reading, reading)
            elif action == "merge":
                records.merge(files[other].path)
            elif marks and action == "find":
                records.add_finding(marks[0].job, MW, f"label {step}", "dye", indication=marks[0].id)
            elif marks:
                records.update_indication(marks[0].id, **{"note" if action == "note" else "position": str(step)})
        for own, other in [(0, 1), (0, 2), (1, 0), (2, 1)]:
            files[own].merge(files[other].path)
        assert contents(files[0]) == contents(files[1]) == contents(files[2])
        assert sum(run.count for run in files[2].runs()) == sum(action == "scan" for action, _, _ in actions)
