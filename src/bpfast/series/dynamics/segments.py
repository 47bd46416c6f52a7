"""Divides the records. A *segment* is a range of steps that is run freely, starting from the
measured outputs before it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from bpfast.series.dynamics.records import Records
from bpfast.utils.arrays import divide_up

HELD_EVERY = 4  # a quarter is held out
MAX_HORIZON = 1024  # steps; long enough for errors to build up, as they will in a simulation


def hold_out(records: Records) -> tuple[list[range], list[range]]:
    """The segments to train on, and those to judge by: every fourth record if there are that many,
    or else the end of each."""
    spans = records.spans
    if len(spans) >= HELD_EVERY:
        held = list(spans[HELD_EVERY // 2 :: HELD_EVERY])
        if 1 / 8 <= steps_in(held) / steps_in(spans) <= 1 / 2:  # else their lengths are too unlike
            return [span for span in spans if span not in held], held
    train, held = [], []
    for span in spans:  # by measured values, so that a long gap is not all that is held out
        counts = np.cumsum(records.known[span.start : span.stop].sum(axis=1))
        end = int(np.searchsorted(counts, counts[-1] * (1 - 1 / HELD_EVERY))) + 1
        train.append(span[:end])
        held.append(span[end:])
    return train, [span for span in held if span]


def within_reach(records: Records, segments: Sequence[range], reach: int) -> list[range]:
    """Without the first steps of a record, whose lags would lie before it."""
    earliest = records.first_steps[[segment.start for segment in segments]] + reach
    parts = (range(max(s.start, at), s.stop) for s, at in zip(segments, earliest, strict=True))
    return [part for part in parts if part]


def steps_in(segments: Iterable[range]) -> int:
    return sum(map(len, segments))


def cut(records: Records, segments: Sequence[range], horizon: int) -> list[range]:
    """Into even parts of about ``horizon`` steps at most. No new part begins after a gap."""
    parts = []
    for segment in segments:
        ends = np.linspace(segment.start, segment.stop, divide_up(len(segment), horizon) + 1)
        inner = [end for end in ends[1:-1].astype(int).tolist() if records.known[end - 1].all()]
        parts += [range(*part) for part in pairwise([segment.start, *inner, segment.stop])]
    return parts


def staggered(records: Records, segments: Sequence[range], horizon: int, times: int) -> list[range]:
    """Cut up that many times over, each time from later starts."""
    later = (
        s[turn * min(horizon, len(s)) // times :] for turn in range(1, times) for s in segments
    )
    return cut(
        records, [*segments, *(s for s in later if records.known[s.start - 1].all())], horizon
    )


def sample(records: Records, segments: Sequence[range], values: int) -> list[range]:
    """Evenly spread ones, with about that many values of the outputs."""
    share = values / (steps_in(segments) * len(records.outputs))
    count = min(len(segments), math.ceil(share * len(segments)))
    return [segments[k] for k in np.linspace(0, len(segments) - 1, count).round().astype(int)]
