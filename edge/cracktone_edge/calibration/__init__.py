"""Fitting a microwave model to one unit, and the gate that keeps an unverified model from giving verdicts."""

from cracktone_edge.calibration.gate import Gate, correction_of, open_gate
from cracktone_edge.calibration.placements import Placement, ReferenceBlock
from cracktone_edge.calibration.procedure import Calibrator, rezero
from cracktone_edge.calibration.storage import NotCalibrated
from cracktone_edge.calibration.training_sweeps import take_sweeps
from cracktone_edge.calibration.verification import LIMITS

__all__ = [
    "LIMITS",
    "Calibrator",
    "Gate",
    "NotCalibrated",
    "Placement",
    "ReferenceBlock",
    "correction_of",
    "open_gate",
    "rezero",
    "take_sweeps",
]
