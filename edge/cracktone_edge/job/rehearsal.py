"""A simulated board's bench, moved as a careful technician would, or wrongly on purpose."""

from collections.abc import Callable, Mapping
from operator import methodcaller

from cracktone_bridge.bench import Bench
from cracktone_bridge.sim.plate_waves import NOISE_V
from cracktone_edge.errors import InputError

Scene = Callable[[Bench], object]

AS_ASKED = "as the page asks"
_UNPLUGGED_S = 3.0
_UNPLUG = {"Unplug briefly": methodcaller("unplug", _UNPLUGGED_S)}


def probe_at(**pose_mm: float) -> Scene:
    return methodcaller("place", **pose_mm)


def emitting(rate_hz: float, source: str | None = None, noise_v: float = NOISE_V) -> Scene:
    def scene(bench: Bench) -> None:
        bench.set_noise(noise_v)
        bench.emit(rate_hz, source)

    return scene


ROAMING: Scene = methodcaller("roam")
QUIET = emitting(0)
ACTIVE = emitting(5)

SCENES: Mapping[str, Mapping[str, Scene]] = {
    "microwave": {
        "on sound metal": probe_at(),
        "on a 1 mm notch": probe_at(depth_mm=1.0),
        "on a 2 mm notch": probe_at(depth_mm=2.0),
        "on painted metal": probe_at(paint_mm=0.25),
        "pressed too close": probe_at(standoff_mm=0.2),
        "lifted away": probe_at(standoff_mm=3.0),
    },
    "acoustic": {"quiet": QUIET, "fretting fast": emitting(40, "fretting"), "noisy": emitting(0, noise_v=0.04)},
}
CONTROLS: Mapping[str, Mapping[str, Scene]] = {
    "microwave": {
        "Wear the probe": methodcaller("shift_probe", 100e6),
        "Mend the probe": methodcaller("shift_probe", 0),
        "Warm the unit up": methodcaller("warm", 1),
        **_UNPLUG,
    },
    "acoustic": {
        "Break a lead": methodcaller("break_pencil"),
        "Break a lead badly": methodcaller("break_pencil", loss_db=9.0),
        **_UNPLUG,
    },
}


class Rehearsal:
    def __init__(self, bench: Bench, kind: str) -> None:
        self.scenes = SCENES[kind]
        self.controls = CONTROLS[kind]
        self.chosen = AS_ASKED
        self._bench = bench
        self._asked: Scene | None = None

    def ask_for(self, scene: Scene) -> None:
        self._asked = scene
        self.scenes.get(self.chosen, scene)(self._bench)

    def operate(self, name: str) -> None:
        """Use one of the `controls`, or choose one of the `scenes`, or `AS_ASKED`."""
        if name in self.controls:
            self.controls[name](self._bench)
        elif name in self.scenes or name == AS_ASKED:
            self.chosen = name
            if self._asked:
                self.ask_for(self._asked)
        else:
            raise InputError(f'the simulated bench has no "{name}"')
