import pytest

from cracktone_bridge import open_board
from cracktone_bridge.config import config_with_wheels, load_config, read_tics_pro
from cracktone_bridge.errors import BoardError, SettingError
from cracktone_bridge.sim.simulator import Simulator
from tests.support import cracktone


def written(tmp_path, text):
    (path := tmp_path / "board.toml").write_text(text)
    return path


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "must hold a"),
        ("[microwave", "Expected"),
        ("[radar]", "must hold a"),
        ("[microwave]\nlock = 3", "no setting lock"),
        ("[microwave]\nreference_khz = 1e5", "whole number"),
        ("[microwave]\nreference_khz = 100", "from 5000"),
        ("[microwave]\nreference_khz = 400_000", "phase detector"),
        ("[microwave]\nlock_pin = 17", "both use GPIO 17"),
        ("[microwave]\nlock_pin = 25", "header"),
        ("[microwave]\nsck_pin = 5", "SPI bus 0"),
        ("[microwave]\nmax_khz = 24_000_000", "in order between"),
        ("[microwave]\n[acoustic]\nadc_bits = 14", "both use GPIO 12"),
        ("[acoustic]\nsample_rate_hz = 7_000_000", "jitter"),
        ("[microwave]\n[encoder]", 'strobe_pin and x_a_pin both use GPIO 28; .* set strobe_pin = "none"'),
        ("[microwave]\n[acoustic]\n[encoder]\nx_a_pin = 3", "first_data_pin and x_a_pin both use GPIO 3"),
        ("[microwave]\n[encoder]\nx_a_pin = 3\nx_b_pin = 3", "x_a_pin and x_b_pin both use GPIO 3"),
        ("[microwave]\n[encoder]\nx_a_pin = 0\nx_b_pin = 1\ny_a_pin = 2", "both y_a_pin and y_b_pin"),
        ("[acoustic]\n[encoder]", r"needs a \[microwave\]"),
        ("[microwave]\n[encoder]\nx_a_pin = 'none'", "x_a_pin must be a whole number"),
        ("[microwave]\nlock_pin = 'none'", "lock_pin must be a whole number"),
        ("[microwave]\nstrobe_pin = 'off'", 'whole number, or "none"'),
        ("[microwave]\nred_pin = 'none'", "needs both LEDs"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, text, cause):
    with pytest.raises(SettingError, match=f"board.toml: .*{cause}"):
        load_config(written(tmp_path, text))


@pytest.mark.parametrize(("text", "cause"), [("R0\t0x00241C", "R1 is missing"), ("\nR1\t0x020808", "line 2")])
def test_a_bad_register_export_is_named(tmp_path, text, cause):
    with pytest.raises(SettingError, match=cause):
        read_tics_pro(written(tmp_path, text))


def test_the_printed_configuration_is_the_default(tmp_path):
    assert load_config(written(tmp_path, cracktone("board", "flash", "--show-config").stdout)) == load_config()


def test_the_manuals_wiring_for_wheels_fits_beside_both_front_ends(tmp_path):
    one = '[acoustic]\n[microwave]\nstrobe_pin = "none"\nbuzzer_pin = "None"\n'
    assert load_config(written(tmp_path, one + "[encoder]")) == config_with_wheels(1)
    two = one + 'button_pin = "none"\ngreen_pin = "none"\nred_pin = "none"\n[encoder]\ny_a_pin = 21\ny_b_pin = 22'
    assert load_config(written(tmp_path, two)) == config_with_wheels(2)
    assert config_with_wheels(2)["encoder"]["wheels"] == [[28, 27], [21, 22]]
    assert "encoder" not in load_config()


def test_a_board_may_have_one_front_end(tmp_path):
    config = load_config(written(tmp_path, '[acoustic]\npreamp_gain_db = 60\nsensor = "B1025"'))
    with Simulator(config=config) as simulator, open_board(simulator.port) as board:
        assert (board.info.acoustic.preamp_gain_db, board.info.acoustic.sensor) == (60, "B1025")
        with pytest.raises(BoardError, match="no microwave front end"):
            board.levels([15e9])
    config = load_config(written(tmp_path, "[microwave]\nlock_pin = 3"))
    with Simulator(config=config) as simulator, open_board(simulator.port) as board:
        assert not board.levels([15e9]).problem
        with pytest.raises(BoardError, match="no acoustic front end"):
            board.noise()
