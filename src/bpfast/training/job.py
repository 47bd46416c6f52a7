"""One call of ``train_restarts``: what its policy, named or automatic, works with."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bpfast.data.splits import Split
from bpfast.kernels import load_kernel
from bpfast.kernels.contract import Kernel, Method
from bpfast.kernels.rows import Rows
from bpfast.model.member import Member
from bpfast.training.options import Options
from bpfast.training.recipe import Recipe
from bpfast.training.scheduler import Scheduler
from bpfast.training.start_log import StartLog
from bpfast.training.starts import StartGroup, Trainer
from bpfast.training.streams import target_noise
from bpfast.training.training_set import TrainingSet
from bpfast.utils.arrays import Array, divide_up
from bpfast.utils.errors import InputError, Message, Option, joined
from bpfast.utils.threads import thread_count

WAVE_BYTES = 2**25  # of working state at one time


class Selection(NamedTuple):
    """What a policy chose."""

    committee: list[int]  # starts, the best first
    ranked_by: str
    # Scaled predictions for the training rows from nets that did not train on them; else NaN.
    out_of_fold: Array | None = None
    narrowing: float | Array = 1.0  # the committee's errors, as a share of those predictions'
    split: Split | None = None  # behind those predictions
    shares: Array | None = None  # [member, output], unless they are equal
    seen_share: float = 1.0  # the rows that those nets trained on, over the committee's


@dataclass(eq=False)
class Job:
    options: Options
    data: TrainingSet
    kernel: Kernel
    scheduler: Scheduler
    log: StartLog = field(init=False)

    def __post_init__(self) -> None:
        self.log = StartLog(self.options.n_starts)

    def trainer(self, recipe: Recipe, train: Rows, validation: Rows | None, starts: int) -> Trainer:
        return Trainer(self.kernel, recipe, train, validation, starts, self.options.seed)

    def group(self, data: TrainingSet, trainer: Trainer, ids: Array, weights: Array) -> StartGroup:
        """``trainer`` is on the training rows of ``data``, or on some of them."""
        size, noise = self.options.target_noise, None
        if size:
            at = trainer.train.numbers  # pseudo-rows may follow the table's own
            shape = max(len(data.train), len(at)), len(data.target_encoding)
            sizes = size * ~data.data.outputs.constant  # a constant has no spread to scale noise by
            draws = (target_noise(self.options.seed, int(k), shape) * sizes for k in ids)
            noise = np.array(
                [draw[at[:, None], data.served] for draw in draws], trainer.recipe.dtype
            )
        return StartGroup(trainer, ids, weights, noise)

    def measure_losses(self, most: int | None = None) -> None:
        """Sets every start's loss from its weights, without noise, on all training rows or on about
        ``most`` evenly spaced ones."""
        # One pass costs less than sending the table to an executor.
        sums, weights = np.zeros((2, len(self.log.losses)))
        with Scheduler(thread_count(self.options.local_jobs)) as local:
            for groups in self._untrained_waves(
                divide_up(len(self.data.train), most) if most else 1
            ):
                local.run(groups)
                for group in groups:
                    weight = group.trainer.problem.train.total_weight
                    sums[group.ids] += weight * group.records["kept_loss"] if weight else 0
                    weights[group.ids] += weight
        ids = np.flatnonzero(weights)
        self.log.set_losses(ids, sums[ids] / weights[ids])

    def _untrained_waves(self, step: int) -> Iterator[list[StartGroup]]:
        views = dict.fromkeys(
            (each.encoding, each.served) for each, *_ in self.log.latest_weights()
        )
        for view in views:
            for part in self.data.seen_by(*view).parts():
                wave, rows = [], part if step == 1 else part.take(slice(None, None, step))
                for entry, ids, weights in self.log.latest_weights():
                    if (entry.encoding, entry.served) != view:
                        continue
                    untrained = Recipe(entry.recipe.shape, Method.gd, 0, self.data.dtype)
                    # Laid out as for one start, so that the bits do not depend on the waves.
                    trainer = Trainer(load_kernel(), untrained, rows, None, 1)
                    wave.append(StartGroup(trainer, ids, weights))
                    if sum(group.state.vectors.nbytes for group in wave) > WAVE_BYTES / 2:
                        yield wave
                        wave = []
                yield wave

    def members(self, selection: Selection) -> list[Member]:
        """The committee's nets, with their shares."""
        starts, inherited = selection.committee, self.data.members
        nets = [self.log.member(start) for start in starts]
        if selection.shares is not None:
            pairs = zip(nets, selection.shares, strict=True)
            return [net.serving(shares[list(net.outputs)]) for net, shares in pairs]
        if inherited:
            return [n._replace(share=inherited[k].share) for n, k in zip(nets, starts, strict=True)]
        return nets

    def require_survivors(self, among: Array | None = None) -> Array:
        usable = self.log.usable()
        if among is not None:
            usable = among[np.isin(among, usable)]
        if len(usable):
            return usable
        raise self.diverged("every start" if among is None else "every chosen start")

    def diverged(self, subject: str) -> Diverged:
        options, rate, advice = self.options, Option("learning_rate"), []
        if options.learning_rate:
            advice.append(
                Message("lower ", rate, f" from {options.learning_rate:g}, or leave it out")
            )
        if options.scale is None:
            advice.append(Message("scale the data (", Option("scale", "auto"), ")"))
        if options.momentum:
            advice.append(Message("lower ", Option("momentum")))
        if options.init is not None:
            advice.append(Message("leave ", Option("init"), " out"))
        if options.method == "gd" and not options.learning_rate:
            advice.append(Message("set a ", rate, f" below {self.log.recipe(0).learning_rate:.2g}"))
        safest = Message("use ", Option("dtype", "float64"), " and ", Option("method", "auto"))
        return Diverged(subject, " diverged: ", joined("; or ", advice or [safest]))


class Diverged(InputError):
    """No start kept a usable loss."""
