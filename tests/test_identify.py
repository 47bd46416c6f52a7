"""``identify`` on plants whose equations are known."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import bpfast
from bpfast.series.dynamics.lags import find_delays
from bpfast.series.dynamics.nets import NetSearch
from bpfast.series.dynamics.records import read_records

QUICK = {"lags": 1, "hidden": 4, "activation": "tanh", "n_starts": 4}


def steps(count, seed=0, hold=5):
    return np.repeat(np.random.default_rng(seed).uniform(-1, 1, count), hold)[:count]


def noise(count, size, seed=1):
    return np.random.default_rng(seed).normal(0, size, count)


def resonance(u):
    return lfilter([0, 0.2], [1, -1.6, 0.8], u)


def valve(u):
    return lfilter([0, 0, 0, 0.2], [1, -0.8], np.tanh(3 * u))


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


U, NEW = steps(400), steps(300, seed=5)
Y = valve(U) + noise(400, 0.02)


@pytest.fixture(scope="module")
def system():
    return bpfast.identify(U, Y, **QUICK)


def test_the_default_call_finds_a_delayed_valve():
    system = bpfast.identify(U, Y)
    assert rmse(system.simulate(NEW, valve(NEW)[:5]), valve(NEW)) < 0.02
    assert system.rmse == pytest.approx(0.02, rel=0.4)
    assert system.linear_rmse > 3 * system.rmse


def test_noise_on_the_outputs_does_not_bias_a_linear_plant():
    system = bpfast.identify(U, resonance(U) + noise(400, 0.2), **QUICK | {"lags": 2, "delay": 1})
    assert "linear model, so that is returned" in system.summary()
    assert system.model.jacobian(np.zeros(5))[0, :2] == pytest.approx([1.6, -0.8], abs=0.03)


def test_an_exact_plant_is_recovered_with_its_order():
    system = bpfast.identify(1e6 + U, 1e-9 * resonance(U))
    assert system.lags[:3] == [(0, 1), (0, 2), (1, 1)]
    found = system.simulate(1e6 + np.append([0] * 5, NEW), [0.0])[5:]
    np.testing.assert_allclose(1e9 * found, resonance(NEW), atol=1e-5)


def test_an_integrator_is_followed_beyond_its_range():
    def plant(u):
        return lfilter([0, 0.1], [1, -1], np.tanh(2 * u))

    system, pushed = bpfast.identify(U, plant(U), **QUICK), np.clip(NEW + 0.5, -0.9, 0.9)
    assert plant(pushed)[-1] > 3 * np.ptp(plant(U))
    assert rmse(system.simulate(pushed), plant(pushed)) < 0.05 * plant(pushed)[-1]


@pytest.mark.parametrize("options", [QUICK, {"hidden": ()}])
def test_a_noisy_integrator_does_not_depend_on_its_level(options):
    def plant(u):
        return np.column_stack([lfilter([0, 0.1], [1, -1], u), resonance(u)])

    system = bpfast.identify(U, plant(U) + noise((400, 2), 0.1), **options | {"lags": 2})
    assert [note.split()[0] for note in system.notes if "integrator" in note] == ["y0"]
    far = plant(NEW) + np.array([1000, 0])
    assert rmse(system.simulate(NEW, far[:5]), far) < 0.15


def test_a_linear_model_makes_no_trend_of_the_noise_that_it_starts_from():
    """Trained from one start, this model gets a second pole near 1, and is off by thousands."""

    def cart(seed):
        random = np.random.default_rng(seed)
        u = np.repeat(random.uniform(-1, 1, 1000), random.integers(3, 20, 1000))[:1000]
        force = np.sign(u) * np.maximum(abs(u) - 0.3, 0)
        place = lfilter([0, 0.2], [1, -1.8, 0.8], force[np.maximum(np.arange(1000) - 6, 0)])
        return u, place + 0.02 * place.std() * random.normal(size=1000)

    system, (u, y) = bpfast.identify(*cart(1), hidden=(), lags=14, delay=7), cart(2)
    assert rmse(system.simulate(u, y[:50]), y) < np.ptp(y)


def test_times_among_the_inputs_are_remarked_on():
    u = pd.DataFrame({"time": np.cumsum(1 + U**2), "pump": U})
    assert bpfast.identify(u, Y, hidden=()).notes[0].startswith("time rises at every step")


def test_delays_are_found_for_each_input_and_output():
    a, b = steps(1500, 1, hold=2), steps(1500, 2, hold=2)
    y = [np.roll(a, 20) ** 2 + np.roll(b, 2), np.roll(b, 9)]
    y = lfilter([0.3], [1, -0.7], y).T + noise((1500, 2), 0.02)
    assert find_delays(read_records(np.transpose([a, b]), y)) == {2: {20}, 3: {2, 9}}


def test_the_simulation_is_the_step_model_fed_back(system):
    path = np.column_stack([np.append(Y[:10], np.zeros(90)), U[:100]])
    for t in range(10, 100):
        path[t, :1] = system.model.predict([path[t - lag, channel] for channel, lag in system.lags])
    np.testing.assert_allclose(system.simulate(U[:100], Y[:10]), path[:, 0], atol=1e-13)
    assert (system.simulate(U[:100], Y[:10])[:10] == Y[:10]).all()
    with_gap = system.simulate(U[:100], np.append(Y[:10], np.nan))
    np.testing.assert_array_equal(with_gap, system.simulate(U[:100], Y[:10]))


def test_it_starts_at_rest(system):
    level = system.simulate(np.full(50, U.mean()))
    np.testing.assert_allclose(level, np.tanh(3 * U.mean()), atol=0.05)
    assert np.ptp(level) < 1e-9
    assert system.step_responses(60)[0, :, -1, 0] == pytest.approx([-1, 1], abs=0.05)


def test_the_band_holds_about_its_level(system):
    measured = valve(NEW) + noise(300, 0.02, seed=7)
    low, high = system.simulate_interval(NEW, measured[:5], level=0.8)
    assert 0.7 < np.mean((low < measured) & (measured < high)) < 0.92


def test_the_error_is_that_of_a_free_run_on_steps_that_were_not_trained_on(system):
    run = system.held_out
    assert (run.step[-1], len(run.step), run.restarted.sum()) == (399, 100, 1)
    np.testing.assert_array_equal(run.measured[:, 0], Y[run.step])
    assert system.rmse == pytest.approx(rmse(run.simulated, run.measured))
    spoilt = Y + 0.3 * (np.arange(400) > 320)  # which a step ahead would notice only once
    assert bpfast.identify(U, spoilt, **QUICK).rmse > 0.1


def test_a_net_that_runs_away_on_steps_is_not_returned(monkeypatch):
    search = NetSearch.run

    def explosive(self, linear):
        """The best nets, but with a pole outside the unit circle."""
        trials = search(self, linear)
        for trial in trials:
            trial.design.shape.direct_links(trial.weights)[0, 0] = 1.5
        return trials

    monkeypatch.setattr(NetSearch, "run", explosive)
    system = bpfast.identify(U, Y, **QUICK)
    assert "ran away" in system.notes[0]
    assert abs(system.step_responses(3000)).max() < 2


def test_an_unstable_fit_is_not_returned_either():
    system = bpfast.identify(U[:200], lfilter([0, 1], [1, -1.02], U[:200]), hidden=())
    first, last = abs(system.step_responses(2000)[0, 1, [999, 1999], 0])
    assert last < 4.1 * first


def test_records_of_different_lengths_with_gaps_and_a_constant_input():
    def plant(u):
        return pd.DataFrame({"flow": valve(u.valve), "level": 50 * resonance(u.pump)})

    def inputs(count, seed):
        columns = {"valve": steps(count, seed), "mode": 3.0, "pump": steps(count, seed + 50)}
        return pd.DataFrame(columns, pd.timedelta_range(0, periods=count, freq="500ms"))

    u = [inputs(count, count) for count in (150, 9, 260, 75)]
    y = [plant(own).set_axis(own.index) for own in u]
    y[0].iloc[40:60, 0] = y[2].iloc[::7, 1] = np.nan
    system = bpfast.identify(u, y, **QUICK | {"lags": 2})
    new = inputs(200, 1)
    found = system.simulate(new[["pump", "valve", "mode"]].assign(mode=9))
    assert rmse((found - plant(new)).to_numpy()[50:] / [1, 50], 0) < 0.05
    assert system.interval == 0.5
    assert "mode is constant" in system.summary()
    with pytest.raises(bpfast.InputError, match=r"time step of 1, but the system has 0\.5"):
        system.simulate(new[::2])


def timed(values, times):
    return pd.Series(values, pd.Index(times, name="t"))


@pytest.mark.parametrize(
    ("u", "y", "options", "cause"),
    [
        (U[:5], Y[:5], {}, "too few steps: u has 5"),
        (U[:20], Y[:20], {}, "too few steps: y has 20 values"),
        (U[:40], Y[:40], {"delay": 30}, "too few steps: lags and delay reach"),
        (U, Y[:-1], {}, "u has 400 steps, but y has 399"),
        ([U, U], [Y], {}, "u holds 2 records, but y holds 1"),
        ([U, np.c_[U, U]], [Y, Y], {}, r"u\[1\] has shape \(400, 2\)"),
        (np.ones(400), Y, {}, "every input is constant"),
        (np.where(np.arange(400) == 7, np.nan, U), Y, {}, "u has a gap at row 7"),
        (np.c_[U, U].T, Y, {}, "time goes down the rows"),
        (timed(U, np.arange(400) ** 1.5), Y, {}, "times of u are not evenly spaced"),
        (U, timed(Y, np.delete(np.arange(401), 9)), {}, "skip a step from 8 to 10"),
        (timed(U, np.arange(400)[::-1]), Y, {}, "do not ascend"),
        (timed(U, np.arange(400)), timed(Y, np.arange(400) + 1), {}, "different times"),
        (U, Y, {"delay": [1, 2]}, "delay has 2 numbers, but u has 1"),
        (U, Y, {"lags": 0}, "lags must be a whole number"),
        (U, Y, {"hidden": 10_000}, "hidden gives a net of"),
    ],
)
def test_bad_input_is_named(u, y, options, cause):
    with pytest.raises(bpfast.InputError, match=cause):
        bpfast.identify(u, y, **options)


def test_the_same_bits_on_any_threads_and_the_same_fit_on_any_backend(system):
    again = bpfast.identify(U, Y, **QUICK, n_jobs=3)
    np.testing.assert_array_equal(again.simulate(NEW), system.simulate(NEW))
    other = bpfast.identify(U, Y, **QUICK, backend="numba")
    assert rmse(other.simulate(NEW), system.simulate(NEW)) < 0.02


def test_without_time_the_linear_model_is_returned():
    system = bpfast.identify(U, Y, max_time=1e-6)
    assert system.rmse == system.linear_rmse < 0.3
    assert "The time limit cut the search short." in system.notes


def test_the_file_restores_the_system(system, tmp_path):
    system.save(tmp_path / "plant.json")
    for copy in bpfast.load(tmp_path / "plant.json"), pickle.loads(pickle.dumps(system)):
        assert copy.summary() == system.summary()
        np.testing.assert_array_equal(copy.simulate_interval(NEW), system.simulate_interval(NEW))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "newer format version 2"),
        ({"rest": [0]}, "rest must be a list of 2 numbers"),
        ({"lags": [{"series": 0, "difference": 0, "lags": [0]}]}, r"lags\[0\].lags\[0\] must"),
        ({"lags": [{"series": 0, "difference": 0, "lags": [1]}]}, "model must take the 1 lags"),
    ],
)
def test_a_damaged_file_is_refused(system, tmp_path, change, cause):
    system.save(path := tmp_path / "plant.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | change, sort_keys=True))
    with pytest.raises(bpfast.InputError, match=cause):
        bpfast.load(path)


def test_an_overflow_names_its_step(system):
    member = bpfast.Model.from_layers([([[1e100] + [0] * (len(system.lags) - 1)], [0])])
    model = replace(member, outputs=system.model.outputs)
    with pytest.raises(bpfast.InputError, match="overflows at row 4"):
        replace(system, stepper=system.stepper._replace(model=model)).simulate(U, [1.0])


def test_too_many_channels_for_a_net_give_the_linear_model():
    u = np.random.default_rng(0).uniform(-1, 1, (200, 20))
    system = bpfast.identify(u, lfilter([0, 0.3], [1, -0.7], u, axis=0) + noise(u.shape, 0.001))
    assert "number of channels allowed no net" in system.notes[0]
    assert system.rmse.max() < 0.01
