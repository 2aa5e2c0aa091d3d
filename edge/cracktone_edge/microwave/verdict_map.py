# SHIM
# ruff: noqa
from cracktone_edge.microwave.model import verdict_map as verdict_map
