from cracktone_edge.calibration.placements import *  # SHIM  # noqa: F403
