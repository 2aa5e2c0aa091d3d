"""A freshly trained model, and its way into a model folder."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from cracktone_edge.arrays import Floats
from cracktone_edge.errors import CracktoneError
from cracktone_edge.files import write_files
from cracktone_edge.model import (
    CARD_NAME,
    DIGEST_KEY,
    DOCUMENT_NAME,
    ENGINES,
    GRAPH_NAME,
    Document,
    Model,
    build_model,
    sealed,
)

if TYPE_CHECKING:  # slow to import, and studies never save
    import onnx

# Older runtimes refuse newer versions.
ONNX_OPSETS = {"": 17, "ai.onnx.ml": 3}
_ONNX_IR_VERSION = 8
_CHECKS_PER_LABEL = 2
_MAX_CANDIDATES = 200
# Engines round differently, so a few rows on a boundary may differ; more than that is a fault in an export.
_MIN_ENGINE_AGREEMENT = 0.9


@dataclass(frozen=True)
class TrainedModel:
    """The graph and the card are made only on saving, so that a validation loop does not pay for them."""

    document: Document
    """`kind`, `method`, `classes`, `input`, `tables`, `quality` and `provenance`."""
    check_candidates: Floats
    """Rows of every class, and some that are `unknown`, to choose the check vectors from."""
    make_graph: Callable[[], "onnx.ModelProto"]
    make_card: Callable[[], str] | None = None

    @cached_property
    def model(self) -> Model:
        """The `table` engine, without a trip to the disk."""
        return build_model(sealed(self.document))

    def save(self, folder: str | PathLike[str]) -> None:
        document = dict(self.model.document)
        document["provenance"] = document["provenance"] | {"cracktone": version("cracktone")}
        proto = self.make_graph()
        proto.ir_version = _ONNX_IR_VERSION
        proto.metadata_props.add(key=DIGEST_KEY, value=document["digest"])
        graph = proto.SerializeToString()
        document["checks"] = self._check_vectors(document, graph)
        contents: dict[str, bytes | str] = {GRAPH_NAME: graph, DOCUMENT_NAME: _one_part_a_line(document)}
        if self.make_card:
            contents[CARD_NAME] = self.make_card()
        write_files(Path(folder), contents)
        if not self.make_card:  # an earlier model's card would describe the wrong model
            Path(folder, CARD_NAME).unlink(missing_ok=True)

    def _check_vectors(self, document: Document, graph: bytes) -> Document:
        candidates = self.check_candidates[np.isfinite(self.check_candidates).all(axis=1)]
        spread = np.linspace(0, len(candidates) - 1, min(len(candidates), _MAX_CANDIDATES)).astype(int)
        # The shortest decimals that give the same float32 keep the file small.
        rows = candidates[spread].astype(np.float32).astype(str).astype(np.float64)
        table, *others = (build_model(document, engine, graph).judge(rows) for engine in ENGINES)
        agreed = np.ones(len(rows), dtype=bool)
        for engine, verdicts in zip(ENGINES[1:], others, strict=True):
            same_label = verdicts.labels == table.labels
            if same_label.mean() < _MIN_ENGINE_AGREEMENT:
                raise CracktoneError(
                    f"the {engine} engine differs from the tables on {1 - same_label.mean():.0%} of the training data, "
                    "so no model was written"
                )
            agreed &= same_label & (verdicts.nearest == table.nearest)
        chosen = np.concatenate(
            [np.flatnonzero(agreed & (table.labels == label))[:_CHECKS_PER_LABEL] for label in np.unique(table.labels)]
        )
        return {
            "inputs": rows[chosen].tolist(),
            "labels": table.labels[chosen].tolist(),
            "nearest": table.nearest[chosen].tolist(),
        }


def _one_part_a_line(document: Document) -> str:
    parts = (f" {json.dumps(name)}: {json.dumps(part, allow_nan=False)}" for name, part in document.items())
    return "{\n" + ",\n".join(parts) + "\n}\n"
