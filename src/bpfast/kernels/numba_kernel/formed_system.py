"""Solves (J'J + c F) d = g where a source of residuals forms J, since it has no cheap factors.

J is that of the weights rescaled by sqrt(F). J'J is summed over blocks of residuals; J J' needs
all of J at once. Linearising also finds the gradient, which spares the trial steps that work.
"""

from __future__ import annotations

from bpfast.kernels.contract import GRADIENT
from bpfast.kernels.numba_kernel import cholesky
from bpfast.kernels.numba_kernel.cells import (
    add_scaled,
    cell,
    dot,
    fill,
    multiply,
    packs,
    set_cell,
)
from bpfast.kernels.numba_kernel.linking import helper, routine
from bpfast.kernels.numba_kernel.misfit import FIND_JACOBIAN, add_residuals
from bpfast.kernels.numba_kernel.network import total_sums
from bpfast.kernels.numba_kernel.product import ADD, ASSIGN, TILE_COLUMNS, product
from bpfast.kernels.numba_kernel.records import Work
from bpfast.kernels.numba_kernel.start_pack import vector
from bpfast.kernels.numba_kernel.vectors import (
    Reals,
    filled,
    lanes,
    load,
    raised,
    root,
    square_sums,
    store,
)

# A block has enough packs of residuals to hide the sums over lanes. The held weights' part of it
# fits the second cache, and a tile's part the first.
BLOCK_PACKS, HELD_WEIGHTS = 96, 48
DUAL_STRIP, DUAL_DEPTH = 24, 64


@helper
def _of_weight(work: Work, w: int) -> Reals:
    return work.formed + w * work.formed_stride


@helper
def _entry(work: Work, row: int, column: int) -> Reals:
    return work.matrix + row * work.stride + column * work.pack_starts


@routine
def _add_block(work: Work) -> bool:
    step, stride, pack_rows = lanes(work), work.formed_stride, work.pack_rows
    end = packs(work, work.weight_count) * pack_rows
    for left in range(0, end, HELD_WEIGHTS):
        if raised(work.cancel):
            return False
        right = min(left + HELD_WEIGHTS, end)
        bottom = min(right, work.weight_count)
        for top in range(0, bottom, TILE_COLUMNS):
            rows, first = min(TILE_COLUMNS, bottom - top), max(left, top // pack_rows * pack_rows)
            columns, result = right - first, (work.pair_sums, step, (right - first) * step)
            held = _of_weight(work, first), stride, step, False
            streamed = _of_weight(work, top), stride, step, False
            product(work, columns, rows, work.formed_packs, held, streamed, result, ASSIGN)
            for r in range(rows):
                c = 0
                while c < columns:
                    sums = work.pair_sums + (r * columns + c) * step
                    to = _entry(work, top + r, first + c)
                    store(to, load(to) + (load(sums) if pack_rows == 1 else square_sums(sums)))
                    c += pack_rows
    return True


@routine
def _form_dual(work: Work) -> bool:
    order, starts, stride = work.order, work.pack_starts, work.formed_stride
    for w in range(0, work.weight_count, DUAL_DEPTH):
        if raised(work.cancel):
            return False
        depth = min(DUAL_DEPTH, work.weight_count - w)
        for top in range(0, order, DUAL_STRIP):
            left, rows = top // work.pack_rows * work.pack_rows, min(DUAL_STRIP, order - top)
            strip = _of_weight(work, w) + top * starts, starts, stride, starts == 1
            others = _of_weight(work, w) + left * starts, lanes(work), stride, False
            result = _entry(work, top, left), work.stride, lanes(work)
            product(work, rows, packs(work, order - left), depth, strip, others, result, ADD)
    return True


@routine
def linearise(work: Work) -> bool:
    for i in range(0, work.size, lanes(work)):
        factor = load(work.decay_factors + i) if work.has_factors else filled(work, 1.0)
        store(work.scales + i, 1.0 / root(factor))
    fill(work, work.matrix, 0.0, work.order * work.stride)
    work.formed_packs, end = 0, packs(work, work.train.rows)
    for g in range(end):
        rows = work.train.data + g * work.columns * work.pack_rows
        add_residuals(work, work.vectors, rows, 1, g == 0, FIND_JACOBIAN)
        if not work.dual and (work.formed_packs >= BLOCK_PACKS or g + 1 == end):
            if work.formed_packs > 0 and not _add_block(work):
                return False
            work.formed_packs = 0
    total_sums(work, work.sums, vector(work, GRADIENT), work.weight_count)
    return _form_dual(work) if work.dual else True


@routine
def solve(work: Work, gradient: Reals, out: Reals) -> None:
    """In the dual form, d = (g - J'(J J' + c I)^-1 J g) / c, with c in ``work.cell``."""
    multiply(work, out, gradient, work.scales, work.size, False)
    if work.dual:
        size, by_residual = packs(work, work.order) * lanes(work), work.by_residual
        fill(work, by_residual, 0.0, size)
        for w in range(work.weight_count):
            along = cell(work, out + w * work.pack_starts)
            add_scaled(by_residual, by_residual, along, _of_weight(work, w), size)
        cholesky.solve(work, by_residual)
        for w in range(work.weight_count):
            at, explained = (
                out + w * work.pack_starts,
                dot(work, _of_weight(work, w), by_residual, size),
            )
            set_cell(work, at, (cell(work, at) - explained) / cell(work, work.cell))
    else:
        cholesky.solve(work, out)
    multiply(work, out, out, work.scales, work.size, False)
