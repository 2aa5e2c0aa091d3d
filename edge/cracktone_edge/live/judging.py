"""The model's verdicts, less those on readings that the board knows to be bad."""

from dataclasses import replace

import numpy as np

from cracktone_edge.acoustic.alignment import fit_hits, judge_fitted, model_window
from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.acoustic.model import AcousticModel
from cracktone_edge.acoustic.screening import CLIPPED, FAULTS
from cracktone_edge.arrays import Flags, Texts
from cracktone_edge.model import UNKNOWN, Model, Verdicts


def overruled(verdicts: Verdicts, problems: Texts) -> Verdicts:
    """`unknown` wherever there is a problem, with that for its reason."""
    bad = problems != ""
    if not bad.any():
        return verdicts
    return replace(
        verdicts,
        labels=np.where(bad, UNKNOWN, verdicts.labels),
        reasons=np.where(bad, problems, verdicts.reasons),
        estimates={name: np.where(bad, np.nan, values) for name, values in verdicts.estimates.items()},
    )


def judge_hits(model: AcousticModel, hits: Hits, clipped: Flags) -> Verdicts:
    """Verdicts on hits as a board recorded them, in any window. `clipped` marks those that reached the ADC's limit."""
    fitted = fit_hits(hits, model_window(model), have_ended=True)
    return overruled(judge_fitted(model, fitted), np.where(clipped, FAULTS[CLIPPED], ""))


def estimate_names(model: Model) -> list[str]:
    if isinstance(model, AcousticModel):
        return list(model.judge(np.zeros((1, model.window.samples))).estimates)
    return list(model.judge(np.zeros((1, len(model.document["input"]["tones_hz"])))).estimates)
