"""``identify`` on measured and simulated plants, beside SysIdentPy, and its epoch beside JAX's."""

import time
import warnings
from functools import partial

import numpy as np
import plants
import pytest

import bpfast
from bpfast.kernels import load_kernel
from bpfast.kernels.activations import Activation
from bpfast.kernels.contract import ColumnOffsets, Method, Shape, Source
from bpfast.kernels.rows import Rows
from bpfast.training.recipe import Recipe
from bpfast.training.scheduler import Scheduler
from bpfast.training.starts import StartGroup, Trainer
from bpfast.utils.threads import thread_count

START = 50  # measured outputs that a simulation may begin from
LAGS, UNITS, STARTS, EPOCHS, RATE = 3, 8, 64, 10, 1e-6
RATIOS = [
    (f"free run, {method}: {top}", f"free run, {method}: cpp", target)
    for method in ("lm", "gd")
    for top, target in (("jax", "(must be at least 4)"), ("numba", "(must be at most 1.5)"))
]


def read(folder, name):
    return np.loadtxt(folder / f"{name}.csv", delimiter=",", skiprows=1).T


def rmse(simulated, actual, start=START):
    with np.errstate(all="ignore"):
        return float(np.sqrt(np.mean((np.ravel(simulated) - np.ravel(actual))[start:] ** 2)))


def identified(u, y):
    """The system, and the time that it took in words."""
    wall, cpu = time.perf_counter(), time.process_time()
    system = bpfast.identify(u, y)
    return system, f"{time.perf_counter() - wall:.1f} s ({time.process_time() - cpu:.1f} s of CPU)"


def polynomial_narx(u, y, tests, start=START):
    """SysIdentPy's FROLS. Its lags and degree are chosen by the free run on the record's last
    quarter. Each test is (inputs, measured outputs, the outputs to compare with)."""
    from sysidentpy.basis_function import Polynomial
    from sysidentpy.model_structure_selection import FROLS
    from sysidentpy.parameter_estimation import LeastSquares

    def fitted(lags, degree, steps):
        model = FROLS(
            ylag=lags,
            xlag=lags,
            basis_function=Polynomial(degree),
            estimator=LeastSquares(),
            n_info_values=min(15, 2 * lags + 1) if degree == 1 else 15,
        )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Psi matrix might have linearly dependent rows")
            return model.fit(X=u[:steps].reshape(-1, 1), y=y[:steps].reshape(-1, 1))

    def error(model, u, y, actual, start):
        first = start - model.max_lag
        with np.errstate(all="ignore"):
            run = model.predict(X=u[first:].reshape(-1, 1), y=y[first:start].reshape(-1, 1))
        return np.nan_to_num(rmse(run, actual[first:], model.max_lag), nan=np.inf, posinf=np.inf)

    cut = len(u) * 3 // 4
    choices = [(lags, degree) for lags in (2, 3, 5) for degree in (1, 2, 3)]
    best = min(choices, key=lambda choice: error(fitted(*choice, cut), u, y, y, cut))
    return [error(fitted(*best, len(u)), *test, start) for test in tests]


@pytest.mark.parametrize(
    ("plant", "limits"), [("tanks", {"test": 0.45}), ("silverbox", {"test": 0.25, "arrow": 0.35})]
)
def test_measured_plants(data_folder, note, plant, limits):
    u, y = read(data_folder, f"dynamics/{plant}-train")
    tests = [read(data_folder, f"dynamics/{plant}-{name}") for name in limits]
    system, seconds = identified(u, y)
    errors = [rmse(system.simulate(u, y[:START]), y) for u, y in tests]
    theirs = polynomial_narx(u, y, [(u, y, y) for u, y in tests])
    for (name, limit), error, peer in zip(limits.items(), errors, theirs, strict=True):
        note(
            f"{plant}, {name}: RMSE {error:.3f} (must {limit}) in {seconds}; SysIdentPy {peer:.3f}"
        )
    assert (np.array(errors) <= [*limits.values()]).all()


def test_gas_furnace(data_folder, note):
    (u, new_u), (y, new_y) = (np.split(v, [200]) for v in read(data_folder, "series/gas-furnace"))
    error = rmse(identified(u, y)[0].simulate(new_u, new_y[:10]), new_y, 10)
    arx = min(rmse(linear_arx(u, y, lags, new_u, new_y[:10]), new_y, 10) for lags in range(2, 7))
    [peer] = polynomial_narx(u, y, [(new_u, new_y, new_y)], 10)
    note(f"gas furnace: RMSE {error:.3f}; the best linear ARX {arx:.3f}; SysIdentPy {peer:.3f}")
    assert error <= 1.1 * arx


def linear_arx(u, y, lags, new_u, y_start):
    def row(u, y, t):
        return [1, *y[t - lags : t], *u[t - lags : t + 1]]

    weights = np.linalg.lstsq([row(u, y, t) for t in range(lags, len(u))], y[lags:])[0]
    run = list(y_start)
    while len(run) < len(new_u):
        run.append(weights @ row(new_u, run, len(run)))
    return run


@pytest.mark.parametrize("plant", plants.PLANTS, ids=lambda plant: plant.__name__)
def test_simulated_plants(note, plant):
    """Errors are against the noise-free outputs of a new record, as shares of their deviation."""
    u, y, _ = plants.record(plant, seed=10)
    new_u, measured, true = plants.record(plant, seed=11, steps=1000)
    system, seconds = identified(u, y)
    error, linear = (
        rmse((each.simulate(new_u, measured[:START]) - true)[START:] / true.std(axis=0), 0, 0)
        for each in (system, bpfast.identify(u, y, hidden=()))
    )
    low, high = system.simulate_interval(new_u, measured[:START])
    held = np.mean(((low <= measured) & (measured <= high))[START:])
    line = f"{plant.__name__}: {error:.4f} in {seconds}, band {held:.0%}; linear {linear:.4f}"
    if u.shape[1] == 1:
        line += (
            f"; SysIdentPy {polynomial_narx(u, y, [(new_u, measured, true)])[0] / true.std():.4f}"
        )
    note(line)
    assert error <= 1.1 * linear


def kernel_trainer(backend, driven, y, weights, method):
    inputs = LAGS + driven.shape[1]
    rows = Rows.blank(len(y), ColumnOffsets.of(inputs, 1, source=Source.free_run), "float64")
    rows.x[:, :LAGS] = rows.matrix[:, rows.columns.anchor] = 0
    rows.x[:, LAGS:], rows.y[:, 0], rows.feedback = driven, y, np.eye(inputs, LAGS)
    shape = Shape((inputs, UNITS, 1), Activation.tanh, direct=True)
    recipe = Recipe(shape, Method[method], EPOCHS, learning_rate=RATE)
    trainer = Trainer(load_kernel(backend), recipe, rows, None, STARTS)

    def train():
        group = StartGroup(trainer, np.arange(STARTS), weights)
        with Scheduler(thread_count(None)) as scheduler:
            scheduler.run([group])
        assert (group.records["epoch"] == EPOCHS).all()
        return group.records["kept_loss"]

    return train


@pytest.mark.parametrize("method", ["lm", "gd"])
def test_an_epoch(timed_in_turns, method):
    from peers import jax_free_run

    u, y, _ = plants.record(plants.pendulum, seed=0, steps=1024)
    driven, y = np.hstack([np.roll(u, lag) for lag in range(LAGS + 1)]), y[:, 0]
    count = Shape((2 * LAGS + 1, UNITS, 1), Activation.tanh, direct=True).weights
    weights = np.random.default_rng(0).uniform(-0.2, 0.2, (STARTS, count))
    ours = partial(kernel_trainer, driven=driven, y=y, weights=weights, method=method)
    peer = jax_free_run.trainer(driven, y, LAGS, weights, EPOCHS, method, RATE)
    calls = {"cpp": ours("cpp"), "numba": ours("numba"), "jax": peer}
    cpp, numba, jax = timed_in_turns([(f"free run, {method}: {k}", v) for k, v in calls.items()])
    assert np.median(numba / cpp) == pytest.approx(1, abs=1e-3)
    assert np.median(cpp / jax) < 1.05 if method == "lm" else np.allclose(cpp, jax)
