"""Leaps between stretches of Levenberg-Marquardt, against plain steps and the nets' own outputs."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from bpfast.kernels import load_kernel
from bpfast.kernels.activations import Activation
from bpfast.kernels.contract import ColumnOffsets, Method, Shape, Status
from bpfast.kernels.rows import Rows
from bpfast.training.extrapolation import STRETCH, run_with_leaps
from bpfast.training.recipe import Recipe
from bpfast.training.remote import RemoteScheduler
from bpfast.training.scheduler import Scheduler
from bpfast.training.starts import StartGroup, Trainer

SHAPE, STARTS = Shape((2, 6, 4, 1), Activation.tanh), 12


def table(seed):
    rows = Rows.blank(150, ColumnOffsets.of(2, 1), float)
    rows.x[:] = np.random.default_rng(seed).uniform(-1, 1, (150, 2))
    rows.y[:, 0] = np.exp(rows.x[:, 0]) / (2 + rows.x[:, 1])
    return rows


def starts(backend="cpp", epochs=150, validation=None, method=Method.lm):
    recipe = Recipe(SHAPE, method, epochs, patience=10**9)
    trainer = Trainer(load_kernel(backend), recipe, table(0), validation, STARTS)
    weights = np.random.default_rng(1).uniform(-0.7, 0.7, (STARTS, SHAPE.weights))
    return StartGroup(trainer, np.arange(STARTS), weights)


def trained(group, leaping=True, scheduler=None):
    with scheduler or Scheduler(1) as running:
        run_with_leaps(running, [group], [leaping])
    assert not len(group.running())
    return group


def losses(group, rows):
    values = rows.x.T
    for matrix in SHAPE.matrices(group.kept):
        sums = matrix[..., :-1] @ values + matrix[..., -1:]
        values = np.tanh(sums)
    return np.mean((sums - rows.y.T) ** 2, axis=(1, 2))


def test_leaps_reach_a_lower_loss_in_as_many_steps(backend):
    plain, leaping = (trained(starts(backend), each) for each in (False, True))
    assert np.median(losses(leaping, table(0)) / losses(plain, table(0))) < 0.5
    assert leaping.records["epoch"].max() == 150
    np.testing.assert_allclose(leaping.records["kept_loss"], losses(leaping, table(0)), rtol=1e-6)


def test_threads_and_executors_do_not_change_the_bits():
    alone = trained(starts(epochs=60))
    with ThreadPoolExecutor(2) as pool:
        for scheduler in (Scheduler(3), RemoteScheduler(pool, 2, None, False)):
            other = trained(starts(epochs=60), scheduler=scheduler)
            np.testing.assert_array_equal(other.kept, alone.kept)
            np.testing.assert_array_equal(other.records, alone.records)


class Hurried(Scheduler):
    """Its time is up after a given epoch, whatever the clock says."""

    def __init__(self, last):
        super().__init__(1)
        self.last = last

    def run(self, groups, until=None, *, timed=True):
        if until and until > self.last:
            super().run(groups, self.last)
            self.deadline = 0
        super().run(groups, until, timed=timed)


def test_time_that_runs_out_after_a_leap_loses_nothing():
    epochs = range(5 * STRETCH - 1, 9 * STRETCH)
    best = np.full(STARTS, np.inf)
    for last in epochs:
        group = trained(starts(), scheduler=Hurried(last))
        assert (group.records["status"] == Status.max_time).all()
        found = losses(group, table(0))
        np.testing.assert_allclose(group.records["kept_loss"], found, rtol=1e-6)
        assert (found <= best * (1 + 1e-6)).all()
        best = found if last % STRETCH == STRETCH - 1 else best


def test_the_weights_kept_are_the_best_on_the_validation_rows():
    group = trained(starts(validation=table(2)))
    np.testing.assert_allclose(group.records["kept_validation"], losses(group, table(2)), rtol=1e-6)


@pytest.mark.parametrize("options", [{"method": Method.lbfgs}, {"epochs": 2 * STRETCH}])
def test_other_methods_and_short_runs_take_no_leap(options):
    plain, leaping = (trained(starts(**options), each) for each in (False, True))
    np.testing.assert_array_equal(leaping.kept, plain.kept)
