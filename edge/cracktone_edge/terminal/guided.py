"""A guided job in a terminal. It has the same steps, limits and records as on the page."""

import math
import sys
import threading
from collections.abc import Callable, Iterator
from queue import SimpleQueue

from rich.console import Group, RenderableType
from rich.text import Text

from cracktone_bridge import clock
from cracktone_edge.display import Display, display_for
from cracktone_edge.errors import CracktoneError
from cracktone_edge.job.inspection import Inspection
from cracktone_edge.job.microwave import MicrowaveInspection
from cracktone_edge.job.station import Station
from cracktone_edge.records import RecordsError
from cracktone_edge.terminal.screen import LiveScreen, banner, frame_of, title, view_of
from cracktone_edge.terminal.text import gap_warning, summary, tell

Actions = dict[str, tuple[str, Callable[[], object]]]
"""For each key that may be typed before Enter: its description and its action."""

_IDLE_S = 0.03


def run(station: Station) -> None:
    """Guide the station's open job until it closes. Ctrl-C leaves it open, to be resumed here or on the page."""
    inspection = station.inspection
    assert inspection is not None
    display = display_for(inspection.watch)
    inspection.observers.append(display)
    typed = _typed_lines()
    refusal = ""
    try:
        with LiveScreen() as screen:
            while station.inspection:
                station.poll()
                actions = _actions(station, inspection)
                line = next(typed)
                if line in actions and station.inspection:
                    screen.show(Text("Working..."), math.inf)
                    refusal = _attempt(station, actions[line][1])
                elif not inspection.running:
                    clock.sleep(_IDLE_S)
                if screen.is_due:
                    screen.show(_frame(inspection, display, _actions(station, inspection), refusal))
    except KeyboardInterrupt:
        inspection.pause()
        tell("The job is still open: run the same command again to continue it.")
        raise
    if station.problem:
        raise CracktoneError(station.problem)
    if inspection.outcome:
        tell(f"{'Passed' if inspection.outcome.passed else 'FAILED'}: {inspection.outcome.summary}")
    tell(summary(station.records, inspection.job.id, inspection.kind))


def _attempt(station: Station, action: Callable[[], object]) -> str:
    """Do the action. Return why it was refused, or ""."""
    try:
        with station.acting():
            action()
    except RecordsError:
        raise
    except CracktoneError as error:
        return str(error)
    return ""


def _actions(station: Station, inspection: Inspection) -> Actions:
    if inspection.step:
        actions: Actions = {"": (inspection.step.button.lower(), inspection.measure)}
        if inspection.step.sketch == "pencil" and inspection.board.bench:
            actions["b"] = ("break a simulated lead", inspection.board.bench.break_pencil)
        if inspection.can_leave_checks:
            actions["l"] = ("leave this check", inspection.leave_checks)
        return actions | {"abandon": ("close the job with no check", station.close_unchecked)}
    actions = {"": ("pause", inspection.pause) if inspection.running else ("start", inspection.run)}
    if isinstance(inspection, MicrowaveInspection):
        actions |= {"p": ("end this pass", inspection.finish_pass), "z": ("re-zero on the block", inspection.rezero)}
    return actions | {"r": ("recheck", inspection.recheck), "c": ("close the job", inspection.close)}


def _frame(inspection: Inspection, display: Display, actions: Actions, refusal: str) -> RenderableType:
    records, job, step = inspection.records, inspection.job, inspection.step
    parts: list[RenderableType] = []
    if outcome := inspection.outcome:
        words = outcome.summary if outcome.passed else f"FAILED: {outcome.summary} {outcome.advice}"
        parts.append(Text(words, "green" if outcome.passed else "bold red"))
    if step:
        place = f"{inspection.phase}, step {len(inspection.passed_steps) + 1} of {len(inspection.steps)}: {step.title}"
        parts.append(Text(place, "bold"))
        parts += map(Text, (step.instruction, f"Passes if {step.limit}", inspection.progress))
    elif inspection.running:
        parts.append(view_of(display, inspection.counts, records, job.id, inspection.link_error))
    elif isinstance(inspection, MicrowaveInspection):
        turn = "" if inspection.pass_number % 2 else ", with the probe turned by 90 degrees"
        parts.append(banner(f"NOT SCANNING: ready for pass {inspection.pass_number}{turn}"))
    else:
        parts.append(banner("NOT LISTENING"))
    gaps = records.gaps(job.id, latest=1)
    due = "A recheck is due." if not step and inspection.recheck_in_s <= 0 else ""
    warnings = (refusal, inspection.state.get("notice", ""), inspection.drift, gap_warning(gaps) if gaps else "", due)
    keys = "\n".join(f"{f'{key}, ' if key else ''}Enter: {words}" for key, (words, _) in actions.items())
    return frame_of(f"{job.asset}. {title(inspection.board, inspection.model)}", Group(*parts), warnings, keys)


def _typed_lines() -> Iterator[str | None]:
    """Yield each line as it is typed, and None while there is none. The end of the input acts as Ctrl-C."""
    lines: SimpleQueue[str | None] = SimpleQueue()

    def read() -> None:
        # Unbuffered, as a thread that waits inside `sys.stdin` would hold its lock when the program ends.
        with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as keyboard:
            for line in keyboard:
                lines.put(line.decode(errors="replace").strip().lower())
        lines.put(None)

    threading.Thread(target=read, daemon=True).start()
    while True:
        if lines.empty():
            yield None
        elif (line := lines.get()) is not None:
            yield line
        else:
            raise KeyboardInterrupt
