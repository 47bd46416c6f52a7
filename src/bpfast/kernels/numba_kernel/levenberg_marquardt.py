"""Levenberg-Marquardt, with the weight decay fixed or re-estimated by MacKay's rule.

All systems solve (J'J + c F) d = g, where the diagonal matrix F holds the decay factors. Their
Cholesky matrix is that of the weights rescaled by sqrt(F), whose prior is the same for all, so
MacKay's rule needs no change.
"""

from __future__ import annotations

import math

from bpfast.kernels.numba_kernel import cholesky
from bpfast.kernels.numba_kernel.cells import add_scaled, copy, dot
from bpfast.kernels.numba_kernel.linking import hook, routine
from bpfast.kernels.numba_kernel.records import Work
from bpfast.kernels.numba_kernel.start_pack import (
    CONVERGED,
    RUNNING,
    decays,
    note_objective,
    objective_gradient,
    run_packs,
    squared_norm,
    try_weights,
)
from bpfast.kernels.numba_kernel.vectors import Reals, filled, lane


@hook
def linearise(work: Work) -> bool:
    """Builds the system's matrix at the current weights. Returns false if it was cancelled."""
    raise NotImplementedError


@hook
def solve(work: Work, gradient: Reals, out: Reals) -> None:
    """With the matrix as it was last factorised."""


@routine
def _estimate_decay(work: Work) -> bool:
    decays(work)  # leaves them in work.cell, as the shift
    if not cholesky.factor(work) or not cholesky.inverse_trace(work):
        return False
    norms = squared_norm(work, work.vectors)
    residuals = work.train.total_weight * work.target_count
    for s in range(work.pack_starts):
        start = work.starts[s]
        if start.status != RUNNING:
            continue
        decay, squares, norm = start.decay, 2 * start.misfit, lane(norms, s)
        effective = work.order - decay * work.trace[s]
        wanted = 2 * decay  # if the decay is too small for this precision to factorise
        if math.isfinite(effective) and norm > 0:
            start.effective_weights = effective = max(effective, 0.0)
            wanted = effective / norm * squares / max(residuals - effective, 1.0)
            occam = work.order * math.log(decay) - cholesky.log_determinant(work, s)
            start.evidence = 0.5 * (occam - residuals * math.log(squares + decay * norm))
        # Early estimates are wild, so the decay follows them at a limited pace; only first weights
        # that fit already may drop it at once. It stops falling before the net can fit every row.
        least = 0.0 if start.epoch == 0 else decay / 2
        if residuals - effective < 1 + 0.05 * residuals:
            least = decay
        start.decay = min(max(wanted, least, 1e-14), decay * 2, 1e10)
    return True


@routine
def _search_damping(work: Work) -> bool:
    """A start whose step is accepted keeps its damping, and so gets the same trial again."""
    uphill, size, growth, retrying = work.direction, work.size, 1.0, True
    while retrying:
        for s in range(work.pack_starts):
            work.cell[s] = work.starts[s].decay + work.starts[s].damping
        if not cholesky.factor(work):
            return False
        solve(work, work.slope, uphill)
        add_scaled(work.trial, work.vectors, filled(work, -1.0), uphill, size)
        if not try_weights(work, work.source == 0):  # else linearising finds the gradient
            return False
        along, length = dot(work, uphill, work.slope, size), squared_norm(work, uphill)
        growth, retrying = growth * 2, False
        for s in range(work.pack_starts):
            start = work.starts[s]
            work.promised[s] = 0.5 * (lane(along, s) + start.damping * lane(length, s))
            flat = abs(work.promised[s]) <= work.settings.tolerance * work.objective[s]
            if start.status != RUNNING or (not flat and work.gain[s] > 0):
                continue
            if flat or growth > 4096:  # by then the damping has grown 2^78-fold
                start.status = CONVERGED
            else:
                start.damping *= growth
                retrying = True
    return True


@routine
def _step(work: Work, epoch: int, order: int) -> bool:
    if not linearise(work):
        return False
    if work.settings.bayesian and not _estimate_decay(work):
        return False
    note_objective(work)
    objective_gradient(work, work.slope, work.vectors)
    if not _search_damping(work):
        return False
    for s in range(work.pack_starts):
        # Nielsen's rule: the closer the gain came to the promise, the less damping is needed.
        surplus = 2 * work.gain[s] / work.promised[s] - 1
        change = min(max(1 - surplus * surplus * surplus, 0.2), 2.0)
        if work.starts[s].status == RUNNING:
            work.starts[s].damping = max(work.starts[s].damping * change, 1e-15)
    copy(work, work.vectors, work.trial, work.size)
    return True


@routine
def advance(work: Work) -> None:
    work.stale_grams = True
    run_packs(work, _step)
