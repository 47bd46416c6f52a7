"""Tables as CSV and xlsx files in which text stays text."""

from __future__ import annotations

import io
import re
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from bpfast.io.sheet import cell_text
from bpfast.utils.files import write_atomically
from bpfast.utils.limits import require_at_most

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
MAX_SHEET_ROWS, MAX_SHEET_COLUMNS = 1_048_576, 16_384
MAX_CELL_LENGTH = 32_767  # in UTF-16 units
CELLS_AT_ONCE = 1_000_000
_ADVICE = "write a .csv"
_FORMULA = re.compile(r"(?![-+]?[$€£¥]?[\d.,]+(e[-+]?\d+| ?[%$€£¥])?$)\s*[-+=@].", re.DOTALL)


def write_table(frame: pd.DataFrame, path: Path, decimal: str = ".") -> None:
    """Whoever saves decimal commas has an Excel that expects them, and semicolons."""
    if path.suffix.lower() == ".xlsx":
        write_atomically(path, _workbook(frame))
        return
    separator = "\t" if path.suffix.lower() != ".csv" else ";" if decimal == "," else ","
    text = io.StringIO()
    write_text(frame, text, separator, decimal)
    write_atomically(path, text.getvalue().encode("utf-8-sig"))  # Excel needs the mark


def write_text(frame: pd.DataFrame, file: TextIO, separator: str = ",", decimal: str = ".") -> None:
    def spelled(cell: Any) -> str:
        if isinstance(cell, float):
            return cell_text(cell).replace(".", decimal)
        text = cell_text(cell) if isinstance(cell, str) or pd.isna(cell) is True else str(cell)
        return f"'{text}" if _FORMULA.match(text) else text

    def prepared(column: pd.Series) -> pd.Series:
        if column.dtype.kind == "f":
            known = column.dropna()
            whole = ((np.floor(known) == known) & (known.abs() < 1e15)).all()
            return column.astype("Int64" if whole else float)
        if column.dtype.kind in "iubM":
            return column
        codes, cells = pd.factorize(column)
        return pd.Series(np.array([*map(spelled, cells), ""], object)[codes], column.index)

    columns = pd.concat([prepared(c) for _, c in frame.items()], axis=1, ignore_index=True)
    layout = {"sep": separator, "decimal": decimal, "index": False, "lineterminator": "\n"}
    columns.iloc[:0].to_csv(file, header=list(map(spelled, frame.columns)), **layout)
    step = max(1, CELLS_AT_ONCE // columns.shape[1])
    for first in range(0, len(columns), step):
        rows = columns.iloc[first : first + step]
        # Python spells its floats faster than pandas does, but only with a point.
        floats = rows.select_dtypes(float) if decimal == "." else ()
        rows.astype(dict.fromkeys(floats, object)).to_csv(file, header=False, **layout)


def _workbook(frame: pd.DataFrame) -> bytes:
    from xlsxwriter import Workbook

    require_at_most("the sheet would have", len(frame) + 1, MAX_SHEET_ROWS, "rows", _ADVICE)
    require_at_most("the sheet would have", frame.shape[1], MAX_SHEET_COLUMNS, "columns", _ADVICE)
    content = io.BytesIO()
    with Workbook(content, {"constant_memory": True, "nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        sheet.set_row(0, None, book.add_format({"bold": True}))
        day, moment = (book.add_format({"num_format": f"yyyy-mm-dd{t}"}) for t in ("", " hh:mm:ss"))
        for place, (name, column) in enumerate(frame.items()):
            sheet.set_column(place, place, max(19 if column.dtype.kind == "M" else 11, len(name)))
        for row, cells in enumerate(chain([frame.columns], frame.itertuples(False, None))):
            for place, cell in enumerate(cells):
                if pd.isna(cell) is True:
                    continue
                if isinstance(cell, int | float | np.number):
                    sheet.write_number(row, place, cell)
                # Excel has no earlier years, and no time zones.
                elif isinstance(cell, pd.Timestamp) and cell.year > 1900 and cell.tz is None:
                    form = moment if cell.normalize() < cell else day
                    sheet.write_datetime(row, place, cell, form)
                elif text := str(cell):
                    # XlsxWriter would cut it short.
                    length = len(text.encode("utf-16-le", "replace")) // 2
                    what = f"the text for row {row + 1}, column {place + 1} has"
                    require_at_most(what, length, MAX_CELL_LENGTH, "characters", _ADVICE)
                    sheet.write_string(row, place, text)
    return content.getvalue()
