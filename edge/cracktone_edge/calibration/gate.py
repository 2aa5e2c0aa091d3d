"""The gate, which lets a microwave model give verdicts on a board only after it has passed verification there."""

from dataclasses import dataclass
from typing import NotRequired, TypedDict, cast

from numpy.typing import ArrayLike

from cracktone_bridge.board import Board
from cracktone_edge.arrays import Floats
from cracktone_edge.calibration import storage
from cracktone_edge.calibration.fit import Correction, StoredCorrection
from cracktone_edge.calibration.storage import Calibration, NotCalibrated
from cracktone_edge.errors import CracktoneError, InputError
from cracktone_edge.microwave.model import MicrowaveModel
from cracktone_edge.model import Model
from cracktone_edge.units import tones

_REMEDY = "run `cracktone board calibrate` with this model"


class CalibrationRecord(TypedDict):
    """What records keep of a calibration. Unless the unit is ideal, it has all of `StoredCalibration` too."""

    id: str
    summary: str
    correction: StoredCorrection
    model_id: NotRequired[str]


@dataclass(frozen=True)
class Gate:
    correction: Correction
    calibration: Calibration | None
    """None on an ideal simulated unit, which needs no calibration."""

    def correct(self, raw_db: ArrayLike) -> Floats:
        """Turn raw levels in dB, for one reading or rows of readings, into the levels that the model expects."""
        return self.correction.apply(raw_db)

    @property
    def id(self) -> str:
        return self.calibration.id if self.calibration else "ideal"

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
        return f"Unit {self.calibration.serial}, calibrated{when} and verified on notches of depth {depths} mm{zero}."

    @property
    def document(self) -> CalibrationRecord:
        parts = self.calibration.document if self.calibration else {"correction": self.correction.document}
        heading = {"format_version": storage.FORMAT_VERSION, "id": self.id, "summary": self.summary}
        return cast(CalibrationRecord, {**heading, **parts})


def correction_of(document: CalibrationRecord) -> Correction:
    """The correction of a `Gate.document`."""
    return Correction.read(document["correction"])


def microwave_model(board: Board, model: Model) -> MicrowaveModel:
    if not isinstance(model, MicrowaveModel):
        raise InputError("this needs a microwave model, and the one given is for acoustic emission")
    if board.info.microwave is None:
        raise CracktoneError(f"{board.port}: this board has no microwave front end")
    return model


def open_gate(board: Board, model: Model) -> Gate:
    """Return the board's correction for this model. Raises `NotCalibrated` unless the model passes verification."""
    model = microwave_model(board, model)
    try:
        calibration = _verified(board, model)
    except NotCalibrated:
        if board.info.ideal_unit:
            return Gate(Correction.of_gain(0.0, len(model.tones_hz)), None)
        raise
    return Gate(calibration.correction, calibration)


def _verified(board: Board, model: MicrowaveModel) -> Calibration:
    calibration, others = storage.split(storage.load(board), model)
    refusal = f"{board.port}: cannot give verdicts, because unit {board.info.serial}"
    if calibration is None:
        cause = "is calibrated only at other tones, not" if others else "is not calibrated"
        raise NotCalibrated(f"{refusal} {cause} at {tones(model.tones_hz)}; {_REMEDY}")
    verification = calibration.verify(model)
    if not verification.passed:
        raise NotCalibrated(
            f"{refusal} was calibrated for model {calibration.model_id}, "
            f"and on those readings model {model.id} {verification.outcome}; {verification.remedy or _REMEDY}"
        )
    return calibration
