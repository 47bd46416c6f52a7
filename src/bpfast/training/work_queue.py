"""The work that a scheduler still has to hand out."""

from __future__ import annotations

from dataclasses import dataclass
from threading import Lock
from typing import NamedTuple

import numpy as np

from bpfast.training.starts import StartGroup
from bpfast.utils.arrays import Array


@dataclass(eq=False)
class Task:
    """A group on its way to an epoch, in blocks of ``stride`` epochs and ``width`` starts."""

    group: StartGroup
    until: int
    stride: int
    width: int


class Block(NamedTuple):
    """Rows of a task's group, all running and at one epoch."""

    task: Task
    epoch: int
    rows: Array

    @property
    def end(self) -> int:
        return min(self.epoch + self.task.stride, self.task.until)

    @property
    def cost_left(self) -> float:
        """In multiply-adds, with one epoch's worth for the first check."""
        epochs = self.task.until - self.epoch + 1
        return len(self.rows) * epochs * self.task.group.trainer.epoch_cost


class Queue:
    """Waiting starts, by group and epoch. Those furthest behind go first, so survivors meet at
    the next epoch and fill the lanes again, and no thread waits for another."""

    def __init__(self) -> None:
        self._waiting: dict[tuple[Task, int], Array] = {}
        self._lock = Lock()

    def put(self, task: Task, epoch: int, rows: Array) -> None:
        if len(rows):
            with self._lock:
                earlier = self._waiting.get((task, epoch))
                self._waiting[task, epoch] = (
                    rows if earlier is None else np.concatenate([earlier, rows])
                )

    def take(self) -> Block | None:
        with self._lock:
            if not self._waiting:
                return None
            task, epoch = key = max(self._waiting, key=_work_left)
            rows = self._waiting.pop(key)
            if len(rows) > task.width:
                self._waiting[key] = rows[task.width :]
            return Block(task, epoch, rows[: task.width])

    def waiting(self) -> list[Block]:
        with self._lock:
            return [Block(*key, rows) for key, rows in self._waiting.items()]


def _work_left(key: tuple[Task, int]) -> float:
    task, epoch = key
    trainer = task.group.trainer
    return (task.until - epoch) * trainer.epoch_cost * trainer.problem.layout.pack_starts
