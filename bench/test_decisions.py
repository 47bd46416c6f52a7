"""How good the answers of optimize, suggest and sensitivity are. Concrete needs --data."""

import time
from functools import cache

import numpy as np
import pandas as pd
import pytest
from functions import BOXES, branin, ishigami, uniform_rows

import bpfast

SEEDS = range(10)
BRANIN_MINIMUM = 0.397887
PRICES = {
    "binders": {"cement": 0.12, "blast_furnace_slag": 0.05},
    "everything": {
        "cement": 0.12,
        "blast_furnace_slag": 0.05,
        "fly_ash": 0.04,
        "water": 0.001,
        "superplasticizer": 2,
        "coarse_aggregate": 0.012,
        "fine_aggregate": 0.01,
    },
}


def fitted(x, y, seed=0):
    return bpfast.train_restarts(x, y, seed=seed).model


def continued(function, bounds, first, total, batch, seed, **objective):
    runs = bpfast.design(bounds, first, seed)
    while len(runs) < total:
        more = bpfast.suggest(fitted(runs, function(runs.to_numpy())), batch, bounds, **objective)
        runs = pd.concat([runs, more])
    return runs.to_numpy()


@cache
def concrete(folder):
    """The model of the table as it comes, ten of its reshuffled rows, and CatBoost's."""
    catboost = pytest.importorskip("catboost")
    table = pd.read_csv(folder / "regression/concrete.csv")
    x, y = table.iloc[:, :-1], table.iloc[:, -1].rename("strength")
    orders = (np.random.default_rng(seed).permutation(len(x)) for seed in SEEDS)
    refits = [fitted(x.iloc[order], y.iloc[order], seed) for seed, order in enumerate(orders)]
    trees = catboost.CatBoostRegressor(verbose=0, allow_writing_files=False).fit(x, y)
    return fitted(x, y), refits, trees


def cheapest_mix(model, prices):
    began = time.process_time()
    best = bpfast.optimize(model, prices, require={"strength": (45, None)}, fix={"age_days": 28})
    return pd.DataFrame([best.inputs]), best, time.process_time() - began


@pytest.mark.parametrize("priced", PRICES)
def test_concrete(data_folder, note, priced):
    model, refits, trees = concrete(data_folder)
    mix, best, seconds = cheapest_mix(model, PRICES[priced])
    theirs, boosted = np.array([r.predict(mix)[0] for r in refits]), trees.predict(mix)[0]
    note(
        f"concrete, {priced} priced: cost {best.objective:.1f} in {seconds:.2f} s (must 2); "
        f"{(theirs >= 45).sum()} of 10 refits give 45 MPa (must 9), the lowest {theirs.min():.1f}; "
        f"CatBoost {boosted:.1f} (must 45)"
    )
    assert (theirs >= 45).sum() >= 9
    assert boosted >= 45

    # Reshuffled rows are validated in shuffled folds, so those models are bolder.
    mixes, found, seconds = zip(*(cheapest_mix(r, PRICES[priced]) for r in refits), strict=True)
    votes = np.array([r.predict(pd.concat(mixes)) for r in refits]) >= 45
    boosted = trees.predict(pd.concat(mixes))
    note(
        f"  from each refit: median cost {np.median([best.objective for best in found]):.1f}, at "
        f"most {max(seconds):.2f} s; {(votes.sum(axis=0) >= 9).sum()} of 10 mixes pass 9 refits, "
        f"and {(boosted >= 45).sum()} pass CatBoost, whose lowest is {boosted.min():.1f}"
    )


def test_a_known_function_with_noise(note):
    met, costs = [], []
    for seed in range(20):
        random = np.random.default_rng(100 + seed)
        x = random.uniform(0.05, 1, (100, 2))
        model = fitted(x, 10 * np.sqrt(x.prod(axis=1)) + 0.5 * random.normal(size=100))
        best = bpfast.optimize(model, "x0 + 2*x1", require="y >= 5")
        met.append(10 * np.sqrt(best.inputs["x0"] * best.inputs["x1"]) >= 5)
        costs.append(best.objective / np.sqrt(2) - 1)
    note(
        f"known function: {sum(met)} of 20 truly meet the requirement (must 18), at a median of "
        f"{np.median(costs):.1%} and at most {max(costs):.1%} above the least cost (must 15%)"
    )
    assert sum(met) >= 18
    assert np.median(costs) <= 0.15


def branin_summary(misses):
    return f"{sum(np.less(misses, 0.01))} of 10 within 0.01, median miss {np.median(misses):.2g}"


@pytest.mark.parametrize("batch", [1, 5])
def test_branin(note, batch):
    plans = (continued(branin, BOXES[branin], 10, 40, batch, seed, minimize="y") for seed in SEEDS)
    misses = [branin(runs).min() - BRANIN_MINIMUM for runs in plans]
    note(f"Branin, batches of {batch}: {branin_summary(misses)} (must 8)")
    assert sum(np.less(misses, 0.01)) >= 8


@pytest.mark.filterwarnings("ignore")
def test_branin_by_smt(note):
    """From the same first runs, one run at a time."""
    pytest.importorskip("smt")
    from smt.applications import EGO
    from smt.design_space import DesignSpace
    from smt.surrogate_models import KRG

    misses = []
    for seed in SEEDS:
        kriging = KRG(design_space=DesignSpace(np.array(BOXES[branin], float)), print_global=False)
        first = bpfast.design(BOXES[branin], 10, seed).to_numpy()
        search = EGO(n_iter=30, criterion="EI", xdoe=first, surrogate=kriging, seed=seed)
        misses.append(search.optimize(fun=lambda x: branin(x)[:, None])[1].item() - BRANIN_MINIMUM)
    note(f"Branin, SMT's EGO: {branin_summary(misses)}")
    assert min(misses) > -1e-6


def test_one_local_feature(note):
    def bump(x):
        return x[:, 0] + x[:, 1] ** 2 / 2 + np.exp(-((x - [0.7, 0.3]) ** 2).sum(axis=1) / 0.01)

    box, new, ratios = [(0, 1)] * 2, np.random.default_rng(0).random((5000, 2)), []
    for seed in SEEDS:
        plans = continued(bump, box, 20, 60, 5, seed), bpfast.design(box, 60, seed).to_numpy()
        ours, at_once = (abs(fitted(x, bump(x)).predict(new) - bump(new)).max() for x in plans)
        ratios.append(ours / at_once)
    note(
        f"a bump: the largest error is a median {np.median(ratios):.2f} of one design's (must 0.5),"
        f" and under half in {sum(np.less(ratios, 0.5))} of 10"
    )
    assert np.median(ratios) <= 0.5


def test_ishigami(note):
    known, misses = [[0.3139, 0.4424, 0], [0.5576, 0.4424, 0.2437]], []
    for seed in range(5):
        shares = bpfast.sensitivity(fitted(*uniform_rows(ishigami, 300, seed)))
        misses.append(abs(np.vstack([shares.first, shares.total]) - known).max())
    note(f"Ishigami: no index is off by more than {max(misses):.3f} in 5 tables (must 0.02)")
    assert max(misses) <= 0.02
