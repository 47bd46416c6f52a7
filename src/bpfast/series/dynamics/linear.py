"""Linear models: the yardstick, the fallback, and where the nets begin."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bpfast.kernels.activations import Activation
from bpfast.kernels.contract import Shape
from bpfast.series.dynamics.regressors import Regressors
from bpfast.series.dynamics.segments import staggered, steps_in
from bpfast.series.dynamics.trials import MAX_UNASKED_WEIGHTS, Bench, Design, Trial
from bpfast.utils.arrays import Array

EPOCHS = 30
HORIZON = 256  # steps of a run
STAGGERED_VALUES, MAX_TIMES = 6144, 8  # these bound the cost of going over the same steps again
NEAR_ONE = 0.01  # such a pole takes over 100 steps to forget
ON_THE_CIRCLE = 1e-7  # an integrator's pinned pole is as near to 1 as this
RIDGE = 1e-10  # for each step: it only settles what the records leave open


def one_step_fit(regressors: Regressors, segments: Sequence[range]) -> Trial:
    """An ARX model, by least squares."""
    x, y, known = regressors.one_step(segments)
    x = np.column_stack([x, np.ones(len(x))])
    ridge = RIDGE * len(x) * np.eye(x.shape[1])
    weights = [
        np.linalg.solve(x[at].T @ x[at] + ridge, x[at].T @ target[at])
        for target, at in zip(y.T, known.T, strict=True)
    ]
    shape = Shape((regressors.width, regressors.outputs), Activation.linear)
    design = Design(regressors, shape, np.ones(x.shape[1]))
    return stabilised(Trial(design, np.ravel(weights), RIDGE * len(x)))


def free_run_fits(bench: Bench, trials: Sequence[Trial], segments: Sequence[range]) -> list[Trial]:
    """Output-error models. Unlike ARX, they are not biased by noise on the outputs.

    Each run starts from noisy outputs. From few starts, a model can learn to make a trend of that
    very noise, with poles near 1. From many, it learns to forget it."""
    records = trials[0].design.regressors.records
    times = np.clip(STAGGERED_VALUES // (steps_in(segments) * len(records.outputs)), 1, MAX_TIMES)
    segments = staggered(records, segments, HORIZON, int(times))
    small = [trial for trial in trials if len(trial.weights) <= MAX_UNASKED_WEIGHTS]
    trained = {t.design: t for t in bench.train(small, segments, None, EPOCHS, bayesian=False)}
    return [stabilised(trained.get(trial.design, trial)) for trial in trials]


def _on_lags(trial: Trial) -> Array:
    """``[output, place in the lag table]``"""
    return trial.design.shape.matrices(trial.weights)[0][:, :-1] @ trial.design.regressors.basis


def _companion(trial: Trial) -> Array:
    """Its eigenvalues are the poles."""
    regressors = trial.design.regressors
    companion = np.eye(regressors.fed.size, k=-regressors.outputs)
    companion[: regressors.outputs] = _on_lags(trial)[:, regressors.fed.T.ravel()]
    return companion


def likely_integrators(trial: Trial) -> list[int]:
    """The outputs that move most with a pole near 1."""
    poles, modes = np.linalg.eig(_companion(trial))
    slow = modes[: trial.design.regressors.outputs, abs(poles - 1) < NEAR_ONE]
    return sorted(set(abs(slow).argmax(axis=0).tolist()))


def stabilised(trial: Trial) -> Trial:
    """With its poles drawn in until none lies outside the unit circle."""
    if (pole := abs(np.linalg.eigvals(_companion(trial))).max()) <= 1 + ON_THE_CIRCLE:
        return trial
    regressors, on_lags, weights = trial.design.regressors, _on_lags(trial), trial.weights.copy()
    on_lags[:, regressors.fed] /= pole ** np.arange(1, regressors.order + 1)
    trial.design.shape.matrices(weights)[0][:, :-1] = on_lags @ np.linalg.inv(regressors.basis)
    return trial._replace(weights=weights)
