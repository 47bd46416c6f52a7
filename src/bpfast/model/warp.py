"""Puts columns of any size and skew on one footing, so that distances between rows make sense."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bpfast.utils.arrays import Array

STRAIGHT = 1e3  # half-ranges: with this width, asinh is a straight line over the column
MAX_KURTOSIS = 5.0  # a normal column has 3, and one that is spread over three decades about 6
MIN_GAIN = 1.3  # in kurtosis, for which a warp is worth bending straight relations between columns
CONSTANT_TOLERANCE = 1e-6  # of a constant column's value, which float32 would still round to it
LARGEST = 1e300


@dataclass(frozen=True, eq=False)
class Warp:
    """``(asinh((value - origin) / width) - offset) / scale`` of each column, and zero at a gap."""

    origin: Array
    width: Array
    offset: Array
    scale: Array

    @classmethod
    def of_ranges(cls, low: Array, high: Array) -> Warp:
        """Onto -1 to 1."""
        middle, reach = low / 2 + high / 2, high / 2 - low / 2
        tolerance = CONSTANT_TOLERANCE * np.where(middle == 0, 1, abs(middle))
        reach = np.where(reach > 4 * np.spacing(abs(middle)), reach, tolerance)
        width = STRAIGHT * np.clip(reach, 1 / LARGEST, LARGEST)
        return cls(middle, width, np.zeros(len(low)), np.arcsinh(reach / width))

    @classmethod
    def learn(cls, values: Array, low: Array, high: Array) -> Warp:
        """Columns of two values go onto -1 and 1. The others get a unit variance, after a long
        tail at either end or at both has been drawn in."""
        warp = cls.of_ranges(low, high)
        varied = np.flatnonzero(((low < values) & (values < high)).any(axis=0) & (warp(high) > 0.5))
        values = values[:, varied]
        origin, width = warp.origin[varied], warp.width[varied]
        mean, deviation, kurtosis = _moments(values, origin, width)
        tailed = np.flatnonzero(kurtosis > MAX_KURTOSIS)
        own, bar = values[:, tailed], kurtosis[tailed] / MIN_GAIN
        # A tail at one end is measured from the other, and tails at both from the median.
        for start, share in (
            (low[varied][tailed], 0.1),
            (high[varied][tailed], 0.1),
            (_quantile(own, 0.5), 0.5),
        ):
            distances = abs(own - start)
            unit = _quantile(np.where(distances > 0, distances, np.nan), share)
            *moments, found = _moments(own, start, unit)
            better = found < bar
            at, bar = tailed[better], np.fmin(bar, found)
            for kept, new in zip(
                (origin, width, mean, deviation), (start, unit, *moments), strict=True
            ):
                kept[at] = new[better]
        usable = deviation > 1e-3 * warp.scale[varied]  # else these rows miss most of its range
        for kept, new in zip(vars(warp).values(), (origin, width, mean, deviation), strict=True):
            kept[varied[usable]] = new[usable]
        return warp

    def __call__(self, values: Array) -> Array:
        points = np.subtract(values, self.origin, order="C")
        points /= self.width
        points = np.arcsinh(np.minimum(np.maximum(points, -LARGEST), LARGEST))
        points -= self.offset
        points /= self.scale
        points[np.isnan(values)] = 0
        return points

    def inverse(self, warped: Array) -> Array:
        return np.sinh(warped * self.scale + self.offset) * self.width + self.origin

    def stretch(self, values: Array) -> Array:
        """The derivative of each value by its warped one."""
        return np.hypot(values - self.origin, self.width) * self.scale


def _moments(values: Array, origin: Array, width: Array) -> tuple[Array, Array, Array]:
    bent = np.arcsinh((values - origin) / width)
    known = ~np.isnan(bent)
    count = known.sum(axis=0)
    mean = bent.sum(axis=0, where=known) / count
    squares = np.where(known, bent - mean, 0) ** 2
    variance = squares.sum(axis=0) / count
    return mean, np.sqrt(variance), (squares**2).sum(axis=0) / count / variance**2


def _quantile(values: Array, share: float) -> Array:
    """Of each column, without its gaps. ``nanquantile`` would loop over the columns in Python."""
    places = (share * (~np.isnan(values)).sum(axis=0)).astype(int)
    return np.take_along_axis(np.sort(values, axis=0), places[None], axis=0)[0]
