"""Made-up rows of inputs: like the training rows, or anywhere within their ranges."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from bpfast.model.calibration import domain_of
from bpfast.model.model import Model
from bpfast.utils.arrays import Array

MAX_STEP = 0.3  # of the difference between two rows, by which a third is moved
FILLED = 0.9  # the share of a box that has to be familiar if its rows are to fill it
OVERSHOOT = 0.1  # of a range, at each end: errors and wrong slopes are largest on the faces


class Points:
    """``x`` is a sample of the rows. Steps are taken on the scales of the inputs' transforms."""

    def __init__(self, model: Model, x: Array, random: np.random.Generator) -> None:
        self.model, self.x, self.random, inputs = model, x, random, model.inputs
        self.scales = model.committee[0].encoding.unscaled(len(inputs))
        known = np.isfinite(inputs.low)
        self.ends = np.where(known, [inputs.low, inputs.high], 1)
        self.low, self.high = self.scales.transformed(self.ends)
        self.numeric = known & ~inputs.constant
        self.numeric[[c for v in inputs.variables if v.levels for c in v.columns]] = False
        self.continuous = self.numeric & ((inputs.low < x) & (x < inputs.high)).any(axis=0)

    def typical(self, count: int) -> Array:
        """Such as new rows would be. If the rows fill their box, as a design does, any will do."""
        return self._near(self._shuffled(count) if self._fill_their_box else self._drawn(count))

    def like_rows(self, count: int) -> Array:
        """Typical ones, and some on the faces of any box that the rows fill."""
        extreme = count // 3 * self._fill_their_box
        parts = [self.typical(count - extreme), self.anywhere(extreme, False)]
        return self.random.permutation(np.vstack(parts))

    def anywhere(self, count: int, between_two_values: bool = True) -> Array:
        """Half are even on the transformed scales, and half on the plain ones."""
        x, (low, high) = self._shuffled(count), self.ends
        shares = self.random.uniform(-OVERSHOOT, 1 + OVERSHOOT, x.shape)
        values = self._untransformed(self.low + shares * (self.high - self.low))
        values[::2] = np.clip(low * (1 - shares) + high * shares, low, high)[::2]
        moves = self.numeric if between_two_values else self.continuous
        return np.where(moves & ~np.isnan(x), values, x)

    def around(self, x: Array, radius: float) -> Array:
        """A random step from each, of about this share of the ranges."""
        steps = radius * self.random.normal(size=x.shape) * (self.high - self.low)
        return np.where(self.numeric, self._untransformed(self.scales.transformed(x) + steps), x)

    @cached_property
    def _fill_their_box(self) -> bool:
        domain = domain_of(self.model, self.model.inputs, self.x, 1.0)
        return bool(np.mean(domain.novelty(self._shuffled(500)) <= 1) > FILLED)

    def _near(self, start: Array) -> Array:
        """Half of a row's values move, since new rows often repeat the settings of old ones."""
        count = len(start)
        head, tail = self._drawn(count), self._drawn(count)
        first, second, third = map(self.scales.transformed, (start, head, tail))
        steps = np.nan_to_num(second - third) * self.random.uniform(0, MAX_STEP, (count, 1))
        moves = self.continuous & (self.random.random(start.shape) < max(0.5, 1 / len(self.low)))
        return np.where(moves, self._untransformed(first + steps), start)

    def _drawn(self, count: int) -> Array:
        return self.x[self.random.integers(len(self.x), size=count)]

    def _shuffled(self, count: int) -> Array:
        """Each variable from a row of its own."""
        x = np.empty((count, self.x.shape[1]))
        for variable in self.model.inputs.variables:
            rows = self.random.integers(len(self.x), size=(count, 1))
            x[:, variable.columns] = self.x[rows, variable.columns]
        return x

    def _untransformed(self, values: Array) -> Array:
        return self.scales.untransformed(values.clip(self.low, self.high)).clip(*self.ends)
