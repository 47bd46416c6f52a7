"""What travels to a worker, what the worker does with it, and what comes back."""

from __future__ import annotations

import os
import pickle
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bpfast.kernels import load_kernel
from bpfast.kernels.contract import WEIGHTS
from bpfast.kernels.rows import Rows
from bpfast.training.recipe import Recipe
from bpfast.training.scheduler import Scheduler
from bpfast.training.starts import StartGroup, Trainer
from bpfast.training.work_queue import Block
from bpfast.utils.arrays import Array


class Table(NamedTuple):
    rows: Rows
    dtype: str


class TaskInput(NamedTuple):
    """A block without its layout, which each worker plans for its own CPU."""

    backend: str
    recipe: Recipe
    train: int  # a place among the task's tables
    validation: int | None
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


def tables_of(blocks: Sequence[Block]) -> list[Table]:
    """Each of them once."""
    trainers = (block.task.group.trainer for block in blocks)
    tables = (Table(r, t.recipe.dtype) for t in trainers for r in (t.train, t.validation) if r)
    return list(dict.fromkeys(tables))


def table_to_send(rows: Rows, dtype: str) -> Rows:
    """Without its packed copies, or the rows that it was chosen from."""
    return Rows(rows.matrix_as(dtype), rows.columns, feedback=rows.feedback)


def pack(blocks: Sequence[Block], kept: Sequence[Table] = ()) -> bytes:
    """As bytes, so that no executor looks inside and a task that is run again begins afresh.
    They hold the blocks' tables, but for those that are ``kept`` on the worker."""
    carried = [table for table in tables_of(blocks) if table not in kept]
    inputs = [_task_input(block, [*kept, *carried]) for block in blocks]
    # Dask merges equal tasks, so a call repeated after Ctrl-C would join the cancelled one.
    ticket = os.urandom(16)
    tables = [table_to_send(*table) for table in carried]
    return pickle.dumps((ticket, inputs, tables), pickle.HIGHEST_PROTOCOL)


def _task_input(block: Block, tables: list[Table]) -> TaskInput:
    group, rows = block.task.group, block.rows
    trainer, state, dtype = group.trainer, group.state, group.trainer.recipe.dtype
    return TaskInput(
        trainer.kernel.name,
        trainer.recipe,
        tables.index(Table(trainer.train, dtype)),
        tables.index(Table(trainer.validation, dtype)) if trainer.validation else None,
        trainer.starts,
        trainer.seed,
        group.ids[rows],
        state.starts[rows],
        state.vectors[rows],
        None if state.noise is None else state.noise[rows],
        None if state.decay_factors is None else state.decay_factors[rows],
        block.end,
    )


def train_blocks(packed: bytes, seconds: float, *kept: Rows) -> list[TaskResult]:
    """The task, on one thread. Its time limit is a duration, since machines' clocks differ."""
    _, pieces, carried = pickle.loads(packed)
    with Scheduler(1, time.monotonic() + seconds) as scheduler:
        return [_train(piece, [*kept, *carried], scheduler) for piece in pieces]


def _train(piece: TaskInput, tables: list[Rows], scheduler: Scheduler) -> TaskResult:
    trainer = Trainer(
        load_kernel(piece.backend),
        piece.recipe,
        tables[piece.train],
        None if piece.validation is None else tables[piece.validation],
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
