"""Training on many shapes beside the better of two JAX set-ups, timing the whole public call.

BENCH_SEED draws other random shapes.
"""

import os
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pytest
from cases import standardised
from peers import jax_training

import bpfast


class Case(NamedTuple):
    rows: int
    inputs: int
    hidden: tuple
    starts: int
    epochs: int
    outputs: int = 1
    activation: str = "logistic"
    method: str = "gd"
    batch_size: int | None = None
    dtype: str = "float64"

    def __str__(self):
        net = "-".join(map(str, (self.inputs, *self.hidden, self.outputs)))
        batch = f"/{self.batch_size}" if self.batch_size else ""
        kinds = f"{self.activation} {self.method} {self.dtype}"
        return f"{self.rows}{batch} rows {net} {kinds} {self.starts}x{self.epochs}"


def random_case(random):
    def pick(*values):
        return values[random.integers(len(values))]

    rows, inputs, outputs = (
        pick(23, 101, 499, 2003, 10007),
        pick(2, 5, 11, 29, 400),
        pick(1, 1, 3, 7),
    )
    hidden = tuple(pick(5, 7, 13, 19, 31, 53) for _ in range(pick(1, 1, 2, 3)))
    starts, batch = pick(1, 3, 9, 50), pick(None, None, None, 1, 17, 128)
    batch = batch if batch and batch < rows else None
    sizes = np.array([inputs, *hidden, outputs])
    per_row = (sizes[:-1] + 8) @ sizes[1:] * (1 + 20 / (batch or rows))
    epochs = int(np.clip(4e8 / (per_row * rows * starts), 3, 20_000))
    kinds = pick("tanh", "logistic", "relu"), pick("gd", "adam"), batch, pick("float64", "float32")
    return Case(rows, inputs, hidden, starts, epochs, outputs, *kinds)


def full_batch_case(random, method):
    """Under lm, sizes are drawn until two steps take no more than a few seconds."""
    while True:
        case = random_case(random)._replace(method=method, batch_size=None)
        sizes = np.array([case.inputs, *case.hidden, case.outputs])
        weights, values = (sizes[:-1] + 1) @ sizes[1:], case.rows * case.outputs
        step = (sizes[:-1] + 8) @ sizes[1:] * case.rows
        if method == "lm":
            step += weights * values * min(weights, values) / 8
        if step * case.starts < 1e9:
            # Few enough steps that no start converges, and so saves work.
            most = {"rprop": 20_000, "lbfgs": 100, "lm": 20}[method]
            return case._replace(epochs=int(np.clip(4e8 / (step * case.starts), 2, most)))


FIXED = [
    Case(7, 3, (7,), 200, 4000),
    Case(308, 6, (10,), 200, 500),
    Case(1030, 8, (20,), 64, 300),
    Case(9568, 4, (32,), 16, 100),
    Case(100_000, 20, (64,), 2, 10),
]
SEED = int(os.environ.get("BENCH_SEED", 0))
DRAWN = [random_case(np.random.default_rng([SEED, k])) for k in range(16)]
DRAWN += [
    full_batch_case(np.random.default_rng([SEED, 16 + k]), method)
    for k, method in enumerate(["rprop", "lbfgs", "lm"] * 3)
]
RATIOS = [
    ratio
    for case in FIXED + DRAWN
    for ratio in (
        (f"{case}: jax", f"{case}: cpp", "at least 3, aim 4" if case in FIXED else "at least 2"),
        (f"{case}: numba", f"{case}: cpp", "at most 1.5"),
    )
]
all_cases = pytest.mark.parametrize(
    "case", FIXED + DRAWN, ids=[*(f"fixed{k}" for k in range(5)), *(f"drawn{k}" for k in range(25))]
)


def table(case):
    random = np.random.default_rng(0)
    x = random.normal(size=(case.rows, case.inputs))
    y = np.sin(x @ random.normal(size=(case.inputs, case.outputs)) / case.inputs**0.5)
    return standardised(x).astype(case.dtype), standardised(y).astype(case.dtype)


def rate(case):
    return {"adam": 1e-3, "rprop": 0.01}.get(case.method, 0.01 / (case.batch_size or case.rows))


def method_options(case):
    if case.method in ("gd", "adam"):
        return {"batch_size": case.batch_size or case.rows, "learning_rate": rate(case)}
    return {"weight_decay": 0} if case.method == "lm" else {}


@contextmanager
def cores_for(case):
    """With a single start, both sides get one core."""
    cores = os.sched_getaffinity(0)

    def allow(allowed):
        for thread in os.listdir("/proc/self/task"):
            os.sched_setaffinity(int(thread), allowed)

    allow({min(cores)} if case.starts == 1 else cores)
    try:
        yield
    finally:
        allow(cores)


@all_cases
def test_shape(timed_in_turns, case):
    x, y = table(case)
    shared = {"activation": case.activation, "init": (-0.2, 0.2), "method": case.method}
    options = {**shared, "hidden": case.hidden, "epochs": case.epochs, "dtype": case.dtype}
    options.update(method_options(case))

    def ours(backend):
        return lambda: bpfast.train_restarts(x, y, case.starts, backend=backend, **options).losses

    def theirs(over):
        sizes = case.hidden, case.starts, case.epochs
        return jax_training.trainer(
            x, y, *sizes, rate(case), over=over, batch_size=case.batch_size, **shared
        )

    calls = [(f"{case}: {backend}", ours(backend)) for backend in ("cpp", "numba")]
    calls += [(f"{case}: jax", theirs(over)) for over in ("vmap", "lax.map")]
    with cores_for(case):
        for losses in timed_in_turns(calls):
            assert np.median(losses) < 2  # no side is fast because it diverged
