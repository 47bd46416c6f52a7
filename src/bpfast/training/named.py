"""The policy of a named method: every start runs to its own stop, and the best are chosen."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np

from bpfast.kernels.activations import Activation
from bpfast.kernels.contract import Method, Shape
from bpfast.training.first_weights import first_weights
from bpfast.training.job import WAVE_BYTES, Job, Selection
from bpfast.training.recipe import Recipe, default_hidden, named_recipe, stable_rate
from bpfast.training.row_span import RowSpan
from bpfast.training.starts import Trainer
from bpfast.training.training_set import TrainingSet
from bpfast.utils.arrays import Array

RATE_PROBES = 4  # drawn starts; the same ones however many starts there are


def train_named(
    job: Job, choose: Callable[[Shape], Recipe] | None = None, committee: int | None = None
) -> Selection:
    """``choose`` may give the recipe for each shape, in place of the options."""
    options, log, inherited, plans = job.options, job.log, job.data.members, []

    def weights(data: TrainingSet, shape: Shape, starts: range) -> Array:
        if inherited:
            return np.array([inherited[k].net.weights for k in starts])
        return first_weights(data, shape, options.init, options.seed, starts)

    for data, shape, starts in _kinds_of_start(job):
        own = options.replace(dtype=data.dtype) if data.dtype == "float32" else options
        recipe = choose(shape) if choose else named_recipe(own, shape, len(data.train))
        if recipe.method == Method.gd and options.learning_rate is None:
            probes = weights(data, shape, starts if inherited else range(RATE_PROBES))
            recipe = replace(recipe, learning_rate=stable_rate(recipe, data.train, probes))
        span = RowSpan.if_faster(recipe, data.train, data.validation, len(starts))
        rows, trained = span or data, replace(recipe, shape=span.narrow) if span else recipe
        trainer = job.trainer(trained, rows.train, rows.validation, len(starts))
        job.scheduler.progress.total += len(starts) * recipe.epochs * trainer.epoch_cost
        plans.append((data, trainer, starts, recipe, span))
    for data, trainer, starts, recipe, span in plans:
        size = _wave_size(job, trainer, recipe.shape)
        for first in range(0, len(starts), size):
            if job.scheduler.out_of_time and not inherited:
                break
            wave = starts[first : first + size]
            began = weights(data, recipe.shape, wave)
            group = job.group(data, trainer, np.array(wave), span.reduced(began) if span else began)
            if inherited:  # however short the time, no member of a model is lost
                job.scheduler.run([group], 0, timed=False)
            job.scheduler.run([group])
            whole = (recipe, span.restored(group.kept, began)) if span else None
            log.add(group, data.encoding, data.served, whole)
    if options.target_noise:
        job.measure_losses()

    return best_starts(job, committee or options.committee or 1, plans[0][1].recipe.bayesian)


def best_starts(job: Job, count: int, by_evidence: bool) -> Selection:
    log, inherited = job.log, job.data.members
    if job.data.held is not None:
        ranked_by, scores = "validation error", log.records["kept_validation"]
    elif by_evidence and np.isfinite(log.records["evidence"][log.usable()]).any():
        ranked_by, scores = "evidence", -log.records["evidence"]
    else:
        ranked_by, scores = "training error", log.losses
    usable = job.require_survivors()
    ranked = usable[np.argsort(scores[usable], kind="stable")].tolist()
    # Members that serve different outputs do not compete for a place.
    chosen: list[int] = []
    for served in dict.fromkeys([member.outputs for member in inherited] or [job.data.served]):
        chosen += [k for k in ranked if not inherited or inherited[k].outputs == served][:count]
    if inherited and len({o for k in chosen for o in inherited[k].outputs}) < len(job.data.served):
        raise job.diverged("every net of one of the outputs")
    return Selection(chosen, ranked_by)


def _kinds_of_start(job: Job) -> Iterator[tuple[TrainingSet, Shape, range]]:
    options, data = job.options, job.data
    if members := data.members:
        for _, same in groupby(range(len(members)), lambda k: members[k].kind):
            first, *rest = same
            net, encoding, served, _ = members[first]
            yield data.seen_by(encoding, served), net.shape, range(first, first + 1 + len(rest))
        return
    inputs, outputs, hidden = len(data.encoding), len(data.served), options.hidden
    if hidden is None:
        hidden = default_hidden(float(data.train.weight.sum()), inputs, outputs)
    activation, direct = Activation[options.activation or "tanh"], bool(options.direct_links)
    yield (
        data,
        Shape((inputs, *hidden, outputs), activation, data.output, direct),
        range(options.n_starts),
    )


def _wave_size(job: Job, trainer: Trainer, shape: Shape) -> int:
    """Waves bound the memory in use. Against the clock they are as small as fills the threads:
    a few finished starts are worth more than many barely begun."""
    least = trainer.problem.layout.pack_starts * job.scheduler.threads
    if job.options.max_time is not None:
        return least
    numbers = (trainer.slots + 2) * shape.weights
    if job.options.target_noise:
        numbers += trainer.train.y.size
    return max(1, WAVE_BYTES // (8 * numbers * least)) * least
