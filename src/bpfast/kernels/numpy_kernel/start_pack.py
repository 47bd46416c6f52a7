"""The running starts of a block: their misfit, their working state, and when each one stops."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from bpfast.kernels.contract import (
    GRADIENT,
    KEPT,
    WEIGHTS,
    Loss,
    PackedRows,
    Problem,
    Source,
    State,
    Status,
)
from bpfast.kernels.numpy_kernel.activation import log_softmax
from bpfast.kernels.numpy_kernel.network import ForwardPass
from bpfast.kernels.numpy_kernel.residuals import SOURCES
from bpfast.utils.arrays import Array


class Cancelled(Exception):
    pass


def _squares(
    net: ForwardPass, targets: Array, weights: Array, noise: Array | None
) -> tuple[Array, Array]:
    error = net.outputs - targets
    if noise is not None:
        error -= noise
    delta = error * weights
    return 0.5 * (delta * error).sum(axis=(1, 2)), net.times_output_slope(delta)


def _cross_entropy(
    net: ForwardPass, targets: Array, weights: Array, noise: Array | None
) -> tuple[Array, Array]:
    logs = log_softmax(net.outputs)
    return -(logs * targets * weights).sum(axis=(1, 2)), (np.exp(logs) - targets) * weights


# Each gives every start's misfit on a block of rows, and the last layer's deltas.
LOSSES = {Loss.squared: _squares, Loss.cross_entropy: _cross_entropy}


class StartPack:
    def __init__(self, problem: Problem, state: State, indices: Array, cancel: Array) -> None:
        self.problem, self.shape, self._state, self._cancel = problem, problem.shape, state, cancel
        self.settings = dict(
            zip(problem.settings.dtype.names or (), problem.settings.item(), strict=True)
        )
        self._load(indices)

    def _load(self, indices: Array) -> None:
        self.indices = indices
        self.starts, self.vectors = self._state.starts[indices], self._state.vectors[indices]
        self.weights, self.gradient = self.vectors[:, WEIGHTS], self.vectors[:, GRADIENT]
        by_group = self._state.decay_factors
        # [start, weight], or None for all ones
        self.decay_factors = (
            None if by_group is None else by_group[indices].take(self.shape.weight_groups, axis=1)
        )

    def store(self) -> None:
        self._state.starts[self.indices] = self.starts
        self._state.vectors[self.indices] = self.vectors

    def poll(self) -> None:
        if self._cancel[0]:
            raise Cancelled

    def column(self, values: Array) -> Array:
        """A number for each start, shaped and typed to scale its vectors."""
        return values.astype(self.vectors.dtype)[:, None]

    def times_factors(self, vectors: Array) -> Array:
        """F v, for the diagonal matrix F of the decay factors."""
        return vectors if self.decay_factors is None else self.decay_factors * vectors

    def squared_norm(self, vectors: Array) -> Array:
        """v'F v"""
        return np.vecdot(vectors, self.times_factors(vectors))

    def penalty(self, weights: Array) -> Array:
        return 0.5 * self.starts["decay"] * self.squared_norm(weights)

    def objective_gradient(self, weights: Array, share: float = 1.0) -> Array:
        """At the weights where the misfit's was last taken, with this share of the penalty."""
        return self.gradient + self.column(share * self.starts["decay"]) * self.times_factors(
            weights
        )

    def blocks(
        self, table: PackedRows, order: Array | None = None
    ) -> Iterator[tuple[slice | Array, Array]]:
        """Which rows, and those rows as ``[column, row]``."""
        step = self.problem.layout.block_packs
        for first in range(0, table.rows if order is None else len(order), step):
            self.poll()
            rows = slice(first, first + step) if order is None else order[first : first + step]
            yield rows, table.data[rows, :, 0].T

    def misfit(
        self,
        table: PackedRows,
        weights: Array,
        gradient: Array | None = None,
        order: Array | None = None,
    ) -> Array:
        shape, noise = self.shape, self._state.noise if table is self.problem.train else None
        columns, loss = table.columns, LOSSES[self.problem.loss]
        if gradient is not None:
            gradient[:] = 0
        if columns.source != Source.values:
            return self._formed_misfit(table, weights, gradient, order)
        total = np.zeros(len(weights))
        for rows, block in self.blocks(table, order):
            net = ForwardPass(shape, weights, block[: columns.targets])
            part, delta = loss(
                net,
                block[columns.targets : columns.weights],
                block[columns.weights :],
                None if noise is None else noise[:, rows][self.indices].mT,
            )
            total += part
            if gradient is not None:
                net.add_gradient(shape.matrices_and_links(gradient), delta)
        return total

    def _formed_misfit(
        self, table: PackedRows, weights: Array, gradient: Array | None, order: Array | None
    ) -> Array:
        """From a source of residuals that forms J."""
        columns, total = table.columns, np.zeros(len(weights))
        source = SOURCES[columns.source](self.shape, weights, table)
        for _, block in self.blocks(table, order):
            found, jacobian = source(block, gradient is not None)
            error = found - block[columns.targets : columns.weights]
            weighted = error * block[columns.weights :]
            total += 0.5 * (weighted * error).sum(axis=(1, 2))
            if gradient is not None:
                gradient += np.einsum("swtr,str->sw", jacobian, weighted)
        return total

    def check(self, epoch: int, misfit: Array) -> None:
        """Record the misfit, apply the stopping rules, and let go of the starts that stop."""
        starts, settings, held = self.starts, self.settings, self.problem.validation
        live = starts["status"] == Status.running  # an optimiser may have given some up
        loss = self._loss(misfit, self.problem.train)
        keep = live
        if held is not None:
            validation = self._loss(self.misfit(held, self.weights), held)
            keep = live & ((validation < starts["kept_validation"]) | (epoch == 0))
            starts["kept_validation"][keep] = validation[keep]
        starts["epoch"][live] = epoch
        starts["misfit"] = misfit
        if epoch == 0:
            starts["first_loss"] = loss
        mark = starts["recorded"][0]
        if mark < len(self._state.marks) and self._state.marks[mark] <= epoch:
            self._state.history[self.indices[live], mark] = loss[live]
            starts["recorded"][live] += 1
        starts["kept_epoch"][keep] = epoch
        starts["kept_loss"][keep] = loss[keep]
        np.copyto(self.vectors[:, KEPT], self.weights, where=keep[:, None])

        status = starts["status"]  # later rules outrank earlier ones
        if epoch >= settings["epochs"]:
            status[live] = Status.epochs
        if held is not None:
            stale = epoch - starts["kept_epoch"] >= settings["patience"]
            status[live & ~keep & stale] = Status.early_stop
        status[live & (loss <= settings["goal"])] = Status.goal
        healthy = np.isfinite(loss) & (loss <= 1e6 * np.maximum(starts["first_loss"], 1e-6))
        status[live & ~healthy] = Status.diverged
        if status.any():
            self.store()
            self._load(self.indices[status == Status.running])

    def _loss(self, misfit: Array, table: PackedRows) -> Array:
        return misfit * self.problem.loss_scale(table)
