"""May this model give verdicts on this board, and through what correction?"""

from dataclasses import dataclass, replace
from functools import cached_property

from numpy.typing import ArrayLike

from cracktone_bridge.board import Board
from cracktone_edge.arrays import Floats
from cracktone_edge.calibration import standalone, stored
from cracktone_edge.calibration.correction import Correction
from cracktone_edge.calibration.measuring import held_at, steady_levels_db
from cracktone_edge.calibration.steps import Placement, ReferenceBlock
from cracktone_edge.calibration.stored import Calibration, NotCalibrated
from cracktone_edge.calibration.zeroing import drift_db, not_rezeroed
from cracktone_edge.errors import CracktoneError, InputError
from cracktone_edge.microwave.model import MicrowaveModel
from cracktone_edge.model import Document, Model

IDEAL = "ideal"
_CURE = "run `cracktone board calibrate` with this model"


@dataclass(frozen=True)
class Gate:
    correction: Correction
    calibration: Calibration | None
    """None on an ideal simulated unit, which needs none."""

    def correct(self, raw_db: ArrayLike) -> Floats:
        return self.correction.apply(raw_db)

    @cached_property
    def id(self) -> str:
        return self.calibration.id if self.calibration else IDEAL

    @property
    def zero_db(self) -> float:
        return self.correction.zero_db

    @property
    def summary(self) -> str:
        if self.calibration is None:
            return "An ideal simulated unit, which needs no calibration."
        depths = ", ".join(f"{mm:g}" for mm in sorted({step.depth_mm for step in self.calibration.steps} - {0}))
        when = f" on {self.calibration.date[:10]}" if self.calibration.date else ""
        zero = f"; re-zeroed for {self.zero_db:+.2f} dB of drift" if round(self.zero_db, 2) else ""
        return f"Unit {self.calibration.serial}, calibrated{when} and verified on notches {depths} mm deep{zero}."

    @property
    def document(self) -> Document:
        parts = self.calibration.document if self.calibration else {"correction": self.correction.document}
        return {"format_version": stored.FORMAT_VERSION, "id": self.id, "summary": self.summary} | parts


def correction_of(document: Document) -> Correction:
    """The correction of a `Gate.document`."""
    return Correction.read(document["correction"])


def microwave_model(board: Board, model: Model) -> MicrowaveModel:
    if not isinstance(model, MicrowaveModel):
        raise InputError("this needs a microwave model, and the one given is for acoustic emission")
    if board.info.microwave is None:
        raise CracktoneError(f"{board.port}: this board has no microwave front end")
    return model


def open_gate(board: Board, model: Model) -> Gate:
    model = microwave_model(board, model)
    try:
        calibration = _verified(board, model)
    except NotCalibrated:
        if board.info.ideal_unit:
            return Gate(Correction.of_gain(0.0, len(model.tones_hz)), None)
        raise
    return Gate(calibration.correction, calibration)


def _verified(board: Board, model: MicrowaveModel) -> Calibration:
    calibration, others = stored.split(stored.load(board), model)
    if calibration is None:
        tones = " and ".join(f"{tone_hz / 1e9:g}" for tone_hz in model.tones_hz)
        cause = "is calibrated only at other tones, not" if others else "is not calibrated"
        raise NotCalibrated(f"{board.port}: no verdicts, as unit {board.info.serial} {cause} at {tones} GHz; {_CURE}")
    verification = calibration.verify(model)
    if not verification.passed:
        raise NotCalibrated(
            f"{board.port}: no verdicts, as unit {board.info.serial} was calibrated for model {calibration.model_id}, "
            f"and on those readings model {model.id} {verification.outcome}; {verification.cure or _CURE}"
        )
    return calibration


def rezero(board: Board, model: Model, *, move_probe: bool = True) -> Gate:
    """Take out warm-up drift, with the probe on the reference block's sound metal and no shim."""
    model = microwave_model(board, model)
    gate = open_gate(board, model)
    calibration = gate.calibration  # an ideal unit has none, and no drift to take out
    with held_at(board, Placement((calibration or ReferenceBlock()).shoe_mm), move_probe):
        now_db = steady_levels_db(board, model.tones_hz, has_nulls=True)
        if calibration:
            zero_db = drift_db(calibration.comb_db, steady_levels_db(board, calibration.comb_hz, has_nulls=True))
            calibration = replace(calibration, correction=replace(calibration.correction, zero_db=zero_db))
            gate = Gate(calibration.correction, calibration)
    if (label := model.predict_one(gate.correct(now_db))) != model.sound_class:
        raise not_rezeroed(f"the block reads as {label}")
    if calibration:
        stored.save(board, [calibration, *stored.split(stored.load(board), model)[1]])
        standalone.recorrect(board, model, calibration.correction)
    return gate
