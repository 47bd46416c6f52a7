"""The inputs of a forecast: series whose future is known, such as prices or holidays."""

from __future__ import annotations

from typing import Any

import numpy as np

from bpfast.data.columns import Columns, learn_columns
from bpfast.series.series import MAX_SERIES, Series, as_frame, filled
from bpfast.utils.arrays import Array
from bpfast.utils.errors import InputError, Option
from bpfast.utils.limits import apparent_shape, require_room

INPUTS = Option("inputs")
QUICK_LAGS = 3  # of each input, where a regression only has to show roughly what they do
ROWS_PER_COLUMN = 4


def read_inputs(
    given: Any, series: Series, horizon: int, like: Columns | None = None
) -> tuple[Columns | None, Array]:
    """Their columns, which must be those of ``like`` if that is given, and ``[time, input]`` on the
    series' grid up to the horizon. Gaps in the past are interpolated."""
    needed = len(series.values) + horizon
    if given is None:
        return None, np.empty((needed, 0))
    given, index = as_frame(given), None
    require_room(INPUTS, apparent_shape(given))
    if hasattr(given, "iloc"):
        from bpfast.series.timeline import place_rows, split_times

        given, index = split_times(given)
    columns, values = (
        (like, like.read(given, INPUTS)[0]) if like else learn_columns(given, INPUTS)[:2]
    )
    if len(columns) > MAX_SERIES:
        raise InputError(INPUTS, f" has {len(columns)} columns, but the limit is {MAX_SERIES}")
    if index is not None and series.timeline:
        timeline, places = place_rows(index, "inputs")
        places = places + series.timeline.steps_to(timeline, "inputs")
    else:
        places = _places_by_row(len(values), series, horizon)
    grid, inside = np.full((needed, len(columns)), np.nan), (places >= 0) & (places < needed)
    grid[places[inside]] = values[inside]
    for name, column in zip(columns.labels("input"), grid.T, strict=True):
        for step in np.flatnonzero(np.isnan(column[len(series.values) :])):
            time = series.labels([len(series.values) + step])[0]
            raise InputError(INPUTS, f" must be known up to the horizon: {name} is not, at {time}")
        if np.isnan(column[: len(series.values)]).mean() > 0.5:
            raise InputError(INPUTS, f": {name} has more gaps than values beside the series")
    return columns, np.transpose([*map(filled, grid.T)])


def _places_by_row(count: int, series: Series, horizon: int) -> Array:
    """The rows beside the series' own come first. Empty last rows of it are already the future."""
    own, after = series.places, series.places.max() + 1
    if not len(own) + max(len(series.values) + horizon - after, 0) <= count <= len(own) + horizon:
        raise InputError(
            INPUTS,
            f" has {count} rows, but needs {len(own) + horizon}: one for each row of the series, "
            "and one for each step ahead",
        )
    return np.append(own, after + np.arange(count - len(own)))


def recent(inputs: Array) -> Array:
    """``[time, column]``: their present and last few values, as far as there are rows to spare."""
    rows, count = inputs.shape
    lags = np.arange(min(QUICK_LAGS, rows // (ROWS_PER_COLUMN * max(count, 1))))
    return inputs[np.maximum(np.arange(rows)[:, None] - lags, 0)].reshape(rows, -1)


def unexplained(values: Array, inputs: Array) -> Array:
    """One series, which may have gaps, less what a regression with a trend puts down to the
    inputs."""
    columns, known = recent(inputs), ~np.isnan(values)
    if not columns.size:
        return values
    columns = columns - columns.mean(axis=0)
    columns /= np.maximum(abs(columns).max(axis=0), 1e-300)
    table = np.column_stack([np.ones(len(values)), np.linspace(-1, 1, len(values)), columns])
    return values - columns @ np.linalg.lstsq(table[known], values[known])[0][2:]
