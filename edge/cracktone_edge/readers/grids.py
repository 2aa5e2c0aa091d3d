from cracktone_edge.microwave.sweeps import Tones as Tones  # SHIM
from cracktone_edge.readers.sweep_values import same_grid as same_grid  # SHIM
