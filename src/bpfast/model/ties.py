"""Linear relations that the inputs kept in every training row, such as a mixture's total."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bpfast.data.columns import Columns
from bpfast.utils.arrays import Array

MAX_SCATTER = 0.02  # standard deviations: shares that were rounded for a table stay within this
MAX_GAP_SHARE = 0.1  # a column with more gaps would leave too few complete rows
MAX_TIES, MAX_COLUMNS = 16, 512  # they bound the file and the time
MIN_PART = 0.05  # of the largest part in a tie, for an input to be named as tied


@dataclass(frozen=True, eq=False)
class Ties:
    """``low <= weights @ x <= high``, with each sum in standard deviations of its inputs."""

    weights: Array  # [tie, input]
    low: Array
    high: Array

    @classmethod
    def none(cls, inputs: int) -> Ties:
        return cls(np.zeros((0, inputs)), np.zeros(0), np.zeros(0))

    @classmethod
    def among(cls, inputs: Columns, x: Array) -> Ties:
        numbers = np.array([v.columns[0] for v in inputs.variables if not v.levels], int)
        columns = numbers[np.isnan(x[:, numbers]).mean(axis=0) <= MAX_GAP_SHARE]
        columns = columns[~inputs.constant[columns]]
        if not 2 <= len(columns) <= MAX_COLUMNS:
            return cls.none(len(inputs))
        rows = np.unique(x[~np.isnan(x[:, columns]).any(axis=1)][:, columns], axis=0)
        # Any rows lie in a plane by chance, unless they clearly outnumber the columns.
        if len(rows) < 1.25 * len(columns) + 3:
            return cls.none(len(inputs))
        deviations = rows.std(axis=0)
        varied = np.isfinite(deviations) & (deviations > 0)
        rows, columns, deviations = rows[:, varied], columns[varied], deviations[varied]
        scaled = (rows - rows.mean(axis=0)) / deviations
        variances, axes = np.linalg.eigh(scaled.T @ scaled / len(rows))
        found = axes.T[variances < MAX_SCATTER**2][:MAX_TIES] / deviations
        weights, sums = np.zeros((len(found), len(inputs))), rows @ found.T
        weights[:, columns] = found
        return cls(weights, sums.min(axis=0), sums.max(axis=0))

    def take(self, kept: Array) -> Ties:
        return Ties(self.weights[kept], self.low[kept], self.high[kept])

    def kept_by(self, x: Array) -> Ties:
        """Those that further rows do not break. A row with a gap breaks none."""
        sums, slack = x @ self.weights.T, 3 * MAX_SCATTER
        broken: Array = (sums < self.low - slack) | (sums > self.high + slack)
        return self.take(broken.sum(axis=0) == 0)

    def involved(self, inputs: Columns) -> Array:
        """``[tie, input]``: whether the input has a real part in the tie."""
        parts = abs(self.weights) * np.nan_to_num(inputs.high - inputs.low, posinf=0)
        return parts > MIN_PART * parts.max(axis=1, keepdims=True)
