"""Tells a log, whose neighbouring rows give each other away, from a table that is merely sorted.

Neighbours have like targets in both. But sorting moves a column in *sweeps*, and leaves the other
columns independent from row to row, whereas the inputs of a log *wander*.
"""

from __future__ import annotations

from enum import Enum, auto
from itertools import pairwise

import numpy as np

from bpfast.data.dataset import Dataset
from bpfast.data.similarity import (
    ALIKE,
    MAX_COLUMNS,
    MAX_ROWS,
    MAX_SETTINGS,
    evenly,
    likeness,
    ranks,
)
from bpfast.data.sweeps import (
    goes_one_way,
    has_levels,
    is_clock,
    is_listed,
    jumps,
    levels,
    set_inputs,
)
from bpfast.utils.arrays import Array

MIN_ROWS = 16  # with fewer, a correlation of ALIKE is within two standard errors of none
MAX_PROBES = 200  # rows whose predecessor is sought, which measure a likeness to within 0.1
WINDOWS = (1, 4, 16, 64)  # of earlier rows, one of which holds a reading of each interleaved unit
LOCAL = 8  # windows back: a random walk has then moved on, and a sorted column hardly has
MAX_HELD = 0.25  # of a clear log's inputs, which leaves room for its setpoints


class Order(Enum):
    independent = auto()  # or sorted, or a grid
    probably_sorted = auto()
    probably_log = auto()
    log = auto()


def order_of(data: Dataset, rows: Array) -> Order:
    """Of these ``rows``, which are in the table's order."""
    if len(rows) < MIN_ROWS:
        return Order.independent
    # A long log may drift too slowly for its first rows to show it. Every k-th row of a log is a
    # log too, but of a grid it is no grid, so those are only asked for slow drift.
    order = _order_of_sample(data, rows[:MAX_ROWS])
    if order is None and len(rows) >= 2 * MAX_ROWS:
        order = _order_of_sample(data, rows[evenly(len(rows), MAX_ROWS)])
    return order or Order.independent


def _order_of_sample(data: Dataset, rows: Array) -> Order | None:
    """None if these rows show neither a log nor a design."""
    given = _varying(_with_levels_as_codes(data, rows))
    x, y = ranks(given), ranks(_varying(data.y[rows]))
    if not x.size or not y.size or _predecessor_likeness(x, y).max() < ALIKE:
        return None
    if data.outputs.classes is not None and is_listed(data.y[rows].argmax(axis=1)):
        return Order.independent  # class by class, so a block would hold a class of its own
    if data.dated:
        return Order.log

    keys = [column for column in (*x.T, *y.T) if is_listed(column)]
    chosen = set_inputs(given, x, bool(keys))
    widest = len(x) // (4 * LOCAL)
    if any(map(goes_one_way, y.T)):
        # A sort by the target brings together replicates, and rows on one contour. Those would
        # pass for a held input, and for interleaved units.
        chosen, widest = chosen | [levels(column) <= MAX_SETTINGS for column in x.T], 1
    free = _without_trend(x[:, ~chosen], keys)
    clock = any(map(is_clock, given.T))
    # A log that drifts slowly under much noise only shows against rows from far away. So does a
    # sorted table, but that has a key, or else its targets do no more than follow the trend.
    if keys:
        wanders = _wanders(free, widest if clock else widest // 4, LOCAL)
    else:
        wanders = _wanders(free)
        if wanders and _predecessor_likeness(x, _without_trend(y, keys)).max() < ALIKE:
            return Order.probably_log if _wanders(free, 1) else Order.probably_sorted
    if not wanders:
        if clock and (_wanders(free, 1) or any(map(_is_random_walk, y.T))):
            return Order.probably_sorted
        return Order.independent if chosen.sum() > clock else None
    # Where inputs are held for some rows and then jump, experiments may be listed by series.
    held = np.mean([jumps(column) and levels(column) > 2 for column in x.T])
    return Order.probably_log if held > MAX_HELD else Order.log


def _with_levels_as_codes(data: Dataset, rows: Array) -> Array:
    variables = data.inputs.variables
    codes = []
    for variable in (variables[k] for k in evenly(len(variables), MAX_COLUMNS)):
        cells = data.x[np.ix_(rows, variable.columns)].astype(float)
        own = 1 + variable.places(cells) if variable.levels else cells[:, 0]
        codes.append(np.where(np.isnan(cells[:, 0]), np.nan, own))
    return np.transpose(codes)


def _varying(table: Array) -> Array:
    sample = table[:, evenly(table.shape[1], MAX_COLUMNS)]
    return sample[:, np.fmax.reduce(sample) > np.fmin.reduce(sample)]


def _predecessor_likeness(
    x: Array, values: Array, widest: int = WINDOWS[-1], back: int | None = None
) -> Array:
    """For each column of ``values``, how much more a row is like its predecessor than like a
    stranger. The predecessor is the row with the nearest inputs in the window just before it. The
    stranger is the same in a window that lies ``back`` windows earlier, or anywhere."""
    count, points = len(x), np.nan_to_num(x, nan=0.5).astype(np.float32)
    random, best = np.random.default_rng(0), np.zeros(values.shape[1])

    def differences(probes: Array, ends: Array, window: int) -> Array:
        before = (ends[:, None] - np.arange(1, window + 1)) % count
        apart = np.take(points, before, 0) - points[probes, None]
        nearest = np.einsum("pwc,pwc->pw", apart, apart).argmin(axis=1)
        return values[probes] - values[before[np.arange(len(probes)), nearest]]

    # A window that holds much of the table would hold a near row by chance.
    for window in (w for w in WINDOWS if w == 1 or w <= min(widest, count // 8)):
        first = window * (1 + (back or 0))
        probes = first + evenly(count - first, count if window == 1 else MAX_PROBES)
        shift = back * window if back else random.integers(window, count - window, len(probes))
        found = likeness(*(differences(probes, probes - s, window) for s in (0, shift)))
        # By chance, the logarithm of the ratio of two mean squares varies by about this much.
        chance = np.sqrt((4 if window == 1 else 16) / len(probes))
        best = np.maximum(best, np.where(found > 1 - np.exp(-3 * chance), found, 0))
    return best


def _wanders(x: Array, widest: int = WINDOWS[-1], back: int | None = None) -> bool:
    return bool(x.size and _predecessor_likeness(x, x, widest, back).max() >= ALIKE)


def _without_trend(x: Array, keys: list[Array]) -> Array:
    """What is related to the key of a sort follows it: level by level, or smoothly."""
    known = np.nan_to_num(x, nan=0.5)
    if levelled := [key for key in keys if has_levels(key)]:
        level = np.unique(np.nan_to_num(max(levelled, key=levels)), return_inverse=True)[1]
        sums = np.zeros((level.max() + 1, x.shape[1]))
        np.add.at(sums, level, known)
        means = (sums / np.bincount(level)[:, None])[level]
        x, known = x - means, known - means
    powers = np.vander(np.linspace(-1, 1, len(x)), 4)
    return x - powers @ np.linalg.lstsq(powers, known, rcond=None)[0]


def _is_random_walk(column: Array) -> bool:
    """Over four times the distance, noise bends no more, a random walk twice as much, and a smooth
    curve sixteen times. Noise on a curve may double too, but not twice in a row."""
    known = column[~np.isnan(column)]
    if len(known) < 100:  # the longest bend spans 32 rows
        return False
    bends = [np.median(abs(known[2 * k :] - 2 * known[k:-k] + known[: -2 * k])) for k in (1, 4, 16)]
    return all(1.4 * short < long < 2.8 * short for short, long in pairwise(bends))
