from cracktone_edge.readers.sweeps import sweep_batches as sweep_batches  # SHIM
