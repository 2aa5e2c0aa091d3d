"""A calibration, step by step: what the terminal and the page both drive."""

from dataclasses import replace

import numpy as np

from cracktone_bridge.board import Board
from cracktone_edge.arrays import Floats
from cracktone_edge.calibration import standalone, stored
from cracktone_edge.calibration.fitting import fit_correction
from cracktone_edge.calibration.gate import microwave_model
from cracktone_edge.calibration.measuring import held_at, steady_levels_db
from cracktone_edge.calibration.steps import ReferenceBlock, Step, plan
from cracktone_edge.calibration.stored import Calibration, DamagedCalibration
from cracktone_edge.calibration.verification import Verification
from cracktone_edge.calibration.zeroing import comb_hz
from cracktone_edge.errors import CracktoneError, InputError
from cracktone_edge.model import Model

_USUAL_BLOCK = ReferenceBlock()
_USUAL_CURE = "train on this unit's own sweeps (`cracktone board sweep`)"


class Calibrator:
    def __init__(
        self, board: Board, model: Model, block: ReferenceBlock = _USUAL_BLOCK, *, move_probe: bool = True
    ) -> None:
        self._model = microwave_model(board, model)
        if self._model.sound_class is None:
            raise InputError(
                "the model has no class for sound metal, so it cannot be verified on a reference block; "
                'train it with sweeps labelled "sound"'
            )
        self._board = board
        self._block = block
        self._move_probe = move_probe
        self._stored()  # a calibration from a later release is refused before the work, not after
        self._raw_db: list[Floats] = []
        assert board.info.microwave
        self._comb_hz = comb_hz(self._model.tones_hz, (board.info.microwave.min_hz, board.info.microwave.max_hz))
        self._comb_db: Floats = np.empty(0)
        self.steps = plan(self._model, block)

    @property
    def done(self) -> int:
        return len(self._raw_db)

    @property
    def next_step(self) -> Step | None:
        return self.steps[self.done] if self.done < len(self.steps) else None

    def measure(self) -> None:
        """Read the next step. After an error it is still the next."""
        if self.next_step is None:
            raise CracktoneError("every step of the calibration has been measured")
        with held_at(self._board, self.next_step, self._move_probe):
            has_nulls = bool(self.next_step.depth_mm) or self.next_step.lifted
            levels_db = steady_levels_db(self._board, self._model.tones_hz, has_nulls)
            if self.next_step == Step(self._block.shoe_mm):
                self._comb_db = steady_levels_db(self._board, self._comb_hz, has_nulls=True)
        self._raw_db.append(levels_db)

    def finish(self, date: str = "") -> Verification:
        """Fit, verify, and store on the board if that passes."""
        if self.next_step is not None:
            raise CracktoneError(f"the calibration has only {self.done} of its {len(self.steps)} readings")
        raw_db = np.array(self._raw_db)
        calibration = Calibration(
            self._board.info.serial,
            date,
            self._model.id,
            self._model.tones_hz,
            self.steps,
            raw_db,
            fit_correction(self._model, self.steps, raw_db),
            self._block.shoe_mm,
            self._comb_hz,
            self._comb_db,
        )
        verification = calibration.verify(self._model)
        advice = (
            f"If the probe was placed as asked, {verification.cure or _USUAL_CURE}, or, if that was done, "
            "train again with `--tones 3`."
        )
        earlier, others = stored.split(self._stored(), self._model)
        # A failure counts against the earlier calibration only if that one lets this model give verdicts.
        if not verification.passed and not (earlier and earlier.verify(self._model).passed):
            return replace(verification, note=f"Nothing was stored. {advice}")
        program_note = self._update_program(calibration if verification.passed else None)
        if verification.passed:
            stored.save(self._board, [calibration, *others])
            return replace(verification, note=f"The calibration is stored on the board.{program_note}")
        stored.save(self._board, others)
        return replace(verification, note=f"Its earlier calibration is withdrawn.{program_note} {advice}")

    def _update_program(self, calibration: Calibration | None) -> str:
        """The stand-alone program must not outlive the calibration that it was made with."""
        deployed_id = standalone.deployed_model_id(self._board, self._model)
        if calibration and deployed_id == calibration.model_id:
            standalone.recorrect(self._board, self._model, calibration.correction)
        elif deployed_id:
            self._board.erase(standalone.BLOB_NAME)
            return " The stand-alone program rested on the earlier calibration, and was removed."
        return ""

    def _stored(self) -> list[Calibration]:
        try:
            return stored.load(self._board)
        except DamagedCalibration:
            return []
