"""The starts that share a pack: their working copy of the state, and when each one stops.

A lane whose start has stopped goes on computing, and nothing reads it: the start's answer is in
its kept weights. So no optimiser needs a mask.
"""

from __future__ import annotations

import math
from typing import Any

from bpfast.kernels.contract import GRADIENT, KEPT, Method, Status
from bpfast.kernels.numba_kernel.cells import add_scaled, cell, dot
from bpfast.kernels.numba_kernel.linking import helper, routine
from bpfast.kernels.numba_kernel.misfit import measure_all, measure_training
from bpfast.kernels.numba_kernel.records import Work
from bpfast.kernels.numba_kernel.structs import copy_record
from bpfast.kernels.numba_kernel.vectors import (
    Pack,
    Reals,
    if_positive,
    lane,
    lanes,
    load,
    raised,
    store,
)

RUNNING, GOAL, EPOCHS = int(Status.running), int(Status.goal), int(Status.epochs)
CONVERGED, EARLY_STOP = int(Status.converged), int(Status.early_stop)
DIVERGED, NOT_RUN = int(Status.diverged), int(Status.not_run)
LBFGS = int(Method.lbfgs)


@helper
def vector(work: Work, slot: int) -> Reals:
    return work.vectors + slot * work.size


@helper
def decays(work: Work) -> Pack:
    for s in range(work.pack_starts):
        work.cell[s] = work.starts[s].decay
    return cell(work, work.cell)


@routine
def _multiply_by_factors(work: Work, v: Reals) -> Reals:
    for i in range(0, work.size, lanes(work)):
        store(work.times_factors + i, load(work.decay_factors + i) * load(v + i))
    return work.times_factors


@helper
def times_factors(work: Work, v: Reals) -> Reals:
    """F v, for the diagonal matrix F of the decay factors. It is valid until the next call."""
    return _multiply_by_factors(work, v) if work.has_factors else v


@helper
def squared_norm(work: Work, v: Reals) -> Pack:
    """v'F v"""
    return dot(work, v, times_factors(work, v), work.size)


@helper
def objective_gradient(work: Work, out: Reals, weights: Reals) -> None:
    """At the weights where the misfit's was last taken."""
    add_scaled(out, vector(work, GRADIENT), decays(work), times_factors(work, weights), work.size)


@routine
def note_objective(work: Work) -> None:
    """The objective at the current weights, into ``work.objective``."""
    norm = squared_norm(work, work.vectors)
    for s in range(work.pack_starts):
        work.objective[s] = work.starts[s].misfit + 0.5 * work.starts[s].decay * lane(norm, s)


@routine
def try_weights(work: Work, with_gradient: bool) -> bool:
    """Measures ``work.trial``, and how far it lowers ``work.objective``."""
    if raised(work.cancel) or not measure_training(work, work.trial, with_gradient):
        return False
    norm = squared_norm(work, work.trial)
    for s in range(work.pack_starts):
        penalty = 0.5 * work.starts[s].decay * lane(norm, s)
        work.gain[s] = work.objective[s] - (work.misfit[s] + penalty)
    return True


@routine
def _load(work: Work, first: int, count: int) -> None:
    """Spare lanes repeat the last start, so that they hold ordinary numbers."""
    weights, pack_starts = work.weight_count, work.pack_starts
    for s in range(pack_starts):
        work.indices[s] = index = work.assigned[first + min(s, count - 1)]
        copy_record(work.starts[s], work.state_starts[index])
        if s >= count:
            work.starts[s].status = NOT_RUN
        for slot in range(work.slots):
            source, to = (
                work.state_vectors + (index * work.slots + slot) * weights,
                vector(work, slot),
            )
            for i in range(weights):
                to[i * pack_starts + s] = source[i]
            # A diverged start may have left NaN in the padding.
            for i in range(weights * pack_starts, work.size):
                to[i] = 0.0
        if work.has_factors:
            by_group = work.state_factors + index * work.group_count
            for i in range(weights):
                work.decay_factors[i * pack_starts + s] = by_group[work.weight_groups[i]]
    # Levenberg-Marquardt divides by the padding too.
    for i in range(weights * pack_starts, work.size * work.has_factors):
        work.decay_factors[i] = 1.0
    work.stale_grams |= work.has_factors


@routine
def _store(work: Work, count: int) -> None:
    weights, pack_starts = work.weight_count, work.pack_starts
    for s in range(count):
        index = work.indices[s]
        copy_record(work.state_starts[index], work.starts[s])
        for slot in range(work.slots):
            to, source = (
                work.state_vectors + (index * work.slots + slot) * weights,
                vector(work, slot),
            )
            for i in range(weights):
                to[i] = source[i * pack_starts + s]


@helper
def _stop_reason(settings: Any, start: Any, loss: float, stale: bool) -> int:
    # The floor spares a start that began as a nearly perfect fit.
    if not math.isfinite(loss) or loss > 1e6 * max(start.first_loss, 1e-6):
        return DIVERGED
    if loss <= settings.goal:
        return GOAL
    if stale and start.epoch - start.kept_epoch >= settings.patience:
        return EARLY_STOP
    return EPOCHS if start.epoch >= settings.epochs else RUNNING


@routine
def _check(work: Work, epoch: int, keep: bool) -> bool:
    """Records the misfit just measured, applies the stopping rules, and says whether to go on.
    Without validation rows, the weights are kept when a start stops or ``keep`` asks for it."""
    held, weights = work.validation, work.vectors
    for s in range(work.pack_starts):
        work.measured[s] = work.misfit[s]
    if held.rows and not measure_all(work, held, weights, False, False):
        return False
    any_kept = any_running = False
    for s in range(work.pack_starts):
        start, loss = work.starts[s], work.measured[s] * work.train.to_loss
        work.cell[s] = 0.0
        if start.status != RUNNING:
            continue
        start.epoch, start.misfit = epoch, work.measured[s]
        if epoch == 0:
            start.first_loss = loss
        if start.recorded < work.mark_count and work.marks[start.recorded] <= epoch:
            work.history[work.indices[s] * work.mark_count + start.recorded] = loss
            start.recorded += 1
        validation = work.misfit[s] * held.to_loss
        better = held.rows > 0 and (epoch == 0 or validation < start.kept_validation)
        if better:
            start.kept_validation = validation
        start.status = _stop_reason(work.settings, start, loss, held.rows > 0 and not better)
        any_running |= start.status == RUNNING
        if better or (held.rows == 0 and (keep != 0 or start.status != RUNNING)):
            work.cell[s], any_kept = 1.0, True
            start.kept_epoch, start.kept_loss = epoch, loss
    if any_kept:
        keeping, kept = cell(work, work.cell), vector(work, KEPT)
        for i in range(0, work.size, lanes(work)):
            store(kept + i, if_positive(keeping, load(weights + i), load(kept + i)))
    return any_running


@helper
def run_packs(work: Work, step: Any) -> None:
    """``step(work, epoch, order)`` is an optimiser's routine; it returns false if cancelled."""
    settings, rows = work.settings, work.train.rows
    # A step that may end half-way needs the weights before it kept. A first-order step on one
    # block of rows always ends, and is so short that the copy would show.
    always_keep = (
        settings.method >= LBFGS
        or settings.batch_size > 0
        or rows > work.block_packs * work.pack_rows
    )
    first = 0
    while first < work.assigned_count and not raised(work.cancel):
        count = min(work.pack_starts, work.assigned_count - first)
        _load(work, first, count)
        epoch, order, going = work.starts[0].epoch, 0, 1
        if epoch < 0:
            epoch, with_gradient = 0, settings.batch_size == 0 and settings.epochs > 0
            going = measure_training(work, work.vectors, with_gradient) and _check(work, 0, True)
        while going and epoch < work.until and step(work, epoch, order):
            epoch, order, leaving = epoch + 1, order + rows, raised(work.cancel)
            if (
                settings.check_every == 1
                or epoch % settings.check_every == 0
                or epoch == settings.epochs
            ):
                going = _check(work, epoch, always_keep or leaving or epoch == work.until)
            if leaving:
                break
        _store(work, count)
        first += count
