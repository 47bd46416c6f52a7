"""The room between the training rows: a coarse map of it, and whether they lie in clumps."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bpfast.data.columns import Columns
from bpfast.utils.arrays import Array, divide_up, row_chunks

PROBES, NEAREST = 1024, 3
# A distance is kept only as one of these, so the map does not give the rows away.
GRADES = 20
DISTANCES = 2 ** (np.arange(GRADES) / 2 - 8)
PRIMES = [n for n in range(2, 54) if all(n % k for k in range(2, n))]
MAX_VARIABLES = len(PRIMES)  # among more, every new point is about equally far from the rows
MAX_ROWS = 1000  # more lie closer together than the probes do
MIN_WEIGHT = 0.2  # an input that seems idle may only seem so for want of runs


@dataclass(frozen=True, eq=False)
class Coverage:
    """How far it is to the nearest training row from each of a fixed sequence of probes."""

    low: Array
    high: Array
    weights: Array  # the length of each input's range: 1 for the one with the largest effect
    grades: Array  # for each probe, a place in ``DISTANCES``

    @classmethod
    def of(cls, inputs: Columns, whole: Array, x: Array, effects: Array) -> Coverage | None:
        """``effects`` is how much the predictions change over each input's range."""
        known = np.isfinite(inputs.high - inputs.low).all()
        if not known or len(inputs.variables) > MAX_VARIABLES or len(x) > MAX_ROWS:
            return None
        shares = effects / effects.max() if effects.max() > 0 else np.ones(len(effects))
        weights = MIN_WEIGHT + (1 - MIN_WEIGHT) * shares
        frame = cls(inputs.low, inputs.high, weights, np.empty(0, int))
        squares = _squared_distances(frame._probes(inputs, whole), frame._points(x)).min(axis=1)
        grades = np.searchsorted(DISTANCES[1:] * DISTANCES[:-1], squares)
        return cls(inputs.low, inputs.high, weights, grades)

    def distances(self, inputs: Columns, whole: Array, x: Array) -> Array:
        """About how far each row is from the nearest training row."""
        points, probes = self._points(x), self._probes(inputs, whole)
        inside, found = points.clip(0, self.weights), np.empty(len(x))
        for rows in row_chunks(len(x), PROBES // 4):
            squares = _squared_distances(inside[rows], probes)
            nearest = squares.argpartition(NEAREST, axis=1)[:, :NEAREST]
            pulls = 1 / (np.take_along_axis(squares, nearest, axis=1) + 1e-12)
            found[rows] = np.average(DISTANCES[self.grades[nearest]], axis=1, weights=pulls)
        return np.hypot(found, np.linalg.norm(points - inside, axis=1))

    def _points(self, x: Array) -> Array:
        spans = np.where(self.high > self.low, self.high - self.low, np.inf)
        return np.nan_to_num((x - self.low) / spans, nan=0.5) * self.weights

    def _probes(self, inputs: Columns, whole: Array) -> Array:
        """Richtmyer's sequence, which spreads evenly and needs no random numbers."""
        shares = np.arange(1, PROBES + 1)[:, None] * np.sqrt(PRIMES) % 1
        x = np.zeros((PROBES, len(inputs)))
        for variable, own in zip(inputs.variables, shares.T, strict=False):
            columns = variable.columns
            if variable.levels:
                x[:, columns] = variable.cells(np.floor(own * len(variable.levels)))
            else:
                x[:, columns] = self.low[columns] + own[:, None] * (self.high - self.low)[columns]
        x[:, whole] = x[:, whole].round()
        return self._points(x)


def clumping(points: Array, parts: Array, drawn: Array) -> float:
    """How many times further ``drawn`` points usually are from the nearest of ``points``, which are
    distinct, than those are from the nearest one of another of the ``parts``. It is about 1 if a
    part that is held out is as hard to predict as a new point."""
    some = slice(None, None, divide_up(len(points), len(drawn)))
    squares = np.where(parts[some, None] == parts, np.inf, _squared_distances(points[some], points))
    ratio = np.median(_squared_distances(drawn, points).min(axis=1)) / np.median(
        squares.min(axis=1)
    )
    return float(np.sqrt(np.nan_to_num(ratio, nan=1.0)))


def _squared_distances(a: Array, b: Array) -> Array:
    return np.maximum(np.vecdot(a, a)[:, None] - 2 * a @ b.T + np.vecdot(b, b), 0)
