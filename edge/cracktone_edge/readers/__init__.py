"""Reading users' files into `Sweeps` and `Hits`. `docs/formats.md` lists what is read and what is assumed.

`folders` lists the files, `detect` finds the format of each, and the module named after that format reads it.
"""

from cracktone_edge.readers.detect import kind_of_data
from cracktone_edge.readers.hits import RecordedTest, read_hits, read_test, stream_hits
from cracktone_edge.readers.options import ReadOptions
from cracktone_edge.readers.sweeps import read_sweeps, stream_sweeps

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
