"""Guard tones: one or two further tones, which can only withhold the SVM's verdict.

The *lift tone* lies far from the resonance, where the level follows the stand-off and hardly sees a flaw, so it tells a
lifted probe from a crack without any lifted sweeps. The other keeps flaws clear of the sound curve, and helps to size.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from cracktone_edge.arrays import Floats, Integers
from cracktone_host.microwave.dataset import NoiseModel, TrainingSet, cluster_averages, farthest_points
from cracktone_host.microwave.sound_region import Box

_QUIET_SPREADS = 1.5
"""A tone is quiet if flaws spread its level no more than this many times as widely as sound metal does."""
_SEATED_SIGMAS = 2.5
_STRAY_SHARE = 0.003
"""The share of rows at each end that the seated range ignores, so that a stray lifted sweep does not widen it."""
_LIFT_DIP_DB = 30
_LIFT_RISE_DB = 2
_FLAW_ROWS, _FLAW_POINTS, _FLAW_BOXES = 3000, 200, 12
_NEIGHBOURS = 4
_FLAW_ROOM_SIGMAS, _FLAW_ROOM_SHARE = 12, 0.4
"""How far a box reaches past its flaws: in standard deviations of the noise, plus a share of its half width."""


@dataclass(frozen=True)
class FittedGuard:
    svm_tones: Integers
    """The SVM's columns among all the tones."""
    seated_low_db: Floats
    """Minus infinity at all but the lift tone: near the resonance, a flaw can make a dip of any depth."""
    seated_high_db: Floats
    flaw_boxes: list[Box]

    def widened(self, low_db: Floats, high_db: Floats) -> tuple[Floats, Floats]:
        """The accepted range with room for a lifted probe, so that it is not reported as a faulty unit."""
        dip_db = np.where(np.isfinite(self.seated_low_db), self.seated_low_db - _LIFT_DIP_DB, low_db)
        return np.minimum(low_db, dip_db), np.maximum(high_db, self.seated_high_db + _LIFT_RISE_DB)


def can_be_guarded(data: TrainingSet) -> bool:
    """A guard needs sound metal, flaws, and a frequency to spare."""
    return data.sound >= 0 and len(data.classes) > 1 and len(data.frequencies_hz) > 2


def lift_tone(data: TrainingSet, svm_columns: Integers, noise: NoiseModel) -> int:
    """The column, of those that flaws disturb least, that is furthest from the SVM's tones."""
    sound_db = data.levels_db[data.is_sound]
    of_flaws = ((data.levels_db[~data.is_sound] - sound_db.mean(axis=0)) ** 2).mean(axis=0)
    spreads = np.sqrt((of_flaws + noise.variance) / (sound_db.var(axis=0) + noise.variance))
    spreads[svm_columns] = np.inf
    distances_hz = np.abs(data.frequencies_hz[:, None] - data.frequencies_hz[svm_columns]).min(axis=1)
    return int(np.where(spreads <= _QUIET_SPREADS * max(spreads.min(), 1), distances_hz, -1).argmax())


def fit_guard(data: TrainingSet, svm_tones: Integers, noise: NoiseModel) -> FittedGuard:
    """The guard of training rows at all the tones. A probe in the air also reflects more than any seated one does."""
    room_db = _SEATED_SIGMAS * np.sqrt(noise.variance)
    # Each label has its own ends, so that a rare flaw is not taken for a stray.
    ends = (_STRAY_SHARE, 1 - _STRAY_SHARE)
    ends_db = np.array(
        [np.quantile(data.levels_db[data.targets == each], ends, axis=0) for each in np.unique(data.targets)]
    )
    is_lift_tone = np.arange(len(data.frequencies_hz)) == lift_tone(data, svm_tones, noise)
    low_db = np.where(is_lift_tone, ends_db[:, 0].min(axis=0) - room_db, -np.inf)
    # Calibration is done on sound metal, so another unit's flaws need more room than its sound readings do.
    sigmas = np.where(np.unique(data.targets) == data.sound, _SEATED_SIGMAS, _FLAW_ROOM_SIGMAS)
    high_db = (ends_db[:, 1] + sigmas[:, None] * np.sqrt(noise.variance)).max(axis=0)
    return FittedGuard(svm_tones, low_db, high_db, _flaw_region(data, noise))


def _flaw_region(data: TrainingSet, noise: NoiseModel) -> list[Box]:
    """Boxes around clusters of flaws. Each takes in its members' neighbours too, which closes the gaps between them."""
    levels_db = data.take(~data.is_sound).at_most(_FLAW_ROWS // (len(data.classes) - 1)).levels_db
    # Repeats of one flaw become one point, or they would be each other's only neighbours.
    distinct = len(np.unique(data.groups[~data.is_sound]))
    points_db = cluster_averages(levels_db, min(max(distinct, _FLAW_BOXES), _FLAW_POINTS))[0] @ levels_db
    neighbours = np.argsort(cdist(points_db, points_db), axis=1, kind="stable")[:, : 1 + _NEIGHBOURS]
    owners = cdist(points_db, points_db[farthest_points(points_db, _FLAW_BOXES)]).argmin(axis=1)
    nearest_points = cdist(levels_db, points_db).argmin(axis=1)
    boxes = []
    for owner in np.argsort(-np.bincount(owners), kind="stable"):  # the engines stop at the first box that holds
        held_db = levels_db[np.isin(nearest_points, neighbours[owners == owner])]
        if len(held_db):
            boxes.append(_box_around(held_db, _FLAW_ROOM_SIGMAS * np.sqrt(noise.variance)))
    return boxes


def _box_around(levels_db: Floats, room_db: float) -> Box:
    offsets_db = levels_db - levels_db.mean(axis=0)
    axes = np.linalg.eigh(offsets_db.T @ offsets_db)[1].T
    along_db = levels_db @ axes.T
    half_widths_db = np.ptp(along_db, axis=0) / 2 * (1 + _FLAW_ROOM_SHARE) + room_db
    return Box((along_db.min(axis=0) + along_db.max(axis=0)) / 2 @ axes, axes, half_widths_db)
