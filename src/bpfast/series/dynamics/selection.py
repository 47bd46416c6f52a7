"""Makes models of trials, judges them by their free run, and picks the committee."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bpfast.data.columns import Columns
from bpfast.data.encoding import Encoding
from bpfast.model.model import Model
from bpfast.series.dynamics.records import Records
from bpfast.series.dynamics.stepping import Stepper
from bpfast.series.dynamics.trials import Trial
from bpfast.series.windows import View
from bpfast.utils.arrays import Array

MAX_COMMITTEE = 8
# The mean of more nets is steadier than the held-out steps can show, so one more is let in even if
# it raises their mean square by this factor, or by as much as the best may owe to luck.
LENIENCE = 1.1
LUCK = 3.0  # the best of many nets gains about this over the root of the independent errors


def stepper_of(records: Records, trials: Sequence[Trial]) -> Stepper:
    """The mean of their steps, as a model of all the lags that any of them reads."""
    steps: dict[int, set[int]] = {}
    for view in (view for trial in trials for view in trial.design.regressors.lags):
        steps.setdefault(view.series, set()).update(view.lags)
    lags = tuple(View(channel, 0, tuple(sorted(own))) for channel, own in steps.items())
    members = tuple(t.design.regressors.member(t.design.shape, t.weights, lags) for t in trials)
    inputs, outputs, (mean, scale) = records.inputs, records.outputs, records.scaling
    labels, count = [*outputs.labels("y"), *inputs.labels("u")], len(outputs)
    names = [f"{labels[v.series]}[t{-lag or ''}]" for v in lags for lag in v.lags]
    channels = [view.series for view in lags for _ in view.lags]
    low, high = np.append(outputs.low, inputs.low), np.append(outputs.high, inputs.high)
    model = Model(
        members,
        replace(Columns.blank(len(names), tuple(names)), low=low[channels], high=high[channels]),
        replace(Columns.blank(count, tuple(labels[:count])), low=outputs.low, high=outputs.high),
        Encoding.affine(mean[:count], scale[:count]),
    )
    return Stepper(model, lags)


@dataclass(frozen=True, eq=False)
class Judge:
    records: Records
    held: Sequence[range]

    def errors(self, trials: Sequence[Trial]) -> Array:
        """``[held step, output]``, scaled. They are NaN in gaps, and infinite after an overflow."""
        records, at = self.records, np.concatenate(self.held)
        run = stepper_of(records, trials).run_segments(records.values, self.held)
        scale = trials[0].design.regressors.scale[: run.shape[1]]
        with np.errstate(over="ignore"):
            return (np.where(np.isnan(run), np.inf, run) - records.measured[at]) / scale

    def error(self, trials: Sequence[Trial]) -> float:
        with np.errstate(over="ignore"):
            return float(np.nanmean(self.errors(trials) ** 2))

    def luck(self, trials: Sequence[Trial]) -> float:
        """A ratio of mean squares that may be chance. Errors that resemble the one before them
        count as fewer."""
        errors = self.errors(trials)
        changes, squares = np.nansum(np.diff(errors, axis=0) ** 2), np.nansum(errors**2)
        unlike = min(changes / (2 * squares), 1.0)  # one less the correlation
        independent = max(1.0, np.isfinite(errors).sum() * unlike / (2 - unlike))
        return float(1 + LUCK / np.sqrt(independent))

    def committee(self, ranked: Sequence[Trial]) -> list[Trial]:
        """The best, and those of the next best whose steps go well with it."""
        chosen, least = [ranked[0]], self.error(ranked[:1])
        lenience = max(LENIENCE, self.luck(chosen))
        for trial in ranked[1:]:
            if len(chosen) < MAX_COMMITTEE and (
                (error := self.error([*chosen, trial])) < lenience * least
            ):
                chosen, least = [*chosen, trial], min(least, error)
        return chosen
