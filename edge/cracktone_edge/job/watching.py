"""Turns a reading loop's updates into stored indications (microwave) and alarms (acoustic emission)."""

import math
from collections import Counter, defaultdict, deque
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

from cracktone_bridge import clock
from cracktone_edge.errors import InputError
from cracktone_edge.live import Update
from cracktone_edge.microwave.model import PROBE_LIFTED, MicrowaveModel
from cracktone_edge.model import UNKNOWN, Model
from cracktone_edge.records import Readings, Records
from cracktone_edge.records.journal import IndicationDetails

_VOTES, _WINDOW_READINGS = 2, 5  # two, so that a crack crossed in three readings shows even if one is misjudged
_MERGE_READINGS = 25  # an indication ends after this many readings in a row without a flaw
_STORE_EVERY_READINGS = 100
_MOST_HELD_READINGS = 100
_TICKS_PER_S = 10
_ALARM_ENDS_AT_SHARE = 0.8  # of the limit, so that a rate that hovers at the limit raises only one alarm


class Vote:
    """The two-of-five vote, which ignores a single odd reading. Indications and the displays both use it."""

    def __init__(self, sound: str) -> None:
        self.sound = sound
        self.labels: deque[str] = deque(maxlen=_WINDOW_READINGS)

    def add(self, label: str) -> str:
        """Return a flaw's label if a second flaw supports it, `unknown` if any other doubt does, and else sound."""
        self.labels.append(label)
        not_sound = len(self.labels) - self.labels.count(self.sound)
        if label == self.sound or not_sound < _VOTES:
            return self.sound
        return label if not_sound - self.labels.count(UNKNOWN) >= _VOTES else UNKNOWN

    @property
    def is_sound(self) -> bool:
        """Whether so many readings are sound that the rest of the window could not win a vote."""
        return self.labels.count(self.sound) > _WINDOW_READINGS - _VOTES


class LiftOff:
    """Sets aside the flaw readings of a probe on its way up or down.

    Just above the trained stand-offs, sound metal reads like a shallow crack. So a flaw reading of a nearly lifted
    probe waits for what follows. It becomes `unknown` if it leads to a lifted reading, or comes from one.
    """

    def __init__(self, model: MicrowaveModel) -> None:
        self._model = model
        self._held: list[tuple[int, str, float]] = []
        self._was_lifted = False

    def settle(self, readings: Readings) -> list[tuple[int, str, float]]:
        """Return the id, label and depth in mm of each reading that need wait no longer, in order."""
        verdicts, settled = readings.verdicts, []
        depths_mm = verdicts.estimates["depth_mm"].tolist() if "depth_mm" in verdicts.estimates else repeat(math.nan)
        high = self._model.nearly_lifted(readings.inputs).tolist()
        for number, label, reason, is_high, depth_mm in zip(
            readings.ids.tolist(), verdicts.labels.tolist(), verdicts.reasons.tolist(), high, depths_mm, strict=False
        ):
            in_doubt = is_high and label != self._model.sound_class
            self._was_lifted = reason == PROBE_LIFTED or (self._was_lifted and in_doubt)
            self._held.append((number, label, depth_mm))
            if self._was_lifted:
                self._held = [(each, UNKNOWN, math.nan) for each, _, _ in self._held]
            if self._was_lifted or not in_doubt or len(self._held) >= _MOST_HELD_READINGS:
                settled += self.release()
        return settled

    def release(self) -> list[tuple[int, str, float]]:
        """Return the readings that are still waiting, as they were judged."""
        held, self._held = self._held, []
        return held


@dataclass
class _FlawStretch:
    """The readings of an indication that is still growing."""

    label: str
    first: int
    last: int = 0
    depth_mm: float = 0.0  # the greatest estimate, because a probe beside a crack reads it too shallow
    stored_id: str = ""
    stored_last: int = 0


class ScanWatch:
    """Merges neighbouring flaw readings into indications of the job with this id.

    An indication is stored as soon as it opens, so that it survives a crash, and again as it grows and ends.
    """

    def __init__(self, records: Records, job_id: str, model: MicrowaveModel) -> None:
        self.model, self._records, self._job_id = model, records, job_id
        self.details: IndicationDetails = {}  # stored with each indication, such as its pass
        self._vote = Vote(str(model.sound_class))
        self._lift_off = LiftOff(model)
        self._recent: deque[tuple[int, float]] = deque(maxlen=_WINDOW_READINGS)  # ids and depths of the vote's readings
        self._stretch: _FlawStretch | None = None
        self._readings_since_flaw = 0

    def take(self, update: Update) -> bool:
        """Follow one update of a `Scanner`. Return whether an indication was opened, stored again or ended."""
        if update.link_error or update.gaps:
            self.pause()
        readings, changed = update.readings, False
        if not readings or self.model.sound_class is None:
            return False
        for reading in self._lift_off.settle(readings):
            before = self._stretch
            self._add(*reading)
            changed |= self._stretch is not before
        if self._stretch and self._stretch.last - self._stretch.stored_last >= _STORE_EVERY_READINGS:
            self._store()
            return True
        return changed

    def pause(self) -> None:
        """End the open indication, since none may span a break in the scan."""
        for reading in self._lift_off.release():
            self._add(*reading)
        self._store()
        self._stretch = None
        self._vote.labels.clear()
        self._recent.clear()

    def _add(self, number: int, label: str, depth_mm: float) -> None:
        voted, no_flaw = self._vote.add(label), (self._vote.sound, UNKNOWN)
        self._recent.append((number, depth_mm))
        self._readings_since_flaw = self._readings_since_flaw + 1 if label in no_flaw else 0
        if (stretch := self._stretch) is None:
            if voted not in no_flaw:
                window = zip(self._recent, self._vote.labels, strict=True)
                flaws = [reading for reading, its_label in window if its_label not in no_flaw]
                deepest_mm = max(0.0, *(mm for _, mm in flaws))  # with 0 first, max passes over NaN
                self._stretch = _FlawStretch(label, flaws[0][0], number, depth_mm=deepest_mm)
                self._store()
        elif label not in no_flaw:
            stretch.last = number
            stretch.depth_mm = max(stretch.depth_mm, depth_mm)
        elif self._readings_since_flaw >= _MERGE_READINGS:
            self._store()
            self._stretch = None

    def _store(self) -> None:
        if (stretch := self._stretch) is None:
            return
        details = self.details.copy()
        if stretch.depth_mm:
            details["depth_mm"] = round(stretch.depth_mm, 2)
        if not stretch.stored_id:
            stretch.stored_id = self._records.add_indication(
                self._job_id, "microwave", stretch.label, stretch.first, stretch.last, details=details
            ).id
        elif stretch.last != stretch.stored_last:
            self._records.update_indication(stretch.stored_id, last=stretch.last, details=details)
        stretch.stored_last = stretch.last


class _Tick(NamedTuple):
    """A source's hits in a tenth of a second. Counting by ticks keeps memory from growing with the hit rate."""

    number: int
    hits_before: int
    first_reading: int


@dataclass
class _Alarm:
    indication: str
    last_reading: int
    details: IndicationDetails


class HitWatch:
    """Counts each source's hits, and stores an indication when a source reaches its limit in `alarms_per_minute`."""

    def __init__(self, records: Records, job_id: str, model: Model, alarms_per_minute: dict[str, int]) -> None:
        self._records, self._job_id, self.alarm_limits = records, job_id, alarms_per_minute
        self.sources = (*model.classes, UNKNOWN)
        self.alarms: dict[str, _Alarm] = {}  # those now raised, by source
        self._ticks: defaultdict[str, deque[_Tick]] = defaultdict(deque)
        self._totals: Counter[str] = Counter()
        self._last_reading: dict[str, int] = {}
        self._began_s: float | None = None

    @property
    def elapsed_s(self) -> float:
        """The time since the first update."""
        return 0.0 if self._began_s is None else clock.now_s() - self._began_s

    def set_alarm(self, source: str, per_minute: float | None) -> None:
        """Set a source's limit, or with None remove it. Raises `InputError` for an unknown source or a bad rate."""
        if source not in self.sources:
            raise InputError(f'the model has no source "{source}"; choose from {", ".join(self.sources)}')
        if per_minute is not None and not (per_minute >= 1 and per_minute % 1 == 0):
            raise InputError("an alarm needs a whole number of hits a minute, 1 or more")
        self.pause()
        self.alarms.pop(source, None)
        self.alarm_limits.pop(source, None)
        if per_minute is not None:
            self.alarm_limits[source] = int(per_minute)
        change = "removed" if per_minute is None else f"set at {per_minute:.0f} hits a minute"
        self._records.add_notice(self._job_id, "acoustic", f"Alarm on {source} {change}.")

    def per_minute(self, source: str) -> int:
        """Return how many hits the source gave in the last minute."""
        ticks, too_old = self._ticks[source], int(self.elapsed_s * _TICKS_PER_S) - 60 * _TICKS_PER_S
        while ticks and ticks[0].number <= too_old:
            ticks.popleft()
        return self._totals[source] - ticks[0].hits_before if ticks else 0

    def take(self, update: Update) -> str:
        """Follow one update of a `Listener`. Return a sentence on the alarms that it raised, or ""."""
        self._began_s = self._began_s or clock.now_s()
        if readings := update.readings:
            tick = int(self.elapsed_s * _TICKS_PER_S)
            for source, number in zip(readings.verdicts.labels.tolist(), readings.ids.tolist(), strict=True):
                if not self._ticks[source] or self._ticks[source][-1].number != tick:
                    self._ticks[source].append(_Tick(tick, self._totals[source], number))
                self._totals[source] += 1
                self._last_reading[source] = number
        raised = [source for source in self.sources if self._update_alarm(source, self.per_minute(source))]
        rates = "; ".join(f"{source} reached {self.alarm_limits[source]} hits a minute" for source in raised)
        return rates and f"Alarm: {rates}."

    def pause(self) -> None:
        """Bring the records up to date with the alarms that are still raised."""
        for alarm in self.alarms.values():
            self._records.update_indication(alarm.indication, last=alarm.last_reading, details=alarm.details)

    def _update_alarm(self, source: str, hits: int) -> bool:
        """Return whether the source's alarm was raised just now."""
        limit, alarm = self.alarm_limits.get(source), self.alarms.get(source)
        if limit is None:
            return False
        if alarm and hits < _ALARM_ENDS_AT_SHARE * limit:
            self.pause()
            del self.alarms[source]
        elif alarm:
            alarm.last_reading = self._last_reading[source]
            alarm.details["per_minute"] = max(alarm.details["per_minute"], hits)
        elif hits >= limit:
            first, last = self._ticks[source][0].first_reading, self._last_reading[source]
            details: IndicationDetails = {"per_minute": hits, "alarm_per_minute": limit}
            stored = self._records.add_indication(self._job_id, "acoustic", source, first, last, details=details)
            self.alarms[source] = _Alarm(stored.id, last, details)
            return True
        return False
