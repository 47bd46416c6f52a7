"""Values that stand for "no reading", such as -9999: those that the user names, and likely ones."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np

from bpfast.utils.arrays import Array, divide_up
from bpfast.utils.checks import is_sequence
from bpfast.utils.errors import InputError, Option
from bpfast.utils.limits import require_at_most

if TYPE_CHECKING:
    from bpfast.data.columns import Columns

Codes = tuple[tuple[int, float], ...]  # a column, and a value that is a gap there

MISSING = Option("missing")
MAX_CODES = 8  # in one column; a model checks its inputs against each
MIN_READINGS = 12  # different values; with fewer, a column lists settings
MAX_SORTED_ROWS = 2000  # in the first, rough look at all columns


def named_codes(given: Any, *sides: Columns) -> list[Codes]:
    """For each side, from a number, a list of them, or a dict by name or by number on the first."""
    numeric = [
        [v.columns[0] for v in side.variables if not v.levels and side.classes is None]
        for side in sides
    ]
    if not isinstance(given, Mapping):
        return [tuple((c, v) for c in columns for v in _numbers(given)) for columns in numeric]
    codes: list[Codes] = [() for _ in sides]
    for key, values in given.items():
        places = [
            (side, column)
            for side, columns in enumerate(numeric)
            for column in columns
            if key == sides[side].label(column, "xy"[side])
            or (side == 0 and isinstance(key, Integral) and key == column)
        ]
        if not places:
            raise InputError(MISSING, f" names {key!r}, which is not a column of numbers here")
        for side, column in places:
            codes[side] += tuple((column, value) for value in _numbers(values))
    return codes


def _numbers(given: Any) -> list[float]:
    values = list(given) if is_sequence(given) else [given]
    require_at_most("missing lists", len(values), MAX_CODES, "values for one column")
    if not all(isinstance(value, Real) and np.isfinite(float(value)) for value in values):
        raise InputError(MISSING, f" must hold finite numbers, not {given!r}")
    return list(map(float, values))


def as_gaps(values: Array, codes: Codes) -> Array:
    """A copy, if any code is there."""
    result = values
    for column, code in codes:
        if (found := values[:, column] == np.float64(code)).any():
            result = values.copy() if result is values else result
            result[found, column] = np.nan
    return result


def without_codes(values: Array, columns: Columns, given: Any) -> Array:
    return values if given is None else as_gaps(values, named_codes(given, columns)[0])


def frame_without_codes(frame: Any, given: Any) -> Any:
    by_name = given if isinstance(given, Mapping) else dict.fromkeys(frame.columns, given)
    for name, values in by_name.items():
        if name not in frame.columns:
            raise InputError(MISSING, f" names {name!r}, which is not a column here")
        frame[name] = frame[name].mask(frame[name].isin(_numbers(values)))
    return frame


def looks_like_code(value: float) -> bool:
    """All nines; -1, or a round negative such as -200; or at the end of an integer type."""
    if abs(value) < 99:  # most values; spelling out the digits would slow a wide table
        return bool(value == -1)
    digits = f"{abs(value):g}"
    round_negative = value <= -100 and len(digits.rstrip("0")) == 1
    at_limit = abs(value) >= 1e9 or abs(value) in (2**15 - 1, 2**15, 2**16 - 1)
    return bool(set(digits) <= set("9.") or round_negative or at_limit)


def isolated_values(values: Array) -> dict[tuple[int, float], float]:
    """Values that lie apart from the rest of their column, with no tail leading up to them. For
    each, how many times further from the middle it is than the furthest of the rest."""
    some = values[:: divide_up(len(values), MAX_SORTED_ROWS)]
    ends = np.fmin.reduce(values), np.fmax.reduce(values)
    some = np.sort(np.vstack([some, *ends], dtype=float), axis=0)
    steps = np.nan_to_num(np.diff(some / 2, axis=0))
    # The least that the tests below accept leaves a fifth of the range empty.
    suspects = (steps.max(axis=0) > steps.sum(axis=0) / 5) & ((steps > 0).sum(axis=0) > 1)
    suspects |= (some[0] < 0) & ((some < 0) == (some == some[0])).all(axis=0)  # or one is negative
    found: dict[tuple[int, float], float] = {}
    for column in np.flatnonzero(suspects).tolist():
        own = values[:, column]
        distinct, counts = np.unique(own[~np.isnan(own)], return_counts=True)
        distinct = distinct.astype(float, copy=False)
        if _is_lone_negative(distinct, counts):
            found[column, float(distinct[0])] = 1.0
        for _ in range(2):  # a far code on one side hides a nearer one on the other
            for sign in (1, -1):
                ratios = _isolated_top(sign * distinct[::sign], counts[::sign], sign)
                found |= {(column, sign * value): ratio for value, ratio in ratios.items()}
                if ratios:
                    rest = ~np.isin(sign * distinct, list(ratios))
                    distinct, counts = distinct[rest], counts[rest]
    return found


def _quantiles(ascending: Array, *shares: float) -> Array:
    """``np.quantile`` would sort them again."""
    parts, places = np.modf(np.multiply(shares, len(ascending) - 1))
    below, above = (ascending.take(places.astype(int) + k, mode="clip") for k in (0, 1))
    return below + parts * (above - below)


def _is_lone_negative(distinct: Array, counts: Array) -> bool:
    """Values over decades crowd towards zero and stop there, so a code need not be far below."""
    if len(distinct) < MIN_READINGS or not distinct[0] < 0 <= distinct[1]:
        return False
    low, middle = _quantiles(distinct[1:], 0.1, 0.5)
    return bool(looks_like_code(distinct[0]) and low < middle / 10 and 2 * counts[0] < counts.sum())


@np.errstate(all="ignore")
def _isolated_top(distinct: Array, counts: Array, sign: int) -> dict[float, float]:
    """``distinct`` ascends; it holds the column's values times ``sign``."""
    halves = distinct / 2  # whose differences cannot overflow
    for apart in range(min(MAX_CODES // 2, max(len(distinct) // 4, len(distinct) > 2)), 0, -1):
        rest, top = halves[:-apart], distinct[-apart:]
        middle, quartile = _quantiles(rest, 0.5, 0.75)
        ratios = (top / 2 - middle) / (rest[-1] - middle)
        tail = (rest[-1] - middle) / (quartile - middle)  # 2 if uniform, 4 if normal, 80 if heavy
        value, repeated = sign * top[0], counts[-apart] >= 3
        usual = (looks_like_code(value) and abs(value) < 1e9) or (
            value % 1 == 0 and value < 0 <= sign * rest[-1]
        )
        if len(rest) < MIN_READINGS:  # settings such as 3, 7, 28 and 365 have wide steps
            needed = 20 if usual else np.inf
        elif usual:
            needed = max(1.5 if repeated else 3, tail / 4)
        elif repeated and value == 0:  # as from a sensor that is off
            needed = max(3, tail / 2)
        else:  # a tail's largest value is hardly ever twice as far out of line as its second
            needed = max(20, 2 * tail)
        if ratios[0] > needed and counts[-apart:].sum() < counts.sum() / 2:
            return dict(zip(top.tolist(), ratios.tolist(), strict=True))
    return {}
