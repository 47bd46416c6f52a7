"""Rows that are encoded when they are read, so that only the parts that nets train on take room."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from bpfast.kernels.contract import ColumnOffsets
from bpfast.kernels.rows import Rows
from bpfast.utils.arrays import Array, row_chunks

# The matrix of the rows at some places. Unless it is told to, it need not fill in their inputs.
Encode = Callable[[Array, bool], Array]


def lazy_rows(encode: Encode, count: int, columns: ColumnOffsets, dtype: str) -> Rows:
    # A choice of rows, even of them all, only ever indexes its source.
    return Rows(cast(Array, _Source(encode, count, columns, dtype)), columns, np.arange(count))


class _Source:
    def __init__(self, encode: Encode, count: int, columns: ColumnOffsets, dtype: str) -> None:
        self._encode, self._inputs = encode, columns.one
        self.shape, self.dtype = (count, columns.width), np.dtype(dtype)

    def __getitem__(self, index: tuple[Array, Any]) -> Array:
        places, columns = index[0], np.arange(self.shape[1])[index[1]]
        values = np.empty((len(places), len(columns)), self.dtype)
        for chunk in row_chunks(len(places), self.shape[1]):
            values[chunk] = self._encode(places[chunk], columns[0] < self._inputs)[:, index[1]]
        return values
