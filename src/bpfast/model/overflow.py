"""A finite row can still overflow on its way through a model. That is an error, never a NaN."""

from __future__ import annotations

import math

import numpy as np

from bpfast.kernels.contract import Array
from bpfast.model.arrays import describe_place, first_true
from bpfast.model.columns import Columns

FEW_VALUES = 32  # up to here Python adds them up faster than NumPy starts


def require_finite(results: Array, what: str, x: Array, inputs: Columns) -> None:
    """``results`` has one entry, of any shape, for each row of ``x``."""
    if results.size <= FEW_VALUES and math.isfinite(sum(results.ravel().tolist())):
        return
    if np.isfinite(results).all():
        return
    row = first_true(~np.isfinite(results))[0]
    outside = (x[row] < inputs.low) | (x[row] > inputs.high) | np.isinf(inputs.high)
    if not outside.any():
        raise ValueError(
            f"the {what} for row {row} is too large for float64: "
            "train in units that bring the columns nearer to 1"
        )
    with np.errstate(over="ignore"):
        column = int(np.argmax(np.where(outside, abs(inputs.scaled(x[row])), -1)))
    raise ValueError(
        f"X has {x[row, column]:g} at {describe_place((row, column), inputs.names)}, "
        f"outside the training range, and the {what} there is too large for float64"
    )
