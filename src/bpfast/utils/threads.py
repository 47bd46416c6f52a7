"""How many threads to use."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from numbers import Integral
from threading import Lock
from typing import Any

from bpfast.utils.errors import InputError, Message, Option
from bpfast.utils.limits import require_at_most

MAX_THREADS = 4096
_blas_lock = Lock()
_blas_limits: list[Any] = []  # the one in force, once for each caller that needs it


def thread_count(n_jobs: int | None, workers: int = 0) -> int:
    """-1 means every core that this process may use, -2 all but one, and so on. ``None`` is like
    -1, but also obeys ``OMP_NUM_THREADS``. Any ``workers`` stand in for the cores."""
    if n_jobs is None:
        return workers or _limited(thread_count(-1), "OMP_NUM_THREADS")
    option = Option("n_jobs")
    if not isinstance(n_jobs, Integral) or isinstance(n_jobs, bool) or n_jobs == 0:
        raise InputError(
            option, f" must be a number of threads, or -1 for all cores, not {n_jobs!r}"
        )
    require_at_most(Message(option, " asks for"), int(n_jobs), MAX_THREADS, "threads")
    if n_jobs > 0:
        return int(n_jobs)
    cores = workers or _limited(_usable_cores(os.getpid()), "SLURM_CPUS_PER_TASK")
    return max(1, cores + 1 + int(n_jobs))


@cache
def _usable_cores(process: int) -> int:
    """Within the affinity mask and a container's quota. Reading those would slow a small fit, so
    each process counts once; a forked one may have other cores than its parent."""
    from loky import cpu_count

    return cpu_count()


def _limited(cores: int, variable: str) -> int:
    """OpenMP allows a list, whose first number is for the outermost threads."""
    limit = os.environ.get(variable, "").partition(",")[0].strip()
    return min(cores, int(limit)) if limit.isdecimal() and int(limit) else cores


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Small factorisations gain nothing from BLAS's threads, whose number would change the bits.
    The limit is the whole process's, so the first caller sets it and the last one lifts it."""
    with _blas_lock:
        _blas_limits.append(_blas_limits[0] if _blas_limits else _blas().limit(limits=1))
    try:
        yield
    finally:
        with _blas_lock:
            limit = _blas_limits.pop()
            if not _blas_limits:
                limit.restore_original_limits()


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
