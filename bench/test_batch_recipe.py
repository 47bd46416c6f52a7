"""The batch recipe on the steel table: 200 starts x 4000 epochs, timing the whole public call."""

import numpy as np
import pytest
from cases import GOAL, STEEL, STEEL_NET, to_unit_range
from peers import jax_training, numpy_loop

import bpfast

RATIOS = [
    ("steel gd: jax", "steel gd: cpp", "at least 3, aim 4"),
    ("steel gd: numpy", "steel gd: cpp", ""),
    ("steel gd: numpy loop", "steel gd: cpp", ""),
    ("steel gd: numba", "steel gd: cpp", "at most 1.3"),
    ("steel gd: cpp", "steel gd: cpp float32", "at least 1.6"),
    ("steel gd: cpp one thread", "steel gd: cpp", "at least 1.7 on two cores"),
]
SCALED = tuple(map(to_unit_range, STEEL))
VARIANTS = {
    "cpp": {},
    "cpp float32": {"dtype": "float32"},
    "cpp one thread": {"n_jobs": 1},
    "numba": {"backend": "numba"},
    "numpy": {"backend": "numpy"},
}


def require_recipe_result(losses):
    assert np.median(np.sqrt(30 * losses)) == pytest.approx(0.24, abs=0.05)


@pytest.mark.parametrize("name", VARIANTS)
def test_bpfast(timed, name):
    options = {**STEEL_NET, "method": "gd", "learning_rate": 0.035, **VARIANTS[name]}
    fit = timed(
        f"steel gd: {name}",
        lambda: bpfast.train_restarts(*STEEL, n_starts=200, epochs=4000, **options),
        rounds=2 if name == "numpy" else 7,
    )
    require_recipe_result(fit.losses)


@pytest.mark.parametrize("over", ["vmap", "lax.map"])
def test_jax(timed, over):
    train = jax_training.trainer(*SCALED, (12,), 200, 4000, 0.035, over=over)
    require_recipe_result(timed("steel gd: jax", train, rounds=7 if over == "vmap" else 2))


def test_numpy_loop(timed):
    losses = timed(
        "steel gd: numpy loop",
        lambda: numpy_loop.train(*SCALED, 12, 200, 4000, 0.035, GOAL),
        rounds=1,
    )
    require_recipe_result(losses)
