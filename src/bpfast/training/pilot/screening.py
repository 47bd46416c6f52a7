"""Turns a table's wild cells into gaps, and says which they were."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bpfast.data.arrays import X_TABLE
from bpfast.data.dataset import Dataset
from bpfast.data.missing import isolated_values, looks_like_code
from bpfast.data.outliers import named_cells
from bpfast.training.far_targets import without_targets
from bpfast.training.pilot.effort import Effort
from bpfast.training.pilot.outliers import (
    Residuals,
    is_scattered,
    residuals_of,
    stand_out,
    wild_rows,
)
from bpfast.training.pilot.pilot import Pilot
from bpfast.utils.arrays import Array

NO_READING = 20  # times as far out as any other value
GROSS = 20  # standard deviations; a miss that can hide a target's scale
REPEATED = 3  # a value that comes so often is a code or a plateau, and no accident
NOISIER = 2  # times the usual variance; less may be chance, and costs little


def complete_rows(data: Dataset) -> Array:
    """Those without a gap in their inputs, or all if those are under half."""
    complete = ~np.isnan(data.x[:, data.inputs.gaps]).any(axis=1)
    return complete | (complete.mean() < 0.5)


def without_input_codes(data: Dataset) -> Dataset:
    """A far value that recurs and looks like no code is a setting, such as -196 degrees."""
    plain = data.x[:, : data.inputs.plain]
    codes = tuple(
        (column, value)
        for (column, value), distance in isolated_values(plain).items()
        if looks_like_code(value)
        or value == 0
        or (distance > NO_READING and (data.x[:, column] == value).sum() < REPEATED)
    )
    notes = [named_cells(data, X_TABLE, c, data.x[:, c] == code) for c, code in codes]
    return replace(data.with_codes(codes, ()), wild=(*data.wild, *notes)) if codes else data


def without_wild_targets(
    data: Dataset, fit: Callable[..., Pilot], effort: Effort, forced: bool
) -> tuple[Dataset, Pilot, Array | None]:
    """Also a pilot of what is left, and each row's emphasis. Isolated values are set aside at
    first, since one of them can hide all else from a process."""
    isolated, aside = isolated_values(data.y), np.zeros(data.y.shape, bool)
    for output, value in isolated:
        aside[:, output] |= data.y[:, output] == value
    pilot, complete = fit(data.with_target_gaps(aside)), complete_rows(data)
    outputs = range(len(data.outputs))
    pilot, aside = _on_hidden_scales(data, fit, effort, pilot, aside)
    found = list(effort.map(lambda o: residuals_of(data, pilot, o, effort.stop), outputs))

    wild, settled = np.zeros((2, *aside.shape), bool)
    for (output, value), distance in isolated.items():
        cells = data.y[:, output] == value
        if found[output] is None or cells.sum() >= REPEATED:
            settled[:, output] |= cells
            plain_code = distance > NO_READING and (
                looks_like_code(value) or cells.sum() < REPEATED
            )
            if plain_code or is_scattered(data, pilot, output, cells):
                wild[:, output] |= cells
    for output, residuals in enumerate(found):
        if residuals:
            undecided = ~np.isnan(data.y[:, output]) & (data.weight > 0) & ~settled[:, output]
            unreached = np.isnan(residuals.values)
            wild[:, output] |= undecided & unreached & aside[:, output]
            undecided &= ~unreached
            judged = np.flatnonzero(undecided & complete)
            wild[wild_rows(data, pilot, output, residuals, judged, forced), output] = True
            rough = undecided & ~complete  # their gaps give these rows a scatter of their own
            wild[:, output] |= rough & aside[:, output]
            wild[rough, output] |= stand_out(residuals.scores[rough], residuals.scores[judged])

    clean = without_targets(data, wild)
    return clean, pilot if (wild == aside).all() else fit(clean), _emphasis(clean, found, complete)


def _on_hidden_scales(
    data: Dataset, fit: Callable[..., Pilot], effort: Effort, pilot: Pilot, aside: Array
) -> tuple[Pilot, Array]:
    """A value a thousand times too small is no outlier on the plain scale, but it spoils the
    logarithm. So such values are set aside too, if a transform then wins."""
    if not (passed_over := pilot.passed_over).any():
        return pilot, aside
    rest, more = data.with_target_gaps(aside), aside.copy()
    forced = fit(rest, insist=True)
    for output in np.flatnonzero(passed_over).tolist():
        if residuals := residuals_of(rest, forced, output, effort.stop):
            more[:, output] |= abs(residuals.scores) > GROSS
    if (more == aside).all() or (more ^ aside).sum(axis=0).max() > len(data) / 10:
        return pilot, aside
    second = fit(data.with_target_gaps(more))
    return (second, more) if (passed_over & ~second.passed_over).any() else (pilot, aside)


def _emphasis(data: Dataset, found: list[Residuals | None], complete: Array) -> Array | None:
    """Rows that lack an input which matters are noisier than the rest, and count less for it."""
    emphasis = np.ones(len(data))
    for residuals in found:
        if residuals is None or complete.all():
            continue
        known = ~np.isnan(residuals.values) & (data.weight > 0)
        if not (known & complete).any():
            continue
        usual = np.mean(residuals.values[known & complete] ** 2)
        for column in np.flatnonzero(data.inputs.gaps):
            rows = np.isnan(data.x[:, column]) & known
            misses = residuals.values[rows]
            # The gap's flag takes up their mean, but not for a lone row while that is held out.
            variance = np.var(misses) if len(misses) > 1 else misses @ misses
            if variance > NOISIER * usual:
                emphasis[rows] = np.minimum(emphasis[rows], max(usual / variance, 1e-6))
    return emphasis / emphasis.mean() if emphasis.min() < 1 else None
