"""Recording hits of one known source, for training."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cracktone_bridge.sim.plate_waves import SOURCES
from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.acoustic.screening import faults
from cracktone_edge.errors import InputError
from cracktone_edge.job.rehearsal import emitting
from cracktone_edge.job.steps import Outcome, Step
from cracktone_edge.live.listener import CONTINUOUS
from cracktone_edge.records import Readings
from cracktone_edge.records.runs import hits_of

MOST_HITS = 1000
_ADVISED_HITS = 20
_SIMULATED_RATE_HZ = 10


def reference_hits_step(label: str, keep: Callable[[Hits], None]) -> Step:
    batches: list[Hits] = []

    def watch(readings: Readings) -> str:
        hits = hits_of(readings.raw, readings.run.settings)
        hits = hits.take(
            (faults(hits.waveforms_v) == "") & ~np.isin(readings.verdicts.reasons, ("clipped", CONTINUOUS))
        )
        room = MOST_HITS - sum(map(len, batches))
        if room and len(hits):
            batches.append(hits.take(slice(room)))
        return f"{sum(map(len, batches))} hits so far"

    def take() -> Outcome:
        if not batches:
            raise InputError("no usable hit has been heard yet")
        waveforms_v = np.concatenate([hits.waveforms_v for hits in batches])
        keep(replace(batches[0], waveforms_v=waveforms_v, labels=np.full(len(waveforms_v), label)))
        return Outcome(True, f"Saved {len(waveforms_v)} reference hits of {label}.")

    return Step(
        f"Reference hits: {label}",
        f"Make {_ADVISED_HITS} or more hits of this source, and no others.",
        f"{MOST_HITS} hits. Clipped and silent ones are left out.",
        "pencil",
        emitting(_SIMULATED_RATE_HZ, label) if label in SOURCES else emitting(0),
        take,
        button="Save the hits",
        watch=watch,
    )
