import re
from datetime import datetime
from html.parser import HTMLParser

import numpy as np
import pytest

from cracktone_edge.report import render
from cracktone_edge.report.outcome import MAX_PICTURES
from tests.edge.records.filling import add_hits, add_labels, add_readings
from tests.support import cracktone

MW = "microwave"


class Report(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.text, self.tags, self.attributes = "", [], set()
        self.feed(html)
        self.headlines = re.findall(r'class="headline">(.*?)<', html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text += data


def play(records, job, events):
    for event in events.split():
        if event in ("pass", "fail"):
            records.add_check(job, MW, "Reference check", event == "pass", "19 of 20.", reference=True)
        elif event == "missed":
            records.add_finding(job, MW, "crack", "dye penetrant", position="toe of weld 3")
        elif event == "gap":
            records.add_gap(job, MW, "the link to the board was lost", duration_s=2.5)
        else:
            add_labels(records, job, [event] * 10)
    return Report(render(records, job))


@pytest.mark.parametrize(
    ("events", "headline", "caution"),
    [
        ("pass sound pass", "No indication", "Bare steel only."),
        ("sound", "No indication", "not checked against a reference"),
        ("pass sound", "No indication", "not verified for 10 readings taken after the last reference check"),
        ("sound pass", "No indication", "before the first reference check"),
        ("pass sound sound unknown pass", "No indication", "could not judge 10 readings (33.3%)"),
        ("pass sound gap sound pass", "No indication", "The record has 1 gap"),
        ("pass sound sound crack pass", "No indication", "judged 10 readings as a flaw"),
        ("pass sound pass sound fail", "No valid result", "making 10 readings suspect"),
        ("pass unknown pass", "No result: most readings", "unknown: out of range"),
        ("pass pass", "No result: the part was not scanned", "19 of 20."),
        ("pass sound missed fail", "1 flaw found by other means; a reference check failed", "Inspect that part again"),
        ("pass sound missed pass", "1 flaw found by other means", "toe of weld 3"),
    ],
)
def test_the_headline_claims_no_more_than_the_job_shows(records, job, events, headline, caution):
    report = play(records, job, events)
    assert report.headlines[0].startswith(f"Microwave: {headline}")
    assert caution in report.text
    assert not re.search("crack.free|no cracks?\\b", report.text, re.IGNORECASE)


def test_times_are_in_the_zone_where_the_job_began(records):
    records.set_date(datetime.fromisoformat("2031-05-06T01:00:00+05:30"))
    job = records.start_job("Girder 7", "", "").id
    records.set_date(datetime.fromisoformat("2031-05-05T20:15:00+00:00"))
    text = play(records, job, "sound gap").text
    assert "01:45:" in text
    assert "2031-05-05 20:15:" not in text


def test_an_empty_job_is_no_result(records, job):
    report = play(records, job, "")
    assert report.headlines == ["No result: nothing was recorded"]
    assert "provisional" in report.text


@pytest.mark.parametrize(("verified", "headline"), [(True, "No indication"), (False, "No result")])
def test_silence_is_a_result_only_after_a_reference_check_has_passed(records, job, verified, headline):
    records.add_check(job, "acoustic", "Background noise", True, "Threshold 32 dB.")
    records.add_check(job, "acoustic", "Opening check", verified, "", reference=verified)
    assert Report(render(records, job)).headlines[0].startswith(f"Acoustic emission: {headline}")


def test_indications_have_pictures_and_users_text_stays_text(records):
    hostile = '<script>alert(1)</script><img src=x onerror="y">{{ 7 * 7 }}'
    job = records.start_job(hostile, hostile, hostile).id
    ids = add_readings(records, job, [[-3, -6], [np.nan, -2], [-9, -4]], ["sound", hostile, hostile]).ids
    mark = records.add_indication(job, MW, hostile, ids[1], ids[2], position=hostile, details={"depth_mm": 1.24})
    records.add_finding(job, MW, "sound", hostile, indication=mark.id, note=hostile)
    (hit,) = add_hits(records, job, np.zeros((1, 4096)), ["fibre"]).ids
    records.add_indication(job, "acoustic", "fibre", hit, hit)
    html = cracktone("report", "--db", records.path).stdout
    report = Report(html)
    assert report.headlines == ["Microwave: 1 indication", "Acoustic emission: 1 indication"]
    for words in (hostile, "about 1.2 mm deep", "Corrected to sound", "Simulated board", "probe 7", "40 dB"):
        assert words in report.text
    assert report.tags.count("figcaption") == 2
    assert not {"script", "img", "link"} & set(report.tags)
    assert not {"src", "href", "onerror"} & report.attributes
    assert not re.search(r'="[^"]*\b(nan|inf)\b', html)


def test_every_indication_is_listed_and_those_written_about_are_pictured(records, job):
    for reading in add_labels(records, job, ["crack"] * (MAX_PICTURES + 5)).ids:
        last = records.add_indication(job, MW, "crack", reading, reading)
    records.update_indication(last.id, position="weld 9")
    report = Report(render(records, job))
    assert report.tags.count("figcaption") == MAX_PICTURES
    assert report.text.count("Not verified") == MAX_PICTURES + 5
    assert f"No. {last.number}: crack (shaded)" in report.text


def test_text_that_is_not_unicode_cannot_spoil_a_report(records):
    records.start_job("Kran \udcfc 4, Süd", "", "")
    assert "Kran ? 4, Süd" in cracktone("report", "--db", records.path).stdout
