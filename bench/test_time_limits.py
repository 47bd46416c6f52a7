"""Where the default call's time goes, and how closely it keeps ``max_time``."""

import time

import numpy as np
import pytest

import bpfast
from bpfast.training.starts import StartGroup


def table(rows, inputs, noise=0.3):
    random = np.random.default_rng(3)
    x = random.normal(size=(rows, inputs))
    return x, np.sin(2 * x[:, 0]) + abs(x[:, 1]) * x[:, 2] + noise * random.normal(size=rows)


@pytest.mark.parametrize("rows", [300, 3000, 30_000])
def test_time_outside_the_kernel(note, monkeypatch, rows):
    inside, advance = [], StartGroup.advance

    def timed(*arguments):
        began = time.perf_counter()
        advance(*arguments)
        inside.append(time.perf_counter() - began)

    monkeypatch.setattr(StartGroup, "advance", timed)
    fit = bpfast.train_restarts(*table(rows, 8), n_jobs=1)
    note(f"{rows} rows: {1 - sum(inside) / fit.seconds:.0%} of {fit.seconds:.1f} s is outside")


@pytest.mark.parametrize("limit", [2, 5])
@pytest.mark.parametrize(
    ("rows", "inputs", "noise"),
    [(500, 8, 0), (3000, 8, 0.3), (5000, 300, 0.3), (100_000, 8, 0), (1_000_000, 20, 0.3)],
)
def test_max_time(note, rows, inputs, noise, limit):
    x, y = table(rows, inputs, noise)
    began = time.perf_counter()
    fit = bpfast.train_restarts(x, y, max_time=limit)
    seconds, error = time.perf_counter() - began, fit.scores["validation"].rmse[0]
    note(f"{rows} x {inputs}, max_time={limit}: {seconds:.2f} s, validation RMSE {error:.3f}")
    assert seconds <= 1.1 * limit
