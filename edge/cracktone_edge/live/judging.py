"""The model's verdicts, less those on readings that the board knows to be bad."""

import numpy as np

from cracktone_edge.acoustic.alignment import fit_hits, judge_fitted, model_window
from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.acoustic.model import AcousticModel
from cracktone_edge.acoustic.screening import CLIPPED, FAULTS
from cracktone_edge.arrays import Flags
from cracktone_edge.model import Model, Verdicts, overruled

__all__ = ["estimate_names", "judge_hits", "overruled"]


def judge_hits(model: AcousticModel, hits: Hits, clipped: Flags) -> Verdicts:
    """Verdicts on hits as a board recorded them, in any window. `clipped` marks those that reached the ADC's limit."""
    fitted = fit_hits(hits, model_window(model), have_ended=True)
    return overruled(judge_fitted(model, fitted), np.where(clipped, FAULTS[CLIPPED], ""))


def estimate_names(model: Model) -> list[str]:
    if isinstance(model, AcousticModel):
        return list(model.judge(np.zeros((1, model.window.samples))).estimates)
    return list(model.judge(np.zeros((1, len(model.document["input"]["tones_hz"])))).estimates)
