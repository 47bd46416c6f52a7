"""A model as a CasADi function, which its solvers differentiate as often as they need."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from bpfast.export.array_code import ArrayCode
from bpfast.model.model import Model
from bpfast.utils.arrays import Array

try:
    import casadi
except ImportError as error:
    raise ImportError("as_casadi needs the casadi package: pip install casadi") from error

FUNCTIONS: dict[str, Any] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "abs": casadi.fabs,
    # Where both are equal, fmax and fmin would give each half of the slope.
    "at_least": lambda a, low: casadi.if_else(a < low, low, a),
    "at_most": lambda a, high: casadi.if_else(a < high, a, high),
    "if_less": lambda a, b, then, otherwise: casadi.if_else(a < b, then, otherwise),
    "is_nan": lambda a: 1 - (a < 0) - (a >= 0),  # CasADi simplifies a != a to false
}
REDUCTIONS: dict[str, Any] = {"+": casadi.sum2, "at_least": casadi.mmax, "at_most": casadi.mmin}


class Casadi(ArrayCode[Any]):
    """For one sample, and the nodes that have one row."""

    def constant(self, values: Array) -> Any:
        return casadi.MX(casadi.DM(np.atleast_2d(values)))

    def take(self, sources: list[Any], places: Array, zero: bool) -> Any:
        return casadi.horzcat(*sources, 0)[0, places[0].tolist()]

    def apply(self, function: str, arguments: list[Any]) -> Any:
        return (FUNCTIONS.get(function) or getattr(casadi, function))(*arguments)

    def reduce(self, function: str, source: Any) -> Any:
        return REDUCTIONS[function](source)

    def product(self, left: Any, right: Any, bias: Any) -> Any:
        return left @ right if bias is None else left @ right + bias


def as_casadi(model: Model) -> Any:
    x = casadi.MX.sym("x", len(model.inputs))
    code = Casadi(model, x.T)
    return casadi.Function(
        "bpfast_model", [x], [code.result(code.arithmetic.value).T], ["x"], ["y"]
    )
