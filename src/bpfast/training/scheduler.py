"""Runs groups on threads, for every backend: repacking, time limit, progress and Ctrl-C."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

import numpy as np

from bpfast.kernels.contract import Status
from bpfast.training.starts import StartGroup, Trainer
from bpfast.training.streams import MAX_ORDER_ENTRIES
from bpfast.training.work_queue import Block, Queue, Task
from bpfast.utils.arrays import Array, divide_up
from bpfast.utils.progress import Progress

POLL_SECONDS = 0.02
BRIEF_COST = 2e6  # multiply-adds: done by the time that another thread would have woken
FEW_PACKS = 8  # for each thread; with more, the last one hardly shows


class Scheduler:
    """A context manager. The calling thread only watches, so it is always free for Ctrl-C,
    unless the work is brief."""

    def __init__(
        self, threads: int, deadline: float | None = None, progress: bool | None = False
    ) -> None:
        self.threads = threads
        self.deadline = math.inf if deadline is None else deadline
        self.progress = Progress(progress)
        self._pool = ThreadPoolExecutor(threads, "bpfast")
        self._has_result = False

    def __enter__(self) -> Scheduler:
        return self

    def __exit__(self, *exception: object) -> None:
        self._pool.shutdown()
        self.progress.close()

    @property
    def out_of_time(self) -> bool:
        """Never before some start has a loss, so that there is always a best so far."""
        return self._has_result and time.monotonic() >= self.deadline

    def run(
        self, groups: Sequence[StartGroup], until: int | None = None, *, timed: bool = True
    ) -> None:
        """Advance every running start to epoch ``until``, or else to its own stop."""
        queue = Queue()
        for group in groups:
            rows, trainer = group.running(), group.trainer
            if len(rows) and not (timed and self.out_of_time):
                last = trainer.recipe.epochs
                end = last if until is None else min(_checked(trainer, until), last)
                stride, width = self._block_size(trainer, end, len(rows), len(groups) == 1)
                task = Task(group, end, _checked(trainer, stride), width)
                queue.put(task, max(int(group.records["epoch"][rows[0]]), 0), rows)
        self._drain(queue, timed)
        if timed and self.out_of_time:
            for group in groups:
                group.stop(group.running(), Status.max_time)

    def _block_size(
        self, trainer: Trainer, until: int, running: int, alone: bool
    ) -> tuple[int, int]:
        """In epochs and in starts. ``alone`` means that no other group can fill a thread."""
        layout = trainer.problem.layout
        stride = layout.slice_epochs
        if trainer.orders:
            stride = min(stride, max(1, MAX_ORDER_ENTRIES // len(trainer.train)))
        if alone and layout.parts > 1 and running < self.threads:  # a team has to gather first
            stride *= 2 * min(self.threads // running, layout.parts)
        if alone:
            stride = self._even_stride(stride, until, divide_up(running, layout.pack_starts))
        # A short task takes several packs a call, as long as every thread still gets a few calls.
        packs = min(
            layout.slice_epochs // (until + 1), running // (layout.pack_starts * 4 * self.threads)
        )
        return stride, layout.pack_starts * max(packs, 1)

    def _even_stride(self, stride: int, until: int, packs: int) -> int:
        """A few packs that do not divide among the threads are cut into stretches that do."""
        if packs % self.threads == 0 or not 1 < packs / self.threads < FEW_PACKS:
            return stride
        stretches = divide_up(divide_up(until + 1, stride), self.threads) * self.threads
        return max(1, divide_up(until, stretches))

    def _drain(self, queue: Queue, timed: bool) -> None:
        waiting = queue.waiting()
        blocks = sum(divide_up(len(rows), task.width) for task, _, rows in waiting)
        pending, cancel = set(), np.zeros(1, np.int32)
        if sum(block.cost_left for block in waiting) < BRIEF_COST:
            self._work(queue, cancel, 0, set(range(self.threads)))
            return self.progress.show()
        working = set(range(min(self.threads, blocks)))
        try:
            for worker in range(len(working)):
                pending.add(self._pool.submit(self._work, queue, cancel, worker, working))
            while pending:
                left = self.deadline - time.monotonic()
                done, pending = wait(
                    pending, left if 0 < left < POLL_SECONDS else POLL_SECONDS, FIRST_EXCEPTION
                )
                for future in done:
                    future.result()
                self.progress.show()
                if timed and self.out_of_time:
                    cancel[0] = 1
        finally:
            cancel[0] = 1

    def _work(self, queue: Queue, cancel: Array, worker: int, working: set[int]) -> None:
        # A thread that finds nothing may leave: each block in flight comes back to its own thread.
        # Those that have left, or never began, are shared out among the rest as their teams.
        while not cancel[0] and (block := queue.take()):
            team = self.threads // len(working)
            block.task.group.advance(block.rows, block.epoch, block.end, cancel, self._pool, team)
            self._settle(block, queue)
        working.remove(worker)

    def _settle(self, block: Block, queue: Queue) -> None:
        """Counts a block as done, and queues its survivors."""
        (task, epoch, rows), end = block, block.end
        self._has_result = True
        alive = rows[task.group.records["status"][rows] == Status.running]
        spared = (len(rows) - len(alive)) * (task.until - end)
        self.progress.done += (len(rows) * (end - epoch) + spared) * task.group.trainer.epoch_cost
        if end < task.until:
            queue.put(task, end, alive)


def _checked(trainer: Trainer, epochs: int) -> int:
    """Rounded up, since a call must end on a checked epoch."""
    return divide_up(epochs, trainer.check_every) * trainer.check_every
