"""Every kernel and layout gives NumPy's weights, and the same seed gives the same bits."""

import numpy as np
import pytest
from reference import RECIPE, Net, all_weights

import bpfast
from bpfast.kernels import planning

# But for one layer, no size here is a multiple of a tile, a register or a block of rows.
NETS = {
    "one unit": (Net((1, 1, 1), "logistic"), 3),
    "odd": (Net((7, 11, 1), "tanh"), 29),
    "deep": (Net((5, 13, 7, 3), "relu"), 53),
    "long": (Net((3, 5, 2), "logistic", "logistic"), 1201),
    "wide": (Net((35, 16, 19, 2), "tanh"), 21),
}
DESCENTS = {
    "full batch": {},
    "momentum and noise": {"momentum": 0.8, "target_noise": 0.05, "weight_decay": 0.01},
    "mini-batch": {"batch_size": 19, "momentum": 0.3, "target_noise": 0.05},
}
METHODS = {
    "on-line": {"method": "gd", "batch_size": 1, "epochs": 2, "momentum": 0.2, "target_noise": 0.1},
    "adam": {"method": "adam", "batch_size": 23, "weight_decay": 0.1, "epochs": 10},
    "rprop": {"method": "rprop", "weight_decay": 0.1, "epochs": 20},
    "lbfgs": {"method": "lbfgs", "weight_decay": 0.1, "epochs": 13},
    "plain lm": {"method": "lm", "weight_decay": 0, "epochs": 4},
    "bayesian lm": {"method": "lm", "epochs": 6, "target_noise": 0.01},
    "early stop": {"method": "rprop", "validation": 0.3, "patience": 2, "epochs": 20},
}
_numpy_fits = {}


def assert_agrees(kernel, name, tolerance, **options):
    net, rows = NETS[name]
    x, y, first = net.problem(rows, starts=19)

    def fit(backend):
        return bpfast.train_restarts(x, y, init=net.model(*first), backend=backend, **options)

    key = (name, str(options))
    if key not in _numpy_fits:
        _numpy_fits[key] = fit("numpy")
    expected, actual = _numpy_fits[key], fit(kernel)
    np.testing.assert_allclose(all_weights(actual), all_weights(expected), rtol=0, atol=tolerance)
    np.testing.assert_allclose(actual.losses, expected.losses, rtol=0, atol=tolerance)
    np.testing.assert_allclose(
        np.concatenate(actual.history), np.concatenate(expected.history), rtol=0, atol=tolerance
    )
    assert list(actual.status) == list(expected.status)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-12), ("float32", 1e-5)])
@pytest.mark.parametrize("descent", DESCENTS)
@pytest.mark.parametrize("name", NETS)
def test_fifty_epochs_of_descent(compiled, layout, name, descent, dtype, tolerance):
    options = {"learning_rate": 0.03 / NETS[name][1], "dtype": dtype, **DESCENTS[descent]}
    assert_agrees(compiled, name, tolerance, method="gd", epochs=50, **options)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", NETS)
def test_other_methods(compiled, layout, name, method):
    assert_agrees(compiled, name, 1e-8, **METHODS[method])


def test_fifty_epochs_of_the_steel_recipe(compiled, steel):
    fits = [
        bpfast.train_restarts(*steel, 20, **{**RECIPE, "epochs": 50}, backend=b)
        for b in (compiled, "numpy")
    ]
    np.testing.assert_allclose(*map(all_weights, fits), rtol=0, atol=1e-12)


@pytest.mark.parametrize("method", [*METHODS, "goal"])
def test_bits_depend_on_neither_threads_nor_slices(backend, layout, wave, method, monkeypatch):
    options = METHODS.get(method, {"method": "gd", "goal": 0.5, "epochs": 60})

    def run(n_jobs):
        fit = bpfast.train_restarts(
            *wave, 21, hidden=5, backend=backend, n_jobs=n_jobs, seed=3, **options
        )
        return all_weights(fit).tobytes(), np.concatenate(fit.history).tobytes(), fit.committee

    expected = run(1)
    assert run(2) == expected
    monkeypatch.setattr(planning, "SLICE_COST", 1)  # repack after every epoch
    assert run(5) == expected


def test_first_weights_depend_on_seed_and_start_alone(wave):
    def first(n_starts, **options):
        return all_weights(bpfast.train_restarts(*wave, n_starts, hidden=4, epochs=0, **options))

    few = first(3, method="gd")
    np.testing.assert_array_equal(first(40, method="lm", max_time=60)[:3], few)
    np.testing.assert_array_equal(first(40, method="lm", max_time=60), first(40, method="adam"))
    assert len(np.unique(few)) == few.size
    assert not np.isin(first(3, method="gd", seed=1), few).any()


def test_a_missing_instruction_set_is_refused(wave, monkeypatch):
    monkeypatch.setenv("BPFAST_ISA", "altivec")
    with pytest.raises(ValueError, match=r"altivec.*baseline"):
        bpfast.train_restarts(*wave, 1, method="gd")
