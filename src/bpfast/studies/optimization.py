"""Which settings to use: the best inputs that meet the requirements."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from bpfast.model.model import Model
from bpfast.studies.expressions import (
    Objective,
    Requirement,
    objective_of,
    requirements_of,
)
from bpfast.studies.factors import Factor, Space
from bpfast.studies.optimum import Optimum
from bpfast.studies.region import Region
from bpfast.studies.responses import Intervals, output_names, predicted
from bpfast.studies.search import TOLERANCE, Scores, Search
from bpfast.utils.arrays import Array
from bpfast.utils.checks import one_of, real_number
from bpfast.utils.display import cell_text
from bpfast.utils.errors import InputError, Option
from bpfast.utils.text import list_names

SHOWN_LEVEL = 0.9  # of the intervals in the result, if the requirements take none
MAX_SHOWN = 60  # characters of an objective
EDGE = 0.99  # the novelty from which the region counts as what stopped the search


def optimize(
    model: Model,
    minimize: Any = None,
    maximize: Any = None,
    require: Any = None,
    fix: Any = None,
    bounds: Any = None,
    confidence: float | None = 0.9,
    kind: str = "curve",
) -> Optimum:
    """Find the best inputs that meet the requirements, among those like the training rows.

    Parameters
    ----------
    model : Model
    minimize, maximize : str or dict, optional
        The name of an input or an output, prices by name, or a sum such as ``"2*a + b"``. Without
        either, the result is the most familiar setting that meets the requirements.
    require : dict, str or list of str, optional
        By a name or a sum, its ``(low, high)``, of which one may be None, or one number to hit.
        It may also be text such as ``"water <= 0.5*cement"``. A class stands for its probability.
    fix : dict, optional
        The values of the inputs that are not to change.
    bounds : dict, optional
        By an input's name, its ``(low, high)`` or its levels, in place of those of training.
    confidence : float or None
        The level of the intervals that have to lie within the requirements. With None, only the
        predictions have to.
    kind : {"curve", "observation"}
        Whether the requirements are for the true mean, or for each single measurement.

    Returns
    -------
    Optimum
        If nothing meets the requirements, it is the nearest setting, and ``feasible`` is False.

    Examples
    --------
    >>> import numpy as np
    >>> import bpfast
    >>> X = np.random.default_rng(0).uniform(0, 2, (100, 2))
    >>> model = bpfast.train_restarts(X, X[:, 0] * X[:, 1], n_starts=4, method="lm").model
    >>> best = bpfast.optimize(model, minimize={"x0": 1, "x1": 1}, require={"y": (1, None)})
    >>> {name: round(value, 1) for name, value in best.inputs.items()}
    {'x0': 1.0, 'x1': 1.0}
    """
    space = Space.of_model(model, bounds, fix)
    objective, requirements = (
        objective_of(model, minimize, maximize),
        requirements_of(model, require),
    )
    if not (objective or requirements):
        raise InputError(
            "give ", Option("minimize"), ", ", Option("maximize"), " or ", Option("require")
        )
    if confidence is not None:
        confidence = real_number(Option("confidence"), confidence, zero=False, below=1)
    kind = one_of(Option("kind"), kind, ("curve", "observation"))
    for own in (objective, *requirements):
        if own:
            space.require_values(own.sum.inputs, own.sum.text)
    intervals = Intervals.of(model, confidence or SHOWN_LEVEL, kind)
    random = np.random.default_rng(0)
    region = Region(model, space, random)
    problem = _Problem(region, objective, requirements, intervals if confidence else None)
    return _result(problem, problem.solved(random), intervals)


class _Problem:
    """The region comes first, then the requirements on inputs alone, then those on outputs."""

    def __init__(
        self,
        region: Region,
        objective: Objective | None,
        requirements: list[Requirement],
        intervals: Intervals | None,
    ) -> None:
        self.region, self.objective, self.model = region, objective, region.model
        self.ranks = [[r for r in requirements if r.sum.outputs.any() == own] for own in (0, 1)]
        self.intervals = intervals if any(map(_takes_interval, requirements)) else None
        self.roomy = True  # whether limits on inputs are met with room to spare
        x = region.sample
        y = predicted(self.model, x)
        self.units = [[_unit(r.sum(x, y)) for r in rank] for rank in self.ranks]
        self.cost_unit = _unit(objective.cost(x, y)) if objective else 1.0

    def solved(self, random: np.random.Generator) -> Array:
        """One row."""
        region = self.region
        search = Search(region.space, self.scores, region.nearest)
        x = search.best(region.sample, random)[None]
        if (self.scores(x).slacks[1] < -TOLERANCE).any():  # as when a limit is also a bound
            self.roomy = False
            x = search.best(region.sample, random)[None]
        return x

    def scores(self, x: Array) -> Scores:
        y = predicted(self.model, x)
        ends = self.intervals(x, y) if self.intervals else (y, y)
        slacks = [self.region.slacks(x)]
        for rank, units in zip(self.ranks, self.units, strict=True):
            own = [self._slacks(r, unit, x, y, ends) for r, unit in zip(rank, units, strict=True)]
            slacks.append(np.hstack([np.empty((len(x), 0)), *own]))
        cost = self.objective.cost(x, y) if self.objective else self.region.novelty(x)
        return Scores(cost / self.cost_unit, slacks)

    def _slacks(
        self, requirement: Requirement, unit: float, x: Array, y: Array, ends: tuple[Array, Array]
    ) -> Array:
        own, is_target = requirement.sum, requirement.is_target
        # No interval fits within one number, so that is hit by the prediction.
        low, high = own.ends(x, *((y, y) if is_target else ends))
        slacks = [s * ((low if s > 0 else high) - limit) for s, limit in _limits(requirement)]
        # A margin makes up for the search's tolerance. Whole numbers may meet a limit exactly.
        adjustable = self.roomy and own.inputs[self.region.space.continuous].any()
        spare = own.outputs.any() or adjustable or requirement.strict
        margin = 2 * TOLERANCE if spare and not is_target else 0
        return np.column_stack(slacks) / unit - margin

    def unmet(self, x: Array) -> list[str]:
        texts = [r.text for rank in self.ranks for r in rank for _ in _limits(r)]
        slacks = np.hstack(self.scores(x).slacks[1:])[0]
        return [*dict.fromkeys(t for t, s in zip(texts, slacks, strict=True) if s < -TOLERANCE)]


def _unit(values: Array) -> float:
    """A typical difference, which the far end of a long tail does not set."""
    low, high = np.quantile(values, [0.1, 0.9])
    sizes = high - low, np.ptp(values), abs(high)
    return float(next((size for size in sizes if size > 1e-9 * abs(high)), 1.0))


def _takes_interval(requirement: Requirement) -> bool:
    return bool(requirement.sum.outputs.any()) and not requirement.is_target


def _limits(requirement: Requirement) -> list[tuple[int, float]]:
    ends = (1, requirement.low), (-1, requirement.high)
    return [(sign, limit) for sign, limit in ends if np.isfinite(limit)]


def _result(problem: _Problem, x: Array, intervals: Intervals | None) -> Optimum:
    model, space, objective = problem.model, problem.region.space, problem.objective
    y, unmet = predicted(model, x), problem.unmet(x)
    ends = intervals(x, y) if intervals else (y * np.nan, y * np.nan)
    centre, low, high = (
        dict(zip(output_names(model), own[0].tolist(), strict=True)) for own in (y, *ends)
    )
    value = float(objective.sum(x, y)[0]) if objective else None
    caption = "Predicted:" if model.classes is None else "Probability of each class:"
    if intervals:
        what = "the true mean" if intervals.kind == "curve" else "a single measurement"
        caption = f"Predicted, with the {100 * intervals.level:g}% interval for {what}:"
    novelty = float(model.known_domain.novelty(x)[0])
    inputs = {factor.name: factor.values(x[:, factor.columns])[0] for factor in space.factors}
    return Optimum(
        inputs,
        centre,
        low,
        high,
        value,
        not unmet,
        unmet,
        novelty,
        list(_notes(problem, x, novelty, intervals)),
        _verdict(problem, value, unmet),
        [(f.name, f.text(inputs[f.name]), _remark(model, f, x[0])) for f in space.factors],
        caption,
    )


def _verdict(problem: _Problem, value: float | None, unmet: list[str]) -> str:
    sure = f" at {100 * problem.intervals.level:g}% confidence" if problem.intervals else ""
    if unmet:
        return (
            f"No setting was found that meets the requirements{sure}. "
            f"This is the nearest, and it fails {'; '.join(unmet)}."
        )
    lines = []
    if objective := problem.objective:
        best = "lowest" if objective.sign > 0 else "highest"
        what = objective.sum.text if len(objective.sum.text) <= MAX_SHOWN else "objective"
        lines.append(f"The {best} {what} that was found is {cell_text(value)}.")
    met = (r.text + sure * _takes_interval(r) for rank in problem.ranks for r in rank)
    if texts := dict.fromkeys(met):
        lines.append(f"This setting meets {'; '.join(texts)}.")
    return "\n".join(lines)


def _remark(model: Model, factor: Factor, x: Array) -> str:
    column = factor.columns[0]
    value, low, high = x[column], model.inputs.low[column], model.inputs.high[column]
    words = ["fixed"] * (factor.count == 1) + ["whole"] * (factor.whole and factor.count > 1)
    if factor.ordered and (value < low or value > high):
        words.append(f"outside the training range, {low:g} to {high:g}")
    elif factor.ordered and factor.count > 2:
        shown, *ends = (factor.text(float(own)) for own in (value, factor.low, factor.high))
        words += [f"at its {'lowest' if shown == ends[0] else 'highest'}"] * (shown in ends)
    return ", ".join(words)


def _notes(
    problem: _Problem, x: Array, novelty: float, intervals: Intervals | None
) -> Iterator[str]:
    model, region = problem.model, problem.region
    if not intervals and problem.ranks[1] and model.classes is None:
        yield "This model has no intervals, so the requirements are held with no margin for error."
    if region.tied:
        yield f"As in the training rows, these are tied together: {list_names(region.tied)}."
    yield from region.notes
    if novelty > 1 + TOLERANCE:
        yield (
            f"This setting is unlike the training rows (novelty {novelty:.3g}), so the prediction "
            "is an extrapolation."
        )
    elif region.novelty(x)[0] > EDGE * region.max_novelty:
        yield "It lies at the edge of what the training rows support. New runs may show better."
