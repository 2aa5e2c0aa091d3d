"""Putting a calibrated model on a board, and checking that the board then judges as the Pi would."""

from itertools import product

import numpy as np

from cracktone_bridge.board import Board
from cracktone_edge.calibration import Gate, open_gate, storage
from cracktone_edge.calibration.gate import microwave_model
from cracktone_edge.errors import CracktoneError, InputError
from cracktone_edge.model import UNKNOWN, Model
from cracktone_host.microwave.export import micropython_source

_ROUNDING_DB = 0.005


def deploy(board: Board, model: Model) -> Gate:
    """Store the model on the board, and return the calibration used. If its verdicts differ, erase it and raise."""
    model = microwave_model(board, model)
    if model.sound_class is None:
        raise InputError("the model has no class for sound metal, and the board's lights show only sound or not")
    gate = open_gate(board, model)
    program = storage.standalone_program(micropython_source(model.document), model, gate.correction)
    board.store(storage.PROGRAM_BLOB_NAME, program.encode())
    if gate.calibration:
        raw_db = gate.calibration.raw_db + gate.zero_db
    else:
        raw_db = np.array(model.document["checks"]["inputs"]).clip(-1000, 1000)
    nudges_db = _ROUNDING_DB * np.array(list(product((0, -1, 1), repeat=len(model.tones_hz))))
    shown_as = {model.sound_class: "sound", UNKNOWN: UNKNOWN}
    for reading_db in raw_db:
        label, *nearby = model.predict(gate.correct(reading_db) + nudges_db).tolist()
        if (shown := board.screen(reading_db)) not in {shown_as.get(each, "flaw") for each in (label, *nearby)}:
            board.erase(storage.PROGRAM_BLOB_NAME)
            raise CracktoneError(
                f"{board.port}: the board shows {shown} for a reading that is {label}, so its program was removed"
            )
    return gate
