"""The chosen nets go on training, on all rows."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import replace

import numpy as np

from bpfast.kernels import load_kernel
from bpfast.kernels.contract import Method, Net, Status
from bpfast.training.auto.budget import epoch_price
from bpfast.training.auto.candidates import (
    MIN_LM_STEPS,
    PRECISE_ROWS,
    Candidate,
    SearchSpace,
    batch_size,
)
from bpfast.training.auto.folds import LONG_ROWS, Fold
from bpfast.training.auto.solved import TUNING_ROWS
from bpfast.training.extrapolation import run_with_leaps
from bpfast.training.job import Job
from bpfast.training.pilot.effort import Effort
from bpfast.training.starts import StartGroup, Trainer
from bpfast.utils.arrays import Array, divide_up

# Exact slopes make each step dear, and pin a net down so well that every step lowers its error.
SLOPED_EFFORT = 2.3
SETTLED_STEPS = 3  # of Levenberg-Marquardt: near its minimum, each gains most of what is left
MAX_SOLVED_ROWS = 1_000_000  # about ten seconds' work


def refit(
    job: Job,
    space: SearchSpace,
    nets: dict[Candidate, list[int]],
    part: Fold,
    budget: float,
    settled_on: Fold | None = None,
) -> None:
    """``settled_on`` is the sample of a long table that these starts last trained on."""
    if job.scheduler.out_of_time:
        return
    trained = {candidate: starts for candidate, starts in nets.items() if not candidate.solved}
    allowance = budget / max(sum(map(len, trained.values())), 2)
    groups = [
        _enter(job, space, candidate, np.array(starts), part, allowance, settled_on)
        for candidate, starts in trained.items()
    ]
    run_with_leaps(job.scheduler, groups, [candidate.effort > 1 for candidate in trained])
    for candidate, group in zip(trained, groups, strict=True):
        # Adam begins by shaking its weights, so a run cut short is worse than where it began.
        if not (group.trainer.recipe.anneal and Status.max_time in group.records["status"]):
            job.log.add(group, candidate.view.encoding, candidate.view.served)


def solve(
    job: Job, starts: dict[Candidate, int], chosen: Container[Candidate], part: Fold, effort: Effort
) -> None:
    """Those that were not chosen only need some net for their start, so few rows will do."""
    rows = part.rows(job.data)[0]
    if effort.stop():  # a solution that was cut short would be worse than an earlier one
        starts = {c: k for c, k in starts.items() if job.log.records["status"][k] == Status.not_run}

    def net_of(candidate: Candidate) -> Net:
        assert candidate.solved
        most = MAX_SOLVED_ROWS if candidate in chosen else TUNING_ROWS
        return candidate.solved.net(rows, effort.stop, most)

    for (candidate, start), net in zip(starts.items(), effort.map(net_of, starts), strict=True):
        _log_solved(job, candidate, net, start, part.thinned(LONG_ROWS))


def _log_solved(job: Job, candidate: Candidate, net: Net, start: int, final: Fold) -> None:
    """As a start that began at its solution."""
    view, recipe = candidate.view, replace(candidate.recipe, shape=net.shape)
    trainer = Trainer(load_kernel(), recipe, final.rows(view)[0], None, 1)
    group = StartGroup(trainer, np.array([start]), net.weights)
    job.scheduler.run([group], timed=False)
    group.records["status"][group.records["status"] != Status.diverged] = Status.converged
    job.log.add(group, view.encoding, view.served)


def _enter(
    job: Job,
    space: SearchSpace,
    candidate: Candidate,
    ids: Array,
    part: Fold,
    allowance: float,
    settled_on: Fold | None,
) -> StartGroup:
    recipe, log, allowance = candidate.recipe, job.log, allowance * candidate.effort
    view = candidate.view
    space, part = space.seen_by(view.served, view.encoding), part.thinned(view.affordable_rows)
    allowance *= SLOPED_EFFORT if view.residuals and candidate.effort > 1 else 1
    if recipe.method == Method.lm:  # on a long table, enough steps matter more than the last rows
        least, steps = (PRECISE_ROWS, 300) if candidate.effort > 1 else (LONG_ROWS, MIN_LM_STEPS)
        if settled_on and candidate.effort == 1:
            least, steps = len(settled_on.train), SETTLED_STEPS
        price = epoch_price(recipe, len(part.train), view.residuals) * (
            5 if candidate.is_linear else steps
        )
        part = part.thinned(max(int(len(part.train) * allowance / price), least))
    if candidate.short_run:  # its shortness is what keeps it from overfitting
        recipe = replace(recipe, epochs=divide_up(recipe.epochs * space.rows, 3 * len(part.train)))
    else:
        if recipe.method == Method.adam:
            # The more rows, the smaller the errors that are left, and the steps that find them.
            rate = recipe.learning_rate * min(LONG_ROWS / len(part.train), 1) ** 0.4
            recipe = replace(recipe, batch_size=batch_size(len(part.train)), learning_rate=rate)
        recipe = space.paid_for(
            recipe, len(part.train), allowance, 12 if candidate.effort > 1 else 2
        )
    if job.options.epochs is not None:
        left = job.options.epochs - int(log.epochs[ids].max())
        recipe = replace(recipe, epochs=min(recipe.epochs, left))

    trainer = job.trainer(recipe, part.rows(view)[0], view.validation, len(ids))
    group = job.group(view, trainer, ids, np.array([log.member(k).net.weights for k in ids]))
    if recipe.method == Method.lm:
        records, earlier = group.records, log.records[ids]
        records["decay"] = earlier["decay"]
        records["damping"] = np.minimum(100 * earlier["damping"], records["damping"])
    return group
