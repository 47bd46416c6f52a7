"""Prediction: the mean of several nets and its derivatives, from and to original units."""

from __future__ import annotations

from bpfast.kernels.numba_kernel.activation import SOFTMAX, softmax, times_slope
from bpfast.kernels.numba_kernel.cells import add_scaled, fill, packs
from bpfast.kernels.numba_kernel.linking import routine
from bpfast.kernels.numba_kernel.network import forward, propagate, values
from bpfast.kernels.numba_kernel.product import ADD, product
from bpfast.kernels.numba_kernel.records import Work
from bpfast.kernels.numba_kernel.vectors import (
    Reals,
    filled,
    lane,
    lane_sum,
    lanes,
    load,
    mul_add,
    store,
)


@routine
def _scale_inputs(work: Work, x: Reals, rows: int) -> None:
    to, inputs, step = work.gathered, work.inputs, lanes(work)
    zeros = filled(work, 0.0)  # or NaN, once a value is not finite
    for first in range(0, rows, step):
        for r in range(step):  # spare lanes repeat the last row
            row = x + min(first + r, rows - 1) * inputs
            for c in range(inputs):
                to[c * step + r] = row[c]
        for c in range(inputs):
            value = (load(to + c * step) - work.x_offset[c]) / work.x_scale[c]
            zeros = mul_add(value, 0.0, zeros)
            store(to + c * step, value)
        store(to + inputs * step, filled(work, 1.0))
        to = to + (inputs + 1) * step
    work.finite &= lane(lane_sum(zeros), 0) == 0


@routine
def _add_slopes(member: Work, output: int, slopes: Reals) -> None:
    """Carries one output's derivative back to the scaled inputs."""
    step, span = lanes(member), member.count * lanes(member)
    out, deltas = values(member, member.layer_count - 1), member.deltas
    for o in range(member.outputs):
        own = filled(member, o == output)
        for i in range(0, span, step):
            value = load(out + o * span + i)
            if member.output == SOFTMAX:
                delta = load(out + output * span + i) * (own - value)
            else:
                delta = times_slope(member.output, own, value)
            store(deltas + o * span + i, delta * member.share)
    for layer in range(member.layer_count - 1, 0, -1):
        propagate(member, layer, member.weights, deltas, deltas)
    by_input, by_row = (member.weights, 1, member.inputs + 1, True), (deltas, step, span, False)
    units, result = member.layers[0].units, (slopes, span, step)
    product(member, member.inputs, member.count, units, by_input, by_row, result, ADD)


@routine
def _unscale_slopes(work: Work, dy_dx: Reals, rows: int, span: int) -> None:
    for o in range(work.outputs):
        for c in range(work.inputs):
            factor, entry = (
                work.y_scale[o] / work.x_scale[c],
                o * work.inputs + c,
            )
            for r in range(rows):
                dy_dx[r * work.outputs * work.inputs + entry] = (
                    work.slopes[entry * span + r] * factor
                )


@routine
def predict(work: Work) -> None:
    """``work`` is the first of ``member_count`` workspaces, one for each net."""
    outputs, first = work.outputs, 0
    while first < work.rows_to_predict:
        here = min(work.block_packs * lanes(work), work.rows_to_predict - first)
        count = packs(work, here)
        span = count * lanes(work)
        _scale_inputs(work, work.x + first * work.inputs, here)
        fill(work, work.sums, 0.0, outputs * span)
        fill(work, work.slopes, 0.0, outputs * work.inputs * span * work.differentiating)
        for index in range(work.member_count):
            member = work[index]
            forward(member, member.weights, work.gathered, work.inputs + 1, count)
            share, out = filled(work, member.share), values(member, member.layer_count - 1)
            for g in range(count if member.output == SOFTMAX else 0):
                softmax(member, out + g * lanes(work), span)
            add_scaled(work.sums, work.sums, share, out, outputs * span)
            for o in range(outputs * work.differentiating):
                _add_slopes(member, o, work.slopes + o * work.inputs * span)
        if work.differentiating:
            _unscale_slopes(work, work.dy_dx + first * outputs * work.inputs, here, span)
        for o in range(outputs):
            for r in range(here):
                work.y[(first + r) * outputs + o] = (
                    work.sums[o * span + r] * work.y_scale[o] + work.y_offset[o]
                )
        first += here
