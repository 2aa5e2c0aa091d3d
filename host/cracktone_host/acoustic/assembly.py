"""From tables and the hits behind them to a model that can be saved."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from cracktone_edge.acoustic.alignment import input_contract
from cracktone_edge.acoustic.hits import Hits
from cracktone_edge.acoustic.spectra import Spectra
from cracktone_edge.acoustic.tables import Tables
from cracktone_edge.arrays import Floats
from cracktone_edge.model import Document
from cracktone_host.acoustic.blending import blends
from cracktone_host.acoustic.portraits import portraits
from cracktone_host.acoustic.preparation import evenly
from cracktone_host.trained import TrainedModel

if TYPE_CHECKING:  # slow to import, and needed only on saving
    import onnx

CAUTION = (
    "A cluster is not a damage mechanism, and pencil-lead breaks do not validate one. "
    "Confirm what a source is by other means before acting on its name."
)
_SET_UP_LIMIT = "The model knows one kind of sensor on one structure. Retrain it when either changes."
_SIMULATED_LIMIT = "It was trained on simulated hits, and says nothing about a real structure."
_CHECK_SAMPLES = 2**17
_CHECK_MARGIN = 0.05
_DRIFT_QUANTILE = 0.95


def cluster_names(count: int) -> list[str]:
    return [f"cluster-{number}" for number in range(1, count + 1)]


def assemble(
    method: str,
    hits: Hits,
    features: Floats,
    tables: Tables,
    classes: Sequence[str],
    quality: Document,
    simulated: bool,
) -> TrainedModel:
    """`quality` brings `weak`, `summary` and the method's own figures, and may bring `capability` and `limits`."""
    nearest, novelty = tables.place(features)
    known = novelty <= 1
    spectra = tables.features if isinstance(tables.features, Spectra) else None
    low_hz, high_hz = spectra.frequencies_hz(hits.sample_rate_hz)[[0, -1]] if spectra else (0, hits.sample_rate_hz / 2)
    scope = (
        f"It judges hits of {hits.window.samples} samples at {hits.sample_rate_hz / 1e6:g} MS/s, "
        f"from {low_hz / 1e3:.0f} to {high_hz / 1e3:.0f} kHz, and was trained on {len(hits):,} of them."
    )
    document = {
        "kind": "acoustic",
        "method": method,
        "classes": list(classes),
        "input": input_contract(hits, (low_hz, high_hz)),
        "tables": tables.stored(),
        "quality": quality
        | {
            "capability": [*quality.get("capability", []), scope],
            "limits": [*quality.get("limits", []), _SET_UP_LIMIT, CAUTION],
            "class_hits": np.bincount(nearest[known], minlength=len(classes)).tolist(),
            "unknown_hits": int((~known).sum()),
            "drift_novelty": round(float(np.clip(np.quantile(np.nan_to_num(novelty), _DRIFT_QUANTILE), 0.8, 0.95)), 3),
        },
        "provenance": {
            "hits": len(hits),
            "channels": None if hits.channels is None else np.unique(hits.channels).tolist(),
            "simulated": False,
        },
        "portraits": portraits(hits, features, tables, len(classes)),
    }
    # The hits furthest inside their limits come first, so that another machine's rounding cannot fail a check.
    typical = np.concatenate(
        [np.flatnonzero(nearest == index)[np.argsort(novelty[nearest == index])[:2]] for index in range(len(classes))]
    )
    others = evenly(len(hits), min(_CHECK_SAMPLES // hits.window.samples, 100))
    rows = blends(hits.waveforms_v, nearest, np.concatenate([typical, others[novelty[others] < 0.9]]))
    odd = np.zeros((2, hits.window.samples))
    if spectra:
        rows = rows[np.abs(tables.place(spectra.features(rows))[1] - 1) > _CHECK_MARGIN]
        odd[1] = np.random.default_rng(0).normal(size=hits.window.samples).round(2)
    trained = trained_model(document, np.vstack([odd, rows]))
    return marked_simulated(trained) if simulated else trained


def marked_simulated(trained: TrainedModel) -> TrainedModel:
    quality, provenance = trained.document["quality"], trained.document["provenance"]
    marks = {
        "quality": quality
        | {"summary": f"Simulated hits. {quality['summary']}", "limits": [_SIMULATED_LIMIT, *quality["limits"]]},
        "provenance": provenance | {"simulated": True},
    }
    return trained_model(trained.document | marks, trained.check_candidates)


def trained_model(document: Document, check_candidates: Floats) -> TrainedModel:
    return TrainedModel(document, check_candidates, partial(_graph, document), partial(_card, document))


def _graph(document: Document) -> "onnx.ModelProto":
    from cracktone_host.acoustic.graph import graph_of

    return graph_of(document)


def _card(document: Document) -> str:
    from cracktone_host.acoustic.card import card_of

    return card_of(document)
