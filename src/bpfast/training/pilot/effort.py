"""The rows, the time and the threads that Gaussian processes may use."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event
from typing import Any, NamedTuple

import numpy as np

from bpfast.training.keywords import DEFAULT_STARTS
from bpfast.training.options import Options
from bpfast.training.pilot.fitting import Stop
from bpfast.utils.threads import one_blas_thread, thread_count

PILOT_ROWS = 240  # a step then takes about 3 ms


class Effort(NamedTuple):
    rows: int
    stop: Stop
    map: Callable[..., Iterable[Any]]


@contextmanager
def pilot_effort(options: Options, outputs: int, deadline: float | None) -> Iterator[Effort]:
    # Once it has freed a block this large, glibc keeps smaller ones for reuse. Otherwise each
    # temporary matrix comes as fresh pages, which takes as long as the arithmetic.
    np.empty(8 * 2**20, np.uint8)
    # The cost grows with the cube of the rows.
    rows = PILOT_ROWS * (options.n_starts / DEFAULT_STARTS / max(outputs / 2, 1)) ** (1 / 3)

    left = Event()

    def stop() -> bool:
        return left.is_set() or (deadline is not None and time.monotonic() > deadline)

    with one_blas_thread(), ThreadPoolExecutor(thread_count(options.local_jobs)) as pool:
        try:
            yield Effort(int(np.clip(rows, 100, 600)), stop, pool.map)
        finally:  # after Ctrl-C, the threads must not keep the pool waiting
            left.set()
