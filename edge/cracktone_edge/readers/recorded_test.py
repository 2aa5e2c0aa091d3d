from cracktone_edge.readers.hits import stream_features as stream_features  # SHIM
