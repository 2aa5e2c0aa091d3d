"""How fast this device judges and stores readings."""

import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cracktone_edge.arrays import Floats
from cracktone_edge.files import home
from cracktone_edge.model import Model
from cracktone_edge.records import INSPECTION, Records, Setup
from cracktone_edge.records.readings import RunSettings

_BATCH_VALUES = 2**17
# About what the live loops gather between commits.
_STORED_ROWS = {"microwave": 4, "acoustic": 12}
_COMMITS = 40
_ADC_CODE_LIMIT = 2047


class Rates(NamedTuple):
    """Readings a second."""

    one_by_one: float
    in_batches: float
    judged_and_stored: float


def measure(model: Model) -> Rates:
    """Time the model on its own check vectors, and store them in a temporary file on the disk that holds records."""
    checks = np.array(model.document["checks"]["inputs"], dtype=np.float32)
    width = checks.shape[1]
    batch = np.resize(checks, (max(_BATCH_VALUES // width, len(checks)), width))
    return Rates(
        one_by_one=len(checks) / _seconds(lambda: [model.predict_one(row) for row in checks]),
        in_batches=len(batch) / _seconds(lambda: model.predict(batch)),
        judged_and_stored=_stored_per_s(model, np.resize(checks, (_STORED_ROWS[model.kind], width))),
    )


def _seconds(work: Callable[[], object]) -> float:
    timer = timeit.Timer(work)
    calls, _ = timer.autorange()
    return min(timer.repeat(3, calls)) / calls


def _stored_per_s(model: Model, rows: Floats) -> float:
    microwave = model.kind == "microwave"
    volts_per_code = float(np.abs(rows).max()) / _ADC_CODE_LIMIT
    raw = rows if microwave else np.rint(rows / volts_per_code).astype(np.int16)
    settings: RunSettings = {} if microwave else {"volts_per_code": volts_per_code, "zero_code": 0}
    home().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home()) as folder, Records.open(Path(folder, "records.db")) as records:
        job = records.start_job("Speed test", "", "", guided=False)
        setup = Setup(job.id, model.kind, INSPECTION, model.id, model.document["input"], {}, None, "", None, settings)
        writer, times_s = records.start_run(setup, model.document), np.zeros(len(rows))
        seconds = timeit.timeit(
            lambda: writer.append(times_s, raw, model.judge(rows), rows if microwave else None), number=_COMMITS
        )
    return _COMMITS * len(rows) / seconds
