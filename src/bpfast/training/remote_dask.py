"""Keeps large tables on Dask's workers, so that a task need only name its own."""

from __future__ import annotations

import time
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any
from weakref import WeakKeyDictionary

from bpfast.kernels.rows import Rows
from bpfast.training.remote_task import TaskResult, pack, table_to_send, tables_of, train_blocks
from bpfast.training.work_queue import Block

MIN_KEPT_BYTES = 250_000  # a smaller table goes with its task faster than on a trip of its own


class DaskTables:
    """A table is scattered once, and other workers fetch it from there when they first need it.
    Each keeps it under a key of its own, since Dask drops the spare copies of one key."""

    def __init__(self, executor: Any) -> None:
        self._executor, self._client = executor, executor._client
        self._copies: WeakKeyDictionary[Rows, dict[str, dict[str, Any]]] = WeakKeyDictionary()
        self._busy: dict[Future[list[TaskResult]], str] = {}

    @classmethod
    def of(cls, executor: Any) -> DaskTables | None:
        """None for another kind of executor, and for one that says where its tasks may run."""
        if not hasattr(getattr(executor, "_client", None), "scatter"):
            return None
        return None if {"workers", "resources"} & {*executor._kwargs} else cls(executor)

    def submit(self, blocks: Sequence[Block], deadline: float) -> Future[list[TaskResult]] | None:
        """None if the task should carry its tables. It is cancelled if a worker dies with them."""
        large = [t for t in tables_of(blocks) if t.rows.matrix_as(t.dtype).nbytes >= MIN_KEPT_BYTES]
        if not large or not (threads := self._client.nthreads()):
            return None
        self._busy = {task: worker for task, worker in self._busy.items() if not task.done()}
        busy, holders = [*self._busy.values()], self._holders(*large[0])
        worker = min(threads, key=lambda w: (busy.count(w) / threads[w], w not in holders))
        place = {"workers": [worker], "allow_other_workers": True}
        try:
            copies = [self._copy(rows, dtype, worker, place) for rows, dtype in large]
            packed, seconds = pack(blocks, large), deadline - time.monotonic()
            task = self._executor.submit(train_blocks, packed, seconds, *copies, **place)
        except Exception:  # a worker that has just left causes errors of many kinds
            self.forget()
            return None
        self._busy[task] = worker
        return task

    def forget(self) -> None:
        """Dask then frees each copy, once the tasks that use it have ended."""
        self._copies.clear()

    def _holders(self, rows: Rows, dtype: str) -> dict[str, Any]:
        return self._copies.setdefault(rows, {}).setdefault(dtype, {})

    def _copy(self, rows: Rows, dtype: str, worker: str, place: dict[str, Any]) -> Any:
        holders = self._holders(rows, dtype)
        if not holders:
            table = table_to_send(rows, dtype)
            holders[worker] = self._client.scatter(table, [worker], hash=False, timeout=1)
        elif worker not in holders:
            first = next(iter(holders.values()))
            holders[worker] = self._client.submit(_same, first, pure=False, **place)
        return holders[worker]


def _same(table: Rows) -> Rows:
    return table
