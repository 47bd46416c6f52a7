"""Every activation, direct links, cell weights and decay factors, alone and together, on every
kernel and layout, against the complex step and closed forms."""

from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from kernel_calls import advance, make_rows, make_starts, predict, shape_of
from reference import FUNCTIONS, Net
from scipy.special import softmax

from bpfast.kernels.contract import GRADIENT, WEIGHTS, Loss
from bpfast.kernels.numpy_kernel.residuals import curvature_traces

STARTS, DECAY = 19, 0.3  # more starts than any register has lanes
CHECKED = (0, 5, STARTS - 1)
dtypes = pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-10), ("float32", 3e-4)])


class Case:
    def __init__(self, net, rows, cell_weights=False, factors=False):
        self.net, random = net, np.random.default_rng(1)
        self.x, self.y, self.first = net.problem(rows, STARTS)
        weights = random.uniform(0.5, 2, (rows, net.sizes[-1] if cell_weights else 1))
        weights[random.random(weights.shape) < 0.2] = 0
        self.rows = make_rows(self.x, self.y, weights)
        self.weights = np.broadcast_to(weights, self.y.shape)

        matrices = [(units, inputs + 1) for inputs, units in pairwise(net.sizes)]
        matrices += [(net.sizes[-1], net.sizes[0])] * net.direct
        drawn = [np.exp(random.normal(size=(STARTS, n)) * factors) for _, n in matrices]
        self.by_group = np.hstack(drawn) if factors else None
        self.factors = np.hstack([np.tile(f, m) for f, (m, _) in zip(drawn, matrices, strict=True)])

    def starts(self, kernel, method, **fields):
        fields = {"decay": DECAY, **fields}
        return make_starts(kernel, self.net, self.rows, self.first, method, self.by_group, **fields)

    def errors(self, w, rows=slice(None)):
        return (np.sqrt(self.weights[rows]) * (self.net(w, self.x[rows]) - self.y[rows])).ravel()

    def jacobian(self, w, rows=slice(None)):
        return np.sqrt(self.weights[rows]).reshape(-1, 1) * self.net.jacobian(w, self.x[rows])

    def gradient(self, w, rows=slice(None)):
        return self.jacobian(w, rows).T @ self.errors(w, rows)

    def objective(self, w, start):
        return (np.sum(self.errors(w) ** 2) + DECAY * self.factors[start] @ w**2) / 2


CASES = {
    **{name: Case(Net((3, 5, 1), name), 13) for name in ("linear", "softplus", "sin")},
    "direct": Case(Net((3, 5, 1), direct=True), 13),
    "cell weights": Case(Net((3, 5, 2)), 13, cell_weights=True),
    "factors": Case(Net((3, 5, 2)), 13, factors=True),
    "all, deep": Case(Net((2, 5, 1, 4, 3), "sin", "logistic", True), 13, True, True),
    "all, wide": Case(Net((17, 3, 2), "softplus", "sin", True), 11, True, True),
    "all, long": Case(Net((2, 3, 2), "sin", direct=True), 1101, True, True),
}
SHORT = [name for name in CASES if name != "all, long"]
METHODS = {
    "gd": {"method": "gd", "learning_rate": 0.01, "momentum": 0.5},
    "on-line": {"method": "gd", "learning_rate": 0.01, "batch_size": 1},
    "adam": {"method": "adam", "learning_rate": 0.01, "momentum": 0.9, "batch_size": 5},
    "rprop": {"method": "rprop", "learning_rate": 0.01},
    "lbfgs": {"method": "lbfgs"},
    "lm": {"method": "lm"},
    "bayesian lm": {"method": "lm", "bayesian": True},
}


@pytest.fixture(params=["primal", "dual"])
def form(request, monkeypatch):
    for module in ("planning", "numpy_kernel"):
        dual = request.param == "dual"
        monkeypatch.setattr(f"bpfast.kernels.{module}.prefers_dual", lambda *_, dual=dual: dual)


def assert_close(actual, expected, tolerance):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.max(np.abs(expected)))


@dtypes
@pytest.mark.parametrize("name", CASES)
def test_losses_and_gradient(every_kernel, layout, name, dtype, tolerance):
    case = CASES[name]
    held = case.rows.take(np.arange(7))
    group = advance(case.starts(every_kernel, "gd", epochs=1, dtype=dtype, validation=held), 0)
    for start in CHECKED:
        w, record = case.first[start], group.records[start]
        assert_close(group.state.vectors[start, GRADIENT], case.gradient(w), tolerance)
        for field, rows in (("kept_loss", slice(None)), ("kept_validation", slice(7))):
            mean_square = np.sum(case.errors(w, rows) ** 2) / case.weights[rows].sum()
            assert_close(record[field], mean_square, tolerance)


@cache
def descent(name, batch_size, order):
    """The last start's move in an epoch at a rate of 0.01."""
    case, w = CASES[name], CASES[name].first[-1]
    for rows in np.split(order, range(batch_size, len(order), batch_size)):
        share = case.weights[rows].sum() / case.weights.sum()
        w = w - 0.01 * (case.gradient(w, rows) + share * DECAY * case.factors[-1] * w)
    return w - case.first[-1]


@dtypes
@pytest.mark.parametrize("batch_size", [1, 5, 13])
@pytest.mark.parametrize("name", SHORT)
def test_an_epoch_of_descent(every_kernel, layout, name, batch_size, dtype, tolerance):
    case = CASES[name]
    fields = {"learning_rate": 0.01, "batch_size": batch_size, "dtype": dtype}
    group = advance(case.starts(every_kernel, "gd", epochs=1, **fields), 1)
    orders = group.trainer.orders
    order = tuple(orders.between(0, 1)[0] if orders else range(len(case.x)))
    assert_close(group.kept[-1] - case.first[-1], descent(name, batch_size, order), tolerance)


def assert_lm_step(kernel, case, dtype, tolerance):
    group = case.starts(kernel, "lm", epochs=2, dtype=dtype)
    group.records["damping"] = damping = float(len(case.x))  # so that the first trial is accepted
    advance(group, 1)
    for start in CHECKED:
        w, f = case.first[start], case.factors[start]
        jacobian, g = case.jacobian(w), case.gradient(w) + DECAY * f * w
        d = np.linalg.solve(jacobian.T @ jacobian + (DECAY + damping) * np.diag(f), g)
        assert_close(w - group.state.vectors[start, WEIGHTS], d, tolerance)
        gain = case.objective(w, start) - case.objective(w - d, start)
        change = np.clip(1 - (4 * gain / (d @ g + damping * f @ d**2) - 1) ** 3, 0.2, 2)
        assert_close(group.records["damping"][start], damping * change, 10 * tolerance)


@dtypes
@pytest.mark.parametrize("name", SHORT)
def test_an_lm_step(every_kernel, layout, form, name, dtype, tolerance):
    assert_lm_step(every_kernel, CASES[name], dtype, tolerance)


def test_an_lm_step_over_many_blocks(every_kernel, layout):
    assert_lm_step(every_kernel, CASES["all, long"], "float64", 1e-10)


LINEAR = Case(Net((4, 2)), 13, cell_weights=True, factors=True)


def ridge(start, decay):
    zero = np.zeros(LINEAR.net.count)
    jacobian = LINEAR.jacobian(zero)
    hessian = jacobian.T @ jacobian + decay * np.diag(LINEAR.factors[start])
    return np.linalg.solve(hessian, -LINEAR.gradient(zero))


@pytest.mark.parametrize("method", ["gd", "adam", "rprop", "lbfgs", "lm"])
def test_a_linear_net_reaches_the_weighted_ridge_solution(every_kernel, layout, method):
    fields = {**METHODS[method], "batch_size": 0, "epochs": 1000}
    if method == "adam":  # at a fixed rate it hovers around the minimum
        fields |= {"learning_rate": 0.05, "anneal": True}
    group = advance(LINEAR.starts(every_kernel, **fields), 1000)
    assert_close(group.kept, [ridge(start, DECAY) for start in range(STARTS)], 1e-4)


@dtypes
def test_evidence_is_the_marginal_likelihood_of_a_linear_net(
    every_kernel, layout, form, dtype, tolerance
):
    """With the prior w ~ N(0, noise / (decay f)), the targets are N(0, noise C). The evidence is
    their log density at the best noise variance, without its constant."""
    best = np.array([ridge(start, DECAY) for start in range(STARTS)])
    fields = {"epochs": 2, "bayesian": True, "decay": DECAY, "dtype": dtype}
    group = make_starts(
        every_kernel, LINEAR.net, LINEAR.rows, best, "lm", LINEAR.by_group, **fields
    )
    records, zero = advance(group, 1).records, np.zeros(LINEAR.net.count)
    jacobian, targets, count = LINEAR.jacobian(zero), -LINEAR.errors(zero), LINEAR.weights.sum()
    for record, w, f in zip(records, best, LINEAR.factors, strict=True):
        signal = jacobian / (DECAY * f) @ jacobian.T
        c = np.eye(len(targets)) + signal
        evidence = -np.linalg.slogdet(c)[1] - count * np.log(targets @ np.linalg.solve(c, targets))
        gamma = np.trace(np.linalg.solve(c, signal))
        decay = gamma / (f @ w**2) * np.sum(LINEAR.errors(w) ** 2) / (count - gamma)
        assert record["evidence"] == pytest.approx(evidence / 2, abs=30 * tolerance)
        assert_close(record["effective_weights"], gamma, tolerance)
        assert_close(record["decay"], min(decay, 2 * DECAY), tolerance)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", ["all, deep", "all, wide"])
def test_every_method_agrees_with_numpy(compiled, layout, name, method):
    actual, expected = (
        advance(CASES[name].starts(kernel, epochs=6, **METHODS[method]), 6).kept
        for kernel in (compiled, "numpy")
    )
    assert_close(actual, expected, 1e-8)


@pytest.mark.parametrize("method", METHODS)
def test_bits_depend_on_neither_lanes_nor_slices(every_kernel, layout, form, method):
    whole, parts = (
        CASES["all, deep"].starts(every_kernel, epochs=5, **METHODS[method]) for _ in range(2)
    )
    for until in (0, 2, 5):
        for starts in np.array_split(np.random.default_rng(until).permutation(STARTS), 3):
            advance(parts, until, starts)
    assert advance(whole, 5).kept.tobytes() == parts.kept.tobytes()


def test_cross_entropy_with_direct_links(every_kernel, layout):
    net = Net((4, 5, 3), "softplus", direct=True)
    x, _, first = net.problem(rows=21)
    y, counts = np.eye(3)[np.arange(21) % 3], np.arange(21)[:, None] % 2 + 1
    classifier = Net(net.sizes, "softplus", "softmax", direct=True)
    group = make_starts(every_kernel, classifier, make_rows(x, y, counts), first, "gd", epochs=1)
    deltas = counts * (softmax(net(first[0], x), axis=1) - y)
    expected = net.jacobian(first[0], x).T @ deltas.ravel()
    assert_close(advance(group, 0).state.vectors[0, GRADIENT], expected, 1e-12)


def test_a_loss_that_does_not_suit_the_problem_is_refused():
    for name, method in (("factors", "lm"), ("cell weights", "gd")):
        problem = CASES[name].starts("numpy", method, epochs=1).trainer.problem
        classifier = shape_of(Net(problem.shape.sizes, output="softmax"))
        for change in ({"shape": classifier}, {"loss": Loss.cross_entropy}):
            with pytest.raises(ValueError, match="need each other"):
                replace(problem, **change)
        with pytest.raises(ValueError, match="need the squared loss"):
            replace(problem, shape=classifier, loss=Loss.cross_entropy)


@pytest.mark.parametrize("direct", [False, True])
@pytest.mark.parametrize("activation", FUNCTIONS)
@pytest.mark.parametrize(("sizes", "output"), [((3, 5, 1), "linear"), ((9, 4, 5, 3), "sin")])
def test_prediction_and_its_jacobian(every_kernel, sizes, output, activation, direct):
    net = Net(sizes, activation, output, direct)
    x, _, (w,) = net.problem(rows=131)
    y, dy_dx = predict(every_kernel, net, w, x)
    assert_close(y, net(w, x), 1e-13)
    slopes = [net(w, x + 1e-30j * step).imag * 1e30 for step in np.eye(sizes[0])]
    assert_close(dy_dx, np.stack(slopes, axis=-1), 1e-13)


def test_curvature_traces_are_the_jacobians_squares():
    net = Net((3, 4, 5, 2), "sin", direct=True)
    x, y, first = net.problem(rows=7, starts=2)
    traces = curvature_traces(shape_of(net), first, make_rows(x, y, np.ones((7, 1))))
    assert_close(traces, [(net.jacobian(w, x) ** 2).reshape(7, -1).sum(1) for w in first], 1e-13)
