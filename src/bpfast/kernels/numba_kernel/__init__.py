"""The Numba kernel. Its files mirror those of ``cpp/include/bpfast``."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import cache
from importlib import import_module
from threading import local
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
    Source,
    State,
    Team,
)
from bpfast.kernels.numba_kernel.linking import link
from bpfast.kernels.numba_kernel.workspace import for_prediction, for_training, lane_count
from bpfast.kernels.planning import simd_layout
from bpfast.utils.arrays import Array

# The modules that each entry point needs, callees first.
FORWARD = "product cells activation network"
TRAINING = f"{FORWARD} gradient team misfit start_pack"
OPTIMISERS = {Method.lbfgs: "lbfgs", Method.lm: "cholesky levenberg_marquardt"}
FACTORED_SYSTEMS = "jacobian_factors primal_system dual_system"
SOURCES = {Source.slopes: "slope_residuals", Source.free_run: "free_run_residuals"}


@cache
def _linked(modules: str, dtype: str) -> dict[str, int]:
    return link([import_module(f"{__name__}.{name}") for name in modules.split()], dtype)


def _entry(address: int) -> Callable[[int], None]:
    """Calling it releases the GIL."""
    return ctypes.CFUNCTYPE(None, ctypes.c_void_p)(address)


def _trainer(
    settings: Array, source: Source, dual: bool, dtype: Any
) -> tuple[Callable[[int], None], dict[str, int]]:
    """The entry point, and the address for each hook that it calls."""
    method = Method(int(settings["method"]))
    optimiser = OPTIMISERS.get(method, "lone_row first_order")
    modules, hooks = [TRAINING, optimiser], {}
    if source in SOURCES:
        modules.append(f"derivatives residuals {SOURCES[source]}")
        hooks["add_residuals"] = SOURCES[source]
    if method == Method.lm:
        system = "formed_system" if hooks else "dual_system" if dual else "primal_system"
        modules.append(system if hooks else FACTORED_SYSTEMS)
        hooks |= {"linearise": system, "solve": system}
    routines = _linked(" ".join(modules), np.dtype(dtype).name)
    addresses = {name: routines[f"{module}.{name}"] for name, module in hooks.items()}
    return _entry(routines[f"{optimiser.split()[-1]}.advance"]), addresses


class NumbaKernel:
    name = "numba"

    def __init__(self) -> None:
        self._thread = local()  # each thread keeps the workspace of the problem it last ran

    def layout(
        self,
        shape: Shape,
        settings: Array,
        rows: int,
        starts: int,
        dtype: Any,
        residuals: Residuals | None = None,
    ) -> Layout:
        layout = simd_layout(shape, settings, rows, starts, lane_count(dtype), residuals)
        # Compiled here, in the caller's thread, which hears Ctrl-C.
        _trainer(settings, residuals.source if residuals else Source.values, layout.dual, dtype)
        return layout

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
        mine = self._thread
        if getattr(mine, "problem", None) is not problem:
            source, dual = problem.train.columns.source, problem.layout.dual
            mine.run, hooks = _trainer(problem.settings, source, dual, state.vectors.dtype)
            mine.work = for_training(problem)
            mine.work.set(**hooks)
            mine.problem = problem
        mine.work.set(
            state_starts=state.starts,
            state_vectors=state.vectors,
            noisy=state.noise is not None,
            noise=0 if state.noise is None else state.noise,
            has_factors=state.decay_factors is not None,
            state_factors=0 if state.decay_factors is None else state.decay_factors,
            history=state.history,
            marks=state.marks,
            mark_count=len(state.marks),
            assigned=starts,
            assigned_count=len(starts),
            until=until,
            orders=0 if orders is None else orders,
            cancel=cancel,
        )
        if team:
            first, end, leading, sums, meet = team
            mine.work.set(first_part=first, end_part=end, leading_parts=leading, meet=meet)
            mine.work.set(team_sums=sums, slot_size=sums.shape[2], turn=0)
        mine.run(mine.work.address)

    def predictor(self, committee: Committee) -> Predictor:
        run, mine = _entry(_linked(f"{FORWARD} committee", "float64")["committee.predict"]), local()

        def predict(x: Array, y: Array, dy_dx: Array | None) -> bool:
            if not hasattr(mine, "members"):
                mine.members = for_prediction(committee)
            work = mine.members[0]
            work.set(x=x.ctypes.data, y=y.ctypes.data, rows_to_predict=len(x))
            work.set(differentiating=dy_dx is not None, finite=True)
            if dy_dx is not None:
                work.set(dy_dx=dy_dx.ctypes.data)
            run(work.address)
            return bool(work.record["finite"][0] and np.isfinite(y).all())

        return predict


def load() -> Kernel:
    return NumbaKernel()
