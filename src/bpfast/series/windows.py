"""What one member of a forecast looks at, and which such views a series gets."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bpfast.series.autoregression import (
    best_order,
    lagged,
    residual_squares,
    surprise,
)
from bpfast.series.plan import MIN_WINDOWS, Plan
from bpfast.series.trend import CHANGES, LEVELS, forms
from bpfast.utils.arrays import Array

MAX_ORDER = 24
MAX_LEADERS = 3
MAX_INPUT_LAG, ROWS_PER_INPUT_LAG = 12, 8
LEADER_EVIDENCE = 3.5  # as a normal deviate


class View(NamedTuple):
    """Past values of one series, or of its changes over ``difference`` steps."""

    series: int
    difference: int
    lags: tuple[int, ...]

    @property
    def reach(self) -> int:
        return self.difference + max(self.lags)

    def inputs(self, values: Array, ends: Array) -> Array:
        """``[window, lag]``. ``values`` is flat, and ``ends`` are the places being predicted."""
        places = ends[:, None] - np.array(self.lags)
        return values[places] - self.base(values, places)

    def base(self, values: Array, places: Array) -> Array | float:
        return values[places - self.difference] if self.difference else 0.0


def lag_table(views: Sequence[View], values: Array, ends: Array) -> Array:
    """``[window, lag]``, view after view. ``values`` is ``[place, series]``."""
    columns = (view.inputs(values[:, view.series], ends) for view in views)
    return np.hstack([np.empty((len(ends), 0)), *columns])


def lag_places(views: Sequence[View]) -> Array:
    """The series and the lag of each column of that table."""
    return np.transpose([(view.series, lag) for view in views for lag in view.lags])


def differenced(values: Array, steps: int) -> Array:
    return values[steps:] - values[:-steps] if steps else values


def own_views(series: int, values: Array, season: int, plan: Plan) -> list[View]:
    """Several lag counts up to the best: their average is steadier than any one choice."""
    differences = forms(values) if plan.trend is None else [CHANGES if plan.trend else LEVELS]
    longest = max(plan.lags or (season,))
    if season > 1 and plan.trend is not False and len(values) >= 2 * season + longest:
        differences.append(season)
    views = []
    for difference in differences:
        if plan.lags:
            views.append(View(series, difference, plan.lags))
            continue
        changes = differenced(values, difference)
        most = max(1, min(len(changes) // 4, MAX_ORDER, len(changes) - MIN_WINDOWS))
        order = max(1, best_order(changes, most))
        for count in sorted({min(2, most), (order + 1) // 2, order}):
            lags = set(range(1, count + 1))
            if difference > 1:
                lags.add(season)
            views.append(View(series, difference, tuple(sorted(lags))))
    return views


def input_views(own: View, channels: Sequence[int], values: Array) -> list[View]:
    """For each known input, its present value and as many past ones as Schwarz's criterion wants
    beside a series' own past and the other inputs."""
    spare = (len(values) - own.reach) // (ROWS_PER_INPUT_LAG * max(len(channels), 1))
    views = [View(channel, own.difference, (0,)) for channel in channels]
    if (most := min(MAX_INPUT_LAG, spare)) == 0:
        return views
    ends = np.arange(max(own.reach, own.difference + most), len(values))
    target = values[ends, own.series] - own.base(values[:, own.series], ends)
    for k, view in enumerate(views):
        longest = view._replace(lags=tuple(range(1, most + 1)))
        squares = residual_squares(target, lag_table([own, *views, longest], values, ends))
        costs = len(ends) * np.log(squares[-most - 1 :]) + np.log(len(ends)) * np.arange(most + 1)
        views[k] = view._replace(lags=tuple(range(1 + int(np.argmin(costs)))))
    return views


def leading_views(own: View, others: list[View], values: Array) -> list[View]:
    """Views of the other series whose past clearly adds to a series' own (Granger's test)."""
    most = min(8, len(values) // 10)
    if most == 0:
        return []
    lags, first = np.arange(1, most + 1), most + 1

    def columns(view: View) -> Array:
        changes = differenced(values[:, view.series], view.difference)
        return lagged(changes, lags, first - view.difference)

    target = differenced(values[:, own.series], own.difference)[first - own.difference :]
    known = columns(own)
    chosen: list[View] = []
    candidates = [view for view in others if view.series != own.series]
    while candidates and len(chosen) < MAX_LEADERS:
        trials = []
        for view in candidates:
            squares = residual_squares(target, np.hstack([known, columns(view)]))[-most - 1 :]
            freedom = len(target) - known.shape[1] - 1
            trials += [
                (surprise(squares[0], squares[k], k, freedom - k), view, k) for k in lags.tolist()
            ]
        evidence, view, _ = max(trials)
        if evidence < LEADER_EVIDENCE:
            break
        squares = residual_squares(target, np.hstack([known, columns(view)]))[-most:]
        count = 1 + int(np.argmin(len(target) * np.log(squares) + 2 * lags))
        chosen.append(view._replace(lags=tuple(range(1, count + 1))))
        known = np.hstack([known, columns(view)[:, :count]])
        candidates.remove(view)
    return chosen
