"""Limited-memory BFGS with a weak Wolfe line search.

Each remembered step s and gradient change y is stored divided by sqrt(s'y), so the two-loop
recursion needs no further factors, and an empty or useless pair is simply zero.
"""

from __future__ import annotations

import math

from bpfast.kernels.contract import LBFGS_PAIRS, MEMORY
from bpfast.kernels.numba_kernel.cells import add_scaled, cell, copy, dot, scale
from bpfast.kernels.numba_kernel.linking import helper, routine
from bpfast.kernels.numba_kernel.records import Work
from bpfast.kernels.numba_kernel.start_pack import (
    CONVERGED,
    RUNNING,
    note_objective,
    objective_gradient,
    run_packs,
    try_weights,
    vector,
)
from bpfast.kernels.numba_kernel.vectors import Reals, filled, lane, lanes, load, store

MAX_TRIES = 30


@helper
def _pair(work: Work, epoch: int) -> tuple[Reals, Reals]:
    weight_change = vector(work, MEMORY + 2 * (epoch % LBFGS_PAIRS))
    return weight_change, weight_change + work.size


@routine
def _choose_direction(work: Work, epoch: int) -> None:
    d, size, oldest = work.direction, work.size, max(0, epoch - LBFGS_PAIRS)
    scale(d, filled(work, -1.0), work.slope, size)
    for e in range(epoch - 1, oldest - 1, -1):
        weight_change, gradient_change = _pair(work, e)
        share = dot(work, weight_change, d, size)
        store(work.shares + (e - oldest) * lanes(work), share)
        add_scaled(d, d, 0.0 - share, gradient_change, size)
    # The damping is the curvature assumed outside the pairs; the first step has length one.
    if epoch == 0:
        norm = dot(work, d, d, size)
        for s in range(work.pack_starts):
            work.starts[s].damping = math.sqrt(lane(norm, s))
    for s in range(work.pack_starts):
        work.cell[s] = 1 / work.starts[s].damping
    scale(d, cell(work, work.cell), d, size)
    for e in range(oldest, epoch):
        weight_change, gradient_change = _pair(work, e)
        share = load(work.shares + (e - oldest) * lanes(work))
        add_scaled(d, d, share - dot(work, gradient_change, d, size), weight_change, size)


@routine
def _search_line(work: Work) -> bool:
    """A start that has found its length keeps it, and so gets the same trial again."""
    size, length, low, high = work.size, work.length, work.low, work.high
    descent = dot(work, work.slope, work.direction, size)
    for s in range(work.pack_starts):
        length[s], low[s], high[s] = 1.0, 0.0, math.inf
    tries, searching = 0, True
    while searching:
        for s in range(work.pack_starts):
            work.cell[s] = length[s]
        add_scaled(work.trial, work.vectors, cell(work, work.cell), work.direction, size)
        if not try_weights(work, True):
            return False
        objective_gradient(work, work.trial_slope, work.trial)
        descent_there = dot(work, work.trial_slope, work.direction, size)
        tries, searching = tries + 1, False
        for s in range(work.pack_starts):
            promised = -length[s] * lane(descent, s)
            fell = work.gain[s] > 0 and work.gain[s] >= 1e-4 * promised
            levelled = lane(descent_there, s) >= 0.9 * lane(descent, s)
            if work.starts[s].status != RUNNING or (fell and (levelled or tries >= MAX_TRIES)):
                continue
            if not fell and (
                tries > MAX_TRIES or not promised > work.settings.tolerance * work.objective[s]
            ):
                work.starts[s].status = CONVERGED
                continue
            (low if fell else high)[s] = length[s]
            if tries == MAX_TRIES:
                length[s] = low[s]
            else:
                length[s] = 2 * length[s] if high[s] == math.inf else (low[s] + high[s]) / 2
            searching = True
    return True


@routine
def _remember(work: Work, epoch: int) -> None:
    (weight_change, gradient_change), size = _pair(work, epoch), work.size
    add_scaled(weight_change, work.trial, filled(work, -1.0), work.vectors, size)
    add_scaled(gradient_change, work.trial_slope, filled(work, -1.0), work.slope, size)
    sy, yy = (
        dot(work, weight_change, gradient_change, size),
        dot(work, gradient_change, gradient_change, size),
    )
    for s in range(work.pack_starts):
        work.cell[s] = 0.0
        if lane(sy, s) > 0:
            work.cell[s] = 1 / math.sqrt(lane(sy, s))
            work.starts[s].damping = lane(yy, s) / lane(sy, s)
    scale(weight_change, cell(work, work.cell), weight_change, 2 * size)


@routine
def _step(work: Work, epoch: int, order: int) -> bool:
    objective_gradient(work, work.slope, work.vectors)
    _choose_direction(work, epoch)
    note_objective(work)
    if not _search_line(work):
        return False
    _remember(work, epoch)
    copy(work, work.vectors, work.trial, work.size)
    return True


@routine
def advance(work: Work) -> None:
    run_packs(work, _step)
