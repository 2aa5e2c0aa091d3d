from cracktone_edge.calibration.procedure import *  # SHIM  # noqa: F403
