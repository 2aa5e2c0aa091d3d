from cracktone_host.acoustic.preparation import as_training_hits as as_training_hits  # SHIM
