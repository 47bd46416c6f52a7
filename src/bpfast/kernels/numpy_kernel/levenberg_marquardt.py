"""Levenberg-Marquardt, with the weight decay fixed or re-estimated by MacKay's rule."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from bpfast.kernels.contract import Status
from bpfast.kernels.numpy_kernel.residuals import SOURCES
from bpfast.kernels.numpy_kernel.start_pack import StartPack
from bpfast.utils.arrays import Array


class _System:
    """Solves (J'J + c F) d = g, where the diagonal matrix F holds the decay factors.

    It works with the weights rescaled by sqrt(F), whose prior is the same for all. It holds their
    J'J, summed block by block; or J J' and J itself when that is the smaller.
    """

    def __init__(self, pack: StartPack) -> None:
        self.pack, self.dual = pack, pack.problem.layout.dual
        self.scales = None if pack.decay_factors is None else 1 / np.sqrt(pack.decay_factors)
        train = pack.problem.train
        self.source = SOURCES[train.columns.source](pack.shape, pack.weights, train)
        parts = (self._transposed_jacobian(block) for _, block in pack.blocks(train))
        if self.dual:
            self.jt = np.concatenate(list(parts), axis=2)
            self.matrix = self.jt.mT @ self.jt
        else:
            self.matrix = sum((jt @ jt.mT for jt in parts), np.zeros((), pack.weights.dtype))

    def _transposed_jacobian(self, block: Array) -> Array:
        weights, columns = self.pack.weights, self.pack.problem.train.columns
        jacobian = self.source(block, differentiating=True)[1]
        jacobian *= np.sqrt(block[columns.weights :])
        if self.scales is not None:
            jacobian *= self.scales[..., None, None]
        return jacobian.reshape(*weights.shape, -1)

    def shifted(self, shift: Array) -> Array:
        matrix = self.matrix.copy()
        np.einsum("sii->si", matrix)[:] += self.pack.column(shift)
        return matrix

    def solve(self, slope: Array, shift: Array) -> Array:
        if self.scales is None:
            return self._solve_rescaled(slope, shift)
        return self.scales * self._solve_rescaled(self.scales * slope, shift)

    def _solve_rescaled(self, slope: Array, shift: Array) -> Array:
        right = self.jt.mT @ slope[..., None] if self.dual else slope[..., None]
        solution = np.full_like(right, np.nan)
        for start, matrix in enumerate(self.shifted(shift)):
            self.pack.poll()
            with suppress(np.linalg.LinAlgError):  # one bad matrix must not stop the others
                solution[start] = np.linalg.solve(matrix, right[start])
        if self.dual:
            return (slope - (self.jt @ solution)[..., 0]) / self.pack.column(shift)
        return solution[..., 0]

    def inverse_trace_and_log_determinant(self, shift: Array) -> Array:
        both = np.full((2, len(shift)), np.nan)
        for start, matrix in enumerate(self.shifted(shift)):
            self.pack.poll()
            with suppress(np.linalg.LinAlgError):
                root = np.linalg.cholesky(matrix)
                both[:, start] = np.trace(np.linalg.inv(matrix)), 2 * np.log(root.diagonal()).sum()
        return both


def step(pack: StartPack, epoch: int, order: Array | None) -> Array:
    system = _System(pack)
    if pack.settings["bayesian"]:
        _estimate_decay(pack, system)
    status, decay, damping = (pack.starts[name] for name in ("status", "decay", "damping"))
    objective = pack.starts["misfit"] + pack.penalty(pack.weights)
    slope = pack.objective_gradient(pack.weights)
    for growth in 2.0 ** np.arange(1, 14):
        uphill = system.solve(slope, decay + damping)
        trial = pack.weights - uphill
        misfit = pack.misfit(pack.problem.train, trial, pack.gradient)
        gain = objective - (misfit + pack.penalty(trial))
        promised = 0.5 * (np.vecdot(uphill, slope) + damping * pack.squared_norm(uphill))
        flat = abs(promised) <= pack.settings["tolerance"] * objective
        status[flat | (~(gain > 0) & (growth > 4096))] = Status.converged
        retrying = (status == Status.running) & ~(gain > 0)
        if not retrying.any():
            break
        damping[retrying] *= growth
    # Nielsen's rule: the closer the gain came to the promise, the less damping is needed.
    damping[:] = np.maximum(damping * np.clip(1 - (2 * gain / promised - 1) ** 3, 0.2, 2), 1e-15)
    pack.weights[:] = trial
    return misfit


def _estimate_decay(pack: StartPack, system: _System) -> None:
    starts, order = pack.starts, system.matrix.shape[-1]
    decay, squares = starts["decay"], 2 * starts["misfit"]
    trace, log_determinant = system.inverse_trace_and_log_determinant(decay)
    norm = pack.squared_norm(pack.weights)
    residuals = pack.problem.train.total_weight * pack.problem.train.columns.target_count
    effective = np.maximum(order - decay * trace, 0)
    wanted = effective / norm * squares / np.maximum(residuals - effective, 1)
    evidence = order * np.log(decay) - log_determinant - residuals * np.log(squares + decay * norm)
    usable = np.isfinite(wanted)  # else the decay is too small for this precision to factorise
    np.copyto(starts["effective_weights"], effective, where=usable)
    np.copyto(starts["evidence"], evidence / 2, where=usable)
    # Early estimates are wild, so the decay follows them at a limited pace; only first weights
    # that fit already may drop it at once. It stops falling before the net can fit every row.
    least = np.where(starts["epoch"] == 0, 0, decay / 2)
    least = np.where(residuals - effective < 1 + 0.05 * residuals, decay, least)
    decay[:] = np.where(usable, wanted, np.inf).clip(least, decay * 2).clip(1e-14, 1e10)
