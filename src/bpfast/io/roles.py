"""Columns that label the rows, rather than measure anything."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from bpfast.data.categories import is_free_text
from bpfast.data.ids import is_repeating_id
from bpfast.io.sheet import Sheet

MAX_LEVELS = 50
ID = "an id"
_ID = re.compile(r"(?i:(^|[\W_])id$|^id[\W_]|^unnamed)|(?<![A-Z])I[Dd]$|[序编组]号$|番号$")
# These may also name a count or a measurement, so the values have a say.
_NUMBERING = re.compile(
    r"(^|[\W_])(no|nr|#)\.?$|^(index|idx|row|run|sample|serial|case|obs|record|trial|batch|heat"
    r"|experiment|test|specimen)([\W_]*(number|num))?$|号$",
    re.IGNORECASE,
)
_MEASURED = re.compile(r"[(\[].+[)\]]|angle|alpha|theta|aoa|deg|°|角", re.IGNORECASE)
_CALENDAR = re.compile(
    r"(^|[\W_])(year|date|month|day|time|timestamp|datetime|period|datum|jahr|année|fecha)$"
    r"|^date[\W_]|^(年份?|年度|日期|月份|时间)$",
    re.IGNORECASE,
)


def why_no_input(table: Sheet, name: str) -> str | None:
    kind, column = table.kind(name), table.frame[name].dropna()
    if kind in ("empty", "dates"):
        return kind
    if is_repeating_id(column if kind == "text" else table.numbers(name).rename(name)):
        return ID
    if kind == "text":
        levels = column.nunique()
        if levels == 1:
            return "the same text in every row"
        if levels > MAX_LEVELS or is_free_text(levels, len(column)):
            return f"text with {levels:,} different values"
    elif calendar_numbers(table, name) is not None:
        return "dates"
    elif _is_id(table, name):
        return ID
    return None


def _is_id(table: Sheet, name: str) -> bool:
    named = _ID.search(name), _NUMBERING.search(name)
    first = name == table.frame.columns[0]
    if not (first or any(named)):
        return False
    values = table.numbers(name).dropna().to_numpy()
    if (values % 1).any() or len(values) < 2:
        return False
    steps = np.diff(values)
    if named[0]:  # unless it is a pipe's inner diameter, whose few sizes come in any order
        return bool((steps >= 0).all() or len(np.unique(values)) > min(10, len(values) / 2))
    # A numbering survives deleted rows, and sorting by another column.
    steps = np.diff(np.sort(values))
    counts = steps.min() == 1 and np.median(steps) == 1
    if named[1]:
        return bool(counts)
    # A program writes a count without decimals, and nobody gives it a unit.
    if name in table.fractional or name in table.units or _MEASURED.search(name):
        return False
    only_input = sum(table.kind(other) != "empty" for other in table.names) <= 2
    return bool(counts and values.min() in (0, 1) and len(values) >= 5 and not only_input)


def calendar_numbers(table: Sheet, name: str) -> pd.Series | None:
    """The times in a column such as "year" or "date" that holds 2024, 20240131 or 45322."""
    if not _CALENDAR.search(name) or table.kind(name) != "numbers":
        return None
    values = table.numbers(name)
    low, high, known = values.min(), values.max(), values.dropna()
    in_order = known.is_monotonic_increasing or known.is_monotonic_decreasing
    # "time" and "day" may be durations, and a car's "year" is a fair input.
    of_date = re.search("date|datum|fecha|日期|stamp", name, re.IGNORECASE)
    if 1000 <= low < high <= 2200 and re.search("year|jahr|année|年|date", name, re.IGNORECASE):
        return values if in_order or known.is_unique else None
    if not (of_date or in_order):
        return None
    for form, scale in (("%Y%m", 1e2), ("%Y%m%d", 1e4)):
        if 1800 * scale < low <= high < 2200 * scale:
            dates = pd.to_datetime(values.map("{:.0f}".format), format=form, errors="coerce")
            return dates if dates.count() == len(known) else None
    if of_date and 10_000 < low <= high < 80_000:  # a spreadsheet's serial numbers
        return pd.to_datetime(values, unit="D", origin="1899-12-30").dt.round("s")
    return pd.to_datetime(values, unit="s") if 5e8 < low <= high < 5e9 else None
