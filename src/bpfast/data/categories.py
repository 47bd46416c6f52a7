"""Text columns of a DataFrame, as one input of zeros and ones for each level.

Where those would outweigh the table, a category is *embedded* instead: each level stands for a row
of a few numbers. That row is the level's own number until training learns a better one.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from bpfast.data.arrays import TextAmongNumbers, cell_at, column_labels
from bpfast.utils.arrays import LONG_VALUES, Array
from bpfast.utils.errors import Column, InputError, Message
from bpfast.utils.limits import require_at_most
from bpfast.utils.text import list_names

MAX_LEVELS = 1000
MAX_PLAIN_LEVELS = 32  # so few are never embedded, as an embedding may be as wide
MAX_NUMERIC_LEVELS = 10  # codes such as "304" and "316" are few, and readings are many


class Category(NamedTuple):
    name: str
    levels: tuple[str, ...]

    @property
    def input_names(self) -> tuple[str, ...]:
        return tuple(f"{self.name}={level}" for level in self.levels)

    def names_under(self, embedding: Array | None) -> tuple[str, ...]:
        if embedding is None:
            return self.input_names
        return tuple(f"{self.name}#{k + 1}" for k in range(embedding.shape[1]))


def is_free_text(levels: int, cells: int) -> bool:
    """Names or remarks, whose values recur too seldom to learn from. Up to five levels pass in a
    short table, as long as one of them recurs."""
    return levels == cells or levels > max(5, cells / 2)


def find_categories(frame: Any, subject: Any) -> dict[int, Category | None]:
    """By their place in the frame, its text columns. Free text gives None."""
    from pandas.api.types import infer_dtype

    found: dict[int, Category | None] = {}
    labels = column_labels(frame)
    for place, dtype in enumerate(frame.dtypes.tolist()):
        declared = dtype.name == "category"
        if not declared and (
            dtype.kind not in "OU" or infer_dtype(frame.iloc[:, place]) != "string"
        ):
            continue
        column, name = frame.iloc[:, place], str(labels[place])
        codes, texts = _factorized(column)
        levels = tuple(sorted(set(texts)))
        if not declared:
            _refuse_numbers_as_text(codes, texts, frame, place, subject)
        if not levels or (not declared and is_free_text(len(levels), int((codes >= 0).sum()))):
            found[place] = None
            continue
        what = Message(subject, "'s ", Column(place, name), " has")
        require_at_most(what, len(levels), MAX_LEVELS, "levels")
        found[place] = Category(name, levels)
    return found


def with_codes(frame: Any, categories: Mapping[int, Category | None], subject: Any) -> Any:
    """The frame with each level as its number, so that it can be checked like any other."""
    coded = frame.copy(deep=False)
    for place, category in categories.items():
        numbers = np.zeros(len(frame))
        if category:
            codes, texts = _factorized(frame.iloc[:, place])
            known = {level: number for number, level in enumerate(category.levels)}
            numbers = np.array([*(known.get(text, -1) for text in texts), np.nan])[codes]
            for row in np.flatnonzero(numbers < 0)[:1]:
                raise InputError(
                    subject,
                    f" has {texts[codes[row]]!r} at ",
                    _cell(frame, row, place),
                    f", but the model only knows {list_names(list(map(repr, category.levels)))}",
                )
        coded.isetitem(place, numbers)
    return coded


def first_embeddings(categories: Iterable[Category], rows: int) -> dict[str, Array]:
    long = {name: len(levels) for name, levels in categories if len(levels) > MAX_PLAIN_LEVELS}
    if rows * sum(long.values()) <= LONG_VALUES:
        return {}
    return {name: np.arange(count, dtype=float)[:, None] for name, count in long.items()}


def _factorized(column: Any) -> tuple[Array, list[str]]:
    """A gap has the code -1. A whole number is one level, whether it is stored as 3 or as 3.0."""
    codes, values = column.factorize()
    texts = [str(v).removesuffix(".0") if isinstance(v, float) else str(v) for v in values.tolist()]
    return codes, texts


def _cell(frame: Any, row: Any, place: int) -> Message:
    return cell_at((row, place), tuple(map(str, column_labels(frame))), frame.index)


def _refuse_numbers_as_text(
    codes: Array, texts: list[str], frame: Any, place: int, subject: Any
) -> None:
    """One cell such as "<0.01" makes pandas read a whole column of measurements as text."""
    import pandas as pd

    numeric = pd.to_numeric(pd.Series(texts, dtype=object), errors="coerce").notna().to_numpy()
    many = numeric.sum() > MAX_NUMERIC_LEVELS or is_free_text(len(texts), int((codes >= 0).sum()))
    if many and 2 * numeric.sum() > len(texts):
        odd = int(np.argmin(numeric))
        raise TextAmongNumbers(
            subject,
            f" has text ({texts[odd][:40]!r}) at ",
            _cell(frame, np.argmax(codes == odd), place),
            ", a column of numbers stored as text: convert it with pandas.to_numeric, "
            "or with astype('category') if they are codes",
        )
