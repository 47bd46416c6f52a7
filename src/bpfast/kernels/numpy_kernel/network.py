"""Forward and backward passes, batched over starts. Values are ``[start, unit, row]``, and the
inputs ``x`` are ``[input and a one, row]``, or have an axis for the starts too."""

from __future__ import annotations

import numpy as np

from bpfast.kernels.contract import Shape
from bpfast.kernels.numpy_kernel.activation import FORMULAS, Formula
from bpfast.utils.arrays import Array


class ForwardPass:
    """A net's values on some rows, from which derivatives can be carried back."""

    def __init__(self, shape: Shape, weights: Array, x: Array) -> None:
        self.shape, self.matrices = shape, shape.matrices_and_links(weights)
        self.inputs = [x]  # of each layer; only the first has the one
        self._slope_sources = []
        z = self.matrices[0] @ x
        for w in self.matrices[1 : len(shape.sizes) - 1]:
            self._slope_sources.append(FORMULAS[shape.activation].activate(z))
            self.inputs.append(z)
            z = w[..., :-1] @ z + w[..., -1:]
        if shape.direct:
            z += self.matrices[-1] @ x[..., :-1, :]
        self._slope_sources.append(FORMULAS[shape.output].activate(z))
        self.outputs: Array = z  # under softmax, the logits

    def times_output_slope(self, delta: Array) -> Array:
        """In place."""
        return FORMULAS[self.shape.output].times_slope(delta, self._slope_sources[-1])

    def backward(self, delta: Array) -> list[Array]:
        """Each layer's deltas, from the last one's: derivatives by the weighted sums."""
        deltas, times_slope = [delta], FORMULAS[self.shape.activation].times_slope
        for layer in range(len(self.inputs) - 1, 0, -1):
            transposed = self.matrices[layer][..., :-1].mT
            one_unit = transposed.shape[-1] == 1
            below = transposed * deltas[0] if one_unit else transposed @ deltas[0]
            deltas.insert(0, times_slope(below, self._slope_sources[layer - 1]))
        return deltas

    def add_gradient(self, sums: list[Array], delta: Array) -> None:
        """``sums`` are shaped as ``matrices``, and ``delta`` is the last layer's."""
        deltas, x = self.backward(delta), self.inputs[0]
        sums[0] += deltas[0] @ x.mT
        for layer in range(1, len(deltas)):
            sums[layer][..., :-1] += deltas[layer] @ self.inputs[layer].mT
            sums[layer][..., -1] += deltas[layer].sum(axis=-1)
        if self.shape.direct:
            sums[-1] += delta @ x[:-1].mT

    def by_inputs(self, delta: Array) -> Array:
        """Derivatives by the inputs, from the last layer's deltas."""
        found = self.matrices[0][..., :-1].mT @ self.backward(delta)[0]
        return found + self.matrices[-1].mT @ delta if self.shape.direct else found

    def inputs_and_ones(self) -> list[Array]:
        """What each layer's weights and biases read."""
        hidden = (np.concatenate([a, np.ones_like(a[:, :1])], axis=1) for a in self.inputs[1:])
        return [self.inputs[0], *hidden]

    def slopes(self) -> list[Array]:
        """Of each layer's activation."""
        pairs = zip(self._formulas(), self._slope_sources, strict=True)
        return [formula.times_slope(np.ones_like(source), source) for formula, source in pairs]

    def curvatures(self) -> list[Array]:
        layers = zip(self._formulas(), [*self.inputs[1:], self.outputs], self.slopes(), strict=True)
        return [formula.curvature(values, slopes) for formula, values, slopes in layers]

    def _formulas(self) -> list[Formula]:
        hidden = [FORMULAS[self.shape.activation]] * (len(self.inputs) - 1)
        return [*hidden, FORMULAS[self.shape.output]]

    def one_hot(self, output: int) -> Array:
        """The outputs' derivatives by one of them."""
        seed = np.zeros_like(self.outputs)
        seed[..., output, :] = 1
        return seed

    def last_deltas(self, output: int) -> Array:
        """One output's derivatives by the last layer's sums."""
        return self.times_output_slope(self.one_hot(output))

    def weight_jacobian(self) -> Array:
        """The outputs' derivatives by the weights, as ``[start, weight, output, row]``."""
        starts, outputs, rows = self.outputs.shape
        jacobian = np.zeros((starts, self.shape.weights, outputs, rows), self.outputs.dtype)
        for output in range(outputs):
            deltas = self.backward(self.last_deltas(output))
            add_outer(self.shape, deltas, self.inputs_and_ones(), jacobian[:, :, output])
        return jacobian


def jacobian_factors(
    shape: Shape, deltas: list[Array], inputs: list[Array]
) -> list[tuple[Array, Array]]:
    """For each weight matrix, the deltas and inputs whose outer product is its part of J."""
    links = [(deltas[-1], inputs[0][..., :-1, :])] * shape.direct
    return [*zip(deltas, inputs, strict=True), *links]


def add_outer(shape: Shape, deltas: list[Array], inputs: list[Array], out: Array) -> None:
    """Adds those products to ``out[..., weight, row]``."""
    factors = jacobian_factors(shape, deltas, inputs)
    for first, (delta, a) in zip(shape.first_weights, factors, strict=False):
        part = delta[..., None, :] * a[..., None, :, :]
        part = part.reshape(*part.shape[:-3], -1, part.shape[-1])
        out[..., first : first + part.shape[-2], :] += part


def weight_jacobian(shape: Shape, weights: Array, x: Array) -> Array:
    return ForwardPass(shape, weights, x).weight_jacobian()
