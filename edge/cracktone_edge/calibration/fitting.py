from cracktone_edge.calibration.fit import *  # SHIM  # noqa: F403
