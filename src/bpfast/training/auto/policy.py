"""The automatic policy.

1. Small nets, mostly Bayesian, get trials on a first fold.
2. So do wide nets under Adam, with a decay that follows the noise the small ones found. If they
   found none, the largest small nets are trained for longer in double precision instead.
3. The promising candidates get trials on the other folds.
4. Their out-of-fold predictions decide each one's share of the committee.
5. The chosen nets go on training, on all rows.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bpfast.kernels.contract import Array, Status
from bpfast.model.model import Model
from bpfast.training.auto.budget import MULTIPLY_ADDS_PER_OPERATION, total_budget
from bpfast.training.auto.candidates import PRECISE_ROWS, Candidate, Menu, weight_cap
from bpfast.training.auto.contest import Contest, Standings
from bpfast.training.auto.finals import train_finalists
from bpfast.training.auto.folds import FEW_ROWS, Fold, divide
from bpfast.training.auto.selection import blend, committee_counts, narrowing
from bpfast.training.auto.trials import scaled_outputs
from bpfast.training.job import Job, Verdict
from bpfast.training.named import train_named

TRIALS_SHARE = 0.6  # of the budget; the finalists get the rest
CANDIDATES, SURVIVORS, MOST_MEMBERS = 14, 5, 12
DIVERGED_LOSS = 1e6  # times the square of the largest target
NOISE_FREE = 1e-4  # a scaled mean squared error so small that training, not noise, is the limit


def train_auto(job: Job) -> Verdict:
    options, data, rows = job.options, job.data, len(job.data.train)
    if isinstance(options.init, Model) or rows == 1:
        return _without_contest(job)

    budget = total_budget(rows, options.n_starts)
    job.scheduler.progress.total = MULTIPLY_ADDS_PER_OPERATION * budget
    division = divide(data, options.n_starts, options.seed)
    trials = min(options.n_starts, CANDIDATES + SURVIVORS * (len(division.folds) - 1))
    menu = Menu(options, data, len(division.folds[0].train), TRIALS_SHARE * budget / trials)
    contest = Contest(job)
    _run_rounds(contest, menu, division.folds)
    standings = contest.standings()
    finalists, shares = _choose(contest, standings)
    train_finalists(job, menu, finalists, division.final, (1 - TRIALS_SHARE) * budget)
    committee = _healthy(job, [start for _, start in finalists])

    if data.validation is not None:
        return Verdict(committee, "validation error")
    out_of_fold = np.full(data.train.y.shape, np.nan)
    if division.reserved:
        held, nets = division.folds[0].held, [job.ledger.net(start) for start in committee]
        out_of_fold[held.numbers] = scaled_outputs(job, nets, held.rows.x)
        return Verdict(committee, "validation error", out_of_fold)
    out_of_fold[standings.numbers] = blend(shares, standings.outputs)
    remaining = narrowing(shares, standings.outputs, standings.targets, len(committee))
    return Verdict(committee, "validation error", out_of_fold, remaining)


def _healthy(job: Job, starts: list[int]) -> list[int]:
    """Trials saw only some of the rows, in single precision, so each is judged on them all."""
    job.measure_losses()
    ledger, y = job.ledger, job.data.train.y
    hopeless = ~(ledger.losses < DIVERGED_LOSS * np.square(max(y.max(), -y.min(), 1), dtype=float))
    ledger.records["status"][hopeless & (ledger.records["status"] != Status.not_run)] = (
        Status.diverged
    )
    return job.require_survivors(np.array(starts)).tolist()


def _without_contest(job: Job) -> Verdict:
    """A model's members all go on, each in the way that suits its size. A lone row leaves nothing
    to hold out, or to learn but a constant."""
    options, rows, members = job.options, len(job.data.train), 1
    if isinstance(options.init, Model):
        members = options.n_starts
    else:
        job.options = replace(options, hidden=options.hidden or ())
    menu = Menu(options, job.data, rows, total_budget(rows, 100) / max(members, 4))
    return train_named(job, menu.for_shape, options.committee or members)


def _run_rounds(contest: Contest, menu: Menu, folds: list[Fold]) -> None:
    """Each trial needs a start, so few starts mean few candidates."""
    split = len(folds) if len(menu.data.train) <= FEW_ROWS else 1
    first, later = folds[:split], folds[split:]
    places = (contest.starts_left - SURVIVORS * len(later)) // len(first)
    wide_places = min(len(menu.wide_nets(1.0)), places * 2 // 5)
    small = menu.small_nets()[: places - wide_places]
    needed = len(small) * len(first)
    spare = contest.starts_left - needed - wide_places * len(first) - SURVIVORS * len(later)
    if later:  # the promising candidates get the other half
        spare //= 2
    elif wide_places:  # restarts gain wide nets little
        spare = spare * 9 // 10
    contest.hold(small, first, needed + spare)

    standings = contest.standings()
    noise = float(standings.errors.min())
    best = standings.candidates[np.argmin(standings.errors)]
    exact = noise < NOISE_FREE and menu.data.classes is None and not best.timid
    if exact and contest.starts_left >= len(folds):
        precise = menu.precise_nets(best)[: contest.starts_left // len(folds)]
        thinned = [Fold(train.thinned(PRECISE_ROWS), held) for train, held in folds]
        contest.hold(precise, thinned, contest.starts_left)
        return
    wide = menu.wide_nets(max(noise, NOISE_FREE))[:wide_places]
    contest.hold(wide, first, len(wide) * len(first) if later else contest.starts_left)
    if later:
        contest.hold(contest.promising(SURVIVORS), later, contest.starts_left)


def _choose(contest: Contest, standings: Standings) -> tuple[list[tuple[Candidate, int]], Array]:
    """The committee's starts, the best first, and each candidate's share of them."""
    options, candidates = contest.job.options, standings.candidates
    winners = [contest.winners(candidate) for candidate in candidates]
    counts = committee_counts(
        contest.shares(standings),
        available=np.array([len(starts) for starts in winners]),
        sizes=np.array([candidate.recipe.shape.weights for candidate in candidates]),
        most=options.committee or MOST_MEMBERS,
        cap=weight_cap(options, contest.job.data),
    )
    if options.committee is None and all(candidates[i].is_linear for i in np.flatnonzero(counts)):
        counts //= np.gcd.reduce(counts)  # one candidate's linear nets all end alike
    order = np.argsort(standings.errors, kind="stable")
    chosen = [(candidates[i], start) for i in order for start in winners[i][: counts[i]]]
    if options.committee is not None:  # the next best fill any seats left
        ranked = [*(candidates[i] for i in order), *contest.trials]
        for depth in (1, None):
            chosen += [(c, s) for c in ranked for t in contest.trials[c] for s in t.ranking[:depth]]
        chosen = list(dict.fromkeys(chosen))[: options.committee]
    return chosen, counts / counts.sum()
