"""Residuals of a free run: the rows are steps in time, and the net reads its own past outputs.

The outputs' derivatives by the weights follow S[t] = df/dw + sum of df/dy[t - i] * S[t - i]. The
past outputs and their S are kept in rings, in which each step replaces the oldest. The feedback
holds each row twice, so that it can be read in the rings' order. A step needs the one before it, so
the lanes must hold starts.
"""

from __future__ import annotations

from bpfast.kernels.numba_kernel import derivatives as net
from bpfast.kernels.numba_kernel.cells import fill, scale
from bpfast.kernels.numba_kernel.linking import routine
from bpfast.kernels.numba_kernel.misfit import FIND_MISFIT
from bpfast.kernels.numba_kernel.product import ADD, ASSIGN, product
from bpfast.kernels.numba_kernel.records import Work
from bpfast.kernels.numba_kernel.residuals import (
    begin_block,
    column,
    compare,
    counts,
    end_block,
    load_inputs,
)
from bpfast.kernels.numba_kernel.vectors import Reals, lanes, load, mul_add, store


@routine
def _differentiate(work: Work, weights: Reals, feedback: Reals) -> None:
    step, width, past, outputs = lanes(work), work.array_width, work.past_outputs, work.outputs
    row = work.weight_count * step
    net.backward(work, weights, True)
    links, by_inputs = (feedback, 1, 2 * past, True), (work.by_values, width, step, False)
    result = work.by_past, step, past * step
    product(work, past, outputs, work.inputs, links, by_inputs, result, ASSIGN)
    for o in range(outputs):
        to = work.jacobian_rows + o * row
        net.outer(work, work.by_sums + o * width, work.unit_values, to, ASSIGN)
    earlier, by_past = (work.past_rows, step, row, False), (work.by_past, past * step, step, False)
    result = work.jacobian_rows, step, row
    product(work, work.weight_count, outputs, past, earlier, by_past, result, ADD)


@routine
def add_residuals(
    work: Work, weights: Reals, block: Reals, count: int, first: bool, find: int
) -> None:
    step, past, size = lanes(work), work.past_outputs, work.weight_count * lanes(work)
    begin_block(work, first, find)
    if first:
        fill(work, work.past, 0.0, past * step)
        fill(work, work.past_rows, 0.0, past * size)
        work.oldest = 0
    for g in range(count):
        rows, feedback = block + g * work.columns, work.feedback + (past - work.oldest)
        load_inputs(work, rows)
        links, fed = (feedback, 2 * past, 1, True), (work.past, 0, step, False)
        product(work, work.inputs, 1, past, links, fed, (work.unit_values, step, 0), ADD)
        net.forward(work, weights, find != FIND_MISFIT)
        if find != FIND_MISFIT:
            _differentiate(work, weights, feedback)
        anchor = column(work, rows, work.inputs + 1)
        for o in range(work.outputs):
            value = work.unit_values + net.first_output(work) + o * step
            row, slot = work.jacobian_rows + o * size, work.oldest + o
            if counts(work, rows, o):
                compare(work, rows, o, value, row, find)
            anchored = anchor * column(work, rows, work.target_column + o)
            store(work.past + slot * step, mul_add(1.0 - anchor, load(value), anchored))
            if find != FIND_MISFIT:
                scale(work.past_rows + slot * size, 1.0 - anchor, row, size)
        work.oldest = 0 if work.oldest + work.outputs == past else work.oldest + work.outputs
    end_block(work)
