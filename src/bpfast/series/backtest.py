"""Forecasts of the known past, each made from the rows before it, beside simple rules."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bpfast.model.scores import CLEAR_MARGIN
from bpfast.series.forecaster import Forecaster
from bpfast.series.plan import Plan
from bpfast.series.series import Series, filled, last_known
from bpfast.utils.arrays import Array
from bpfast.utils.display import TextTable

MAX_ORIGINS = 120
MAX_REFITS = 5
REFIT_GROWTH = 0.08  # of the series: fewer new rows than this hardly change what is learnt
MAX_SHOWN_STEPS = 24


@dataclass(frozen=True, eq=False, repr=False)
class Backtest:
    """Forecasts of the known past, each made from the rows before it, and their errors.

    For a series that was given as one flat array, the arrays have no axis for series.

    Attributes
    ----------
    origins : array of shape (trials,)
        The number of rows that each trial could see.
    actual : array of shape (trials, steps, series)
        The values that followed. They are NaN in gaps and past the end of the series.
    forecasts : dict
        Arrays of the same shape under "network", "naive", "drift", "mean" and, if there is a
        season, "seasonal naive".

    Examples
    --------
    >>> import bpfast
    >>> result = bpfast.forecast([3.0 * k for k in range(20)], horizon=2)
    >>> sorted(result.backtest.rmse)
    ['drift', 'mean', 'naive', 'network']
    """

    origins: Array
    actual: Array
    forecasts: dict[str, Array]
    names: tuple[str, ...]
    centres: Array  # of the network's intervals, which lie below its means under a transform

    @cached_property
    def rmse(self) -> dict[str, Array]:
        """For each of ``forecasts``, the RMSE by step and series; NaN where no trial reaches."""
        return {name: root_mean_square(f - self.actual, 0) for name, f in self.forecasts.items()}

    @cached_property
    def overall(self) -> dict[str, Array]:
        """For each of ``forecasts``, the RMSE over all trials and steps."""
        return {n: root_mean_square(f - self.actual, (0, 1)) for n, f in self.forecasts.items()}

    @property
    def trials(self) -> Array:
        """How many errors each entry of ``rmse`` is taken over."""
        return np.sum(~np.isnan(self.actual), axis=0)

    def column(self, values: Array, series: int) -> Array:
        """:meta private:"""
        return values if self.actual.ndim == 2 else values[..., series]

    def table(self, series: int = 0) -> TextTable:
        """:meta private:"""
        trials = self.column(self.trials, series)
        columns = [self.column(errors, series) for errors in self.rmse.values()]
        rows: list[list[Any]] = [
            [step + 1, trials[step], *(column[step] for column in columns)]
            for step in shown(np.flatnonzero(trials))
        ]
        if len(rows) > 1:
            totals = (float(self.column(errors, series)) for errors in self.overall.values())
            rows.append(["all", trials.sum(), *totals])
        caption = f"{self.names[series]}: held-out RMSE in the backtest"
        return TextTable(caption, ["steps ahead", "trials", *self.forecasts], rows)

    def conclusion(self, series: int = 0) -> str:
        """:meta private:"""
        errors = {name: float(self.column(e, series)) for name, e in self.overall.items()}
        ours = errors.pop("network")
        if np.isnan(ours):
            return f"{self.names[series]}: too few points for a backtest."
        unbeaten = [name for name, error in errors.items() if not ours < CLEAR_MARGIN * error]
        if not unbeaten:
            return f"{self.names[series]}: the network beat every simple rule in the backtest."
        return (
            f"{self.names[series]}: in the backtest the network was no clear gain over the "
            f"{' or the '.join(unbeaten)} forecast."
        )

    def __repr__(self) -> str:
        return "\n".join(f"{self.table(k)}\n{self.conclusion(k)}" for k in range(len(self.names)))

    def to_frame(self) -> Any:
        """Give the RMSE of each kind of forecast as a table.

        Returns
        -------
        pandas.DataFrame
            It has a row for each series and step.

        Examples
        --------
        >>> import bpfast
        >>> result = bpfast.forecast([3.0 * k for k in range(20)], horizon=2)
        >>> result.backtest.to_frame()["naive"].tolist()
        [3.0, 6.0]
        """
        import pandas as pd

        steps = np.arange(1, self.actual.shape[1] + 1)
        columns = {"trials": self.trials, **self.rmse}
        parts = [
            pd.DataFrame(
                {
                    "series": name,
                    "step": steps,
                    **{c: self.column(v, k) for c, v in columns.items()},
                }
            )
            for k, name in enumerate(self.names)
        ]
        return pd.concat(parts, ignore_index=True)


def thinned(steps: Array, most: int = MAX_ORIGINS) -> Array:
    """Evenly chosen ones."""
    return steps[np.linspace(0, len(steps) - 1, min(len(steps), most)).round().astype(int)]


def shown(steps: Array) -> Array:
    """Those that fit in a table."""
    return thinned(steps, MAX_SHOWN_STEPS)


def root_mean_square(errors: Array, axis: Any) -> Array:
    """Leaves NaN out, and is NaN where nothing else remains."""
    known = ~np.isnan(errors)
    sizes = np.where(known, abs(errors), 0)
    unit = sizes.max(axis=axis, keepdims=True, initial=1e-300)
    with np.errstate(invalid="ignore"):
        mean = np.sum((sizes / unit) ** 2, axis=axis) / known.sum(axis=axis)
    return np.sqrt(mean) * unit.squeeze(axis)


def origin_blocks(values: Array, horizon: int, plan: Plan) -> list[Array]:
    """The origins, in runs that share a forecaster learnt at the first of them. They cover the
    last third of the series, or up to a half if the horizon is long."""
    count = len(values)
    started = int(np.argmax(np.cumsum(~np.isnan(values), axis=0) >= 3, axis=0).max()) + 1
    span = min(max(count // 3, 2 * horizon, 5), count // 2, max(MAX_ORIGINS, 10 * horizon))
    origins = thinned(np.arange(max(count - span, plan.least_points, started), count))
    refits = min(MAX_REFITS, len(origins), math.ceil(span / (REFIT_GROWTH * count)))
    return np.array_split(origins, refits) if refits else []


def run_backtest(
    series: Series,
    horizon: int,
    blocks: list[Array],
    learn: Callable[[Array], Forecaster],
    seasons: list[int],
) -> Backtest:
    values = series.values
    origins = np.concatenate([np.empty(0, int), *blocks])
    reached = min(horizon, len(values) - origins.min(initial=len(values)))
    future = np.pad(values, ((0, horizon), (0, 0)), constant_values=np.nan)
    actual = future[origins[:, None] + np.arange(horizon)]
    network, centres = both = np.full((2, *actual.shape), np.nan)
    for block in blocks:
        forecaster = learn(values[: block[0]])
        both[:, np.isin(origins, block), :reached] = forecaster.predict(values, block, reached)
    forecasts = {"network": network, **_simple_rules(values, origins, horizon, seasons)}
    if series.flat:
        actual, forecasts = actual[..., 0], {name: f[..., 0] for name, f in forecasts.items()}
    return Backtest(origins, actual, forecasts, series.names, centres)


def _simple_rules(
    values: Array, origins: Array, horizon: int, seasons: list[int]
) -> dict[str, Array]:
    naive, seasonal, drift, mean = np.empty((4, len(origins), horizon, values.shape[1]))
    steps, now, known = np.arange(horizon), origins[:, None], last_known(values, origins)
    for k, season in enumerate(seasons):
        whole, last = filled(values[:, k]), known[:, k, None]
        naive[..., k] = whole[last]
        seasonal[..., k] = whole[np.clip(now - season + steps % season, 0, last)]
        drift[..., k] = whole[last] + (steps + 1) * (whole[last] - whole[0]) / (now - 1)
        seen = np.cumsum(~np.isnan(values[:, k]))
        mean[..., k] = np.nancumsum(values[:, k])[now - 1] / seen[now - 1]
    rules = {"naive": naive, "seasonal naive": seasonal, "drift": drift, "mean": mean}
    return {name: f for name, f in rules.items() if name != "seasonal naive" or max(seasons) > 1}
