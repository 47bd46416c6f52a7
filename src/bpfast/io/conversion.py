"""Gives each column of cells its type: numbers, dates or text."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from bpfast.io.cells import NO_NUMBER, Kind, has_symbol, is_error, kind_of, readings, tidy
from bpfast.io.dates import UnreadDates, read_dates
from bpfast.io.sheet import TEXT, Sheet, cell_text
from bpfast.utils.arrays import Array
from bpfast.utils.errors import InputError, Message, Option, Row, joined
from bpfast.utils.text import list_rows

SAMPLE = 200  # cells that decide a column's type
_ONES = str.maketrans("23456789", "11111111")
_WITH_UNIT = re.compile(r"(.*\d) ?([^\W\d]{1,4}[23²³]?(?:/\w+)?|°\w?|℃)")


def convert_columns(table: Sheet, separator: str | None, votes: Counter[str], told: Any) -> None:
    """``votes`` are those of the columns already parsed, and ``told`` has the user's keywords."""
    pending, decimal = {}, told["decimal"]
    for name in table.names:
        column = table.frame[name]
        if column.dtype == object:  # it may have lost its words along with the rows of totals
            table.frame[name] = column = column.infer_objects()
        if column.dtype.kind in "fiuM":
            continue
        sample = _sample(column)
        dates = [text for text in sample if kind_of(text) is Kind.DATE]
        kinds = Counter(map(kind_of, sample))
        if dates and 2 * len(dates) > kinds.total() - kinds[Kind.MISSING]:
            _convert_dates(table, name, dates[0], told["dates"])
            continue
        worded = kinds[Kind.TEXT] and not any(re.match(r"\W?\d", text) for text in sample)
        if worded or not (numbers := WrittenNumbers(column)).are_most_cells():
            table.frame[name] = _as_text(column)
            continue
        pending[name] = numbers
        table.units |= {name: numbers.unit} if numbers.unit else {}
        if numbers.unit or has_code(sample) or has_symbol("".join(sample)):
            table.written[name] = _as_text(column)
    votes = sum((numbers.votes for numbers in pending.values()), votes)
    for name, numbers in pending.items():
        mark = decimal or winner(numbers.votes) or winner(votes)
        mark = mark or _customary_mark(table, name, numbers, separator)
        table.frame[name] = numbers.read(mark, strictly=decimal is not None)


def _sample(column: pd.Series) -> list[str]:
    """Cells from all along the column."""
    cells = column.iloc[:: 1 + len(column) // SAMPLE].dropna()
    if len(cells) < 10:
        cells = column.dropna().iloc[:SAMPLE]
    return [text for cell in cells if (text := tidy(cell_text(cell)))]


def _customary_mark(table: Sheet, name: str, numbers: WrittenNumbers, separator: str | None) -> str:
    """No cell settles the mark, so only what is usual with this separator can."""
    usual = "," if separator == ";" else "."
    if not len(two_ways := np.flatnonzero(abs(np.diff(numbers.pairs)) > 0)):
        return usual
    row, text = numbers.index[np.argmax(numbers.codes == two_ways[0])], numbers.cells[two_ways[0]]
    is_usual = separator == "," or (usual in text and not may_group_thousands(numbers.cells))
    if is_usual and not numbers.votes:
        if usual not in text:
            table.notes.append(f"took the comma of {text!r} in {name!r} to group thousands")
        return usual
    place = Message(f"the mark in {text!r} (", Row(int(row)), f", column {name!r})")
    cause = " may be a decimal one or group thousands: name the file's decimal mark with "
    choice = joined(" or ", (Option("decimal", mark) for mark in ".,"))
    raise InputError(place, cause, choice)


def _convert_dates(table: Sheet, name: str, example: str, date_order: str | None) -> None:
    if pd.api.types.infer_dtype(cells := table.frame[name]) != "string":
        cells = _as_text(cells)
    try:
        dates = read_dates(cells, example, date_order)
    except UnreadDates as reason:
        table.frame[name], table.unread_dates[name] = _as_text(cells), reason
        return
    table.frame[name], table.written[name] = dates, cells
    unread = cells[dates.isna()].dropna().items()
    if lost := [row for row, text in unread if kind_of(tidy(text)) > Kind.MISSING]:
        table.notes.append(f"no date in {name!r} in {list_rows(lost)}, such as {cells[lost[0]]!r}")


def _are_tidy(texts: Iterable[str]) -> bool:
    """One pass over them all, since a column of names may hold a million."""
    joined = "|".join(["", *np.asarray(texts, object), ""])
    return tidy(joined) == joined and not any(gap in joined for gap in (" |", "| ", "|#"))


def _as_text(column: pd.Series) -> pd.Series:
    if column.dtype == TEXT and _are_tidy(column.unique().dropna()):
        return column
    codes, cells = pd.factorize(column.to_numpy(object))
    texts = [tidy(cell_text(cell)) for cell in cells]
    clean = [None if not text or is_error(text) else text for text in texts]
    return pd.Series(pd.array([*clean, None], TEXT).take(codes), column.index)


def winner(votes: Counter[str]) -> str | None:
    """Four in five: a few cells may be typed the other way, but a mixture settles nothing."""
    return next((mark for mark, count in votes.items() if count >= 0.8 * votes.total()), None)


def may_group_thousands(cells: Iterable[Any]) -> bool:
    """Whether "1.234" stands beside "987", as it would if the point grouped thousands."""
    return any(re.fullmatch(r"-?[1-9]\d\d", cell_text(cell)) for cell in cells)


def has_code(texts: Iterable[str]) -> bool:
    """Digits that would not survive as a number: "007", or more than a float holds."""
    return bool(re.search(r"\n(0\d+|\d{16,})\n", "\n".join(["", *texts, ""])))


def _plain_numbers(cells: Array) -> Array:
    """``[cell, mark]`` for the cells of digits and marks alone, all at once; NaN for the others.
    Whether such a cell is a number depends only on its shape, and a column has few shapes."""
    joined = "\n".join([c if type(c) is str and c.isprintable() else "" for c in cells])
    codes, shapes = pd.factorize(np.array(joined.translate(_ONES).split("\n"), object))
    plain = [readings(s) if re.fullmatch("-?[01.,]+", s) else (None, None) for s in shapes]
    pairs = np.array(plain, float)[codes[: len(cells)]]
    for values, (mark, group) in zip(pairs.T, ((".", ","), (",", ".")), strict=True):
        if len(fits := np.flatnonzero(~np.isnan(values))):
            bare = joined.replace(group, "").replace(mark, ".").split("\n")
            values[fits] = np.array(bare, object)[fits]
    return pairs


class WrittenNumbers:
    """A column's distinct ``cells``, and their ``pairs`` of readings under a point and a comma."""

    def __init__(self, column: pd.Series) -> None:
        self.codes, self.cells = pd.factorize(column.to_numpy(object))
        self.index, self.pairs = column.index, _plain_numbers(self.cells)
        self.texts: dict[int, str] = {}  # the cells that take more thought
        for place in np.flatnonzero(np.isnan(self.pairs).all(axis=1)).tolist():
            if not isinstance(cell := self.cells[place], str):
                self.pairs[place] = cell
            elif (text := tidy(cell)) and text not in NO_NUMBER and not is_error(text):
                self.cells[place] = self.texts[place] = text
            else:
                self.cells[place] = None
        # Only a unit that every cell has is sure to be one.
        units = {parts and parts[2] for parts in map(_WITH_UNIT.fullmatch, self.texts.values())}
        self.unit = units.pop() if len(units) == 1 and np.isnan(self.pairs).all() else None
        for place, text in self.texts.items():
            self.pairs[place] = readings(text.removesuffix(self.unit or ""))
        # A cell such as "0.5" or "1.234,5" is a number under only one mark, and votes for it.
        point, comma = ~np.isnan(self.pairs.T)
        self.votes = +Counter({".": (point & ~comma).sum(), ",": (comma & ~point).sum()})

    def are_most_cells(self) -> bool:
        filled = self.codes[np.append(pd.notna(self.cells), False)[self.codes]]
        return bool(2 * np.isnan(self.pairs[filled]).all(axis=1).sum() <= len(filled))

    def read(self, decimal: str, strictly: bool) -> pd.Series:
        """Unless ``strictly``, a cell that is a number only under the other mark is read so."""
        ours, other = self.pairs.T if decimal == "." else self.pairs.T[::-1]
        values = np.append(ours if strictly else np.where(np.isnan(ours), other, ours), np.nan)
        words = np.isnan(values) & np.append(pd.notna(self.cells), False)
        # Beside "12%", a bare 13 may be 13% or 1300%. The rarer form stays text.
        signed = [place for place, text in self.texts.items() if text.endswith(("%", "\uff05"))]
        bare = np.setdiff1d(np.flatnonzero(abs(values) > 1), signed, assume_unique=True)
        words[bare if len(bare) <= len(signed) else signed] = True
        if words.any():
            values = values.astype(object)
            values[words] = [cell_text(cell) for cell in self.cells[words[:-1]]]
        return pd.Series(values[self.codes], self.index, values.dtype)
