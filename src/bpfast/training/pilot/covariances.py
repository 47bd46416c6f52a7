"""The kernels of the Gaussian processes, on inputs that are multiplied by their frequencies."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from bpfast.utils.arrays import Array

# The matrix, and what turns slopes by its entries into slopes by the logarithms of the frequencies
# and of the odds of any mixing.
Covariance = tuple[Array, Callable[[Array], Array]]


FAR = 40  # e-folds: a covariance that has fallen so far is nothing, and more would give subnormals


def linear_kernel(a: Array, b: Array, variance: float) -> Array:
    return _with(a / a.shape[1], 1) * float(variance) @ _with(b, 1).T


def _squared_distances(a: Array, b: Array) -> Array:
    return _with(-2 * a, np.vecdot(a, a), 1) @ _with(b, 1, np.vecdot(b, b)).T


def _with(x: Array, *columns: Array | float) -> Array:
    """Further columns let one matrix product do what would take more passes over its result."""
    return np.column_stack([x, *(np.full(len(x), column, x.dtype) for column in columns)])


def matern(a: Array, b: Array) -> Covariance:
    """In place where it can be, since passes over the matrix are most of its cost."""
    kernel = np.sqrt(_squared_distances(a * 5**0.5, b * 5**0.5).clip(0, FAR**2))
    decay, body = np.exp(-kernel), kernel + 1
    body *= decay
    kernel *= kernel
    kernel *= decay
    kernel /= 3
    kernel += body

    def slopes(by_entry: Array) -> Array:
        pulls = by_entry * body
        return -10 / 3 * (pulls.sum(axis=1) @ (a * a) - np.einsum("rc,rc->c", a, pulls @ a))

    return kernel, slopes


def product(a: Array, b: Array, mixing: Array) -> Covariance:
    kernel, parts = np.ones((len(a), len(b)), a.dtype), []
    for left, right, share in zip(a.T, b.T, mixing.tolist(), strict=True):
        squares = np.subtract.outer(left, right) ** 2
        bump = share * np.exp(-0.5 * np.minimum(squares, 2 * FAR))
        factor = bump + (1 - share)
        kernel *= factor
        parts.append((squares, np.divide(bump, factor, out=bump)))

    def slopes(by_entry: Array) -> Array:
        pulls = by_entry * kernel
        by_frequency = [-np.vdot(pulls * part, squares) for squares, part in parts]
        by_odds = np.array([np.vdot(pulls, part) for _, part in parts]) - mixing * pulls.sum()
        return np.append(by_frequency, by_odds)

    return kernel, slopes


def product_with_slopes(x: Array, frequencies: Array, mixing: Array, known: Array) -> Covariance:
    """Among the values at the rows of ``x``, which is not multiplied here, and then the ``known``
    slopes, column by column. A column without a frequency has no coordinates."""
    sloped = known.any(axis=0)
    rate, share = frequencies[:, None, None] ** 2, mixing[:, None, None]
    step = x.T[:, :, None] - x.T[:, None]
    squares = np.minimum(rate * step**2, 600)
    bump = share * np.exp(-squares / 2)
    kernel, part = (bump + (1 - share)).prod(axis=0), bump / (bump + (1 - share))
    # The first and second derivatives of the logarithm of each input's factor.
    turn = part * (1 - part)
    first, second = -rate * step * part, rate * (squares * turn - part)
    ones = np.ones((1, *kernel.shape))
    left, right = np.concatenate([ones, first[sloped]]), np.concatenate([ones, -first[sloped]])
    whole, own = np.einsum("iab,jab->iajb", kernel * left, right), np.arange(1, len(left))
    whole[own, :, own] -= kernel * second[sloped]
    observed = np.flatnonzero(np.vstack([np.ones(len(x), bool), known.T[sloped]]))
    places, size = np.ix_(observed, observed), len(left) * len(x)

    def slopes(by_entry: Array) -> Array:
        spread = np.zeros((size, size))
        spread[places] = by_entry
        spread = spread.reshape(whole.shape)
        by_first, by_second = np.zeros((2, *first.shape))
        # Both matrices are symmetric, so the right-hand factors add as much as the left-hand ones.
        by_first[sloped] = 2 * kernel * np.einsum("iajb,jab->iab", spread[1:], right)
        by_second[sloped] = -kernel * spread[own, :, own]
        by_log = np.einsum("iajb,iajb->ab", spread, whole)
        by_odds = by_log * part + rate * turn * (
            by_second * (squares * (1 - 2 * part) - 1) - by_first * step
        )
        by_frequency = 2 * (by_first * first + by_second * (second + rate * squares * turn))
        by_frequency = (by_frequency - squares * by_odds).sum(axis=(1, 2))
        by_mixing = by_odds.sum(axis=(1, 2)) - mixing * by_log.sum()
        return np.append(by_frequency[frequencies > 0], by_mixing[frequencies > 0])

    return whole.reshape(size, size)[places], slopes
