"""Gradients, tolerances, monotone slopes and small models, on new rows. Concrete needs --data."""

import time
import warnings

import numpy as np
import pytest
from cases import regression_splits, rmse
from functions import (
    BOXES,
    borehole,
    equilibrium,
    equilibrium_inputs,
    exact_gradients,
    latin_hypercube,
    uniform_rows,
)
from scipy.stats import gmean
from test_inference import SOURCES, Comparison, steel  # noqa: F401

import bpfast

ROWS = dict(zip(BOXES, (10, 20, 20, 30, 60, 70, 80, 100, 100), strict=True))
DRAWS = 3
RATIOS = [
    ("equilibrium: fortran", "steel: fortran", "at most 10"),
    ("equilibrium: fortran_batch", "steel: fortran", "at most 5"),
]


def fit_equilibrium(note, seed, **options):
    x, new = equilibrium_inputs(400, seed), equilibrium_inputs(20_000, 99)
    gradients = exact_gradients(equilibrium, x)
    fit = bpfast.train_restarts(
        x, equilibrium(x), gradients=gradients, sum_to_one=[0, 1, 2], **options
    )
    largest = abs(fit.predict(new) / equilibrium(new) - 1).max()
    note(
        f"equilibrium {options}, design {seed}: largest relative error {largest:.3%}, "
        f"{fit.model.n_weights:,} weights, {fit.seconds:.0f} s"
    )
    return fit, largest


@pytest.mark.parametrize("seed", range(DRAWS))
def test_equilibrium(note, seed):
    assert fit_equilibrium(note, seed)[1] <= 0.0025


@pytest.fixture(scope="module")
def within_tolerance():
    lines = []
    return fit_equilibrium(lines.append, 0, rtol=2.5e-3)[0].model, lines


@pytest.mark.parametrize("routine", ["fortran", "fortran_batch"])
@pytest.mark.parametrize("name", ["steel", "equilibrium"])
def test_from_fortran(note, timed, steel, within_tolerance, tmp_path, name, routine):  # noqa: F811
    model, lines = within_tolerance
    while lines:
        note(lines.pop())
    own = Comparison(name, steel if name == "steel" else model, tmp_path)
    sources = "net.f90", SOURCES / "exported.f90"
    library = own.library("gfortran", "-fno-semantic-interposition", *sources)
    own.time_compiled(timed, library, routine, own.x)


def jenn(x, y, gradients, new):
    """With the sizes and the settings of its documentation's examples."""
    net = pytest.importorskip("jenn").NeuralNet([x.shape[1], 12, 12, 1])
    settings = {"is_normalize": True, "is_backtracking": True, "max_iter": 2000, "random_state": 0}
    return net.fit(x.T, y[None], gradients.T[None], **settings).predict(new.T)[0]


def gradient_enhanced_kriging(x, y, gradients, new):
    inputs, limits = x.shape[1], np.column_stack([x.min(axis=0), x.max(axis=0)])
    if inputs == 1:  # it needs two components, and so two inputs
        return np.full(len(new), np.nan)
    kriging = pytest.importorskip("smt.surrogate_models").GEKPLS(
        n_comp=2, theta0=[0.01] * 2, xlimits=limits, extra_points=min(inputs, 3), print_global=False
    )
    kriging.set_training_values(x, y)
    for column in range(inputs):
        kriging.set_training_derivatives(x, gradients[:, column], column)
    kriging.train()
    return kriging.predict_values(new)[:, 0]


WAYS = {
    "with gradients": lambda x, y, g, new: bpfast.train_restarts(x, y, gradients=g).predict(new),
    "without": lambda x, y, _, new: bpfast.train_restarts(x, y).predict(new),
    "JENN": jenn,
    "GEKPLS": gradient_enhanced_kriging,
}


def test_gradients(note):
    table = []
    for function, rows in ROWS.items():
        new, truth = uniform_rows(function, 4000, 99)
        errors, seconds = np.zeros((DRAWS, len(WAYS))), np.zeros(len(WAYS))
        for draw in range(DRAWS):
            x = latin_hypercube(function, rows, draw)
            for k, way in enumerate(WAYS.values()):
                began = time.process_time()
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")  # the peers' own
                    predicted = way(x, function(x), exact_gradients(function, x), new)
                errors[draw, k] = rmse(predicted, truth) / truth.std()
                seconds[k] += (time.process_time() - began) / DRAWS
        table.append(gmean(errors))
        figures = (
            f"{n} {e:.2g} ({s:.1f} s)" for n, e, s in zip(WAYS, table[-1], seconds, strict=True)
        )
        note(f"{function.__name__}, {rows} rows: {', '.join(figures)}")
    ratios = gmean(np.array(table)[:, :1] / np.array(table)[:, 1:], nan_policy="omit")
    note(
        "with gradients, over "
        + ", ".join(f"{n} {r:.3g}" for n, r in zip([*WAYS][1:], ratios, strict=True))
    )
    assert (ratios <= [0.2, 0.5, 0.5]).all()


def test_tolerance(note):
    fit = bpfast.train_restarts(*uniform_rows(borehole, 4000, 0), rtol=1e-3)
    new, truth = uniform_rows(borehole, 100_000, 99)
    missed = np.mean(abs(fit.predict(new) / truth - 1) > 1e-3)
    note(f"borehole: {missed:.3%} missed, {fit.model.n_weights} weights, {fit.seconds:.0f} s")
    assert missed <= 0.005


def test_concrete(data_folder, note):
    signs, results = {0: 1, 3: -1, 7: 1}, []  # cement, water and age
    for x, y, new_x, new_y in regression_splits(data_folder, "concrete"):
        fits = [
            bpfast.train_restarts(x, y, **more)
            for more in ({}, {"max_weights": 400}, {"monotone": signs})
        ]
        anywhere = np.random.default_rng(0).uniform(x.min(0), x.max(0), (100_000, 8))
        assert (fits[2].model.jacobian(anywhere)[:, 0, [*signs]] * [*signs.values()] >= 0).all()
        results.append(
            [
                (rmse(f.predict(new_x), new_y), f.scores["validation"].rmse[0], f.seconds)
                for f in fits
            ]
        )
    results = np.mean(results, axis=0)
    for name, (error, said, seconds) in zip(
        ("default", "400 weights", "monotone"), results, strict=True
    ):
        note(f"concrete, {name}: held-out RMSE {error:.3f}, validation {said:.3f}, {seconds:.1f} s")
    assert results[1, 0] <= 1.07 * results[0, 0]
