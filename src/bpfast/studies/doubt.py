"""Where a model is least sure."""

from __future__ import annotations

import numpy as np

from bpfast.model.model import Model
from bpfast.model.uncertainty import normal_half_width
from bpfast.studies.factors import Space
from bpfast.studies.responses import Intervals, predicted
from bpfast.utils.arrays import Array

LEVEL = 0.9  # of the intervals that are turned into a standard deviation
UNKNOWN_DOUBT = 0.1  # of the predictions' standard deviation, for a model without intervals
DIRECTIONS = 4  # along which the predictions' bend is measured
FLAT = 0.3  # of the mean bend: what is doubted even where the model is straight
# Of the predictions' standard deviation. A smaller bend is the net's own, and not the curve's.
MIN_BEND, ROUNDING = 1e-3, 1e-9
TINY = 1e-290  # a positive prediction may underflow


class Doubt:
    """A model's intervals give the size of its doubt, but are much the same all over the region of
    its rows. So the doubt is shared out as an interpolation's error is: it grows with the distance
    to the nearest run, and with how much the curve bends. Both are measured along inputs that are
    ``evened``."""

    def __init__(
        self, model: Model, space: Space, sample: Array, relative: bool, random: np.random.Generator
    ) -> None:
        """``sample`` is spread over the settings that may be run. If ``relative``, an output whose
        logarithm was fitted is judged by that."""
        self.model, domain = model, model.known_domain
        self.intervals = Intervals.of(model, LEVEL, "curve")
        self._logged = model.target_encoding.logged if relative else np.empty(0, int)
        self._ends = domain.evened(space.ends)
        self.spans = np.nan_to_num(self._ends[1] - self._ends[0])
        spans, weights = self.spans, np.ones(len(self.spans))
        if coverage := domain.coverage:
            spans = np.where(coverage.high > coverage.low, coverage.high - coverage.low, spans)
            weights = coverage.weights
        # What turns a step in each column into a distance.
        self.metric = np.divide(weights, spans, out=np.zeros(len(spans)), where=self.spans > 0)
        reach = 0.5 * max(domain.counts.sum(), 1) ** (-1 / len(space.free))  # half a grid's step
        self._grid_room = reach * np.linalg.norm(self.metric * self.spans)
        directions = random.normal(size=(DIRECTIONS, len(space.numeric)))
        self._steps = np.zeros((DIRECTIONS, len(spans)))
        self._steps[:, space.numeric] = directions / np.linalg.norm(directions, axis=1)[:, None]
        self._steps *= reach * self.spans
        y = self._judged(sample)
        ranges = np.where(np.ptp(y, axis=0) > 0, np.ptp(y, axis=0), 1)
        self._deviations = np.maximum((y / ranges).std(axis=0), ROUNDING) * ranges
        self._mean_bend, self._mean_room = self._bend(sample).mean(axis=0), self.room(sample).mean()

    def room(self, x: Array) -> Array:
        """About how far each row is from the nearest run."""
        domain = self.model.known_domain
        if not domain.coverage:
            return np.full(len(x), self._grid_room)
        return domain.coverage.distances(self.model.inputs, domain.evenly_whole, domain.evened(x))

    def deviations(self, y: Array) -> Array:
        """``[row, output]``: the predictions' standard deviation, in the units at ``y``."""
        sizes = np.tile(self._deviations, (len(y), 1))
        sizes[:, self._logged] *= y[:, self._logged].clip(TINY)
        return sizes

    def per_room(self, x: Array, y: Array) -> Array:
        """``[row, output]``: the standard deviation of the predictions ``y``, over the room."""
        model, deviations = self.model, self.deviations(y)
        if self.intervals:
            low, high = self.intervals(x, y)
            size = (high - low) / 2 / normal_half_width(LEVEL)
        elif model.classes is not None:
            size = np.sqrt(abs(y * (1 - y)))
        else:
            size = np.hypot(model.spread(x).reshape(y.shape), UNKNOWN_DOUBT * deviations)
        size = size * (FLAT + self._bend(x) / self._mean_bend) / (FLAT + 1)
        # A wild swing of a poor model must not draw a whole batch to itself.
        size = np.minimum(size, model.outputs.high - model.outputs.low)
        return (size + ROUNDING * deviations) / self._mean_room

    def _bend(self, x: Array) -> Array:
        """``[row, output]``: the mean size of second differences over the distance between runs."""
        (low, high), evened, sizes = self._ends, self.model.known_domain.evened, []
        for step in self._steps:
            middle = evened(x).clip(low + abs(step), high - abs(step))
            before, at, after = (self._judged(evened(middle + k * step, True)) for k in (-1, 0, 1))
            sizes.append(abs(before - 2 * at + after))
        return np.mean(sizes, axis=0) + MIN_BEND * self._deviations

    def _judged(self, x: Array) -> Array:
        y = predicted(self.model, x)
        y[:, self._logged] = np.log(y[:, self._logged].clip(TINY))
        return y
