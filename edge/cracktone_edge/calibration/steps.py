"""Where the probe is put to calibrate a unit, in the order that changes shims least."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from cracktone_edge.errors import InputError
from cracktone_edge.microwave.model import MicrowaveModel

STANDOFF_RANGE_MM = (0.3, 0.7)
SHIM_STEP_MM = 0.025
AIR_MM = 50.0
_CHECKED_LIFTS = (1.45, 2.15, 2.9, 3.6, 4.3)
_FITTED_SHIMS = 9
_CHECKED_SHIMS = 4
_NEAR_SHARE = 0.13


@dataclass(frozen=True)
class Placement:
    standoff_mm: float
    depth_mm: float = 0.0
    """0 is sound metal."""
    offset_mm: float = 0.0

    @property
    def in_air(self) -> bool:
        return self.standoff_mm >= AIR_MM

    @property
    def where(self) -> str:
        if self.in_air:
            return "free air"
        over = f"the {self.depth_mm:g} mm notch" if self.depth_mm else "sound metal"
        beside = f", {self.offset_mm:g} mm off centre," if self.offset_mm else ""
        return f"{over}{beside} at {self.standoff_mm:g} mm stand-off"

    @property
    def instruction(self) -> str:
        if self.in_air:
            return f"Hold the probe still in free air, at least {AIR_MM:g} mm from anything."
        return f"Hold the probe still over {self.where}."


@dataclass(frozen=True)
class Step(Placement):
    verifies: bool = False
    """Such a reading has no part in the fit."""
    lifted: bool = False
    """Too far off to see a crack, so it must not read as sound."""

    @property
    def title(self) -> str:
        what = "Lifted" if self.lifted else "Notch" if self.depth_mm else "Sound metal"
        return "Free air" if self.in_air else f"{what} at {self.standoff_mm:g} mm"


@dataclass(frozen=True)
class ReferenceBlock:
    standoffs_mm: tuple[float, ...] | None = None
    """What the shims give. None spans the model's range."""
    notches_mm: tuple[float, ...] = (1.0, 2.0)
    shoe_mm: float = 0.5
    """The stand-off with no shim, at which the unit is re-zeroed."""

    def __post_init__(self) -> None:
        lengths_mm = np.array([self.shoe_mm, *self.notches_mm, *(self.standoffs_mm or ())])
        if not self.notches_mm or not ((lengths_mm > 0) & (lengths_mm < AIR_MM)).all():
            raise InputError(f"a reference block needs a notch, and depths and stand-offs between 0 and {AIR_MM:g} mm")


def shims_mm(range_mm: tuple[float, float], most: int) -> list[float]:
    """Whole numbers of shims that span a range."""
    first, last = np.rint(np.divide(range_mm, SHIM_STEP_MM))
    return [round(count * SHIM_STEP_MM, 3) for count in np.unique(np.rint(np.linspace(first, last, most))).tolist()]


def lifts_mm(highest_mm: float, multiples: Iterable[float]) -> list[float]:
    """Stand-offs at multiples of the highest that is in use, then free air."""
    return sorted({min(round(multiple * highest_mm, 1), AIR_MM) for multiple in multiples} | {AIR_MM})


def spans_range(model: MicrowaveModel, standoffs_mm: Iterable[float]) -> bool:
    """Whether every stand-off of the model's is near one of these, so that readings on them vouch for it."""
    if model.standoff_range_mm is None:
        return True
    low_mm, high_mm = model.standoff_range_mm
    gaps_mm = np.abs(np.linspace(low_mm, high_mm, 41)[:, None] - list(standoffs_mm)).min(axis=1)
    return bool(gaps_mm.max() <= max(_NEAR_SHARE * (high_mm - low_mm), SHIM_STEP_MM))


def plan(model: MicrowaveModel, block: ReferenceBlock) -> tuple[Step, ...]:
    """Every other shim is fitted. A few between are checked, on sound metal and notches; then lifts are."""
    shims = sorted(
        set(block.standoffs_mm or shims_mm(model.standoff_range_mm or STANDOFF_RANGE_MM, 2 * _FITTED_SHIMS - 1))
    )
    if model.standoff_range_mm and not spans_range(model, shims):
        low_mm, high_mm = model.standoff_range_mm
        raise InputError(f"give at least five stand-offs, spread evenly over the model's {low_mm:.2g}-{high_mm:.2g} mm")
    fitted = {*shims[::2], shims[-1], block.shoe_mm}
    between = [shim for shim in shims if shim not in fitted] or shims
    checked = {between[round(place)] for place in np.linspace(0, len(between) - 1, _CHECKED_SHIMS)}
    steps = []
    for shim in sorted(fitted | checked):
        if shim in fitted:
            steps.append(Step(shim))
        if shim in checked:
            steps += [Step(shim, depth_mm, verifies=True) for depth_mm in (0.0, *sorted(set(block.notches_mm)))]
    return (*steps, *(Step(mm, verifies=True, lifted=True) for mm in lifts_mm(max(fitted), _CHECKED_LIFTS)))
