"""`scan` and `listen` as scripts use them."""

import csv
import io
import resource
import signal
import subprocess
from contextlib import contextmanager

import pytest

from cracktone_bridge.errors import LinkLost
from cracktone_bridge.sim.simulator import Simulator
from cracktone_edge import load_model
from cracktone_edge.job.watching import ScanWatch
from cracktone_edge.live import Scanner
from cracktone_edge.records import Records
from cracktone_edge.terminal.text import write_csv
from tests.driven_clock import driven_command_line
from tests.edge.live.conftest import board, job, records, simulator
from tests.support import cracktone

__all__ = ["board", "job", "records", "simulator"]


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def stored(*arguments):
    return rows_of(cracktone("records", "export", *arguments).stdout)


def assert_stored(shown, kept):
    assert shown
    assert shown == [{name: row[name] for name in shown[0]} for row in kept[: len(shown)]]


@contextmanager
def running(*arguments, **options):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(driven_command_line(*arguments), text=True, **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize(("command", "count"), [("scan", 40), ("listen", 4)])
def test_a_count_gives_so_many_rows_and_records_are_on_by_default(command, count):
    result = cracktone(command, "--port", "sim", "--count", count, "--asset", "Crane 4")
    shown, kept = rows_of(result.stdout), stored()
    assert len(shown) == len(kept) == count
    assert_stored(shown, kept)
    assert {"label", "nearest"} <= shown[0].keys()
    assert "Crane 4" in cracktone("report").stdout


def test_a_count_of_none_gives_the_header_alone():
    assert len(cracktone("scan", "--port", "sim", "--count", 0).stdout.splitlines()) == 1


def test_a_scans_indications_and_a_listens_alarms_reach_the_report():
    cracktone("scan", "--port", "sim", "--count", 25)
    assert "Microwave: 1 indication" in cracktone("report").stdout
    result = cracktone("listen", "--port", "sim", "--count", 15, "--alarm", "fretting=1")
    assert "Alarm: fretting reached 1 hits a minute" in result.stderr
    assert "Acoustic emission: 1 indication" in cracktone("report").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["scan", "--model", "simulated-plate"], "for acoustic readings"),
        (["scan", "--guided"], "needs a terminal"),
        (["scan", "--rate", "nan"], "--rate"),
        (["listen", "--alarm", "ghost=3"], 'no source "ghost"'),
        (["listen", "--alarm", "fretting"], "such as fretting=60"),
        (["listen", "--threshold-v", 50], "outside the ADC"),
        (["listen", "--threshold-db", 90], "outside the ADC"),
        (["listen", "--hit-definition-us", 50], "from 200 to 1,000,000"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_no_job(records, arguments, cause):
    result = cracktone(*arguments, "--port", "sim", "--count", 1, "--db", records.path, succeeds=False)
    assert cause in result.stderr
    assert (result.stdout, records.jobs()) == ("", [])


def test_an_uncalibrated_unit_gives_no_row():
    with Simulator(unit=1) as unit:
        result = cracktone("scan", "--port", unit.port, "--count", 1, succeeds=False)
    assert "board calibrate" in result.stderr
    assert result.stdout == ""


def test_a_gap_is_told_and_is_in_the_next_row(board, simulator, records, job, capsys):
    class Restarting(io.StringIO):
        def flush(self):
            if self.getvalue().count("\n") == 2:
                simulator.reboot()

    model, stream = load_model("simulated-probe"), Restarting()
    write_csv(Scanner(board, model, records, job, rate_hz=5), ScanWatch(records, job, model), stream, 2)
    assert [row["gap_before"] for row in rows_of(stream.getvalue())] == ["", "the board restarted"]
    assert "Scan that stretch again" in capsys.readouterr().err


def test_a_script_is_not_kept_waiting_for_a_board_that_is_gone(board, simulator, records, job):
    model = load_model("simulated-probe")
    scanner = Scanner(board, model, records, job)
    simulator.unplug()
    board.patience_s = 0.1
    with pytest.raises(LinkLost):
        write_csv(scanner, ScanWatch(records, job, model), io.StringIO(), 5)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_what_was_shown_is_stored_however_it_ends(simulator, ending):
    with running("scan", "--port", simulator.port, "--rate", 5000) as process:
        text = "".join(process.stdout.readline() for _ in range(100))
        process.send_signal(ending)
        text += process.stdout.read()
        process.wait()
    assert_stored(rows_of(text[: text.rindex("\n")]), stored())
    with Records.open() as records:
        assert (records.jobs()[0].closed_at is None) == (process.returncode != 0) == (ending == signal.SIGKILL)


def test_a_count_that_is_cut_short_fails_and_says_what_was_stored(simulator):
    with running("listen", "--port", simulator.port, "--count", 10**9) as process:
        process.stdout.readline()
        process.terminate()
        _, messages = process.communicate()
    assert process.returncode == 1
    assert "stopped before --count 1000000000 was reached. Readings:" in messages
    assert "Aborted" not in messages


def test_a_full_disk_stops_it_with_a_message_and_nothing_unstored_was_shown(simulator):
    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000))

    with running("scan", "--port", simulator.port, "--count", 100_000, preexec_fn=fill_the_disk) as process:
        text, messages = process.communicate()
    assert process.returncode == 1
    assert "records.db: the disk is full" in messages.splitlines()[-1]
    assert "Traceback" not in messages
    assert_stored(rows_of(text), stored())
