"""One board, one records file and the job that is open on them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Self

from cracktone_bridge import open_board
from cracktone_bridge.board import Board
from cracktone_bridge.errors import BoardError
from cracktone_edge import store
from cracktone_edge.acoustic.model import AcousticModel
from cracktone_edge.errors import CracktoneError, InputError
from cracktone_edge.job.acoustic import AcousticInspection
from cracktone_edge.job.inspection import CLOSING, Inspection, disown
from cracktone_edge.job.limits import Limits
from cracktone_edge.job.microwave import MicrowaveInspection
from cracktone_edge.microwave.model import MicrowaveModel
from cracktone_edge.model import KINDS, Model, load_model
from cracktone_edge.records import Job, Records, RecordsError

_PATIENCE_S = 1.0


class Station:
    """Takes up the job that was left open, if there is one. One thread only.

    Without a `port`, the one attached board is looked for when a job needs it.
    """

    def __init__(
        self, records: Records, port: str | None = None, model: str | Path | None = None, sensor: str = ""
    ) -> None:
        self.records = records
        self.inspection: Inspection | None = None
        self.stopped: Job | None = records.open_job()
        """An open job that cannot go on, for the reason in `problem`."""
        self.problem = ""
        self.closed: Job | None = None
        """The last job to be closed, until another starts."""
        self._port, self._sensor = port, sensor
        self._given_models = {} if model is None else {load_model(store.locate(model)).kind: model}
        self.board = open_board(port, patience_s=_PATIENCE_S) if port else None
        if self.stopped:
            with suppress(CracktoneError):  # shown as the problem
                self.resume()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop("the program has ended")
        if self.board:
            self.board.close()

    @property
    def instruments(self) -> list[str]:
        return [kind for kind in KINDS if not (self._port and self.board) or getattr(self.board.info, kind)]

    def start_job(
        self, kind: str, asset: str, place: str, operator: str, limits: Limits | None = None, sensor: str = ""
    ) -> Inspection:
        self._demand_no_job()
        if kind not in KINDS:
            raise InputError(f'there is no instrument "{kind}"; choose from {", ".join(KINDS)}')
        for name, text in (("asset", asset), ("place", place), ("operator", operator)):
            if not text.strip():
                raise InputError(f"give the job's {name}")
        board, model = self._equipment(kind)
        details = {"kind": kind, "sensor": sensor.strip() or self._sensor, "limits": asdict(limits or Limits())}
        self.stopped = self.records.start_job(asset.strip(), place.strip(), operator.strip(), details=details)
        self.closed = None
        with self._stopping_on(CracktoneError):
            return self._begin(board, model, self.stopped)

    def resume(self) -> None:
        """Go on with the stopped job."""
        if self.stopped:
            with self._stopping_on(CracktoneError):
                job = self.records.job(self.stopped.id)
                self._begin(*self._equipment(job.details["kind"]), job)

    def poll(self) -> bool:
        """As `Inspection.poll`, but a failure, such as a full disk, stops the job with its message."""
        if self.inspection is None:
            return False
        try:
            return self.inspection.poll()
        except CracktoneError as error:
            self.stop(str(error))
            return True

    @contextmanager
    def acting(self) -> Iterator[None]:
        """Around anything done to the job: notices when that closes it, and stops it if the records fail."""
        with self._stopping_on(RecordsError):
            yield
        if self.inspection and self.inspection.job.closed_at:
            self.closed, self.inspection = self.inspection.job, None

    def stop(self, problem: str) -> None:
        if self.inspection:
            self.stopped = self.inspection.job
            for last_act in (self.inspection.stop_board, self.inspection.watch.pause):
                with suppress(CracktoneError):
                    last_act()
        self.inspection, self.problem = None, problem if self.stopped else ""

    def close_unchecked(self) -> None:
        """Close the job with no closing check, which needs no board. What it recorded since its last one is suspect."""
        job = self.inspection.job if self.inspection else self.stopped
        if job is None:
            raise InputError("no job is open")
        if self.inspection:
            self.inspection.pause()
        disown(self.records, job, CLOSING, "Not done: the job was closed without it.")
        self.closed = self.records.close_job(job.id)
        self.inspection, self.stopped, self.problem = None, None, ""

    def install_model(self, model: str | Path) -> store.Installed:
        self._demand_no_job()
        return self._activated(store.install(model, now=self.records.now()))

    def roll_back_model(self, kind: str) -> store.Installed:
        self._demand_no_job()
        return self._activated(store.rollback(kind))

    def _activated(self, installed: store.Installed) -> store.Installed:
        self._given_models.pop(installed.kind, None)
        return installed

    def _demand_no_job(self) -> None:
        if self.inspection or self.stopped:
            raise InputError("close the open job first")

    @contextmanager
    def _stopping_on(self, failure: type[CracktoneError]) -> Iterator[None]:
        try:
            yield
        except failure as error:
            self.stop(str(error))
            raise

    def _equipment(self, kind: str) -> tuple[Board, Model]:
        if self.board and not self.board.info.simulated:  # another unit may have been plugged in since
            with suppress(BoardError):
                self.board.close()
            self.board = None
        self.board = self.board or open_board(self._port, patience_s=_PATIENCE_S)
        if getattr(self.board.info, kind) is None:
            raise InputError(f"{self.board.port}: this board has no {kind} front end")
        model = store.choose(kind, self._given_models.get(kind), simulated=self.board.info.simulated)
        if isinstance(model, MicrowaveModel) and model.sound_class is None:
            raise InputError(f"the model {model.id} has no class for sound metal, so it cannot look for cracks")
        return self.board, model

    def _begin(self, board: Board, model: Model, job: Job) -> Inspection:
        inspection: Inspection
        if isinstance(model, MicrowaveModel):
            inspection = MicrowaveInspection(board, model, self.records, job)
        else:
            assert isinstance(model, AcousticModel)
            inspection = AcousticInspection(board, model, self.records, job)
        inspection.begin()
        self.inspection, self.stopped, self.problem = inspection, None, ""
        return inspection
