"""How a model responds to its inputs, measured on typical rows.

This describes the model, and not causes in the process. For a classifier, the one "target" is the
probability that moves from some classes to others.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bpfast.data.arrays import X_TABLE
from bpfast.data.columns import Columns
from bpfast.model.model import Model
from bpfast.model.predictions import outputs_of
from bpfast.report.grids import POINTS, Grid
from bpfast.utils.arrays import Array
from bpfast.utils.errors import InputError

if TYPE_CHECKING:
    from bpfast.training.result import Fit

LEVEL = 0.9  # of every band
MIN_ROWS, MAX_SHUFFLED_ROWS, MAX_AVERAGED_ROWS = 20, 1000, 200
MAX_WORK = 5e9  # multiply-adds for one pass over all inputs, which take about a second
COLUMN_WORK = 50  # copying a cell, and placing it in the domain, cost as much as so many
MAX_OUTSIDE_SHARE = 0.25  # of shuffled rows; for independent inputs it is about 0.01
MAX_PAIRED_INPUTS = 10  # an interaction is no larger than the importance of either input
MIN_INTERACTION = 0.05  # of the predictions' standard deviation; less cannot be seen in a chart


class Response(NamedTuple):
    each: Array  # [value, row, output]
    band: Array | None  # [end, value, output]: the mean of the rows' intervals for the curve
    inside: Array  # [value]: whether most rows are then still like the training rows

    @property
    def mean(self) -> Array:
        return self.each.mean(axis=1)


class Interaction(NamedTuple):
    size: float  # the standard deviation of what two inputs do beyond the sum of their effects
    notable: bool
    inputs: tuple[int, int]
    output: int  # the target, or the class that it moves most


def band_of(model: Model, x: Array, kind: str) -> Array | None:
    """``[end, row, output]``, or None if the model has no intervals of this kind."""
    with suppress(InputError):
        return np.reshape(model.predict_interval(x, LEVEL, kind), (2, len(x), -1))
    return None


@dataclass(frozen=True, eq=False)
class Effects:
    """Inputs are numbered as in ``model.inputs.variables``, so a category counts once."""

    model: Model
    x: Array
    ranges: Columns

    @classmethod
    def of(cls, source: Fit | Model, X: Any = None) -> Effects:
        model = source if isinstance(source, Model) else source.model
        if X is not None:
            x = model.inputs.read(X, X_TABLE)[0]
            return cls(model, x, model.inputs.without_ranges().widened(x))
        if isinstance(source, Model):
            raise InputError("a model holds no rows: pass typical ones as X")
        return cls(model, source.plotted_rows["training"].data.x, model.inputs)

    @property
    def names(self) -> list[str]:
        return [variable.name for variable in self.model.inputs.variables]

    def grid(self, input: int, most_levels: int | None = None) -> Grid:
        return Grid.of(self.model.inputs.variables[input], self.x, self.ranges, most_levels)

    @cached_property
    def importance(self) -> Array:
        """``[input, target]``: the root mean square change when one input is shuffled."""
        inputs = range(len(self.names))
        return np.array([self._size(self._change(self._shuffled(i))) for i in inputs])

    def ranking(self, target: int | None = None) -> list[int]:
        """The inputs by their importance for one target, or else for any."""
        largest = self.importance.max(axis=0)
        shares = self.importance / np.where(largest > 0, largest, 1)
        sizes = shares.max(axis=1) if target is None else shares[:, target]
        return np.argsort(-sizes, kind="stable").tolist()

    def moves_with_others(self, input: int) -> bool:
        """Whether it is part of a mixture, or shuffling it takes many rows outside the data."""
        inputs, rows = self.model.inputs, self._shuffled(input)[:MAX_AVERAGED_ROWS]
        tied = self.model.known_domain.ties.involved(inputs)[:, inputs.variables[input].columns]
        return bool(tied.any() or np.mean(~self._inside(rows)) > MAX_OUTSIDE_SHARE)

    def interactions(self, target: int) -> list[Interaction]:
        """The strongest first, from the mixed difference over four rows: with neither, either and
        both inputs shuffled. Only rows within the data count, since any net bends outside it."""
        spread = self._size(self._before - self._before.mean(axis=0))[target]
        found = []
        for a, b in combinations(self.ranking(target)[:MAX_PAIRED_INPUTS], 2):
            mixed = self._corner(*sorted((a, b))) - self._corner(a) - self._corner(b)
            mixed = mixed[~np.isnan(mixed[:, 0])]
            if len(mixed) >= MIN_ROWS // 2 and self.importance[b, target] > 0:
                size = float(self._size(mixed)[target]) / 2  # four terms double the deviation
                moved = target if self.model.classes is None else abs(mixed).sum(axis=0).argmax()
                found.append(Interaction(size, size > MIN_INTERACTION * spread, (a, b), int(moved)))
        return sorted(found, reverse=True)

    @cached_property
    def averaged_rows(self) -> Array:
        count = self._affordable(len(self.names) * POINTS, MAX_AVERAGED_ROWS)
        return self.x[np.random.default_rng(0).permutation(len(self.x))[:count]]

    def response(self, grid: Grid, rows: Array | None = None) -> Response:
        """Over the ``averaged_rows``; or, without a band, over other ``rows``."""
        tables = grid.tables(self.averaged_rows if rows is None else rows, grid.values)
        x, shape = tables.reshape(-1, tables.shape[2]), tables.shape[:2]
        band = band_of(self.model, x, "curve") if rows is None else None
        return Response(
            outputs_of(self.model, x).reshape(*shape, -1),
            None if band is None else band.reshape(2, *shape, -1).mean(axis=2),
            self._inside(x).reshape(shape).mean(axis=1) >= 0.5,
        )

    def _affordable(self, tables: int, most: int) -> int:
        """The rows that each of so many tables may have."""
        work = self.model.n_weights + COLUMN_WORK * self.x.shape[1]
        return int(np.clip(MAX_WORK // (tables * work), MIN_ROWS, most))

    def _drawn(self, *seed: int) -> Array:
        """The places of random rows. A short table's are taken several times."""
        count, rows = self._affordable(len(self.names), MAX_SHUFFLED_ROWS), len(self.x)
        return np.random.default_rng(seed).permutation(max(count, rows))[:count] % rows

    @cached_property
    def _rows(self) -> Array:
        return self.x[self._drawn(0)]

    @cached_property
    def _before(self) -> Array:
        return outputs_of(self.model, self._rows)

    def _shuffled(self, *inputs: int) -> Array:
        """Each input has its own order, which is the same in every call."""
        rows = self._rows.copy()
        for input in inputs:
            columns = self.model.inputs.variables[input].columns
            rows[:, columns] = self.x[:, columns][self._drawn(1, input)]
        return rows

    def _change(self, rows: Array) -> Array:
        return outputs_of(self.model, rows) - self._before

    def _inside(self, rows: Array) -> Array:
        return self.model.novelty(rows) <= 1

    @cached_property
    def _corners(self) -> dict[tuple[int, ...], Array]:
        return {}

    def _corner(self, *inputs: int) -> Array:
        """The change when these are shuffled; NaN outside the data. Targets share the work."""
        if inputs not in self._corners:
            rows = self._shuffled(*inputs)
            inside = self._inside(rows)[:, None]
            self._corners[inputs] = np.where(inside, self._change(rows), np.nan)
        return self._corners[inputs]

    def _size(self, changes: Array) -> Array:
        """The root mean square for each target."""
        changes = abs(changes)
        if self.model.classes is not None:
            changes = changes.sum(axis=1, keepdims=True) / 2
        return np.hypot.reduce(changes, axis=0) / np.sqrt(len(changes))
