from cracktone_edge.readers.folders import Paths as Paths  # SHIM
