"""An acoustic model as a C99 header, and as an ONNX graph."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np

from cracktone_edge.acoustic import fixed, screening
from cracktone_edge.acoustic.model import build
from cracktone_edge.acoustic.paper_features import DEFINITIONS
from cracktone_edge.acoustic.spectra import Spectra
from cracktone_edge.acoustic.tables import Tables, tables_of
from cracktone_edge.model import UNKNOWN, ModelDocument
from cracktone_edge.onnx_graph import INPUT_NAME
from cracktone_host.c_source import c_list, c_string
from cracktone_host.trained import ONNX_OPSETS

if TYPE_CHECKING:
    import onnx

_MAX_CHECK_BYTES = 8192

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("cracktone_host"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters |= {"c_string": c_string, "c_list": lambda values: c_list(np.ravel(values).tolist())}


def c_source(document: ModelDocument) -> str:
    """The text of a C header that holds the model's integer tables, its arithmetic and a self-test."""
    model = build(document, "table", None)
    integers = fixed.integer_tables(model.tables)
    waveforms_v = np.array(document["checks"]["inputs"])
    waveforms_v = waveforms_v[screening.fault_codes(waveforms_v) == screening.GOOD]
    spectra = integers.spectra
    inputs = integers.input_of(spectra.magnitudes(waveforms_v) if spectra else model.features(waveforms_v))
    nearest, novelty = integers.place(inputs)
    labels = np.where(novelty <= 1, nearest, -1)
    checks = np.unique(labels, return_index=True)[1][: max(_MAX_CHECK_BYTES // (4 * inputs[0].size), 2)]
    names = () if spectra else document["tables"]["features"]
    return _TEMPLATES.get_template("acoustic.h").render(
        model=model,
        tables=integers,
        spectra=spectra,
        fixed=fixed,
        features=[(name, DEFINITIONS[name]) for name in names],
        check_inputs=inputs[checks],
        check_labels=labels[checks],
        check_nearest=nearest[checks],
    )


# The graph. Its libraries are imported late, as they are slow to import and the header needs none of them.

Node = Any
"""An operator of skl2onnx's algebra, or the name of the input."""

_OPSET = ONNX_OPSETS[""]
_FLOAT = 1  # onnx.TensorProto.FLOAT


def graph_of(document: ModelDocument) -> "onnx.ModelProto":
    """The model's graph. Its input is raw samples, or the features for one of the paper's frameworks."""
    from skl2onnx.common.data_types import FloatTensorType, Int64TensorType, StringTensorType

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
    """A node of the graph. Python floats become float32 constants, and integers and lists of them int64."""
    from skl2onnx.algebra import onnx_ops

    constants = {float: np.float32, int: np.int64, list: np.int64}
    nodes = [np.array(value, constants[type(value)]) if type(value) in constants else value for value in inputs]
    return getattr(onnx_ops, f"Onnx{name}")(*nodes, **{"op_version": _OPSET} | attributes)


def _named(index: Node, classes: Sequence[str], output: str) -> Node:
    table = {"keys_int64s": list(range(len(classes))), "values_strings": list(classes), "default_string": UNKNOWN}
    return _op("LabelEncoder", index, **table, op_version=2, output_names=[output])


def _log_spectra(samples: Node, spectra: Spectra, width: int) -> Node:
    for _ in range(spectra.halvings):
        samples = _op("Add", *(_op("Slice", samples, [odd], [width - 1 + odd], [1], [2]) for odd in (0, 1)))
        width //= 2
    # ONNX's DFT operator is slow, so this is a matrix product. The runtime works the matrix out once, on loading.
    times = np.arange(spectra.points)[:, None].astype(np.int64)
    steps = _op("Mod", _op("Mul", times, list(range(spectra.band.start, spectra.band.stop))), spectra.points)
    angles = _op("Mul", _op("Cast", steps, to=_FLOAT), 2 * np.pi / spectra.points)
    starts = (spectra.first_sample + spectra.hop * np.arange(spectra.frames, dtype=np.int64)) >> spectra.halvings
    frames = _op("Gather", samples, _op("Clip", _op("Add", starts[:, None], times.T), 0, width - 1), axis=1)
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
    from skl2onnx.algebra.onnx_operator import OnnxSubEstimator
    from sklearn.cluster import KMeans
    from sklearn.preprocessing import StandardScaler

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
    return _op("ReduceSum", _op("Cast", flags, to=_FLOAT), [1])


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
