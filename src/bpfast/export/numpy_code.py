"""Works out the graph at once, to measure a precision and to fill in a workbook's values."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.special import erfc

from bpfast.export.array_code import ArrayCode
from bpfast.utils.arrays import Array

FUNCTIONS: dict[str, Any] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "at_least": np.maximum,
    "at_most": np.minimum,
    "if_less": lambda a, b, then, otherwise: np.where(a < b, then, otherwise),
    "is_nan": lambda a: np.isnan(a).astype(a.dtype),
    "clamp": lambda a, size: np.clip(a, -size, size),
    "asinh": np.arcsinh,
    "erfc": erfc,
    "exponent": lambda a: (np.frexp(a)[1] - 1).astype(a.dtype),
    "power_of_two": np.exp2,
}


class NumpyCode(ArrayCode[Array]):
    """Every array is ``[sample, row, column]``. A constant has one sample."""

    def constant(self, values: Array) -> Array:
        return self.arithmetic.maths.precision.rounded(np.atleast_2d(values))[None]

    def take(self, sources: list[Array], places: Array, zero: bool) -> Array:
        samples = max(map(len, sources))
        flat = [np.broadcast_to(s.reshape(len(s), -1), (samples, s[0].size)) for s in sources]
        return np.hstack([*flat, np.zeros((samples, 1), sources[0].dtype)])[:, places]

    @np.errstate(all="ignore")
    def apply(self, function: str, arguments: list[Array]) -> Array:
        return (FUNCTIONS.get(function) or getattr(np, function))(*arguments)

    @np.errstate(all="ignore")
    def reduce(self, function: str, source: Array) -> Array:
        return FUNCTIONS[function].reduce(source, axis=2, keepdims=True)

    @np.errstate(all="ignore")
    def product(self, left: Array, right: Array, bias: Array | None) -> Array:
        sums = np.tensordot(left, right[0], 1)
        return sums if bias is None else sums + bias
