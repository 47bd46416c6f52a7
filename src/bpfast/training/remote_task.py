"""What travels to a worker, what the worker does with it, and what comes back."""

from __future__ import annotations

import os
import pickle
import time
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from bpfast.kernels import load_kernel
from bpfast.kernels.contract import WEIGHTS, ColumnOffsets
from bpfast.kernels.rows import Rows
from bpfast.training.recipe import Recipe
from bpfast.training.scheduler import Scheduler
from bpfast.training.starts import StartGroup, Trainer
from bpfast.training.work_queue import Block
from bpfast.utils.arrays import Array


class TaskInput(NamedTuple):
    """A block without its layout, which each worker plans for its own CPU."""

    backend: str
    recipe: Recipe
    columns: ColumnOffsets
    feedback: Array | None
    train: Array
    validation: Array | None
    starts: int
    seed: int
    ids: Array
    records: Array
    vectors: Array
    noise: Array | None
    decay_factors: Array | None
    until: int


class TaskResult(NamedTuple):
    records: Array
    vectors: Array
    history: Array  # only the entries that the task added


def pack(blocks: Sequence[Block]) -> bytes:
    """As bytes, so that no executor looks inside and a task that is run again begins afresh.
    Blocks that share a table share its one copy."""
    # Dask merges equal tasks, so a call repeated after Ctrl-C would join the cancelled one.
    ticket = os.urandom(16)
    return pickle.dumps((ticket, [_task_input(block) for block in blocks]), pickle.HIGHEST_PROTOCOL)


def _task_input(block: Block) -> TaskInput:
    group, rows = block.task.group, block.rows
    trainer, state, dtype = group.trainer, group.state, group.trainer.recipe.dtype
    return TaskInput(
        trainer.kernel.name,
        trainer.recipe,
        trainer.train.columns,
        trainer.train.feedback,
        trainer.train.matrix_as(dtype),
        None if trainer.validation is None else trainer.validation.matrix_as(dtype),
        trainer.starts,
        trainer.seed,
        group.ids[rows],
        state.starts[rows],
        state.vectors[rows],
        None if state.noise is None else state.noise[rows],
        None if state.decay_factors is None else state.decay_factors[rows],
        block.end,
    )


def train_blocks(packed: bytes, seconds: float) -> list[TaskResult]:
    """The task, on one thread. Its time limit is a duration, since machines' clocks differ."""
    _, pieces = pickle.loads(packed)
    with Scheduler(1, time.monotonic() + seconds) as scheduler:
        return [_train(piece, scheduler) for piece in pieces]


def _train(piece: TaskInput, scheduler: Scheduler) -> TaskResult:
    rows = partial(Rows, columns=piece.columns, feedback=piece.feedback)
    trainer = Trainer(
        load_kernel(piece.backend),
        piece.recipe,
        rows(piece.train),
        None if piece.validation is None else rows(piece.validation),
        piece.starts,
        piece.seed,
    )
    group = StartGroup(
        trainer, piece.ids, piece.vectors[:, WEIGHTS], piece.noise, piece.decay_factors
    )
    state = group.state
    state.starts[:], state.vectors[:] = piece.records, piece.vectors
    scheduler.run([group], piece.until)
    added = np.arange(piece.records["recorded"][0], state.starts["recorded"].max())
    written = added < state.starts["recorded"][:, None]
    return TaskResult(state.starts, state.vectors, np.where(written, state.history[:, added], 0))


def merge(block: Block, result: TaskResult) -> None:
    state, rows = block.task.group.state, block.rows
    first = state.starts["recorded"][rows[0]]
    state.history[rows, first : first + result.history.shape[1]] = result.history
    state.starts[rows], state.vectors[rows] = result.records, result.vectors
