"""The regular grid of times that a pandas index lies on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bpfast.utils.arrays import Array
from bpfast.utils.errors import InputError, Row

DAY = pd.Timedelta(days=1)
MAX_STEPS_PER_ROW = 2
MAX_STRAY = 0.2  # of a step, by which a logger's clock may be off


@dataclass(frozen=True, eq=False)
class Timeline:
    first: Any
    step: Any  # a pandas offset for dates, else a number of periods or a number
    name: Any
    seasons: tuple[int, ...] = ()  # those that the calendar suggests, in steps

    def times(self, count: int) -> pd.Index:
        if isinstance(self.first, pd.Timestamp):
            return pd.date_range(self.first, periods=count, freq=self.step, name=self.name)
        if isinstance(self.first, pd.Period):
            every = pd.period_range(self.first, periods=count * self.step, name=self.name)
            return every[:: self.step]
        return pd.Index(self.first + self.step * np.arange(count), name=self.name)

    def steps_to(self, other: Timeline, subject: str = "series") -> int:
        """From this grid's first time to that of another one like it."""
        ours, theirs = (" to ".join(spell(each.times(2))) for each in (self, other))
        unlike = InputError(f"{subject} steps from {theirs}, but the forecast's steps from {ours}")
        try:
            earlier, later = sorted([self.first, other.first])
            if isinstance(self.first, pd.Period):
                steps, ratio = (later - earlier).n / self.step, other.step / self.step
            elif isinstance(self.step, pd.offsets.BaseOffset):  # which differ in length
                steps = _calendar_steps(earlier, later, self.step)
                ratio = _calendar_steps(other.first, other.times(13)[-1], self.step) / 12
            else:
                steps, ratio = (later - earlier) / self.step, other.step / self.step
        except (TypeError, ValueError):
            raise unlike from None
        if abs(ratio - 1) > MAX_STRAY:
            raise unlike
        return round(steps) if self.first <= other.first else -round(steps)


def _calendar_steps(earlier: Any, later: Any, step: Any) -> int:
    if later.tz is not None:
        later = later.tz_convert(earlier.tz)
    if months := getattr(step, "months", 0) or isinstance(step, pd.offsets.MonthEnd) * step.n:
        return round((12 * (later.year - earlier.year) + later.month - earlier.month) / months)
    return int(np.argmin(abs(pd.date_range(earlier, later + step, freq=step) - later)))


def split_times(given: Any) -> tuple[Any, pd.Index | None]:
    """The values of a Series or DataFrame, and their times if it has any.

    Numbers count as times only in a named index: an unnamed one holds old row numbers, and
    sorting by those would undo the order that the user made.
    """
    index = given.index
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
        return given, index
    if given.ndim == 2:
        dated = [name for name, dtype in given.dtypes.items() if dtype.kind == "M"]
        if len(dated) == 1:
            return split_times(given.set_index(dated[0]))
    if index.dtype.kind in "iuf":
        return given, None if index.name is None else index
    if index.inferred_type in ("date", "datetime", "string"):
        dates = pd.to_datetime(index, format="ISO8601", errors="coerce")
        return given, None if dates.isna().all() else dates
    return given, None


def place_rows(index: pd.Index, subject: str = "series") -> tuple[Timeline, Array]:
    """The grid, and each row's step on it."""
    if index.hasnans:
        raise InputError(f"{subject} has no date at ", Row(int(np.argmax(index.isna()))))
    times = index.unique().sort_values()
    if len(times) < 2:
        raise InputError(f"every row of {subject} has the same date, {spell(times)[0]}")
    if isinstance(times, pd.DatetimeIndex):
        return _place_dates(index, times, subject)
    if isinstance(times, pd.PeriodIndex):
        step, places = _even_steps(index, index.array.asi8, subject)
        seasons = _place_dates(times.to_timestamp(), times.to_timestamp(), subject)[0].seasons
        return Timeline(times[0], int(step), index.name, seasons), places
    step, places = _even_steps(index, index.to_numpy(), subject)
    return Timeline(times[0], step, index.name), places


def even_interval(index: pd.Index, subject: str) -> float | None:
    """The step of times that ascend without a gap: in seconds for dates and durations, and None
    where the calendar's steps differ in length."""
    timeline, places = place_rows(index, subject)
    for row in np.flatnonzero(np.diff(places) != 1):
        fault = "skip a step" if places[row + 1] > places[row] else "do not ascend"
        span = " to ".join(spell(index[row : row + 2]))
        raise InputError(f"the times of {subject} are not evenly spaced: they {fault} from {span}")
    if isinstance(index, pd.PeriodIndex) or isinstance(timeline.step, pd.offsets.BaseOffset):
        days = getattr(timeline.step, "days", 0)
        return days * DAY.total_seconds() if days else None
    mean = (index[-1] - index[0]) / (len(index) - 1)
    return mean.total_seconds() if isinstance(mean, pd.Timedelta) else float(mean)


def _place_dates(index: Any, times: Any, subject: str) -> tuple[Timeline, Array]:
    clock, first = index.tz_localize(None), times[0]
    days = (clock - clock.min()) / DAY
    typical = np.median(np.diff(np.unique(days)))
    if typical >= 28:  # months differ in length, and a reading may be taken on any day of one
        months = (clock.year * 12 + clock.month).to_numpy()
        if len(np.unique(months)) == len(times) and np.ptp(np.diff(np.unique(days))) > 0:
            count, places = _even_steps(index, months, subject)
            count = int(count)
            step: Any = pd.DateOffset(months=count)
            if times.is_month_end.all() or first.day > 28:
                step, first = pd.offsets.MonthEnd(count), first + pd.offsets.MonthEnd(0)
            yearly = (12 // count,) if count in (1, 2, 3, 4, 6) else ()
            return Timeline(first, step, index.name, yearly), places
    if typical == 1 and days.max() > 7 and (clock.day_of_week < 5).all():
        dates = clock.to_numpy().astype("datetime64[D]")
        places = _even_steps(index, np.busday_count(dates.min(), dates), subject)[1]
        return Timeline(first, pd.offsets.BDay(), index.name, (5,)), places
    # Days follow the wall clock through summer time, and hours do not.
    elapsed = (clock - clock.min()) if typical >= 1 else (index - first)
    length, places = _even_steps(index, elapsed.to_numpy(), subject)
    length = pd.Timedelta(length)
    whole_days = length % DAY == pd.Timedelta(0)
    step = pd.DateOffset(days=length.days) if whole_days else length
    cycles = [DAY / 24 / length, DAY / length, 7 * DAY / length]
    seasons = tuple(int(c) for c in cycles if c >= 2 and c.is_integer())
    seasons += {1: (365,), 7: (52,)}.get(length.days, ())
    return Timeline(first, step, index.name, seasons), places


def _even_steps(index: pd.Index, numbers: Array, subject: str) -> tuple[Any, Array]:
    """The usual distance between neighbours, and each row's count of it from the first."""
    distinct, rows, inverse = np.unique(numbers, return_index=True, return_inverse=True)

    def between(gap: Any) -> str:
        return "from " + " to ".join(spell(index[rows[gap : gap + 2]]))

    gaps = np.diff(distinct)
    step = np.sort(gaps)[(len(gaps) - 1) // 2]
    ratios = gaps / step
    uneven = (abs(ratios - ratios.round()) > MAX_STRAY) | (ratios < 0.5)
    if uneven.any():
        raise InputError(
            f"the times of {subject} are not evenly spaced: {between(np.argmax(uneven))} is "
            f"{ratios[uneven][0]:.2g} of the usual step; resample it, or pass its values alone"
        )
    if ratios.sum() > MAX_STEPS_PER_ROW * len(distinct):
        raise InputError(
            f"{subject} has more gaps than values; the longest is {between(np.argmax(ratios))}"
        )
    return step, np.append(0, np.cumsum(ratios.round())).astype(int)[inverse]


def spell(times: pd.Index) -> list[str]:
    if times.dtype.kind == "f":
        return [f"{time:.12g}" for time in times]
    return list(times.astype(str))
