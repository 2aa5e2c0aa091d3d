"""An acoustic model as an ONNX graph: skl2onnx's scaler and k-means, and its operators for the rest."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from skl2onnx.algebra import onnx_ops
from skl2onnx.algebra.onnx_operator import OnnxSubEstimator
from skl2onnx.common.data_types import FloatTensorType, Int64TensorType, StringTensorType
from sklearn.cluster import KMeans
from sklearn.preprocessing import StandardScaler

from cracktone_edge.acoustic import screening
from cracktone_edge.acoustic.spectra import Spectra
from cracktone_edge.acoustic.tables import Tables, tables_of
from cracktone_edge.model import UNKNOWN, Document
from cracktone_edge.onnx_graph import INPUT_NAME
from cracktone_host.trained import ONNX_OPSETS

Node = Any
"""An operator of skl2onnx's algebra, or the name of the input."""

_OPSET = ONNX_OPSETS[""]


def graph_of(document: Document) -> onnx.ModelProto:
    """`X` is raw samples for the default methods, and the features for one of the paper's frameworks."""
    tables = tables_of(document)
    spectra = tables.features if isinstance(tables.features, Spectra) else None
    width = document["input"]["samples"] if spectra else len(tables.mean)
    features = _log_spectra(INPUT_NAME, spectra, width) if spectra else INPUT_NAME
    owner, novelty = _placed(features, tables)
    class_index = _op("Where", _op("Less", novelty, np.inf), owner, 0, output_names=["class_index"])
    known = _op("LessOrEqual", novelty, 1.0)
    outputs = {"class_index": (class_index, Int64TensorType), "novelty": (novelty, FloatTensorType)}
    if spectra:
        fault = _fault(INPUT_NAME)
        known = _op("And", known, _op("Equal", fault, screening.GOOD))
        outputs["fault"] = (fault, Int64TensorType)
    label = _named(_op("Where", known, class_index, -1), document["classes"], "verdict")
    nearest = _named(class_index, document["classes"], "nearest")
    outputs = {"verdict": (label, StringTensorType), "nearest": (nearest, StringTensorType)} | outputs
    proto: onnx.ModelProto = label.to_onnx(
        [(INPUT_NAME, FloatTensorType([None, width]))],
        outputs=[(name, kind([None])) for name, (_, kind) in outputs.items()],
        other_outputs=[nearest],
        target_opset=ONNX_OPSETS,
    )
    # skl2onnx's k-means takes the name "label" for its own output.
    new_names = {"label": "centre", "verdict": "label"}
    for node in proto.graph.node:
        for names in (node.input, node.output):
            names[:] = [new_names.get(name, name) for name in names]
    proto.graph.output[0].name = "label"
    return proto


def _op(name: str, *inputs: object, **attributes: object) -> Node:
    """Python floats become float32 constants, and integers and lists of them int64."""
    constants = {float: np.float32, int: np.int64, list: np.int64}
    nodes = [np.array(value, constants[type(value)]) if type(value) in constants else value for value in inputs]
    return getattr(onnx_ops, f"Onnx{name}")(*nodes, op_version=_OPSET, **attributes)


def _named(index: Node, classes: Sequence[str], output: str) -> Node:
    return onnx_ops.OnnxLabelEncoder(
        index,
        keys_int64s=list(range(len(classes))),
        values_strings=list(classes),
        default_string=UNKNOWN,
        op_version=2,
        output_names=[output],
    )


def _log_spectra(samples: Node, spectra: Spectra, width: int) -> Node:
    for _ in range(spectra.halvings):
        samples = _op("Add", *(_op("Slice", samples, [odd], [width - 1 + odd], [1], [2]) for odd in (0, 1)))
        width //= 2
    # ONNX's DFT operator is slow, so this is a matrix product. The runtime works the matrix out once, on loading.
    times = np.arange(spectra.points)[:, None].astype(np.int64)
    steps = _op("Mod", _op("Mul", times, list(range(spectra.band.start, spectra.band.stop))), spectra.points)
    angles = _op("Mul", _op("Cast", steps, to=onnx.TensorProto.FLOAT), 2 * np.pi / spectra.points)
    starts = (spectra.first_sample + spectra.hop * np.arange(spectra.frames, dtype=np.int64))[
        :, None
    ] >> spectra.halvings
    frames = _op("Gather", samples, _op("Clip", _op("Add", starts, times.T), 0, width - 1), axis=1)
    # Scaled to its own size first, so that the squares below stay inside float32 at any gain.
    frames = _op("Sub", frames, _op("ReduceMean", frames, axes=[1, 2]))
    frames = _op("Div", frames, _op("ReduceMax", frames, axes=[1, 2]))
    parts = [_op("MatMul", frames, _op("Mul", _op(wave, angles), spectra.taper[:, None])) for wave in ("Cos", "Sin")]
    squares = _op("Add", *(_op("Mul", part, part) for part in parts))
    levels = _op("Flatten", _op("MatMul", spectra.pooling, _op("Sqrt", squares)))
    logs = _op("Log", _op("Add", _op("Div", levels, _op("ReduceMean", levels, axes=[1])), float(spectra.floor)))
    if not spectra.power_shares:
        return logs
    powers = _op("ReduceSum", squares, [1], keepdims=0)
    return _op("Concat", logs, _op("Div", powers, _op("ReduceSum", powers, [1])), axis=1)


def _placed(features: Node, tables: Tables) -> tuple[Node, Node]:
    scaler = StandardScaler(with_std=False).fit(tables.mean[None])
    k_means = KMeans(len(tables.centres))
    k_means.cluster_centers_ = tables.centres
    centred = _op("Identity", OnnxSubEstimator(scaler, features, op_version=_OPSET))
    points = _op("MatMul", centred, tables.projection)
    chosen = _op("Identity", OnnxSubEstimator(k_means, points, op_version=_OPSET)[0])
    offsets = _op("Sub", points, _op("Gather", tables.centres, chosen))
    squared = _op("Div", _squares(offsets), _op("Gather", tables.radii**2, chosen))
    if tables.basis is not None and tables.residual_limits is not None:
        residuals = _op("Sub", _squares(centred), _squares(_op("MatMul", centred, tables.basis)))
        squared = _op("Max", squared, _op("Div", residuals, _op("Gather", tables.residual_limits**2, chosen)))
    return _op("Gather", tables.owners.astype(np.int64), chosen), _op("Sqrt", squared, output_names=["novelty"])


def _squares(rows: Node) -> Node:
    return _op("ReduceSumSquare", rows, axes=[1], keepdims=0)


def _count(flags: Node) -> Node:
    return _op("ReduceSum", _op("Cast", flags, to=onnx.TensorProto.FLOAT), [1])


def _fault(samples: Node) -> Node:
    later, earlier = _op("Slice", samples, [1], [2**31], [1]), _op("Slice", samples, [0], [-1], [1])
    changes = _op("Abs", _op("Sub", later, earlier))
    step = _op("ReduceMin", _op("Where", _op("Equal", changes, 0.0), np.inf, changes), axes=[1])
    top, bottom = _op("ReduceMax", samples, axes=[1]), _op("ReduceMin", samples, axes=[1])
    span = _op("Sub", top, bottom)
    reach = _op("Max", _op("Mul", step, screening.SHOULDER_STEPS), _op("Mul", span, screening.SHOULDER_SHARE))
    flat, clipped = [], []
    for depths in (_op("Sub", top, samples), _op("Sub", samples, bottom)):
        count = _count(_op("Equal", depths, 0.0))
        shoulders = _op("Sub", _count(_op("LessOrEqual", depths, reach)), count)
        flat.append(_op("GreaterOrEqual", count, float(screening.FLAT_TOP_SAMPLES)))
        clipped.append(_op("And", flat[-1], _op("Greater", count, _op("Add", shoulders, 1.0))))
    silent = _op("And", _op("Or", *flat), _op("LessOrEqual", span, _op("Mul", step, screening.SILENT_STEPS)))
    not_finite = _op("IsNaN", _op("ReduceSum", _op("Sub", samples, samples), [1]))
    code = _op("Where", _op("Or", *clipped), screening.CLIPPED, screening.GOOD)
    code = _op("Where", not_finite, screening.NOT_FINITE, _op("Where", silent, screening.SILENT, code))
    return _op("Reshape", code, [-1], output_names=["fault"])
