"""One step of a system as a CasADi function."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from bpfast.export.casadi_function import Casadi, casadi
from bpfast.export.systems.state import StateLayout

if TYPE_CHECKING:
    from bpfast.series.dynamics.system import System


def as_casadi(system: System) -> Any:
    layout = StateLayout(system)
    state, u = casadi.MX.sym("state", layout.size), casadi.MX.sym("u", len(system.inputs))
    code = Casadi(system.model, casadi.vertcat(state, u)[layout.reads].T)
    y = code.result(code.arithmetic.value).T
    after = casadi.vertcat(state, u, y)[layout.moves]
    return casadi.Function("bpfast_step", [state, u], [after, y], ["state", "u"], ["next", "y"])
