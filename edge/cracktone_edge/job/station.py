"""One board, one records file and the job that is open on them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Self

from cracktone_bridge import open_board
from cracktone_bridge.board import Board
from cracktone_bridge.errors import BoardError
from cracktone_edge import store
from cracktone_edge.errors import CracktoneError, InputError
from cracktone_edge.job.acoustic import AcousticInspection
from cracktone_edge.job.inspection import CLOSING, Inspection, Limits, invalidate, saved_state
from cracktone_edge.job.microwave import MicrowaveInspection
from cracktone_edge.microwave.model import MicrowaveModel
from cracktone_edge.model import KINDS, Model, load_model
from cracktone_edge.records import Job, Records, RecordsError
from cracktone_edge.simulated_bench import SimulatedBench

_PATIENCE_S = 1.0


class Station:
    """Starts jobs, and resumes the one that was left open. Use it from one thread, in a `with` block.

    Args:
        records: Where jobs and readings are stored.
        port: A device, a pyserial URL or "sim". By default, the one attached board is found when a job needs it.
        model: A model's folder, name or id, to use instead of the active model of its kind.
        sensor: The name of the probe or sensor, which is stored with each reading.
    """

    def __init__(
        self, records: Records, port: str | None = None, model: str | Path | None = None, sensor: str = ""
    ) -> None:
        self.records = records
        self.inspection: Inspection | None = None
        self.simulated_bench: SimulatedBench | None = None
        self.stopped: Job | None = records.open_job()  # an open job that cannot go on; `problem` says why
        self.problem = ""
        self.closed: Job | None = None  # the last job to be closed, until another starts
        self._port, self._sensor = port, sensor
        self._given_models: dict[str, str | Path] = {load_model(store.locate(model)).kind: model} if model else {}
        self.board = open_board(port, patience_s=_PATIENCE_S) if port else None
        if self.stopped:
            with suppress(CracktoneError):  # `resume` puts its message in `problem`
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
        """Start a "microwave" or "acoustic" job, and return it with its first step waiting.

        Raises:
            CracktoneError: A job is open, a name is empty, or no board or model suits this kind of job.
        """
        self._require_no_job()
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
        """Continue the stopped job, if there is one."""
        if self.stopped:
            with self._stopping_on(CracktoneError):
                job = self.records.job(self.stopped.id)
                self._begin(*self._equipment(saved_state(self.records, job)[0]["kind"]), job)

    def poll(self) -> bool:
        """Call `Inspection.poll`. A failure, such as a full disk, stops the job and sets `problem`."""
        with suppress(CracktoneError), self._stopping_on(CracktoneError):
            return self.inspection is not None and self.inspection.poll()
        return True

    @contextmanager
    def acting(self) -> Iterator[None]:
        """Wrap each action in this. It notices when the action closes the job, and stops the job if storing fails."""
        with self._stopping_on(RecordsError):
            yield
        if self.inspection and self.inspection.job.closed_at:
            self.closed, self.inspection = self.inspection.job, None

    def stop(self, problem: str) -> None:
        if self.inspection:
            self.stopped = self.inspection.job
            for clean_up in (self.inspection.stop_board, self.inspection.watch.pause):
                with suppress(CracktoneError):
                    clean_up()
        self.inspection, self.problem = None, problem if self.stopped else ""

    def close_unchecked(self) -> None:
        """Close the job without its closing check or a board. Readings since the last good check become suspect."""
        job = self.inspection.job if self.inspection else self.stopped
        if job is None:
            raise InputError("no job is open")
        if self.inspection:
            self.inspection.pause()
        invalidate(self.records, job, CLOSING, "Not done: the job was closed without it.")
        self.closed = self.records.close_job(job.id)
        self.inspection, self.stopped, self.problem = None, None, ""

    def install_model(self, model: str | Path) -> store.Installed:
        return self._activate(lambda: store.install(model, now=self.records.now()))

    def roll_back_model(self, kind: str) -> store.Installed:
        return self._activate(lambda: store.rollback(kind))

    def _activate(self, change: Callable[[], store.Installed]) -> store.Installed:
        self._require_no_job()
        installed = change()
        self._given_models.pop(installed.kind, None)
        return installed

    def _require_no_job(self) -> None:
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
            inspection = AcousticInspection(board, model, self.records, job)
        self.simulated_bench = SimulatedBench(board.bench, inspection) if board.bench else None
        if self.simulated_bench:
            inspection.observers.append(self.simulated_bench)
        inspection.begin()
        self.inspection, self.stopped, self.problem = inspection, None, ""
        return inspection
