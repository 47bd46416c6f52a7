"""The width of a forecast's band: its growth from the model, its size from the backtest."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bpfast.model.uncertainty import normal_half_width
from bpfast.series.backtest import Backtest, root_mean_square
from bpfast.series.forecaster import Forecaster
from bpfast.utils.arrays import Array

MODEL_TRIALS = 4  # how many independent trials the model's growth counts as


class Calibration(NamedTuple):
    """The backtest's errors on the adjusted scale."""

    trials: Array  # [step, series]
    measured: Array  # likewise: their root mean square, or NaN
    first: Array  # [series]: the size of one step's error

    @classmethod
    def of(cls, forecaster: Forecaster, values: Array, backtest: Backtest) -> Calibration:
        network = backtest.centres
        actual, errors = backtest.actual.reshape(network.shape), np.empty(network.shape)
        for k, (transform, *_) in enumerate(forecaster.adjustments):
            errors[..., k] = transform.forward(network[..., k]) - transform.forward(actual[..., k])
        trials, measured = np.sum(~np.isnan(errors), axis=0), root_mean_square(errors, 0)
        # Without a backtest, a step is taken to be as uncertain as the series' own changes.
        changes = root_mean_square(np.diff(forecaster.adjusted(values), axis=0), 0)
        first = np.maximum(np.where(trials[0] > 0, measured[0], changes), 1e-15)
        return cls(trials, measured, first)

    def half_widths(self, forecaster: Forecaster, horizon: int, level: float) -> Array:
        """``[step, series]``, for a horizon that may differ from the backtest's."""
        beyond = (0, max(0, horizon - len(self.trials))), (0, 0)
        trials, measured = (np.pad(part[:horizon], beyond) for part in (self.trials, self.measured))
        modelled = forecaster.propagated(self.first, horizon)

        # Trials that overlap share their errors, so far steps have few independent ones.
        independent = trials / np.arange(1, horizon + 1)[:, None]
        ratios = np.nan_to_num(measured / modelled) ** 2
        pooled = (np.sum(trials * ratios, axis=0) + 1) / (trials.sum(axis=0) + 1)
        blend = (independent * ratios + MODEL_TRIALS * pooled) / (independent + MODEL_TRIALS)
        deviation = np.maximum.accumulate(modelled * np.sqrt(blend), axis=0)
        return deviation * _student_half_width(level, np.maximum(trials[0], 2))


def _student_half_width(level: float, freedom: Array) -> Array:
    """Fisher's expansion of Student's quantile about the normal one."""
    z = normal_half_width(level)
    return z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
