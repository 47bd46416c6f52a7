"""Sobol indices, against those that are known in closed form."""

import numpy as np
import pandas as pd
import pytest

import bpfast

QUICK = {"method": "lm", "hidden": 6, "n_starts": 3, "epochs": 100}


def test_ishigami_from_300_rows():
    x = np.random.default_rng(0).uniform(-np.pi, np.pi, (300, 3))
    y = np.sin(x[:, 0]) * (1 + x[:, 2] ** 4 / 10) + 7 * np.sin(x[:, 1]) ** 2
    shares = bpfast.sensitivity(bpfast.train_restarts(x, y, n_starts=50).model)
    assert shares.first[0] == pytest.approx([0.3139, 0.4424, 0], abs=0.02)
    assert shares.total[0] == pytest.approx([0.5576, 0.4424, 0.2437], abs=0.02)
    strongest, *others = shares.interactions()
    assert strongest == ("x0", "x2", pytest.approx(0.2437, abs=0.02))
    assert [share for *_, share in others] == pytest.approx([0, 0], abs=0.005)
    assert not shares.doubts
    assert "x0 and x2 interact" in str(shares)


@pytest.mark.parametrize("size", [1, 1e-200, 1e200])
def test_planes_with_ranges_levels_and_a_fixed_input(size):
    planes = bpfast.Model.from_layers([(size * np.array([[1, 2, 5], [0, 0, 1]]), [0, 0])])
    shares = bpfast.sensitivity(planes, {"x0": (0, 6), "x1": {0, 1}, "x2": 4})
    expected = np.array([[0.75, 0.25, 0], [0, 0, 0]])  # the variances are 36 / 12 and 4 / 4
    assert shares.first == pytest.approx(expected, abs=0.003)
    assert shares.total == pytest.approx(expected, abs=0.003)


def test_a_category_is_one_input_and_gaps_and_constants_do_no_harm():
    random = np.random.default_rng(1)
    rows = pd.DataFrame({"heat": random.uniform(0, 1, 120), "steel": list("abc") * 40, "rig": 2.5})
    y = 2 * rows.heat + rows.steel.map({"a": 0, "b": 1, "c": 2})
    rows.loc[:4, "heat"] = np.nan
    shares = bpfast.sensitivity(bpfast.train_restarts(rows, y, **QUICK).model)
    found = dict(zip(shares.inputs, shares.total[0], strict=True))
    assert found == pytest.approx({"heat": 1 / 3, "steel": 2 / 3, "rig": 0}, abs=0.03)


def test_a_classifier_is_judged_by_its_probabilities():
    model = bpfast.Model.from_layers([([[3, 0], [-3, 0]], [0, 0])], output="softmax")
    shares = bpfast.sensitivity(model, [(-1, 1), (-1, 1)])
    assert shares.total == pytest.approx(np.array([[1, 0], [1, 0]]), abs=0.005)
    assert "the probability of 1" in str(shares)


def test_correlated_and_tied_inputs_are_named():
    random = np.random.default_rng(2)
    rows = pd.DataFrame(random.dirichlet([3, 3, 3], 150), columns=["sand", "clay", "lime"])
    rows["heat"], rows["time"] = random.normal(size=(2, 150))
    rows["power"] = rows.heat + 0.3 * random.normal(size=150)
    model = bpfast.train_restarts(rows, rows.sand + rows.heat, **QUICK).model
    tied, correlated, novel = bpfast.sensitivity(model).doubts
    assert "never varied sand, clay, lime independently" in tied
    assert "heat with power" in correlated
    assert "time" not in correlated
    assert "extrapolation" in novel


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        (None, "does not know the range of 'x0'"),
        ({"x0": (0, 1), "x9": (0, 1)}, "names 'x9'"),
        ([(1, 0), (0, 1)], "low <= high"),
        ([(0, np.inf), (0, 1)], "finite numbers"),
        ([(0, 1)], "each of 2 inputs"),
        ([[], (0, 1)], "at least one value"),
        ([1, 2], "no input varies"),
    ],
)
def test_bad_bounds(bounds, message):
    with pytest.raises(bpfast.InputError, match=message):
        bpfast.sensitivity(bpfast.Model.from_layers([([[1, 2]], [0])]), bounds)
