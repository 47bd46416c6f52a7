"""Where the starts begin."""

from __future__ import annotations

import numpy as np

from bpfast.kernels.activations import Activation
from bpfast.kernels.contract import Shape
from bpfast.training.streams import uniform_by_start
from bpfast.training.training_set import TrainingSet
from bpfast.utils.arrays import Array
from bpfast.utils.random import Purpose

# Any other activation is given the first weights that suit tanh.
RECTIFIERS = (Activation.relu,)
GAINS = {Activation.logistic: 2}  # it is tanh, stretched to twice the width


def first_weights(data: TrainingSet, shape: Shape, init: object, seed: int, starts: range) -> Array:
    weights = uniform_by_start(seed, Purpose.weights, starts, shape.weights)
    if isinstance(init, tuple):
        weights = init[0] + (init[1] - init[0]) * weights
    else:
        weights = 2 * weights - 1
        *hidden, last = shape.matrices(weights)
        for layer in hidden:
            (_nguyen_widrow if init == "nguyen-widrow" else _keep_variance)(layer, shape.activation)
        last *= 1 / np.sqrt(last.shape[-1])
        shape.direct_links(weights)[:] = 0  # they have no symmetry to break
        if init == "nguyen-widrow" and hidden:
            _span_inputs(hidden[0], data)
    _settle_constants(shape, weights, data)
    return weights


def _keep_variance(layer: Array, activation: Activation) -> None:
    """Glorot's size for tanh and He's for ReLU, with biases of the same size."""
    units, fan_in = layer.shape[-2:]
    if activation in RECTIFIERS:
        layer *= np.sqrt(6 / fan_in) / 2
    else:
        layer *= np.sqrt(6 / (fan_in + units)) * GAINS.get(activation, 1)


def _nguyen_widrow(layer: Array, activation: Activation) -> None:
    """Spreads the units' steep regions over inputs in [-1, 1]."""
    units, inputs = layer.shape[-2], layer.shape[-1] - 1
    length = 0.7 * units ** (1 / inputs) * GAINS.get(activation, 1)
    layer[..., :-1] /= np.linalg.norm(layer[..., :-1], axis=-1, keepdims=True)
    layer *= length


def _span_inputs(layer: Array, data: TrainingSet) -> None:
    """Moves a first layer made for [-1, 1] onto the scaled inputs' real range."""
    low, high = data.train.x.min(axis=0), data.train.x.max(axis=0)
    constant = data.data.inputs.constant[data.encoding.source] | (low == high)
    layer[..., :-1] /= np.where(constant, 1, high / 2 - low / 2)
    layer[..., -1] -= (layer[..., :-1] * ((low + high) / 2)).sum(axis=-1)


def _settle_constants(shape: Shape, weights: Array, data: TrainingSet) -> None:
    """No gradient reaches the weights of a constant input, so random ones would stay in the
    model. A constant target is simply written into its bias."""
    layers, links, idle = shape.matrices(weights), shape.direct_links(weights), data.idle_features
    layers[0][..., idle] = links[..., idle[: links.shape[-1]]] = 0
    outputs = data.data.outputs
    for output in np.flatnonzero(outputs.constant[list(data.served)]):
        target = float(data.target_encoding.encode(outputs.low)[data.served[output]])
        if shape.output == Activation.logistic:
            target = 2 * np.arctanh(np.clip(2 * target - 1, -1 + 1e-12, 1 - 1e-12))
        elif shape.output == Activation.tanh:
            target = np.arctanh(np.clip(target, -1 + 1e-12, 1 - 1e-12))
        layers[-1][:, output, :-1] = links[:, output] = 0
        layers[-1][:, output, -1] = target
