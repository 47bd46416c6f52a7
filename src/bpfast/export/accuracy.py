"""Measures what an export loses in single precision."""

from __future__ import annotations

import textwrap
from typing import NamedTuple

import numpy as np

from bpfast.export.elementary import FLOAT64, Maths
from bpfast.export.numpy_code import NumpyCode
from bpfast.export.samples import drawn_rows
from bpfast.export.wording import output_labels, own_errors, quoted
from bpfast.model.model import Model
from bpfast.utils.arrays import Array
from bpfast.utils.errors import InputError, Message, Option

SAMPLES, SAMPLES_AT_ONCE = 2000, 250  # every layer's values are held for those
# Of the model's own RMSE. The largest loss is about four times the typical one, which up to here
# adds less than a hundredth to that RMSE.
MAX_SHARE_OF_ERROR = 0.5
MAX_SHARE_OF_SPREAD = 1e-3  # of the predictions' standard deviation, if that RMSE is unknown


class Loss(NamedTuple):
    """Each array has an entry for each output, in its units."""

    names: list[str]
    largest: Array
    own_error: Array  # the model's RMSE, or NaN
    spread: Array

    @property
    def too_large(self) -> Array:
        known = ~np.isnan(self.own_error)
        share = np.where(known, MAX_SHARE_OF_ERROR, MAX_SHARE_OF_SPREAD)
        return self.largest > share * np.where(known, self.own_error, self.spread)

    def lines(self, where: str) -> list[str]:
        head = f"In float32, {where}, the outputs differ from those of Python by up to about:"
        marks = np.where(self.too_large, ", which is too large a loss to ignore", "")
        return textwrap.wrap(head, 96) + [f"  {self._of(k)}{m}" for k, m in enumerate(marks)]

    def warning(self) -> Message | None:
        if not self.too_large.any():
            return None
        worst = self._of(int(self.too_large.argmax()))
        advice = Option("dtype", "float64")
        return Message(f"float32 changes this model's outputs by up to {worst}: use ", advice)

    def _of(self, output: int) -> str:
        error = self.own_error[output]
        beside = (
            f"its standard deviation is {self.spread[output]:.2g}"
            if np.isnan(error)
            else f"the model's own RMSE is {error:.2g}"
        )
        return f"{self.largest[output]:.2g} in {self.names[output]}, where {beside}"


def measured(model: Model, maths: Maths) -> tuple[list[str], Message | None]:
    """Notes on the loss in this precision, and a warning if it is large."""
    if maths.precision is FLOAT64:
        return [], None
    loss = loss_in(model, maths)
    return loss.lines(f"on {SAMPLES:,} points like the training rows"), loss.warning()


def loss_in(model: Model, maths: Maths) -> Loss:
    """With the rounding of the inputs, which can be the larger part."""
    x = drawn_rows(model, SAMPLES)
    exact, rounded = _values(model, x, Maths()), _values(model, x, maths)
    usable = np.isfinite(exact).all(axis=1)
    too_large = (abs(exact[usable]) > maths.huge).any()  # compiled results stop there
    if too_large or not usable.any() or not np.isfinite(rounded[usable]).all():
        raise too_large_or_small()
    exact, rounded = exact[usable], rounded[usable]
    names, own_error = output_labels(model), own_errors(model)[1]
    # A constant has no spread, and is only rounded.
    spread = np.where(np.ptp(exact, axis=0) > 0, exact.std(axis=0), abs(exact[0]))
    return Loss(list(map(quoted, names)), abs(rounded - exact).max(axis=0), own_error, spread)


def too_large_or_small() -> InputError:
    return InputError(
        "this model's numbers are too large or too small for float32: use ",
        Option("dtype", "float64"),
    )


@np.errstate(over="ignore")
def _values(model: Model, x: Array, maths: Maths) -> Array:
    parts = []
    for rows in np.split(x.astype(maths.precision.name), len(x) // SAMPLES_AT_ONCE):
        code = NumpyCode(model, rows[:, None], maths)
        parts.append(code.result(code.arithmetic.value)[:, 0])
    return np.vstack(parts)
