# SHIM
# ruff: noqa
from cracktone_edge.microwave.tables import (
    DEPTH as DEPTH,
    DEPTH_ERROR as DEPTH_ERROR,
    STANDOFF as STANDOFF,
    MAX_BASIS_FUNCTIONS as MAX_BASIS_FUNCTIONS,
    radial_basis as radial_basis,
)

MAX_BUMPS, bumps = MAX_BASIS_FUNCTIONS, radial_basis
