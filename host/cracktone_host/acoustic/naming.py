from cracktone_host.acoustic.assembly import renamed as renamed  # SHIM
