"""From a file to a table."""

from __future__ import annotations

import os
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bpfast.data.missing import frame_without_codes
from bpfast.io.conversion import WrittenNumbers, convert_columns, winner
from bpfast.io.dates import ORDERS
from bpfast.io.delimited import DelimitedText, explained
from bpfast.io.keywords import READING
from bpfast.io.limits import require_bytes
from bpfast.io.rows import Role, classify_rows, is_wide
from bpfast.io.sheet import Area, Sheet
from bpfast.io.workbook import SIGNATURES, Worksheet, open_worksheet
from bpfast.utils.checks import one_of, whole_number
from bpfast.utils.errors import InputError, Message, Option
from bpfast.utils.files import FilePath
from bpfast.utils.text import list_names, list_rows

MAX_VOTES = 500  # cells that are asked for the decimal mark


def read_table(
    path: FilePath,
    *,
    sheet: str | int | Sequence[str | int] | None = None,
    cells: str | None = None,
    header_row: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    dates: str | None = None,
    variables: str | Sequence[str] | None = None,
    missing: Any = None,
) -> pd.DataFrame:
    """Read a text, Excel, OpenDocument or MATLAB file as it was saved.

    Titles, units, totals and empty rows and columns are skipped. The keywords are only needed
    where a file can be read in two ways, and the error then names the one to give.

    Parameters
    ----------
    path : str or path-like
        The file. Its content decides the format, not its suffix.
    sheet : str, int or a list of them, optional
        A worksheet's name, or its number from 1. The default is the first that holds numbers.
        Several sheets with the same names are read one below the other.
    cells : str, optional
        The range to read, such as ``"B3:F40"``, ``"B:F"`` or ``"3:40"``.
    header_row : int, optional
        The row that holds the names, counted from 1, or 0 if there is none.
    separator : str, optional
        What sets a text file's cells apart: one character, ``"tab"`` or ``"space"``.
    decimal : {".", ","}, optional
        The decimal mark.
    encoding : str, optional
        A text file's encoding, such as ``"cp1252"``.
    dates : {"dmy", "mdy", "ymd"}, optional
        The order of day, month and year in dates such as 03/04/05.
    variables : str or list of str, optional
        The variables of a .mat file, in the order wanted.
    missing : number, list or dict, optional
        Numbers that mean no reading, for all columns or by a column's name. They become NaN.

    Returns
    -------
    pandas.DataFrame
        Each column holds numbers, dates or text. A column of numbers with a few other cells,
        such as "<0.01", keeps both. ``attrs["notes"]`` lists what was skipped or assumed.

    Raises
    ------
    InputError
        If the file cannot be read, or can be read in two ways. Its ``row`` is the file's own
        row number, counted from 1.

    Examples
    --------
    >>> import pathlib, tempfile, bpfast
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "runs.csv")
    ...     _ = path.write_text("Plant 3\\nheat;flow\\n20,5;1.200,5\\n21;990\\n")
    ...     table = bpfast.read_table(path)
    >>> table["flow"].tolist()
    [1200.5, 990.0]
    >>> table.attrs["notes"]
    ['skipped row 1 above the data']
    """
    given = locals()
    table = open_table(path, **{keyword: given[keyword] for keyword in READING})
    empty = [name for name in table.names if table.kind(name) == "empty"]
    frame = table.frame.drop(columns=empty).reset_index(drop=True)
    if missing is not None:
        frame = frame_without_codes(frame, missing)
    emptied = [f"skipped the empty {list_names(empty)}"] if empty else []
    frame.attrs["notes"] = [*map(str, table.remarks()), *emptied]
    return frame


def open_table(path: FilePath, label: str = "", n_inputs: int = 0, **options: Any) -> Sheet:
    """Like ``read_table``, but it keeps row numbers, and empty columns that have a name.

    ``n_inputs`` says that the rows are for a model of that many inputs to predict. Then "min" and
    "max" are cases like any other, and a matrix is turned to fit the model.
    """
    try:
        return _open(Path(path).expanduser(), n_inputs, dict.fromkeys(READING) | options)
    except ValueError as error:
        raise InputError(f"{label or os.fspath(path)}: ", error) from None


@np.errstate(all="ignore")  # a cell may be infinite, and is then like no other
def _open(path: Path, n_inputs: int, options: dict[str, Any]) -> Sheet:
    if path.is_fifo() or path.is_char_device():  # reading takes more than one pass
        raise InputError("it is a pipe or a device: save it as a file, or give a command - for it")
    require_bytes(path.stat().st_size)
    with path.open("rb") as file:  # a suffix often lies: instruments call their text files .xls
        signature = file.read(20)
    if signature.startswith(b"# Created by Octave"):
        raise InputError("it is in Octave's own text format: save it again with save -v7")
    version_4 = path.suffix.lower() == ".mat" and b"\0" in signature  # it has no signature
    if signature.startswith((b"MATLAB 5.0", b"MATLAB 7.0", b"MATLAB 7.3")) or version_4:
        from bpfast.io.matlab import read_matlab  # SciPy is slow to import

        _refuse("a .mat file", options, "sheet", "cells", "header_row")
        return read_matlab(path, options["variables"], n_inputs)

    area, header_row = Area.parse(options["cells"] or "A1"), options["header_row"]
    if header_row is not None and whole_number(Option("header_row"), header_row, 0):
        area = area._replace(top=header_row - 1)
    for keyword, allowed in (("decimal", ".,"), ("dates", ORDERS)):
        if options[keyword] is not None:
            one_of(Option(keyword), options[keyword], allowed)
    header = None if header_row is None else header_row > 0
    if signature.startswith(SIGNATURES):
        _refuse("a workbook", options, "variables", "separator", "encoding")
        return _read(open_worksheet(path, area, options["sheet"], header), options, n_inputs > 0)
    _refuse("a text file", options, "variables", "sheet")
    with explained(options["encoding"]):
        return _read(DelimitedText(path, area, options, header), options, n_inputs > 0)


def _refuse(kind: str, options: dict[str, Any], *keywords: str) -> None:
    for keyword in keywords:
        if options[keyword] is not None:
            raise InputError(Option(keyword), f" has no effect on {kind}")


def _read(grid: DelimitedText | Worksheet, options: dict[str, Any], keep_totals: bool) -> Sheet:
    layout, notes, decimal = grid.layout, grid.notes, options["decimal"]
    rows = grid.head[layout.start :]
    if not any(map(any, rows)):
        raise InputError("it has no rows of data")
    marked = (cell for row in rows for cell in row if "." in cell or "," in cell)
    votes = WrittenNumbers(pd.Series([*islice(marked, MAX_VOTES if grid.separator else 0)])).votes
    mark = decimal or winner(votes) or ("," if grid.separator == ";" else ".")
    body = grid.body(mark, settled=bool(decimal or votes or grid.separator == ","))

    above = [r for r in range(layout.start) if r != layout.header and any(grid.head[r])]
    if above:
        notes.append(f"skipped {list_rows(np.add(above, grid.area.top + 1))} above the data")
    if layout.header is None and options["header_row"] is None:
        # With nothing above it, the first row of numbers may be the names.
        fits = not above or any(is_wide(row, layout.pattern) for row in grid.possible_names())
        offer = ("; ", Option("header_row"), " points to one") if fits else ()
        notes.append(Message(f"found no row of {len(layout.pattern):,} names", *offer))
    if layout.header is not None and layout.rival is not None:
        taken, other = (grid.area.top + row + 1 for row in (layout.header, layout.rival))
        doubt = f"took the names from row {taken}, but row {other} fits as well; "
        notes.append(Message(doubt, Option("header_row", other), " chooses that one"))
    roles = classify_rows(body, layout.pattern, grid.head[: layout.start], mark)
    for role in dict.fromkeys(roles.values()):
        if not (keep_totals and role is Role.SUMMARY):
            skipped = [row for row in roles if roles[row] is role]
            notes.append(f"skipped {list_rows(skipped)}: {role.value}")
            body = body.drop(index=skipped)
    if body.empty:
        raise InputError("it has no rows of data")
    if isinstance(grid, DelimitedText):
        body = grid.whole_rows(body)
    frame, columns = _named_columns(body, layout.names, notes)
    # A blank line in a lone column is a missing value, unless the file is double-spaced.
    if frame.shape[1] == 1 and (len(frame) < 3 or (frame.index.diff() == 1).any()):
        frame = frame.reindex(range(frame.index[0], frame.index[-1] + 1))
        frame = frame.drop(index=roles, errors="ignore")
    table = Sheet(frame, layout.header is not None, notes, decimal=mark)
    units = dict(enumerate(unit.strip("()[]\uff08\uff09- ") for unit in layout.units))
    typical = dict(enumerate(layout.typical))
    table.units = {name: units[c] for name, c in columns.items() if units.get(c)}
    table.fractional = {name for name, c in columns.items() if mark in typical.get(c, "")}
    if isinstance(grid, Worksheet):
        grid.explain_columns(table, columns)
    convert_columns(table, grid.separator, votes, options)
    return table


def _named_columns(body: pd.DataFrame, names: list[str], notes: list[Any]) -> tuple[Any, Any]:
    """The columns that have a name or a value, and where in the grid each name belongs."""
    given = {column: name for column, name in enumerate(names) if name}
    kept = sorted({*given, *(c for c in body if c in given or body[c].notna().any())})
    unique: dict[str, int] = {}
    taken, copies = set(names), dict[str, int]()
    for place, column in enumerate(kept, 1):
        name = stem = given.get(column) or f"column{place}"
        while name in unique or (name != given.get(column) and name in taken):
            copies[stem] = copies.get(stem, 1) + 1
            name = f"{stem}_{copies[stem]}"
        if name != stem:
            notes.append(f"column {place} repeats the name {stem!r}, and is called {name!r}")
        unique[name] = column
    return body.reindex(columns=kept).set_axis(list(unique), axis=1), unique
