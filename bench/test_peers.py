"""The default call's error over the stored errors of its peers. Needs --peers, and --data."""

import time

import numpy as np
import pandas as pd
import pytest
from cases import rmse
from functions import BOXES, latin_hypercube, uniform_rows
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


def table_error(table, targets):
    """Over each target's standard deviation, on the peers' folds, with the rows shuffled."""
    ranks = np.random.default_rng(0).permutation(len(table))
    shuffled, misses = table.iloc[np.argsort(ranks)], []
    x, y = shuffled.iloc[:, :-targets], shuffled.iloc[:, -targets:].to_numpy(float)
    for fold in range(5 if len(table) <= 600 else 2 if len(table) <= 3000 else 1):
        held = np.arange(len(table)) % 5 == fold
        fit = bpfast.train_restarts(x[~held], y[~held])
        misses.append(fit.predict(as_the_peers_saw(x[held], x[~held])) - y[held])
    return gmean(np.sqrt(np.mean(np.vstack(misses) ** 2, axis=0)) / y.std(axis=0))


def test_engineering_tables(request, data_folder, note):
    ratios = []
    for peer in stored(request, "tables-peers.tsv").itertuples():
        table = pd.read_csv(data_folder / "engineering" / f"{peer.table}.csv")
        best = np.nanmin([peer.catboost, peer.gp, peer.realmlp, peer.ridge])
        ratios.append(table_error(table, peer.targets) / best)
        note(f"{peer.table}: {ratios[-1]:.3f} of the best peer's error")
    note(f"over the best peer: geometric mean {gmean(ratios):.3f}, worst {max(ratios):.2f}")
    assert gmean(ratios) <= 0.94
    assert max(ratios) <= 1.2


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
