"""cracktone: crack detection from microwave tones, and source identification for acoustic emission.

    import cracktone as ct

    model = ct.train(ct.read_hits("test/"))
    model.judge(ct.read_hits("another test/")).to_frame()

`docs/api.md` is the reference. A name is imported when it is first used, so this package works on the base install.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cracktone_edge.acoustic.hits import Hits as Hits
    from cracktone_edge.errors import CracktoneError as CracktoneError
    from cracktone_edge.errors import InputError as InputError
    from cracktone_edge.microwave.mapping import map_scan as map_scan
    from cracktone_edge.microwave.sweeps import Sweeps as Sweeps
    from cracktone_edge.model import UNKNOWN as UNKNOWN
    from cracktone_edge.model import Model as Model
    from cracktone_edge.model import Verdicts as Verdicts
    from cracktone_edge.model import load_model as load_model
    from cracktone_edge.readers import ReadOptions as ReadOptions
    from cracktone_edge.readers import read_hits as read_hits
    from cracktone_edge.readers import read_sweeps as read_sweeps
    from cracktone_edge.readers import read_test as read_test
    from cracktone_edge.readers import stream_hits as stream_hits
    from cracktone_edge.readers import stream_sweeps as stream_sweeps
    from cracktone_host.acoustic.report import write_report as write_report
    from cracktone_host.estimators import HitClassifier as HitClassifier
    from cracktone_host.estimators import HitClusterer as HitClusterer
    from cracktone_host.estimators import HitFeatures as HitFeatures
    from cracktone_host.estimators import ToneClassifier as ToneClassifier
    from cracktone_host.microwave.map_report import write_map as write_map
    from cracktone_host.trained import TrainedModel as TrainedModel
    from cracktone_host.trained import export as export
    from cracktone_host.trained import teach as teach
    from cracktone_host.trained import train as train

    __version__: str

_NAMES_BY_MODULE = {
    "cracktone_edge.acoustic.hits": ["Hits"],
    "cracktone_edge.errors": ["CracktoneError", "InputError"],
    "cracktone_edge.microwave.mapping": ["map_scan"],
    "cracktone_edge.microwave.sweeps": ["Sweeps"],
    "cracktone_edge.model": ["UNKNOWN", "Model", "Verdicts", "load_model"],
    "cracktone_edge.readers": ["ReadOptions", "read_hits", "read_sweeps", "read_test", "stream_hits", "stream_sweeps"],
    "cracktone_host.acoustic.report": ["write_report"],
    "cracktone_host.estimators": ["HitClassifier", "HitClusterer", "HitFeatures", "ToneClassifier"],
    "cracktone_host.microwave.map_report": ["write_map"],
    "cracktone_host.trained": ["TrainedModel", "export", "teach", "train"],
}
_MODULES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("importlib.metadata").version("cracktone")
        if name not in _MODULES:
            raise AttributeError(f"module 'cracktone' has no attribute {name!r}")
        with import_module("cracktone_host.extras").naming_the_missing_extra():
            globals()[name] = getattr(import_module(_MODULES[name]), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
