"""A range of cells, and the table read from it, with what points back into its file."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bpfast.utils.errors import InputError, Message, Option

TEXT = pd.StringDtype(na_value=np.nan)
HEAD_ROWS = 200  # in which the names and the first rows of data are looked for
MAX_TYPED_ROWS = 20_000  # a longer table comes from a program, and is not searched for slips


class Area(NamedTuple):
    """Counted from zero; ends are exclusive, and None is the end of the sheet."""

    top: int = 0
    bottom: int | None = None
    left: int = 0
    right: int | None = None

    @classmethod
    def parse(cls, text: str) -> Area:
        """From "B3:F40", "B:F", "3:40" or a top left corner such as "B3"."""
        corner = r"([A-Z]{0,3})([1-9]\d*)?"
        parts = re.fullmatch(rf"{corner}(?::{corner})?", text.upper().replace("$", "").strip())
        if parts and any(parts.groups()):
            left, right = _column_number(parts[1]), _column_number(parts[3])
            top, bottom = int(parts[2] or 1), int(parts[4]) if parts[4] else None
            if top <= (bottom or top) and (left or 1) <= (right or left or 1):
                return cls(top - 1, bottom, (left or 1) - 1, right)
        raise InputError(
            Option("cells"), f" takes a range such as B3:F40, B:F or 3:40, not {text!r}"
        )


def _column_number(letters: str | None) -> int | None:
    return sum((ord(c) - 64) * 26**i for i, c in enumerate(reversed(letters or ""))) or None


@dataclass(eq=False)
class Sheet:
    """``frame`` is indexed by the file's row numbers, counted from 1.

    A column holds numbers, dates or text. One of numbers with a few other cells, such as
    "<0.01", has dtype object and keeps both.
    """

    frame: pd.DataFrame
    has_names: bool = True
    notes: list[str | Message] = field(default_factory=list)  # what was skipped or assumed
    written: dict[str, pd.Series] = field(default_factory=dict)  # cells that reading respelled
    unread_dates: dict[str, Message] = field(default_factory=dict)  # why each is still text
    decimal: str = "."
    units: dict[str, str] = field(default_factory=dict)  # from a row of units, or as in "40 kg"
    fractional: set[str] = field(default_factory=set)  # columns written with decimals, as 1.000
    unsaved: dict[str, str] = field(default_factory=dict)  # columns of formulas with no results

    @property
    def names(self) -> list[str]:
        return self.frame.columns.tolist()

    def kind(self, name: str) -> str:
        """One of "empty", "dates", "numbers" and "text"."""
        column = self.frame[name]
        if pd.isna(column.array[:100]).all() and column.isna().all():
            return "empty"
        if column.dtype.kind == "M" or name in self.unread_dates:
            return "dates"
        return "text" if isinstance(column.dtype, pd.StringDtype) else "numbers"

    def remarks(self) -> list[str | Message]:
        """The notes, and what only matters to someone who needs the dates."""
        unread = (Message(f"column {name!r} ", why) for name, why in self.unread_dates.items())
        return [*self.notes, *unread]

    def as_written(self, name: str) -> pd.Series:
        return self.written.get(name, self.frame[name])

    def dates(self, name: str) -> pd.Series:
        if name in self.unread_dates:
            raise InputError(f"column {name!r} ", self.unread_dates[name])
        return self.frame[name]

    def numbers(self, name: str) -> pd.Series:
        """Floats, with NaN for any cell that is no finite number. Dates count days from 1970."""
        column = self.frame[name]
        if self.kind(name) == "dates":
            column = (self.dates(name) - pd.Timestamp(0)) / pd.Timedelta(days=1)
        elif column.dtype.kind not in "fiu":
            column = column.astype(object).map(lambda c: np.nan if isinstance(c, str) else c)
        column = column.astype(float)
        return column.where(np.isfinite(column))


def cell_text(cell: Any) -> str:
    """A cell as a person would type it: 3 and not 3.0."""
    if isinstance(cell, str):
        return cell
    if pd.isna(cell):
        return ""
    return str(cell).removesuffix(".0").removesuffix(" 00:00:00")
