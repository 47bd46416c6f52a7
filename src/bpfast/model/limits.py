"""The sizes past which arrays and files are refused. docs/training.md lists every limit."""

from __future__ import annotations

import math
from typing import Any

GB = 10**9
MOST_ROWS = 100_000_000
MOST_COLUMNS = 100_000
MOST_VALUES = 1_000_000_000  # 8 GB of float64
LARGEST_TRAINED = 1e305  # leaves room for differences and scales


def require_at_most(what: str, count: int, most: int, unit: str, advice: str = "") -> None:
    if count > most:
        hint = f": {advice}" if advice else ""
        raise ValueError(f"{what} {count:,} {unit}, but the limit is {most:,}{hint}")


def require_room(label: str, shape: tuple[int, ...], advice: str = "") -> None:
    """For an array with its rows first, before it is made or read."""
    require_at_most(f"{label} has", shape[0] if shape else 1, MOST_ROWS, "rows", advice)
    require_at_most(f"{label} has", math.prod(shape), MOST_VALUES, "values", advice)


def apparent_shape(given: Any) -> tuple[int, ...]:
    """Without converting it: a view, a range or a list of one row many times takes no memory."""
    if isinstance(given, list | tuple | range):
        first = given[0] if given else None
        row = (len(first),) if isinstance(first, list | tuple | range) else apparent_shape(first)
        return (len(given), *row)
    # A lazy array may not know its length yet.
    return tuple(size for size in getattr(given, "shape", ()) if isinstance(size, int))
