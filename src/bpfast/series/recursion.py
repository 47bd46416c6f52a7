"""Many steps ahead: each member feeds on its own forecasts, and on the other series' blends.

A nonlinear model that is fed its own noise-free output settles where the noisy series would not,
which bends a trend. So each runs several paths with shocks, and the forecast is their mean.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from statistics import NormalDist

import numpy as np

from bpfast.series.members import LagModel
from bpfast.utils.arrays import Array

PAIRS = 12  # of paths with opposite shocks, which cancel exactly in a linear member
QUANTILES = np.array([NormalDist().inv_cdf((k + 0.5) / PAIRS) for k in range(PAIRS)])
MAX_CELLS = 2**24  # in the paths that are run together


def walk(paths: Array, first: int) -> Iterator[Array]:
    """For each step from ``first`` on, its places in ``paths[path, step]`` laid end to end."""
    count, length = paths.shape[:2]
    return (np.arange(step, count * length, length) for step in range(first, length))


def steps_ahead(ensembles: Sequence[Sequence[LagModel]], tails: Array, known: Array) -> Array:
    """``[origin, step, series]`` after ``tails``, which is ``[origin, time, series]``.
    ``known`` holds the further channels in the same way, and goes on to the horizon."""
    horizon = known.shape[1] - tails.shape[1]
    shocks = np.random.default_rng(0).permuted(
        np.tile(QUANTILES, (horizon, len(ensembles), 1)), axis=2
    )
    noisy = horizon > 1 and any(member.noise for ensemble in ensembles for member in ensemble)
    shocks = np.concatenate([shocks, -shocks], axis=2) if noisy else shocks[..., :1]
    cells = (
        shocks.shape[2] * (tails.shape[1] + horizon) * (sum(map(len, ensembles)) + known.shape[2])
    )
    size = max(1, MAX_CELLS // cells)
    parts = (slice(first, first + size) for first in range(0, len(tails), size))
    return np.concatenate([_run(ensembles, tails[part], known[part], shocks) for part in parts])


def _run(
    ensembles: Sequence[Sequence[LagModel]], tails: Array, known: Array, shocks: Array
) -> Array:
    (count, reach, width), (horizon, _, paths) = tails.shape, shocks.shape
    padded = np.pad(tails, ((0, 0), (0, horizon), (0, 0)))
    by_path = np.repeat(np.concatenate([padded, known], axis=2), paths, axis=0)
    shared = by_path.reshape(-1, by_path.shape[2])
    own = [
        np.tile(shared[:, series], (len(ensemble), 1)) for series, ensemble in enumerate(ensembles)
    ]
    means = np.zeros((count, horizon, width))
    for step, ends in enumerate(walk(by_path, reach)):
        for series, ensemble in enumerate(ensembles):
            shock, expected = np.tile(shocks[step, series], count), np.zeros(len(ends))
            for member, values in zip(ensemble, own[series], strict=True):
                output = member.step(values, shared, ends)
                expected += member.weight * output
                values[ends] = output + member.noise * shock
                shared[ends, series] += member.weight * values[ends]
            means[:, step, series] = expected.reshape(count, paths).mean(axis=1)
    return means
