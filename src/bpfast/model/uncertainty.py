"""Quantiles of held-out errors, and a Bayesian net's posterior.

Like ``Bands``, each gives an interval's half-width in scaled units, from the rows, their scaled
predictions and the model's domain. Unless it is to be ``noisy``, it is that of the curve itself.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np

from bpfast.kernels.contract import Net
from bpfast.kernels.numpy_kernel.network import weight_jacobian
from bpfast.kernels.numpy_kernel.residuals import SOURCES
from bpfast.kernels.rows import Rows
from bpfast.model.domain import Domain
from bpfast.model.error_profile import ErrorProfile, factors
from bpfast.model.member import Member
from bpfast.utils.arrays import Array, row_chunks
from bpfast.utils.errors import InputError, Message, Option
from bpfast.utils.limits import LARGEST_TRAINED, MAX_VALUES, require_at_most

MAX_QUANTILES = 200


def normal_half_width(level: float) -> float:
    return NormalDist().inv_cdf(0.5 + level / 2)


@dataclass(frozen=True, eq=False)
class Residuals:
    """Quantiles of the size of out-of-sample errors. Files of format 1 hold nothing more."""

    levels: Array  # ascending; the chance that a new error is no larger
    sizes: Array  # [level, output]

    @classmethod
    def of(cls, errors: Array, weights: Array) -> Residuals:
        """``weights`` is ``[row, output]``, and zero at a gap."""
        # A new error is as likely to fall in any of the n + 1 spaces between n known ones.
        count = len(errors)
        levels = np.arange(1, count + 1) / (count + 1)
        if count > MAX_QUANTILES:  # evenly spaced, and closer in the tail
            tail = np.geomspace(1 / (count + 1), 0.02, MAX_QUANTILES // 4, endpoint=False)
            body = np.linspace(levels[0], 0.98, MAX_QUANTILES - len(tail))
            levels = np.concatenate([body, 1 - tail[::-1]])
        sizes = []
        # A prediction may have overflowed.
        for column, own in zip(np.fmin(abs(errors), LARGEST_TRAINED).T, weights.T, strict=True):
            column, own = column[own > 0], own[own > 0]
            order, last = np.argsort(column), len(own) / (len(own) + 1)
            size = np.interp(levels, np.cumsum(own[order]) / own.sum() * last, column[order])
            if len(own) < count:  # its own errors end at a lower level
                size *= [max(normal_half_width(at) / normal_half_width(last), 1) for at in levels]
            sizes.append(size)
        return cls(levels, np.transpose(sizes))

    @property
    def size(self) -> int:
        return self.sizes.size

    def half_width(self, level: float, x: Array, mean: Array, domain: Domain, noisy: bool) -> Array:
        if not noisy:
            raise InputError(
                "this model's file does not tell noise from doubt about the curve, which ",
                Option("kind", "curve"),
                " needs: train it again",
            )
        return self.at(level)

    def widened(self, by: Array) -> Residuals:
        return replace(self, sizes=self.sizes * by)

    def at(self, level: float) -> Array:
        last = float(self.levels[-1])
        if level > last:  # beyond the largest error seen, the tail is taken as normal
            return self.sizes[-1] * normal_half_width(level) / normal_half_width(last)
        levels, sizes = self._from_zero
        return np.array([np.interp(level, levels, own) for own in sizes])

    @cached_property
    def _from_zero(self) -> tuple[Array, list[Array]]:
        return np.append(0, self.levels), [np.append(0, own) for own in self.sizes.T]


@dataclass(frozen=True, eq=False)
class Posterior:
    """A Bayesian net's predictive variance: ``noise * (local + j' (J'J + decay I)^-1 j)``."""

    member: Member
    decay: float
    axes: Array  # [weight, axis]: the eigenvectors of J'J that the rows can reach
    curvatures: Array  # their eigenvalues
    noise: Array  # for each output: the variance in a cell of weight one
    # ``local`` is the square of a profile's factor times this.
    relative_noise: Array
    profiles: tuple[ErrorProfile, ...]

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, member: Member, decay: float, rows: Rows, errors: Array) -> Posterior:
        """With the same noise everywhere. ``errors`` are of the values, and then of any slopes."""
        net, weights, outputs = member.net, member.net.shape.weights, rows.columns.outputs
        advice = Message("train with ", Option("validation", 0.2), ", whose errors give intervals")
        size = cls.size_for(member, rows)
        require_at_most("this model's posterior has", size, MAX_VALUES, "values", advice)
        parts = (
            _weighted_jacobian(net, rows.take(c))
            for c in row_chunks(len(rows), weights * errors.shape[1] // 16)
        )
        if errors.size < weights:
            axes, singular, _ = np.linalg.svd(_finite(np.hstack(list(parts))), full_matrices=False)
            curvatures = singular**2
        else:
            curvatures, axes = np.linalg.eigh(_finite(sum(part @ part.T for part in parts)))
            curvatures = np.maximum(curvatures, 0)
        # With the penalty counted in, the estimate holds even where the net fits every row.
        squares = weighted_sums(rows, errors**2) + decay * (net.weights @ net.weights) / outputs
        axes = np.ascontiguousarray(axes)  # as a loaded file has them, so that sums match
        noise = squares / weighted_sums(rows, np.ones(errors.shape))
        even = np.ones(outputs), (ErrorProfile.flat(),) * outputs
        return cls(member, decay, axes, _finite(curvatures), _finite(noise), *even)

    @staticmethod
    def size_for(member: Member, rows: Rows) -> int:
        weights = member.net.shape.weights
        return weights * min(weights, len(rows) * rows.columns.target_count)

    @property
    def size(self) -> int:
        return self.axes.size

    def half_width(self, level: float, x: Array, mean: Array, domain: Domain, noisy: bool) -> Array:
        leverage = np.empty((len(x), len(self.noise)))
        for rows in row_chunks(len(x), len(self.axes) * len(self.noise) // 16):
            features = self.member.encoding.encode(x[rows])
            j = _jacobian(self.member.net, features).T  # [row, output, weight]
            along = j @ self.axes
            across = j - along @ self.axes.T
            leverage[rows] = along**2 @ (1 / (self.curvatures + self.decay))
            leverage[rows] += np.vecdot(across, across) / self.decay
        local = noisy * self.relative_noise * factors(self.profiles, x, mean) ** 2
        return normal_half_width(level) * np.sqrt(self.noise * (local + leverage))

    def widened(self, by: Array) -> Posterior:
        return replace(self, noise=self.noise * by**2)


def weighted_sums(rows: Rows, cells: Array) -> Array:
    """For each output, over its values and any slopes of it. ``cells`` is ``[row, target]``."""
    sums = (rows.matrix[:, rows.columns.weights :] * cells).sum(axis=0)
    values, slopes = np.split(sums, [rows.columns.outputs])
    return values + slopes.reshape(len(values), -1).sum(axis=1)


def fitted_targets(net: Net, rows: Rows, differentiating: bool = False) -> tuple[Array, Any]:
    """As a kernel's source of residuals gives them: the values, and then any slopes."""
    table = rows.packed(1, float)
    source = SOURCES[rows.columns.source](net.shape, net.weights[None], table)
    return source(table.data[:, :, 0].T, differentiating)


def _weighted_jacobian(net: Net, rows: Rows) -> Array:
    roots = np.sqrt(rows.matrix[:, rows.columns.weights :].T)
    return (fitted_targets(net, rows, True)[1][0] * roots).reshape(len(net.weights), -1)


def _finite(values: Any) -> Array:
    if not np.isfinite(values).all():
        raise InputError(
            "this model's posterior is too large for float64: train with ", Option("scale", "auto")
        )
    return values


def _jacobian(net: Net, x: Array) -> Array:
    with np.errstate(over="ignore"):
        return weight_jacobian(net.shape, net.weights[None], np.vstack([x.T, np.ones(len(x))]))[0]
