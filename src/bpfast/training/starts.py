"""A recipe set up for a kernel, and the groups of starts that follow it."""

from __future__ import annotations

from concurrent.futures import Executor

import numpy as np

from bpfast.kernels.contract import (
    KEPT,
    MEMORY,
    START,
    WEIGHTS,
    Kernel,
    Method,
    Problem,
    Source,
    State,
    Status,
    Team,
    memory_vectors,
)
from bpfast.kernels.planning import epoch_cost
from bpfast.kernels.rows import Rows, make_problem
from bpfast.training.recipe import Recipe
from bpfast.training.streams import RowOrders
from bpfast.training.teamwork import advance_as_team
from bpfast.utils.arrays import Array
from bpfast.utils.errors import InputError, Option

HISTORY_ENTRIES = 2**22  # for all starts together
LONGEST_HISTORY = 5001
FIRST_DAMPING = 0.01  # for each row


def history_marks(epochs: int, starts: int) -> Array:
    """Every epoch if there is room; else every one at first and ever fewer later, so that a start
    which stops early still has a curve."""
    room = int(np.clip(HISTORY_ENTRIES // starts, 16, LONGEST_HISTORY))
    if epochs < room:
        return np.arange(epochs + 1, dtype=np.int64)
    spaced = np.geomspace(1, epochs - room + 3, room - 1).round() + np.arange(room - 1) - 1
    return np.append(0, np.maximum(spaced, 1)).astype(np.int64)


class Trainer:
    """A recipe laid out for a kernel and a table. ``starts`` is how many follow it in all."""

    def __init__(
        self,
        kernel: Kernel,
        recipe: Recipe,
        train: Rows,
        validation: Rows | None,
        starts: int,
        seed: int = 0,
    ) -> None:
        self.kernel, self.recipe, self.train = kernel, recipe, train
        self.validation, self.starts, self.seed = validation, starts, seed
        settings = recipe.settings(len(train))
        self.problem: Problem = make_problem(
            kernel, recipe.shape, recipe.loss, settings, train, validation, starts, recipe.dtype
        )
        self.epoch_cost = epoch_cost(recipe.shape, settings, len(train), train.residuals)
        self.check_every = int(settings["check_every"])
        self.orders = RowOrders.shared(seed, len(train)) if settings["batch_size"] else None
        self.slots = MEMORY + memory_vectors(settings)
        self.marks = np.unique(
            -(-history_marks(recipe.epochs, starts) // self.check_every) * self.check_every
        ).clip(max=recipe.epochs)


class StartGroup:
    """Starts that share a trainer, with the state that its kernel advances."""

    def __init__(
        self,
        trainer: Trainer,
        ids: Array,
        weights: Array,
        noise: Array | None = None,
        decay_factors: Array | None = None,
    ) -> None:
        if noise is not None and trainer.train.columns.source != Source.values:
            raise InputError(Option("target_noise"), " cannot be used with derivatives as targets")
        self.trainer, self.ids = trainer, ids
        recipe, count = trainer.recipe, len(ids)
        records = np.zeros(count, START)
        records["epoch"] = -1
        records["kept_loss"] = records["kept_validation"] = records["objective"] = np.inf
        records["evidence"] = -np.inf
        records["decay"] = recipe.decay
        records["damping"] = FIRST_DAMPING * trainer.problem.train.total_weight
        vectors = np.zeros((count, trainer.slots, recipe.shape.weights), recipe.dtype)
        with np.errstate(over="ignore"):  # the start will then count as diverged
            vectors[:, WEIGHTS] = vectors[:, KEPT] = weights
        if recipe.method == Method.rprop:
            vectors[:, MEMORY] = recipe.learning_rate
        self.records, self.kept = records, vectors[:, KEPT]
        self.state = State(
            records,
            vectors,
            noise,
            np.empty((count, len(trainer.marks))),
            trainer.marks,
            decay_factors,
        )

    def running(self) -> Array:
        return np.flatnonzero(self.records["status"] == Status.running)

    def stop(self, rows: Array, status: Status) -> None:
        """Ends those of these starts that are still running."""
        rows = rows[self.records["status"][rows] == Status.running]
        self.records["status"][rows] = np.where(
            self.records["epoch"][rows] < 0, Status.not_run, status
        )

    def advance(
        self,
        rows: Array,
        epoch: int,
        until: int,
        cancel: Array,
        pool: Executor | None = None,
        threads: int = 1,
    ) -> None:
        """Any ``threads`` beyond the caller's come from ``pool``, if the layout can use them."""
        trainer, problem = self.trainer, self.trainer.problem
        orders = trainer.orders.between(epoch, until) if trainer.orders else None

        def advance(state: State, starts: Array, team: Team | None) -> None:
            trainer.kernel.advance(problem, state, starts, until, orders, cancel, team)

        if problem.layout.parts == 1:
            advance(self.state, rows, None)
        else:
            advance_as_team(advance, problem, self.state, rows, cancel, pool, threads)
