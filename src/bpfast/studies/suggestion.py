"""Which runs to make next."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import erfcx

from bpfast.model.model import Model
from bpfast.studies.doubt import Doubt
from bpfast.studies.expressions import Objective, objective_of
from bpfast.studies.factors import Space
from bpfast.studies.region import Region
from bpfast.studies.responses import predicted
from bpfast.utils.arrays import Array
from bpfast.utils.checks import whole_number
from bpfast.utils.errors import InputError, Option
from bpfast.utils.text import list_names

if TYPE_CHECKING:
    import pandas as pd

MAX_RUNS = 1000
# Closer candidates are drawn around the most promising ones, within these shares of each range.
ZOOMS, CENTRES, AROUND_EACH = (0.1, 0.03, 0.01, 0.003, 0.001), 8, 32
MIN_APART = 0.3  # of the usual distance to the nearest run, between the runs of one batch


def suggest(
    model: Model,
    n: int,
    bounds: Any = None,
    minimize: Any = None,
    maximize: Any = None,
    fix: Any = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Choose the next runs: where the model is least sure, or where an objective may improve most.

    Parameters
    ----------
    model : Model
        One that was trained on all the runs so far.
    n : int
        The number of runs. They are spread out, so that they can be made together.
    bounds, fix : dict, optional
        As in ``optimize``. Give the bounds of the first design to search the whole of it.
    minimize, maximize : str or dict, optional
        As in ``optimize``. The runs are then chosen by their expected improvement.
    seed : int
        Another seed gives other runs that are about as good.

    Returns
    -------
    DataFrame
        A row for each run, the most useful first, and a column for each input.

    Examples
    --------
    >>> import numpy as np
    >>> import bpfast
    >>> x = np.array([0, 0.5, 1, 1.5, 2, 4, 4.5, 5])
    >>> model = bpfast.train_restarts(x, np.sin(x), n_starts=20).model
    >>> round(bpfast.suggest(model, 1)["x"].item())
    3
    """
    space = Space.of_model(model, bounds, fix)
    return space.frame(next_runs(model, space, n, objective_of(model, minimize, maximize), seed)[0])


def next_runs(
    model: Model, space: Space, n: int, objective: Objective | None, seed: int
) -> tuple[Array, list[str]]:
    """Their rows, and notes on them."""
    n, seed = whole_number(Option("n"), n, 1, MAX_RUNS), whole_number(Option("seed"), seed, 0)
    space.require_free()
    if objective:
        space.require_values(objective.sum.inputs, objective.sum.text)
        if not objective.sum.outputs.any():
            raise InputError(f"{objective.sum.text!r} has no output in it, so no run can tell more")
    # Each round of an experiment gets other candidates.
    random = np.random.default_rng([seed, int(model.known_domain.counts.sum())])
    region = Region(model, space, random)
    pool, evened = _Pool(region, objective, random), model.known_domain.evened
    for zoom in ZOOMS:
        centres = np.repeat(evened(pool.chosen(CENTRES)), AROUND_EACH, axis=0)
        steps = np.zeros(centres.shape)
        steps[:, space.numeric] = zoom * random.normal(size=(len(steps), len(space.numeric)))
        pool.add(region.nearest(evened(centres + steps * pool.doubt.spans, back=True)))
    x, tied, notes = pool.chosen(n), region.tied, region.notes
    for factor in space.free:
        if factor.name not in tied:  # rounding would change a mixture's total
            x[:, factor.columns] = factor.rounded(x[:, factor.columns])
    if whole := [factor.name for factor in space.free if factor.whole]:
        notes = [*notes, f"Kept to whole numbers: {list_names(whole)}."]
    return x, notes


class _Candidates(NamedTuple):
    x: Array
    cost: Array  # as predicted
    doubt: Array  # its standard deviation, for each unit of ``room``
    room: Array  # the distance to the nearest earlier run


class _Pool:
    """The candidates for a run. The region's even sample comes first."""

    def __init__(
        self, region: Region, objective: Objective | None, random: np.random.Generator
    ) -> None:
        self.region, self.objective = region, objective
        self.doubt = Doubt(region.model, region.space, region.sample, not objective, random)
        self.candidates = self._appraised(region.sample)

    def add(self, x: Array) -> None:
        if len(x := x[self.region.holds(x)]):
            both = zip(self.candidates, self._appraised(x), strict=True)
            self.candidates = _Candidates(*map(np.concatenate, both))

    def chosen(self, n: int) -> Array:
        """One at a time, each as if the earlier ones had come out as predicted."""
        x, cost, doubt, room = self.candidates
        points = np.nan_to_num(self.region.model.known_domain.evened(x)) * self.doubt.metric
        apart, best, chosen = np.full(len(x), np.inf), self._best_so_far(), list[int]()
        for _ in range(n):
            left = np.minimum(room, apart).clip(1e-9)
            worth = _log_improvement(best - cost, doubt * left) if self.objective else doubt * left
            if n > 1 and cost.min() < best:  # a batch can spare a run for the predicted optimum
                worth = -cost
            spaced = apart > MIN_APART * left[: len(self.region.sample)].mean()
            chosen.append(int(np.where(spaced, worth, -np.inf).argmax()))
            apart = np.minimum(apart, np.linalg.norm(points - points[chosen[-1]], axis=1))
            best = min(best, cost[chosen[-1]])
            if not apart.any():  # every setting has a run, so repeats begin
                apart[:] = np.inf
        return x[chosen]

    def _appraised(self, x: Array) -> _Candidates:
        y, room = predicted(self.region.model, x), self.doubt.room(x)
        weights = self.objective.sum.outputs if self.objective else 1 / self.doubt.deviations(y)
        doubt = np.hypot.reduce(abs(self.doubt.per_room(x, y) * weights), axis=1)
        cost = self.objective.cost(x, y) if self.objective else np.zeros(len(x))
        return _Candidates(x, cost, doubt, room)

    def _best_so_far(self) -> float:
        """The outputs' training ranges tell it, unless that run was lucky or is out of bounds."""
        if not self.objective:
            return 0.0
        (x, cost, doubt, room), outputs = self.candidates, self.region.model.outputs
        ends = (end[None].clip(-1e300, 1e300) for end in (outputs.low, outputs.high))
        seen = np.min(self.objective.sign * np.array(self.objective.sum.ends(x, *ends)))
        return float(np.clip(seen, cost.min(), (cost + doubt * room).min()))


@np.errstate(divide="ignore")
def _log_improvement(gain: Array, doubt: Array) -> Array:
    """The logarithm of the expected improvement (Jones and others, 1998), which still ranks the
    candidates where the improvement itself would round to zero."""
    z = abs(gain / doubt).clip(max=1e6)
    tail = np.log1p(-z * np.sqrt(np.pi / 2) * erfcx(z / np.sqrt(2))) - z**2 / 2
    return np.logaddexp(tail + np.log(doubt / np.sqrt(2 * np.pi)), np.log(gain.clip(0)))
