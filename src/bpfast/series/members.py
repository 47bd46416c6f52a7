"""The models of one series, and how much each counts."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from bpfast.model.model import Model
from bpfast.series.plan import MIN_WINDOWS
from bpfast.series.windows import View, lag_table
from bpfast.training.restarts import train_restarts
from bpfast.utils.arrays import Array

MIN_TRIAL_ROWS = 10
ROWS_PER_POWER, MAX_POWER = 10, 6
CLEARLY_CURVED = 0.55  # the nets' share of the weight
NEGLIGIBLE = 0.05  # of the largest weight


class LagModel(NamedTuple):
    views: tuple[View, ...]  # of its own series, then of those that lead it
    model: Model
    noise: float  # the size of the shocks on its paths; see recursion.py
    weight: float = 1.0

    def step(self, own: Array, shared: Array, ends: Array) -> Array:
        """The values at ``ends`` of the flat ``own``; ``shared`` is ``[place, series]``."""
        outputs = self.model.outputs
        margin = outputs.high - outputs.low  # keeps an unstable member from running away
        change = self.model.predict(_inputs(self.views, own, shared, ends))
        change = change.clip(outputs.low - margin, outputs.high + margin)
        return self.views[0].base(own, ends) + change


class Ensemble(NamedTuple):
    members: tuple[LagModel, ...]
    trial_error: float  # the best member's mean square; NaN if there were too few rows to try on


def _inputs(views: tuple[View, ...], own: Array, shared: Array, ends: Array) -> Array:
    return np.hstack([views[0].inputs(own, ends), lag_table(views[1:], shared, ends)])


def train_ensemble(
    choices: list[tuple[View, ...]],
    values: Array,
    observed: Array,
    learners: Sequence[dict[str, Any]],
    seconds: float | None,
) -> Ensemble:
    """Each learner on each choice of views. Given enough rows, each is first tried on the last
    quarter of them, and counts by how well it did. A short trial only tilts the mean."""
    candidates, own = list(product(choices, learners)), values[:, choices[0][0].series]
    pace: dict[str, Any] = {
        "progress": False,
        "max_time": seconds and seconds / 2 / len(candidates),
    }

    def train(candidate: tuple[tuple[View, ...], dict[str, Any]], until: int) -> LagModel:
        views, learner = candidate
        ends = np.arange(max(view.reach for view in views), until)
        ends = ends[observed[ends]] if observed[ends].sum() >= MIN_WINDOWS else ends
        x, y = _inputs(views, own, values, ends), own[ends] - views[0].base(own, ends)
        model = train_restarts(x, y, **learner | pace).model
        return LagModel(views, model, float(np.std(model.predict(x) - y)))

    usable = len(own) - max(view.reach for views in choices for view in views)
    cut, weights = len(own) - usable // 4, np.ones(len(candidates))
    trial = cut + np.flatnonzero(observed[cut:])
    least = np.nan
    if len(trial) >= MIN_TRIAL_ROWS and len(candidates) > 1:
        misses = [train(each, cut).step(own, values, trial) - own[trial] for each in candidates]
        squares = np.mean(np.square(misses), axis=1) + 1e-24
        least = squares.min()
        weights = (least / squares) ** min(len(trial) / ROWS_PER_POWER, MAX_POWER)
        weights[weights < NEGLIGIBLE] = 0
    members = tuple(
        train(each, len(own))._replace(weight=weight)
        for each, weight in zip(candidates, weights / weights.sum(), strict=True)
        if weight
    )
    # Curvature that the trial did not bear out is mostly noise, and is not worth following.
    curved = sum(
        member.weight for member in members if len(member.model.committee[0].net.shape.sizes) > 2
    )
    if np.isnan(least) or curved < CLEARLY_CURVED:
        members = tuple(member._replace(noise=0.0) for member in members)
    return Ensemble(members, least)
