from cracktone_edge.predict import verdict_csv as verdict_csv  # SHIM
