"""The pure-NumPy kernel, batched over starts: the baseline, and the plainest to read."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from bpfast.kernels.contract import (
    Committee,
    Kernel,
    Layout,
    Method,
    Predictor,
    Problem,
    Residuals,
    Shape,
    State,
    Team,
)
from bpfast.kernels.numpy_kernel import first_order, lbfgs, levenberg_marquardt
from bpfast.kernels.numpy_kernel.committee import predict
from bpfast.kernels.numpy_kernel.start_pack import Cancelled, StartPack
from bpfast.kernels.planning import epoch_cost, prefers_dual
from bpfast.utils.arrays import Array, divide_up

BLOCK_VALUES = 2**16  # in a block's largest array: past the interpreter's cost, inside the cache
STEPS = {Method.lbfgs: lbfgs.step, Method.lm: levenberg_marquardt.step}


class NumpyKernel:
    name = "numpy"

    def layout(
        self,
        shape: Shape,
        settings: Array,
        rows: int,
        starts: int,
        dtype: Any,
        residuals: Residuals | None = None,
    ) -> Layout:
        lm = bool(settings["method"] == Method.lm)
        per_row = shape.weights * shape.sizes[-1] // 8 + 1 if lm else max(shape.sizes[1:])
        if residuals:  # every pass forms J
            per_row = shape.weights * residuals.per_row // 8 + 1
        block = min(rows, max(32, BLOCK_VALUES // per_row))
        values = max(min(block, int(settings["batch_size"]) or block) * per_row, shape.weights)
        pack_starts = divide_up(starts, divide_up(starts, max(1, BLOCK_VALUES // values)))
        cost = pack_starts * epoch_cost(shape, settings, rows, residuals)
        dual = lm and prefers_dual(shape, rows, residuals)
        return Layout(True, pack_starts, 1, block, dual, max(1, int(1e8 / cost)))

    def advance(
        self,
        problem: Problem,
        state: State,
        starts: Array,
        until: int,
        orders: Array | None,
        cancel: Array,
        team: Team | None,
    ) -> None:
        for first in range(0, len(starts), problem.layout.pack_starts):
            pack = StartPack(
                problem, state, starts[first : first + problem.layout.pack_starts], cancel
            )
            with np.errstate(all="ignore"), suppress(Cancelled):
                _run_epochs(pack, until, orders)
            pack.store()

    def predictor(self, committee: Committee) -> Predictor:
        return partial(predict, committee)


def _run_epochs(pack: StartPack, until: int, orders: Array | None) -> None:
    step = STEPS.get(pack.settings["method"], first_order.step)
    first = max(int(pack.starts["epoch"][0]), 0)
    if pack.starts["epoch"][0] < 0:
        needs_gradient = orders is None and pack.settings["epochs"] > 0
        gradient = pack.gradient if needs_gradient else None
        pack.check(0, pack.misfit(pack.problem.train, pack.weights, gradient))
    for epoch in range(first, until):
        if not len(pack.starts):
            break
        misfit = step(pack, epoch, None if orders is None else orders[epoch - first])
        if misfit is not None:
            pack.check(epoch + 1, misfit)


def load() -> Kernel:
    return NumpyKernel()
