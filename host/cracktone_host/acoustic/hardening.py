"""Choosing how far a taught model leans on fine detail, which remounting the sensor would change."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cracktone_edge.acoustic.spectra import Spectra
from cracktone_edge.acoustic.tables import Tables
from cracktone_edge.arrays import Flags, Floats, Integers
from cracktone_host.acoustic.discriminant import Classes, scatter, with_limits
from cracktone_host.acoustic.folds import HeldOut, folds_of
from cracktone_host.acoustic.framing import whole_hit_spectra
from cracktone_host.acoustic.variations import feature_changes

_HARDENINGS = ((0.03, 0.05), (0.3, 0.2), (1.5, 0.6))
"""From keen to tough: the weight of the variations, and a ridge as a multiple of the mean variance within sources."""
_TOUGHNESS_WORTH = {"hits": 0.003, "groups": 0.02, "families": 0.1}
"""In held-out accuracy. Hits from several mountings show that the sensor will be mounted again, and
families are only a guess at those mountings, so their accuracy is trusted least."""
_SOFTNESS = 0.15
_FAILING = 0.04
"""The held-out error from which fine detail counts as failing at other mountings."""
_TAIL_PRICE = 0.002
"""The held-out accuracy that one more frame must bring to be worth its time."""


@dataclass(frozen=True)
class Framed:
    """The hits' features under one choice of frames, and what remounting does to them."""

    spectra: Spectra
    features: Floats
    changes: Floats
    variation: Floats
    """The scatter of the changes."""

    def nuisance(self, part: Classes, hardening: tuple[float, float]) -> Floats:
        weight, ridge = hardening
        size = len(part.within)
        return np.asarray(part.within + weight * self.variation + ridge * part.within.trace() / size * np.eye(size))


def framings(waveforms_v: Floats, spectra: Spectra) -> list[Framed]:
    """The usual frames, the same with one more for the hit's tail, and one spectrum for the whole hit."""
    choices = [spectra, replace(spectra, slice_frames=(*spectra.slice_frames, 1)), whole_hit_spectra(waveforms_v)]
    return [
        Framed(choice, choice.features(waveforms_v).astype(np.float64), changes, scatter(changes))
        for choice, changes in zip(choices, feature_changes(waveforms_v, choices), strict=True)
    ]


def hardened(
    choices: Sequence[Framed], rows: Flags, classes: Integers, units: Integers, held_out: HeldOut
) -> tuple[Framed, Tables]:
    """Fit on `rows` alone, giving up a little held-out accuracy for each step towards a tougher model."""
    classes, units = classes[rows], units[rows]
    divisible = all(len(np.unique(units[classes == owner])) > 1 for owner in np.unique(classes))
    folds = folds_of(classes, units if divisible else None)
    fits, errors = [], np.empty((len(choices), len(_HARDENINGS)))
    for place, framed in enumerate(choices):
        features = framed.features[rows]
        fits.append([Classes.of(features[~fold], classes[~fold]) for fold in folds])
        for step, hardening in enumerate(_HARDENINGS):
            margins = [
                part.margins(framed.nuisance(part, hardening), features[fold], classes[fold])
                for part, fold in zip(fits[place], folds, strict=True)
            ]
            # Near misses count in part, which steadies the choice when there are few hits.
            errors[place, step] = np.mean(0.5 - 0.5 * np.tanh(np.concatenate(margins) / _SOFTNESS))
    # Fine detail that already fails between the mountings at hand will fail more at new ones. The whole-hit spectrum,
    # which is the last choice, will not, so then it need only be nearly as good.
    failing = held_out != "hits" and errors[0, 0] > _FAILING
    worth = _TOUGHNESS_WORTH["hits" if held_out == "groups" and not failing else held_out]
    costs = errors - worth * np.arange(len(_HARDENINGS)) + _TAIL_PRICE * np.arange(len(choices))[:, None]
    whole_hit_wins = errors[-1].min() < errors[:-1].min() + (_FAILING if failing else -_TAIL_PRICE)
    costs[slice(-1) if whole_hit_wins else -1] = np.inf
    place, step = divmod(int(costs.argmin()), len(_HARDENINGS))
    framed, parts, hardening = choices[place], fits[place], _HARDENINGS[step]
    features = framed.features[rows]
    whole, *others = (
        part.tables(framed.spectra, part.projection(framed.nuisance(part, hardening)), part.within + framed.variation)
        for part in [Classes.of(features, classes), *parts]
    )
    return framed, with_limits(whole, others, folds, features, classes, framed.changes)
