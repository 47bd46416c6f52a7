"""Which searches a call runs for its requirements, and which of their models it returns."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import AbstractContextManager

import numpy as np

from bpfast.model.predictions import Predictions
from bpfast.training.auto.solved_candidates import DESCRIBE_NETS, DESCRIBE_TRAINING
from bpfast.training.job import Job, Selection
from bpfast.training.keywords import MAX_STARTS
from bpfast.training.options import Options
from bpfast.training.result import Fit
from bpfast.training.surrogate.finish import Requirements, finish
from bpfast.training.surrogate.teacher import EXACT, Teacher
from bpfast.training.surrogate.tolerance import Tolerance
from bpfast.utils.arrays import Array

# From the options, and the moment that their max_time counts from.
Search = Callable[[Options, float], AbstractContextManager[tuple[Job, Selection]]]

MAX_DISTILLED_CAP = 10_000  # more weights than this hold a good committee of their own
MIN_TEACHER_STARTS = 20  # fewer give no committee worth following
MAX_SEARCHES = 3  # towards a tolerance
MORE_STARTS = 3  # times as many in each of them as in the last
# Made-up rows are harder to follow than real ones, so a student's estimated error is this high.
CAUTION = 1.13
GAIN = 0.75  # another search follows only if the last one cut the worst error to this share


def fit_to_requirements(
    search: Search, options: Options, wanted: Requirements, began: float
) -> Fit:
    if wanted.tolerance or wanted.signs is not None:
        return _distilled(search, options, wanted, began)
    if not _may_distil(options):
        with search(options, began) as (job, selection):
            return Fit(job, selection)
    with search(_for_share(options, began, 0.25), time.monotonic()) as (job, selection):
        job.options = options
        direct = Fit(job, selection)
    distilled = _distilled(search, options, wanted, began)
    ratios = _errors(distilled) / _errors(direct) / (CAUTION if options.validation is None else 1)
    return distilled if np.nanmean(np.append(np.log(ratios), 0)) < 0 else direct


def _may_distil(options: Options) -> bool:
    """Under ``max_weights`` alone, and unless the options say what net the user wants."""
    return (
        (options.max_weights or np.inf) <= MAX_DISTILLED_CAP
        and options.n_starts >= MIN_TEACHER_STARTS
        and all(getattr(options, name) is None for name in DESCRIBE_NETS + DESCRIBE_TRAINING)
    )


def _distilled(search: Search, options: Options, wanted: Requirements, began: float) -> Fit:
    own, best = options.replace(max_weights=None), None
    for left in reversed(range(MAX_SEARCHES)):
        with search(_for_share(own, began, 0.5), time.monotonic()) as (job, selection):
            teacher, tolerance = Teacher(job, selection), wanted.tolerance
            worst = teacher.worst(teacher.model, tolerance) if tolerance else 0.0
            gaining = best is None or worst < GAIN * best[0]
            best = best if best and best[0] <= worst else (worst, teacher)
            if not (
                left and tolerance and gaining and worst > 1 and _underfits(teacher, tolerance)
            ):
                chosen = best[1].job
                chosen.options, chosen.scheduler = options, job.scheduler
                job.scheduler.deadline = began + (options.max_time or np.inf)
                return finish(best[1], wanted)
        own = own.replace(n_starts=min(MORE_STARTS * own.n_starts, MAX_STARTS))
    raise AssertionError


def _underfits(teacher: Teacher, tolerance: Tolerance) -> bool:
    """If it holds the tolerance on its own rows, it lacks rows rather than training."""
    own = Predictions.of(teacher.model, teacher.fitted, teacher.job.options.local_jobs)
    missed = (tolerance.ratios(own.outputs, own.data.y) > 1).any(axis=0)
    return bool((missed & (teacher.errors() < EXACT)).any())


def _for_share(options: Options, began: float, share: float) -> Options:
    """With this share of any time that is left."""
    if options.max_time is None:
        return options
    return options.replace(
        max_time=max(share * (began + options.max_time - time.monotonic()), 1e-6)
    )


def _errors(fit: Fit) -> Array | float:
    held = fit.plotted_rows.get("validation")
    return held.scaled_errors(fit.model.target_encoding) if held else 1.0
