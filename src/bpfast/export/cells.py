"""Writes cells and names into a workbook, so that text stays text and numbers keep every digit."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from bpfast.export.wording import plain_text

MAX_NAME_LENGTH = 240  # Excel allows 255, and a number may follow
MAX_TEXT_LENGTH = 32_767
# Excel would read these as a cell, in either of its notations, or as a truth value.
RESERVED = re.compile(r"[a-z]{1,3}\d+|[rc]|rc|r?c\d.*|r\d.*|true|false", re.I)


class _Exact(float):
    """XlsxWriter formats a number with 16 digits, which is one too few."""

    def __format__(self, _: str) -> str:
        return repr(float(self))


def write_value(sheet: Any, row: int, column: int, value: Any, style: Any = None) -> None:
    if not isinstance(value, str):
        sheet.write_number(row, column, _Exact(value), style)
        return
    text = re.sub("[\ud800-\udfff\ufffe\uffff]", " ", value[:MAX_TEXT_LENGTH])
    if text.startswith("<r>"):  # XlsxWriter would take it for the markup of rich text
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], *[style] * bool(style))
    else:
        sheet.write_string(row, column, text, style)


def write_formula(
    sheet: Any, row: int, column: int, text: str, value: Any, style: Any = None
) -> None:
    """``value`` is what a viewer shows, which works nothing out."""
    shown = plain_text(value) if isinstance(value, str) else float(value)
    sheet.write_formula(row, column, text, style, shown)


def defined_name(label: str) -> str:
    """The label itself, if Excel allows that."""
    kept = (c if c.isalpha() or c in "0123456789_." else " " for c in label[:MAX_NAME_LENGTH])
    name = re.sub("_? +_?", "_", "".join(kept).strip())
    usable = (name[:1].isalpha() or name[:1] == "_") and not RESERVED.fullmatch(name)
    return name if usable and not name.lower().startswith("_xl") else f"_{name}"


def number_format(low: float, high: float) -> str:
    """About four digits of a column's range, and three of its least value if it is positive."""
    if not 0 < high - low < np.inf:
        return "General"
    decimals = 3 - int(np.floor(np.log10(high - low)))
    if decimals > 7 or max(high, -low) > 1e9 or 0 < low < high / 1e4:
        return "0.000E+00"
    decimals = max(decimals, 2 - int(np.floor(np.log10(low))) if low > 0 else 0)
    return f"#,##0.{'0' * decimals}".rstrip(".")
