"""The part of a space that a model's training rows support."""

from __future__ import annotations

import numpy as np

from bpfast.model.model import Model
from bpfast.studies.factors import Space
from bpfast.studies.search import TOLERANCE, Scores, Search
from bpfast.utils.arrays import Array
from bpfast.utils.errors import Message, Option
from bpfast.utils.limits import require_at_most
from bpfast.utils.text import list_names

SAMPLE_ROWS = 2048
MAX_NOVELTY = 1 - 2 * TOLERANCE
ROOM = 1.1  # times the least novelty, if the bounds and fixed values leave no familiar row
PULLS, PROJECTIONS = 5, 8
MAX_FREE = 500  # inputs: the work of a descent grows with their cube


class Region:
    """Rows that keep the ties of the training rows, and whose combination is not novel.

    The user's word comes first. A value beyond an input's training range is judged as if it were
    at the end of that range. Bounds for all inputs, unless they only narrow the ranges, are the
    region themselves.
    """

    def __init__(self, model: Model, space: Space, random: np.random.Generator) -> None:
        advice = Message("hold some with ", Option("fix"))
        require_at_most("the search has", len(space.free), MAX_FREE, "inputs that vary", advice)
        self.model, self.space, self.notes = model, space, list[str]()
        domain, inputs = model.known_domain, model.inputs
        gaps = np.isnan(space.ends[0])
        self.ties = domain.ties.take(domain.ties.involved(inputs) @ gaps == 0)
        self._middle = np.where(gaps, inputs.low, 0).clip(-1e300)  # stands in for a gap
        x = space.at(random.random((SAMPLE_ROWS, len(space.free))))
        if len(decades := np.intersect1d(domain.decades, space.numeric)):
            low, high = np.nan_to_num(domain.evened(space.ends))
            even = random.uniform(low, high, x.shape)
            x[:, decades] = space.nearest(domain.evened(even, back=True))[:, decades]
        if domain.mixture:
            x[::2] = space.nearest(domain.draw(inputs, domain.counts, len(x[::2]), random))
        self.sample = self._with_ties(x)
        self.max_novelty = MAX_NOVELTY
        if self._is_given():
            self.max_novelty = np.inf
        else:
            self._pull_in(random)

    @property
    def tied(self) -> list[str]:
        """The names of the inputs in the ties that are kept."""
        involved = self.ties.involved(self.model.inputs).sum(axis=0)
        return [factor.name for factor in self.space.factors if involved[factor.columns[0]]]

    def novelty(self, x: Array) -> Array:
        inputs = self.model.inputs
        return self.model.known_domain.combination_novelty(x.clip(inputs.low, inputs.high))

    def slacks(self, x: Array) -> Array:
        """``[row, constraint]``, negative outside."""
        if self.max_novelty == np.inf:
            return self._tie_slacks(x)
        return np.column_stack([self._tie_slacks(x), self.max_novelty - self.novelty(x)])

    def holds(self, x: Array) -> Array:
        return _met(self.slacks(x))

    def nearest(self, x: Array) -> Array:
        """Rows of the space that keep the ties, as far as that is easily done."""
        space = self.space
        x = space.nearest(self._projected(x.clip(*space.ends), space.numeric))
        return self._projected(x, space.continuous)

    def _is_given(self) -> bool:
        space, inputs = self.space, self.model.inputs
        low, high = space.ends[:, space.numeric]
        reaches = (low <= inputs.low[space.numeric]) | (high >= inputs.high[space.numeric])
        return bool(reaches.any()) and all(f.bounded for f in space.free if f.ordered)

    def _with_ties(self, x: Array) -> Array:
        tied = self.nearest(x)
        kept = _met(self._tie_slacks(tied))
        if kept.any():
            return tied[kept]
        self.notes.append(
            f"The training rows tie {list_names(self.tied)} together, as in a mixture, but "
            "the bounds and fixed values do not allow that."
        )
        self.ties = self.ties.take(np.zeros(0, int))
        return x

    def _pull_in(self, random: np.random.Generator) -> None:
        """Moves the sample's novel rows towards its familiar ones, and drops those that remain."""
        x = self.sample
        if not any(self.holds(x)):
            search = Search(
                self.space, lambda x: Scores(self.novelty(x), [self._tie_slacks(x)]), self.nearest
            )
            x = np.vstack([search.best(x, random), x])
            if (least := self.novelty(x[:1])[0]) > MAX_NOVELTY:
                self.max_novelty = ROOM * least
        inside = self.holds(x)
        for _ in range(PULLS):
            if len(outside := np.flatnonzero(~inside)):
                anchors = random.choice(x[inside], len(outside))
                shares = random.uniform(0.2, 0.8, (len(outside), 1))
                x[outside] = self.nearest(anchors + shares * (x[outside] - anchors))
                inside[outside] = self.holds(x[outside])
        self.sample = x[inside]

    def _sums(self, x: Array) -> Array:
        return np.where(np.isnan(x), self._middle, x) @ self.ties.weights.T

    def _tie_slacks(self, x: Array) -> Array:
        sums = self._sums(x)
        return np.hstack([sums - self.ties.low, self.ties.high - sums])

    def _projected(self, x: Array, columns: list[int]) -> Array:
        """By the least change of these columns. One that reaches a bound stays there."""
        if not len(self.ties.low) or not columns:
            return x
        x, (low, high) = x.copy(), self.space.ends[:, columns]
        units = np.tile(high - low, (len(x), 1))
        for _ in range(PROJECTIONS):
            sums = self._sums(x)
            misses = sums.clip(self.ties.low, self.ties.high) - sums
            effects = self.ties.weights[:, columns] * units[:, None]  # [row, tie, column]
            gram = effects @ effects.mT + 1e-12 * np.eye(sums.shape[1])
            steps = (effects.mT @ np.linalg.solve(gram, misses[..., None]))[..., 0]
            moved = x[:, columns] + steps * units
            x[:, columns] = moved.clip(low, high)
            units[x[:, columns] != moved] = 0
        return x


def _met(slacks: Array) -> Array:
    return slacks.min(axis=1, initial=0) >= -TOLERANCE
