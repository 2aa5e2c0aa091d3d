"""The two-tone reader, live."""

import numpy as np

from cracktone_bridge import clock
from cracktone_bridge.board import Board
from cracktone_bridge.link import Event
from cracktone_bridge.readings import Reading
from cracktone_edge.calibration.gate import microwave_model, open_gate
from cracktone_edge.live.drift import LevelDrift
from cracktone_edge.live.loop import BATCH_S, LINK_LOST, Loop
from cracktone_edge.model import Model, overruled
from cracktone_edge.records import Records
from cracktone_edge.records.readings import RunSettings

RATE_HZ = 100.0
STALE_S = 0.4
"""A verdict older than this is not shown, and a longer wait between readings is recorded as a gap."""


class Scanner(Loop):
    """Takes `rate_hz` readings a second (None for no limit), judges them, and stores them in `records` under `job_id`.

    Raises `NotCalibrated`, now or after a reconnection, if the model has not passed verification on this board.
    """

    def __init__(
        self,
        board: Board,
        model: Model,
        records: Records,
        job_id: str,
        sensor: str = "",
        rate_hz: float | None = RATE_HZ,
    ) -> None:
        self._microwave = microwave_model(board, model)
        super().__init__(board, model, records, job_id, sensor, LevelDrift(self._microwave))
        self._period_s = 0.0 if rate_hz is None else 1 / rate_hz
        self._due_s = 0.0
        self._interruption = ""
        self._pending: list[tuple[float, Reading]] = []
        self.refresh()

    def refresh(self) -> None:
        """Start using a new calibration or re-zero."""
        self._gate_is_stale = True
        self._renew_gate()
        self._drift.reset()

    def _renew_gate(self) -> None:
        if self._gate_is_stale:
            self._gate = open_gate(self.board, self.model)
            self._calibration, self._gate_is_stale = self._gate.document, False

    def _take(self, most: int | None) -> None:
        until_s = clock.now_s() + BATCH_S
        try:
            taken = 0
            while taken != most and max(self._due_s, clock.now_s()) < until_s:
                self._take_one()
                taken += 1
            if not taken:
                clock.sleep(BATCH_S)
        finally:
            self._store_pending()

    def _take_one(self) -> None:
        self._renew_gate()
        now_s = clock.now_s()
        if now_s < self._due_s:
            clock.sleep(self._due_s - now_s)
        self._due_s = max(self._due_s + self._period_s, now_s + self._period_s / 2)
        reading = self.board.levels(self._microwave.tones_hz)
        now_s = clock.now_s()
        if self._answered_s is not None and now_s - self._answered_s > STALE_S + self._period_s:
            self._interruption = self._interruption or "the readings were held up"
        if self._interruption or self._open_gap:  # the probe may have moved meanwhile
            self._store_pending()
            if self._answered_s is not None:
                self._begin_gap(self._interruption)
            self._end_gap()
            self._interruption = ""
            self._renew_gate()
        self._answered_s = now_s
        self._pending.append((now_s, reading))

    def _store_pending(self) -> None:
        if not self._pending:
            return
        times_s, taken = zip(*self._pending, strict=True)
        self._pending = []
        levels_db = self._gate.correct(np.array([reading.levels_db for reading in taken]))
        verdicts = overruled(self.model.judge(levels_db), np.array([reading.problem for reading in taken]))
        raw_db = np.array([reading.raw_db for reading in taken])
        settings = RunSettings(sound_class=self._microwave.sound_class)
        self._store(np.array(times_s), raw_db, verdicts, settings, levels_db=levels_db, calibration=self._calibration)

    def _switch_off(self) -> None:
        self.board.rf_off()

    def _on_link_event(self, event: Event) -> None:
        self._gate_is_stale = True
        self._interruption = "the board restarted" if event.kind == "rebooted" else self._interruption or LINK_LOST
