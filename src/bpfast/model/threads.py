"""How many threads to use, and prediction's division of rows between them."""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral

import numpy as np

from bpfast.kernels.contract import Array, Predictor
from bpfast.model.limits import require_at_most

PIECE_COST = 2**23  # multiply-adds in a piece of a prediction: about a millisecond
PIECE_VALUES = 2**18  # a piece may have to be copied
MOST_THREADS = 4096


def thread_count(n_jobs: int | None, workers: int = 0) -> int:
    """``None`` and -1 mean every core that this process may use, -2 all but one, and so on.
    Any ``workers`` stand in for the cores."""
    n_jobs = -1 if n_jobs is None else n_jobs
    if not isinstance(n_jobs, Integral) or isinstance(n_jobs, bool) or n_jobs == 0:
        raise ValueError(f"n_jobs must be a number of threads, or -1 for all cores, not {n_jobs!r}")
    require_at_most("n_jobs asks for", int(n_jobs), MOST_THREADS, "threads")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(n_jobs) if n_jobs > 0 else max(1, (workers or cores or 1) + 1 + int(n_jobs))


def fill_rows(
    predictor: Predictor, x: Array, y: Array, dy_dx: Array | None, cost: int, n_jobs: int | None
) -> bool:
    """Runs the predictor on pieces of ``x``, however it is stored. ``cost`` is that of a row."""
    if n_jobs is not None and not (type(n_jobs) is int and n_jobs):
        thread_count(n_jobs)  # refuses it, also where no thread is needed
    if len(x) * cost <= PIECE_COST and x.flags.c_contiguous and x.flags.aligned:
        return predictor(x, y, dy_dx)
    step = max(96, min(PIECE_COST // cost, PIECE_VALUES // x.shape[1]))

    def fill(first: int) -> bool:
        rows = slice(first, first + step)
        piece = np.require(x[rows], requirements=["C", "A"])
        return predictor(piece, y[rows], None if dy_dx is None else dy_dx[rows])

    if len(x) <= step:
        return fill(0)
    with ThreadPoolExecutor(thread_count(n_jobs)) as pool:
        return all(pool.map(fill, range(0, len(x), step)))
