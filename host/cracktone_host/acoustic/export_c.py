from cracktone_host.acoustic.export import c_source as source  # noqa: F401  # SHIM
