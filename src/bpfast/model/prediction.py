"""Runs a kernel's predictor over a table, on as many threads as that repays."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from bpfast.kernels.contract import Predictor
from bpfast.utils.arrays import Array
from bpfast.utils.threads import thread_count

PIECE_COST = 2**23  # multiply-adds in a piece of a prediction: about a millisecond
PIECE_VALUES = 2**18  # a piece may have to be copied


def fill_rows(
    predictor: Predictor, x: Array, y: Array, dy_dx: Array | None, cost: int, n_jobs: int | None
) -> bool:
    """Runs the predictor on pieces of ``x``, however it is stored. ``cost`` is that of a row."""
    if n_jobs is not None and not (type(n_jobs) is int and n_jobs):
        thread_count(n_jobs)  # refuses it, also where no thread is needed
    if len(x) * cost <= PIECE_COST and x.flags.c_contiguous and x.flags.aligned and x.itemsize == 8:
        return predictor(x, y, dy_dx)
    step = max(96, min(PIECE_COST // cost, PIECE_VALUES // x.shape[1]))

    def fill(first: int) -> bool:
        rows = slice(first, first + step)
        piece = np.require(x[rows], float, ["C", "A"])
        return predictor(piece, y[rows], None if dy_dx is None else dy_dx[rows])

    if len(x) <= step:
        return fill(0)
    with ThreadPoolExecutor(thread_count(n_jobs)) as pool:
        finite = list(pool.map(fill, range(0, len(x), step)))  # a gap must not end the work early
    return all(finite)
