"""The table of activations. Each formula works in place on a layer's weighted sums."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bpfast.kernels.activations import Activation
from bpfast.utils.arrays import Array


class Formula(NamedTuple):
    # Turns the sums into values, and returns what the slope is later found from: those values, or
    # else the slopes themselves.
    activate: Callable[[Array], Array]
    # Multiplies deltas by the slope, given what `activate` returned.
    times_slope: Callable[[Array, Array], Array]
    # The second derivative, from the value and the slope.
    curvature: Callable[[Array, Array], Array] = lambda a, slope: np.zeros_like(a)


def _times(delta: Array, slope: Array) -> Array:
    delta *= slope
    return delta


def _logistic(z: Array) -> Array:
    np.exp(np.negative(z, out=z), out=z)
    z += 1
    return np.reciprocal(z, out=z)


def _softplus(z: Array) -> Array:
    small = np.exp(-abs(z))  # which cannot overflow
    slope = np.where(z > 0, 1, small) / (1 + small)
    np.add(np.maximum(z, 0), np.log1p(small), out=z)
    return slope


def _sin(z: Array) -> Array:
    slope = np.cos(z)
    np.sin(z, out=z)
    return slope


_LINEAR = Formula(lambda z: z, lambda delta, a: delta)
FORMULAS = {
    Activation.linear: _LINEAR,
    Activation.tanh: Formula(
        lambda z: np.tanh(z, out=z),
        lambda delta, a: _times(_times(delta, 1 - a), 1 + a),
        lambda a, slope: -2 * a * slope,
    ),
    Activation.logistic: Formula(
        _logistic,
        lambda delta, a: _times(_times(delta, a), 1 - a),
        lambda a, slope: (1 - 2 * a) * slope,
    ),
    Activation.relu: Formula(
        lambda z: np.maximum(z, 0, out=z), lambda delta, a: _times(delta, a > 0)
    ),
    Activation.softmax: _LINEAR,  # left to log_softmax, since the loss needs the logits
    Activation.softplus: Formula(_softplus, _times, lambda a, slope: slope * (1 - slope)),
    Activation.sin: Formula(_sin, _times, lambda a, slope: -a),
}


def log_softmax(logits: Array) -> Array:
    shifted = logits - logits.max(axis=-2, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-2, keepdims=True))
