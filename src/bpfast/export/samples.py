"""Made-up rows like a model's training rows, of which it keeps none."""

from __future__ import annotations

import numpy as np

from bpfast.model.model import Model
from bpfast.utils.arrays import Array
from bpfast.utils.random import Purpose, generator

CANDIDATES = 100  # for an example


def drawn_rows(model: Model, count: int) -> Array:
    domain = model.known_domain
    counts = domain.counts if domain.counts.any() else np.ones(len(domain.counts))
    return domain.draw(model.inputs, counts, count, generator(0, Purpose.domain))


def example_row(model: Model) -> Array:
    """An ordinary row without gaps, in round numbers. The middle of the ranges may be no such."""
    inputs, rows = model.inputs, drawn_rows(model, CANDIDATES)
    for variable in inputs.variables:
        columns, middle = variable.columns, np.clip(0, inputs.low, inputs.high)
        fill = variable.cells(np.zeros(1)) if variable.levels else middle[columns]
        rows[:, columns] = np.where(np.isnan(rows[:, columns]), fill, rows[:, columns])
    row, spans = rows[model.known_domain.novelty(rows).argmin()], np.ptp(rows, axis=0)
    decimals = np.ceil(-np.log10(np.maximum(spans / 100, 1e-300))).astype(int)
    decimals[model.known_domain.whole] = 0
    row[: inputs.plain] = list(map(round, row[: inputs.plain].tolist(), decimals.tolist()))
    return np.clip(row, inputs.low, inputs.high)
