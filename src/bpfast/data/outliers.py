"""Says which cells lie far from the rest."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bpfast.data.arrays import X_TABLE, Y_TABLE, column_at
from bpfast.data.columns import Columns
from bpfast.data.dataset import Dataset
from bpfast.data.missing import Codes, isolated_values, looks_like_code
from bpfast.utils.arrays import Array, divide_up
from bpfast.utils.errors import Argument, Message, Option, joined
from bpfast.utils.text import list_names

MAX_NAMED = 5  # rows or columns, which keeps a summary short
INSPECTED_ROWS = 200  # they give a column's usual range to within a tenth
STRETCHED = 6  # times the range of the middle 80%; a hundred million normal values span 4.5
LEFT_OUT = Message("taken for a gap, unless ", Option("loss", "squared"))
USED = Message(
    "that harms the fit, unless ", Option("missing"), " names it or ", Option("loss", "robust")
)


class Screening(NamedTuple):
    """What a survey took for gaps. It is small, so a fit can keep it."""

    codes: Codes  # of the inputs
    target_gaps: tuple[Array, ...]  # their rows and columns
    notes: tuple[Message, ...]

    @classmethod
    def of(cls, screened: Dataset) -> Screening:
        return cls(screened.inputs.codes, np.isnan(screened.y).nonzero(), screened.wild)

    def applied_to(self, data: Dataset) -> Dataset:
        """The table that was surveyed."""
        cells = np.zeros(data.y.shape, bool)
        cells[self.target_gaps] = True
        data = data.with_codes(self.codes, ()).with_target_gaps(cells)
        return replace(data, wild=self.notes, screened=True)


def named_cells(
    data: Dataset, side: Argument, column: int, marked: Array, fate: Message = LEFT_OUT
) -> Message:
    values, columns = (data.x, data.inputs) if side == X_TABLE else (data.y, data.outputs)
    rows = np.flatnonzero(marked)
    shown = rows[:MAX_NAMED]
    distinct = dict.fromkeys(f"{value:g}" for value in values[shown, column])
    return Message(
        side,
        f" has {list_names(list(distinct))} at ",
        joined(", ", map(data.row, shown.tolist())),
        f" and {len(rows) - len(shown):,} more" * (len(rows) > len(shown)),
        ", ",
        column_at(column, columns.names),
        ", far from the rest: ",
        fate,
    )


def isolated_cells(data: Dataset) -> list[Message]:
    """For a fit that takes every value as it is."""
    found = []
    for side, values, columns in ((X_TABLE, data.x, data.inputs), (Y_TABLE, data.y, data.outputs)):
        for column in _suspect_columns(values, columns)[:MAX_NAMED]:
            own = values[:, column]
            for _, value in isolated_values(own[:, None]):
                found.append(named_cells(data, side, column, own == value, USED))
    return found


def _suspect_columns(values: Array, columns: Columns) -> list[int]:
    """A quick look, so that a clean table costs a short fit next to nothing."""
    if columns.classes is not None:
        return []
    some = np.sort(values[:: divide_up(len(values), INSPECTED_ROWS)], axis=0)
    tenth, each = (counts := (~np.isnan(some)).sum(axis=0)) // 10, np.arange(len(columns))
    usual = some[counts - 1 - tenth, each] - some[tenth, each]
    stretched = (columns.high - columns.low > STRETCHED * usual) & (usual > 0)
    ends = zip(stretched, columns.low.tolist(), columns.high.tolist(), strict=True)
    return [
        k
        for k, (wide, *own) in enumerate(ends)
        if k < columns.plain and (wide or any(map(looks_like_code, own)))
    ]
