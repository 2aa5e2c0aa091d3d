"""Calibrations as the board stores them. docs/calibration.md describes the format."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace

from cracktone_bridge.board import Board
from cracktone_bridge.errors import BoardError, LinkLost
from cracktone_edge.arrays import Floats
from cracktone_edge.calibration.correction import Correction
from cracktone_edge.calibration.steps import Step
from cracktone_edge.calibration.verification import Verification, verify
from cracktone_edge.errors import CracktoneError
from cracktone_edge.microwave.model import MicrowaveModel
from cracktone_edge.microwave.tables import MAX_LEVEL_DB, numbers
from cracktone_edge.model import Document

FORMAT_VERSION = 1
BLOB_NAME = "calibration"
# A model that is rolled back finds the calibration for its own tones still there.
_KEPT = 3


class NotCalibrated(CracktoneError):
    """This model may give no verdicts on this unit."""


class DamagedCalibration(NotCalibrated):
    """What the board holds cannot be read, so it may be overwritten."""


@dataclass(frozen=True)
class Calibration:
    serial: str
    date: str
    model_id: str
    """The model that it was fitted for. Any other with the same tones is verified against the same readings."""
    tones_hz: tuple[int, ...]
    steps: tuple[Step, ...]
    raw_db: Floats
    """(steps, tones)."""
    correction: Correction
    shoe_mm: float
    comb_hz: tuple[int, ...]
    comb_db: Floats
    """Raw, over sound metal at the shoe's stand-off: what a re-zero compares with."""

    @classmethod
    def read(cls, stored: Document) -> "Calibration":
        tones_hz = tuple(map(int, stored["tones_hz"]))
        rows = numbers(stored["steps"], (len(stored["steps"]), 5), "steps").tolist()
        steps = tuple(
            Step(mm, depth, offset, bool(verifies), bool(lifted)) for mm, depth, offset, verifies, lifted in rows
        )
        calibration = cls(
            serial=str(stored["serial"]),
            date=str(stored["date"]),
            model_id=str(stored["model_id"]),
            tones_hz=tones_hz,
            shoe_mm=float(stored["shoe_mm"]),
            steps=steps,
            raw_db=numbers(stored["raw_db"], (len(steps), len(tones_hz)), "raw_db", MAX_LEVEL_DB),
            correction=Correction.read(stored["correction"]),
            comb_hz=tuple(map(int, stored["comb_hz"])),
            comb_db=numbers(stored["comb_db"], (len(stored["comb_hz"]),), "comb_db", MAX_LEVEL_DB),
        )
        verifiable = any(step.depth_mm for step in steps) and any(step.lifted for step in steps)
        if len(calibration.correction.offsets_db) != len(tones_hz) or not verifiable:
            raise ValueError("its parts do not belong together")
        return calibration

    @property
    def document(self) -> Document:
        return vars(self) | {
            "format_version": FORMAT_VERSION,
            "tones_hz": list(self.tones_hz),
            "steps": [list(astuple(step)) for step in self.steps],
            "raw_db": self.raw_db.tolist(),
            "correction": self.correction.document,
            "comb_hz": list(self.comb_hz),
            "comb_db": self.comb_db.tolist(),
        }

    @property
    def id(self) -> str:
        return hashlib.sha256(json.dumps(self.document, sort_keys=True).encode()).hexdigest()[:12]

    def verify(self, model: MicrowaveModel) -> Verification:
        # The readings are from before any drift.
        return verify(model, self.steps, replace(self.correction, zero_db=0.0).apply(self.raw_db))


def load(board: Board) -> list[Calibration]:
    """The unit's calibrations, newest first, one for each set of tones."""
    try:
        content = board.load(BLOB_NAME)
        entries = json.loads(content) if content else []
        for entry in entries:
            if entry["format_version"] != FORMAT_VERSION:
                raise NotCalibrated(
                    f"{board.port}: its calibration has format version {entry['format_version']} and this cracktone "
                    f"reads version {FORMAT_VERSION}; upgrade cracktone"
                )
        calibrations = [Calibration.read(entry) for entry in entries]
    except LinkLost:
        raise
    except (BoardError, LookupError, TypeError, ValueError, ArithmeticError, RecursionError) as error:
        raise DamagedCalibration(
            f"{board.port}: the stored calibration is damaged ({error}); run `cracktone board calibrate`"
        ) from error
    return [calibration for calibration in calibrations if calibration.serial == board.info.serial]


def save(board: Board, calibrations: Sequence[Calibration]) -> None:
    entries = [calibration.document for calibration in calibrations[:_KEPT]]
    board.store(BLOB_NAME, json.dumps(entries, separators=(",", ":"), allow_nan=False).encode())


def split(calibrations: Sequence[Calibration], model: MicrowaveModel) -> tuple[Calibration | None, list[Calibration]]:
    """The one for the model's tones, and the others."""
    others = [calibration for calibration in calibrations if calibration.tones_hz != model.tones_hz]
    return next((calibration for calibration in calibrations if calibration.tones_hz == model.tones_hz), None), others
