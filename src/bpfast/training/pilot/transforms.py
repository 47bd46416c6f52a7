"""The transforms that are worth trying on a table's columns."""

from __future__ import annotations

import numpy as np

from bpfast.data.columns import Columns
from bpfast.data.encoding import Encoding
from bpfast.utils.arrays import Array

MIN_VALUES = 5  # on fewer settings, any curve is as easy as another
LONG_TAIL = 3  # a log-normal column is this lopsided once it spans a factor of ten
EVIDENT_TAIL = 10  # and this once it spans a factor of a hundred
NEAR_ZERO = 15  # times below the median: a column that reaches this low may well reach zero


def input_transforms(values: Array, columns: Columns, tail: float = LONG_TAIL) -> list[Encoding]:
    """None; a logarithm for the long-tailed columns; and that for the positive ones too, as power
    laws need, without and with those that come near zero. Each is really asinh with a small unit,
    which refuses no zero and no negative value."""
    long_tail, middle, unit = _shape(values, columns, tail)
    positive = (columns.low > 0) & (middle > 0)
    clear_of_zero = positive & (columns.low * NEAR_ZERO > middle)
    unit = np.where(positive, columns.low / np.where(clear_of_zero, 1000, 4), unit)
    choices = False, long_tail, long_tail | clear_of_zero, long_tail | positive
    return [_asinh(chosen, unit) for chosen in choices]


def evident_transforms(values: Array, columns: Columns) -> Encoding:
    """For inputs, where no likelihood can confirm that a transform helps."""
    return input_transforms(values, columns, EVIDENT_TAIL)[1]


def target_transform(values: Array, columns: Columns) -> Encoding:
    """For each target, the one that may suit it better than none."""
    long_tail, middle, unit = _shape(values, columns)
    positive = (columns.low > 0) & (middle > 0)
    names = np.where(positive, "log", np.where(long_tail, "asinh", ""))
    units = np.where(positive, middle, np.where(long_tail, unit, 1))
    return Encoding.identity(len(columns), tuple(names.tolist()), units)


def long_tails(values: Array, columns: Columns) -> Array:
    return _shape(values, columns)[0]


def floors(values: Array, columns: Columns, transforms: Encoding) -> Array | None:
    """A quantity that is positive over decades stays positive, and one that rests on zero does not
    fall below it. A logarithm needs no floor, which would only cut off its true small values."""
    counts = (~np.isnan(values)).sum(axis=0)
    tenth = np.sort(values, axis=0)[(counts + 9) // 10 % len(values), np.arange(len(columns))]
    # A quantity that passes through zero has a tenth of its values within a tenth of its range.
    bounded = (columns.low >= 0) & (tenth < columns.high / 50) & (counts >= MIN_VALUES)
    bounded[transforms.logged] = False
    return np.where(bounded, columns.low / 2, -np.inf) if bounded.any() else None


def _asinh(chosen: Array | bool, unit: Array) -> Encoding:
    chosen = chosen & (unit > 1e-290)  # else the quotient may overflow
    return Encoding.identity(
        len(unit), tuple(np.where(chosen, "asinh", "").tolist()), np.where(chosen, unit, 1)
    )


@np.errstate(all="ignore")
def _shape(values: Array, columns: Columns, tail: float = LONG_TAIL) -> tuple[Array, Array, Array]:
    """Whether each column has a long tail; its median size, or 0 if no transform could matter; and
    the size of its smaller values."""
    sizes = np.sort(np.where(values == 0, np.nan, abs(values)), axis=0)
    counts = (~np.isnan(sizes)).sum(axis=0)
    places = (np.array([[0.1], [0.5], [0.9]]) * np.maximum(counts - 1, 0)).round().astype(int)
    small, middle, large = np.take_along_axis(sizes, places, 0)
    varied = ((np.diff(sizes, axis=0) > 0).sum(axis=0) >= MIN_VALUES - 1) & ~columns.constant
    varied &= np.maximum(columns.high, -columns.low) < 1e200 * sizes[0]
    long_tail = varied & (large - middle > tail * (middle - small)) & (large > 4 * small)
    return long_tail, np.where(varied, middle, 0), np.where(varied, small, 1)
