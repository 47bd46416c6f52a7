"""A model as one JavaScript function of one sample, for the profiler in a report."""

from __future__ import annotations

from base64 import b64encode
from math import prod
from string import Template
from typing import NamedTuple

import numpy as np

from bpfast.export.array_code import ArrayCode
from bpfast.export.graph import is_whole
from bpfast.export.intervals import has_curve_intervals, interval, why_no_intervals
from bpfast.model.model import Model
from bpfast.utils.arrays import Array

FUNCTIONS = {
    **{symbol: f"{{}} {symbol} {{}}" for symbol in "+-*/"},
    **{
        name: f"Math.{name}({{}})"
        for name in ["abs", "sqrt", "exp", "log", "sin", "cos", "tanh", "sinh", "asinh"]
    },
    "at_least": "Math.max({}, {})",
    "at_most": "Math.min({}, {})",
    "if_less": "{} < {} ? {} : {}",
    "is_nan": "+Number.isNaN({})",
}
# Every node has an array of its own, and a step that fills it. So a sample allocates nothing, and
# no function is too long for the browser to optimise.
PROGRAM = Template("""(() => {
const bytes = atob("$numbers"), buffer = new Uint8Array(bytes.length);
for (let k = 0; k < bytes.length; k++) buffer[k] = bytes.charCodeAt(k);
const numbers = new Float64Array(buffer.buffer), x = new Float64Array($inputs), steps = [];
function node(size, fill) {
  const cells = new Float64Array(size);
  steps.push(() => fill(cells));
  return cells;
}
function take(sources, given) {
  const places = Int32Array.from(given);
  const all = new Float64Array(sources.reduce((size, source) => size + source.length, 1));
  return node(places.length, cells => {
    let first = 0;
    for (const source of sources) { all.set(source, first); first += source.length; }
    for (let k = 0; k < cells.length; k++) cells[k] = all[places[k]];
  });
}
function product(left, right, terms) {
  const width = right.length / terms;
  const byColumn = right.map((_, k) => right[k % terms * width + Math.floor(k / terms)]);
  return node(left.length / terms * width, cells => {
    for (let k = 0, row = 0; k < cells.length; row += terms) {
      for (let column = 0; column < byColumn.length; column += terms) {
        let sum = 0;
        for (let i = 0; i < terms; i++) sum += left[row + i] * byColumn[column + i];
        cells[k++] = sum;
      }
    }
  });
}
$nodes
const results = {$results};
return sample => {
  x.set(sample);
  for (const step of steps) step();
  return results;
};
})()""")


class Matrix(NamedTuple):
    name: str  # of a Float64Array, which holds it row by row
    shape: tuple[int, ...]


class JavaScript(ArrayCode[Matrix]):
    def __init__(self, model: Model) -> None:
        super().__init__(model, Matrix("x", (1, len(model.inputs))))
        self.numbers = bytearray()
        self.names: dict[str, str] = {}  # by their definitions, so that none is repeated
        self._constants: dict[bytes, str] = {}

    def _define(self, definition: str, shape: tuple[int, ...]) -> Matrix:
        return Matrix(self.names.setdefault(definition, f"v{len(self.names)}"), shape)

    def _cell_by_cell(self, body: str, shape: tuple[int, ...]) -> Matrix:
        size = prod(shape)
        return self._define(
            f"node({size}, y => {{ for (let k = 0; k < {size}; k++) {body} }})", shape
        )

    def constant(self, values: Array) -> Matrix:
        packed = values.astype("<f8").tobytes()
        if packed not in self._constants:
            first = len(self.numbers) // 8
            self._constants[packed] = f"numbers.subarray({first}, {first + values.size})"
            self.numbers += packed
        return self._define(self._constants[packed], np.atleast_2d(values).shape)

    def take(self, sources: list[Matrix], places: Array, zero: bool) -> Matrix:
        if len(sources) == 1 and is_whole(places.reshape(1, -1), (1, prod(sources[0].shape))):
            return Matrix(sources[0].name, places.shape)
        listed = ", ".join(source.name for source in sources)
        return self._define(f"take([{listed}], {self.constant(places).name})", places.shape)

    def apply(self, function: str, arguments: list[Matrix]) -> Matrix:
        rows, columns = shape = np.broadcast_shapes(*(each.shape for each in arguments))
        places: dict[tuple[int, ...], str]
        places = {(1, columns): f"k % {columns}", (rows, 1): f"k / {columns} | 0", (1, 1): "0"}
        cells = (f"{a.name}[{'k' if a.shape == shape else places[a.shape]}]" for a in arguments)
        return self._cell_by_cell(f"y[k] = {FUNCTIONS[function].format(*cells)};", shape)

    def reduce(self, function: str, source: Matrix) -> Matrix:
        rows, columns = source.shape
        combined = FUNCTIONS[function].format("all", f"{source.name}[k * {columns} + i]")
        body = (
            f"{{ let all = {source.name}[k * {columns}]; "
            f"for (let i = 1; i < {columns}; i++) all = {combined}; y[k] = all; }}"
        )
        return self._cell_by_cell(body, (rows, 1))

    def product(self, left: Matrix, right: Matrix, bias: Matrix | None) -> Matrix:
        shape = left.shape[0], right.shape[1]
        sums = self._define(f"product({left.name}, {right.name}, {left.shape[1]})", shape)
        return sums if bias is None else self.apply("+", [sums, bias])


def interval_kinds(model: Model) -> list[str]:
    """Those of ``Model.predict_interval`` that the function gives."""
    return (
        [] if why_no_intervals(model) else ["observation", *["curve"] * has_curve_intervals(model)]
    )


def function(model: Model, level: float) -> str:
    """An expression that holds none of the user's text. The function takes an array of the inputs,
    and returns arrays that its next call overwrites: ``value``, ``novelty``, and for each of the
    ``interval_kinds`` such as "curve", ``curve_low`` and ``curve_high``."""
    code = JavaScript(model)
    arithmetic = code.arithmetic
    nodes = {"value": arithmetic.value, "novelty": arithmetic.novelty.value}
    for kind in interval_kinds(model):
        ends = interval(arithmetic, level, float(kind == "observation"))
        nodes[f"{kind}_low"], nodes[f"{kind}_high"] = ends
    results = ", ".join(f"{key}: {code.result(node).name}" for key, node in nodes.items())
    return PROGRAM.substitute(
        numbers=b64encode(code.numbers).decode(),
        inputs=len(model.inputs),
        nodes="\n".join(f"const {name} = {each};" for each, name in code.names.items()),
        results=results,
    )
