"""The scale on which a series' swings are even, and on which a positive one stays positive."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bpfast.series.autoregression import information, lagged, residual_squares
from bpfast.utils.arrays import Array

TRANSFORMS = ("log", "sqrt", "asinh")
KNEE = 0.25  # of the smallest value
# The root is the safe middle: a wrong logarithm turns a trend into runaway growth. The others must
# beat it by this much in Akaike's criterion, and by as much again for each hundred points.
HANDICAP = {"sqrt": 0.0, None: 3.0, "log": 16.0}


@dataclass(frozen=True)
class Transform:
    name: str | None
    unit: float  # brings values near one, so that squares of huge and tiny ones stay finite
    knee: float  # of a positive series; below it the scale is logarithmic, so zero is never reached
    floor: float

    @classmethod
    def of(cls, name: str | None, values: Array) -> Transform:
        unit, least = 1.0 if name == "asinh" else float(abs(values).max()) or 1.0, values.min()
        return cls(name, unit, KNEE * max(least, 0) / unit, 0.0 if least >= 0 else -np.inf)

    def forward(self, values: Array) -> Array:
        values = np.maximum(values, self.floor) / self.unit
        if self.knee:
            below = np.log(np.clip(values / self.knee, 1e-3, 1))
            return self._curve(np.maximum(values, self.knee)) + self._knee_slope * below
        return self._curve(values)

    def inverse(self, values: Array) -> Array:
        if not self.knee:
            return np.maximum(self._uncurve(values), self.floor) * self.unit
        bend = self._curve(self.knee)
        below = np.exp(np.clip((values - bend) / self._knee_slope, -200, 0))
        return self._uncurve(np.maximum(values, bend)) * below * self.unit

    @property
    def _knee_slope(self) -> float:
        return float(self.slope(np.array(self.knee * self.unit))) * self.knee

    def slope(self, values: Array) -> Array:
        values = values / self.unit
        if self.name == "asinh":
            return 1 / np.hypot(1, values)
        power = {None: 1, "sqrt": 0.5, "log": 0}[self.name]
        return (power or 1) * values ** (power - 1)

    def _curve(self, values: Array | float) -> Array:
        curves = {None: np.positive, "sqrt": np.sqrt, "log": np.log, "asinh": np.arcsinh}
        return curves[self.name](values)

    def _uncurve(self, values: Array) -> Array:
        if self.name in ("log", "asinh"):
            return (np.exp if self.name == "log" else np.sinh)(np.clip(values, -200, 200))
        return np.maximum(values, 0) ** 2 if self.name == "sqrt" else values


def choose_transform(values: Array, season: int, others: Array) -> Transform:
    """Box and Cox's rule: the scale on which an autoregression makes the values likeliest.
    ``others`` are further columns for that regression."""
    if values.min() < 0 or np.ptp(values) == 0:
        return Transform.of(None, values)
    first = min(3, len(values) // 5)
    rows = len(values) - first
    # The root is infinitely steep at zero, so a zero counts as a value that was rounded to it.
    lifted = np.maximum(values[first:], values[values > 0].min() / 4)

    def cost(transform: Transform) -> float:
        z = transform.forward(values)
        past = lagged(z, np.arange(1, first + 1), first)
        columns = np.column_stack([others[first:], np.arange(rows), past])
        fit = information(residual_squares(z[first:], columns, season), rows).min()
        return (
            fit
            - 2 * np.log(transform.slope(lifted)).sum()
            + HANDICAP[transform.name] * (1 + rows / 100)
        )

    names = [name for name in HANDICAP if name != "log" or values.min() > 0]
    return min((Transform.of(name, values) for name in names), key=cost)
