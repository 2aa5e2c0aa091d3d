"""Moved to `cracktone_edge.acoustic.alignment`. This module goes once nothing imports it."""

from collections.abc import Sequence

from cracktone_edge.acoustic import alignment
from cracktone_edge.acoustic.alignment import common_window, onsets, typical_onset
from cracktone_edge.acoustic.hits import Hits, Window

__all__ = ["common_window", "fit_hits", "onsets", "typical_onset"]


def fit_hits(
    hits: Hits,
    window: Window,
    _band: Sequence[float] | None = None,
    _onset: int | None = None,
    *,
    have_ended: bool = False,
) -> Hits:
    return alignment.fit_hits(hits, window, have_ended=have_ended)
