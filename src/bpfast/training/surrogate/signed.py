"""Nets that are monotone by the signs of their weights, and Levenberg-Marquardt within such bounds.

A rising activation of a sum of rising terms rises too. So the first layer weighs each constrained
input with its sign, and later layers have positive weights. Some first-layer units see no
constrained input, and may be weighed with any sign. A penalty on wrong slopes does worse: a net
dodges it between the points that are checked.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from bpfast.kernels.contract import Shape
from bpfast.kernels.numpy_kernel.network import ForwardPass
from bpfast.kernels.rows import Rows
from bpfast.utils.arrays import Array, row_chunks

FREE_EVERY = 3  # one first-layer unit in so many sees no constrained input
FIRST_DAMPING, MAX_DAMPING = 1e-3, 1e6  # for each row, as a share of the mean squared error


def weight_bounds(shape: Shape, signs: Array) -> Array:
    """``[lower or upper, weight]``, for a net of one output. A unit's part does not depend on the
    size of its layer, so a net that grows stays within them."""
    signs = np.pad(signs, (0, shape.sizes[0] - len(signs)))
    bounds = np.repeat([[-np.inf], [np.inf]], shape.weights, axis=1)
    free = (np.arange(shape.sizes[1]) % FREE_EVERY == 1) & ~signs.all()
    first, *later = (matrix[..., :-1] for matrix in shape.matrices(bounds))
    for lower, upper in [first] + [shape.direct_links(bounds)] * shape.direct:
        lower[:, signs > 0] = upper[:, signs < 0] = 0
    first[:, free[:, None] & (signs != 0)] = 0
    for depth, (lower, _) in enumerate(later):
        lower[:, slice(None) if depth else ~free] = 0
    return bounds


def reflected(weights: Array, bounds: Array) -> Array:
    """Random first weights within the bounds, and few of them on one."""
    return np.where(weights.clip(*bounds) == weights, weights, -weights).clip(*bounds)


def bounded_steps(
    shape: Shape,
    weights: Array,
    bounds: Array,
    rows: Rows,
    steps: int,
    decay: float,
    stop: Callable[[], bool],
) -> tuple[Array, float]:
    """The new weights and their mean squared error. A weight that presses on a bound sits a step
    out (Bertsekas, 1982). The kernels have no bounds, and these nets are small."""
    block, roots = rows.matrix[:, : rows.columns.one + 1].T, np.sqrt(rows.cell_weights.T)

    def errors_of(trial: Array) -> Array:
        return (ForwardPass(shape, trial[None], block).outputs[0] - rows.y.T) * roots

    errors = errors_of(weights)
    damping = FIRST_DAMPING * np.sum(errors**2)
    for _ in range(steps):
        normal, slope = decay * np.eye(len(weights)), decay * weights
        for part in row_chunks(len(rows), len(weights) * len(roots) // 16):
            jacobian = ForwardPass(shape, weights[None], block[:, part]).weight_jacobian()[0]
            jacobian = (jacobian * roots[:, part]).reshape(len(weights), -1)
            normal, slope = (
                normal + jacobian @ jacobian.T,
                slope + jacobian @ errors[:, part].ravel(),
            )
        moves = np.flatnonzero(weights != np.where(slope > 0, *bounds))
        objective = np.sum(errors**2) + decay * weights @ weights
        while 0 < damping < MAX_DAMPING * objective and not stop():
            trial = _step(normal + damping * np.eye(len(weights)), slope, weights, bounds, moves)
            if np.sum((new := errors_of(trial)) ** 2) + decay * trial @ trial < objective:
                weights, errors, damping = trial, new, damping / 3
                break
            damping *= 4
        else:
            break
    return weights, float(np.mean(errors**2))


def _step(matrix: Array, slope: Array, weights: Array, bounds: Array, moves: Array) -> Array:
    """The weights that would cross a bound stop on it, and the others make up for that."""
    step = np.zeros(len(weights))
    for _ in range(3):
        step[moves] = 0
        step[moves] = -np.linalg.solve(matrix[np.ix_(moves, moves)], (slope + matrix @ step)[moves])
        inside = (weights + step).clip(*bounds)
        crossed = inside != weights + step
        step, moves = inside - weights, moves[~crossed[moves]]
        if not crossed.any():
            break
    return inside
