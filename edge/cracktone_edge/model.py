"""What every model offers, whichever instrument and engine it is for."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cracktone_edge.arrays import Floats, Texts

UNKNOWN = "unknown"
ENGINES = ("table", "onnx", "fixed")
KINDS = ("microwave", "acoustic")

Document = dict[str, Any]
"""The contents of `model.json`."""


class Verdict(NamedTuple):
    label: str
    """A trained class, or `unknown`."""
    nearest: str
    """Always a trained class."""
    reason: str
    """Why the label is `unknown`; empty otherwise."""
    estimates: Mapping[str, float]


@dataclass(frozen=True)
class Verdicts:
    """`Verdict`'s fields for many readings, in their order."""

    labels: Texts
    nearest: Texts
    reasons: Texts
    estimates: Mapping[str, Floats] = field(default_factory=dict)
    """Numbers named with their unit, such as `depth_mm`; NaN where one does not apply."""

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, row: int) -> Verdict:
        estimates = {name: float(values[row]) for name, values in self.estimates.items()}
        return Verdict(str(self.labels[row]), str(self.nearest[row]), str(self.reasons[row]), estimates)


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


class Model(ABC):
    """A row is the levels in dB at the model's tones, or one hit's samples in volts.

    A row of the wrong shape raises `InputError`. One that fits but cannot be judged is `unknown`.
    """

    def __init__(self, document: Document) -> None:
        self.document = document
        self.kind: str = document["kind"]
        self.classes: tuple[str, ...] = tuple(document["classes"])

    @property
    def id(self) -> str:
        """Changes with anything that could change a verdict."""
        return str(self.document["digest"][:12])

    @abstractmethod
    def judge(self, batch: ArrayLike) -> Verdicts:
        """Everything that the model can say of each row."""

    @abstractmethod
    def predict(self, batch: ArrayLike) -> Texts:
        """The label of each row."""

    @abstractmethod
    def predict_one(self, row: ArrayLike) -> str:
        """The label of one row, as fast as it can be had."""
