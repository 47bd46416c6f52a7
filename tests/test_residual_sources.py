"""Misfits on slopes and on a free run, in every kernel, against plain loops and differences."""

from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import numpy as np
import pytest
from kernel_calls import advance, make_rows, make_starts, shape_of
from reference import Net

from bpfast.kernels.contract import GRADIENT, WEIGHTS, ColumnOffsets, Method, Source, Status
from bpfast.kernels.planning import epoch_cost
from bpfast.kernels.rows import Rows, make_settings
from bpfast.training.recipe import Recipe, stable_rate
from bpfast.training.remote import RemoteScheduler

STARTS, DECAY = 3, 0.05


class Case:
    """``errors`` gives the weighted residuals, from a textbook net."""

    def __init__(self, net, rows):
        self.net, self.random = net, np.random.default_rng(3)
        self.x, self.y, self.first = net.problem(rows, STARTS)
        self.weights = self.some_weights(self.y.shape)
        self.factors = np.exp(
            self.random.normal(size=(STARTS, shape_of(net).weight_groups[-1] + 1))
        )

    def some_weights(self, shape):
        return self.random.uniform(0.5, 2, shape) * (self.random.random(shape) < 0.8)

    @cached_property
    def jacobian(self):
        """At the last start's first weights, by central differences."""
        w, steps = self.first[-1], 1e-5 * np.eye(self.net.count)
        return np.transpose([self.errors(w + h) - self.errors(w - h) for h in steps]) / 2e-5

    def starts(self, kernel, method, **fields):
        return make_starts(kernel, self.net, self.rows, self.first, method, **fields)


class Slopes(Case):
    def __init__(self, net, rows):
        super().__init__(net, rows)
        self.slopes = self.random.normal(0, 0.3, (rows, net.sizes[-1], net.sizes[0]))
        self.slope_weights = self.some_weights(self.slopes.shape)
        self.slope_weights[..., 1:2] = 0
        given = np.where(self.slope_weights > 0, self.slopes, np.nan)
        self.rows = make_rows(self.x, self.y, self.weights).with_slopes(given, self.slope_weights)
        self.total_weight = self.weights.sum() + self.slope_weights.sum()

    def errors(self, w):
        steps = 1e-30j * np.eye(self.net.sizes[0])
        slopes = np.stack([self.net(w, self.x + h).imag * 1e30 for h in steps], axis=2)
        return np.append(
            (self.net(w, self.x) - self.y) * np.sqrt(self.weights),
            (slopes - self.slopes) * np.sqrt(self.slope_weights),
        )


class FreeRun(Case):
    def __init__(self, net, rows, lags):
        super().__init__(net, rows)
        inputs, outputs = net.sizes[0], net.sizes[-1]
        self.feedback = self.random.normal(0, 0.3, (inputs, lags * outputs))
        self.anchors = self.random.choice([0, 0, 0, 0, 0.3, 1], rows)
        columns = ColumnOffsets.of(inputs, outputs, True, Source.free_run)
        matrix = np.column_stack([self.x, np.ones(rows), self.anchors, self.y, self.weights])
        self.rows = Rows(matrix, columns, feedback=self.feedback)
        self.total_weight = self.weights.sum()

    def errors(self, w):
        past, outputs = np.zeros(self.feedback.shape[1]), []
        for x, y, anchor in zip(self.x, self.y, self.anchors, strict=True):
            outputs.append(self.net(w, x + self.feedback @ past))
            past = np.append(past[len(y) :], outputs[-1] + anchor * (y - outputs[-1]))
        return ((outputs - self.y) * np.sqrt(self.weights)).ravel()


CASES = {
    "slopes, linear": Slopes(Net((2, 1)), 5),
    "slopes, few rows": Slopes(Net((3, 17, 1), "sin", direct=True), 7),
    "slopes, deep": Slopes(Net((3, 5, 1, 4, 2), "softplus", "logistic", True), 21),
    "slopes, long": Slopes(Net((2, 9, 3, 3), "tanh", "tanh"), 131),
    "free run, linear": FreeRun(Net((3, 1)), 30, lags=1),
    "free run, few rows": FreeRun(Net((4, 11, 1), "tanh", direct=True), 13, lags=3),
    "free run, long": FreeRun(Net((5, 6, 3, 2), "softplus", "tanh", True), 150, lags=2),
}
cases = pytest.mark.parametrize("case", CASES.values(), ids=CASES)
dtypes = pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-7), ("float32", 2e-3)])


@pytest.fixture(params=[True, False], ids=["starts in lanes", "rows in lanes"])
def lanes(request, monkeypatch):
    monkeypatch.setattr("bpfast.kernels.planning.prefers_starts", lambda *_: request.param)


def assert_close(actual, expected, tolerance):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.max(np.abs(expected)))


@dtypes
@cases
def test_misfit_and_gradient(every_kernel, lanes, case, dtype, tolerance):
    group = advance(case.starts(every_kernel, "lm", epochs=1, dtype=dtype, validation=case.rows), 0)
    errors = case.errors(case.first[-1])
    assert_close(group.state.vectors[-1, GRADIENT], errors @ case.jacobian, tolerance)
    for field in ("kept_loss", "kept_validation"):
        assert_close(group.records[field][-1], errors @ errors / case.total_weight, tolerance)


@dtypes
@cases
def test_one_bayesian_step(every_kernel, lanes, case, dtype, tolerance):
    fields = {"epochs": 1, "dtype": dtype, "decay": DECAY, "bayesian": True}
    group = case.starts(every_kernel, "lm", factors=case.factors, **fields)
    damping = group.records["damping"] = 10 * case.total_weight  # so that the first try succeeds
    record = advance(group, 1).records[-1]
    w, factors = case.first[-1], case.factors[-1][shape_of(case.net).weight_groups]
    errors, normal = case.errors(w), case.jacobian.T @ case.jacobian
    effective = np.trace(np.linalg.solve(normal + DECAY * np.diag(factors), normal))
    assert_close(record["effective_weights"], effective, 10 * tolerance)
    wanted = effective / (factors @ w**2) * (errors @ errors) / (case.total_weight - effective)
    assert_close(record["decay"], min(wanted, 2 * DECAY), 10 * tolerance)
    slope = errors @ case.jacobian + record["decay"] * factors * w
    step = np.linalg.solve(normal + (record["decay"] + damping) * np.diag(factors), slope)
    assert_close(w - group.state.vectors[-1, WEIGHTS], step, tolerance)


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        *(
            (name, {"method": method, "learning_rate": 0.001})
            for name in ("slopes, deep", "free run, few rows")
            for method in ("gd", "adam", "rprop", "lbfgs", "lm")
        ),
        ("slopes, deep", {"method": "adam", "learning_rate": 0.01, "batch_size": 5}),
        ("slopes, deep", {"method": "gd", "learning_rate": 0.01, "batch_size": 1}),
    ],
)
def test_every_method_takes_the_same_path_in_every_kernel(compiled, lanes, name, fields):
    case, fields = CASES[name], {**fields, "epochs": 6, "decay": DECAY}
    plain = advance(case.starts("numpy", **fields), 6)
    whole = advance(case.starts(compiled, **fields), 6)
    in_parts = advance(advance(case.starts(compiled, **fields), 2), 6)
    assert (plain.records["kept_loss"] < plain.records["first_loss"]).all()
    assert_close(whole.kept, plain.kept, 1e-9)
    np.testing.assert_array_equal(whole.kept, in_parts.kept)


@pytest.mark.parametrize("name", ["slopes, deep", "free run, long"])
def test_an_executor_gives_the_same_bits(name):
    here, away = (CASES[name].starts("cpp", "lm", epochs=4) for _ in range(2))
    with ThreadPoolExecutor(1) as pool, RemoteScheduler(pool, 1, None, False) as scheduler:
        scheduler.run([away])
    np.testing.assert_array_equal(away.kept, advance(here, 4).kept)


def test_the_default_rate_allows_for_heavy_slopes():
    case = CASES["slopes, few rows"]
    rows = case.rows.with_slopes(case.slopes, 1000 * case.slope_weights)
    rate = stable_rate(Recipe(shape_of(case.net), Method.gd, 50), rows, case.first)
    group = make_starts("cpp", case.net, rows, case.first, "gd", epochs=50, learning_rate=rate)
    assert (advance(group, 50).records["status"] == Status.epochs).all()
    assert (np.diff(group.state.history) < 0).all()


def test_unknown_slopes_cost_nothing_in_the_plan():
    case, settings = CASES["slopes, long"], make_settings(method=Method.lm)
    known = case.rows.with_slopes(case.slopes, np.ones_like(case.slopes))
    assert (case.rows.residuals.per_row, known.residuals.per_row) == (6, 9)
    costs = [
        epoch_cost(shape_of(case.net), settings, 131, residuals)
        for residuals in (None, case.rows.residuals, known.residuals)
    ]
    assert costs[0] < costs[1] < costs[2]
