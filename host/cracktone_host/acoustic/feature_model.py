from cracktone_host.acoustic.assembly import feature_model as feature_model  # SHIM
