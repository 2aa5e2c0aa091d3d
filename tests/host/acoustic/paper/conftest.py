from functools import cache

import joblib
import numpy as np
import pytest

from cracktone_bridge.sim import plate_waves
from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.readers import read_hits
from tests.support import shared


@cache
def _pencil_breaks():
    hits = read_hits([shared("data/plb")])
    return hits[np.concatenate([np.flatnonzero(hits.labels == angle)[:75] for angle in np.unique(hits.labels)])]


@pytest.fixture
def pencil_breaks():
    """The first 75 kept hits of each angle."""
    return _pencil_breaks()


@pytest.fixture
def plate_hits():
    waveforms_v, labels = plate_waves.labelled_hits(36)
    return Hits(waveforms_v, plate_waves.SAMPLE_RATE_HZ, labels=np.asarray(labels))


@pytest.fixture
def in_this_process():
    with joblib.parallel_config(backend="sequential"):
        yield
