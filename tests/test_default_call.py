"""Tables on which a fit can be wrong without showing it. Each has a known right answer."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import qmc

import bpfast

FEW = {"n_starts": 60}


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


def surface(rows, seed=0):
    x = np.random.default_rng(seed).uniform(1, 3, (rows, 3))
    return x, 20 + 4 * np.sin(2 * x[:, 0]) + 3 * x[:, 1] * x[:, 2]


def noisy(y, size=0.2):
    return y + size * np.random.default_rng(5).normal(size=y.shape)


def named(result):
    return "\n".join(map(str, result.wild_values))


def test_parity_of_three_bits():
    x = np.array([[a, b, c] for a in (0, 1) for b in (0, 1) for c in (0, 1)], float)
    y = x.sum(axis=1) % 2
    assert bpfast.train_restarts(x, y).predict(x) == pytest.approx(y, abs=0.02)


@pytest.mark.parametrize(
    ("curve", "rows"),
    [(lambda t: t**3 - t, 6), (lambda t: 1 / (2 + t), 5), (lambda t: np.cos(4 * t), 9)],
)
def test_a_few_points_of_a_curve(curve, rows):
    x, dense = np.linspace(-1, 1, rows), np.linspace(-1, 1, 101)
    fit = bpfast.train_restarts(x, curve(x))
    joined = np.interp(dense, x, curve(x))
    assert rmse(fit.predict(dense), curve(dense)) < 0.7 * rmse(joined, curve(dense))


def test_a_few_points_of_noise_get_a_band_that_shows_the_doubt():
    inside = []
    for seed in range(8):
        x, y = np.random.default_rng(seed).uniform(size=(2, 208))
        low, high = bpfast.train_restarts(x[:8], y[:8]).predict_interval(x[8:])
        inside.append(np.mean((low < y[8:]) & (y[8:] < high)))
    assert np.mean(inside) > 0.8


def test_many_periods():
    x, dense = np.random.default_rng(0).uniform(0, 1, 250), np.linspace(0.02, 0.98, 500)
    fit = bpfast.train_restarts(x, noisy(np.cos(32 * np.pi * x), 0.05), **FEW)
    assert rmse(fit.predict(dense), np.cos(32 * np.pi * dense)) < 0.05


def test_two_inputs_that_matter_among_thirty():
    x = np.random.default_rng(0).uniform(-1, 1, (1120, 30))
    y = np.sin(3 * x[:, 7]) * x[:, 21] + x[:, 21] ** 2
    fit = bpfast.train_restarts(x[:120], noisy(y[:120], 0.05))
    assert rmse(fit.predict(x[120:]), y[120:]) < 0.15 * y.std()


def test_a_target_over_decades_is_fitted_by_ratios_and_the_summary_says_so():
    x = np.random.default_rng(0).uniform(0, 1, (1100, 2))
    y = np.exp(14 * x[:, 0] - 3 * x[:, 1] ** 2)
    fit = bpfast.train_restarts(x[:100], y[:100] * np.exp(noisy(np.zeros(100), 0.02)), **FEW)
    assert np.median(abs(fit.predict(x[100:]) / y[100:] - 1)) < 0.01
    assert fit.predict_interval([[-1.0, 3.0]])[0] > 0
    assert "transforms: log of y" in str(fit)
    assert "y: validation median relative error 1." in str(fit)  # 0.674 of the noise's 2%


def test_an_input_over_decades_gets_a_transform_that_refuses_nothing():
    x, dense = 10 ** np.random.default_rng(0).uniform(-3, 4, 80), np.geomspace(2e-3, 5e3, 200)
    fit = bpfast.train_restarts(x, np.tanh(np.log10(x)), **FEW)
    assert rmse(fit.predict(dense), np.tanh(np.log10(dense))) < 0.01
    assert "asinh of x" in str(fit)
    assert np.isfinite(fit.predict([0.0, -5.0])).all()


def test_transforms_can_be_turned_off():
    x = np.geomspace(1, 1e6, 30)
    fit = bpfast.train_restarts(x, x**2, **FEW, x_transform=None, y_transform=None)
    assert "transforms" not in str(fit)


def test_a_target_that_rests_on_zero_stays_there():
    x = np.random.default_rng(0).uniform(-1, 1, (1200, 2))
    y = np.maximum(x[:, 0] + x[:, 1] ** 2 - 0.3, 0)
    fit = bpfast.train_restarts(x[:200], y[:200], **FEW)
    assert not fit.wild_values
    assert fit.predict(x).min() == 0
    assert rmse(fit.predict(x), y) < 0.05 * y.std()


@pytest.mark.parametrize(
    ("rows", "value"), [([17], 4000), ([3, 50, 51, 120], 0), (slice(0, None, 6), -999)]
)
def test_wild_targets_are_named_and_do_not_bend_the_fit(rows, value):
    (x, y), (new_x, new_y) = surface(150), surface(500, 1)
    y = noisy(y)
    y[rows] = value
    fit = bpfast.train_restarts(x, y, **FEW)
    assert rmse(fit.predict(new_x), new_y) < 0.15
    assert f"Y has {value} at row {np.arange(150)[rows][0]}" in str(fit)
    assert fit.scores["validation"].rows == 150 - y[rows].size


def test_an_outlier_inside_the_range_is_found():
    x, y = surface(150)
    y, row = noisy(y), int(np.argmin(y))
    y[row] = y.mean()
    assert f"at row {row}," in named(bpfast.train_restarts(x, y, **FEW))


def test_a_code_among_the_inputs_is_a_gap_in_training_and_after():
    (x, y), (new_x, new_y) = surface(200), surface(500, 1)
    x[::8, 1] = 9999
    fit = bpfast.train_restarts(x, noisy(y), **FEW)
    assert rmse(fit.predict(new_x), new_y) < 0.2
    assert "X has 9999 at row 0, row 8" in named(fit)
    assert fit.predict([2, 9999, 2]) == fit.predict([2, np.nan, 2])


def test_studies_neither_score_against_wild_values_nor_hide_them():
    x, y = surface(100)
    y = noisy(y)
    y[[4, 60]] = -9999
    folded = bpfast.cross_validate(x, y, 3, n_starts=30)
    assert folded.rmse < 0.4
    assert "-9999 at row 4, row 60" in str(folded)
    swept = bpfast.sweep(x, y, {"hidden": [6]}, folds=3, n_starts=10)
    assert swept.settings[0].held_out.model[0] < 1
    assert "-9999 at row 4, row 60" in str(swept)


def test_a_narrow_peak_stays():
    x = np.linspace(0, 10, 200)
    y = 1 / (1 + ((x - 6.2) / 0.08) ** 2)
    fit = bpfast.train_restarts(x, noisy(y, 0.01), **FEW)
    assert not fit.wild_values
    assert fit.predict(6.2) == pytest.approx(1, abs=0.15)


def test_a_heavy_tail_stays():
    random = np.random.default_rng(0)
    x = random.uniform(size=(400, 2))
    y = np.exp(x[:, 0] + 1.5 * random.normal(size=400))
    assert not bpfast.train_restarts(x, y, **FEW).wild_values


def test_the_squared_loss_takes_every_value_and_still_names_it():
    x, y = surface(60)
    y[7] = 5000
    fit = bpfast.train_restarts(x, y, 20, loss="squared")
    assert fit.scores["training"].rows == 60
    assert "5000 at row 7" in named(fit)


def test_the_robust_loss_serves_a_named_method():
    x, y = surface(100)
    spoilt = noisy(y)
    spoilt[[9, 30]] += [40, -25]
    fit = bpfast.train_restarts(x, spoilt, 4, method="lm", hidden=6, loss="robust")
    assert rmse(fit.predict(x), y) < 0.25


def test_a_named_code_is_the_same_as_a_gap():
    x, y = surface(60)
    table, options = pd.DataFrame(x, columns=["a", "b", "c"]), {"method": "lm", "hidden": 3}
    table.loc[::5, "b"], table.loc[3, "a"] = 2.0, 2.0
    coded = bpfast.train_restarts(table, y, 2, missing={"b": 2}, **options)
    blank = table.assign(b=table["b"].mask(table["b"] == 2))
    expected = bpfast.train_restarts(blank, y, 2, **options).predict(blank)
    np.testing.assert_array_equal(coded.predict(table), expected)
    with pytest.raises(bpfast.InputError, match="missing names 'd'"):
        bpfast.train_restarts(table, y, missing={"d": 2})


def test_a_noisy_output_does_not_blur_a_clean_one():
    (x, y), (new_x, new_y) = surface(120), surface(500, 1)
    fit = bpfast.train_restarts(x, np.column_stack([y, noisy(x[:, 0], 1)]))
    assert rmse(fit.predict(new_x)[:, 0], new_y) < 1e-3 * y.std()
    low, high = fit.predict_interval(new_x)
    clean, rough = np.median(high - low, axis=0)
    assert clean < 0.05
    assert rmse(fit.best.predict(new_x)[:, 0], new_y) < 1e-2 * y.std()
    assert rough == pytest.approx(2 * 1.645, rel=0.2)


def test_a_plateau_that_the_inputs_explain_stays_however_far_off():
    x = np.random.default_rng(0).uniform(size=(150, 2))
    y = np.where(x[:, 0] > 0.75, 250, noisy(10 + 10 * x[:, 1]))
    assert bpfast.train_restarts(x, y, **FEW).predict([0.92, 0.5]) == pytest.approx(250, rel=0.1)


def test_far_settings_of_an_input_are_no_codes():
    x = np.append(np.repeat([-196.0, -78], 10), np.linspace(20, 40, 80))
    fit = bpfast.train_restarts(x, noisy(x / 20, 0.05), 30, split="shuffle")
    assert fit.predict([-196, -78]) == pytest.approx([-9.8, -3.9], abs=0.1)


@pytest.mark.parametrize("factor", [0, 1e-3, None])
def test_a_bad_cell_does_not_hide_the_logarithm(factor):
    x = np.random.default_rng(0).uniform(size=(400, 2))
    truth = np.exp(10 * x[:, 0]) * (1 + x[:, 1])
    y = truth[:120] * np.exp(noisy(np.zeros(120), 0.03))
    y[[2, 40, 77]] = -1 if factor is None else factor * y[[2, 40, 77]]
    fit = bpfast.train_restarts(x[:120], y, 30)
    assert np.median(abs(fit.predict(x) / truth - 1)) < 0.015
    assert "at row 2, row 40, row 77, column" in named(fit)


def test_known_errors_do_not_hide_the_logarithm():
    x = np.random.default_rng(0).uniform(size=(120, 2))
    y = np.exp(10 * x[:, 0] + noisy(x[:, 1], 0.03))
    assert "log of y" in str(bpfast.train_restarts(x, y, 30, sigma=0.03 * y))


@pytest.mark.parametrize("seed", [1, 2])
def test_counts_are_predicted_by_their_mean(seed):
    random = np.random.default_rng(seed)
    x = random.uniform(size=(250, 2))
    y = random.poisson(np.exp(4 * x[:, 0] - 2))
    assert bpfast.train_restarts(x, y, 30).predict(x).mean() == pytest.approx(y.mean(), rel=0.04)


def test_a_code_among_given_validation_rows():
    x, y = surface(160)
    y = noisy(y)
    y[130] = -9999
    fit = bpfast.train_restarts(x[:120], y[:120], 30, validation=(x[120:], y[120:]))
    assert fit.scores["validation"].rmse[0] < 0.4
    assert "validation Y has -9999 at row 10" in named(fit)


@pytest.mark.parametrize(("rows", "value"), [(2, -9999), (10, 70)])
def test_a_wild_value_among_a_few_new_rows(rows, value):
    (x, y), (new_x, new_y) = surface(120), surface(rows, 1)
    new_y[1] = value
    fit = bpfast.train_restarts(new_x, new_y, init=bpfast.train_restarts(x, noisy(y), 30).model)
    assert rmse(fit.predict(x), y) < 0.2
    assert f"Y has {value} at row 1" in named(fit)


def test_an_estimator_warns_of_wild_values():
    x, y = surface(60)
    y[7] = -9999
    with pytest.warns(UserWarning, match="-9999 at row 7"):
        bpfast.BPRegressor(n_starts=20).fit(x, y)


def test_a_sweep_scores_each_start_on_its_own_outputs():
    x, y = surface(60)
    swept = bpfast.sweep(
        x, np.column_stack([100 * y, np.sin(y)]), {"seed": [0]}, folds=2, n_starts=30
    )
    starts = swept.settings[0].held_out.starts
    assert np.isnan(starts).any()
    assert np.nanmax(starts[:, 1]) < 10


def test_a_target_that_fades_through_zero_does_not_blow_up():
    def bump(x):
        return x[:, 0] * np.exp(-(x**2).sum(axis=1))  # it stays within 0.43

    x = 8 * qmc.LatinHypercube(2, seed=2).random(40) - 2
    new = np.random.default_rng(0).uniform(-2, 6, (5000, 2))
    assert abs(bpfast.train_restarts(x, bump(x), 40).predict(new)).max() < 1
