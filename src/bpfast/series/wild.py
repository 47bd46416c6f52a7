"""Finds the values of a series that are no readings of it: spikes, and codes for "missing".

Real extremes stay. A heavy tail has lesser extremes that lead up to its greatest, a change of level
lasts, and a real peak comes back at even intervals.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import product
from math import comb
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bpfast.data.columns import Columns
from bpfast.data.missing import isolated_values
from bpfast.series.inputs import read_inputs, unexplained
from bpfast.series.season import COMMON, find_season
from bpfast.series.series import MIN_POINTS, Series, filled, read_series
from bpfast.series.transform import Transform
from bpfast.utils.arrays import Array
from bpfast.utils.errors import Message, Option
from bpfast.utils.text import list_names

MIN_JUDGED = 15  # with fewer, the others say too little about how far a value may stray
REACH = 2  # neighbours on each side, whose median two spikes in a row cannot move
MIN_GAP = 2.5  # between the least spike and the greatest ordinary departure, as a ratio
MAX_SPIKES = 0.1  # of the values; any more are how the series behaves
MAX_ZEROS = 1 / 3  # likewise, for a sensor's dropouts
MIN_CYCLES = 4  # for a phase's median to withstand a spike
MAX_SEASON_POINTS = 3000  # in which a season is sought
MAX_EVENTS = 200  # in which a period is sought
MAX_SLACK = 2  # steps by which a peak may come early or late
MIN_LINKED = 0.6  # of the peaks have a successor, which leaves room for some true spikes among them
MAX_CHANCE = 0.1  # that spikes at random would seem to recur; three evenly spaced ones just pass


class Screening(NamedTuple):
    """How a forecast reads its series, and any later one."""

    missing: Any  # the codes that the user named
    robust: bool

    def read(
        self, given: Any, inputs: Any, horizon: int, like: Columns | None = None
    ) -> tuple[Series, Columns | None, Array]:
        """The series, and what ``read_inputs`` gives. Each wild value that the inputs do not
        explain is named in a note, and replaced by a gap."""
        series = read_series(given, self.missing)
        columns, known = read_inputs(inputs, series, horizon, like)
        values, notes = series.values.copy(), list(series.notes)
        seasons = series.timeline.seasons if series.timeline else ()
        for name, column in zip(series.names, values.T, strict=True) if self.robust else ():
            wild = wild_places(column, seasons)
            if columns and wild.any():
                wild &= wild_places(unexplained(column, known[: len(column)]), seasons)
            places = np.flatnonzero(wild)
            if len(places) and np.count_nonzero(~np.isnan(column)) - len(places) >= MIN_POINTS:
                found = list_names([f"{value:g}" for value in dict.fromkeys(column[places])], 6)
                notes.append(
                    Message(
                        f"{name} has {found} at {series.listed(places)}, far from the other "
                        "values. Each is taken for a gap; ",
                        Option("loss", "squared"),
                        " keeps them.",
                    )
                )
                column[places] = np.nan
        return replace(series, values=values, notes=tuple(notes)), columns, known


def wild_places(values: Array, seasons: tuple[int, ...]) -> Array:
    """A mask for one series, which may have gaps. ``seasons`` are those that are likely."""
    codes, suspects = np.zeros((2, len(values)), bool)
    for value in [*(value for _, value in isolated_values(values[:, None])), *_dropout(values)]:
        here = values == value
        if value and here.sum() > 1:
            codes |= here  # no real peak has the same height to the last digit
        elif here.mean() <= MAX_ZEROS:
            suspects |= here
    lasting = np.logical_and.accumulate(suspects[::-1])[::-1]
    suspects &= ~(lasting & (lasting.sum() > REACH))  # a new level, or a shutdown
    wild = codes | suspects & ~_recurring(suspects, seasons)
    rest = np.where(codes | suspects, np.nan, values)
    if np.count_nonzero(~np.isnan(rest)) < MIN_JUDGED or np.nanmin(rest) == np.nanmax(rest):
        return wild
    # Most positive series swing more as they grow.
    rest = Transform.of("sqrt" if np.nanmin(rest) >= 0 else None, filled(rest)).forward(rest)
    spikes = _spikes(rest, 0)
    # With the worst out of the way a season can be found, and lesser spikes stand out from that.
    calm = np.where(spikes, np.nan, rest)
    season = find_season(filled(calm)[-MAX_SEASON_POINTS:], seasons)
    if 1 < season <= len(values) / MIN_CYCLES:
        shape = _median_season(rest, filled(calm), season)
        # A narrow peak of the season may vary by as much as its own height.
        spikes = _spikes(rest - shape, abs(_departures(shape)))
    suspects |= np.where(wild, False, spikes)
    return codes | suspects & ~_recurring(suspects, seasons)


def _dropout(values: Array) -> list[float]:
    """A zero or a negative number that a positive series falls to again and again, but never nears.
    A trend or a season may widen the series' range so much that only its steps show this."""
    least = np.nanmin(values)
    rest = values[values > least]
    if np.count_nonzero(values == least) < 2 or len(rest) < MIN_JUDGED or least > 0:
        return []
    step = np.quantile(abs(np.diff(rest)), 0.75)
    return [least] if rest.min() > 2 * step > 0 else []


def _departures(values: Array) -> Array:
    """From the median of each value and its neighbours. There must be no gaps."""
    windows = sliding_window_view(np.pad(values, REACH, "reflect"), 2 * REACH + 1)
    return values - np.median(windows, axis=1)


def _spikes(values: Array, allowed: Array | float) -> Array:
    """The departures beyond those ``allowed`` that a wide gap parts from all lesser ones."""
    known = ~np.isnan(values)
    sizes = np.zeros(len(values))
    sizes[known] = abs(_departures(values[known]))
    sizes -= allowed
    steps = abs(np.diff(values[known]))
    usual, large = np.quantile(steps, [0.6, 0.75])
    if usual == 0:  # most of it lies on a floor, and whatever rises from there is the signal
        return np.zeros(len(values), bool)
    # A smooth series hardly departs from its medians, so its steps are the least yardstick.
    ranked = np.maximum(-np.sort(-sizes)[: int(MAX_SPIKES * len(steps)) + 1], 1.5 * large)
    # The heavier the tail that the lesser ones show, the wider its own gaps are.
    apart = np.flatnonzero(ranked[:-1] > ranked[1:] * np.maximum(MIN_GAP, ranked[1:] / usual))
    # A steep stretch, such as the fall after a flood, has large steps all around it.
    around = sliding_window_view(
        np.pad(steps, (2 * REACH + 1, 2 * REACH), "reflect"), 4 * REACH + 1
    )
    sizes[known] *= sizes[known] > MIN_GAP**2 * np.median(around, axis=1)
    return sizes >= (ranked[apart[-1]] if len(apart) else np.inf)


def _median_season(values: Array, calm: Array, season: int) -> Array:
    """For each time, its phase's median distance from the moving average of ``calm``."""
    sums = np.cumsum(np.append(0, calm))
    level = (sums[season:] - sums[:-season]) / season
    times = np.arange(len(values))
    rest = np.where(np.isnan(values), calm, values)
    rest = rest - np.interp(times, np.arange(len(level)) + (season - 1) / 2, level)
    cycles = np.pad(rest, (0, -len(rest) % season), constant_values=np.nan).reshape(-1, season)
    return np.nanmedian(cycles, axis=0)[times % season]


def _recurring(marked: Array, seasons: tuple[int, ...]) -> Array:
    """The marked places that follow or precede another by one period, if at some period they do so
    through most of the series, and more often than chance would have it."""
    places, count = np.flatnonzero(marked), len(marked)
    onsets = places[np.diff(places, prepend=-2) > 1][:MAX_EVENTS]
    periods = {int(span) for skip in (1, 2, 3) for span in onsets[skip:] - onsets[:-skip]}
    least, found = MAX_CHANCE, np.zeros(count, bool)
    for slack, period in product(range(MAX_SLACK + 1), sorted(periods)):
        near = np.convolve(marked, np.ones(2 * slack + 1), "same") > 0
        followed, preceded = np.zeros((2, count), bool)
        followed[:-period], preceded[period:] = near[period:], near[:-period]
        tries = onsets[onsets + period < count]
        links = np.count_nonzero(followed[tries])
        if links < max(MIN_LINKED * len(tries), (min(count / period, MAX_EVENTS) - 1) / 2):
            continue
        # A period that was read off these places has one link for free, and is one of many tried.
        free = period not in (*seasons, *COMMON)
        chance = comb(len(tries) - free, links - free) * near.mean() ** (links - free)
        if (chance := chance * len(periods) ** free) < least:
            least, found = chance, marked & (followed | preceded)
    return found
