"""From the files that people bring to sweeps and hits. `docs/formats.md` lists what is read and what is assumed."""

from cracktone_edge.readers.formats import kind_of_data
from cracktone_edge.readers.hit_sets import read_hits, stream_hits
from cracktone_edge.readers.options import ReadOptions
from cracktone_edge.readers.recorded_test import RecordedTest, read_test
from cracktone_edge.readers.sweep_sets import read_sweeps, stream_sweeps

__all__ = [
    "ReadOptions",
    "RecordedTest",
    "kind_of_data",
    "read_hits",
    "read_sweeps",
    "read_test",
    "stream_hits",
    "stream_sweeps",
]
