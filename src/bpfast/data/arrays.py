"""Turns what users pass into float64 arrays, or says what is wrong with it and where.

``subject`` names the table in a message: an ``Argument``, an ``Option`` or plain text.
"""

from __future__ import annotations

from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from bpfast.utils.arrays import Array, first_true, in_double_unless_long
from bpfast.utils.errors import Argument, Column, InputError, Message, Row
from bpfast.utils.limits import apparent_shape, require_room

Names = tuple[str, ...] | None
LARGEST = float(np.finfo(np.float64).max)
X_TABLE, Y_TABLE = Argument("X"), Argument("Y")


class TextAmongNumbers(InputError):
    """A cell holds text where a number is needed."""


def is_pandas(given: Any) -> bool:
    return hasattr(given, "iloc")


def column_labels(frame: Any) -> list[Any]:
    columns = frame.columns  # pandas is slow to hand them out one by one
    return columns.tolist() if hasattr(columns, "tolist") else list(columns)


def column_names(given: Any) -> Names:
    """A DataFrame's column names, unless they are only its default numbers."""
    if not hasattr(given, "columns"):
        return None
    labels = column_labels(given)
    return None if labels == list(range(len(labels))) else tuple(map(str, labels))


def row_labels(given: Any) -> Any:
    return given.index if is_pandas(given) else None


def row_at(position: Any, labels: Any = None) -> Row:
    label = None if labels is None else labels[position : position + 1].tolist()[0]
    return Row(int(position), None if isinstance(label, int) and label == position else label)


def column_at(position: Any, names: Names) -> Column:
    return Column(int(position), names[position] if names else None)


def cell_at(index: Any, names: Names = None, labels: Any = None) -> Message:
    """``index`` has a row and a column, a row alone, or nothing for a single number."""
    row = row_at((*index, 0)[0], labels)
    return Message(row, ", ", column_at(index[1], names)) if len(index) > 1 else Message(row)


def as_numbers(
    given: Any, subject: Any, largest: float = LARGEST, gaps: bool = False, single: bool = False
) -> Array:
    """A float64 array of at most two dimensions, which may share the caller's memory. It is finite
    but for any ``gaps``: those are NaN, whether they came as that, as None or masked.
    With ``single``, a long table of float32 stays one."""
    if hasattr(given, "toarray"):
        raise InputError(subject, " is a sparse matrix: pass ", subject, ".toarray()")
    require_room(subject, apparent_shape(given))
    try:
        # np.asarray takes several times as long over a short DataFrame.
        array = given.to_numpy() if is_pandas(given) else np.asarray(given)
    except ValueError:
        raise InputError(subject, f"'s rows differ in length{_first_odd_row(given)}") from None
    if array.ndim > 2:
        raise InputError(
            subject, f" must be a table of rows and columns, not of shape {array.shape}"
        )
    if array.dtype.kind not in "fiub":
        # In a list, one piece of text would turn every number into text.
        cells = np.asarray(given, dtype=object) if array.dtype.kind in "US" else array
        array = _only_numbers(cells, given, subject)
    try:
        array = in_double_unless_long(array) if single else array.astype(np.float64, copy=False)
    except OverflowError:  # one of Python's integers
        raise InputError(subject, " has a number too large for float64") from None
    if np.ma.isMaskedArray(given):
        array = np.where(np.ma.getmaskarray(given), np.nan, array)
    least, most = (np.fmin, np.fmax) if gaps else (np.minimum, np.maximum)
    if (
        array.size
        and not -largest
        <= float(least.reduce(array, None))
        <= float(most.reduce(array, None))
        <= largest
    ):
        wrong = (abs(array) > np.float64(largest)) | (np.isnan(array) & (not gaps))
        if wrong.any():
            value = array[index := first_true(wrong)]
            place = cell_at(index, column_names(given), row_labels(given))
            if np.isfinite(value):
                raise InputError(
                    subject, f" has {value:g} at ", place, f", but the limit is {largest:g}"
                )
            raise InputError(subject, f" has {'NaN' if np.isnan(value) else 'infinity'} at ", place)
    return array


def is_gap(value: Any) -> bool:
    same = value == value  # false for NaN and NaT, and not even a boolean for pandas.NA
    return value is None or not isinstance(same, bool | np.bool_) or not same


def _first_odd_row(rows: Any) -> str:
    lengths = [len(row) if hasattr(row, "__len__") else 1 for row in rows]
    odd = (
        f": row {i} has {n} values, row 0 has {lengths[0]}"
        for i, n in enumerate(lengths)
        if n != lengths[0]
    )
    return next(odd, "")


def _only_numbers(cells: Array, given: Any, subject: Any) -> Array:
    kinds = set(map(type, cells.flat))
    odd = {k for k in kinds if not issubclass(k, Real | Decimal | np.bool_) or k is np.timedelta64}
    if not odd:
        return cells
    if cells.ndim == 0:
        raise InputError(subject, f" must be a table of numbers, not {type(given).__name__}")
    numbers = np.full(cells.shape, np.nan, object)
    for position, cell in enumerate(cells.flat):
        if type(cell) not in odd:
            numbers.flat[position] = cell
        elif np.ndim(cell) or not is_gap(cell):
            is_text = isinstance(cell, str | bytes)
            what = f"text ({cell[:40]!r})" if is_text else f"{cell!r:.60}"
            index = np.unravel_index(position, cells.shape)
            raise (TextAmongNumbers if is_text else InputError)(
                subject,
                f" has {what} at ",
                cell_at(index, column_names(given), row_labels(given)),
                ", where a real number is needed",
            )
    return numbers
