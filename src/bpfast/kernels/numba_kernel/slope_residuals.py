"""Residuals of the net's outputs, and of their slopes by its inputs.

An output's derivative by a weight is delta * x. A *rate* is a derivative by one of the inputs, so
the derivative of the output's slope by that weight is rate(delta) * x + delta * rate(x).
"""

from __future__ import annotations

from bpfast.kernels.numba_kernel import derivatives as net
from bpfast.kernels.numba_kernel.activation import find_curvatures
from bpfast.kernels.numba_kernel.linking import routine
from bpfast.kernels.numba_kernel.misfit import FIND_MISFIT
from bpfast.kernels.numba_kernel.product import ADD, ASSIGN
from bpfast.kernels.numba_kernel.records import Work
from bpfast.kernels.numba_kernel.residuals import (
    begin_block,
    compare,
    counts,
    end_block,
    load_inputs,
)
from bpfast.kernels.numba_kernel.vectors import Reals, filled, lanes, load, mul_add, store


@routine
def _find_delta_rates(work: Work, weights: Reals, by_values: Reals) -> None:
    """A delta is slope * by_value, and both of those change with the inputs."""
    rates, step = work.delta_rates, lanes(work)
    for layer in range(work.layer_count - 1, -1, -1):
        this, hidden = work.layers[layer], layer + 1 < work.layer_count
        if hidden:
            net.sum_down(work, weights, layer + 1, rates, rates, work.inputs)
        values, slopes = work.unit_values + this.above, work.unit_slopes + this.above
        kind = net.activation_of(work, layer)
        find_curvatures(kind, this.units * step, work.curvatures, values, slopes)
        for u in range(0, this.units * step, step):
            bend = load(work.curvatures + u) * load(by_values + this.above + u)
            for i in range(work.inputs):
                at = this.above + u + i * work.array_width
                from_above = load(slopes + u) * load(rates + at) if hidden else filled(work, 0.0)
                store(rates + at, mul_add(bend, load(work.sum_rates + at), from_above))


@routine
def _add_output(work: Work, weights: Reals, rows: Reals, o: int, find: int) -> None:
    width, place = work.array_width, net.first_output(work) + o * lanes(work)
    values, deltas, row = work.unit_values, work.by_sums + o * width, work.jacobian_rows
    if find != FIND_MISFIT:
        net.outer(work, deltas, values, row, ASSIGN)
        _find_delta_rates(work, weights, work.by_values + o * width)
    if counts(work, rows, o):
        compare(work, rows, o, values + place, row, find)
    for i in range(work.inputs):
        target, rates = work.outputs + o * work.inputs + i, work.value_rates + i * width
        if counts(work, rows, target):
            if find != FIND_MISFIT:
                net.outer(work, work.delta_rates + i * width, values, row, ASSIGN)
                net.outer(work, deltas, rates, row, ADD)
            compare(work, rows, target, rates + place, row, find)


@routine
def add_residuals(
    work: Work, weights: Reals, block: Reals, count: int, first: bool, find: int
) -> None:
    begin_block(work, first, find)
    for g in range(count):
        rows = block + g * work.columns * work.pack_rows
        load_inputs(work, rows)
        net.forward(work, weights, True)
        for layer in range(work.layer_count):
            net.sum_up(work, weights, layer, work.value_rates, work.sum_rates, work.inputs)
            net.times_slopes(work, layer, work.sum_rates, work.value_rates, work.inputs)
        if find != FIND_MISFIT:
            net.backward(work, weights, False)
        for o in range(work.outputs):
            _add_output(work, weights, rows, o, find)
    end_block(work)
