"""A view that redraws itself, and that takes a verdict away if the program is held up."""

from typing import Self

from rich.console import RenderableType
from rich.live import Live

from cracktone_bridge import clock
from cracktone_edge.live.scanner import STALE_S
from cracktone_edge.terminal.views import banner

_FRAMES_A_SECOND = 15


class LiveScreen:
    def __init__(self) -> None:
        self._frame: RenderableType = ""
        self._made_s = self._fresh_for_s = 0.0
        self._live = Live(get_renderable=self.current, refresh_per_second=_FRAMES_A_SECOND, screen=True)

    def __enter__(self) -> Self:
        self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    @property
    def is_due(self) -> bool:
        return clock.now_s() - self._made_s > 0.5 / _FRAMES_A_SECOND

    def show(self, frame: RenderableType, fresh_for_s: float = STALE_S) -> None:
        self._frame, self._made_s, self._fresh_for_s = frame, clock.now_s(), fresh_for_s

    def current(self) -> RenderableType:
        """Called from the drawing thread."""
        return self._frame if clock.now_s() - self._made_s < self._fresh_for_s else banner("NO READING")
