"""Which past values a step reads: a view of each output, and then one of each varying input."""

from __future__ import annotations

import numpy as np

from bpfast.series.autoregression import residual_squares
from bpfast.series.dynamics.records import Records
from bpfast.series.windows import View, lag_table
from bpfast.utils.arrays import Array

ORDERS = (1, 2, 3, 4, 6, 9, 14)
STEPS_PER_LAG = 8  # that a linear model needs, and a record's length for each step of reach
MAX_LINEAR_WEIGHTS = 250  # beyond the second order: a free run's cost grows with their square
MAX_DELAY = 100
MAX_DELAY_STEPS = 4000  # in which the delays are sought
DELAY_ORDER = 6  # past outputs in that search: enough to filter the noise of a low-order plant
CLEAR_EFFECT = 3  # times the cost of a lag: chance gains that much in under one search in 100
Lags = tuple[View, ...]
Delays = dict[int, set[int]]  # by channel: the steps after which an input reaches the outputs


def lags_of(records: Records, order: int, delays: Delays) -> Lags:
    """``order`` past outputs, and one more than that of each input from each of its delays on."""
    outputs = [View(o, 0, tuple(range(1, order + 1))) for o in range(len(records.outputs))]
    inputs = [
        View(channel, 0, tuple(sorted({first + k for first in firsts for k in range(order + 1)})))
        for channel, firsts in delays.items()
    ]
    return (*outputs, *inputs)


def reach_of(lags: Lags) -> int:
    return max(view.reach for view in lags)


def width_of(lags: Lags) -> int:
    return sum(len(view.lags) for view in lags)


def affordable_orders(records: Records) -> list[int]:
    channels = len(records.outputs) + len(records.varying_inputs)
    room = min(records.known.sum(axis=0).min() / channels, _usual_length(records))
    most = min(room / STEPS_PER_LAG, max(2, MAX_LINEAR_WEIGHTS / channels / len(records.outputs)))
    return [order for order in ORDERS if order <= max(1, most)]


def _usual_length(records: Records) -> float:
    """Of the record that a step belongs to."""
    lengths = [len(span) for span in records.spans]
    return float(np.average(lengths, weights=lengths))


def find_delays(records: Records) -> Delays:
    """For each input and output, the newest of the lags that a regression clearly needs."""
    inputs, outputs = records.varying_inputs, range(len(records.outputs))
    steps = min(records.known.sum(axis=0).min(), MAX_DELAY_STEPS)
    most = int(min(MAX_DELAY, steps / len(inputs) / STEPS_PER_LAG / 2, _usual_length(records) / 8))
    if most < 2:
        return {channel: {0} for channel in inputs}
    mean, scale = records.scaling
    values = (records.values - mean) / scale
    ends = np.concatenate([np.array(span[most:], int) for span in records.spans])
    own = [View(o, 0, tuple(range(1, min(most, DELAY_ORDER) + 1))) for o in outputs]
    delays = {}
    for channel in inputs:
        views = {c: View(c, 0, tuple(range(most, -1, -1))) for c in inputs}
        tested, found = views.pop(channel), set()
        for o in outputs:
            at = ends[records.known[ends, o]][:MAX_DELAY_STEPS]
            others = lag_table((*own, *views.values()), values, at)
            found |= _onset(values[at, o], others, lag_table([tested], values, at))
        delays[channel] = found or {0}
    return delays


def _onset(target: Array, others: Array, oldest_first: Array) -> set[int]:
    """Empty if the input shows no effect. Its squares reveal a plant that ignores its sign."""
    rows, count = oldest_first.shape
    if rows < 2 * (others.shape[1] + 2 * count):
        return set()
    paired = np.stack([oldest_first, oldest_first**2], axis=2).reshape(rows, -1)
    squares = residual_squares(target, np.hstack([others, paired]))[others.shape[1] :: 2]
    # Each lag costs what Schwarz's criterion asks, and the run of lags that gains the most counts.
    gains = -rows * np.log(squares) - np.log(rows) * np.arange(count + 1)
    runs = gains - np.minimum.accumulate(gains)
    return {count - int(np.argmax(runs))} if runs.max() > CLEAR_EFFECT * np.log(rows) else set()
