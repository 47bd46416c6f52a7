"""The array type, and ways of walking over a large table."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

CHUNK_VALUES = 2**16  # stays in the cache, and lets Ctrl-C through between chunks
LONG_VALUES = 2**22  # past this, the copies of a table outweigh all else in memory
SHORT_ROW = 24  # along fewer columns than this, NumPy spends its time starting loops


def divide_up(count: int, size: int) -> int:
    return -(-count // size)


def first_true(mask: Array) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(np.argmax(mask), mask.shape)))


def in_double_unless_long(table: Array) -> Array:
    """A long table of float32 stays as it is, and is converted a chunk at a time."""
    single = table.dtype == np.float32 and table.size > LONG_VALUES
    return table if single else table.astype(np.float64, copy=False)


def row_chunks(rows: int, columns: int) -> Iterator[slice]:
    step = CHUNK_VALUES // (columns or 1) or 1
    for first in range(0, rows, step):
        yield slice(first, min(first + step, rows))


def column_chunks(table: Array) -> Iterator[tuple[slice, Array]]:
    """For reading column by column. Sums over a chunk are the same however the table is stored."""
    for chunk in row_chunks(*table.shape):
        yield (
            chunk,
            np.asarray(table[chunk], float, order="F" if table.shape[1] < SHORT_ROW else "C"),
        )
