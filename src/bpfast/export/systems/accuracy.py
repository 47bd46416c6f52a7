"""Measures what a system loses in single precision. Rounding builds up, so it takes a free run."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from bpfast.export.accuracy import Loss, too_large_or_small
from bpfast.export.elementary import FLOAT64, CompiledMaths, Maths, Precision
from bpfast.export.numpy_code import NumpyCode
from bpfast.export.systems.state import StateLayout
from bpfast.export.wording import quoted
from bpfast.utils.arrays import Array
from bpfast.utils.errors import Message
from bpfast.utils.random import Purpose, generator

if TYPE_CHECKING:
    from bpfast.series.dynamics.system import System

STEPS = 500
HOLDS = (1, 4, 16, 64, 256)  # steps for which the inputs of each run stay at one level


def measured(system: System, precision: Precision) -> tuple[list[str], Message | None]:
    """Notes on the loss in this precision, and a warning if it is large."""
    if precision is FLOAT64:
        return [], None
    inputs, random = system.inputs, generator(0, Purpose.domain)
    levels = random.uniform(inputs.low, inputs.high, (len(HOLDS), STEPS, len(inputs)))
    u = np.array([own[np.arange(STEPS) // hold] for own, hold in zip(levels, HOLDS, strict=True)])
    exact, maths = system.stepper.from_rest(system.rest, u), CompiledMaths(precision)
    rounded, usable = _free_runs(system, u, maths), np.isfinite(exact).all(axis=2)
    exact, rounded = exact[usable], rounded[usable]
    if not usable.any() or (abs(exact) > maths.huge).any() or not np.isfinite(rounded).all():
        raise too_large_or_small()
    names = list(map(quoted, system.outputs.labels("y")))
    loss = Loss(names, abs(rounded - exact).max(axis=0), system.rmse, exact.std(axis=0))
    return loss.lines(f"in free runs of {STEPS} steps"), loss.warning()


@np.errstate(over="ignore")
def _free_runs(system: System, u: Array, maths: Maths) -> Array:
    """``u`` and the result are ``[run, step, channel]``."""
    layout, real = StateLayout(system), maths.precision.name
    state = np.tile(system.state(), (len(u), 1)).astype(real)
    code, outputs = NumpyCode(system.model, state, maths), []
    for now in u.astype(real).swapaxes(0, 1):
        known = np.hstack([state, now])
        code.start_again(known[:, None, layout.reads])
        outputs.append(code.result(code.arithmetic.value)[:, 0])
        state = np.hstack([known, outputs[-1]])[:, layout.moves]
    return np.stack(outputs, axis=1)
