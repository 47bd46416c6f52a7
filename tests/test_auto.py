"""The default call: how well it predicts, how honest it is, and that it honours every option."""

import numpy as np
import pytest
from reference import all_weights

import bpfast
from bpfast.training.auto import folds
from bpfast.training.pilot.process import Process

FEW = {"n_starts": 30}


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


def ripple(rows, noise, seed=0):
    random = np.random.default_rng(seed)
    x = random.uniform(-2, 2, (rows, 3))
    return x, np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + noise * random.normal(size=rows)


@pytest.mark.parametrize("rows", [250, 800])
def test_it_reaches_the_noise_and_says_so(rows):
    fit = bpfast.train_restarts(*ripple(rows, 0.2), n_starts=100)
    x, y = ripple(4000, 0.2, seed=1)
    error = rmse(fit.predict(x), y)
    assert error < 0.25
    assert fit.scores["validation"].rmse[0] == pytest.approx(error, rel=0.2)
    low, high = fit.predict_interval(x, 0.9)
    assert 0.85 < np.mean((low <= y) & (y <= high)) < 0.95
    assert "not_run" not in fit.status
    assert not {"dropped", "diverged"} & set(fit.status[fit.committee])


def test_noise_free_data_is_fitted_closely():
    fit = bpfast.train_restarts(*ripple(200, 0), n_starts=100)
    x, y = ripple(1000, 0, seed=1)
    assert rmse(fit.predict(x), y) < 1e-3 * y.std()


def test_pure_noise_gives_nearly_the_mean():
    ratios = []
    for rows in (30, 45, 60, 100):
        table = np.random.default_rng(rows).normal(size=(rows + 1000, 7))
        (x, new_x), (y, new_y) = np.split(table[:, 1:], [rows]), np.split(table[:, 0], [rows])
        fit = bpfast.train_restarts(x, y)
        ratios.append(rmse(fit.predict(new_x), new_y) / rmse(y.mean(), new_y))
    assert np.mean(ratios) < 1.03
    assert "no clear gain over predicting the mean" in str(fit)


def test_steel_is_predicted_better_than_by_its_mean(steel):
    """Left out one by one, the mean errs by 17.2 and ridge regression by 16.4."""
    assert bpfast.cross_validate(*steel, folds=30).rmse < 16.8


def test_more_inputs_than_rows():
    random = np.random.default_rng(0)
    causes = random.normal(size=(540, 3))
    x = causes @ random.normal(size=(3, 300)) + 0.3 * random.normal(size=(540, 300))
    y = causes @ [1, -2, 0.5] + 0.1 * random.normal(size=540)
    assert rmse(bpfast.train_restarts(x[:40], y[:40]).predict(x[40:]), y[40:]) < 0.16


def test_a_long_table_keeps_rows_back_for_the_final_committee(monkeypatch):
    monkeypatch.setattr(folds, "LONG_ROWS", 300)
    x, y = ripple(1500, 0.2)
    fit = bpfast.train_restarts(x, y, **FEW)
    held = fit.scores["validation"]
    assert held.rows == 150
    worst = held.max_error_row[0]
    assert abs(fit.predict(x[worst]) - y[worst]) == pytest.approx(held.max_error[0])


@pytest.mark.parametrize(
    "options",
    [{}, {"validation": 0.1}, {"committee": 3}, {"output": "softmax"}, {"noise": 0}],
    ids=str,
)
def test_a_very_long_table_trains_in_stages_and_uses_every_row(monkeypatch, options):
    for name, rows in (("LONG_ROWS", 400), ("MIDDLE_ROWS", 2000), ("VERY_LONG_ROWS", 1200)):
        monkeypatch.setattr(folds, name, rows)
    monkeypatch.setattr("bpfast.training.auto.refit.LONG_ROWS", 400)
    options = {"n_starts": 70, **options}
    noise = options.pop("noise", 0.5)
    (x, y), (new_x, truth) = ripple(15_000 if noise else 1500, noise), ripple(2000, 0, 1)
    if "output" in options:
        assert (
            np.mean(bpfast.train_restarts(x, y > 0, **options).predict(new_x) == (truth > 0)) > 0.96
        )
        return
    fit = bpfast.train_restarts(x, y, **options)
    # 60 weights leave 0.5 * sqrt(60 / rows): 0.03 on all the rows, and 0.09 on the middle ones.
    assert rmse(fit.predict(new_x), truth) < (0.065 if noise else 0.01)
    assert fit.scores["validation"].rmse[0] == pytest.approx(noise, rel=0.1, abs=0.01)
    assert "not_run" not in fit.status
    assert len(fit.committee) == options.get("committee", len(set(fit.committee)))


def test_few_starts_fit_no_process_to_a_whole_fold_of_a_long_table(monkeypatch):
    sizes, fitted = [], Process.fitted
    monkeypatch.setattr(
        Process, "fitted", lambda own, rows, *a: sizes.append(len(rows.y)) or fitted(own, rows, *a)
    )
    x = np.random.default_rng(0).uniform(-1, 1, (900, 8))
    bpfast.train_restarts(x, np.sin(x[:, 0]) + x[:, 1] * x[:, 2], 20)
    assert 120 < max(sizes) < 160


@pytest.mark.parametrize("rows", [1, 2, 3, 10, 300, 700])
@pytest.mark.parametrize("n_starts", [1, 2, 3, 7, 20, 21])
def test_any_number_of_rows_and_starts(rows, n_starts):
    x, y = ripple(rows, 0.1)
    fit = bpfast.train_restarts(x, y, n_starts, epochs=10)
    assert "not_run" not in fit.status
    assert len(fit.history) == n_starts
    scale = y.var() or 1
    losses = [np.mean((fit.start(k).predict(x) - y) ** 2) / scale for k in range(n_starts)]
    np.testing.assert_allclose(fit.losses, losses, rtol=1e-5, atol=1e-9)
    assert [marks[-1] for marks in fit.history_epochs] == list(fit.epochs)
    assert fit.epochs.max() <= 10


def test_same_bits_for_any_threads(wave):
    one, three = (bpfast.train_restarts(*wave, **FEW, n_jobs=n) for n in (1, 3))
    assert all(map(np.array_equal, one.history, three.history))
    np.testing.assert_array_equal(one.predict_interval(wave[0]), three.predict_interval(wave[0]))


def test_every_backend(wave, backend):
    fit = bpfast.train_restarts(*wave, 10, epochs=60, backend=backend)
    assert fit.backend == backend
    assert fit.scores["validation"].r2[0] > 0.9


def test_shape_options_are_honoured(wave):
    options = {"hidden": (5, 2), "activation": "logistic", "output": "tanh", "committee": 17}
    fit = bpfast.train_restarts(*wave, **FEW, **options)
    assert all_weights(fit).shape == (30, 35)
    assert "17 x 3-5-2-1 logistic with tanh output" in str(fit)
    assert len(set(fit.committee)) == 17


@pytest.mark.parametrize("cap", [4, 40, 300])
def test_max_weights(wave, cap):
    assert bpfast.train_restarts(*wave, **FEW, max_weights=cap).model.n_weights <= cap


def test_max_weights_too_small(wave):
    with pytest.raises(ValueError, match="max_weights=3 is too few: these options need 4"):
        bpfast.train_restarts(*wave, max_weights=3)


def test_a_given_decay_is_kept(wave):
    fit = bpfast.train_restarts(*wave, **FEW, weight_decay=1e7)
    assert np.ptp(fit.predict(wave[0])) < 0.01


def test_given_validation_rows_are_not_trained_on(wave):
    x, y = ripple(200, 0.2)
    fit = bpfast.train_restarts(x[:150], y[:150], **FEW, validation=(x[150:], y[150:]), patience=5)
    assert "early_stop" in fit.status
    assert fit.scores["validation"].rmse[0] == pytest.approx(rmse(fit.predict(x[150:]), y[150:]))


def test_rows_of_little_weight_count_little():
    x, y = ripple(300, 0.1)
    spoilt = np.arange(300) % 3 == 0
    fit = bpfast.train_restarts(x, y + 5 * spoilt, 60, sample_weight=np.where(spoilt, 1e-4, 1))
    assert rmse(fit.predict(x), y) < 0.3


@pytest.mark.parametrize("max_time", [1e-9, 0.05])
def test_max_time_returns_a_usable_model(max_time):
    x, y = ripple(20_000, 0.1)
    fit = bpfast.train_restarts(x, y, max_time=max_time)
    assert "not_run" in fit.status
    assert np.isfinite(fit.predict_interval(x[:5])).all()


def test_going_on_from_a_committee_keeps_all_members(wave):
    first = bpfast.train_restarts(*wave, **FEW).model
    second = bpfast.train_restarts(wave[0], wave[1] + 1, init=first)
    assert sorted(m.kind for m in second.model.committee) == sorted(m.kind for m in first.committee)
    assert second.scores["training"].rmse[0] < 0.3


def test_going_on_loses_neither_precision_nor_members():
    x, y = ripple(150, 0)
    first = bpfast.train_restarts(x, y, 60)
    second = bpfast.train_restarts(x, y, init=first.model)
    assert second.scores["training"].rmse[0] < 1.5 * first.scores["training"].rmse[0]
    rushed = bpfast.train_restarts(x, y, init=first.model, max_time=1e-9)
    assert len(rushed.committee) == len(first.committee)


@pytest.mark.parametrize("n_starts", [2, 5, 10, 19])
def test_few_starts_still_find_the_curve(n_starts):
    x, y = ripple(2000, 0.1)
    errors = [
        rmse(bpfast.train_restarts(x[k : k + 80], y[k : k + 80], n_starts).predict(x), y)
        for k in (0, 80, 160)
    ]
    assert max(errors) < 0.5 * y.std()


def test_ten_points_of_a_sine():
    x, dense = np.linspace(0, 6.28, 10), np.linspace(0, 6.28, 100)
    assert rmse(bpfast.train_restarts(x, np.sin(x)).predict(dense), np.sin(dense)) < 0.1


def test_one_heavy_row_does_not_decide_the_model():
    x, y = ripple(300, 0.1)
    fit = bpfast.train_restarts(x, y, 100, sample_weight=np.where(np.arange(300) == 5, 1000, 1))
    assert rmse(fit.predict(x), y) < 0.3
