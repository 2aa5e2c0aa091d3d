# SHIM
# ruff: noqa
from cracktone_edge.microwave.tables import closest_on as closest_on
