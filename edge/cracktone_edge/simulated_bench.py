"""Plays the technician on a simulated board: it observes a job, and does to the probe or plate what each step asks."""

from collections.abc import Callable
from contextlib import suppress
from operator import methodcaller

from cracktone_bridge.bench import Bench
from cracktone_bridge.errors import LinkLost
from cracktone_bridge.sim.plate_waves import NOISE_V, SOURCES
from cracktone_edge.errors import InputError
from cracktone_edge.job.inspection import Inspection, Observer, ProbePosition

Move = Callable[[Bench], object]
AS_ASKED = "as the page asks"


def _emitting(rate_hz: float, source: str | None = None, noise_v: float = NOISE_V) -> Move:
    def move(bench: Bench) -> None:
        bench.set_noise(noise_v)
        bench.emit(rate_hz, source)

    return move


_SCENES: dict[str, dict[str, Move]] = {
    "microwave": {
        "on sound metal": methodcaller("place"),
        "on a 1 mm notch": methodcaller("place", depth_mm=1.0),
        "on a 2 mm notch": methodcaller("place", depth_mm=2.0),
        "on painted metal": methodcaller("place", paint_mm=0.25),
        "pressed too close": methodcaller("place", standoff_mm=0.2),
        "lifted away": methodcaller("place", standoff_mm=3.0),
    },
    "acoustic": {"quiet": _emitting(0), "fretting fast": _emitting(40, "fretting"), "noisy": _emitting(0, None, 0.04)},
}
_CONTROLS: dict[str, dict[str, Move]] = {
    "microwave": {
        "Wear the probe": methodcaller("shift_probe", 100e6),
        "Mend the probe": methodcaller("shift_probe", 0),
        "Warm the unit up": methodcaller("warm", 1),
    },
    "acoustic": {"Break a lead": methodcaller("break_pencil"), "Break a lead badly": methodcaller("break_pencil", 9.0)},
}


class SimulatedBench(Observer):
    """A user may choose one of the `scenes` instead of what the job asks, to see a check fail."""

    def __init__(self, bench: Bench, job: Inspection) -> None:
        self._bench, self._job = bench, job
        self.scenes = _SCENES[job.kind]
        self.controls = _CONTROLS[job.kind] | {"Unplug briefly": methodcaller("unplug", 3.0)}
        self.chosen = AS_ASKED
        self._asked: Move | None = None
        self._ready_to_poll = False

    def operate(self, name: str) -> None:
        """Use one of the `controls`, or choose one of the `scenes` or `AS_ASKED`. Other names raise `InputError`."""
        if name in self.controls:
            self.controls[name](self._bench)
        elif name in self.scenes or name == AS_ASKED:
            self.chosen = name
            if self._asked:
                self._arrange(self._asked)
        else:
            raise InputError(f'the simulated bench has no "{name}"')

    def before_poll(self) -> None:
        if not self._ready_to_poll or self._job.link_error:
            with suppress(LinkLost):  # the job's own read reports it
                self._arrange(self._move_for_step())
                self._ready_to_poll = True

    def before_measurement(self, position: ProbePosition | None) -> None:
        self._ready_to_poll = False
        self._arrange(methodcaller("place", *position) if position else self._move_for_step())

    def on_pause(self) -> None:
        self._ready_to_poll = False

    def _move_for_step(self) -> Move:
        if step := self._job.step:
            return _emitting(10, step.source) if step.source in SOURCES else _emitting(0)
        return methodcaller("roam") if self._job.kind == "microwave" else _emitting(5)

    def _arrange(self, asked: Move) -> None:
        self._asked = asked
        self.scenes.get(self.chosen, asked)(self._bench)
