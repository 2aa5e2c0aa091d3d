"""Noticing that readings have moved away from those that the model was trained on."""

from abc import ABC, abstractmethod

import numpy as np

from cracktone_edge.acoustic.model import AcousticModel
from cracktone_edge.arrays import Floats
from cracktone_edge.microwave.model import MicrowaveModel
from cracktone_edge.records import Readings

# A warning ends only well under the limit that began it, so that it does not flicker.
_RELEASE = 0.8
_LEVEL_WINDOW = 200
_MISS_WINDOW = 600  # one slow pass over a shallow crack gives fewer near misses than a tenth of this
_HIT_WINDOW = 50
# The median may move by half the model's tolerance for sound metal, or by 1.5 times its scatter if that is more.
_TOLERANCES, _SCATTERS = 0.5, 1.5
_FAR_TOLERANCES = 4.0
_LEAST_NEAR_SHARE = 0.1
_MISS_SHARE, _MISSES_PER_FAR = 0.1, 2

_LEVELS_DRIFTED = (
    "Readings have drifted from the sound metal that the model knows. Unless the probe was lifted or held on a flaw, "
    "re-zero it on the block. If that does not help, the probe or the surface has changed: the model needs retraining."
)
_HITS_DRIFTED = (
    "Hits have drifted from those that the model knows. Check the sensor's coupling. If it is good, there is a new "
    "source: the model needs retraining."
)


class Drift(ABC):
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.warning = ""
        self._recent: Floats = np.empty(0)

    @abstractmethod
    def add(self, readings: Readings) -> None: ...

    def _remember(self, measures: Floats, window: int) -> Floats:
        self._recent = np.concatenate([self._recent, measures[np.isfinite(measures)]])[-window:]
        return self._recent

    def _exceeds(self, measure: float, limit: float) -> bool:
        return measure > (_RELEASE * limit if self.warning else limit)


class LevelDrift(Drift):
    """Most of any scan is sound metal, so the median reading should lie on the model's sound curve."""

    def __init__(self, model: MicrowaveModel) -> None:
        super().__init__()
        self._model = model

    def add(self, readings: Readings) -> None:
        model = self._model
        if model.sound_class is None:
            return
        recent_db = self._remember(model.off_sound_db(readings.inputs), _MISS_WINDOW)
        if len(recent_db) >= _LEVEL_WINDOW:
            drifted = self._has_moved(recent_db[-_LEVEL_WINDOW:]) or self._has_many_near_misses(recent_db)
            self.warning = _LEVELS_DRIFTED if drifted else ""

    def _has_moved(self, off_db: Floats) -> bool:
        """Deep cracks and a lifted probe lie far from the curve, and count only when few readings are near it."""
        tolerance_db = self._model.sound_tolerance_db
        near_db = off_db[off_db < _FAR_TOLERANCES * tolerance_db]
        median_db = float(np.median(near_db if len(near_db) > _LEAST_NEAR_SHARE * len(off_db) else off_db))
        return self._exceeds(median_db, max(_TOLERANCES * tolerance_db, _SCATTERS * self._model.sound_scatter_db))

    def _has_many_near_misses(self, off_db: Floats) -> bool:
        """A shifted resonance gives readings just out of tolerance. A crack does too, but also gives far ones."""
        tolerance_db = self._model.sound_tolerance_db
        far = int(np.count_nonzero(off_db >= _FAR_TOLERANCES * tolerance_db))
        near_misses = int(np.count_nonzero(off_db > tolerance_db)) - far
        return self._exceeds(near_misses, _MISS_SHARE * _MISS_WINDOW + _MISSES_PER_FAR * far)


class HitDrift(Drift):
    def __init__(self, model: AcousticModel) -> None:
        super().__init__()
        self._limit = float(model.document["quality"].get("drift_novelty", 1))

    def add(self, readings: Readings) -> None:
        novelties = self._remember(readings.verdicts.estimates["novelty"], _HIT_WINDOW)
        if len(novelties) == _HIT_WINDOW:
            self.warning = _HITS_DRIFTED if self._exceeds(float(np.median(novelties)), self._limit) else ""
