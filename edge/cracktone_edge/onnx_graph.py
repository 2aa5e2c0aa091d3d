"""Running a model's graph in ONNX Runtime."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from cracktone_edge.arrays import Floats
from cracktone_edge.errors import InputError
from cracktone_edge.model import DIGEST_KEY, ModelDocument

INPUT_NAME = "X"


class Graph:
    def __init__(self, graph: bytes | None, document: ModelDocument) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no narrower base class
            raise InputError(f"ONNX Runtime cannot load model.onnx ({error})") from error
        if self._session.get_modelmeta().custom_metadata_map.get(DIGEST_KEY) != document["digest"]:
            raise InputError("model.onnx and model.json are from different models")

    def run(self, batch: Floats, outputs: Sequence[str]) -> list[NDArray[Any]]:
        with np.errstate(over="ignore"):
            return list(self._session.run(list(outputs), {INPUT_NAME: batch.astype(np.float32, copy=False)}))
