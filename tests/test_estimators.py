"""The scikit-learn classes."""

import pickle
from inspect import signature

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_sample_weight_equivalence_on_dense_data,
    parametrize_with_checks,
)

import bpfast
from bpfast import BPClassifier, BPRegressor
from bpfast.utils.threads import thread_count

QUICK = {"method": "lbfgs", "n_starts": 3, "epochs": 60}
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": (
        "'auto' deals rows into validation folds by position, so the check's shuffled and repeated "
        "rows land in other folds. Under a named method the check passes: see below."
    )
}


@parametrize_with_checks(
    [BPRegressor(n_starts=10), BPClassifier(n_starts=10)],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [BPRegressor, BPClassifier])
@pytest.mark.parametrize(
    "check",
    [check_sample_weight_equivalence_on_dense_data, check_dataframe_column_names_consistency],
)
def test_further_checks_under_a_named_method(kind, check):
    check(kind.__name__, kind(method="gd", n_starts=3, epochs=50, learning_rate=0.002))


def test_every_option_is_a_parameter():
    options = set(signature(bpfast.train_restarts).parameters)
    options -= {"X", "Y", "seed", "sample_weight", "sigma", "gradients", "groups", "executor"}
    assert set(BPRegressor().get_params()) == options | {"random_state"}


def test_the_default_is_the_default_call(steel):
    x, y = steel
    np.testing.assert_array_equal(
        BPRegressor().fit(x, y).predict(x), bpfast.train_restarts(x, y).predict(x)
    )


def test_a_weighted_linear_net_is_scikit_learns_linear_model():
    x, y = load_iris(return_X_y=True)
    x, weights = StandardScaler().fit_transform(x), np.random.default_rng(0).uniform(0, 3, len(x))
    linear = {"n_starts": 1, "hidden": (), "scale": None, "weight_decay": 1.0}
    with_bias = np.column_stack([x, np.ones(len(x))])  # bpfast penalises biases too

    ours = BPClassifier(method="lbfgs", **linear).fit(x, y, weights)
    theirs = LogisticRegression(fit_intercept=False, tol=1e-10).fit(with_bias, y, weights)
    np.testing.assert_allclose(ours.predict_proba(x), theirs.predict_proba(with_bias), atol=1e-5)

    targets = np.column_stack([y, y**2])
    ours = BPRegressor(method="lm", **linear).fit(x, targets, weights)
    theirs = Ridge(1.0, fit_intercept=False).fit(with_bias, targets, weights)
    np.testing.assert_allclose(ours.predict(x), theirs.predict(with_bias), atol=1e-6)


def test_names_reach_the_model_and_survive_pickling(wave):
    x = pd.DataFrame(wave[0] + 3, columns=["load", "speed", "heat"])
    y = pd.Series(wave[1], name="wear")
    fitted = BPRegressor(x_transform={"speed": "log"}, validation=0.2, **QUICK).fit(x, y)
    copy = pickle.loads(pickle.dumps(fitted))
    assert copy.model_.inputs.names == tuple(copy.feature_names_in_) == ("load", "speed", "heat")
    assert copy.model_.outputs.names == ("wear",)
    low, high = copy.predict_interval(x)
    np.testing.assert_allclose((low + high) / 2, fitted.predict(x))
    assert not hasattr(clone(fitted), "model_")


def test_random_state(wave):
    def predictions(state):
        return BPRegressor(random_state=state, **QUICK).fit(*wave).predict(wave[0]).tolist()

    assert predictions(5) == bpfast.train_restarts(*wave, seed=5, **QUICK).predict(wave[0]).tolist()
    assert predictions(np.random.RandomState(1)) == predictions(np.random.RandomState(1))
    assert predictions(None) != predictions(None)


def test_a_parallel_search_over_a_pipeline_finds_the_nonlinear_model(wave):
    pipeline = make_pipeline(StandardScaler(), BPRegressor(**QUICK))
    search = GridSearchCV(pipeline, {"bpregressor__hidden": [(), 8]}, cv=3, n_jobs=2).fit(*wave)
    assert search.best_params_ == {"bpregressor__hidden": 8}
    assert search.best_score_ > 0.9


@pytest.mark.parametrize("pool", ["loky", "threading"])
def test_a_parallel_search_does_not_oversubscribe(wave, pool, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)

    def threads(jobs, **options):
        with joblib.parallel_config(pool):
            estimator = BPRegressor(**QUICK, **options)
            return cross_val_score(
                estimator, *wave, cv=2, n_jobs=jobs, scoring=lambda e, *_: e._threads()
            ).max()

    cores = thread_count(None)
    assert threads(1) == cores
    assert threads(2) <= max(1, cores // 2)
    assert threads(2, n_jobs=3) == 3


def test_the_regressor_refuses_class_labels(wave):
    with pytest.raises(ValueError, match="use BPClassifier"):
        BPRegressor(output="softmax").fit(*wave)


def test_numeric_strings_train_like_numbers():
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 40, (30, 2)) / 4, columns=["a", "b"])
    y = (X["a"] - X["b"]).rename("gap")
    fitted = BPRegressor(**QUICK).fit(X.astype(str), y.astype(str))
    np.testing.assert_array_equal(fitted.predict(X), BPRegressor(**QUICK).fit(X, y).predict(X))
    model = fitted.model_
    assert (model.inputs.label(1, "x"), model.outputs.label(0, "y")) == ("b", "gap")
    shares = [BPClassifier(**QUICK).fit(x, y > 0).predict_proba(x) for x in (X, X.astype(str))]
    np.testing.assert_array_equal(*shares)


@pytest.mark.parametrize("kind", ["BPRegressor", "BPClassifier"])
def test_too_many_rows_are_refused_unread(kind):
    x, endless = np.arange(6.0)[:, None], np.broadcast_to(1.0, (10**10, 1))
    estimator = getattr(bpfast, kind)(n_starts=1, method="adam", epochs=1).fit(x, [0, 1] * 3)
    with pytest.raises(ValueError, match=r"X has .* rows, but the limit"):
        estimator.predict(endless)
    with pytest.raises(ValueError, match=r"y has .* rows, but the limit"):
        estimator.fit(x, endless)
