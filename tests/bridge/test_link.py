import errno
import os
import time
from types import SimpleNamespace

import pytest
import serial

from cracktone_bridge import open_board, ports
from cracktone_bridge.errors import BoardError, LinkLost
from cracktone_bridge.firmware import protocol
from cracktone_bridge.sim.simulator import Simulator
from tests.bridge.faults import KINDS, RESTARTS, campaign
from tests.bridge.rigs import HANG_S, eventually
from tests.support import cracktone, real_micropython


@pytest.fixture
def simulator():
    with Simulator() as simulator:
        yield simulator


def test_a_short_fault_campaign(real_time):
    real_micropython()
    outcome = campaign(faults=1500, seed=1, restart_share=0.04)
    assert set(outcome.faults) >= set(KINDS) - set(RESTARTS)
    assert set(outcome.faults) & set(RESTARTS)
    assert outcome.readings >= 40
    assert outcome.hits >= 40


def test_a_long_request_is_not_sent_again_before_a_pico_could_have_read_it(simulator, monkeypatch):
    sent_at, write = [], serial.Serial.write

    def lose_the_first(port, data):
        sent_at.append(time.monotonic())
        return write(port, data) if len(sent_at) > 1 else len(data)

    with open_board(simulator.port) as board:
        monkeypatch.setattr(serial.Serial, "write", lose_the_first)
        board.store("long", bytes(2000))
        assert board.load("long") == bytes(2000)
    assert sent_at[1] - sent_at[0] > 2000 * 0.0005


def test_an_unplugged_board_is_found_again_with_its_settings(simulator):
    events = []
    with open_board(simulator.port, on_event=events.append) as board:
        board.arm(5e6, 512, threshold_v=0.01)
        board.store("kept", b"whole")
        simulator.unplug()
        board.patience_s = 0.2
        with pytest.raises(LinkLost, match="no such port"):
            board.hits()
        simulator.replug()
        board.patience_s = 30
        assert board.hits().interrupted == "the board restarted"
        assert eventually(board.hits).waveforms_v.shape[1] == 512
        assert board.load("kept") == b"whole"
    assert [event.kind for event in events][-3:] == ["lost", "reconnected", "rebooted"]


@pytest.mark.parametrize("left_behind", [b"\x03", b"\x03half a line", b"\x7e\xc7\x9e\x10half a frame", b"AT\r"])
def test_a_board_is_reached_whatever_the_last_program_left(simulator, left_behind, real_time, monkeypatch):
    monkeypatch.setattr("cracktone_bridge.board._FIRST_ANSWER_S", HANG_S)
    with serial.Serial(simulator.port) as port:
        port.write(left_behind)
    with open_board(simulator.port, patience_s=HANG_S) as board:
        assert board.echo(b"here") == b"here"


def test_another_board_on_the_port_is_not_taken_for_the_first(simulator, tmp_path):
    (port := tmp_path / "port").symlink_to(simulator.port)
    with Simulator(unit=3) as other, open_board(str(port)) as board:
        simulator.unplug()
        port.unlink()
        port.symlink_to(other.port)
        for _ in range(2):
            with pytest.raises(BoardError, match="SIM-IDEAL was replaced by SIM-UNIT-3"):
                board.levels([15e9])


def test_a_protocol_mismatch_names_its_remedy(simulator, monkeypatch):
    monkeypatch.setattr("cracktone_bridge.link.protocol", SimpleNamespace(**vars(protocol) | {"LEVEL": 3}))
    with pytest.raises(BoardError, match=r"protocol 2, and this program 3; run `cracktone board flash`"):
        open_board(simulator.port)


def test_a_busy_port_names_its_remedy(simulator):
    with open_board(simulator.port), pytest.raises(BoardError, match="in use; stop the other program"):
        open_board(simulator.port)


def test_a_missing_permission_names_its_remedy(monkeypatch, tmp_path):
    def forbidden(*_):
        raise PermissionError(errno.EACCES, "Permission denied")

    with monkeypatch.context() as patch, pytest.raises(BoardError, match="usermod -aG dialout"):
        patch.setattr(os, "open", forbidden)
        open_board(str(tmp_path / "ttyACM0"))


def test_a_silent_port_is_given_up(real_time, monkeypatch):
    monkeypatch.setattr("cracktone_bridge.board._FIRST_ANSWER_S", 0.3)
    with pytest.raises(BoardError, match="loop://: no cracktone firmware answers"):
        open_board("loop://")


@pytest.fixture
def usb(monkeypatch):
    attached = []

    def plug(device, serial_number, vid=0x2E8A):
        attached.append(SimpleNamespace(device=device, serial_number=serial_number, vid=vid, pid=5))

    monkeypatch.setattr(ports.list_ports, "comports", lambda: attached)
    return SimpleNamespace(plug=plug, clear=attached.clear)


def test_the_port_may_be_left_out_with_one_board(usb, simulator, tmp_path):
    usb.plug(str(tmp_path / "modem"), "m", vid=0x1234)
    assert "no board is attached" in cracktone("board", "info", succeeds=False).stderr
    usb.plug(simulator.port, "e661")
    assert "SIM-IDEAL" in cracktone("board", "info").stdout
    assert cracktone("board", "list").stdout.split() == [simulator.port, "e661"]
    usb.plug(str(tmp_path / "second"), "e662")
    assert "several boards" in cracktone("board", "selftest", succeeds=False).stderr


def test_a_board_that_comes_back_under_another_name_is_followed(usb, simulator, tmp_path):
    (first := tmp_path / "ttyACM0").symlink_to(simulator.port)
    usb.plug(str(first), "e661")
    with open_board() as board:
        simulator.unplug()
        first.unlink()
        usb.clear()
        simulator.replug()
        usb.plug(simulator.port, "e661")
        assert board.echo(b"found") == b"found"
