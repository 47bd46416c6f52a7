"""Spreadsheets: xlsx, xlsm, xlsb, xls and ods."""

from __future__ import annotations

import datetime
import io
import re
import sys
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import python_calamine as calamine

from bpfast.io.cells import tidy
from bpfast.io.layout import Layout, find_block, find_layout
from bpfast.io.limits import MAX_SHEET_CELLS, require_bytes
from bpfast.io.names import find_columns
from bpfast.io.sheet import HEAD_ROWS, Area, Sheet, cell_text
from bpfast.utils.errors import InputError, Message, Option
from bpfast.utils.limits import require_at_most
from bpfast.utils.text import list_names

ZIP = b"PK\x03\x04"
SIGNATURES = ZIP, b"\xd0\xcf\x11\xe0"  # the second is that of .xls
MAX_EMPTY_CELLS = 4_000_000  # calamine lays out 32 bytes for each; openpyxl skips them, but is slow
# Python 3.10 only has python-calamine 0.8, which reads an error cell as an empty one, and loads
# merged cells unasked.
RECENT = sys.version_info >= (3, 11)
NO_MERGED_CELLS = calamine.MergedCellsNotSupported if RECENT else ()
KEEP_ERRORS = {"preserve_errors": True} if RECENT else {}
LOAD_MERGED = {"load_merged_cells": True} if RECENT else {}
START_BYTES = 100_000  # of a sheet's XML: room for its extent and its first rows
# A formula with no result after it. Only a cell of type "str" can have an empty one.
_UNSAVED = re.compile(rb'<c r="(\w+)"(?![^>]*"str")[^>]*><f[^>]*>[^<]*</f>(?!<v>[^<])')
_NO_SECONDS = re.compile(r"(?<=^\d\d:\d\d):00$")  # a column is named 09:00


def open_worksheet(path: Path, area: Area, wanted: Any, header: bool | None) -> Worksheet:
    """Unless told, the first visible sheet that holds numbers, so a cover sheet is passed over."""
    with _explained():
        book = _Book(path.read_bytes())
    given = map(str, wanted if isinstance(wanted, list | tuple) else [wanted])
    names = book.shown if wanted is None else find_columns(given, book.names, Option("sheet"))
    sheets = (Worksheet(book, name, area, header) for name in names)
    if (first := next(sheets, None)) is None:
        raise InputError("it has no sheets")
    if wanted is not None or not names[1:]:
        return first.followed_by(sheets)
    sheets = (sheet for sheet in chain([first], sheets) if sheet.holds_numbers)
    first = next(sheets, first)
    # A sheet for each case: they share their names, and a constant column tells them apart.
    if first.holds_numbers and first.constants() and (others := list(sheets)):
        cells = {pair for sheet in (first, *others) for pair in sheet.constants()}
        if max(Counter(column for column, _ in cells).values()) > len(others):
            return first.followed_by(others)
    among = f" chooses one or more among {list_names(names)}"
    first.notes.append(Message(f"read sheet {first.name!r}; ", Option("sheet"), among))
    return first


class Worksheet:
    separator = None  # its numbers are not text

    def __init__(self, book: _Book, name: str, area: Area, header: bool | None):
        self.name, self.area, self._header, self._book = name, area, header, book
        self.notes, self._durations = list[str | Message](), set[int]()
        with _explained():
            rows = islice(book.rows(name, area.bottom), area.top, area.bottom)
            self._rows = [self._tidied(row[area.left : area.right]) for row in rows]
        while self._rows and not self._rows[-1]:
            self._rows.pop()
        _require_few_cells(name, len(self._rows), max(map(len, self._rows), default=0))
        self.holds_numbers = sum(float in map(type, row) for row in self._rows[:HEAD_ROWS]) > 1
        self.head = [[_NO_SECONDS.sub("", cell_text(c)) for c in r] for r in self._rows[:HEAD_ROWS]]

    @cached_property
    def layout(self) -> Layout:
        return find_layout(self.head, find_block(self.head), self._header)

    def possible_names(self) -> list[list[str]]:
        return self.head[: self.layout.start]

    def constants(self) -> list[tuple[Any, str]]:
        """Each column that has only one cell, known by its place and all the names and units."""
        names = (*self.layout.names, *self.layout.units)
        columns = enumerate(zip_longest(*filter(None, self.head[self.layout.start :])))
        return [((c, names), cells[0]) for c, cells in columns if names and len({*cells}) == 1]

    def followed_by(self, others: Iterable[Worksheet]) -> Worksheet:
        for other in others:
            if (other.layout.names, other.layout.units) != (self.layout.names, self.layout.units):
                raise InputError(f"sheet {other.name!r} has other names or units than the first")
            last, start = self.area.top + len(self._rows), other.layout.start
            self.notes.append(f"added sheet {other.name!r}, counting its rows on from {last}")
            self._rows += [[]] * (self.area.top + start) + other._rows[start:]
        return self

    def _tidied(self, row: Any) -> list[Any]:
        if {*map(type, row)} == {float}:
            return list(row)
        cells = [c if type(c) is float else self._cell(c, row) for c in row]
        while cells and cells[-1] is None:
            cells.pop()
        return cells

    def _cell(self, cell: Any, row: Any) -> str | float | None:
        if isinstance(cell, datetime.timedelta):
            self._durations.update(column for column, c in enumerate(row) if c is cell)
            return cell / datetime.timedelta(hours=1)
        if isinstance(cell, int):
            return str(cell).upper() if isinstance(cell, bool) else float(cell)
        is_error = type(cell).__name__ == "CellError"  # a class that calamine 0.8 lacks
        return "#N/A" if is_error else tidy(str("" if cell is None else cell)) or None

    def body(self, decimal: str, settled: bool) -> pd.DataFrame:
        """The rows of data that are not blank, by their numbers in the sheet."""
        start = self.layout.start
        filled = {n: row for n, row in enumerate(self._rows[start:], start + 1) if row}
        columns = enumerate(zip_longest(*filled.values()))
        used = {c: x for c, x in columns if c < len(self.layout.pattern) or x.count(None) < len(x)}
        return pd.DataFrame(used, np.fromiter(filled, int) + self.area.top)

    def explain_columns(self, table: Sheet, columns: dict[str, int]) -> None:
        """Notes on what only a workbook has: durations, and formulas that were never worked out."""
        if durations := [name for name, column in columns.items() if column in self._durations]:
            table.notes.append(f"read the durations in {list_names(durations)} as hours")
        unsaved = self._book.unsaved_columns(self.name)
        for name, column in columns.items():
            if self.area.left + column in unsaved and table.kind(name) == "empty":
                cause = f"column {name!r} holds formulas without saved results"
                table.unsaved[name] = f"{cause}: open the workbook, recalculate it and save it"
                table.notes.append(table.unsaved[name])


class _Book:
    """A workbook as calamine reads it, and what only its XML shows."""

    def __init__(self, content: bytes) -> None:
        self._content, self._starts, self._sparse = content, dict[str, bytes](), False
        if content.startswith(ZIP):
            archive = zipfile.ZipFile(io.BytesIO(content))
            require_bytes(sum(part.file_size for part in archive.infolist()), "unpacks to")
            for part in (part for part in archive.infolist() if "worksheets/" in part.filename):
                self._starts[part.filename] = start = archive.open(part).read(START_BYTES)
                # A stray cell far from the others gives a sheet more cells than it has bytes.
                if extent := re.search(rb'dimension ref="(\w+:\w+)', start):
                    _, rows, _, columns = (end or 0 for end in Area.parse(extent[1].decode()))
                    self._sparse |= rows * columns > max(MAX_EMPTY_CELLS, part.file_size)
        self._book = calamine.load_workbook(io.BytesIO(content))
        shown = (calamine.SheetVisibleEnum.Visible, calamine.SheetTypeEnum.WorkSheet)
        self.names = self._book.sheet_names
        self.shown = [s.name for s in self._book.sheets_metadata if (s.visible, s.typ) == shown]
        self.shown = self.shown or self.names

    def rows(self, name: str, bottom: int | None) -> Any:
        if self._sparse:
            from openpyxl import load_workbook

            stream = load_workbook(io.BytesIO(self._content), True, data_only=True)[name]
            stream.reset_dimensions()  # or each row is padded to the widest
            return stream.iter_rows(values_only=True)
        try:
            sheet = self._book.get_sheet_by_name(name, **LOAD_MERGED)
            merged = sheet.merged_cell_ranges or []
        except NO_MERGED_CELLS:  # in an OpenDocument file
            sheet, merged = self._book.get_sheet_by_name(name), []
        height, width = (last + 1 for last in sheet.end or (0, 0))
        _require_few_cells(name, min(height, bottom or height), width)
        rows: Any = sheet.to_python(False, bottom, **KEEP_ERRORS)
        for (top, left), (last, right) in merged:  # such a cell holds for each row of its column
            for row in rows[top + 1 : last + 1] if left == right < width else ():
                row[left] = rows[top][left] if row.count("") < width else ""
        return rows

    def unsaved_columns(self, name: str) -> set[int]:
        """The programs that leave formulas without results number their sheets in order."""
        start = self._starts.get(f"xl/worksheets/sheet{self.names.index(name) + 1}.xml", b"")
        return {Area.parse(cell.decode()).left for cell in _UNSAVED.findall(start)}


def _require_few_cells(name: str, rows: int, columns: int) -> None:
    what = f"sheet {name!r} reaches row {rows:,} and column {columns:,}, which makes"
    require_at_most(what, rows * columns, MAX_SHEET_CELLS, "cells")


@contextmanager
def _explained() -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # of styles that openpyxl would not keep
            yield
    except (InputError, KeyboardInterrupt):
        raise
    except BaseException as error:  # damage raises any kind, and Rust's panic is no Exception
        if re.search("OverflowError|TimeDelta", repr(error)):
            cause = "a number in it is formatted as a date or a time, and is too large for one"
            raise InputError(cause, ": format it as a number") from None
        raise InputError(f"it cannot be opened as a workbook ({error})") from None
