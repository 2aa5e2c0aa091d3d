"""The ONNX graph. skl2onnx makes the polynomial's terms; the vote and the tests for `unknown` are added here."""

import numpy as np
import onnx
from onnx import TensorProto, compose, helper, numpy_helper
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import DoubleTensorType
from sklearn.preprocessing import PolynomialFeatures

from cracktone_edge.microwave.decision import Reason
from cracktone_edge.microwave.model import GRAPH_OUTPUTS
from cracktone_edge.microwave.tables import Boxes, MicrowaveTables, tables_of
from cracktone_edge.model import UNKNOWN, ModelDocument
from cracktone_edge.onnx_graph import INPUT_NAME
from cracktone_host.trained import ONNX_OPSETS

_OFFSETS = "offsets"
_SVM_OFFSETS = "svm_offsets"


class _Nodes:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: object, output: str = "", **attributes: object) -> str:
        """Add a node, and return its output's name. An input is the name of another output, or a constant."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = output or f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))  # type: ignore[arg-type]
        return output

    def _constant(self, value: object) -> str:
        array = np.asarray(value)
        name = f"constant_{len(self.constants)}"
        self.constants.append(
            numpy_helper.from_array(array.astype(np.int64) if array.dtype.kind == "i" else array, name)
        )
        return name

    def between(self, values: str, least: object, most: object) -> str:
        return self.add("And", self.add("GreaterOrEqual", values, least), self.add("LessOrEqual", values, most))

    def reduce(self, operator: str, flags: str, axis: int) -> str:
        """ReduceMin is "all" and ReduceMax is "any"."""
        counts = self.add(operator, self.add("Cast", flags, to=TensorProto.INT32), axes=[axis], keepdims=0)
        return self.add("Cast", counts, to=TensorProto.BOOL)


def graph(document: ModelDocument) -> onnx.ModelProto:
    """The input is float32, but the graph computes in float64, as a cubic's terms nearly cancel at the boundary."""
    tables = tables_of(document)
    tone_count = tables.tone_count
    nodes = _Nodes()
    levels = nodes.add("Cast", INPUT_NAME, to=TensorProto.DOUBLE)
    raised = nodes.add("Where", nodes.add("GreaterOrEqual", levels, tables.low), levels, tables.low)
    nodes.add("Sub", nodes.add("Min", raised, tables.high), tables.centre, output=_OFFSETS)
    nodes.add("Gather", _OFFSETS, tables.svm_tones, axis=1, output=_SVM_OFFSETS)

    model: onnx.ModelProto = convert_sklearn(
        PolynomialFeatures(tables.degree, include_bias=False).fit(np.zeros((1, len(tables.svm_tones)))),
        initial_types=[(_SVM_OFFSETS, DoubleTensorType([None, len(tables.svm_tones)]))],
        target_opset=ONNX_OPSETS,
    )
    monomials = compose.add_prefix_graph(model.graph, "monomials_", rename_inputs=False)
    nodes.nodes += monomials.node
    nearest = _vote(nodes, tables, monomials.output[0].name)
    reason = _reason(nodes, tables, levels, nearest)
    names = np.array([*document["classes"], UNKNOWN], dtype=object)
    nodes.add("Gather", names, nearest, output="nearest")
    verdict = nodes.add("Where", nodes.add("Equal", reason, int(Reason.NONE)), nearest, tables.class_count)
    nodes.add("Gather", names, verdict, output="label")

    outputs = {"label": TensorProto.STRING, "nearest": TensorProto.STRING} | dict.fromkeys(
        GRAPH_OUTPUTS, TensorProto.INT64
    )
    whole = helper.make_graph(
        nodes.nodes,
        "cracktone_microwave",
        [helper.make_tensor_value_info(INPUT_NAME, TensorProto.FLOAT, ["rows", tone_count])],
        [helper.make_tensor_value_info(name, element, ["rows"]) for name, element in outputs.items()],
        [*nodes.constants, *monomials.initializer],
    )
    model.graph.CopyFrom(whole)
    model.ClearField("opset_import")
    model.opset_import.append(helper.make_opsetid("", ONNX_OPSETS[""]))
    if any(node.domain for node in nodes.nodes):
        model.opset_import.append(helper.make_opsetid("ai.onnx.ml", ONNX_OPSETS["ai.onnx.ml"]))
    return model


def _vote(nodes: _Nodes, tables: MicrowaveTables, monomials: str) -> str:
    boundaries, pairs = tables.boundaries, tables.pairs
    if not pairs:  # with only one class, a dummy vote always chooses it
        boundaries, pairs = np.zeros((1, boundaries.shape[1])), [(0, 0)]
    firsts, seconds = np.eye(tables.class_count, dtype=np.float32)[np.array(pairs).T]
    above = nodes.add("Greater", nodes.add("MatMul", monomials, boundaries[:, 1:].T), -boundaries[:, 0])
    wins = nodes.add("Cast", above, to=TensorProto.FLOAT)
    votes = nodes.add("Add", nodes.add("MatMul", wins, firsts - seconds), seconds.sum(axis=0))
    return nodes.add("ArgMax", votes, axis=1, keepdims=0, output=GRAPH_OUTPUTS[0])


def _in_no_box(nodes: _Nodes, boxes: Boxes) -> str:
    along = nodes.add("MatMul", _OFFSETS, boxes.axes.reshape(-1, boxes.axes.shape[2]).T)
    between = nodes.between(nodes.add("Reshape", along, [-1, *boxes.floors.shape]), boxes.floors, boxes.ceilings)
    return nodes.add("Not", nodes.reduce("ReduceMax", nodes.reduce("ReduceMin", between, 2), 1))


def _reason(nodes: _Nodes, tables: MicrowaveTables, levels: str, nearest: str) -> str:
    reason: object = int(Reason.NONE)
    if tables.sound >= 0:
        voted_sound = nodes.add("Equal", nearest, tables.sound)
        unlike = nodes.add("And", voted_sound, _in_no_box(nodes, tables.sound_boxes))
        reason = nodes.add("Where", unlike, int(Reason.UNLIKE_SOUND), reason)
    if guard := tables.guard:
        unlike = nodes.add("And", nodes.add("Not", voted_sound), _in_no_box(nodes, guard.flaw_boxes))
        reason = nodes.add("Where", unlike, int(Reason.UNLIKE_FLAW), reason)
        seated = nodes.reduce("ReduceMin", nodes.between(levels, guard.seated_low, guard.seated_high), 1)
        reason = nodes.add("Where", seated, reason, int(Reason.LIFTED))
    in_range = nodes.reduce("ReduceMin", nodes.between(levels, tables.low, tables.high), 1)
    finite = nodes.reduce("ReduceMin", nodes.add("Less", nodes.add("Abs", levels), np.inf), 1)
    reason = nodes.add("Where", in_range, reason, int(Reason.OUT_OF_RANGE))
    return nodes.add("Where", finite, reason, int(Reason.NOT_FINITE), output=GRAPH_OUTPUTS[1])
