from cracktone_edge.records.journal import *  # SHIM  # noqa: F403
