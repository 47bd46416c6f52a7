"""``design`` and ``suggest``, and the commands that go from a plan to the best setting."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from scipy.stats import norm, qmc
from test_command_line import run  # noqa: F401

import bpfast
from bpfast.studies.suggestion import _log_improvement

QUICK = {"method": "lm", "hidden": 6, "n_starts": 3, "epochs": 150}
KINDS = {
    "narrow": (1e6, 1e6 + 1),
    "tiny": (-1e-30, 1e-30),
    "decades": (1e-3, 1e9),
    "whole": range(-3, 9),
    "steps": range(0, 100, 25),
    "levels": {0.5, 7},
    "switch": [True, False],
    "fixed": [3],
}


def fitted(runs, function):
    return bpfast.train_restarts(runs, function(*runs.to_numpy().T), n_jobs=1).model


def continued(function, bounds, first, total, **objective):
    runs = bpfast.design(bounds, first)
    while len(runs) < total:
        more = bpfast.suggest(fitted(runs, function), 5, bounds, **objective)
        runs = pd.concat([runs, more], ignore_index=True)
    return runs


def test_a_design_fills_every_stratum_more_evenly_than_chance():
    bounds = {"a": (-5, 10), "b": [0, 1e-6], "c": (1e6, 1e6 + 1)}
    runs = bpfast.design(bounds, 21)
    shares = qmc.scale(runs, *np.transpose([*bounds.values()]), reverse=True)
    assert (np.sort(np.floor(shares * 21), axis=0) == np.arange(21)[:, None]).all()
    plain = [qmc.LatinHypercube(3, scramble=False, rng=seed).random(21) for seed in range(20)]
    assert qmc.discrepancy(shares) < min(map(qmc.discrepancy, plain))
    assert runs.equals(bpfast.design(bounds, 21))
    assert not runs.equals(bpfast.design(bounds, 21, seed=1))


def test_a_designed_range_is_not_taken_for_a_count():
    runs = bpfast.design({"x": (0, 20)}, 10)
    model = bpfast.train_restarts(runs, (runs.x.to_numpy() - 7.5) ** 2, **QUICK).model
    assert bpfast.optimize(model, "y").inputs["x"] == pytest.approx(7.5, abs=0.2)


@pytest.mark.parametrize("seed", range(3))
def test_levels_alone_give_the_full_factorial(seed):
    bounds = {"steel": ("soft", "hard"), "n": range(1, 5), "size": [0.5, 2, 9], "on": [False, True]}
    runs = bpfast.design(bounds | {"rig": 3}, 48, seed)
    assert len(runs.drop_duplicates()) == 48
    assert {name: set(runs[name]) for name in bounds} == {k: set(v) for k, v in bounds.items()}
    assert runs.n.dtype.kind == "i"


@pytest.mark.parametrize(
    ("bounds", "n", "message"),
    [
        ({}, 3, "must give each input"),
        ({"a": (0, 1)}, 0, "whole number"),
        ({"a": (1, 0)}, 3, "low <= high"),
        ({"a": (0, None)}, 3, "finite numbers"),
        ({"a": ["x", None]}, 3, "text or numbers"),
        ({"a": range(0)}, 3, "at least one"),
    ],
)
def test_bad_designs(bounds, n, message):
    with pytest.raises(bpfast.InputError, match=message):
        bpfast.design(bounds, n)


def test_expected_improvement_by_its_formula():
    gain = np.linspace(-8, 8, 9)
    expected = gain * norm.cdf(gain / 2) + 2 * norm.pdf(gain / 2)
    assert np.exp(_log_improvement(gain, np.full(9, 2.0))) == pytest.approx(expected)
    assert (np.diff(_log_improvement(-np.geomspace(10, 1e5, 9), np.ones(9))) < 0).all()


def test_suggested_runs_find_branins_minimum():
    def branin(u, v):
        valley = v - 6 + u * (5 / np.pi - 1.275 * u / np.pi**2)
        return valley**2 + (10 - 1.25 / np.pi) * np.cos(u) + 10

    runs = continued(branin, {"u": (-5, 10), "v": (0, 15)}, 10, 40, minimize="y")
    assert branin(runs.u, runs.v).min() < 0.397887 + 0.01


def test_suggested_runs_halve_the_error_on_a_step():
    def step(x):
        return np.tanh(60 * (x - 0.37)) + x

    bounds, grid = {"x": (0, 1)}, np.linspace(0.02, 0.98, 500)
    plans = continued(step, bounds, 10, 25), bpfast.design(bounds, 25)
    ours, at_once = (abs(fitted(runs, step).predict(grid) - step(grid)).max() for runs in plans)
    assert ours < at_once / 2


def test_a_saved_model_knows_the_hole_among_its_rows_but_not_the_rows(tmp_path):
    runs = bpfast.design({"a": (0, 1), "b": (0, 1)}, 40)
    runs = runs[np.hypot(runs.a - 0.6, runs.b - 0.4) > 0.3]
    model = fitted(runs, lambda a, b: a**2 + b**2)
    model.save(tmp_path / "model.json")
    more = bpfast.suggest(bpfast.load(tmp_path / "model.json"), 6)
    assert more.equals(bpfast.suggest(model, 6))
    assert np.hypot(more.a[0] - 0.6, more.b[0] - 0.4) < 0.15
    assert pdist(more).min() > 0.08
    assert not model.outside(more).any()
    coverage = json.loads((tmp_path / "model.json").read_text())["domain"]["coverage"]
    assert set(coverage["grades"]) <= set(range(20))


def test_an_input_over_decades_gets_runs_in_the_decades_that_have_none():
    runs = bpfast.design({"flow": (2, 7), "k": (0, 1)}, 60).assign(flow=lambda own: 10**own.flow)
    runs = runs[(runs.flow < 2e3) | (runs.flow > 5e4)]
    logs = {"hidden": (), "x_transform": {"flow": "log"}, "y_transform": "log"}
    model = bpfast.train_restarts(runs, np.exp(runs.k) / runs.flow**0.25, **QUICK | logs).model
    more = bpfast.suggest(model, 4)
    assert more.flow.between(2e3, 5e4).all()
    assert "spread flow over decades" in str(bpfast.sensitivity(model))


@given(st.lists(st.sampled_from([*KINDS]), min_size=1, max_size=4), st.integers(1, 12))
@settings(max_examples=12)
def test_planned_and_suggested_runs_keep_to_any_bounds(kinds, n):
    bounds = {f"x{i}": KINDS[kind] for i, kind in enumerate(["narrow", *kinds])}
    plane = bpfast.Model.from_layers([(np.ones((1, len(bounds))), [0])])
    for runs in bpfast.design(bounds, n), bpfast.suggest(plane, n, bounds):
        assert len(runs.drop_duplicates()) == n
        for name, own in bounds.items():
            assert (runs[name].between(*own) if type(own) is tuple else runs[name].isin(own)).all()


@pytest.mark.parametrize("whole", [False, True])
def test_suggested_mixtures_keep_their_total(whole):
    random = np.random.default_rng(0)
    shares = random.dirichlet([2, 2, 2], 40)
    parts = random.multinomial(100, shares) if whole else 100 * shares
    rows = pd.DataFrame(parts, columns=["a", "b", "c"]).assign(steel=list("xy") * 20)
    model = bpfast.train_restarts(rows, rows.a * rows.b, **QUICK).model
    more = bpfast.suggest(model, 5, {"a": (0, 100)}, maximize="y", fix={"steel": "y"})
    assert (more.a + more.b + more.c).tolist() == pytest.approx([100] * 5, abs=1e-4)
    assert (more.a.dtype.kind == "i", set(more.steel)) == (whole, {"y"})
    assert len(more.drop_duplicates()) == 5


def test_a_classifier_is_least_sure_at_its_boundary():
    model = bpfast.Model.from_layers([([[0, 0], [8, -8]], [0, 0])], output="softmax")
    more = bpfast.suggest(model, 4, [(0, 1), (0, 1)])
    assert (abs(more.x0 - more.x1) < 0.3).all()
    assert pdist(more).min() > 0.15


def test_settings_repeat_only_once_all_are_used():
    line = bpfast.Model.from_layers([([[1.0]], [0])])
    more = bpfast.suggest(line, 6, {"x": range(3)}, minimize="y")
    assert sorted(more.x) == [0, 0, 1, 1, 2, 2]
    with pytest.raises(bpfast.InputError, match="no output in it"):
        bpfast.suggest(line, 1, {"x": (0, 1)}, minimize="x")


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_from_a_plan_to_the_best_setting(run, suffix):  # noqa: F811
    def fill_in(name):
        sheet = pd.read_csv(name) if suffix == "csv" else pd.read_excel(name, engine="openpyxl")
        empty = sheet["yield"].isna().sum()
        sheet["yield"] = (
            9 - ((sheet["heat in C"] - 60) / 20) ** 2 + (sheet.steel == "none") + sheet.n
        )
        getattr(sheet, "to_csv" if suffix == "csv" else "to_excel")(name, index=False)
        fit = run(f"fit {name} --method lm --hidden 4 --starts 3 --folds 0 -o m.json --json").json
        assert fit["inputs"] == ["steel", "heat in C", "n"]
        return empty, fit["rows_used"]

    plan = f"design -n 24 -t yield -o runs.{suffix} steel=none,B", "heat in C=20:80", "n=1..3"
    assert run(*plan).status == 0
    assert "24 runs to make" in run(*plan).out  # an empty sheet may be replaced
    assert fill_in(f"runs.{suffix}") == (24, 24)
    assert "may hold results" in run(*plan).err
    alone = run("suggest m.json -n 4 --maximize yield").frame
    assert list(alone) == ["steel", "heat in C", "n", "yield"]
    more = run(f"suggest m.json -n 4 --maximize yield --after runs.{suffix} -o all.{suffix} --json")
    assert more.json["runs"] == alone.drop(columns="yield").to_dict("records")
    assert fill_in(f"all.{suffix}") == (4, 28)

    question = "optimize m.json --fix steel=none --bounds n=1,2 --require yield>=11 --minimize"
    best = run(question, "heat in C", "--json").json
    assert best["inputs"] == {"steel": "none", "n": 2, "heat in C": pytest.approx(40, abs=1)}
    assert best["low"]["yield"] >= 11
    assert "meets yield>=11 at 90% confidence" in run(question, "-1*n").out
    assert "given twice" in run(question, "n", "--minimize", "yield").err


def test_the_printed_command_fits_levels_that_look_like_numbers(run):  # noqa: F811
    printed = run("design heat=20:80 steel=304,316,duplex -n 12 -o runs.csv").out
    pd.read_csv("runs.csv").assign(result=np.arange(12) % 5).to_csv("runs.csv", index=False)
    command = shlex.split(printed.split("run: bpfast ")[1].splitlines()[0])
    assert run("fit --method lm --starts 1 --folds 0 --json", *command[1:]).json["rows_used"] == 12


def test_results_are_kept_beside_an_empty_column(run, tmp_path):  # noqa: F811
    (sheet := tmp_path / "runs.csv").write_text(filled := "a,result,remarks\n1,5,\n2,7,\n")
    assert run("design a=0:1 -n 2 -o runs.csv").status == 1
    assert sheet.read_text() == filled
    assert run("design a=0:1 -n 2 -o runs.csv --force").status == 0
    assert sorted(pd.read_csv(sheet).a) == [0.25, 0.75]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("design -n 3", "name the inputs"),
        ("design -n 3 heat", "a name, then ="),
        ("design -n 3 a=0:1 a=0:2", "twice"),
        ("design -n 3 a=20-80", "is not a range"),
        ("design -n 3 a=0,5:1,5", "is not a range"),
        ("design -n 3 a=1..3,5", "is not a range"),
        ("design -n 3 a=0:1 -t a", "other than the input"),
        ("design -n 0 a=0:1", "whole number"),
    ],
)
def test_bad_commands(run, line, message):  # noqa: F811
    outcome = run(line)
    assert outcome.status == 1
    assert message in outcome.err
