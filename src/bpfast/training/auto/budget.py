"""What the automatic policy may spend. It counts operations, never seconds, so that a result does
not depend on the machine's load or cores."""

from __future__ import annotations

from dataclasses import replace

from bpfast.kernels.contract import Residuals
from bpfast.kernels.planning import cost_across_rows
from bpfast.training.options import DEFAULT_STARTS
from bpfast.training.recipe import Recipe

PER_ROOT_ROW = 3.6e8  # register operations; a core does about 2.5e9 a second
MANY_ROWS = 40_000  # a net that has settled on these needs only a few passes over any more
LANES = {"float32": 16, "float64": 8}
SLOPE_COST = 3  # in values: its row of J has less structure to save work by
MULTIPLY_ADDS_PER_OPERATION = 13  # on average, for the progress bar


def total_budget(rows: int, starts: int, slopes: float = 0.0) -> float:
    """Long tables need fewer passes than short ones, so it grows with the root of the rows, and of
    the ``slopes`` that come with each value."""
    more = (1 + SLOPE_COST * slopes) ** 0.5
    counted = min(rows, (rows * MANY_ROWS) ** 0.5)
    return PER_ROOT_ROW * counted**0.5 * more * max(starts / DEFAULT_STARTS, 0.1)


def epoch_price(recipe: Recipe, rows: int, residuals: Residuals | None) -> float:
    settings = replace(recipe, check_every=1).settings(rows)
    return cost_across_rows(recipe.shape, settings, rows, LANES[recipe.dtype], residuals)


def within(recipe: Recipe, price: float, allowance: float, max_epochs: int) -> Recipe:
    """The recipe with as many epochs as the allowance pays for, and at least one."""
    epochs = min(max(int(allowance / price), 1), max_epochs)
    return replace(recipe, epochs=epochs, check_every=max(1, epochs // 16))
