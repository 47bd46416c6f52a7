"""``optimize``, against optima that are known from a formula, a linear program or every setting."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

import bpfast

QUICK = {"method": "lm", "hidden": 6, "n_starts": 3, "epochs": 150}


def fitted(rows, y, **options):
    return bpfast.train_restarts(rows, y, **QUICK | options).model


def reloaded(model, folder):
    model.save(folder / "model.json")
    return bpfast.load(folder / "model.json")


def plane(*weights):
    return bpfast.Model.from_layers([(weights, np.zeros(len(weights)))])


def noisy_product(seed):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(random.uniform(0.1, 1, (100, 2)), columns=["a", "b"])
    return fitted(rows, (10 * np.sqrt(rows.a * rows.b) + 0.3 * random.normal(size=100)).rename("y"))


@pytest.fixture(scope="module")
def product():
    return noisy_product(0)


@pytest.fixture(scope="module")
def plant():
    """A category, a count, a constant, gaps, two outputs and awkward names."""
    random = np.random.default_rng(0)
    heat, passes = random.uniform(20, 80, 150), random.integers(1, 7, 150)
    steel = random.choice(["soft", "hard", "x=y"], 150)
    gain = heat / 20 - (passes - 3.4) ** 2 / 2 + 2 * (steel == "hard")
    rows = {"heat (°C)": heat, "passes": passes, "steel": steel, "rig": 2.5}
    rows["a-b"] = np.where(random.random(150) < 0.2, np.nan, random.random(150))
    y = pd.DataFrame({"gain": gain, "wear rate": heat / 10}) + 0.02 * random.normal(size=(150, 2))
    return fitted(pd.DataFrame(rows), y)


def test_the_true_value_meets_the_requirement_at_nearly_the_least_cost():
    met, costs = [], []
    for seed in range(10):
        best = bpfast.optimize(noisy_product(seed), {"a": 1, "b": 2}, require={"y": (5, None)})
        assert best.feasible
        assert 5 <= best.low["y"] < 5.001 < best.predicted["y"] < best.high["y"]
        met.append(10 * np.sqrt(best.inputs["a"] * best.inputs["b"]) >= 5)
        costs.append(best.objective)
    assert sum(met) >= 9
    assert max(costs) <= 1.15 * np.sqrt(2)  # at a = 2 b


def test_more_confidence_costs_more_and_results_repeat(product, tmp_path):
    options = {"confidence": None}, {}, {"confidence": 0.999}, {"kind": "observation"}
    found = [bpfast.optimize(product, "a + 2*b", require="y >= 5", **own) for own in options]
    bare, usual, surer, single = (best.objective for best in found)
    assert bare < usual < min(surer, single)
    assert found[0].predicted["y"] == pytest.approx(5, abs=1e-4)
    assert product.predict_interval(pd.DataFrame([found[3].inputs]))[0] >= 5
    again = bpfast.optimize(reloaded(product, tmp_path), "a + 2*b", require="y >= 5")
    assert again.inputs == found[1].inputs


def test_clumps_widen_the_margin_unless_they_were_held_out_whole():
    widening, clumping, shuffled = [], [], {"split": "shuffle"}
    whole = {"groups": np.arange(160) // 8}, {"split": "blocks"}
    for copies, held in (1, shuffled), (8, shuffled), (8, whole[0]), (8, whole[1]):
        random = np.random.default_rng(0)
        x = np.repeat(random.random((160 // copies, 4)), copies, axis=0)
        x[:, 0] = random.random(160)
        y = np.sin(3 * x).sum(axis=1) + 0.1 * random.normal(size=160)
        model = fitted(x, y, committee=3, validation=0.25, hidden=10, **held)
        best = bpfast.optimize(model, "y", fix=[0.5] * 4)
        widening.append(
            (best.high["y"] - best.low["y"])
            / np.ptp(model.predict_interval([0.5] * 4, kind="curve"))
        )
        clumping.append(model.known_domain.clumping)
    assert 1 <= widening[0] + 1e-9 < 1.1
    assert widening[1] > 2 * max(widening[2:])
    assert [each > 1 for each in clumping] == [False, True, False, False]


def test_a_linear_program_of_many_inputs():
    random = np.random.default_rng(0)
    weights, prices = random.uniform(0, 1, (3, 30)), random.uniform(1, 2, 30)
    best = bpfast.optimize(
        plane(*weights),
        minimize={f"x{i}": price for i, price in enumerate(prices)},
        require={"y0": (5, None), "y1": (6, 7), "y2": 5.5},
        bounds=[(0, 1)] * 30,
    )
    rows = [-weights[0], -weights[1], weights[1]]
    exact = linprog(prices, rows, [-5, -6, 7], weights[2:], [5.5], bounds=(0, 1))
    assert best.feasible
    assert best.objective == pytest.approx(exact.fun, rel=1e-5)
    assert "no intervals" in str(best)


def test_whole_numbers_against_every_setting():
    values, sizes = np.array([13, 7, 22, 9, 17]), np.array([5, 3, 8, 4, 7])
    every = np.array(list(itertools.product(range(6), repeat=5)))
    rule = " + ".join(f"{size}*x{i}" for i, size in enumerate(sizes)) + " <= 47"
    best = bpfast.optimize(plane(values), maximize="y", require=rule, bounds=[range(6)] * 5)
    assert best.objective == (every @ values)[every @ sizes <= 47].max()


@given(st.integers(0, 2**32), st.lists(st.sampled_from(["<", "<=", "==", ">=", ">"]), max_size=3))
@settings(max_examples=25)
def test_any_rules_on_whole_numbers_against_every_setting(seed, signs):
    random, every = np.random.default_rng(seed), list(itertools.product(range(-2, 4), repeat=3))
    table = pd.DataFrame(every, columns=["x0", "x1", "x2"])
    table["y"] = every @ (weights := random.normal(size=3))
    rules = [
        "{}*x0 - (x1 + {}*x2) {sign} {}".format(*random.integers(-3, 4, 3), sign=sign)
        for sign in signs
    ]
    for rule in rules:
        table = table.query(rule)
    best = bpfast.optimize(plane(weights), "y", require=rules, bounds=[range(-2, 4)] * 3)
    assert best.feasible == bool(len(table))
    assert not best.feasible or best.objective == pytest.approx(table.y.min())


def test_a_number_to_hit_claims_no_confidence(product):
    best = bpfast.optimize(product, "a", require=["y = 5", "b <= 0.9"])
    assert "meets b <= 0.9; y = 5.\n" in str(best)


def test_a_narrow_range_is_printed_with_the_digits_that_it_needs():
    best = bpfast.optimize(plane([1]), "x", require="x >= 1000000.25", bounds=[(1e6, 1e6 + 1)])
    assert "x  1000000.25" in str(best)


def test_values_as_a_table_holds_them(plant):
    best = bpfast.optimize(plant, "gain", fix={"a-b": pd.NA}, bounds={"passes": [np.True_, False]})
    assert np.isnan(best.inputs["a-b"])
    assert best.inputs["passes"] in (False, True)


def test_levels_counts_constants_and_gaps(plant, tmp_path):
    best = bpfast.optimize(
        reloaded(plant, tmp_path), maximize="gain", require="wear rate <= 5", fix={"a-b": None}
    )
    assert [best.inputs[name] for name in ("passes", "steel", "rig")] == [3, "hard", 2.5]
    assert 49 < best.inputs["heat (°C)"] < 50
    assert best.high["wear rate"] <= 5
    assert plant.predict(pd.DataFrame([best.inputs]))[0] == pytest.approx(
        [*best.predicted.values()]
    )


def test_bounds_choose_levels_and_free_a_count(plant):
    bounds = {"steel": ["soft"], "passes": (1.0, 6.0), "heat (°C)": (None, 60)}
    best = bpfast.optimize(plant, maximize="gain", bounds=bounds)
    assert best.inputs["passes"] == pytest.approx(3.4, abs=0.1)
    assert (best.inputs["steel"], best.inputs["heat (°C)"]) == ("soft", 60)


def test_a_level_has_a_price_and_names_hold_signs(plant):
    text = "gain - 3*steel=hard - steel=x=y - (heat (°C) - 20)/10 - 1e0*'a-b' - a-b"
    best = bpfast.optimize(plant, maximize=text)
    heat, other = best.inputs["heat (°C)"], best.inputs["a-b"]
    assert best.inputs["steel"] == "soft"
    assert best.objective == pytest.approx(best.predicted["gain"] - (heat - 20) / 10 - 2 * other)


@pytest.mark.parametrize("digits", [12, 1])
def test_a_mixture_keeps_its_total(digits, tmp_path):
    shares = 100 * np.random.default_rng(0).dirichlet([2, 2, 2], 80)
    rows = pd.DataFrame(shares.round(digits), columns=["a", "b", "c"])
    model = reloaded(fitted(rows, rows.a + rows.b / 2), tmp_path)
    best = bpfast.optimize(model, "3*a + 2*b + c", require="y >= 40", fix={"b": 20})
    assert sum(best.inputs.values()) == pytest.approx(100, abs=1e-5 + 2 * 10.0**-digits)
    assert best.inputs["a"] == pytest.approx(30, abs=0.5)
    broken = bpfast.optimize(model, "y", fix={"a": 60, "b": 60})
    assert "do not allow that" in str(broken)


def test_it_keeps_to_the_rows_unless_bounds_say_otherwise():
    random = np.random.default_rng(0)
    a = random.uniform(0, 1, 200)
    rows = pd.DataFrame({"a": a, "b": a + 0.05 * random.normal(size=200)})
    model = fitted(rows, rows.a - rows.b)
    narrowed = {"a": (0.3, 0.7), "b": (0.2, 0.8)}, {"a": (None, 0.7), "b": (None, 0.8)}
    for options in ({}, *({"bounds": own} for own in narrowed), {"fix": {"a": 0.9}}):
        best = bpfast.optimize(model, maximize="y", **options)
        assert best.novelty <= 1
        assert 0.1 < best.inputs["a"] - best.inputs["b"] < 0.35
        assert "edge" in str(best)
    box = bpfast.optimize(model, maximize="a - b", bounds={"a": (0, 1.5), "b": (0, 1)})
    assert box.inputs == {"a": 1.5, "b": 0}
    assert "extrapolation" in str(box)
    beyond = bpfast.optimize(model, "b", fix={"a": 3})
    assert beyond.inputs["b"] > 0.7
    assert "outside the training range" in str(beyond)
    apart = bpfast.optimize(model, "b", fix={"a": 0.95}, bounds={"b": (0.1, 0.3)})
    assert apart.novelty > 1
    assert 0.2 < apart.inputs["b"] <= 0.3


def test_impossible_requirements_give_the_nearest_setting(product):
    best = bpfast.optimize(product, "a", require=["y >= 20", "a <= 0.5"])
    assert (best.feasible, best.unmet) == (False, ["y >= 20"])
    assert best.inputs == pytest.approx({"a": 0.5, "b": 1}, abs=0.02)
    assert str(best).startswith("No setting")
    torn = bpfast.optimize(product, "a", require=["y >= 6", "y <= 4"])
    assert (len(torn.unmet), torn.predicted["y"]) == (2, pytest.approx(5, abs=0.1))


def test_requirements_alone_and_nothing_to_vary(product):
    best = bpfast.optimize(product, require="4 <= y <= 6")
    assert 4 <= best.low["y"] < best.high["y"] <= 6
    assert best.objective is None
    assert not bpfast.optimize(product, require="y >= 6", fix={"a": 0.5, "b": 0.5}).feasible


def test_a_probability_as_a_requirement():
    model = bpfast.Model.from_layers([([[0.0], [2.0]], [0, 0])], output="softmax")
    for require in ({1: (0.9, None)}, "probability_1 >= 0.9"):
        best = bpfast.optimize(model, "x", require=require, bounds=[(-5, 5)])
        assert best.inputs["x"] == pytest.approx(np.log(9) / 2, abs=1e-4)
        assert best.predicted == pytest.approx({0: 0.1, 1: 0.9}, abs=1e-5)


def test_an_input_over_decades_under_a_logarithm():
    x = np.geomspace(1e2, 1e8, 60)
    model = fitted(x, x**-0.25, x_transform="log", y_transform="log")
    best = bpfast.optimize(model, "x", require={"y": (None, 0.2)})
    assert best.inputs["x"] == pytest.approx(625, rel=0.02)
    with pytest.raises(bpfast.InputError, match="transform of 'x' cannot take"):
        bpfast.optimize(model, "y", bounds={"x": (0, 10)})


@pytest.mark.parametrize("file", sorted(Path(__file__).parent.glob("data/version-*.json")))
def test_earlier_files(file):
    model = bpfast.load(file)
    name = model.inputs.labels("x")[0]
    bounds = None if np.isfinite(model.inputs.low).all() else [(1, 2)] * len(model.inputs.variables)
    limit = 1.5 if bounds else model.inputs.low[0] / 2 + model.inputs.high[0] / 2
    output = model.outputs.labels("y")[0] if model.classes is None else model.classes[0]
    best = bpfast.optimize(model, maximize=output, require={name: (None, limit)}, bounds=bounds)
    assert best.feasible
    assert best.inputs[name] <= limit
    assert len(bpfast.suggest(model, 2, bounds).drop_duplicates()) == 2


def test_a_limit_that_leaves_no_room():
    best = bpfast.optimize(
        plane([1, 2, 3]),
        maximize="y",
        require=["x0 <= 0", "1 <= x1 + x2 <= 1"],
        bounds=[(0, 1)] * 3,
    )
    assert best.feasible
    assert best.inputs == pytest.approx({"x0": 0, "x1": 0, "x2": 1}, abs=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give minimize, maximize or require"),
        ({"minimize": "gain", "maximize": "gain"}, "not both"),
        ({"minimize": "2*wear"}, "did you mean 'wear rate'"),
        ({"minimize": "gainer"}, "names 'gainer'"),
        ({"minimize": "gain*passes"}, "not linear"),
        ({"minimize": "1/gain"}, "not linear"),
        ({"minimize": "gain/0"}, "divides by zero"),
        ({"minimize": "gain +"}, "cannot be read"),
        ({"minimize": "gain(2)"}, "cannot be read"),
        ({"minimize": "gain >= 2"}, "cannot be read"),
        ({"minimize": "(" * 500 + "gain" + ")" * 500}, "cannot be read"),
        ({"minimize": "open('made', 'w')"}, "names 'open'"),
        ({"minimize": "gain - gain"}, "depends on no input"),
        ({"minimize": "steel"}, "name a level"),
        ({"minimize": {"gain": "low"}}, "must be a number"),
        ({"minimize": "a-b", "fix": {"a-b": None}}, "which is a gap"),
        ({"require": "gain"}, "needs >="),
        ({"require": {"gain": (2, 1)}}, "low <= high"),
        ({"require": {"gain": (None, None)}}, "one may be None"),
        ({"require": "steel=hard"}, "set a level with fix"),
        ({"minimize": "2*" * 900 + "gain"}, "cannot be read"),
        ({"minimize": "gain", "bounds": {"passes": {"low": 1}}}, "levels or one value"),
        ({"require": 3}, "must be a dict"),
        ({"minimize": "gain", "fix": {"steel": "tin"}}, "only knows"),
        ({"minimize": "gain", "fix": {"passes": None}}, "had no gaps"),
        ({"minimize": "gain", "fix": {"passes": (1, 2)}}, "must be one value"),
        ({"minimize": "gain", "fix": {"gain": 1}}, "names 'gain'"),
        ({"minimize": "gain", "confidence": 90}, "below 1"),
    ],
)
def test_bad_questions(plant, options, message):
    with pytest.raises(bpfast.InputError, match=message):
        bpfast.optimize(plant, **options)
