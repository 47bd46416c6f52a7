"""The main job."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bpfast.data.dataset import Dataset
from bpfast.data.outliers import Screening
from bpfast.data.splits import Split
from bpfast.kernels import load_kernel
from bpfast.training.auto.policy import train_auto
from bpfast.training.job import Job, Selection
from bpfast.training.keywords import TrainingOptions
from bpfast.training.named import train_named
from bpfast.training.options import Options, parse_options, with_keywords
from bpfast.training.pilot.pilot import Pilot
from bpfast.training.pilot.survey import survey
from bpfast.training.remote import make_scheduler
from bpfast.training.result import Fit
from bpfast.training.surrogate.consensus import with_consensus
from bpfast.training.surrogate.finish import Requirements
from bpfast.training.surrogate.fractions import with_fractions
from bpfast.training.surrogate.policy import fit_to_requirements
from bpfast.training.training_set import TrainingSet, training_set
from bpfast.utils.errors import InputError, Option

if TYPE_CHECKING:
    from typing_extensions import Unpack

# The default call keeps time back to score its nets: so much a cell, up to a share of max_time.
SCORING_SHARE, SCORING_SECONDS = 0.1, 1e-6
BRIEF_STARTS = 20  # a tenth of the default's time, for a few percent more error


@with_keywords(TrainingOptions.__annotations__)
def train_restarts(
    X: Any, Y: Any, n_starts: int | None = None, **options: Unpack[TrainingOptions]
) -> Fit:
    """Train networks from many random starts in parallel, and return the best.

    Parameters
    ----------
    X : array or DataFrame of shape (rows, inputs)
        The inputs. A DataFrame's text columns are categories. NaN is a gap, which is filled and
        flagged.
    Y : array or DataFrame of shape (rows,) or (rows, outputs)
        The targets. NaN leaves that one cell out.
    n_starts : int, default 200
        The number of random starts.

    Returns
    -------
    Fit
        The chosen model, its errors, and what became of every start.

    Raises
    ------
    InputError
        For data or options that cannot be used, and if every start diverges.

    Examples
    --------
    >>> import numpy as np
    >>> import bpfast
    >>> x = np.linspace(0, 3, 40)
    >>> fit = bpfast.train_restarts(x, np.sin(x), n_starts=50)
    >>> round(float(fit.predict(1.0)), 2)
    0.84
    """
    began = time.monotonic()
    checked = parse_options(n_starts, **options)
    _refuse_idle_split(checked)
    data = checked.read(X, Y)
    fit = train(data, checked, began)
    if fit.split and (other := fit.split.other) and checked.max_time is None:
        with suppress(InputError):  # a second figure is not worth the model
            second = train(other.imposed_on(data), briefly(checked, other))
            fit.other_scores = second.scores.get("validation")
        fit.seconds = time.monotonic() - began
    return fit


def _refuse_idle_split(options: Options) -> None:
    """A named method holds no rows out by itself. "shuffle" asks for nothing to be kept apart."""
    if options.method == "auto" or isinstance(options.validation, float):
        return
    cause = " has no effect on a named method without a share such as "
    if options.split not in ("auto", "shuffle"):
        raise InputError(Option("split"), cause, Option("validation", 0.2))
    if options.groups is not None:
        raise InputError(Option("groups"), cause, Option("validation", 0.2))


def briefly(options: Options, split: Split) -> Options:
    """For the error under a second split."""
    starts = max(min(options.n_starts, BRIEF_STARTS), options.committee or 1)
    starts = options.n_starts if options.model else starts
    return options.replace(split=split.kind, n_starts=starts, progress=False)


@np.errstate(all="ignore")  # what overflows ends as a diverged start, or as an infinite score
def train(data: Dataset, options: Options, began: float | None = None) -> Fit:
    """``began`` is when the clock of ``max_time`` started, if not now."""
    began = began or time.monotonic()
    data = with_fractions(data, options.sum_to_one)
    wanted = Requirements.of(options, data)
    found = survey(data, options, began, wanted.tolerance)
    rows = replace(training_set(found.data, options, found.transforms), emphasis=found.emphasis)
    fit = fit_to_requirements(partial(_searched, rows, found.pilot), options, wanted, began)
    fit.screening = Screening.of(found.data) if options.screens else None
    fit.seconds = time.monotonic() - began
    return fit


@contextmanager
def _searched(
    rows: TrainingSet, pilot: Pilot | None, options: Options, began: float
) -> Iterator[tuple[Job, Selection]]:
    deadline = None if options.max_time is None else began + options.max_time
    if deadline and options.method == "auto":
        deadline -= min(SCORING_SHARE * options.max_time, SCORING_SECONDS * rows.data.x.size)
    with make_scheduler(options, deadline) as scheduler:
        job = Job(options, rows, load_kernel(options.backend), scheduler)
        selection = train_auto(job, pilot) if options.method == "auto" else train_named(job)
        yield job, with_consensus(job, selection)
