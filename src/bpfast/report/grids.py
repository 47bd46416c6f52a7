"""The values through which a curve takes one input, and their places along an axis."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bpfast.data.columns import Columns, Variable
from bpfast.model.model import Model
from bpfast.utils.arrays import Array

POINTS = 25  # evenly spaced ones, with which a curve looks smooth in a small chart
ALL_POINTS = 200  # few inputs share these, since rows can then trace a finer pattern
MIN_LOG_RATIO = 1000  # of the ends of a logarithmic axis; under it, a linear one is easier to read


class Axis(NamedTuple):
    low: float
    high: float
    log: bool = False

    @classmethod
    def over(cls, low: float, high: float, values: Array) -> Axis:
        """Logarithmic if a linear one would crowd half of the values into its first tenth."""
        crowded = len(values) > 0 and np.median(values) < high / 10
        return cls(float(low), float(high), bool(0 < low <= high / MIN_LOG_RATIO and crowded))

    @classmethod
    def of_target(cls, model: Model, output: int, y: Array) -> Axis:
        """Only a transformed target has errors in proportion, which a logarithmic axis suits."""
        known = y[~np.isnan(y[:, output]), output]
        axis = cls.over(model.outputs.low[output], model.outputs.high[output], known)
        return axis if model.target_encoding.transforms[output] else axis._replace(log=False)

    def padded(self, share: float) -> Axis:
        if self.low == self.high:
            margin = abs(self.low) / 10 or 1.0
            return Axis(self.low - margin, self.high + margin)
        low, high = self.at(np.array([-share, 1 + share])).tolist()
        return self._replace(low=low, high=high)

    def at(self, places: Array) -> Array:
        low, high = np.log([self.low, self.high]) if self.log else (self.low, self.high)
        values = low * (1 - places) + high * places
        return np.exp(values) if self.log else values

    def places(self, values: Any) -> Array:
        """0 at the low end, and 1 at the high end."""
        every = np.append([self.low, self.high], values)
        if self.log:
            every = np.log(np.maximum(every, np.finfo(float).tiny))
        return (every[2:] - every[0]) / (every[1] - every[0])


@dataclass(frozen=True, eq=False)
class Grid:
    """A category's values are the numbers of its levels."""

    variable: Variable
    known: Array  # its values in the rows, without the gaps
    span: Axis
    values: Array

    @classmethod
    def of(
        cls, variable: Variable, x: Array, ranges: Columns, most_levels: int | None = None
    ) -> Grid:
        cells = x[:, variable.columns]
        cells = cells[~np.isnan(cells[:, 0])]
        if variable.levels:
            places = variable.places(cells)
            counts = np.bincount(places, minlength=len(variable.levels))
            commonest = np.argsort(-counts, kind="stable")[:most_levels]
            span = Axis(0, len(variable.levels) - 1)
            return cls(variable, places, span, np.sort(commonest))
        # An input that is nothing but gaps has no range.
        ends = [end[variable.columns[0]] for end in (ranges.low, ranges.high)]
        low, high = ends if np.isfinite(ends).all() else (1.0, 1.0)
        span = Axis.over(low, high, cells[:, 0])
        points = max(POINTS, ALL_POINTS // len(ranges.variables))
        # Further points lie where the rows do, so that a skewed input has no corners there.
        values = np.append(span.at(np.linspace(0, 1, points)), _quantiles(cells, 11))
        values = values.clip(low, high)
        values = values.round() if _whole(np.append(cells, [low, high])) else values
        return cls(variable, cells[:, 0], span, np.unique(values))

    @property
    def whole(self) -> bool:
        return _whole(np.append(self.known, self.values))

    @property
    def dotted(self) -> bool:
        """Whether it has no values between those of the grid, or too few to draw a line."""
        return bool(self.variable.levels) or len(self.values) < 2

    @property
    def axis(self) -> Axis:
        if self.variable.levels:
            return Axis(-0.5, len(self.values) - 0.5)
        return self.span if self.span.low < self.span.high else self.span.padded(0)

    @property
    def positions(self) -> Array:
        """Of the values on ``axis``, where the levels that are shown stand side by side."""
        return np.arange(len(self.values)) if self.variable.levels else self.values

    @property
    def marks(self) -> Array:
        """For a rug, which shows where there are rows to support a curve."""
        return np.empty(0) if self.variable.levels else _quantiles(self.known, 41)

    def tables(self, rows: Array, values: Array) -> Array:
        """``[value, row, column]``: the rows, with this input set to each value."""
        tables, levels = np.tile(rows, (len(values), 1, 1)), self.variable.levels
        cells = self.variable.cells(values) if levels else values[:, None]
        tables[:, :, self.variable.columns] = cells[:, None]
        return tables


def _quantiles(values: Array, count: int) -> Array:
    if not values.size:
        return np.empty(0)
    return np.unique(np.quantile(values, np.linspace(0, 1, count), method="nearest"))


def _whole(values: Array) -> bool:
    return bool((values == values.round()).all())
