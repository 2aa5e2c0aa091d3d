from cracktone_edge.records.readings import *  # SHIM  # noqa: F403
