"""The policy: everything that is learnt from one stretch of history, and its steps ahead."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from bpfast.series.inputs import recent, unexplained
from bpfast.series.members import LagModel, train_ensemble
from bpfast.series.plan import Plan
from bpfast.series.recursion import steps_ahead
from bpfast.series.scatter import Scatter
from bpfast.series.season import COMMON, find_season, season_shape
from bpfast.series.series import filled, last_known
from bpfast.series.transform import Transform, choose_transform
from bpfast.series.windows import input_views, leading_views, own_views
from bpfast.utils.arrays import Array

MAX_HISTORY = 3000  # points that are learnt from, unless lags or a season need more
CLEARLY_LESS = np.log(0.7)  # as a ratio of mean squared errors


class Adjustment(NamedTuple):
    """Takes one series to the even, season-free scale on which it is learnt."""

    transform: Transform
    shape: Array  # the season's, by time modulo its length
    input_shapes: Array  # [phase, input]: what the inputs add to that shape must leave them too

    @classmethod
    def learn(cls, values: Array, inputs: Array, first: int, plan: Plan) -> Adjustment:
        """``values`` and ``inputs`` begin at time ``first``."""
        whole = filled(values)
        season = plan.season
        if season is None:
            rest = unexplained(whole, inputs)
            gentle = Transform.of("sqrt" if rest.min() >= 0 else None, rest)
            season = find_season(gentle.forward(rest), plan.suggested_seasons)
        if plan.transform == "auto":
            transform = choose_transform(whole, season, recent(inputs))
        else:
            transform = Transform.of(plan.transform, whole)
        shapes = [season_shape(each, season) for each in (transform.forward(values), *inputs.T)]
        return cls(transform, shapes[0], np.transpose(shapes)[:, 1:]).moved(first)

    def moved(self, steps: int) -> Adjustment:
        shapes = (np.roll(each, steps, axis=0) for each in (self.shape, self.input_shapes))
        return Adjustment(self.transform, *shapes)

    def without_season(self) -> Adjustment:
        return Adjustment(self.transform, np.zeros(1), np.zeros_like(self.input_shapes[:1]))

    def season(self, times: Array) -> Array:
        return self.shape[times % len(self.shape)]

    def apply(self, values: Array, times: Array) -> Array:
        return self.transform.forward(values) - self.season(times)

    def undo(self, adjusted: Array, times: Array) -> Array:
        return self.transform.inverse(adjusted + self.season(times))


@dataclass(frozen=True, eq=False)
class Forecaster:
    adjustments: tuple[Adjustment, ...]
    members: tuple[tuple[LagModel, ...], ...]  # for each series
    inputs: Array = field(default_factory=lambda: np.empty((1, 0)))  # [time, input], future too
    scatters: tuple[Scatter, ...] = ()
    last_tail: Array = field(default_factory=lambda: np.empty(0))  # of the history; see ``tails``
    now: int = 0  # the time that follows that tail
    points: int = 0  # in the history that it learnt from

    @classmethod
    def learn(
        cls, history: Array, inputs: Array, plan: Plan, seconds: float | None = None
    ) -> Forecaster:
        """``history`` is ``[time, series]``, and is all that this forecaster ever learns from,
        with the rows of ``inputs`` beside it."""
        span = max(MAX_HISTORY, 4 * plan.least_points, *(4 * s for s in plan.suggested_seasons))
        first = max(0, len(history) - span)
        first = min(first, *(np.flatnonzero(~np.isnan(column))[-1] for column in history.T))
        adjustments = tuple(
            Adjustment.learn(column, inputs[first : len(history)], first, plan)
            for column in history[first:].T
        )
        # A steady cycle can pass for a season of odd length, which then only blurs it.
        likely = (1, plan.season, *plan.suggested_seasons, *COMMON)
        doubted = np.array([len(each.shape) not in likely for each in adjustments])
        seconds = seconds and seconds / (1 + doubted.any())
        seasonal, errors = cls(adjustments, (), inputs)._trained(history, first, plan, seconds)
        if not doubted.any():
            return seasonal
        without = tuple(
            each.without_season() if doubt else each
            for each, doubt in zip(adjustments, doubted, strict=True)
        )
        plain, plain_errors = cls(without, (), inputs)._trained(history, first, plan, seconds)
        return plain if np.log(plain_errors / errors)[doubted].mean() < CLEARLY_LESS else seasonal

    def _trained(
        self, history: Array, first: int, plan: Plan, seconds: float | None
    ) -> tuple[Forecaster, Array]:
        """With members from the rows since ``first``; and each series' trial error."""
        values, count = self._channels(history)[first:], self.inputs.shape[1]
        views = [
            own_views(series, values[:, series], season, plan)
            for series, season in enumerate(self.seasons)
        ]
        ensembles = []
        for series, own in enumerate(views):
            leaders = leading_views(own[0], [each[0] for each in views], values)
            known = range(len(views) + series * count, len(views) + (series + 1) * count)
            choices = [(view, *leaders, *input_views(view, known, values)) for view in own]
            observed, share = ~np.isnan(history[first:, series]), seconds and seconds / len(views)
            ensembles.append(train_ensemble(choices, values, observed, plan.learners, share))
        members, errors = zip(*ensembles, strict=True)
        return replace(self, members=members)._with_errors_on(history, first), np.array(errors)

    def _with_errors_on(self, history: Array, first: int) -> Forecaster:
        times = np.arange(first + self.reach, len(history))
        blends, scatters = self._blends(history, times), []
        for each, own, actual in zip(self.adjustments, blends.T, history[times].T, strict=True):
            known, adjusted = ~np.isnan(actual), each.apply(actual, times)
            scatters.append(Scatter.of(own[known], adjusted[known], each.season(times[known])))
        return replace(self, scatters=tuple(scatters), points=len(history)).resumed(history)

    def resumed(self, history: Array) -> Forecaster:
        """Standing at the end of this history."""
        tail = self.tails(history, np.array([len(history)]))[0]
        return replace(self, last_tail=tail, now=len(history))

    @property
    def seasons(self) -> list[int]:
        return [len(adjustment.shape) for adjustment in self.adjustments]

    @property
    def reach(self) -> int:
        return max(view.reach for ensemble in self.members for m in ensemble for view in m.views)

    def adjusted(self, history: Array) -> Array:
        times = np.arange(len(history))
        pairs = zip(self.adjustments, history.T, strict=True)
        return np.transpose([filled(each.apply(column, times)) for each, column in pairs])

    def _known(self, times: Array) -> Array:
        """``[..., channel]``: the inputs, once for each series and without its season. They stay
        level after their last row."""
        inputs = self.inputs[np.minimum(times, len(self.inputs) - 1)]
        parts = [inputs - each.input_shapes[times % len(each.shape)] for each in self.adjustments]
        return np.concatenate(parts, axis=-1)

    def _channels(self, history: Array) -> Array:
        return np.hstack([self.adjusted(history), self._known(np.arange(len(history)))])

    def after(self, tails: Array, origins: Array, horizon: int) -> Array:
        """``[origin, step, series]``: the adjusted steps that follow these tails."""
        known = self._known(origins[:, None] + np.arange(-self.reach, horizon))
        return steps_ahead(self.members, tails, known)

    def restored(self, adjusted: Array, times: Array) -> Array:
        """``adjusted`` is ``[..., series]``, and ``times`` has its other axes."""
        parts = [each.undo(adjusted[..., k], times) for k, each in enumerate(self.adjustments)]
        return np.stack(parts, axis=-1)

    def tails(self, history: Array, origins: Array) -> Array:
        """``[origin, time, series]``: the last adjusted values before each origin. A gap is
        filled from the rows before that origin only."""
        times = origins[:, None] + np.arange(-self.reach, 0)
        places = np.minimum(times[..., None], last_known(history, origins)[:, None])
        return self.adjusted(history)[places, np.arange(history.shape[1])]

    def predict(self, history: Array, origins: Array, horizon: int) -> tuple[Array, Array]:
        """The means, and the centres of the intervals. Each is ``[origin, step, series]`` in
        original units, from the rows before its origin."""
        adjusted = self.after(self.tails(history, origins), origins, horizon)
        times = origins[:, None] + np.arange(horizon)
        return self.means(adjusted, times, horizon), self.restored(adjusted, times)

    def one_step(self, history: Array, origins: Array) -> Array:
        """``[origin, series]``: ``predict``'s first means, for any number of origins. Only one that
        follows a gap needs a tail of its own; the others read the series itself."""
        outputs = self.means(self._blends(history, origins), origins, 1)
        if (in_gap := np.isnan(history[origins - 1]).any(axis=1)).any():
            outputs[in_gap] = self.predict(history, origins[in_gap], 1)[0][:, 0]
        return outputs

    def _blends(self, history: Array, origins: Array) -> Array:
        """``[origin, series]``: one step ahead, on the adjusted scale."""
        values = self._channels(history)
        blends = [
            sum(member.weight * member.step(own, values, origins) for member in ensemble)
            for own, ensemble in zip(values.T, self.members, strict=False)
        ]
        return np.array(blends).T

    def means(self, adjusted: Array, times: Array, horizon: int) -> Array:
        """Like ``restored``, with the errors allowed for. The last axis but one counts the steps,
        unless there is only one."""
        means = self.restored(adjusted, times)
        if not any(each.transform.name for each in self.adjustments):
            return means
        spread = self.propagated(np.array([each.size for each in self.scatters]), horizon)
        for k, (each, scatter) in enumerate(zip(self.adjustments, self.scatters, strict=True)):
            if each.transform.name:
                values = scatter.around(adjusted[..., k], each.season(times), spread[..., k])
                means[..., k] = each.transform.inverse(values).mean(axis=0)
        return means

    def propagated(self, sizes: Array, horizon: int) -> Array:
        """``[step, series]``: the spread that errors of these sizes at every step add up to."""
        width = len(sizes)
        tails = np.repeat(self.last_tail[None], 2 * width, axis=0)
        tails[:, -1] += np.vstack([np.diag(sizes), -np.diag(sizes)])
        later = self.after(tails, np.full(len(tails), self.now), horizon - 1)
        paths = np.concatenate([tails[:, -1:], later], axis=1)
        responses = (paths[:width] - paths[width:]) / 2
        # The errors' mean is itself only estimated, which tells most on a short series' drift.
        drift = np.cumsum(responses, axis=1) ** 2 / self.points
        variance = np.cumsum(responses**2, axis=1) + drift
        return np.maximum(np.sqrt(variance.sum(axis=0)), sizes)

    def starting_at(self, time: int, inputs: Array) -> Forecaster:
        """For a series whose first value lies that many steps after the history's first."""
        moved = tuple(each.moved(-time) for each in self.adjustments)
        return replace(self, adjustments=moved, inputs=inputs)

    def describe(self, series: int, names: tuple[str, ...]) -> str:
        (transform, shape, input_shapes), ensemble = self.adjustments[series], self.members[series]
        views = [member.views[0] for member in ensemble]
        forms = dict.fromkeys(
            {0: "levels", 1: "changes"}.get(view.difference, "seasonal changes") for view in views
        )
        counts = sorted({len(view.lags) for view in views})
        parts = [
            f"a blend of {len(ensemble)} models" if len(ensemble) > 1 else "one model",
            f"of {' and '.join(forms)}",
            f"on a {transform.name} scale" if transform.name else "",
            f"from {', '.join(map(str, counts))} lag{'s' * (counts != [1])}",
            *(f"and the past of {names[k]}" for k, *_ in ensemble[0].views[1:] if k < len(names)),
            "and the known inputs" if input_shapes.size else "",
        ]
        season = f"season of {len(shape)}" if len(shape) > 1 else "no season"
        return f"{' '.join(filter(None, parts))}; {season}"
