"""The identification job."""

from __future__ import annotations

import time
from collections.abc import Sequence
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from bpfast.kernels import load_kernel
from bpfast.series.backtest import root_mean_square
from bpfast.series.dynamics.lags import Delays
from bpfast.series.dynamics.policy import Outcome, choose_model
from bpfast.series.dynamics.records import Records, read_records
from bpfast.series.dynamics.selection import stepper_of
from bpfast.series.dynamics.stability import find_rest
from bpfast.series.dynamics.system import HeldOutRun, System
from bpfast.series.dynamics.trials import Bench
from bpfast.training.options import parse_options
from bpfast.training.remote import make_scheduler
from bpfast.utils.arrays import Array
from bpfast.utils.checks import is_auto, is_sequence, whole_number
from bpfast.utils.errors import InputError, Option

if TYPE_CHECKING:
    from concurrent.futures import Executor

MAX_LAGS, MAX_STARTS = 100, 100_000
POOR = 0.7  # of an output's standard deviation: an error that leaves half its variance

CONSTANT = "{} is constant in the records, so the system does not respond to it."
CLOCK = (
    "{} rises at every step. If it holds the times, it should not be an input, and the steps must "
    "be evenly spaced."
)
INTEGRATES = (
    "{} is taken to be an integrator. Its error builds up, so in a run that is longer than the "
    "held-out ones it will exceed the figure above, and may leave the band."
)
FOLLOWS_LITTLE = (
    "The free run follows little of {}: it may depend on something that was not recorded, or the "
    "plant may be unstable by itself."
)


def identify(
    u: Any,
    y: Any,
    *,
    lags: int | str = "auto",
    delay: int | Sequence[int] | str = "auto",
    hidden: int | Sequence[int] | None = None,
    activation: str | None = None,
    n_starts: int | None = None,
    seed: int = 0,
    max_time: float | None = None,
    n_jobs: int | None = None,
    executor: Executor | None = None,
    backend: str = "auto",
    progress: bool | None = None,
) -> System:
    """Learn a dynamic system from records of its inputs and outputs.

    Nets begin from a linear model, and are trained and ranked by their free run. A model that runs
    away is never returned, and the linear model is returned if no net clearly beats it.

    Parameters
    ----------
    u, y : array, Series or DataFrame of shape (steps,) or (steps, channels), or lists of them
        The inputs and the outputs at evenly spaced times, oldest first. Lists hold several records,
        which may differ in length. NaN is a gap, which only the outputs may have.
    lags : "auto" or int
        How many past outputs a step reads. It reads one value more of each input.
    delay : "auto", int or list of int
        How many steps back the newest of those values lies, for all inputs or for each.
    hidden : int or tuple of int, optional
        The units in each hidden layer. ``()`` gives the linear model.
    activation : str, optional
        That of the hidden layers. By default, tanh, sin and softplus are all tried.
    n_starts : int, optional
        The number of starts in the search's main round. By default it follows from the cost.
    seed, max_time, n_jobs, executor, backend, progress
        As in ``train_restarts``.

    Returns
    -------
    System

    Examples
    --------
    >>> import numpy as np
    >>> import bpfast
    >>> u = np.sin(np.arange(100.0) ** 2)
    >>> y = np.convolve(u, 0.5 ** np.arange(60))[:100]
    >>> round(float(bpfast.identify(u, y).simulate(np.ones(50))[-1]), 3)
    2.0
    """
    began = time.monotonic()
    options = parse_options(
        hidden=hidden,
        activation=activation,
        seed=seed,
        max_time=max_time,
        n_jobs=n_jobs,
        executor=executor,
        backend=backend,
        progress=progress,
    )
    order = None if is_auto(lags) else whole_number(Option("lags"), lags, 1, MAX_LAGS)
    if n_starts is not None:
        n_starts = whole_number(Option("n_starts"), n_starts, 1, MAX_STARTS)
    records = read_records(u, y)
    delays = None if is_auto(delay) else _delays(delay, records)
    deadline = options.max_time and began + options.max_time
    with make_scheduler(options, deadline) as scheduler:
        bench = Bench(load_kernel(options.backend), scheduler)
        outcome = choose_model(records, bench, options, order, delays, n_starts)
        cut_short = ["The time limit cut the search short."] * scheduler.out_of_time
    run, stepper = _held_out_run(records, outcome), stepper_of(records, outcome.final)
    rmse, linear = (root_mean_square(own - run.measured, 0) for own in (run.simulated, run.linear))
    return System(
        stepper,
        records.inputs,
        records.outputs,
        find_rest(records, stepper),
        records.interval,
        rmse,
        linear,
        len(run.step),
        (*outcome.notes, *cut_short, *_warnings(records, outcome, rmse)),
        run,
    )


def _delays(delay: Any, records: Records) -> Delays:
    count, first = len(records.inputs), len(records.outputs)
    listed = list(delay) if is_sequence(delay) else [delay] * count
    if len(listed) != count:
        raise InputError(Option("delay"), f" has {len(listed)} numbers, but u has {count} inputs")
    steps = [whole_number(Option("delay"), each, 0) for each in listed]
    return {channel: {steps[channel - first]} for channel in records.varying_inputs}


def _held_out_run(records: Records, outcome: Outcome) -> HeldOutRun:
    at = np.concatenate(outcome.held)
    return HeldOutRun(
        np.unique(records.first_steps, return_inverse=True)[1][at],
        at - records.first_steps[at],
        np.isin(at, [segment.start for segment in outcome.held]),
        records.values[at, len(records.outputs) :],
        records.measured[at],
        *(
            stepper_of(records, trials).run_segments(records.values, outcome.held)
            for trials in (outcome.judged, [outcome.linear])
        ),
    )


def _warnings(records: Records, outcome: Outcome, rmse: Array) -> list[str]:
    inputs, outputs = records.inputs, records.outputs
    changes = [np.diff(records.values[span, len(outputs) :], axis=0) for span in records.spans]
    clocks = np.vstack(changes).min(axis=0) > 0
    poor = rmse > POOR * records.scaling[1][: len(outputs)]
    integrating = np.isin(range(len(outputs)), outcome.final[0].design.regressors.integrators)
    cases = (
        (inputs.labels("u"), inputs.constant, CONSTANT),
        (inputs.labels("u"), clocks, CLOCK),
        (outputs.labels("y"), integrating, INTEGRATES),
        (outputs.labels("y"), poor, FOLLOWS_LITTLE),
    )
    return [text.format(name) for names, found, text in cases for name in compress(names, found)]
