"""One net's values and derivatives, in scaled units."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bpfast.export.elementary import Maths
from bpfast.export.formulas import ACTIVATIONS
from bpfast.export.graph import Constant, Node, Product, Value, scattered, stored
from bpfast.kernels.contract import Shape
from bpfast.utils.arrays import Array


class Layer(NamedTuple):
    values: Node
    kept: Node  # what the slope of its activation is worked out from


class NetArithmetic:
    """The net's flat weights begin at the place ``first`` of ``parameters``."""

    def __init__(self, shape: Shape, parameters: Node, first: int, maths: Maths) -> None:
        self._shape, self._parameters, self._first, self._maths = shape, parameters, first, maths
        places = np.arange(shape.weights)
        self._matrices, self._links = shape.matrices(places), shape.direct_links(places)
        hidden = [ACTIVATIONS[shape.activation.name]] * (len(self._matrices) - 1)
        self._formulas = [*hidden, ACTIVATIONS[shape.output.name]]

    def layers(self, features: Node) -> list[Layer]:
        values, layers = features, []
        for matrix, formulas in zip(self._matrices, self._formulas, strict=True):
            last = matrix is self._matrices[-1]
            weights, bias = self._weights(matrix[:, :-1].T), self._weights(matrix[:, -1])
            sums: Node = Product(values, weights, bias)
            if last and self._shape.direct:
                sums = stored("linked", sums + Product(features, self._weights(self._links.T)))
            values = stored("outputs" if last else "hidden", formulas.value(self._maths, sums))
            layers.append(Layer(values, sums if formulas.slope_from_sum else values))
        return layers

    def slopes(self, kept: Sequence[Node]) -> Node:
        """``[output, feature]``, by back-propagating every output at once."""
        *hidden, last = (self._weights(matrix[:, :-1]) for matrix in self._matrices)

        def through_outputs(weights: Node) -> Node:
            if self._formulas[-1].normalised:
                weights = weights - Product(kept[-1], weights)
            slope = self._slope(kept, -1)
            return weights * (slope.transposed if isinstance(slope, Node) else slope)

        deltas = through_outputs(last)
        for depth, weights in reversed(list(enumerate(hidden))):
            slope = self._slope(kept, depth)
            if isinstance(slope, Node) and self._shape.sizes[-1] > 1:
                slope = stored("slope", slope)
            deltas = Product(deltas * slope, weights)
        if self._shape.direct:
            deltas = deltas + through_outputs(self._weights(self._links))
        return deltas

    def weight_slopes(self, features: Node) -> list[Node]:
        """For each output of a regression, a row of its derivatives by the flat weights."""
        values, kept = zip(*self.layers(features), strict=True)
        inputs, rows = [features, *values], []
        for one_hot in np.eye(self._shape.sizes[-1]):
            deltas = stored("deltas", Constant("one_hot", one_hot) * self._slope(kept, -1))
            parts = [_outer(deltas, features, self._links)] if self._shape.direct else []
            for depth, matrix in reversed(list(enumerate(self._matrices))):
                parts += [_outer(deltas, inputs[depth], matrix[:, :-1]), (deltas, matrix.T[-1:])]
                if depth:
                    back = Product(deltas, self._weights(matrix[:, :-1]))
                    deltas = stored("deltas", back * self._slope(kept, depth - 1))
            rows.append(scattered("by_weight", (1, self._shape.weights), parts))
        return rows

    def _slope(self, kept: Sequence[Node], depth: int) -> Value:
        return self._formulas[depth].slope(self._maths, kept[depth])

    def _weights(self, places: Array) -> Node:
        return self._parameters.take(np.atleast_2d(places + self._first))


def _outer(deltas: Node, inputs: Node, places: Array) -> tuple[Node, Array]:
    """Each delta times each input, in one row."""
    units, sources = np.indices(places.shape).reshape(2, -1)
    return deltas.columns(units) * inputs.columns(sources), places.reshape(1, -1)
