"""The default call's error on new rows, and its time beside scikit-learn's MLP. Needs --data."""

import time
import warnings

import numpy as np
import pandas as pd
import pytest
from cases import STEEL, regression_splits, rmse, simulator, standardised
from functions import exact_gradients
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.model_selection import StratifiedKFold
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bpfast

# The error that the default must reach, and the aim.
REGRESSION = {
    "yacht": (0.32, 0.24),
    "energy": (0.30, 0.27),
    "concrete": (4.08, 3.85),
    "kin8nm": (0.0625, 0.060),
    "power-plant": (3.30, 3.10),
    "wine-quality-red": (0.61, 0.575),
}
CLASSIFICATION = {"wine": 0.065, "ionosphere": 0.21, "breast cancer": 0.077, "digits": 0.085}
PEER_FITS = 5


def seconds(fit, *table):
    began = time.perf_counter()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that it has not converged
        fit(*table)
    return time.perf_counter() - began


def class_table(folder, name):
    if name in ("breast cancer", "digits"):
        return (load_digits if name == "digits" else load_breast_cancer)(return_X_y=True)
    frame = pd.read_csv(folder / "classification" / f"{name}.csv")
    return frame.iloc[:, :-1].to_numpy(float), np.unique(frame.iloc[:, -1], return_inverse=True)[1]


@pytest.mark.parametrize("name", REGRESSION)
def test_regression_error(data_folder, note, name):
    results = []
    for x, y, new_x, new_y in regression_splits(data_folder, name):
        fit = bpfast.train_restarts(x, y)
        low, high = fit.predict_interval(new_x, 0.9)
        covered = np.mean((low <= new_y) & (new_y <= high))
        said = fit.scores["validation"].rmse[0]
        results.append((rmse(fit.predict(new_x), new_y), said, covered, fit.model.n_weights))
    error, said, covered, weights = np.mean(results, axis=0)
    must, aim = REGRESSION[name]
    note(
        f"{name}: held-out RMSE {error:.4g} (must {must}, aim {aim}), validation RMSE {said:.4g}, "
        f"90% intervals cover {covered:.1%}, {weights:,.0f} weights"
    )
    assert error <= must
    assert 0.85 <= covered <= 0.95


@pytest.mark.parametrize("name", REGRESSION)
def test_regression_time(data_folder, note, name):
    x, y, _, _ = next(regression_splits(data_folder, name))
    ours = bpfast.train_restarts(x, y).seconds
    peers = [MLPRegressor(max_iter=1000, random_state=seed) for seed in range(PEER_FITS)]
    theirs = np.mean([seconds(peer.fit, standardised(x), standardised(y)) for peer in peers])
    note(f"{name}: {ours:.2f} s = {ours / theirs:.1f} MLP fits (at most 20, aim 10)")


@pytest.mark.parametrize("name", CLASSIFICATION)
def test_classification_error(data_folder, note, name):
    x, y = class_table(data_folder, name)
    surprise = []
    for shuffle in range(5):
        for seen, held in StratifiedKFold(5, shuffle=True, random_state=shuffle).split(x, y):
            chances = bpfast.train_restarts(x[seen], y[seen], output="softmax").predict_proba(
                x[held]
            )
            surprise += list(-np.log(chances[np.arange(len(held)), y[held]]))
    note(f"{name}: held-out log loss {np.mean(surprise):.4f} (must {CLASSIFICATION[name]})")
    assert np.mean(surprise) <= CLASSIFICATION[name]


@pytest.mark.parametrize("name", CLASSIFICATION)
def test_classification_time(data_folder, note, name):
    x, y = (part[np.arange(len(part)) % 5 > 0] for part in class_table(data_folder, name))
    ours = bpfast.train_restarts(x, y, output="softmax").seconds
    peers = [
        make_pipeline(StandardScaler(), MLPClassifier(random_state=k)) for k in range(PEER_FITS)
    ]
    theirs = np.mean([seconds(peer.fit, x, y) for peer in peers])
    note(f"{name}: {ours:.2f} s = {ours / theirs:.1f} MLP fits (at most 20)")


def test_steel_time(note):
    note(f"steel: {bpfast.train_restarts(*STEEL).seconds:.2f} s (at most 1)")


def test_steel_error(note):
    error = bpfast.cross_validate(*STEEL, folds=30).rmse
    note(f"steel: leave-one-out RMSE {error:.2f} (must 17.5)")
    assert error <= 17.5


def test_noise_error(note):
    ratios = []
    for draw, rows in enumerate(np.geomspace(20, 500, 20).round().astype(int)):
        table = np.random.default_rng(draw).normal(size=(rows + 2000, 3 + draw % 12))
        (x, new_x), (y, new_y) = np.split(table[:, 1:], [rows]), np.split(table[:, 0], [rows])
        ratios.append(
            rmse(bpfast.train_restarts(x, y).predict(new_x), new_y) / rmse(y.mean(), new_y)
        )
    note(f"pure noise: held-out RMSE {np.mean(ratios):.3f} of the mean's (must 1.03)")
    assert np.mean(ratios) <= 1.03


def test_octane_error(data_folder, note):
    table = bpfast.read_table(data_folder / "as-saved/octane-wide.xlsx").iloc[:, 1:].dropna()
    results = [bpfast.cross_validate(table.iloc[:, 1:], table.iloc[:, 0], seed=k) for k in range(5)]
    error = np.mean([result.rmse for result in results])
    ridge = np.mean([result.baselines["linear"].rmse for result in results])
    note(
        f"octane: 5-fold RMSE {error:.3f} over 5 shuffles (must 0.30, aim 0.22), ridge {ridge:.3f}"
    )
    assert error <= 0.30


def test_surrogate(note):
    random = np.random.default_rng(0)
    x, new_x = random.uniform(0, 1, (200_000, 6)), random.uniform(0, 1, (10_000, 6))
    fit, y = bpfast.train_restarts(x, simulator(x), y_transform="log"), simulator(new_x)
    misses = abs(fit.predict(new_x) / y - 1)
    exact = exact_gradients(simulator, new_x)
    slips = np.linalg.norm(fit.model.jacobian(new_x) - exact, axis=2) / np.linalg.norm(
        exact, axis=2
    )
    decades = np.ptp(np.log10(y), axis=0)
    note(
        f"surrogate ({decades.min():.0f} to {decades.max():.0f} decades): {fit.seconds:.0f} s, "
        f"held-out relative error median {np.median(misses):.3%}, largest {misses.max():.2%}; "
        f"Jacobian median {np.median(slips):.3%}, largest {slips.max():.2%}"
    )
    assert np.median(misses) < 0.01
