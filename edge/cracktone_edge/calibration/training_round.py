from cracktone_edge.calibration.training_sweeps import *  # SHIM  # noqa: F403
