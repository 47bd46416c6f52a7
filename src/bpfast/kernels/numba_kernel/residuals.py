"""What the sources of residuals share, other than the net's own outputs. They form each row of J.

Under ``FIND_JACOBIAN`` the rows go to ``work.formed``, as [weight][pack of residuals]. An entry is
multiplied by the square root of its target's weight, and by its own weight's ``work.scales``.
"""

from __future__ import annotations

from bpfast.kernels.numba_kernel.cells import add_scaled, cell, datum, fill, total
from bpfast.kernels.numba_kernel.linking import helper, routine
from bpfast.kernels.numba_kernel.misfit import FIND_JACOBIAN, FIND_MISFIT
from bpfast.kernels.numba_kernel.records import Work
from bpfast.kernels.numba_kernel.vectors import Pack, Reals, lane, lanes, load, root, store


@helper
def column(work: Work, rows: Reals, index: int) -> Pack:
    return datum(work, rows + index * work.pack_rows)


@helper
def _weight(work: Work, rows: Reals, target: int) -> Pack:
    return column(work, rows, work.weight_column + target * work.weight_step)


@helper
def counts(work: Work, rows: Reals, target: int) -> bool:
    return lane(total(work, _weight(work, rows, target)), 0) > 0


@helper
def load_inputs(work: Work, rows: Reals) -> None:
    for i in range(work.inputs):
        store(work.unit_values + i * lanes(work), column(work, rows, i))


@helper
def begin_block(work: Work, first: bool, find: int) -> None:
    fill(work, work.squares, 0.0, lanes(work))
    if first and find != FIND_MISFIT:
        fill(work, work.sums, 0.0, work.weight_count * lanes(work))


@helper
def end_block(work: Work) -> None:
    for s in range(work.pack_starts):
        work.misfit[s] += 0.5 * lane(total(work, load(work.squares)), s)


@routine
def compare(work: Work, rows: Reals, target: int, value: Reals, row: Reals, find: int) -> None:
    """Compares a value with a target that ``counts``. ``row`` holds the value's derivatives, a
    pack for each weight."""
    weight, step = _weight(work, rows, target), lanes(work)
    error = load(value) - column(work, rows, work.target_column + target)
    store(work.squares, load(work.squares) + weight * error * error)
    if find != FIND_MISFIT:
        add_scaled(work.sums, work.sums, weight * error, row, work.weight_count * step)
    if find == FIND_JACOBIAN:
        factor, to = root(weight), work.formed + work.formed_packs * step
        for w in range(work.weight_count):
            scale = factor * cell(work, work.scales + w * work.pack_starts)
            store(to + w * work.formed_stride, scale * load(row + w * step))
        work.formed_packs += 1
