"""The default call's error over the stored errors of its peers. Needs --peers, and --data."""

import time

import numpy as np
import pandas as pd
import pytest
from cases import rmse
from functions import BOXES, friedman_20, latin_hypercube, uniform_rows
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

import bpfast

DRAWS = 3


def stored(request, name):
    folder = request.config.getoption("--peers") or pytest.skip("needs --peers DIR")
    return pd.read_csv(folder / name, sep="\t")


def smooth_error(function, rows, draw):
    """On a Latin hypercube without noise, as a share of the function's standard deviation."""
    x = latin_hypercube(function, rows, draw)
    new_x, new_y = uniform_rows(function, 4000, 99)
    return rmse(bpfast.train_restarts(x, function(x)).predict(new_x), new_y) / new_y.std()


def test_smooth_functions(request, note):
    functions, ratios = {function.__name__: function for function in BOXES}, []
    for peer in stored(request, "smooth-peers.tsv").itertuples():
        began = time.process_time()
        error = gmean([smooth_error(functions[peer.function], peer.rows, k) for k in range(DRAWS)])
        ratios.append(error / min(peer.smt_kriging, peer.matern_gp))
        note(
            f"{peer.function}, {peer.rows} rows: {error:.3g}, {ratios[-1]:.3g} of kriging's, "
            f"{(time.process_time() - began) / DRAWS:.1f} CPU s"
        )
    note(f"over kriging: geometric mean {gmean(ratios):.3f}, worst {max(ratios):.2f}")
    assert gmean(ratios) <= 0.8
    assert max(ratios) <= 5


def as_the_peers_saw(new, seen):
    """They knew no level, and no gap in a column, that their training rows did not have."""
    new = new.copy()
    for name, column in seen.items():
        if not pd.api.types.is_numeric_dtype(column):
            new.loc[~new[name].isin(column), name] = column.mode()[0]
        elif not column.hasnans:
            new[name] = new[name].fillna(column.median())
    return new


def folds_of(table, targets):
    """The peers' folds, with the rows shuffled: inputs and targets to train on, and to test on."""
    ranks = np.random.default_rng(0).permutation(len(table))
    shuffled = table.iloc[np.argsort(ranks)]
    x, y = shuffled.iloc[:, :-targets], shuffled.iloc[:, -targets:].to_numpy(float)
    for fold in range(5 if len(table) <= 600 else 2 if len(table) <= 3000 else 1):
        held = np.arange(len(table)) % 5 == fold
        yield x[~held], y[~held], as_the_peers_saw(x[held], x[~held]), y[held]


def table_error(table, targets, n_starts):
    """Over each target's standard deviation; and the CPU seconds of a fit."""
    misses, began = [], time.process_time()
    for x, y, new_x, new_y in folds_of(table, targets):
        misses.append(bpfast.train_restarts(x, y, n_starts).predict(new_x) - new_y)
    spreads = table.iloc[:, -targets:].to_numpy(float).std(axis=0)
    error = gmean(np.sqrt(np.mean(np.vstack(misses) ** 2, axis=0)) / spreads)
    return error, (time.process_time() - began) / len(misses)


def catboost(**options):
    return pytest.importorskip("catboost").CatBoostRegressor(
        verbose=0, allow_writing_files=False, **options
    )


def catboost_seconds(table, targets):
    """On one thread, where it needs the least CPU time, with one model for each target."""
    x, y, *_ = next(folds_of(table, targets))
    x, began = pd.get_dummies(x), time.process_time()
    for target in y.T:
        catboost(thread_count=1).fit(x.fillna(x.median()).to_numpy(float), target)
    return time.process_time() - began


def test_engineering_tables(request, data_folder, note):
    ratios = {200: [], 20: []}
    for peer in stored(request, "tables-peers.tsv").itertuples():
        table = pd.read_csv(data_folder / "engineering" / f"{peer.table}.csv")
        best = np.nanmin([peer.catboost, peer.gp, peer.realmlp, peer.ridge])
        theirs = catboost_seconds(table, peer.targets)
        for n_starts, found in ratios.items():
            error, seconds = table_error(table, peer.targets, n_starts)
            found.append([error / best, error / peer.catboost, seconds / theirs])
            note(f"{peer.table}, {n_starts} starts, {seconds:.1f} CPU s: {described(found[-1])}")
    for n_starts, found in ratios.items():
        note(f"geometric mean, {n_starts} starts: {described(gmean(found))}")
    assert gmean(ratios[200])[0] <= 0.94
    assert max(ratios[200])[0] <= 1.2
    assert gmean(ratios[20])[1] <= 0.82


def described(ratios):
    text = "{:.3f} of the best peer's error; {:.3f} of CatBoost's error and {:.2f} of its CPU time"
    return text.format(*ratios)


def test_a_million_rows(note):
    x, y = uniform_rows(friedman_20, 1_000_000, 0)
    y += np.random.default_rng(1).normal(size=len(y))
    (new_x, truth), errors = uniform_rows(friedman_20, 20_000, 99), []
    for name, fit in (("bpfast", bpfast.train_restarts), ("CatBoost", catboost().fit)):
        began = time.perf_counter()
        model, seconds = fit(x, y), time.perf_counter() - began
        errors.append(rmse(model.predict(new_x), truth))
        note(f"a million rows, {name}: RMSE {errors[-1]:.4f} against the truth, {seconds:.0f} s")
    assert errors[0] <= 0.03


@pytest.mark.parametrize(
    ("name", "rows"), [("otl_circuit", 300), ("piston", 350), ("borehole", 400)]
)
def test_time_beside_kriging(note, name, rows):
    kriging = pytest.importorskip("smt.surrogate_models").KRG(print_global=False)
    x, y = uniform_rows(next(f for f in BOXES if f.__name__ == name), rows, 0)
    kriging.set_training_values(x, y)
    seconds = []
    for call in (kriging.train, lambda: bpfast.train_restarts(x, y)):
        began = time.process_time()
        with threadpool_limits(1):  # idle BLAS threads would count against the peer
            call()
        seconds.append(time.process_time() - began)
    note(f"{name}, {rows} rows: {seconds[1]:.1f} CPU s, and SMT's KRG {seconds[0]:.1f}")
    assert seconds[1] <= seconds[0] / 2
