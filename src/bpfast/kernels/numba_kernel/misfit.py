"""The data term of the objective, and its gradient, over a table or a batch of its rows."""

from __future__ import annotations

import math

from bpfast.kernels.contract import GRADIENT, Loss
from bpfast.kernels.numba_kernel.activation import softmax, times_slopes
from bpfast.kernels.numba_kernel.cells import copy, datum, packs, total
from bpfast.kernels.numba_kernel.gradient import add_block, finish
from bpfast.kernels.numba_kernel.linking import helper, hook, routine
from bpfast.kernels.numba_kernel.network import forward, kept_slopes, total_sums, values
from bpfast.kernels.numba_kernel.product import ADD, ASSIGN
from bpfast.kernels.numba_kernel.records import TableRecord, Work
from bpfast.kernels.numba_kernel.team import hand_in
from bpfast.kernels.numba_kernel.vectors import (
    Pack,
    Reals,
    filled,
    lane,
    lanes,
    load,
    mul_add,
    raised,
    store,
    transpose_square,
)

IN_ORDER = -1  # in place of an offset into the row orders
SQUARED, CROSS_ENTROPY = int(Loss.squared), int(Loss.cross_entropy)
FIND_MISFIT, FIND_GRADIENT, FIND_JACOBIAN = range(3)  # each includes those before it


@hook
def add_residuals(
    work: Work, weights: Reals, block: Reals, count: int, first: bool, find: int
) -> None:
    """Where ``work.source`` is not the net's own outputs: adds ``count`` packs of rows to
    ``work.misfit``, and their gradient to ``work.sums``. The ``first`` block begins a pass."""


@helper
def _row(work: Work, order: int, place: int) -> int:
    return place if order == IN_ORDER else work.orders[order + place]


@routine
def _gather(work: Work, table: TableRecord, order: int, first: int, rows: int) -> None:
    """Copies single rows into packs. The rest of the last pack gets weight zero."""
    columns, pack_rows, step = work.columns, work.pack_rows, lanes(work)
    by_squares, top = work.pack_starts == 1 and columns >= step, 0
    while top < rows:
        here, to, following = min(pack_rows, rows - top), work.gathered + top * columns, 0
        while following < columns:
            left = min(following, columns - step)  # the last square overlaps
            for r in range(pack_rows):
                source = table.data + _row(work, order, first + top + min(r, here - 1)) * columns
                if by_squares:
                    store(to + (left + r) * step, load(source + left))
                else:
                    for c in range(columns):
                        to[c * pack_rows + r] = source[c]
            if by_squares:
                transpose_square(to + left * step, step)
            following += step if by_squares else columns
        for c in range(work.weight_column, columns):
            weights = to + c * pack_rows
            for r in range(here, pack_rows):
                weights[r] = 0.0
            work.batch_weight += work.cell_share * lane(total(work, datum(work, weights)), 0)
        top += pack_rows


@routine
def subtract_noise(work: Work, order: int, first: int, rows: int) -> None:
    """Leaves outputs minus noise in the spare buffer; the slopes still need the plain outputs."""
    outputs, span = work.outputs, work.count * lanes(work)
    copy(work, work.spare, values(work, work.layer_count - 1), outputs * span)
    for s in range(work.pack_starts):
        noise = work.noise + work.indices[s] * work.train.rows * outputs
        for r in range(rows):
            row = _row(work, order, first + r)
            for o in range(outputs):
                work.spare[o * span + r * work.pack_starts + s] -= noise[row * outputs + o]


@helper
def _column(work: Work, pack: int, index: int) -> Pack:
    return datum(work, work.rows + (pack * work.columns + index) * work.pack_rows)


@helper
def _squares(work: Work, out: Reals, compared: Reals) -> Pack:
    squares, at, stride = filled(work, 0.0), 0, work.columns * work.pack_rows
    for o in range(work.outputs):
        targets = work.rows + (work.target_column + o) * work.pack_rows
        weights = work.rows + (work.weight_column + o * work.weight_step) * work.pack_rows
        for g in range(work.count):
            error = load(compared + at) - datum(work, targets + g * stride)
            weighted = error * datum(work, weights + g * stride)
            squares = mul_add(weighted, error, squares)
            store(work.spare + at, weighted)
            at += lanes(work)
    slopes = kept_slopes(work, work.layer_count - 1)
    times_slopes(work, work.output, out, work.spare, out, slopes, at)
    return squares * 0.5


@helper
def _cross_entropy(work: Work, outputs: Reals) -> Pack:
    entropy, span = filled(work, 0.0), work.count * lanes(work)
    for g in range(work.count):
        out = outputs + g * lanes(work)
        chosen, weight = filled(work, 0.0), _column(work, g, work.weight_column)
        for o in range(work.outputs):
            chosen = mul_add(load(out + o * span), _column(work, g, work.target_column + o), chosen)
        entropy = mul_add(weight, softmax(work, out, span) - chosen, entropy)
        for o in range(work.outputs):
            store(
                out + o * span,
                weight * (load(out + o * span) - _column(work, g, work.target_column + o)),
            )
    return entropy


@routine
def add_losses(work: Work, noisy: bool) -> None:
    """Adds the block's misfit to ``work.misfit``, and replaces the outputs with their deltas."""
    out = values(work, work.layer_count - 1)
    part = filled(work, math.nan)
    if work.loss == SQUARED:
        part = total(work, _squares(work, out, work.spare if noisy else out))
    elif work.loss == CROSS_ENTROPY:
        part = total(work, _cross_entropy(work, out))
    for s in range(work.pack_starts):
        work.misfit[s] += lane(part, s)


@routine
def measure(
    work: Work,
    table: TableRecord,
    order: int,
    begin: int,
    end: int,
    weights: Reals,
    with_gradient: bool,
    noisy: bool,
) -> bool:
    """Fills ``work.misfit`` and the gradient slot. Returns false if it was cancelled."""
    gradient = work.vectors + GRADIENT * work.size
    sums = gradient if work.pack_starts > 1 else work.sums
    for s in range(work.pack_starts):
        work.misfit[s] = 0.0
    work.batch_weight = 0.0
    first = begin
    while first < end:
        if first > 0 and raised(work.cancel):
            return False
        here = min(work.block_packs * work.pack_rows, end - first)
        block = table.data + first * work.columns
        if order != IN_ORDER or not table.in_packs:
            _gather(work, table, order, first, here)
            block = work.gathered
        if work.source:
            find = FIND_GRADIENT if with_gradient else FIND_MISFIT
            add_residuals(work, weights, block, packs(work, here), first == begin, find)
        else:
            forward(work, weights, block, work.columns, packs(work, here))
            if noisy:
                subtract_noise(work, order, first, here)
            add_losses(work, noisy)
            if with_gradient:
                add_block(work, weights, here, sums, ADD if first > begin else ASSIGN)
        first += here
    if with_gradient and work.source:
        total_sums(work, work.sums, gradient, work.weight_count)
    elif with_gradient and work.pack_starts == 1:
        finish(work, gradient)
    return True


@routine
def measure_all(
    work: Work, table: TableRecord, weights: Reals, with_gradient: bool, noisy: bool
) -> bool:
    count, gradient = packs(work, table.rows), work.vectors + GRADIENT * work.size
    for part in range(work.first_part, work.end_part):
        begin = count * part // work.parts * work.pack_rows
        end = min(count * (part + 1) // work.parts * work.pack_rows, table.rows)
        if not measure(work, table, IN_ORDER, begin, end, weights, with_gradient, noisy):
            return False
        if work.parts > 1 and not hand_in(work, part, gradient, work.weight_count * with_gradient):
            return False
    return True


@helper
def measure_training(work: Work, weights: Reals, with_gradient: bool) -> bool:
    return measure_all(work, work.train, weights, with_gradient, work.noisy)
