from cracktone_host.microwave.paper.rankings import resonance_window as resonance_window  # SHIM
