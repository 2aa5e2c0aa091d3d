"""The microwave front end: tune the source, read the detector, and keep the RF off when it is not needed."""

from .lmx2595 import Lmx2595
from .protocol import HIGH_RAIL, LOW_RAIL, NOT_DARK, UNLOCKED, Refused

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from .interfaces import Hardware, Settings

    Locate = Callable[[], list[int]]

_IDLE_US = 400_000
_KEEP_ON_INTERVAL_US = 100_000
_DARK_INTERVAL_US = 1_000_000
_TUNE_ATTEMPTS = 3
_FULL_SCALE = 0xFFFF
_MAX_DARK_MV = 200


class Reflectometer:
    def __init__(self, hardware: "Hardware", settings: "Settings") -> None:
        self._time = hardware.time
        self._settings = settings
        self.source = Lmx2595(
            hardware.spi(settings),
            hardware.output(settings["select_pin"], 1),
            hardware.source_enable(settings["enable_pin"]),
            hardware.input(settings["lock_pin"], False),
            hardware.time,
            settings["registers"],
            settings["reference_khz"],
        )
        self._adc = hardware.adc(settings["detector_pin"])
        self._strobe = hardware.strobe(settings["strobe_pin"])
        reference_mv = settings["adc_reference_mv"]
        self._full_scale_mdb = reference_mv * 1_000_000 // settings["detector_uv_per_db"]
        self._low_rail = settings["low_rail_mv"] * _FULL_SCALE // reference_mv
        self._high_rail = settings["high_rail_mv"] * _FULL_SCALE // reference_mv
        self._max_dark = _MAX_DARK_MV * _FULL_SCALE // reference_mv
        self._dark = 0
        self._measured_at = (0, 0)
        self._dark_at_us = self._used_at_us = 0

    def describe(self) -> "Settings":
        return {"min_khz": self._settings["min_khz"], "max_khz": self._settings["max_khz"]}

    def check_tones(self, tones_khz: "Sequence[int]") -> None:
        if not tones_khz or min(tones_khz) < self._settings["min_khz"] or max(tones_khz) > self._settings["max_khz"]:
            raise Refused("a reading needs at least one tone, and all within the board's band")

    def read(
        self, tones_khz: "Sequence[int]", locate: "Locate | None" = None, places: "list[tuple[int, int]] | None" = None
    ) -> "tuple[list[int], bytearray]":
        """Each tone's level in thousandths of a dB, and its flags.

        `locate` gives x and y in counts. The middle of each tone's measurement is added to `places`, in half counts.
        """
        self.check_tones(tones_khz)
        self._strobe.value(1)
        levels_mdb, flags = [], bytearray()
        may_restart = True
        for tone_khz in tones_khz:
            source_khz = tone_khz // self._settings["multiplier"]
            level_mdb, flag = self._read_tone(source_khz, locate)
            if flag & UNLOCKED and may_restart:
                may_restart = False
                self.source.power_down()
                level_mdb, flag = self._read_tone(source_khz, locate)
            if places is not None:
                places.append(self._measured_at)
            levels_mdb.append(level_mdb)
            flags.append(flag)
        self._strobe.value(0)
        self._used_at_us = self._time.ticks_us()
        if any(flag & UNLOCKED for flag in flags):
            self.off()
        return levels_mdb, flags

    def keep_on(self, tone_khz: int) -> None:
        """Have the source ready between readings, since starting it takes as long as several of them."""
        if not self.source.on:
            self._power_up(tone_khz // self._settings["multiplier"])
        elif self._age_us(self._used_at_us) < _KEEP_ON_INTERVAL_US:
            return
        self.source.keep_enabled()
        self._used_at_us = self._time.ticks_us()

    def off(self) -> None:
        if self.source.on:
            self.source.power_down()

    def off_if_idle(self) -> None:
        if self.source.on and self._age_us(self._used_at_us) > _IDLE_US:
            self.source.power_down()

    def _power_up(self, khz: int) -> None:
        self.source.power_up(khz)
        self._read_dark()

    def _read_tone(self, khz: int, locate: "Locate | None") -> "tuple[int, int]":
        if not self.source.on:
            self._power_up(khz)
        elif not 0 <= self._age_us(self._dark_at_us) <= _DARK_INTERVAL_US:  # A scan may rest until the ticks wrap.
            self._read_dark()
        for _ in range(_TUNE_ATTEMPTS):
            if self.source.tune(khz):
                mean = self._settled_mean(locate)
                if self.source.locked():
                    return self._level(mean)
        if locate:
            self._note_place(locate(), locate())
        return 0, UNLOCKED

    def _level(self, mean: int) -> "tuple[int, int]":
        above_dark = mean - self._dark
        flag = LOW_RAIL if above_dark < self._low_rail else HIGH_RAIL if mean > self._high_rail else 0
        if self._dark > self._max_dark:
            flag |= NOT_DARK
        return above_dark * self._full_scale_mdb // _FULL_SCALE + 1000 * self._settings["floor_db"], flag

    def _read_dark(self) -> None:
        self.source.mute()
        self._dark = self._settled_mean()
        self._dark_at_us = self._time.ticks_us()

    def _settled_mean(self, locate: "Locate | None" = None) -> int:
        self._time.sleep_us(self._settings["settle_us"])
        read, count = self._adc.read_u16, self._settings["averages"]
        before = locate() if locate else []
        total = 0
        for _ in range(count):
            total += read()
        if locate:
            self._note_place(before, locate())
        return int(total // count)

    def _note_place(self, before: "list[int]", after: "list[int]") -> None:
        self._measured_at = before[0] + after[0], before[1] + after[1]

    def _age_us(self, ticks_us: int) -> int:
        return self._time.ticks_diff(self._time.ticks_us(), ticks_us)
