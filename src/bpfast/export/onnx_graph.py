"""A model as an ONNX graph."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from bpfast.export.accuracy import measured
from bpfast.export.array_code import ArrayCode
from bpfast.export.elementary import FLOAT64, CompiledMaths, Maths, Precision, SeriesMaths
from bpfast.export.graph import Node, apply
from bpfast.export.rendered import Rendered
from bpfast.export.wording import identifier
from bpfast.model.model import Model
from bpfast.utils.arrays import Array

try:
    from onnx import helper, numpy_helper
except ImportError as error:
    raise ImportError("exporting to ONNX needs the onnx package: pip install onnx") from error

OPSET, IR_VERSION = 13, 7  # old enough for the runtimes that are built into other programs
OPERATORS = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div", "at_least": "Max", "at_most": "Min"}


class PortableMaths(SeriesMaths):
    """For float64. OpenCV works out Log, Sin and Tanh in single precision, whatever the graph's
    type, and onnxruntime lacks Sinh and Asinh. Both have an exact Exp."""

    def log(self, value: Node) -> Node:
        rough = apply("log", value)
        ratio = value / self.exp(rough)
        return rough + (ratio - 1.0) / (ratio + 1.0) * 2.0  # Halley's step triples the digits

    def sin(self, z: Node) -> Node:
        return CompiledMaths().sin(z)

    def tanh(self, z: Node) -> Node:
        return 1.0 - 2.0 / (self.exp(z + z) + 1.0)


class Onnx(ArrayCode[str]):
    """Every tensor is ``[sample, column]``, which serves for the nodes that have one row."""

    def __init__(self, model: Model, maths: Maths) -> None:
        super().__init__(model, "X", maths)
        self.real = helper.np_dtype_to_tensor_dtype(np.dtype(maths.precision.name))
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Adds a node and returns its result's name. Inputs are such names, or constants."""
        names = [given if isinstance(given, str) else self.constant(given) for given in inputs]
        result = f"{operator.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def constant(self, values: Any) -> str:
        name = f"constant{len(self.constants)}"
        if values.dtype != np.int64:
            values = self.arithmetic.maths.precision.rounded(values)
        self.constants.append(numpy_helper.from_array(values, name))
        return name

    def take(self, sources: list[str], places: Array, zero: bool) -> str:
        source = self("Concat", *sources, axis=1) if sources[1:] else sources[0]
        if zero:
            source = self("Pad", source, np.array([0, 0, 0, 1], np.int64))
        return self("Gather", source, places[0].astype(np.int64), axis=1)

    def apply(self, function: str, arguments: list[str]) -> str:
        first, *others = arguments
        if function == "if_less":
            return self("Where", self("Less", first, others[0]), *others[1:])
        if function == "is_nan":
            return self("Cast", self("IsNaN", first), to=self.real)
        if function == "clamp":
            return self("Min", self("Max", first, self("Neg", *others)), *others)
        return self(OPERATORS.get(function, function.capitalize()), *arguments)

    def reduce(self, function: str, source: str) -> str:
        if function == "+":
            return self("ReduceSum", source, np.array([1], np.int64))
        return self(f"Reduce{OPERATORS[function]}", source, axes=[1])

    def product(self, left: str, right: str, bias: str | None) -> str:
        operands = left, right, *[bias] * bool(bias)
        if self.arithmetic.maths.precision is not FLOAT64:
            return self("Gemm", *operands)
        # OpenCV merges a Gemm with a step by a lone constant, which it misreads if that is float64.
        return self("Neg", self("Gemm", *operands, alpha=-1.0, beta=-1.0))


def render(model: Model, stem: str, precision: Precision = FLOAT64) -> Rendered:
    maths = PortableMaths() if precision is FLOAT64 else Maths(precision)
    notes, warning = measured(model, maths)
    graph, x, y = Onnx(model, maths), model.inputs, model.outputs
    graph("Identity", graph.result(graph.arithmetic.value))
    graph.nodes[-1].output[0] = "Y"
    ends = [
        [helper.make_tensor_value_info(name, graph.real, ["rows", len(columns)])]
        for name, columns in (("X", x), ("Y", y))
    ]
    proto = helper.make_model(
        helper.make_graph(graph.nodes, identifier(stem), ends[0], ends[1], graph.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="bpfast",
        doc_string="\n".join([model.describe(), *notes]),
    )
    classes = None if model.classes is None else list(map(str, model.classes))
    names = {"inputs": x.names, "outputs": y.names, "classes": classes}
    helper.set_model_props(proto, {key: json.dumps(v) for key, v in names.items() if v})
    return Rendered(proto.SerializeToString(), notes, warning)
