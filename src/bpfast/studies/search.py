"""Finds the best row of a space, under constraints that come in order of precedence."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from itertools import chain, combinations, islice
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from bpfast.studies.factors import Space
from bpfast.utils.arrays import Array

TOLERANCE = 1e-7  # by which a slack may be negative
STEP = 1e-7  # of a range, for slopes. Intervals and novelty have no derivatives of their own.
MAX_ITERATIONS = 40  # of one descent: on a kinked surface it never settles
STARTS, GENERATIONS, CROSSOVER = 128, 60, 0.9
DESCENTS, MIN_APART = 3, 0.1  # they begin this share of a range apart, in the root mean square
MAX_ROUNDS = 8  # of steps
TRIED_MOVES, MAX_MOVES = 4, 2048  # those that get a descent, and those that are scored


class Scores(NamedTuple):
    """All are in units of about one."""

    cost: Array  # [row]
    slacks: list[Array]  # [row, constraint], for each rank of constraints: negative where broken

    def table(self) -> Array:
        """``[row, rank]``: how far each rank is broken, and then the cost."""
        broken = [np.linalg.norm(np.minimum(s + TOLERANCE, 0), axis=1) for s in self.slacks]
        return np.column_stack([*broken, self.cost])


def _order(table: Array) -> Array:
    return np.lexsort(table.T[::-1])


class Search:
    """The rows are scored in batches, because a lone row costs as much as dozens."""

    def __init__(
        self, space: Space, score: Callable[[Array], Scores], repair: Callable[[Array], Array]
    ) -> None:
        """``repair`` brings any rows into the space."""
        self.space, self.score, self.repair = space, score, repair

    def best(self, candidates: Array, random: np.random.Generator) -> Array:
        """The best candidates are the starts of an evolution, which gets past the small dips of a
        net. Descents from its best rows then settle the digits, with whole numbers free to take any
        value. Last, those are rounded, and they and the levels are changed by steps."""
        space, found = self.space, []
        starts = self._evolved(self._ranked(candidates)[:STARTS], random)
        for x in self._apart(starts, DESCENTS):
            descended = self._descend(x, space.numeric)
            if space.numeric != space.continuous:
                descended = self._descend(space.nearest(descended[None])[0], space.continuous)
            found += [x, descended]
        return self._stepped(self._ranked(np.array(found))[0])

    def _evolved(self, x: Array, random: np.random.Generator) -> Array:
        """Differential evolution (Storn and Price, 1997), drawn towards the best fifth."""
        table = self.score(x).table()
        for _ in range(GENERATIONS):
            leaders = random.choice(_order(table)[: len(x) // 5 + 1], len(x))
            one, other = random.choice(x, (2, len(x)))
            steps = random.uniform(0.4, 0.9, (len(x), 1)) * (x[leaders] - x + one - other)
            trials = self.repair(x + steps * (random.random(x.shape) < CROSSOVER))
            theirs = self.score(trials).table()
            places = _order(np.vstack([table, theirs])).argsort().reshape(2, -1)
            better = (places[1] < places[0])[:, None]
            x, table = np.where(better, trials, x), np.where(better, theirs, table)
        return x[_order(table)]

    def _ranked(self, x: Array) -> Array:
        return x[_order(self.score(x).table())]

    def _apart(self, x: Array, count: int) -> list[Array]:
        varied, chosen = self.space.spans > 0, list[Array]()
        while len(x) and len(chosen) < count:
            chosen.append(x[0])
            steps = (x - x[0])[:, varied] / self.space.spans[varied]
            x = x[np.vecdot(steps, steps) > MIN_APART**2 * varied.sum()]
        return chosen

    def _stepped(self, x: Array) -> Array:
        space = self.space
        for _ in range(MAX_ROUNDS if space.continuous else MAX_ROUNDS**2):
            if not len(moves := self._moves(x)):
                break
            tried = [self._descend(m, space.continuous) for m in self._ranked(moves)[:TRIED_MOVES]]
            both = np.array([x, self._ranked(np.array(tried))[0]])
            old, new = self.score(both).table()
            if tuple(new + np.eye(len(new))[-1] * TOLERANCE) >= tuple(old):
                break
            x = both[1]
        return x

    def _moves(self, x: Array) -> Array:
        """To another level or the next whole number. Two such steps at once can keep to a
        constraint that each would break, if no continuous input can make up for one."""
        steps: list[tuple[list[int], Array]] = []
        for factor in self.space.free:
            own = x[factor.columns]
            if factor.count < np.inf:
                values = factor.table if factor.levels else factor.nearest(own + np.c_[[-1, 1]])
                steps += [(factor.columns, value) for value in values if (value != own).any()]
        pairs = (pair for pair in combinations(steps, 2) if pair[0][0] != pair[1][0])
        moves = list(islice(chain(combinations(steps, 1), pairs), MAX_MOVES))
        rows = np.tile(x, (len(moves), 1))
        for row, move in zip(rows, moves, strict=True):
            for columns, value in move:
                row[columns] = value
        return rows

    def _descend(self, x: Array, columns: list[int]) -> Array:
        """If the constraints cannot all be met, the first broken rank is broken the least."""
        if not columns:
            return x
        descent = _Descent(self, x, columns)
        ranks = len(descent.standing) - 1
        descent.run(ranks)
        if any(descent.standing[:ranks]):
            for rank in reversed(range(ranks)):
                if any(descent.standing[: rank + 1]):
                    descent.run(rank)
            if not any(descent.standing[:ranks]):
                descent.run(ranks)
        return descent.best


class _Descent:
    """Sequential quadratic programming on some columns, which keeps the best row that it meets."""

    def __init__(self, search: Search, x: Array, columns: list[int]) -> None:
        self.score, self.columns, self.best = search.score, columns, x
        self.standing = tuple(self.score(x[None]).table()[0])
        self.low, self.high = search.space.ends[:, columns]
        # Near the low end of a range over decades, the steps have to be small.
        self.unit = np.minimum(
            self.high - self.low, np.where(self.low > 0, 10 * x[columns], np.inf)
        )

    def run(self, rank: int) -> None:
        """Lowers one column of the scores' table, and holds the constraints that come before."""
        start = self.best
        lowest, highest = ((end - start[self.columns]) / self.unit for end in (self.low, self.high))

        def rows_at(steps: Array) -> Array:
            x, own = np.tile(start, (len(steps), 1)), start[self.columns] + steps * self.unit
            own = np.where(steps < lowest + 1e-12, self.low, own)  # a bound is met exactly
            x[:, self.columns] = np.where(steps > highest - 1e-12, self.high, own)
            return x

        def measured(steps: Array) -> Array:
            scores = self._kept(rows_at(steps))
            held = [slacks + TOLERANCE / 2 for slacks in scores.slacks[:rank]]
            return np.column_stack([scores.table()[:, rank], *held])

        @lru_cache(1)
        def values(at: tuple[float, ...]) -> Array:
            return measured(np.array([at]))[0]

        @lru_cache(1)
        def slopes(at: tuple[float, ...]) -> Array:
            steps = np.where(np.array(at) + STEP < highest, STEP, -STEP)
            return np.ascontiguousarray((measured(at + np.diag(steps)) - values(at)).T / steps)

        constraint = {
            "type": "ineq",
            "fun": lambda at: values(tuple(at))[1:],
            "jac": lambda at: slopes(tuple(at))[1:],
        }
        end = minimize(
            lambda at: values(tuple(at))[0],
            np.zeros(len(self.columns)),
            method="SLSQP",
            jac=lambda at: slopes(tuple(at))[0],
            bounds=np.column_stack([lowest, highest]),
            constraints=[constraint],
            options={"maxiter": MAX_ITERATIONS, "ftol": TOLERANCE / 10},
        ).x
        # It tends to end just outside a curved constraint, so the way back to the start is tried.
        self._kept(rows_at((1 - 0.5 ** np.arange(1, 20))[:, None] * np.nan_to_num(end)))

    def _kept(self, x: Array) -> Scores:
        scores = self.score(x)
        table = scores.table()
        first = _order(table)[0]
        if tuple(table[first]) < self.standing:
            self.best, self.standing = x[first], tuple(table[first])
        return scores
