from cracktone_edge.live.listener import judge_hits as judge_hits  # SHIM
from cracktone_edge.live.loop import estimate_names as estimate_names  # SHIM
