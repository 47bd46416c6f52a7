"""Runs cohorts on threads, for every backend: repacking, time limit, progress and Ctrl-C."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

import numpy as np

from bpfast.kernels.contract import Array, Status
from bpfast.kernels.planning import divide_up
from bpfast.training.cohort import Cohort, Course
from bpfast.training.legs import Block, Leg, Queue
from bpfast.training.progress import Progress
from bpfast.training.streams import MOST_ORDER_ENTRIES

POLL_SECONDS = 0.02
FEW_CREWS = 8  # for each thread; with more, the last one hardly shows


class Scheduler:
    """A context manager. The calling thread only watches, so it is always free for Ctrl-C."""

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
        self, cohorts: Sequence[Cohort], until: int | None = None, *, timed: bool = True
    ) -> None:
        """Advance every running start to epoch ``until``, or else to its own stop."""
        queue = Queue()
        for cohort in cohorts:
            rows, course = cohort.running(), cohort.course
            if len(rows) and not (timed and self.out_of_time):
                last = course.recipe.epochs
                end = last if until is None else min(_checked(course, until), last)
                stride, width = self._block_size(course, end, len(rows), len(cohorts) == 1)
                leg = Leg(cohort, end, _checked(course, stride), width)
                queue.put(leg, max(int(cohort.records["epoch"][rows[0]]), 0), rows)
        self._drain(queue, timed)
        if timed and self.out_of_time:
            for cohort in cohorts:
                cohort.stop(cohort.running(), Status.max_time)

    def _block_size(self, course: Course, until: int, running: int, alone: bool) -> tuple[int, int]:
        """In epochs and in starts. ``alone`` means that no other cohort can fill a thread."""
        layout = course.problem.layout
        stride = layout.slice_epochs
        if course.orders:
            stride = min(stride, max(1, MOST_ORDER_ENTRIES // len(course.train)))
        if alone:
            stride = self._even_stride(stride, until, divide_up(running, layout.crew))
        # A short leg takes several crews a call, as long as every thread still gets a few calls.
        crews = min(layout.slice_epochs // (until + 1), running // (layout.crew * 4 * self.threads))
        return stride, layout.crew * max(crews, 1)

    def _even_stride(self, stride: int, until: int, crews: int) -> int:
        """A few crews that do not divide among the threads are cut into stretches that do."""
        if crews % self.threads == 0 or not 1 < crews / self.threads < FEW_CREWS:
            return stride
        stretches = divide_up(divide_up(until + 1, stride), self.threads) * self.threads
        return max(1, divide_up(until, stretches))

    def _drain(self, queue: Queue, timed: bool) -> None:
        blocks = sum(divide_up(len(rows), leg.width) for leg, _, rows in queue.waiting())
        pending, cancel = set(), np.zeros(1, np.int32)
        try:
            for _ in range(min(self.threads, blocks)):
                pending.add(self._pool.submit(self._work, queue, cancel))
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

    def _work(self, queue: Queue, cancel: Array) -> None:
        # A thread that finds nothing may leave: each block in flight comes back to its own thread.
        while not cancel[0] and (block := queue.take()):
            block.leg.cohort.advance(block.rows, block.epoch, block.end, cancel)
            self._settle(block, queue)

    def _settle(self, block: Block, queue: Queue) -> None:
        """Counts a block as done, and queues its survivors."""
        (leg, epoch, rows), end = block, block.end
        self._has_result = True
        alive = rows[leg.cohort.records["status"][rows] == Status.running]
        spared = (len(rows) - len(alive)) * (leg.until - end)
        self.progress.done += (len(rows) * (end - epoch) + spared) * leg.cohort.course.epoch_cost
        if end < leg.until:
            queue.put(leg, end, alive)


def _checked(course: Course, epochs: int) -> int:
    """Rounded up, since a call must end on a checked epoch."""
    return divide_up(epochs, course.check_every) * course.check_every
