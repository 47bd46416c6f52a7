"""The user's records of inputs and outputs, checked and laid end to end."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from bpfast.data.arrays import cell_at
from bpfast.data.columns import Columns, learn_columns
from bpfast.series.series import as_frame, filled
from bpfast.utils.arrays import Array, first_true
from bpfast.utils.errors import InputError
from bpfast.utils.limits import apparent_shape, require_room

MAX_CHANNELS = 20  # inputs, and outputs: every lag of each is an input of the nets
MIN_STEPS = 30  # in all: a quarter is held out, and the rest must fix a first-order model
MIN_RECORD_STEPS = 8
MAX_INTERVAL_ERROR = 0.02  # the share by which two clocks' steps may differ


class Signal(NamedTuple):
    """The inputs or the outputs of one record."""

    columns: Columns
    values: Array  # [step, channel]
    times: Any  # a pandas index, or None
    interval: float | None  # between steps; in seconds, if the times are dates or durations


@dataclass(frozen=True, eq=False)
class Records:
    inputs: Columns
    outputs: Columns
    values: Array  # [step, channel]: the outputs, with their gaps filled, and then the inputs
    known: Array  # [step, output]
    spans: tuple[range, ...]  # of each record
    interval: float | None

    @property
    def measured(self) -> Array:
        """The outputs, with NaN in their gaps."""
        return np.where(self.known, self.values[:, : len(self.outputs)], np.nan)

    @cached_property
    def first_steps(self) -> Array:
        """For each step, where its record begins."""
        return np.repeat([span.start for span in self.spans], list(map(len, self.spans)))

    @property
    def varying_inputs(self) -> list[int]:
        """As channels."""
        return (len(self.outputs) + np.flatnonzero(~self.inputs.constant)).tolist()

    @cached_property
    def scaling(self) -> tuple[Array, Array]:
        """Each channel's mean and standard deviation, or 1 for a constant's."""
        size = np.maximum(abs(self.values).max(axis=0), 1e-300)  # so that no square overflows
        constant = np.append(self.outputs.constant, self.inputs.constant)
        shrunk = self.values / size
        return shrunk.mean(axis=0) * size, np.where(constant, 1, shrunk.std(axis=0) * size)


def read_records(u: Any, y: Any) -> Records:
    us, ys = _listed(u), _listed(y)
    if len(us) != len(ys):
        raise InputError(f"u holds {len(us)} records, but y holds {len(ys)}")
    pairs: list[tuple[Signal, Signal]] = []
    for number, given in enumerate(zip(us, ys, strict=True)):
        names = [name + f"[{number}]" * (len(us) > 1) for name in "uy"]
        like = [signal.columns for signal in pairs[0]] if pairs else [None, None]
        own_u, own_y = map(read_signal, given, names, like)
        require_whole(own_u, names[0])
        _require_paired(own_u, own_y, *names)
        pairs.append((own_u, own_y))
    intervals = [signal.interval for pair in pairs for signal in pair if signal.interval]
    for own_interval in intervals:
        require_interval(own_interval, intervals[0], "one of the records", "the first")
    all_u, all_y = (np.vstack([pair[side].values for pair in pairs]) for side in (0, 1))
    inputs = pairs[0][0].columns.widened(all_u)
    outputs = pairs[0][1].columns.with_gaps_of(all_y).widened(all_y)
    for name, count in zip(outputs.labels("y"), np.sum(~np.isnan(all_y), axis=0), strict=True):
        if count < MIN_STEPS:
            raise InputError(f"too few steps: {name} has {count} values, and needs {MIN_STEPS}")
    if inputs.constant.all():
        raise InputError(
            "every input is constant, so the records cannot show what an input does: "
            "vary the inputs, or use forecast for a series without any"
        )
    whole = np.vstack([np.transpose([*map(filled, own.values.T)]) for _, own in pairs])
    ends = np.cumsum([0, *(len(own.values) for own, _ in pairs)]).tolist()
    spans = tuple(range(*span) for span in pairwise(ends))
    interval = intervals[0] if intervals else None
    return Records(inputs, outputs, np.hstack([whole, all_u]), ~np.isnan(all_y), spans, interval)


def _listed(given: Any) -> list[Any]:
    """A list of equally long lists is one table, unless those are too long to be its rows."""
    if len(apparent_shape(given)) > 2:
        return list(given)
    if not isinstance(given, list | tuple) or not given:
        return [given]
    if isinstance(given[0], dict):
        return list(given)
    shapes = {apparent_shape(item)[:1] for item in given}
    too_long = () not in shapes and max(shapes)[0] > min(len(given), MAX_CHANNELS)
    return list(given) if too_long else [given]


def read_signal(given: Any, subject: str, like: Columns | None = None) -> Signal:
    """``like`` names the columns that it must have."""
    given, times, interval = as_frame(given), None, None
    require_room(subject, apparent_shape(given))
    if hasattr(given, "iloc"):
        from bpfast.series.timeline import even_interval, split_times

        given, times = split_times(given)
        if times is None and given.index.dtype.kind == "f":  # fractions are no row numbers
            times = given.index
        if times is not None and len(times) > 1:
            interval = even_interval(times, subject)
    if like is not None:
        return Signal(like, like.read(given, subject)[0], times, interval)
    columns, values, _ = learn_columns(given, subject)
    if len(columns) > MAX_CHANNELS:
        raise InputError(
            f"{subject} has shape {values.shape}: time goes down the rows, "
            f"and the limit is {MAX_CHANNELS} channels"
        )
    return Signal(columns, values, times, interval)


def require_whole(signal: Signal, subject: str) -> None:
    if np.isnan(signal.values).any():
        place = cell_at(first_true(np.isnan(signal.values)), signal.columns.names, None)
        raise InputError(subject, " has a gap at ", place, ", but only outputs may have gaps")


def require_interval(found: float, wanted: float, subject: str, other: str) -> None:
    if abs(found / wanted - 1) > MAX_INTERVAL_ERROR:
        raise InputError(
            f"{subject} has a time step of {found:g}, but {other} has {wanted:g}: resample it"
        )


def _require_paired(u: Signal, y: Signal, u_name: str, y_name: str) -> None:
    if len(u.values) != len(y.values):
        raise InputError(f"{u_name} has {len(u.values)} steps, but {y_name} has {len(y.values)}")
    if u.times is not None and y.times is not None and not u.times.equals(y.times):
        raise InputError(f"{u_name} and {y_name} have different times")
    if len(u.values) < MIN_RECORD_STEPS:
        raise InputError(
            f"too few steps: {u_name} has {len(u.values)}, and a record needs {MIN_RECORD_STEPS}"
        )
    for column in np.flatnonzero(np.isnan(y.values).all(axis=0)).tolist():
        raise InputError(f"{y_name} has no value of {y.columns.label(column, 'y')}")
