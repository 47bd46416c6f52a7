"""The sources of residuals. Each turns blocks of rows, ``[column, row]`` and in order, into what
the targets are compared with, ``[start, target, row]``. If asked, it also gives the derivatives of
that as ``[start, weight, target, row]``, and otherwise None."""

from __future__ import annotations

from typing import Any

import numpy as np

from bpfast.kernels.activations import Activation
from bpfast.kernels.contract import PackedRows, Shape, Source
from bpfast.kernels.numpy_kernel.network import ForwardPass, add_outer, jacobian_factors
from bpfast.kernels.rows import Rows
from bpfast.utils.arrays import Array, row_chunks


class Values:
    def __init__(self, shape: Shape, weights: Array, table: PackedRows) -> None:
        self.shape, self.weights, self.columns = shape, weights, table.columns

    def __call__(self, block: Array, differentiating: bool) -> tuple[Array, Any]:
        net = ForwardPass(self.shape, self.weights, block[: self.columns.one + 1])
        return net.outputs, net.weight_jacobian() if differentiating else None


class Slopes(Values):
    """An output's derivative by a weight is delta * x. A *rate* is a derivative by one of the
    inputs, so that of the output's slope by the weight is rate(delta) * x + delta * rate(x)."""

    def __call__(self, block: Array, differentiating: bool) -> tuple[Array, Any]:
        inputs, outputs = self.columns.one, self.shape.sizes[-1]
        net = ForwardPass(self.shape, self.weights, block[: inputs + 1])
        slopes, layers = net.slopes(), [w[..., :-1] for w in net.matrices[: len(net.inputs)]]
        # Rates are [input, start, unit, row].
        rates, sum_rates = [np.eye(inputs, dtype=block.dtype)[:, None, :, None]], []
        for w, slope in zip(layers, slopes, strict=True):
            sum_rates.append(w @ rates[-1])
            if self.shape.direct and slope is slopes[-1]:
                sum_rates[-1] += net.matrices[-1] @ rates[0]
            rates.append(slope * sum_rates[-1])
        by_output = rates[-1].transpose(1, 2, 0, 3).reshape(len(self.weights), -1, block.shape[1])
        found = np.concatenate([net.outputs, by_output], axis=1)
        if not differentiating:
            return found, None

        read = [np.pad(rate, [(0, 0), (0, 0), (0, 1), (0, 0)]) for rate in rates[:-1]]
        parts, curvatures = [net.weight_jacobian()], net.curvatures()
        for output in range(outputs):
            by_value, from_above = net.one_hot(output), np.zeros((), block.dtype)
            deltas: list[Array] = []
            delta_rates: list[Array] = []
            for layer in reversed(range(len(layers))):
                bend = curvatures[layer] * by_value
                deltas.insert(0, slopes[layer] * by_value)
                delta_rates.insert(0, bend * sum_rates[layer] + slopes[layer] * from_above)
                if layer:
                    by_value, from_above = (layers[layer].mT @ d[0] for d in (deltas, delta_rates))
            rows = np.zeros((inputs, *self.weights.shape, block.shape[1]), block.dtype)
            add_outer(self.shape, delta_rates, net.inputs_and_ones(), rows)
            add_outer(self.shape, deltas, read, rows)
            parts.append(rows.transpose(1, 2, 0, 3))
        return found, np.concatenate(parts, axis=2)


class FreeRun(Values):
    """The outputs' derivatives by the weights follow S[t] = df/dw + sum of df/dy[t-i] S[t-i]."""

    def __init__(self, shape: Shape, weights: Array, table: PackedRows) -> None:
        super().__init__(shape, weights, table)
        assert table.feedback is not None
        self.feedback = table.feedback
        self.past = np.zeros((len(weights), table.feedback.shape[1]), weights.dtype)
        self.past_rows = np.zeros((*weights.shape, table.feedback.shape[1]), weights.dtype)

    def __call__(self, block: Array, differentiating: bool) -> tuple[Array, Any]:
        columns, count = self.columns, self.shape.sizes[-1]
        x = np.repeat(block[None, : columns.one + 1], len(self.weights), axis=0)
        anchors, targets = block[columns.anchor], block[columns.targets : columns.weights].T
        for t, (anchor, target) in enumerate(zip(anchors, targets, strict=True)):
            x[:, :-1, t] += np.vecdot(self.feedback, self.past[:, None])
            value = ForwardPass(self.shape, self.weights, x[..., t : t + 1]).outputs[..., 0]
            self.past = np.hstack([self.past[:, count:], (1 - anchor) * value + anchor * target])
        net = ForwardPass(self.shape, self.weights, x)
        if not differentiating:
            return net.outputs, None
        rows = net.weight_jacobian()
        by_inputs = [net.by_inputs(net.last_deltas(output)) for output in range(count)]
        by_past = np.einsum("osir,ip->rspo", np.array(by_inputs), self.feedback)
        for t, anchor in enumerate(anchors):
            rows[..., t] += self.past_rows @ by_past[t]
            newest = (1 - anchor) * rows[..., t]
            self.past_rows = np.concatenate([self.past_rows[..., count:], newest], axis=2)
        return net.outputs, rows


SOURCES = {Source.values: Values, Source.slopes: Slopes, Source.free_run: FreeRun}


def curvature_traces(shape: Shape, weights: Array, rows: Rows) -> Array:
    """Each row's share of the trace of J'J for a row weight of one, as ``[start, row]``. The
    values' part is taken at the output's steepest."""
    columns, block = rows.columns, rows.matrix.T.astype(float)
    net = ForwardPass(shape, weights, block[: columns.one + 1])
    steepest = 0.25 if shape.output == Activation.logistic else 1
    traces = np.zeros((len(weights), len(rows)))
    for output in range(columns.outputs):
        deltas = net.backward(steepest * net.one_hot(output))
        for delta, a in jacobian_factors(shape, deltas, net.inputs_and_ones()):
            traces += (delta**2).sum(axis=-2) * (a**2).sum(axis=-2)
    if columns.source == Source.slopes:
        slopes = Slopes(shape, weights, rows.packed(1, float))
        shares = block[columns.weights + columns.outputs :] / np.where(rows.weight, rows.weight, 1)
        for chunk in row_chunks(len(rows), weights.size * columns.target_count):
            jacobian = slopes(block[:, chunk], differentiating=True)[1][:, :, columns.outputs :]
            traces[:, chunk] += np.einsum("swtr,tr->sr", jacobian**2, shares[:, chunk])
    return traces
