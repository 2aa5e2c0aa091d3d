"""What is made of a loop's updates while the part is read: the display, and indications or alarms."""

import numpy as np

from cracktone_bridge import clock
from cracktone_edge.job.alarms import Alarms
from cracktone_edge.job.indication_log import IndicationLog
from cracktone_edge.job.rates import SourceRates
from cracktone_edge.job.scan_display import ScanDisplay
from cracktone_edge.live import Update
from cracktone_edge.microwave.model import MicrowaveModel
from cracktone_edge.model import UNKNOWN, Model
from cracktone_edge.records import Readings, Records


class ScanWatch:
    def __init__(self, records: Records, job_id: str, model: MicrowaveModel) -> None:
        self.model = model
        self.display = ScanDisplay(model)
        self.log = IndicationLog(records, job_id, str(model.sound_class))

    def take(self, update: Update) -> bool:
        """Whether an indication was stored."""
        if update.link_error or update.gaps:
            self.pause()
        if not update.readings:
            return False
        self.display.add(update.readings)
        return self.model.sound_class is not None and self.log.add(update.readings)

    def pause(self) -> None:
        self.display.reset()
        self.log.end()


class HitWatch:
    def __init__(self, records: Records, job_id: str, model: Model, alarms_per_minute: dict[str, int]) -> None:
        self.sources = (*model.classes, UNKNOWN)
        self.rates = SourceRates()
        self.alarms = Alarms(records, job_id, alarms_per_minute)
        self.last_hit: Readings | None = None
        self._began_s: float | None = None
        self._deaf_since_s: float | None = None

    @property
    def elapsed_s(self) -> float:
        """Since the first update."""
        return 0.0 if self._began_s is None else clock.now_s() - self._began_s

    def take(self, update: Update) -> str:
        """A sentence on the alarms that this update raised, if any."""
        self._began_s = self._began_s or clock.now_s()
        now_s = self.elapsed_s
        if update.link_error or update.gaps or self._deaf_since_s:
            self.rates.add_gap(self._deaf_since_s or now_s, now_s)
            self._deaf_since_s = now_s if update.link_error else None
        if readings := update.readings:
            for source, number in zip(readings.verdicts.labels.tolist(), readings.ids.tolist(), strict=True):
                self.rates.add(source, number, now_s)
            self.last_hit = readings.take(np.array([-1]))
        before = set(self.alarms.raised)
        self.alarms.follow(self.rates, now_s)
        new = [source for source in self.alarms.raised if source not in before]
        rates = "; ".join(f"{source} reached {self.alarms.limits[source]} hits a minute" for source in new)
        return f"Alarm: {rates}." if new else ""

    def pause(self) -> None:
        self._deaf_since_s = self._deaf_since_s or self.elapsed_s
        self.alarms.store()
