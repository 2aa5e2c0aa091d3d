from cracktone_edge.acoustic.hit_table import csv_chunks as csv_chunks  # SHIM
