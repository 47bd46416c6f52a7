"""Gradients, tolerances, constraints and small models, against the functions that made the rows."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import qmc

import bpfast
from bpfast.cli.main import main
from bpfast.kernels.activations import Activation
from bpfast.kernels.contract import Shape
from bpfast.training.auto.policy import train_auto
from bpfast.training.pilot.process import Process, Sample
from bpfast.training.pilot.sines import SineLayer
from bpfast.training.surrogate.signed import reflected, weight_bounds


def design(rows, inputs, seed=0):
    return qmc.LatinHypercube(inputs, seed=seed).random(rows)


def exact_slopes(function, x):
    return np.stack([function(x + 1e-30j * unit).imag * 1e30 for unit in np.eye(x.shape[1])], -1)


def waves(x):
    return np.sin(5 * x[:, 0]) * np.cos(3 * x[:, 1]) + x[:, 2] ** 2


def rate(x):
    return np.exp(9 * x[:, 0] - 2 * x[:, 0] ** 2) * (1 + x[:, 1]) ** 1.5


def mixture(x):
    parts = np.column_stack([np.exp(8 * x[:, 0] - 6), 1 + x[:, 1] ** 2, np.exp(-5 * x[:, 1])])
    return np.column_stack([parts / parts.sum(axis=1, keepdims=True), 3 + x[:, 0]])


def error(fit, function, inputs):
    x = design(500, inputs, 9)
    return np.std(fit.predict(x) - function(x)) / np.std(function(x))


@pytest.fixture(scope="module")
def values_alone():
    x = design(25, 3)
    return error(bpfast.train_restarts(x, waves(x), 30), waves, 3)


def test_gradients_cut_the_error(values_alone):
    x = design(25, 3)
    fit = bpfast.train_restarts(x, waves(x), 30, gradients=exact_slopes(waves, x))
    assert error(fit, waves, 3) < values_alone / 10
    assert not fit.cautions()


def test_a_member_that_strays_from_the_others_loses_its_share(monkeypatch):
    def spoiled(job, pilot):
        selection = train_auto(job, pilot)
        assert len(selection.committee) > 2
        start = selection.committee[selection.shares[:, 0].argmin()]
        job.log.set_weights(start, 1.5 * job.log.member(start).net.weights)
        return selection

    monkeypatch.setattr("bpfast.training.restarts.train_auto", spoiled)
    x = design(40, 2)
    fit = bpfast.train_restarts(x, rate(x), 30, hidden=6, gradients=exact_slopes(rate, x))
    assert error(fit, rate, 2) < 1e-3


def test_gradients_may_have_gaps(values_alone):
    x = design(25, 3)
    gradients = exact_slopes(waves, x)
    gradients[::3, 0] = gradients[:, 2] = np.nan
    fit = bpfast.train_restarts(x, waves(x), 30, gradients=gradients)
    assert error(fit, waves, 3) < values_alone / 3


@pytest.mark.parametrize("slip", [[-1, 1, 1], [1, 1000, 1], [57.3, 57.3, 57.3]])
def test_wrong_gradients_are_named_and_do_no_harm(slip):
    x = pd.DataFrame(design(60, 3), columns=[*"abc"])
    gradients = exact_slopes(waves, x.to_numpy()) * slip
    fit = bpfast.train_restarts(x, waves(x.to_numpy()), 30, gradients=gradients)
    assert error(fit, waves, 3) < 0.03
    names = ", ".join(name for name, factor in zip("abc", slip, strict=True) if factor != 1)
    assert f"gradients by {names} do not agree" in str(fit).replace("'", "")


def test_wrong_gradients_that_spoil_a_named_method_are_suspected():
    x = design(25, 3)
    fit = bpfast.train_restarts(x, waves(x), 2, method="lm", gradients=-exact_slopes(waves, x))
    assert "check the sign, units and order of gradients" in str(fit)


def test_a_gap_in_one_input_does_not_hide_what_gradients_gain():
    x = np.column_stack([design(50, 3), np.ones(50)])
    y, gradients = waves(x), exact_slopes(lambda x: waves(x) + x[:, 3], x)
    x[3, 0] = np.nan
    fit = bpfast.train_restarts(x, y, 30, gradients=gradients)
    new = np.column_stack([design(500, 3, 9), np.ones(500)])
    assert np.std(fit.predict(new) - waves(new)) < 2e-4
    assert not fit.cautions()  # the values cannot contradict a gradient by a constant


@pytest.mark.parametrize("noise", [0, 0.02])
def test_a_bayesian_net_counts_the_gradients_in_its_intervals(noise):
    x, new, random = design(25, 3), design(2000, 3, 9), np.random.default_rng(0)
    y, truth = (waves(rows) + random.normal(0, noise, len(rows)) for rows in (x, new))
    gradients = exact_slopes(waves, x) + random.normal(0, 5 * noise, x.shape)
    fit = bpfast.train_restarts(x, y, 3, method="lm", hidden=12, gradients=gradients)
    low, high = fit.predict_interval(new)
    assert np.mean((low <= truth) & (truth <= high)) > 0.7
    assert np.median(high - low) / 2 < 2.5 * np.quantile(abs(fit.predict(new) - truth), 0.9)


def test_gradients_by_one_input_follow_the_names_of_the_targets():
    y = pd.DataFrame({"p": [0, 2.0], "q": [0, -3.0]})
    gradients = pd.DataFrame({"q": [-3, -3], "p": [2, 2]})
    fit = bpfast.train_restarts([0, 1], y, 1, method="lm", hidden=(), gradients=gradients)
    np.testing.assert_allclose(fit.predict([2.0]), [[4, -6]], atol=1e-3)


@pytest.mark.parametrize(
    ("names", "cause"), [("bA", "column 'A', but no input"), ("aa", "more than one column 'a'")]
)
def test_a_slip_in_the_names_of_gradients_is_refused(names, cause):
    x = pd.DataFrame(design(12, 2), columns=["a", "b"])
    with pytest.raises(bpfast.InputError, match=cause):
        bpfast.train_restarts(x, x.a, gradients=x.set_axis([*names], axis=1))


@pytest.mark.parametrize("backend", ["cpp", "numba", "numpy"])
def test_gradients_pass_through_transforms(backend):
    """One row and its slopes settle a power law, and the other row only gives the scaling."""

    def law(x):
        return np.column_stack([3 * x[:, 0] ** 2 / x[:, 1], x[:, 1] ** 0.5])

    x = np.array([[1.0, 2.0], [3.0, 6.0]])
    options = {"method": "lm", "hidden": (), "weight_decay": 0, "backend": backend}
    options |= {"x_transform": "log", "y_transform": "log", "gradients": exact_slopes(law, x)}
    new = np.array([[5.0, 0.1]])
    np.testing.assert_allclose(
        bpfast.train_restarts(x, law(x), 1, **options).predict(new), law(new)
    )


def test_gradients_follow_the_columns_of_a_frame_with_text():
    x = pd.DataFrame({"kind": ["p", "q"] * 3, "a": [0, 0, 1, 1, 2, 2.0], "b": [0, 0, 1, 1, 2, 2.0]})
    y = 2 * x.a - 5 * x.b + (x.kind == "q")  # the values cannot tell a from b
    whole = np.tile([np.nan, 2, -5], (6, 1))
    for given in (
        whole,
        whole[:, 1:],
        pd.DataFrame({"b": whole[:, 2]}),
        pd.Series([-5] * 6, name="b"),
    ):
        fit = bpfast.train_restarts(x, y, 1, method="lm", hidden=(), gradients=given)
        assert fit.predict(x.assign(a=1.0, b=0.0))[0] == pytest.approx(2, abs=1e-4)


def test_cross_validation_holds_out_a_row_with_its_gradients():
    x = design(15, 3)
    options = {"folds": 3, "n_starts": 2, "method": "lm", "hidden": 8}
    plain = bpfast.cross_validate(x, waves(x), **options).rmse
    better = bpfast.cross_validate(x, waves(x), gradients=exact_slopes(waves, x), **options).rmse
    assert 1e-3 < better < plain / 2


def test_going_on_with_gradients():
    x, new = design(20, 3), design(30, 3, 1)
    first = bpfast.train_restarts(x, waves(x), 2, method="lm", hidden=12)
    second = bpfast.train_restarts(
        new, waves(new), init=first.model, gradients=exact_slopes(waves, new)
    )
    assert error(second, waves, 3) < error(first, waves, 3) / 2


def test_the_evidence_with_slopes_has_the_right_gradient():
    random = np.random.default_rng(0)
    slopes = np.where(random.random((8, 3)) < 0.3, np.nan, random.normal(size=(8, 3)))
    rows = Sample(random.normal(size=(8, 3)), random.normal(size=8), np.arange(1, 9) / 4, slopes)
    process = Process(np.array([0.5, 1, 0.7]), np.array([0.3, 0.6, 0.8]), slope_noise=0.1)
    place = process._coordinates()
    ends = [
        [process._at(place + h * unit)._evidence(rows)[0] for h in (-1e-6, 1e-6)]
        for unit in np.eye(len(place))
    ]
    np.testing.assert_allclose(process._evidence(rows)[1], np.diff(ends)[:, 0] / 2e-6, atol=1e-5)


def test_a_layer_of_sines_does_not_swing_between_the_rows_of_a_kink():
    random = np.random.default_rng(0)
    x, new = np.log(design(40, 1)), np.linspace(-3.5, -0.05, 500)[:, None]
    y, truth = (6 * np.maximum(np.exp(each[:, 0]) - 0.5, 0) for each in (x, new))
    rows = Sample(x, y, np.ones(40))
    layer = SineLayer.of(Process(np.array([1.7]), noise=1e-14), rows, 112, random)
    assert abs(layer.outputs(layer.solve(iter([rows]), bool), new) - truth).max() < 0.5


def test_a_looser_tolerance_gives_a_smaller_model():
    x, new, sizes = design(200, 2), design(5000, 2, 9), []
    for rtol in (0.05, 5e-4):
        fit = bpfast.train_restarts(x, rate(x), 20, rtol=rtol)
        assert fit.tolerance.met and len(fit.tolerance.missed) == 0
        assert np.mean(abs(fit.predict(new) / rate(new) - 1) > rtol) < 0.005
        sizes.append(fit.model.n_weights)
    assert sizes[0] < sizes[1] < 150
    assert "tolerance met on all 200 validation rows" in str(fit)
    assert f"one call costs {sizes[1]} multiply-adds" in str(fit)


def test_a_missed_tolerance_says_by_how_much_and_where():
    x, held = design(60, 2), design(20, 2, 1)
    y = pd.DataFrame({"a": x[:, 0] ** 2, "b": x[:, 1]})
    truth = pd.DataFrame({"a": held[:, 0] ** 2, "b": held[:, 1]})
    truth.loc[7, "b"] += 0.1
    truth.loc[3, "a"] += 0.05
    fit = bpfast.train_restarts(x, y, 20, atol=0.01, validation=(held, truth))
    check = fit.tolerance
    assert (check.met, check.row, check.target, [*check.missed]) == (False, 7, "b", [7, 3])
    assert check.worst == pytest.approx(abs(fit.predict(held)[7, 1] - truth.b[7]) / 0.01)
    assert "missed on 2 of 20 validation rows" in str(fit) and "for b at row 7" in str(fit)


def test_noise_is_not_passed_off_as_within_a_tolerance():
    x = design(80, 2)
    y = x[:, 0] + np.random.default_rng(0).normal(0, 0.1, 80)
    fit = bpfast.train_restarts(x, y, 20, atol=0.02)
    assert 0.7 < len(fit.tolerance.missed) / 80 < 0.95  # 84% of such errors are larger
    assert error(fit, lambda x: x[:, 0], 2) < 0.15


def wrong_slopes(model, signs, output=0):
    low, high = model.inputs.low, model.inputs.high
    slopes = model.jacobian(np.random.default_rng(5).uniform(low, high, (100_000, len(low))))
    return sum(int((sign * slopes[:, output, k] < 0).sum()) for k, sign in signs.items())


def test_a_noisy_fit_is_made_monotone():
    def step(x):
        return np.tanh(8 * x[:, 0] * (1 - x[:, 1]) - 2) + np.sin(4 * x[:, 2])

    x, signs = design(120, 3), {0: 1, 1: -1}
    y = step(x) + np.random.default_rng(0).normal(0, 0.1, 120)
    free, held = (bpfast.train_restarts(x, y, 30, monotone=m) for m in (None, signs))
    assert wrong_slopes(held.model, signs) == 0 < wrong_slopes(free.model, signs)
    assert error(held, step, 3) < 1.1 * error(free, step, 3)


def test_a_constraint_that_the_rows_deny_shows_in_the_error():
    x = design(50, 1)
    fit = bpfast.train_restarts(x, np.sin(2 * np.pi * x[:, 0]), 20, monotone={0: -1})
    assert wrong_slopes(fit.model, {0: -1}) == 0
    assert fit.scores["validation"].rmse[0] == pytest.approx(
        fit.scores["training"].rmse[0], rel=0.2
    )
    assert fit.scores["validation"].rmse[0] > 0.1


@pytest.mark.parametrize("hidden", [(), (7,), (9, 5), (6, 5, 4)])
def test_signed_weights_give_signed_slopes(hidden):
    signs = np.array([1, 0, -1, 0])
    shape = Shape((4, *hidden, 1), Activation.tanh, direct=bool(hidden))
    random = np.random.default_rng(0)
    weights = reflected(random.normal(size=shape.weights), weight_bounds(shape, signs))
    layers = [(m[:, :-1], m[:, -1]) for m in shape.matrices(weights)]
    links = shape.direct_links(weights) if hidden else None
    model = bpfast.Model.from_layers(layers, "tanh", direct_links=links)
    slopes = model.jacobian(random.normal(size=(2000, 4)))
    assert (slopes * signs >= 0).all() and abs(slopes).max(axis=0).all()


def test_fractions_are_positive_add_up_and_keep_their_constraints(tmp_path):
    x = design(100, 2)
    y = pd.DataFrame(mixture(x), columns=[*"pqrs"])
    fit = bpfast.train_restarts(x, y, 30, sum_to_one=[*"pqr"], monotone={(0, "p"): 1}, rtol=0.01)
    fit.save(tmp_path / "m.json")
    model, new = bpfast.load(tmp_path / "m.json"), design(2000, 2, 9)
    np.testing.assert_allclose(model.predict(new), mixture(new), rtol=0.01)
    np.testing.assert_allclose(model.jacobian(new), exact_slopes(mixture, new), atol=0.1)
    far = model.predict(60 * new - 30)[:, :3]
    assert far.min() > 0 and abs(far.sum(axis=1) - 1).max() < 1e-15
    assert wrong_slopes(model, {0: 1}) == 0
    low, high = model.predict_interval(new)
    assert (low <= model.predict(new)).all() and high[:, :3].max() <= 1


@pytest.mark.parametrize("method", ["auto", "lm"])
def test_fractions_may_be_zero(method):
    x = np.linspace(-1, 1, 40)
    first = np.clip(2 * x, 0, 1)
    fit = bpfast.train_restarts(x, np.c_[first, 1 - first], 20, method=method, sum_to_one=[0, 1])
    predicted = fit.predict(np.linspace(-3, 3, 200))
    assert predicted.min() > 0 and abs(predicted.sum(axis=1) - 1).max() < 1e-15
    assert abs(fit.predict(x)[:, 0] - first).max() < 0.05


def test_a_fraction_that_rests_on_zero_may_be_monotone():
    x = design(40, 2)
    y = np.column_stack([np.clip(x[:, 0] - 0.5, 0, 1), x[:, 1] / 2])
    y = np.column_stack([y, 1 - y.sum(axis=1)])
    fit = bpfast.train_restarts(x, y, 20, monotone={(0, 0): 1}, sum_to_one=[0, 1, 2])
    assert abs(fit.predict(x) - y).max() < 0.03
    inside = np.random.default_rng(0).uniform(x.min(axis=0), x.max(axis=0), (20_000, 2))
    assert fit.model.jacobian(inside)[:, 0, 0].min() > -1e-30


def test_a_logged_target_is_followed_below_its_smallest_value():
    x = np.linspace(0, 1, 30)
    assert bpfast.train_restarts(x, np.exp(40 * x), 20).predict(-0.03) == pytest.approx(
        np.exp(-1.2), 0.01
    )


def test_a_small_model_is_distilled_where_that_wins():
    x = design(150, 3)
    small, direct = (
        bpfast.train_restarts(x, waves(x), 40, max_weights=120, **more)
        for more in ({}, {"committee": 1})
    )
    assert small.model.n_weights <= 120 and "distilled from" in str(small)
    assert error(small, waves, 3) < error(direct, waves, 3) / 2
    said = small.scores["validation"].rmse[0] / np.std(waves(x))
    assert 0.7 < said / error(small, waves, 3) < 5


def test_threads_do_not_change_a_distilled_model():
    x = design(60, 2)
    y = np.tanh(6 * x[:, 0] - 3) + np.random.default_rng(0).normal(0, 0.2, 60)
    one, two = (bpfast.train_restarts(x, y, 20, monotone={0: 1, 1: 1}, n_jobs=n) for n in (1, 2))
    np.testing.assert_array_equal(one.predict(x), two.predict(x))


def test_the_command_takes_the_requirements(tmp_path, capsys):
    x, table, out = design(60, 2), tmp_path / "t.csv", tmp_path / "m.json"
    pd.DataFrame(np.c_[x, mixture(x)[:, :3]], columns=[*"abpqr"]).to_csv(table, index=False)
    flags = "-t p,q,r --sum-to-one p,q,r --monotone a:p=+1,b:r=-1 --atol 0.01 --starts 20 --folds 0"
    assert main(["fit", str(table), *flags.split(), "--out", str(out)]) == 0
    assert "tolerance met" in capsys.readouterr().out
    assert json.loads(out.read_text())["fractions"] == [0, 1, 2]
    assert wrong_slopes(bpfast.load(out), {1: -1}, 2) == 0


def test_the_command_takes_gradients_and_reports_a_missed_tolerance(tmp_path, capsys):
    x, table, out = design(25, 3), tmp_path / "t.csv", tmp_path / "m.json"
    columns = ["a", "b", "c", "y", "dy/da", "dy/db", "dy/dc"]
    pd.DataFrame(np.c_[x, waves(x), exact_slopes(waves, x)], columns=columns).to_csv(
        table, index=False
    )
    flags = "--gradient a=dy/da,b:y=6 --gradient c=dy/dc --atol y=1e-9 --starts 20 --folds 0 --json"
    assert main(["fit", str(table), *flags.split(), "--max-weights", "200", "--out", str(out)]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["inputs"], result["targets"]) == ([*"abc"], ["y"])
    assert error(bpfast.load(out), waves, 3) < 0.01
    assert not result["tolerance"]["met"] and sorted(result["tolerance"]["missed"]) == [
        *range(2, 27)
    ]
    assert any("tolerance is missed on 25 of 25" in finding for finding in result["findings"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"gradients": np.zeros((12, 2, 4))}, r"must have shape \(12, 2, 2\)"),
        ({"gradients": np.full((12, 2, 2), np.inf)}, "gradients has inf"),
        ({"rtol": -1}, "rtol must be"),
        ({"rtol": 0}, "must be more than zero"),
        ({"atol": [1, 2, 3]}, "3 entries for 2 targets"),
        ({"atol": {"z": 1}}, "names column 'z'"),
        ({"atol": 1, "method": "lm"}, "has no effect under method='lm'"),
        ({"atol": 1, "committee": 2}, "leave committee out"),
        ({"atol": 1, "max_weights": 3}, "is too few"),
        ({"monotone": ["a"]}, r"must give \+1 or -1"),
        ({"monotone": {"a": 2}}, r"must be \+1"),
        ({"monotone": {"kind": 1}}, "is a category"),
        ({"monotone": {("a", "z"): 1}}, "names column 'z'"),
        ({"monotone": {"a": 1}, "sum_to_one": ["p", "q"]}, "all fractions move the same way"),
        ({"sum_to_one": ["p"]}, "at least two"),
        ({"sum_to_one": "pq"}, "must list the targets"),
    ],
)
def test_bad_requirements_are_refused_with_the_cause(options, cause):
    x = pd.DataFrame(design(12, 2), columns=["a", "b"]).assign(kind=["u", "v"] * 6)
    with pytest.raises(bpfast.InputError, match=cause):
        bpfast.train_restarts(x, pd.DataFrame({"p": x.a, "q": 1 - x.a}), 20, **options)


@pytest.mark.parametrize(("factor", "cause"), [(100, "divide percentages"), (0.9, "every part")])
def test_targets_that_are_no_fractions_are_refused(factor, cause):
    x = design(12, 2)
    with pytest.raises(bpfast.InputError, match=cause):
        bpfast.train_restarts(x, factor * mixture(x), sum_to_one=[0, 1, 2])
