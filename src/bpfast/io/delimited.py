"""Text files: CSV, TSV and columns set apart by spaces."""

from __future__ import annotations

import codecs
import csv
import io
import locale
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import chardet
import numpy as np
import pandas as pd

from bpfast.io.cells import NO_NUMBER, SPREADSHEET_ERRORS, VALUES, Kind, is_comment, kind_of, tidy
from bpfast.io.conversion import has_code, may_group_thousands
from bpfast.io.dates import ISO_DATE
from bpfast.io.layout import find_block, find_layout, only_counts
from bpfast.io.limits import MAX_LINE_LENGTH, require_cells
from bpfast.io.separators import GAP, GAPS, best_split, lined_up, split_lines
from bpfast.io.sheet import HEAD_ROWS, MAX_TYPED_ROWS, TEXT, Area
from bpfast.utils.errors import InputError, Message, Option, Row, joined
from bpfast.utils.limits import MAX_ROWS, MAX_VALUES
from bpfast.utils.text import list_rows

# A few names among numbers cannot tell every code page apart: each one added to these garbles
# common Western names, such as "T [°C]". Windows saves text in the machine's own, so that is added.
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "cp1252")
MAX_PREAMBLE = 10_000  # lines of comments before the head begins to count
# Before 3.1, pandas' fast parser counts leading zeros among the 17 digits that it keeps.
LOSES_DIGITS = np.lib.NumpyVersion(pd.__version__) < "3.1.0"
# Each component of a vector, as in (1.5 0 2), is a column.
_VECTOR = re.compile(r"(?=.*[(\[] *[-+\d.eE]+[ ,]+[-+\d.])[-+\d.eE,\s()\[\]]+")
_CELL = re.compile(r'"[^"]*"|\S+')
# Only this word tells Tecplot's lines of one variable from rows.
_BLOCK_PACKING = re.compile(r"(?i)\b(F|DATAPACKING) *= *(FE)?BLOCK\b")
_BRACKETS = str.maketrans("()[]", "    ")
_FULL_FIELD = re.compile(r"([EeDd][-+]\d\d)-(?=\d?\.\d)")  # as Fortran writes 1.5E+00-2.5E+00


class DelimitedText:
    def __init__(self, path: Path, area: Area, options: dict[str, Any], header: bool | None):
        self.path, self.rewritten = path.resolve(), b""
        self.area, self.notes = area, list[str | Message]()
        with path.open("rb") as file:
            start = file.read(chardet.DEFAULT_MAX_BYTES)
            plain = all(map(bytes.isascii, iter(partial(file.read, len(start)), b"")))
        # If the rest is ASCII, it can tell nothing that the start does not.
        self.encoding = options["encoding"] or self._detected(start if plain else path.read_bytes())
        # pandas miscounts lines that end in a lone carriage return.
        lines = self._rewrite(str) if re.search(rb"\r[^\n]", start) else self._head()
        if 4 * sum(map(bool, map(_VECTOR.fullmatch, lines[-20:]))) > len(lines[-20:]):
            lines = self._rewrite(lambda s: s.translate(_BRACKETS) if _VECTOR.fullmatch(s) else s)
        if _FULL_FIELD.search("".join(lines)):
            lines = self._rewrite(partial(_FULL_FIELD.sub, r"\1 -"))
        if any("=" in line and _BLOCK_PACKING.search(line) for line in lines):
            raise InputError("it lists one variable after another: save it with POINT packing")
        split = best_split(lines, options["separator"], options["decimal"])
        self.separator, self._split = split.separator, split
        require_cells(1, max(map(len, split.rows), default=0))
        # Looking for spaces to skip is slow, and a program that pads its cells does so throughout.
        padded = f"{split.separator} " in split.separator.join(["", *lines[-20:]])
        self._skips_spaces = padded or len(start) < chardet.DEFAULT_MAX_BYTES
        if split.separator == GAPS:
            self._rewrite(lambda line: GAP.sub("\t", line.strip()) + "\n")
            self.separator = "\t"
        rows = lined_up(split, bool(header)) if split.block.rows else []
        self.head = [row[area.left : area.right] for row in rows]
        block = find_block(self.head) if area.left or area.right else split.block
        # A mark that is still there belongs to a name, as in "% solids".
        marked = (r for r, row in enumerate(rows) if row and is_comment(split.lines[r].lstrip()))
        comments = {r for r in marked if not is_comment(rows[r][0])}
        self.layout = find_layout(self.head, block, header, comments, split.separator[0] == " ")
        unnamed = header and split.separator[0] == " " and len(self.head[0]) < len(block.pattern)
        if unnamed or (self.separator == "\t" and self.layout.out_of_step):
            row = area.top + (self.layout.header or 0) + 1
            cause = " do not fit the columns below: mend them, or skip them with "
            raise InputError("the names in ", Row(row), cause, Option("header_row", 0))

    def possible_names(self) -> list[list[str]]:
        """The rows above the data, each split as it would be under ``header_row``."""
        rows = lined_up(self._split, told=True)[: self.layout.start]
        return [row[self.area.left : self.area.right] for row in rows]

    def _detected(self, content: bytes) -> str:
        likely = (*ENCODINGS, locale.getpreferredencoding(False))
        found = chardet.detect(content, max_bytes=len(content) or 1, include_encodings=likely)
        if found["encoding"] is None:
            raise InputError("it is not a text file, a workbook or a .mat file")
        # ASCII is UTF-8 too, and only that does pandas read with several threads.
        name = codecs.lookup(found["encoding"]).name.replace("ascii", "utf-8")
        if not (name.startswith("utf") or content.isascii()):
            guess = f"guessed the encoding {name}; if the text looks wrong, name another, as in "
            self.notes.append(Message(guess, Option("encoding", "cp1251")))
        return name

    def _rewrite(self, change: Callable[[str], str]) -> list[str]:
        """Changes each line into what pandas can split, and returns the new head."""
        self.rewritten, self.encoding = "".join(map(change, self._lines())).encode(), "utf-8"
        return self._head()

    def _lines(self) -> Iterator[str]:
        content = io.BytesIO(self.rewritten) if self.rewritten else self.path.open("rb")
        with io.TextIOWrapper(content, self.encoding) as file:
            for line in iter(partial(file.readline, MAX_LINE_LENGTH + 1), ""):
                if len(line) > MAX_LINE_LENGTH:
                    raise InputError(f"it has a line longer than the limit of {MAX_LINE_LENGTH:,}")
                yield line.replace("\0", "").lstrip("\ufeff")

    def _head(self) -> list[str]:
        lines = islice(self._lines(), self.area.top, self.area.bottom)
        head = list(islice(lines, HEAD_ROWS))
        while len(head) in range(HEAD_ROWS, MAX_PREAMBLE) and is_comment(head[-HEAD_ROWS // 10]):
            head += list(islice(lines, HEAD_ROWS)) or [""] * HEAD_ROWS
        return head

    def body(self, mark: str, settled: bool) -> pd.DataFrame:
        """The rows of data that are not blank, by their numbers in the file."""
        area, first = self.area, self.area.top + self.layout.start
        told: dict[str, Any] = {"decimal": mark.replace(self.separator, "."), "dtype": {}}
        columns = zip_longest(*self.head[self.layout.start :], fillvalue="")
        for column, cells in enumerate(columns, area.left):  # what pandas can be left to parse
            doubtful = not settled and may_group_thousands(cells) and mark in "".join(cells)
            worded = Kind.TEXT in map(kind_of, cells) or has_code(cells)
            if all(map(ISO_DATE.fullmatch, cells)):
                told.setdefault("parse_dates", []).append(column)
            elif doubtful or worded or mark == self.separator:
                told["dtype"][column] = TEXT
        try:
            frame = self._parse(first, max(map(len, self._split.rows[self.layout.start :])), told)
        except pd.errors.ParserError:  # a longer row further down, which may be a footnote
            rows = islice(split_lines(self._lines(), self.separator), first, area.bottom)
            frame = self._parse(first, max(map(len, rows)), told)
        frame = frame.iloc[:, area.left : area.right]
        frame.columns, frame.index = range(frame.shape[1]), frame.index + first + 1
        return self._without_blank_rows(frame)

    def _parse(self, first: int, width: int, told: dict[str, Any]) -> pd.DataFrame:
        area, separator = self.area, self.separator
        size = self.path.stat().st_size  # a short file cannot pass the limits
        if LOSES_DIGITS or size > min(MAX_ROWS, MAX_VALUES / width):
            content = self.rewritten or self.path.read_bytes()
            require_cells(min(content.count(b"\n"), area.bottom or size) - first, width)
            zeros = "0000".encode(self.encoding)[-4:]
            if LOSES_DIGITS and separator.isascii() and zeros in content:
                told["float_precision"] = "round_trip"  # which is slower
        marks = (SPREADSHEET_ERRORS if c in told["dtype"] else NO_NUMBER for c in range(width))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # mixed columns are expected
            warnings.simplefilter("error", pd.errors.ParserWarning)  # it would drop cells
            return pd.read_csv(
                io.BytesIO(self.rewritten) if self.rewritten else self.path,  # for several threads
                sep=r"\s+" if separator == " " else separator,
                engine="c" if separator.isascii() else "python",
                encoding=self.encoding,
                compression=None,
                header=None,
                names=range(width),
                index_col=False,
                skiprows=first,
                nrows=None if area.bottom is None else area.bottom - first,
                skip_blank_lines=False,
                skipinitialspace=self._skips_spaces and separator != " ",
                keep_default_na=False,
                na_values={column: ["", "\f", *own] for column, own in enumerate(marks)},
                date_format="ISO8601" if "parse_dates" in told else None,
                **told,
            )

    def whole_rows(self, body: pd.DataFrame) -> pd.DataFrame:
        """Refuses the slips that a parser passes over, and that lose or shift cells."""
        names, places = self.layout.names, body.index[:HEAD_ROWS] - self.area.top - 1
        lengths = [len(self.head[place]) for place in places if place < len(self.head)]
        unsure = len({*lengths}) > 1 and (not names or self.separator == " ")
        for period in range(2, len(lengths) // 3 + 1):  # three rounds are no accident
            if unsure and lengths[period:] == lengths[:-period]:
                cause = f" on, lines of {lengths[:period]} cells take turns: join each record's"
                raise InputError("from ", Row(int(body.index[0])), cause, f" {period} lines")
        width, above = len(names) or len(self.layout.typical), self.head[self.layout.start - 1]
        if not names and self.separator == "," and {*map(kind_of, above)} == {Kind.TEXT}:
            whole = all(dtype.kind != "f" or body[c].hasnans for c, dtype in body.dtypes.items())
            width = len(above) if whole and above[1:] else width  # decimal commas split the numbers
        # A separator inside a cell, as in 1,234.5 without quotes, shifts the rest of its row.
        if body.shape[1] > width and len(spilled := body.iloc[:, width:].dropna(how="all")):
            raise InputError(
                Row(int(spilled.index[0])),
                f" has {spilled.iloc[0].last_valid_index() + 1} cells, but the table has {width} "
                "columns: put any cell that holds the separator in quotes, or settle it with ",
                joined(" or ", map(Option, ("separator", "decimal", "cells"))),
            )
        if self.separator == " ":
            return self._without_short_lines(body)
        if len(body) <= MAX_TYPED_ROWS and body.shape[1] > 1:
            self._require_no_stray_quote(body)
        return body

    def _require_no_stray_quote(self, body: pd.DataFrame) -> None:
        for _, column in body.select_dtypes(exclude=["number", "datetime"]).items():
            for text in (cell for cell in column.tolist() if type(cell) is str and "\n" in cell):
                cells = text.split(self.separator)
                # A remark of several lines has fewer separators, or only words between them.
                as_wide = len(cells) > (body.shape[1] - 1) * text.count("\n")
                if as_wide and any(kind_of(tidy(cell)) in VALUES for cell in cells):
                    raise _open_quote(column.index[column == text][0])

    def _without_short_lines(self, body: pd.DataFrame) -> pd.DataFrame:
        """Between spaces, a blank moves the cells on its right one column to the left."""
        unfilled = body.iloc[:, : len(self.layout.pattern)].iloc[:, -1].isna()
        if unfilled.all() or not unfilled.any():
            return body
        model, short = unfilled.idxmin(), set(body.index[unfilled])
        lines = {r: line for r, line in enumerate(self._lines(), 1) if r == model or r in short}
        full, counts = list(_CELL.finditer(lines.pop(model, "").expandtabs())), []
        for row, line in lines.items():
            cells = list(_CELL.finditer(line.expandtabs()))
            if only_counts(line.split(), self.layout.typical):
                counts.append(row)
            elif 0 < len(cells) < len(full) and cells[-1].start() > full[len(cells) - 1].end():
                cause = f" has {len(cells)} of {len(full)} cells, and spaces do not show"
                raise InputError(Row(row), cause, " which is missing: write NaN in its place")
        self.notes += [f"skipped {list_rows(counts)}: counts of the rows"] if counts else []
        return body.drop(index=counts)

    def _without_blank_rows(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A row of "NaN" is a row, but pandas reads it like a blank one."""
        unfilled = np.flatnonzero(frame.iloc[:, :1].isna().all(axis=1))
        if not len(unfilled := unfilled[frame.iloc[unfilled].isna().all(axis=1)]):
            return frame
        if len(frame) > MAX_TYPED_ROWS and unfilled[0] == len(frame) - len(unfilled):
            return frame.iloc[: unfilled[0]]  # they end a long file, and are not worth a pass
        rows, left, right = set(frame.index[unfilled]), self.area.left, self.area.right
        records = enumerate(islice(split_lines(self._lines(), self.separator), max(rows)), 1)
        filled = {row for row, cells in records if row in rows and tidy("".join(cells[left:right]))}
        return frame.drop(index=list(rows - filled))


def _open_quote(row: int) -> InputError:
    return InputError("a quote in ", Row(int(row)), " is not closed there: remove it, or close it")


@contextmanager
def explained(encoding: str | None) -> Iterator[None]:
    """The errors of the decoder and the parsers, in the user's terms."""
    try:
        "".encode(encoding or "utf-8")
    except LookupError:  # also for codecs that give no text, such as hex
        raise InputError(Option("encoding", encoding), " is unknown; try utf-8 or cp1252") from None
    try:
        yield
    except UnicodeError:
        cause = f"it is not {encoding or 'readable'} text: name its encoding, as in "
        raise InputError(cause, Option("encoding", "gbk")) from None
    except (pd.errors.ParserError, pd.errors.ParserWarning, csv.Error) as error:
        if quote := re.search(r"EOF inside string starting at row (\d+)", str(error)):
            raise _open_quote(int(quote[1]) + 1) from None
        if "field limit" in str(error):
            raise InputError("a quote is never closed, or a cell is far too long") from None
        raise InputError(f"it cannot be split into cells ({str(error).strip()})") from None
