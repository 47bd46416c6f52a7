"""The automatic policy, once the survey has settled the scales and the wild values.

1. Candidates get trials on folds, in the rounds of ``rounds.py``.
2. Their out-of-fold predictions decide each one's share of each target.
3. The chosen nets go on training, on all rows.

On a very long table, larger nets overtake smaller ones as the rows grow. So the promising nets
train on more rows before step 2, and that step is repeated at the end.
"""

from __future__ import annotations

import numpy as np

from bpfast.kernels.activations import Activation
from bpfast.kernels.contract import Status
from bpfast.training.auto.budget import MULTIPLY_ADDS_PER_OPERATION, total_budget
from bpfast.training.auto.candidates import MAX_COPIED_CELLS, SearchSpace
from bpfast.training.auto.committee import Choice, choose
from bpfast.training.auto.continuation import go_on
from bpfast.training.auto.folds import LONG_ROWS, SearchFolds, search_folds
from bpfast.training.auto.refit import refit, solve
from bpfast.training.auto.rounds import planned_trials, run_rounds
from bpfast.training.auto.search import Comparison, Search, Target
from bpfast.training.auto.selection import blend, narrowing
from bpfast.training.auto.solved_candidates import solved_candidates
from bpfast.training.auto.trials import scaled_outputs
from bpfast.training.job import Job, Selection
from bpfast.training.named import train_named
from bpfast.training.pilot.effort import pilot_effort
from bpfast.training.pilot.pilot import Pilot
from bpfast.utils.arrays import Array

TRIALS_SHARE = 0.6  # of the budget; the chosen nets get the rest
MIDDLE_SHARE = 0.2  # of the budget: what the trials give up for a long table's middle stage
DIVERGED_LOSS = 1e6  # times the square of the largest target
MAX_MEASURED_ROWS = 100_000  # they give the loss of a start to about 1%
MAX_TARGETS_APART = 12  # more share their nets, since each would get too few starts of its own


def train_auto(job: Job, pilot: Pilot | None) -> Selection:
    options, data, rows = job.options, job.data, len(job.data.train)
    if options.model:
        return go_on(job)
    if rows == 1:
        return _lone_row(job)

    budget = total_budget(rows, options.n_starts, data.slopes_per_value)
    job.scheduler.progress.total = MULTIPLY_ADDS_PER_OPERATION * budget
    division, targets = search_folds(data, options), _targets(job)
    middle_budget = MIDDLE_SHARE * budget if division.middle else 0
    trials_budget = TRIALS_SHARE * budget - middle_budget
    allowance = trials_budget / min(options.n_starts, planned_trials(division.folds))
    space = SearchSpace(options, data, len(division.folds[0].train), allowance)
    deadline = None if options.max_time is None else job.scheduler.deadline - options.max_time / 2
    with pilot_effort(options, len(data.served), deadline) as effort:
        solved = solved_candidates(job, pilot if len(targets[0]) == 1 else None, division, effort)
        independent = not division.split or division.split.independent
        search = Search(job, effort, targets, solved, independent)
        run_rounds(search, space, division)
        if division.middle:  # but without noise, more steps gain more than more rows
            running = [c for each in search.comparisons() for c in each.candidates if c.effort == 1]
            nets = {candidate: search.winners(candidate) for candidate in running}
            refit(job, space, nets, division.middle, middle_budget, division.folds[0])
            solve(job, search.solved, nets, division.middle, effort)
            search.judge_again(nets)
        comparisons = search.comparisons()
        choices = choose(search, comparisons)
        for fold in filter(None, [*division.folds, division.middle]):
            fold.forget_rows()  # to make room for those of the refit
        nets = {choice.candidate: choice.starts for choice in choices}
        refit(job, space, nets, division.final, (1 - TRIALS_SHARE) * budget, division.middle)
        solve(job, search.solved, nets, division.final, effort)
        # The held rows are still unseen, and the nets have changed much.
        if division.middle and options.committee is None:
            search.judge_again([*nets, *solved])
            choices = choose(search, search.comparisons())
    selection = _healthy(job, choices)
    if data.held is not None:
        return selection
    if division.reserved:
        return _with_reserved_rows(job, selection, division)
    return _with_trials(job, selection, division, comparisons, choices)


def _lone_row(job: Job) -> Selection:
    """It leaves nothing to hold out, or to learn but a constant."""
    job.options = job.options.replace(hidden=job.options.hidden or ())
    return train_named(job, SearchSpace(job.options, job.data, 1, total_budget(1, 25)).for_shape)


def _targets(job: Job) -> list[Target]:
    """Each output is judged alone, unless the options describe nets for all of them."""
    options, served = job.options, job.data.served
    described = options.committee or options.max_weights or options.hidden is not None
    too_many = len(served) > min(MAX_TARGETS_APART, MAX_COPIED_CELLS / job.data.train.matrix.size)
    if described or too_many or job.data.output == Activation.softmax:
        return [served]
    return [(output,) for output in served]


def _healthy(job: Job, choices: list[Choice]) -> Selection:
    """Trials saw only some rows, in single precision, so all starts are judged anew, and alike."""
    job.measure_losses(LONG_ROWS if job.scheduler.out_of_time else MAX_MEASURED_ROWS)
    log, y = job.log, job.data.train.y
    hopeless = ~(log.losses < DIVERGED_LOSS * np.square(max(y.max(), -y.min(), 1), dtype=float))
    log.records["status"][hopeless & (log.records["status"] != Status.not_run)] = Status.diverged
    shares = {start: own / len(starts) for _, starts, own in choices for start in starts}
    committee = job.require_survivors(np.array(list(shares))).tolist()
    if not (kept := np.array([shares[start] for start in committee])).any(axis=0).all():
        raise job.diverged("every net of one of the outputs")
    return Selection(committee, "validation error", shares=kept)


def _with_reserved_rows(job: Job, selection: Selection, division: SearchFolds) -> Selection:
    """With the committee's own predictions for the rows that it never trained on."""
    data, held = job.data, division.folds[0].held
    x, outputs = (
        data.inputs_at(np.flatnonzero(data.trains)[held]),
        np.full(data.train.y.shape, np.nan),
    )
    outputs[held] = scaled_outputs(job, job.members(selection), x)
    return selection._replace(out_of_fold=outputs, split=division.split)


def _with_trials(
    job: Job,
    selection: Selection,
    division: SearchFolds,
    comparisons: list[Comparison],
    choices: list[Choice],
) -> Selection:
    """With the trials' predictions, mixed as the committee mixes their nets."""
    rows, count = job.data.train.y.shape
    outputs, remaining = np.full((rows, count), np.nan), np.ones(count)
    for each in comparisons:
        own = list(each.target)
        outputs[each.numbers[:, None], own], remaining[own] = _mixture(each, choices)
    outputs[np.isnan(outputs).any(axis=1)] = np.nan
    seen = len(division.folds[0].train) / rows
    return selection._replace(
        out_of_fold=outputs, narrowing=remaining, split=division.split, seen_share=seen
    )


def _mixture(comparison: Comparison, choices: list[Choice]) -> tuple[Array, float]:
    """Its out-of-fold predictions, and the share of their error that the committee is left with."""
    chosen = {choice.candidate: choice for choice in choices}
    own = [chosen.get(candidate) for candidate in comparison.candidates]
    shares = np.array([choice.shares[comparison.target[0]] if choice else 0 for choice in own])
    shares /= shares.sum()
    members = 1 / sum(s**2 / len(c.starts) for s, c in zip(shares, own, strict=True) if c)
    remaining = narrowing(shares, comparison.outputs, comparison.targets, members)
    return blend(shares, comparison.outputs), remaining
