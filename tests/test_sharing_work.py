"""Two ways of saving time that must not change the answer: teams, and the span of the rows."""

import threading
import time

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import bpfast
from bpfast.kernels import planning
from bpfast.training import row_span, starts
from bpfast.utils import threads


def table(rows, inputs, outputs=2):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, inputs))
    return x, np.sin(x @ random.normal(size=(inputs, outputs)) / inputs**0.5)


@pytest.fixture
def team_sizes(monkeypatch):
    """Divides even a short table into parts, and notes how many threads each call was given."""
    monkeypatch.setattr("bpfast.training.scheduler.BRIEF_COST", 0)
    monkeypatch.setattr(planning, "PART_COST", 1)
    monkeypatch.setattr(planning, "PART_ROWS", 40)
    sizes, advance = set(), starts.advance_as_team
    monkeypatch.setattr(starts, "advance_as_team", lambda *a: (sizes.add(a[-1]), advance(*a)))
    return sizes


@pytest.mark.parametrize("method", ["gd", "adam", "rprop", "lbfgs", "lm"])
@pytest.mark.parametrize(
    "more", [{}, {"validation": 0.02, "dtype": "float32", "target_noise": 0.1}]
)
def test_a_team_gives_the_bits_of_one_thread(compiled, team_sizes, monkeypatch, method, more):
    x, y = table(1003, 3)
    options = {"method": method, "hidden": 5, "epochs": 6, "backend": compiled, **more}
    options |= {"batch_size": len(x)} if method == "adam" else {}
    alone, *teams = (bpfast.train_restarts(x, y, 1, n_jobs=n, **options) for n in (1, 2, 5))
    assert team_sizes == {1, 2, 5}
    for fit in teams:
        assert (fit.model.parameters == alone.model.parameters).all()
        assert (fit.losses == alone.losses).all()
    monkeypatch.setattr(planning, "PARTS", ())
    whole = bpfast.train_restarts(x, y, 1, **options)
    assert alone.predict(x) == pytest.approx(whole.predict(x), abs=1e-2 if more else 1e-9)


@pytest.mark.parametrize("method", ["gd", "lm"])
def test_a_team_disbands_when_the_time_is_up(compiled, team_sizes, method):
    x, y = table(3000, 3)
    options = {"method": method, "hidden": 30, "epochs": 10**6, "backend": compiled, "n_jobs": 3}
    bpfast.train_restarts(x, y, 1, **{**options, "epochs": 1})  # compiles
    fit = bpfast.train_restarts(x, y, 1, max_time=0.1, **options)
    assert fit.status[0] == "max_time"
    scaled = (fit.predict(x) - y) / fit.model.target_encoding.scale
    assert fit.losses[0] == pytest.approx(np.mean(scaled**2))


def test_a_failing_thread_does_not_leave_its_team_waiting(team_sizes, monkeypatch):
    kernel = bpfast.kernels.load_kernel("cpp")

    def advance(*arguments, real=kernel.advance):
        if arguments[-1].first_part:
            time.sleep(0.05)
            raise MemoryError(threading.current_thread().name)
        real(*arguments)

    monkeypatch.setattr(kernel, "advance", advance)
    monkeypatch.setattr("bpfast.training.restarts.load_kernel", lambda _: kernel)
    with pytest.raises(MemoryError, match="bpfast"):
        bpfast.train_restarts(*table(1003, 3), 1, method="gd", n_jobs=2)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "gd", "momentum": 0.5, "weight_decay": 0.5, "direct_links": True},
        {"method": "gd", "batch_size": 4, "validation": 0.2, "target_noise": 0.1},
        {"method": "lbfgs", "weight_decay": 0.1, "hidden": (4, 3)},
        {"method": "lm"},
        {"method": "lm", "weight_decay": 0.1, "hidden": ()},
    ],
    ids=str,
)
def test_the_span_of_the_rows_takes_the_path_of_the_whole_net(backend, monkeypatch, options):
    (x, new_x), (y, _) = (np.split(part, [15]) for part in table(40, 60))
    x[:, 7], y[3, 0] = 1.5, np.nan
    options = {"hidden": 4, "epochs": 8, "backend": backend, **options}
    fits, made, make = [], [], row_span.RowSpan.__init__
    monkeypatch.setattr(row_span.RowSpan, "__init__", lambda *a: made.append(make(*a)))
    for cost in (np.inf, -np.inf):
        monkeypatch.setattr(row_span, "FIXED_COST", cost)
        fits.append(bpfast.train_restarts(x, y, 3, **options))
    whole, narrow = fits
    assert len(made) == 1
    assert narrow.losses == pytest.approx(whole.losses, rel=1e-6)
    for k in range(3):
        assert narrow.start(k).predict(new_x) == pytest.approx(
            whole.start(k).predict(new_x), abs=1e-7
        )


def test_overlapping_fits_leave_blas_as_they_found_it():
    def counts():
        return [pool["num_threads"] for pool in threads._blas().info()]

    with threadpool_limits(2):
        before, first, second = counts(), threads.one_blas_thread(), threads.one_blas_thread()
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert set(counts()) == {1}
        second.__exit__(None, None, None)
        assert counts() == before
