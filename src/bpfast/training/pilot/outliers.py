"""Tells wild targets from real extremes, by how far they lie from what the other rows predict."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from bpfast.data.dataset import Dataset
from bpfast.training.pilot.fitting import Stop, quick_process
from bpfast.training.pilot.pilot import Pilot, precision
from bpfast.utils.arrays import Array

MIN_ROWS = 15  # fewer say too little about the size of an ordinary residual
MIN_VALUES = 12  # the residuals of a few discrete values are anything but normal
SUSPECT, WILD = 3.5, 5.5  # standard deviations: normal noise passes the second once in 26 million
TRIMMING_ROUNDS, TRIMMING_STEPS = 4, 10
NEIGHBOURS = 4
PEAK_SURPRISE = 3.3  # nats: a lone pair among 200 rows has 3.6, and one among three suspects 2.5
FLOOR_SURPRISE = 2.0  # a sixth of 40 rows, all side by side, have 2.5
MAX_DIMENSIONS = 10  # in more, no row is much nearer than another


class Residuals(NamedTuple):
    """Of each row, against a process that was not fitted to it or to any suspect."""

    values: Array  # scaled as the pilot's targets; NaN at a gap, and where the time ran out
    scores: Array  # in standard deviations
    exact: bool  # they come from interpolation rather than noise


@np.errstate(all="ignore")
def residuals_of(data: Dataset, pilot: Pilot, output: int, stop: Stop) -> Residuals | None:
    process, places = pilot.processes[output], pilot.places[output]
    if process is None or len(places) < MIN_ROWS:
        return None
    distinct, counts = np.unique(data.y[places, output], return_counts=True)
    if len(distinct) < MIN_VALUES or counts.max() > len(places) / 2:
        return None
    bent = False  # by gross outliers, so that its length scales are no place to go on from
    for round_ in range(TRIMMING_ROUNDS + 1):
        rows = pilot.sample(data, output, places)
        if round_:
            fits = [process.fitted(rows, TRIMMING_STEPS, stop)]
            fits += [quick_process(rows, stop)] if bent else []
            process = max(fits, key=lambda each: each.evidence)
        left_out, variances = process.left_out(rows)
        scores = left_out / np.sqrt(variances)
        # The standard deviation, if they were normal. Rows with a near twin make the median small.
        size = max(np.quantile(abs(scores), [0.5, 0.8]) / [0.674, 1.28])
        ordinary = abs(scores) <= SUSPECT * size
        if ordinary.all() or round_ == TRIMMING_ROUNDS or stop():
            break
        places, bent = places[ordinary], abs(scores).max() > 2 * WILD * size
    y = pilot.targets.encode(data.y)[:, output]
    y[np.isnan(y) & ~np.isnan(data.y[:, output])] = -np.inf  # below the logarithm's domain
    others = np.ones(len(data), bool)
    others[places] = False
    values, variance = np.empty((2, len(data)))
    values[places], variance[places] = left_out, variances
    mean, doubt = process.predict(rows, data.x, pilot.inputs.encode, np.flatnonzero(others), stop)
    weight = np.nan_to_num(precision(data, pilot.targets, output), nan=1)
    noise = float(process.nugget(rows).min()) * weight[places].max() / weight[others]
    values[others], variance[others] = y[others] - mean, doubt + noise
    exact = 2 * process.noise < np.median(variances)
    return Residuals(values, (values / np.sqrt(variance) / size).clip(-1e100, 1e100), bool(exact))


def wild_rows(
    data: Dataset, pilot: Pilot, output: int, residuals: Residuals, judged: Array, forced: bool
) -> Array:
    """Among the rows ``judged``. Unless ``forced``, only if they are no part of a tail."""
    scores = residuals.scores[judged]
    suspects = np.flatnonzero(abs(scores) > (SUSPECT if forced else WILD))
    if not len(suspects):
        return suspects
    x = _coordinates(data, pilot, output, judged)
    near = _nearest(x, suspects)
    kept = np.zeros(len(scores), bool)
    kept[suspects] = _corroborated(scores, suspects, near[:, :2], PEAK_SURPRISE)
    if residuals.exact:  # a steep corner is missed by more than the rest, but less than it rises
        y = pilot.targets.encode(data.y[judged[near.ravel()]])[:, output].reshape(near.shape)
        y = np.sort(np.nan_to_num(y), axis=1)
        rise = np.minimum(y[:, -1] - y[:, 1], y[:, -2] - y[:, 0])  # a neighbour may be wild too
        kept[suspects] |= abs(residuals.values[judged[suspects]]) < 3 * rise
    suspects = suspects[~kept[suspects]]
    suspects = suspects[np.argsort(-abs(scores[suspects]))]
    count = len(suspects) if forced else _apart_from_the_tail(scores[suspects], scores[~kept])
    wild = judged[suspects[:count]]
    # A row that is easy to predict has a high score for a miss that would be ordinary elsewhere.
    rest = np.setdiff1d(judged, wild, assume_unique=True)
    usual = np.sqrt(np.mean(residuals.values[rest] ** 2))
    return np.sort(wild[abs(residuals.values[wild]) > (SUSPECT if forced else WILD) * usual])


def stand_out(misses: Array, least: Array) -> Array:
    """Which are wild by their own scatter, which is no smaller than that of ``least``."""
    if len(misses) < MIN_ROWS or not len(least):
        return np.zeros(len(misses), bool)
    size = max(np.quantile(abs(each), 0.8) / 1.28 for each in (misses, least))
    return abs(misses) > 2 * WILD * size  # twice, since a gap's effect is far from normal


def is_scattered(data: Dataset, pilot: Pilot, output: int, marked: Array) -> bool:
    """Whether nothing in the inputs tells which rows are ``marked``."""
    judged = np.flatnonzero(~np.isnan(data.y[:, output]))
    x = _coordinates(data, pilot, output, judged, by_relevance=False)
    mark = marked[judged]
    with np.errstate(all="ignore"):
        centred = x - x.mean(axis=0)
        shifts = centred[mark].sum(axis=0) / np.sqrt(mark.sum() * (1 - mark.mean()) * x.var(axis=0))
    suspects = np.flatnonzero(mark)
    near = _nearest(x[:, :MAX_DIMENSIONS], suspects)[:, :2]
    beside = _corroborated(mark * 2.0 * WILD, suspects, near, FLOOR_SURPRISE)
    return not (abs(shifts) > 4.5).any() and not beside.any()  # standard errors


def _coordinates(
    data: Dataset, pilot: Pilot, output: int, rows: Array, by_relevance: bool = True
) -> Array:
    process, x = pilot.processes[output], pilot.inputs.encode(data.x[rows])
    if process is None or not by_relevance:
        return x
    # An input that the trimmed rows hardly depend on may be the one that has the peak.
    weights = process.frequencies + process.frequencies.max() / 2
    kept = np.argsort(-weights, kind="stable")[:MAX_DIMENSIONS]
    return x[:, kept] * weights[kept]


def _nearest(x: Array, rows: Array) -> Array:
    from scipy.spatial import KDTree  # slow to import, and a clean table never gets here

    near = KDTree(x, balanced_tree=False).query(x[rows], NEIGHBOURS + 1)[1]
    others = np.argsort(near == rows[:, None], axis=1, kind="stable")[:, :NEIGHBOURS]
    return np.take_along_axis(near, others, 1)


def _corroborated(scores: Array, suspects: Array, near: Array, nats: float) -> Array:
    """Which suspects have a neighbour that errs the same way, if more do than chance would have."""
    signs, sizes = np.sign(scores[suspects]), abs(scores[suspects])
    least = np.maximum(SUSPECT, sizes / 10)  # the flank of a peak is well below its top
    beside = (scores[near] * signs[:, None] > least[:, None]).any(axis=1)
    ordered = {sign: np.sort(sign * scores) for sign in (-1, 1)}
    alike = np.where(
        signs > 0, *(len(scores) - np.searchsorted(ordered[s], least) for s in (1, -1))
    )
    chances = 1 - (1 - np.maximum(alike - 1, 0) / len(scores)) ** near.shape[1]
    # Neighbours come in pairs, so there are half as many events as rows.
    found, expected = math.ceil(beside.sum() / 2), max(chances.sum() / 2, 1e-12)
    surprise = found * math.log(max(found, 1) / expected) - found + expected  # Poisson's, in nats
    return beside & (found > expected and surprise > nats)


def _apart_from_the_tail(suspects: Array, scores: Array) -> int:
    """How many of the suspects, largest first, are no part of a lopsided tail, whose loss would
    move the mean. In any tail, k times the logarithm of the k-th largest size over the next is
    about exponential with one mean (Rényi), so a break shows as a multiple of that mean."""
    sizes = np.sort(abs(scores))[::-1][: len(suspects) + max(len(scores) // 8, 8)].clip(1e-3)
    steps = np.arange(1, len(sizes)) * -np.diff(np.log(sizes))
    for count in range(len(suspects), 0, -1):
        usual = max(steps[count : count + 30].mean(), 0.2)  # a normal tail's, on a few hundred rows
        if steps[count - 1] > 5 * usual and sizes[count - 1] > 1.5 * sizes[count]:
            return count
    # Without a break, far misses on both sides can still go: they cancel, so the mean stays.
    if (abs(suspects) > 2 * WILD).sum() < 4 or np.ptp(np.sign(suspects)) < 2:
        return 0
    return len(suspects) if abs(suspects.sum()) < 2 * np.linalg.norm(suspects) else 0
