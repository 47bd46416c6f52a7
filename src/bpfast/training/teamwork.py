"""Lets several threads train one start, when there are fewer starts than threads."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from concurrent.futures import Executor, wait
from threading import Barrier, BrokenBarrierError

import numpy as np

from bpfast.kernels.contract import Problem, State, Team
from bpfast.utils.arrays import Array

Advance = Callable[[State, Array, Team], None]
_MEET = ctypes.CFUNCTYPE(ctypes.c_ssize_t, ctypes.c_void_p)


def advance_as_team(
    advance: Advance,
    problem: Problem,
    state: State,
    starts: Array,
    cancel: Array,
    pool: Executor | None = None,
    threads: int = 1,
) -> None:
    """The pool must have a free worker for each thread but the caller's own."""
    parts, size = problem.layout.parts, problem.layout.part_size
    threads = min(threads, parts)
    edges = [parts * thread // threads for thread in range(threads + 1)]
    sums, barrier = np.empty((2, 1 + parts - edges[1], size)), Barrier(threads)

    @_MEET
    def meet(_: object) -> bool:
        try:
            barrier.wait()
        except BrokenBarrierError:
            return False
        return True

    address = ctypes.cast(meet, ctypes.c_void_p).value or 0

    def work(thread: int, own: State, rows: Array) -> None:
        whole = False
        try:
            advance(own, rows, Team(edges[thread], edges[thread + 1], edges[1], sums, address))
            whole = not cancel[0]
        finally:
            if not whole:  # the others would wait for this one for ever
                barrier.abort()

    places, others = np.arange(len(starts)), []
    try:
        for thread in range(1, threads):
            assert pool
            others.append(pool.submit(work, thread, state.copy_of(starts), places))
    except BaseException:  # as when Ctrl-C has shut the pool
        barrier.abort()
        raise
    try:
        work(0, state, starts)
    finally:
        wait(others)
    for other in others:
        other.result()
