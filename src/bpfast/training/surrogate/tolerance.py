"""The error that a user allows, and how a model's validation rows stand against it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bpfast.data.columns import Columns
from bpfast.model.predictions import Predictions
from bpfast.training.options import Options
from bpfast.utils.arrays import Array
from bpfast.utils.errors import InputError, Message, Option, Row

WIDE_RANGE = 10  # of what a tolerance allows over the rows, from which relative errors matter


class Tolerance(NamedTuple):
    atol: Array  # for each target; infinite if it has no tolerance
    rtol: Array

    @classmethod
    def of(cls, options: Options, outputs: Columns) -> Tolerance | None:
        if options.atol is None and options.rtol is None:
            return None
        atol, rtol = (_by_target(name, getattr(options, name), outputs) for name in cls._fields)
        free = np.isnan(atol) & np.isnan(rtol)
        own = cls(np.where(free, np.inf, np.nan_to_num(atol)), np.nan_to_num(rtol))
        if free.all() or not (own.atol + own.rtol).all():
            raise InputError(Option("atol"), " or ", Option("rtol"), " must be more than zero")
        return own

    def at(self, y: Array) -> Array:
        return self.atol + self.rtol * abs(y)

    def ratios(self, predicted: Array, y: Array) -> Array:
        """Each error over what is allowed, and zero at a gap."""
        errors = abs(predicted - y)
        with np.errstate(all="ignore"):
            return np.where(errors > 0, errors / self.at(y), 0)

    def is_relative(self, y: Array) -> Array:
        """For each target, whether far more is allowed of its large values than of its small."""
        allowed = self.at(y)
        return np.fmax.reduce(allowed) > WIDE_RANGE * np.fmin.reduce(allowed)


def _by_target(name: str, given: Any, outputs: Columns) -> Array:
    values = np.full(len(outputs), np.nan)
    if isinstance(given, Mapping):
        for key, value in given.items():
            values[outputs.place(key, Option(name))] = value
    elif isinstance(given, list) and len(given) != len(outputs):
        raise InputError(Option(name), f" has {len(given)} entries for {len(outputs)} targets")
    elif given is not None:
        values[:] = given
    return values


@dataclass(frozen=True, eq=False, repr=False)
class ToleranceCheck:
    """How a fit's validation rows stand against ``atol`` and ``rtol``.

    Attributes
    ----------
    met : bool
        Whether every one of them is within the tolerance.
    worst : float
        The largest error, as a multiple of what the tolerance allows there.
    row : int
        The row with that error, counted from 0 in ``X``, or in the validation rows if given.
    target : str
        The name of the target with that error.
    missed : array of int
        The rows that are not within the tolerance, the worst first.
    rows : int
        How many rows were checked.

    Examples
    --------
    >>> import numpy as np
    >>> import bpfast
    >>> x = np.linspace(1, 2, 40)
    >>> bpfast.train_restarts(x, x**2, n_starts=20, rtol=0.01).tolerance.met
    True
    """

    met: bool
    worst: float
    row: int
    target: str
    missed: Array
    rows: int
    _place: Row

    @classmethod
    def of(cls, tolerance: Tolerance, held: Predictions) -> ToleranceCheck:
        """:meta private:"""
        data, ratios = held.data, tolerance.ratios(held.outputs, held.data.y)
        by_row = ratios.max(axis=1)
        order = np.argsort(-by_row, kind="stable")
        first, missed = int(order[0]), data.numbers[order[: (by_row > 1).sum()]]
        target = data.outputs.label(int(ratios[first].argmax()), "y")
        worst, row = float(by_row[first]), int(data.numbers[first])
        return cls(worst <= 1, worst, row, target, missed, len(data), data.row(first))

    def message(self) -> Message:
        """:meta private:"""
        if self.met:
            return Message(
                f"tolerance met on all {self.rows:,} validation rows; "
                f"the largest error is {self.worst:.0%} of it"
            )
        return Message(
            f"The tolerance is missed on {len(self.missed):,} of {self.rows:,} validation rows. "
            f"The largest error is {self.worst:.3g} times what it allows, for {self.target} at ",
            self._place,
            ".",
            " No error is allowed where a target is zero, unless there is an "
            * (self.worst == np.inf),
            *[Option("atol"), "."] * (self.worst == np.inf),
        )

    def __repr__(self) -> str:
        return str(self.message())
