"""Training on many shapes beside the better of two JAX set-ups, timing the whole public call.

BENCH_SEED draws other random shapes.
"""

import os
import timeit
from contextlib import contextmanager
from functools import cache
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


MOST_EPOCHS = {"lbfgs": 100, "lm": 20}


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
            most = MOST_EPOCHS.get(method, 20_000)
            return case._replace(epochs=int(np.clip(4e8 / (step * case.starts), 2, most)))


FIXED = [
    Case(7, 3, (7,), 200, 4000),
    Case(308, 6, (10,), 200, 500),
    Case(1030, 8, (20,), 64, 300),
    Case(9568, 4, (32,), 16, 100),
    Case(100_000, 20, (64,), 2, 10),
]
WIDE = Case(47, 211, (6,), 10, 4000)
LEAST_SECONDS = 0.05  # of JAX on a drawn shape; shorter jobs only show the fixed cost of a call
SEED = int(os.environ.get("BENCH_SEED", 0))
DRAWN = [random_case(np.random.default_rng([SEED, k])) for k in range(16)]
DRAWN += [
    full_batch_case(np.random.default_rng([SEED, 16 + k]), method)
    for k, method in enumerate(["rprop", "lbfgs", "lm"] * 3)
]
CASES = {f"fixed{k}": case for k, case in enumerate(FIXED)} | {"wide": WIDE}
CASES |= {f"drawn{k}": case for k, case in enumerate(DRAWN)}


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


def shared_options(case):
    return {"activation": case.activation, "init": (-0.2, 0.2), "method": case.method}


def ours(case, **more):
    x, y = table(case)
    options = {"hidden": case.hidden, "epochs": case.epochs, "dtype": case.dtype, **more}
    options |= shared_options(case) | method_options(case)
    return lambda: bpfast.train_restarts(x, y, case.starts, **options).losses


def theirs(case):
    sizes, options = (case.hidden, case.starts, case.epochs), shared_options(case)
    return [
        jax_training.trainer(
            *table(case), *sizes, rate(case), over=over, batch_size=case.batch_size, **options
        )
        for over in ("vmap", "lax.map")
    ]


def lengthened(case):
    """With its peers. More steps would let the second-order methods converge, so past their limit
    they get more starts."""
    while True:
        peers = theirs(case)
        with cores_for(case):
            seconds = min(min(timeit.repeat(peer, number=1, repeat=2)) for peer in peers)
        if seconds >= LEAST_SECONDS:
            return case, peers
        wanted = int(np.ceil(case.epochs * 1.3 * LEAST_SECONDS / seconds))
        epochs = min(wanted, MOST_EPOCHS.get(case.method, wanted))
        case = case._replace(epochs=epochs, starts=int(np.ceil(case.starts * wanted / epochs)))


@cache
def peak(dtype):
    """Multiply-adds a second on all cores, in a product that suits BLAS."""
    square = np.ones((2048, 2048), dtype)
    return 2048**3 / min(timeit.repeat(lambda: square @ square, number=1, repeat=5))


def multiply_adds(case):
    """Of the layers alone, forward and backward."""
    sizes = np.array([case.inputs, *case.hidden, case.outputs])
    weights = (sizes[:-1] + 1) * sizes[1:]
    return float(3 * weights.sum() - weights[0]) * case.rows * case.starts * case.epochs


@pytest.mark.parametrize("name", CASES)
def test_shape(timed_in_turns, best_seconds, note, name):
    case, peers = lengthened(CASES[name]) if "drawn" in name else (CASES[name], theirs(CASES[name]))
    calls = [(f"{name}: {backend}", ours(case, backend=backend)) for backend in ("cpp", "numba")]
    with cores_for(case):
        for losses in timed_in_turns(calls + [(f"{name}: jax", peer) for peer in peers]):
            assert np.median(losses) < 2  # no side is fast because it diverged
    cpp, numba, jax = (best_seconds[f"{name}: {side}"] for side in ("cpp", "numba", "jax"))
    cores = 1 / len(os.sched_getaffinity(0)) if case.starts == 1 else 1
    share = multiply_adds(case) / cpp / (cores * peak(case.dtype))
    note(
        f"{name}, {case}: {cpp:.3f} s, {share:.0%} of peak; "
        f"JAX / C++ {jax / cpp:.2f}, Numba / C++ {numba / cpp:.2f}"
    )


@pytest.mark.parametrize("backend", ["cpp", "numba"])
@pytest.mark.parametrize("method", ["gd", "adam", "rprop", "lbfgs", "lm"])
def test_one_start_on_two_threads(timed_in_turns, best_seconds, note, method, backend):
    case = Case(100_000, 8, (16,), 1, 10 if method == "lm" else 150, method=method)
    calls = [(f"one start, {method}, {backend}: {n}", n) for n in (1, 2)]
    one, two = timed_in_turns([(k, ours(case, backend=backend, n_jobs=n)) for k, n in calls])
    assert (one == two).all()
    slow, fast = (best_seconds[name] for name, _ in calls)
    note(f"{case}, {backend}: {fast:.3f} s on two threads, a gain of {slow / fast:.2f} (must 1.7)")


def test_the_fixed_cost_of_a_call(note):
    call = ours(Case(23, 5, (5,), 1, 1))
    note(f"a call's fixed cost: {1e3 * min(timeit.repeat(call, number=1, repeat=1000)):.2f} ms")
