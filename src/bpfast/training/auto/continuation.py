"""Going on from a trained model, under the method auto.

Each member trains on the new rows, and on pseudo-rows that it has labelled itself. It keeps the
weights that do best on rows held out of both, which may be those that it began with. The last
layers are then corrected on all rows. That moves even a net whose large weights cancel, which any
step of an optimiser would spoil, and makes up for a member that is too small to learn both.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bpfast.data.splits import Split
from bpfast.kernels.contract import Method, Status
from bpfast.kernels.rows import Rows
from bpfast.model.member import Member
from bpfast.training.auto.budget import total_budget
from bpfast.training.auto.candidates import SearchSpace
from bpfast.training.auto.correction import correct, correct_in_turn
from bpfast.training.auto.folds import Fold
from bpfast.training.auto.rehearsal import Rehearsal
from bpfast.training.auto.trials import scaled_outputs
from bpfast.training.job import Job, Selection
from bpfast.training.named import best_starts
from bpfast.training.starts import StartGroup
from bpfast.utils.arrays import Array

HELD_EVERY = 5  # one row in so many is held out, and each member holds out others
LM_PATIENCE = 15
MAX_CORRECTED_ROWS = 4000


def go_on(job: Job) -> Selection:
    options, data, scheduler = job.options, job.data, job.scheduler
    rehearsal, count = Rehearsal.of(job), len(data.members)
    x, split = rehearsal.pseudo_rows(), Split.of(data.fitted(), options.split)
    weight = rehearsal.counts.sum() / max(len(x), 1) * data.train.weight.mean()
    rows = len(data.train) + len(x)
    space = SearchSpace(options, data, rows, total_budget(rows, 100) / max(count, 4))
    # Each member has its own copy of the rows, so no more are set up than can run.
    for first in range(0, count, scheduler.threads):
        starts = range(first, min(first + scheduler.threads, count))
        groups = [_enter(job, space, split, k, _labelled(job, k, x, weight)) for k in starts]
        scheduler.run(groups, 0, timed=False)  # however short the time, no member is lost
        scheduler.run(groups)
        for group, member in zip(groups, data.members[first:], strict=False):
            records = group.records
            if records["status"][0] == Status.diverged and records["kept_validation"][0] < np.inf:
                records["status"] = Status.early_stop  # its kept weights are from before that
            job.log.add(group, member.encoding, member.outputs)
    job.measure_losses()
    selection = best_starts(job, options.committee or count, by_evidence=False)
    reached = (job.log.records["status"][selection.committee] == Status.goal).all()
    if not (options.epochs == 0 or reached or scheduler.out_of_time):
        _correct(job, selection, x, weight)
        job.measure_losses()
    return selection


def _labelled(job: Job, start: int, x: Array, weight: float) -> Rows:
    """By the member itself rather than the committee, so that the members stay as varied."""
    net, encoding, outputs, _ = job.data.members[start]
    rows = Rows.blank(len(x), job.data.seen_by(encoding, outputs).train.columns, job.data.dtype)
    rows.matrix[:, rows.columns.weights :] = 0  # of any slopes
    rows.x[:], rows.cell_weights[:] = encoding.encode(x), weight
    rows.y[:] = scaled_outputs(job, [Member.whole(net, encoding)], x)
    return rows


def _enter(job: Job, space: SearchSpace, split: Split, start: int, pseudo: Rows) -> StartGroup:
    options, member = job.options, job.data.members[start]
    data = job.data.seen_by(member.encoding, member.outputs)
    train, held = data.train, data.validation or data.train  # a few rows have to judge themselves
    if data.validation is None and split.count >= HELD_EVERY:
        holds = split.held_out(1 / HELD_EVERY, options.seed + start)
        train, held = (train.take(np.flatnonzero(mask)) for mask in (~holds, holds))
    if len(pseudo):
        holds = np.arange(len(pseudo)) % HELD_EVERY == 0
        train, held = (
            _joined((new, data.train), (pseudo.take(np.flatnonzero(mask)), pseudo))
            for new, mask in ((train, ~holds), (held, holds))
        )
    recipe = space.for_shape(member.net.shape)
    if recipe.method == Method.lm:
        recipe = replace(recipe, patience=options.patience or LM_PATIENCE)
    trainer = job.trainer(recipe, train, held, 1)
    job.scheduler.progress.total += recipe.epochs * trainer.epoch_cost
    return job.group(data, trainer, np.array([start]), member.net.weights[None])


def _joined(*parts: tuple[Rows, Rows]) -> Rows:
    """Each part is some rows, and the rows whose whole weight they are to carry."""
    matrices = []
    for some, whole in parts:
        rows = Rows(some.matrix.copy(), some.columns)
        rows.matrix[:, rows.columns.weights :] *= whole.weight.sum() / some.weight.sum()
        matrices.append(rows.matrix)
    return Rows(np.vstack(matrices), some.columns)


def _correct(job: Job, selection: Selection, x: Array, weight: float) -> None:
    """On the new rows, and on the pseudo-rows ``x`` as the whole model labelled them."""
    data, log, members = job.data, job.log, job.members(selection)
    new = Fold(np.arange(len(data.train))).thinned(MAX_CORRECTED_ROWS).rows(data)[0]
    y = np.vstack([new.y, scaled_outputs(job, data.members, x)])
    weights = np.full(y.shape, weight)
    weights[: len(new)] = new.cell_weights * len(data.train) / len(new)
    rows = np.vstack([data.data.x[np.flatnonzero(data.trains)[new.numbers]], x])
    if len(x):
        correct_in_turn(members, rows, y - scaled_outputs(job, members, rows), weights)
    else:  # as in any fit, each member answers for itself
        for member in members:
            own, alone = list(member.outputs), Member.whole(member.net, member.encoding)
            correct(member, rows, y[:, own] - scaled_outputs(job, [alone], rows), weights[:, own])
    for start, member in zip(selection.committee, members, strict=True):
        log.set_weights(start, member.net.weights)
