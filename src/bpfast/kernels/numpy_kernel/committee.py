"""Prediction: the mean of several nets and its derivatives, from and to original units."""

from __future__ import annotations

from typing import Any

import numpy as np

from bpfast.kernels.activations import Activation
from bpfast.kernels.contract import Committee
from bpfast.kernels.numpy_kernel import encoding
from bpfast.kernels.numpy_kernel.activation import log_softmax
from bpfast.kernels.numpy_kernel.network import ForwardPass
from bpfast.utils.arrays import Array, row_chunks


@np.errstate(all="ignore")
def predict(committee: Committee, x: Array, y: Array, dy_dx: Array | None) -> bool:
    finite = bool(np.isfinite(x).all())
    for rows in row_chunks(len(x), max(max(net.shape.sizes) for net in committee.nets)):
        sums, encoded = np.zeros_like(y[rows]), None
        totals = None if dy_dx is None else np.zeros_like(dy_dx[rows])
        for (shape, weights), own, shares in zip(
            committee.nets, committee.encoding_of, committee.shares, strict=True
        ):
            features, outputs = committee.encodings[own], np.flatnonzero(shares)
            if own != encoded:
                raw, encoded = x[rows, features["source"]], own
                scaled = encoding.unclipped(features, raw)
                finite &= bool(np.isfinite(scaled).all())
                inputs = np.vstack([encoding.finished(features, raw, scaled).T, np.ones(len(raw))])
            net = ForwardPass(shape, weights, inputs)
            softmax = shape.output == Activation.softmax
            values = np.exp(log_softmax(net.outputs)) if softmax else net.outputs
            sums[:, outputs] += shares[outputs] * values.T
            if totals is not None:
                slopes = _slopes(net, values) * shares[outputs, None]
                slopes *= encoding.slopes(features, raw, scaled)[:, None]
                cells: Any = np.s_[:, outputs[:, None], features["source"]]
                np.add.at(totals, cells, slopes)
        y[rows] = sums * committee.y_scale + committee.y_offset
        if dy_dx is not None:
            dy_dx[rows] = totals * committee.y_scale[:, None]
    return finite and bool(np.isfinite(y).all())


def _slopes(net: ForwardPass, outputs: Array) -> Array:
    """``[row, output, feature]``, in scaled units."""
    slopes = []
    for output in range(len(outputs)):
        if net.shape.output == Activation.softmax:
            delta = outputs[output] * (net.one_hot(output) - outputs)
        else:
            delta = net.last_deltas(output)
        slopes.append(net.by_inputs(delta).T)
    return np.stack(slopes, axis=1)
