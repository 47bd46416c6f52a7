"""A trial is one candidate on one fold. Its starts race, and the best predicts the held rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from bpfast.data.encoding import Encoding
from bpfast.kernels import load_kernel
from bpfast.kernels.activations import Activation
from bpfast.kernels.contract import Net, Status
from bpfast.kernels.rows import Rows
from bpfast.model.member import Member, as_committee
from bpfast.model.prediction import fill_rows
from bpfast.training.auto.budget import epoch_price
from bpfast.training.auto.candidates import Candidate
from bpfast.training.auto.folds import Fold
from bpfast.training.auto.selection import apportion
from bpfast.training.extrapolation import run_with_leaps
from bpfast.training.first_weights import first_weights
from bpfast.training.job import Job
from bpfast.training.starts import StartGroup
from bpfast.utils.arrays import Array

RACE_STAGES = ((6, 0.25), (20, 0.0))  # at this epoch, this share of a trial's starts goes on


@dataclass(eq=False)
class Trial:
    candidate: Candidate
    fold: Fold
    ranking: list[int] = field(default_factory=list)  # its usable starts, the best first
    outputs: Array | None = None  # the best one's, for the held rows and the outputs that it serves

    def predict(self, job: Job) -> None:
        if self.ranking:
            best = job.log.member(self.ranking[0]).net
            self.record(net_outputs(job, best, self.fold.rows(self.candidate.view)[1]))

    def record(self, outputs: Array) -> None:
        self.outputs = np.nan_to_num(outputs, nan=1e100).clip(-1e100, 1e100)


def scaled_outputs(job: Job, members: Sequence[Member], x: Array) -> Array:
    outputs = 1 + max(member.outputs[-1] for member in members)
    if not len(x):
        return np.empty((0, outputs))
    committee = as_committee(members, x.shape[1], Encoding.identity(outputs))
    y, cost = np.empty((len(x), outputs)), sum(member.net.shape.weights for member in members)
    predictor = load_kernel().predictor(committee)
    fill_rows(predictor, x, y, None, cost, job.options.local_jobs)
    return y


def net_outputs(job: Job, net: Net, rows: Rows) -> Array:
    member = Member.whole(net, Encoding.identity(rows.columns.one))
    return scaled_outputs(job, [member], rows.x)


def targets_of(rows: Rows) -> Array:
    """With NaN for a gap."""
    return np.where(rows.cell_weights > 0, rows.y, np.nan) if rows.columns.weight_step else rows.y


def row_losses(job: Job, outputs: Array, targets: Array) -> Array:
    """The mean over the last axis, without any gaps. The other axes broadcast."""
    with np.errstate(all="ignore"):
        if job.data.output == Activation.softmax:
            return -np.log(np.maximum((outputs * targets).sum(axis=-1), 1e-12))
        squares, known = (outputs - targets) ** 2, ~np.isnan(targets)
        if known.all():
            return squares.mean(axis=-1)
        return np.where(known, squares, 0).sum(axis=-1) / np.maximum(known.sum(axis=-1), 1)


def run_trials(job: Job, trials: list[Trial], starts: range) -> None:
    """Every trial gets one of ``starts``. The rest go where they are cheap, which is also where
    they matter: small nets are the ones that stick in poor minima."""
    prices = np.array(
        [
            epoch_price(t.candidate.recipe, len(t.fold.train), t.candidate.view.residuals)
            for t in trials
        ]
    )
    appeal = np.array(
        [
            1e-4 if t.candidate.is_linear else 1 if t.candidate.recipe.bayesian else 0.1
            for t in trials
        ]
    )
    counts = 1 + apportion(appeal / prices, len(starts) - len(trials))
    edges = starts.start + np.append(0, np.cumsum(counts))
    groups = [_enter(job, t, range(*edges[i : i + 2])) for i, t in enumerate(trials)]
    pairs = list(zip(trials, groups, strict=True))

    dropped: dict[Trial, list[int]] = {trial: [] for trial in trials}
    for epoch, share in RACE_STAGES:
        racing = [(trial, group) for trial, group in pairs if len(group.running()) > 1]
        job.scheduler.run([group for _, group in racing], epoch)
        for trial, group in racing:
            ranked = _rank(job, trial, group, group.running())
            losers = ranked[max(1, int(share * len(ranked))) :]
            group.stop(losers, Status.dropped)
            dropped[trial][:0] = losers.tolist()
    run_with_leaps(job.scheduler, groups, [trial.candidate.effort > 1 for trial in trials])

    for trial, group in pairs:
        view = trial.candidate.view
        job.log.add(group, view.encoding, view.served)
        finished = np.flatnonzero(group.records["status"] < Status.dropped)
        trial.ranking = group.ids[[*_rank(job, trial, group, finished), *dropped[trial]]].tolist()
        trial.predict(job)


def _enter(job: Job, trial: Trial, starts: range) -> StartGroup:
    (recipe, view), options = (trial.candidate.recipe, trial.candidate.view), job.options
    weights = first_weights(view, recipe.shape, options.init, options.seed, starts)
    if not trial.candidate.is_linear:
        recipe.shape.matrices(weights)[0][:] *= trial.candidate.spread
    # Most starts are dropped early, so the layout is the one that suits those that stay.
    trainer = job.trainer(
        recipe, trial.fold.rows(view)[0], view.validation, max(1, len(starts) // 2)
    )
    return job.group(view, trainer, np.array(starts), weights)


def _rank(job: Job, trial: Trial, group: StartGroup, rows: Array) -> Array:
    recipe, held = trial.candidate.recipe, trial.fold.rows(trial.candidate.view)[1]
    if len(rows) < 2:
        return rows
    if recipe.bayesian:
        scores = -group.records["evidence"][rows]
    else:
        nets = (Net(recipe.shape, weights.astype(float)) for weights in group.kept[rows])
        losses = (row_losses(job, net_outputs(job, net, held), targets_of(held)) for net in nets)
        scores = np.array([(each * held.weight).sum() for each in losses])
    return rows[np.argsort(scores, kind="stable")]
