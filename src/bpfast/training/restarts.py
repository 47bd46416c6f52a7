"""The main job."""

from __future__ import annotations

import time
from typing import Any

import numpy as np

from bpfast.kernels import load_kernel
from bpfast.training.auto.policy import train_auto
from bpfast.training.dataset import Reading, prepare, read_sample
from bpfast.training.job import Job
from bpfast.training.named import train_named
from bpfast.training.options import Options, parse_options
from bpfast.training.remote import make_scheduler
from bpfast.training.result import Fit


def train_restarts(X: Any, Y: Any, n_starts: int | None = None, **options: Any) -> Fit:
    """Train networks from many random starts in parallel, and return the best.

    Args:
        X: inputs, (rows, inputs). An array, a list of rows or a DataFrame.
        Y: targets, (rows,) or (rows, outputs).
        n_starts: how many starts; 200 if left out.

    Keyword Args:
        method: "auto" (whatever predicts best), "gd", "adam", "rprop", "lbfgs" or "lm".
        hidden: "auto", a layer size or a tuple of them.
        max_weights: under "auto", a cap on the weights of the whole committee.
        activation: "auto", "tanh", "logistic" or "relu".
        output: "linear", "logistic", "tanh", or "softmax" if Y holds class labels.
        epochs, goal, max_time: when a start stops. ``goal`` is in the unit of ``fit.losses``.
        learning_rate, momentum, batch_size: for the first-order methods. Under "gd" the rate
            multiplies the gradient of half the squared errors, summed over the batch.
        weight_decay: "auto", or the factor of the weights' squared length in the objective.
        target_noise: the size of noise added to the scaled targets, drawn once for each start.
        sample_weight: how many times each row counts.
        validation, patience: a fraction of the rows or ``(X, Y)``; a start stops after
            ``patience`` epochs without progress there, and keeps its best weights.
        init: "auto", "nguyen-widrow", ``(low, high)`` or a ``Model`` to go on from.
        scale: "auto", "standard", ``(low, high)`` or None, for inputs and targets.
        x_transform, y_transform: None, "log" or "asinh"; or a list or dict of them by column.
        committee: how many starts ``fit.model`` averages.
        executor: a ``concurrent.futures.Executor`` to train on; see docs/clusters.md.
        seed, dtype, backend, n_jobs, progress: see docs/training.md.

    Raises:
        ValueError: for bad data or options, and if every start diverges.
    """
    began = time.monotonic()
    checked = parse_options(n_starts, options)
    return train(read_sample(X, Y, checked), checked, began)


@np.errstate(all="ignore")  # what overflows ends as a diverged start, or as an infinite score
def train(reading: Reading, options: Options, began: float) -> Fit:
    """``began`` is when the clock of ``max_time`` started."""
    data = prepare(reading, options)
    deadline = None if options.max_time is None else began + options.max_time
    with make_scheduler(options, deadline) as scheduler:
        job = Job(options, data, load_kernel(options.backend), scheduler)
        fit = Fit(job, train_auto(job) if options.method == "auto" else train_named(job))
    fit.seconds = time.monotonic() - began
    return fit
