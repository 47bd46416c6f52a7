"""The scheduler with an executor's workers in place of its threads."""

from __future__ import annotations

import math
import time
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait

import numpy as np

from bpfast.training.options import Options
from bpfast.training.remote_dask import DaskTables
from bpfast.training.remote_task import TaskResult, merge, pack, train_blocks
from bpfast.training.scheduler import POLL_SECONDS, Scheduler
from bpfast.training.starts import Trainer
from bpfast.training.work_queue import Block, Queue, Task
from bpfast.utils.arrays import Array, divide_up
from bpfast.utils.threads import thread_count

# A task's length, in slices: a kernel's calls of about 5 ms. The shortest hides the round trip.
# The longest bounds what Ctrl-C leaves running and what a dead worker takes with it.
SHORTEST_TASK, LONGEST_TASK = 40, 200
SLICE_COST = 2e8  # multiply-adds
TABLE_BYTES = 5e6  # if a task carries its table, both lengths grow in step with a larger one
GRACE_SECONDS = 0.5  # past max_time, for the last tasks to come home


def make_scheduler(options: Options, deadline: float | None) -> Scheduler:
    if options.executor is None:
        return Scheduler(thread_count(options.n_jobs), deadline, options.progress)
    workers = thread_count(options.n_jobs, worker_count(options.executor))
    return RemoteScheduler(options.executor, workers, deadline, options.progress)


def worker_count(executor: Executor) -> int:
    """How many tasks it runs at once, or 0 if unknown. ``Executor`` has no way to ask."""
    if hasattr(executor, "num_workers"):  # mpi4py
        return executor.num_workers
    if hasattr(executor, "_client"):  # Dask
        return sum(executor._client.nthreads().values())
    return getattr(executor, "_max_workers", 0)  # the standard library, loky


class RemoteScheduler(Scheduler):
    """Keeps ``threads`` tasks under way. A task takes its starts through the whole round, unless
    that would outlast the longest task."""

    def __init__(
        self, executor: Executor, workers: int, deadline: float | None, progress: bool | None
    ) -> None:
        super().__init__(workers, deadline, progress)
        self._executor, self._tables = executor, DaskTables.of(executor)

    def __exit__(self, *exception: object) -> None:
        if self._tables:
            self._tables.forget()
        super().__exit__(*exception)

    def _block_size(
        self, trainer: Trainer, until: int, running: int, alone: bool
    ) -> tuple[int, int]:
        epochs = LONGEST_TASK * self._stretch(trainer) / _epoch_slices(trainer)
        return math.ceil(epochs), trainer.problem.layout.pack_starts

    def _drain(self, queue: Queue, timed: bool) -> None:
        deadline = self.deadline if timed else math.inf
        away: dict[Future[list[TaskResult]], list[Block]] = {}
        repeated = set()
        try:
            while True:
                idle = 0 if timed and self.out_of_time else self.threads - len(away)
                while idle and (blocks := self._next_task(queue, idle)):
                    away[self._submit(blocks, deadline, self._tables)] = blocks
                    idle -= 1
                if not away or (self._has_result and time.monotonic() > deadline + GRACE_SECONDS):
                    return
                for future in wait(away, POLL_SECONDS, FIRST_COMPLETED).done:
                    blocks = away.pop(future)
                    if future.cancelled() and self._tables and future not in repeated:
                        # A worker died with its table. With its own copy, Dask can rerun the task.
                        self._tables.forget()
                        away[again := self._submit(blocks, deadline, None)] = blocks
                        repeated.add(again)
                        continue
                    for block, result in zip(blocks, future.result(), strict=True):
                        merge(block, result)
                        self._settle(block, queue)
                self.progress.show()
        finally:
            for future in away:
                future.cancel()

    def _submit(
        self, blocks: list[Block], deadline: float, tables: DaskTables | None
    ) -> Future[list[TaskResult]]:
        if tables and (task := tables.submit(blocks, deadline)):
            return task
        return self._executor.submit(train_blocks, pack(blocks), deadline - time.monotonic())

    def _stretch(self, trainer: Trainer) -> float:
        return 1 if self._tables else max(1, trainer.problem.train.data.nbytes / TABLE_BYTES)

    def _next_task(self, queue: Queue, idle: int) -> list[Block]:
        """Tasks shrink as the round nears its end, so that the workers finish together. A round
        too short for that is dealt out evenly."""
        left = sum(_slices(block, block.task.until) for block in queue.waiting())
        taken: dict[tuple[Task, int], list[Array]] = {}
        length = 0.0
        while block := queue.take():
            taken.setdefault((block.task, block.epoch), []).append(block.rows)
            length += _slices(block, block.end)
            stretch = self._stretch(block.task.group.trainer)
            wanted = max(left / (2 * self.threads), SHORTEST_TASK * stretch)
            if length >= min(wanted, LONGEST_TASK * stretch, left / idle):
                break
        return [Block(*key, np.concatenate(rows)) for key, rows in taken.items()]


def _slices(block: Block, until: int) -> float:
    trainer = block.task.group.trainer
    packs = divide_up(len(block.rows), trainer.problem.layout.pack_starts)
    return packs * max(until - block.epoch, 1) * _epoch_slices(trainer)


def _epoch_slices(trainer: Trainer) -> float:
    """One pack's epoch. A kernel's own slice is never under an epoch, however long that takes."""
    layout = trainer.problem.layout
    return max(1 / layout.slice_epochs, layout.pack_starts * trainer.epoch_cost / SLICE_COST)
