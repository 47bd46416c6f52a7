import json

import numpy as np
import pytest
from reference import RECIPE

import bpfast

QUICK = {"method": "lm", "epochs": 15, "n_starts": 3}


@pytest.mark.parametrize("division", [{}, {"split": "time"}, {"run_folds": 1}])
def test_each_setting_is_its_cross_validation(wave, division):
    options = {**QUICK, **division, "folds": 3, "sample_weight": 1 + np.arange(120) % 3}
    result = bpfast.sweep(*wave, {"hidden": [1, 6]}, **options)
    for setting in result.settings:
        folded = bpfast.cross_validate(*wave, **setting.values, **options)
        assert setting.held_out.model[0] == pytest.approx(folded.rmse)
    assert result.baselines["linear"] == folded.baselines["linear"].rmse
    assert result.best == {"hidden": 6}


@pytest.mark.parametrize("division", [{"split": "blocks"}, {"groups": np.arange(120) // 4}])
def test_groups_stay_together_in_each_fits_own_validation(wave, division):
    options = {**QUICK, **division, "folds": 2, "validation": 0.3}
    setting = bpfast.sweep(*wave, {"hidden": [3]}, **options).settings[0]
    folded = bpfast.cross_validate(*wave, hidden=3, **options)
    assert setting.held_out.model[0] == pytest.approx(folded.rmse)


def test_varied_weights_reach_the_fits_but_not_the_baselines(wave):
    weights, options = 1.0 + np.arange(120) % 5, {**QUICK, "folds": 2}
    result = bpfast.sweep(*wave, {"sample_weight": [weights, None]}, **options)
    weighted, even = (
        bpfast.cross_validate(*wave, sample_weight=each, **options) for each in (weights, None)
    )
    found = [setting.held_out.model[0] for setting in result.settings]
    assert found == pytest.approx([weighted.rmse, even.rmse])
    assert result.baselines["linear"] == even.baselines["linear"].rmse


def test_starts_against_a_plain_loop(wave):
    x, y = wave
    setting = bpfast.sweep(x, y, {"hidden": [3]}, folds=2, split="blocks", **QUICK).settings[0]
    halves, squares = (slice(0, 60), slice(60, 120)), np.zeros((2, 3))
    for seen, held in halves, halves[::-1]:
        fit = bpfast.train_restarts(x[seen], y[seen], hidden=3, **QUICK)
        for kind, rows in enumerate([seen, held]):
            squares[kind] += [
                np.sum((fit.start(k).predict(x[rows]) - y[rows]) ** 2) for k in range(3)
            ]
    found = [setting.training.starts[:, 0], setting.held_out.starts[:, 0]]
    np.testing.assert_allclose(found, np.sqrt(squares / 120))


def test_a_diverged_setting_is_shown_as_such(steel):
    options = {**RECIPE, "epochs": 100}
    del options["learning_rate"]
    result = bpfast.sweep(*steel, {"learning_rate": np.array([0.5, 0.001])}, **options)
    assert result.to_frame()["diverged"].tolist() == [True, False]
    assert str(result).splitlines()[3].split()[:2] == ["0.5", "diverged"]
    saved = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert saved["settings"][0]["held_out"] is None
    assert saved["best"] == {"learning_rate": 0.001}
    assert bpfast.sweep(*steel, {"learning_rate": [0.5]}, **options).best is None


def test_combinations_and_several_targets(wave):
    x, y = wave
    grid = {"hidden": [2, (2, 2)], "activation": ["tanh", "relu"]}
    frame = bpfast.sweep(x, np.column_stack([y, 100 * y]), grid, folds=2, **QUICK).to_frame()
    assert frame["activation"].tolist() == ["tanh", "tanh", "relu", "relu"] * 2
    assert frame["target"].tolist() == ["y0", "y1"] * 4
    np.testing.assert_allclose(frame["held_out"][1::2], 100 * frame["held_out"][::2], rtol=0.3)


def test_classes_are_scored_by_log_loss(wave):
    labels = np.where(wave[1] > 10, "high", "low")
    options = {**QUICK, "method": "lbfgs", "output": "softmax", "folds": 2}
    result = bpfast.sweep(wave[0], labels, {"hidden": [3]}, **options)
    folded = bpfast.cross_validate(wave[0], labels, hidden=3, **options)
    assert result.settings[0].held_out.model[0] == pytest.approx(folded.scores.log_loss)


def test_the_automatic_method(steel):
    result = bpfast.sweep(*steel, {"hidden": [2]}, folds=2)
    folded = bpfast.cross_validate(*steel, 2, hidden=2)
    assert result.settings[0].held_out.model[0] == pytest.approx(folded.rmse)
    assert np.isfinite(result.settings[0].held_out.spread()).all()


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({}, "grid must map"),
        ({"hidden": 4}, "must be a list"),
        ({"hidden": []}, "no values"),
        ({"hiden": [4]}, "did you mean 'hidden'"),
        ({"hidden": [4, 0]}, "1 or more"),
        ({"epochs": [4]}, "both in grid and given"),
        ({"learning_rate": [0.1]}, "no effect under method='lm'"),
        ({"seed": range(10**12)}, "the limit is 10,000"),
    ],
)
def test_a_bad_grid_names_its_cause(wave, grid, message):
    with pytest.raises(ValueError, match=message):
        bpfast.sweep(*wave, grid, **QUICK)
