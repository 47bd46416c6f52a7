"""Solves (J'J + c F) d = g with the weights-by-weights matrix J'J, built block by block.

The entry for weights (unit h, input d) and (unit h', input d') is the sum over rows of
(delta_h delta_h') (x_d x_d'): a product of pairs of deltas with pairs of inputs. Within one layer
both pairs are symmetric, which leaves a quarter of the entries to compute, and the sum over
outputs falls inside the pair of deltas.
"""

from __future__ import annotations

from itertools import combinations_with_replacement

import numpy as np

from bpfast.kernels.numba_kernel import cholesky
from bpfast.kernels.numba_kernel.cells import (
    cell,
    copy,
    fill,
    multiply,
    packs,
    scale,
    set_cell,
    total,
)
from bpfast.kernels.numba_kernel.jacobian_factors import deltas, differentiate, inputs, load_inputs
from bpfast.kernels.numba_kernel.linking import helper, routine
from bpfast.kernels.numba_kernel.product import ASSIGN, product
from bpfast.kernels.numba_kernel.records import PANEL, Work
from bpfast.kernels.numba_kernel.team import hand_in
from bpfast.kernels.numba_kernel.vectors import Reals, lanes, load, raised, root, store
from bpfast.utils.arrays import Array

HELD_PAIRS, STREAMED_PAIRS = 96, 24


def plan_panels(layers: Array, stride: int, pack_starts: int) -> tuple[Array, Array]:
    """The PANEL records for these LAYER records, and the pairs that they point into."""
    panels, pairs, end = [], [], 0
    for first, second in combinations_with_replacement(range(len(layers)), 2):
        a, b, sides = layers[first], layers[second], []
        for count in ("units", "fan_in"):
            needed = np.ones((a[count], b[count]), bool)
            i, j = np.nonzero(np.triu(needed) if first == second else needed)
            row, column = i, j
            if count == "units":
                row, column = (
                    a["first_weight"] + i * a["fan_in"],
                    b["first_weight"] + j * b["fan_in"],
                )
            sides.append(np.column_stack([i, j, row * stride + column * pack_starts]))
        holds_deltas = len(sides[0]) < len(sides[1])
        held, streamed = sides if holds_deltas else sides[::-1]
        begin, middle, end = end, end + len(held), end + len(held) + len(streamed)
        panels.append((first, second, begin, middle, middle, end, holds_deltas))
        pairs += [held, streamed]
    return np.array(panels, PANEL), np.ascontiguousarray(np.concatenate(pairs), np.int64)


@routine
def _form(work: Work, index: int, of_deltas: bool, first: int, count: int, out: Reals) -> None:
    factors, panel = work.jacobian, work.panels[index]
    span, lower, upper = factors.count * lanes(work), panel.first_layer, panel.second_layer
    for o in range(work.outputs if of_deltas else 1):
        a = deltas(factors, lower, o) if of_deltas else inputs(factors, lower)
        b = deltas(factors, upper, o) if of_deltas else inputs(factors, upper)
        for p in range(count):
            pair = work.pairs[first + p]
            multiply(
                work, out + p * span, a + pair.first * span, b + pair.second * span, span, o > 0
            )


@routine
def _accumulate(work: Work, index: int) -> bool:
    panel, count, step = work.panels[index], work.jacobian.count, lanes(work)
    held, streamed = (
        (work.held, count * step, step, False),
        (work.streamed, count * step, step, False),
    )
    for i in range(panel.held, panel.held_end, HELD_PAIRS):
        m = min(HELD_PAIRS, panel.held_end - i)
        _form(work, index, panel.holds_deltas, i, m, work.held)
        for j in range(panel.streamed, panel.streamed_end, STREAMED_PAIRS):
            if raised(work.cancel):
                return False
            n = min(STREAMED_PAIRS, panel.streamed_end - j)
            _form(work, index, not panel.holds_deltas, j, n, work.streamed)
            product(work, n, m, count, streamed, held, (work.pair_sums, m * step, step), ASSIGN)
            for b in range(n):
                entries, sums = work.matrix + work.pairs[j + b].place, work.pair_sums + b * m * step
                for a in range(m):
                    at = entries + work.pairs[i + a].place
                    set_cell(work, at, cell(work, at) + total(work, load(sums + a * step)))
    return True


@routine
def _mirror(work: Work, layer: int) -> None:
    """Fills the entries that symmetry within a layer left out."""
    this, stride, pack_starts = work.layers[layer], work.stride, work.pack_starts
    for h in range(this.units):
        for k in range(h + 1, this.units):
            row, column = this.first_weight + h * this.fan_in, this.first_weight + k * this.fan_in
            corner = work.matrix + row * stride + column * pack_starts
            for d in range(1, this.fan_in):
                for e in range(d):
                    set_cell(
                        work,
                        corner + d * stride + e * pack_starts,
                        cell(work, corner + e * stride + d * pack_starts),
                    )


@helper
def _rescale(work: Work) -> None:
    """J'J becomes S J'J S, with S = 1 / sqrt(F)."""
    for i in range(0, work.size, lanes(work)):
        store(work.scales + i, 1.0 / root(load(work.decay_factors + i)))
    size = packs(work, work.order) * lanes(work)
    for i in range(work.order):
        row = work.matrix + i * work.stride
        multiply(work, row, row, work.scales, size, False)
        scale(row, cell(work, work.scales + i * work.pack_starts), row, size)


@helper
def _sum_packs(work: Work, first: int, end: int) -> bool:
    fill(work, work.matrix, 0.0, work.order * work.stride)
    while first < end:
        count = min(work.block_packs, end - first)
        rows = work.train.data + first * work.columns * work.pack_rows
        load_inputs(work.jacobian, rows, count)
        differentiate(work.jacobian, work.vectors, rows, count)
        for index in range(work.panel_count):
            if not _accumulate(work, index):
                return False
        first += count
    return True


@routine
def linearise(work: Work) -> bool:
    count = packs(work, work.train.rows)
    for part in range(work.first_part, work.end_part):
        if not _sum_packs(work, count * part // work.parts, count * (part + 1) // work.parts):
            return False
        if work.parts > 1 and not hand_in(work, part, work.matrix, work.order * work.stride):
            return False
    for layer in range(work.layer_count + work.direct):
        _mirror(work, layer)
    if work.has_factors:
        _rescale(work)
    return True


@routine
def solve(work: Work, gradient: Reals, out: Reals) -> None:
    copy(work, out, gradient, work.size)
    multiply(work, out, out, work.scales, work.size * work.has_factors, False)
    cholesky.solve(work, out)
    multiply(work, out, out, work.scales, work.size * work.has_factors, False)
