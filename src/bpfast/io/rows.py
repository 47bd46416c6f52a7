"""The one classifier of rows: data, or the names, remarks and totals around and among them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from enum import Enum

import numpy as np
import pandas as pd

from bpfast.io.cells import COMMENT, VALUES, Kind, is_comment, is_ruler, kind_of, tidy
from bpfast.io.conversion import WrittenNumbers
from bpfast.io.sheet import MAX_TYPED_ROWS, cell_text
from bpfast.utils.errors import InputError, Option, Row

Pattern = tuple[Kind, ...]  # the kinds of cell in a typical row of data

FOOTER_ROWS = 12  # room for every statistic below, with a second line for some
MIN_SUMMED = 3  # of fewer rows, any row is some statistic by chance
# The words for a statistic, by the name that NumPy gives it.
_STATISTIC = re.compile(
    r"(?i)(?<![a-z0-9_])(?:(?P<sum>(grand |sub-? ?)?totals?|sum|summe|gesamt|[合总小]计)"
    r"|(?P<std>s\.?d|stdv?|st\.? ?dev|deviation|standardabweichung|标准差)"
    r"|(?P<mean>mean|average|avg|mittelwert|moyenne|平均值?|均值)|(?P<median>median|中位数)"
    r"|(?P<min>min(imum)?|最小值)|(?P<max>max(imum)?|最大值)|(?P<var>var(iance)?|方差)"
    r"|(?P<ptp>range|极差)|(?P<count>count|n))(?![a-z0-9_])[.:\uff1a]?"
)
_ALSO_A_NAME = re.compile(r"(?i)s\.?d|deviation|var.*|range|count|n|极差|方差")  # of a sample, say


class Role(Enum):
    DATA = "data"
    BLANK = "blank"
    LABELS = "words where the values belong"  # names, units, or a run that failed
    REMARK = "a remark"
    REPEAT = "the names again"
    SUMMARY = "totals or statistics"


def is_wide(cells: list[str], pattern: Pattern) -> bool:
    """Whether the row spans the table, as a title or a note does not."""
    return 2 * (len(cells) - cells.count("")) > len(pattern) - pattern.count(Kind.BLANK)


def matches(cells: list[str], pattern: Pattern) -> int:
    """How many of the row's cells are the value that their column should have."""
    return sum(kind_of(c) is usual in VALUES for c, usual in zip(cells, pattern, strict=False))


def misfits(cells: list[str], pattern: Pattern) -> list[int]:
    """The columns of values in which this row has something else."""
    kinds = enumerate(zip(map(kind_of, cells), pattern, strict=False))
    return [c for c, (kind, usual) in kinds if usual in VALUES and Kind.MISSING < kind != usual]


def role_of(cells: list[str], pattern: Pattern, apart: bool = False) -> Role:
    """What a row's own cells show. ``apart`` says that a blank row comes before it."""
    filled = [column for column, cell in enumerate(cells) if cell]
    if not filled:
        return Role.BLANK
    first, wrong, wide = cells[filled[0]], misfits(cells, pattern), is_wide(cells, pattern)
    right = matches(cells, pattern)
    if is_ruler(cells) and not (wide and {kind_of(cells[c]) for c in filled} == {Kind.MISSING}):
        return Role.REMARK
    if len(filled) == 1 and not wide and kind_of(first) is Kind.TEXT:
        # Remarks begin at the left or have several words; "broken" further right is a reading.
        worded = wrong and (filled[0] == 0 or " " in first)
        return Role.REMARK if worded or apart or is_comment(first) else Role.DATA
    if right and filled[0] in wrong and _is_note(first):
        return Role.REMARK
    if right > len(wrong) or not wrong:
        return Role.DATA
    return Role.LABELS if wide else Role.DATA if right else Role.REMARK


def classify_rows(
    body: pd.DataFrame, pattern: Pattern, above: list[list[str]], decimal: str
) -> dict[int, Role]:
    """The rows of the body that are not data, now that their neighbours have a say too."""
    if nodes := _count_nodes(body):
        raise _another_table(body.index[nodes])
    suspects = _suspects(body, pattern)
    values = zip(suspects, body.iloc[suspects].to_numpy(object), strict=True)
    cells = {place: [tidy(cell_text(cell)) for cell in row] for place, row in values}
    rows, repeats = body.index, {tuple(filter(None, row)) for row in above if any(row)}
    apart = {place for place in suspects if place and rows[place - 1] + 1 < rows[place]}
    own = {place: role_of(row, pattern, place in apart) for place, row in cells.items()}
    odd = {p for p, row in cells.items() if own[p] is not Role.DATA or misfits(row, pattern)}
    last = next((p for p in reversed(range(len(body))) if p not in odd), len(body))
    summaries = set(_summaries(body, cells, pattern, decimal))
    found: dict[int, Role] = {}
    for place, row in cells.items():
        role, gap = own[place], place in apart
        filled, before, wrong = list(filter(None, row)), found.get(place - 1), misfits(row, pattern)
        if place in summaries:
            role = Role.SUMMARY
        elif role is not Role.DATA and tuple(filled) in repeats:
            role = Role.REPEAT
        elif place > last and before:  # the footer goes on, as "At element" does below "Maximum"
            role = before
        elif role is Role.DATA and wrong[:1] == [0] and (before or (gap and "" in row)):
            role = Role.REMARK  # a setting between two runs, such as "run 500"
        elif role is Role.LABELS:
            heads = (gap or before) and len({row[column] for column in wrong}) > 1
            noted = _is_note(filled[0]) or "=" in "".join(filled)
            if heads and not noted and place < last and place + 1 not in odd:
                raise _another_table(rows[place])
            # A run that failed fills the table's columns; a line of prose is longer or shorter.
            prose = wrong[0] == 0 and (any(row[len(pattern) :]) or (gap and "" in row))
            role = Role.REMARK if heads or noted or prose else Role.DATA
        if role not in (Role.DATA, Role.BLANK):
            found[place] = role
    return {rows[place]: role for place, role in found.items()}


def _count_nodes(body: pd.DataFrame) -> int:
    """Of a mesh, whose elements follow as rows of whole numbers that name every node; else 0."""
    if body.shape[1] < 3 or not all(cell_text(c).isdigit() for c in body.iloc[-1].dropna()):
        return 0
    values = body.select_dtypes(float).to_numpy(na_value=1)
    nodes = len(values) - int(np.argmax((values[::-1] % 1).any(axis=1)))
    return nodes * (nodes > 4 and np.array_equal(np.unique(values[nodes:]), range(1, nodes + 1)))


def _another_table(row: int) -> InputError:
    choice = Option("cells", f"1:{row - 1}"), " or ", Option("cells", str(row))
    return InputError(Row(int(row)), " starts another table: choose one, as in ", *choice)


def _is_note(first_cell: str) -> bool:
    return bool(COMMENT.match(first_cell)) or first_cell.endswith((":", "="))


def _suspects(body: pd.DataFrame, pattern: Pattern) -> list[int]:
    """The places of the rows that are worth reading cell by cell."""
    suspect = np.arange(len(body)) >= len(body) - FOOTER_ROWS
    columns = [body[c] for c, kind in enumerate(pattern) if kind in VALUES and c in body]
    for column in columns[:2]:  # whatever is not data shows there
        if column.dtype.kind not in "fiuM":
            texts = column.to_numpy(object)
            odd = ~np.strings.isdigit(texts.astype("U1")) | columns[-1].isna()
            for place in np.flatnonzero(odd & column.notna()):
                suspect[place] |= kind_of(cell_text(texts[place])) not in VALUES
    if len(body) <= MAX_TYPED_ROWS:
        for _, column in body.select_dtypes(exclude=["number", "datetime"]).items():
            texts = (c for c in column.unique().tolist() if type(c) is str and not c[-1:].isdigit())
            if marked := [text for text in texts if _STATISTIC.search(text) or is_comment(text)]:
                suspect |= column.isin(marked).to_numpy()
    return np.flatnonzero(suspect).tolist()


def _summaries(
    body: pd.DataFrame, suspects: dict[int, list[str]], pattern: Pattern, decimal: str
) -> Iterator[int]:
    """Rows of totals or statistics. "Total phosphorus" and a grade of "average" have such words
    too, so unless the word alone is out of place, the row's numbers must be that statistic."""
    words = {p: w for p, row in suspects.items() for w in map(_STATISTIC.search, row[::-1]) if w}
    if len(body) > MAX_TYPED_ROWS and not words:
        return
    uses, footer = Counter(word.string for word in words.values()), max(len(body) - FOOTER_ROWS, 0)
    gaps = np.flatnonzero(np.diff(body.index[footer:]) > 1)
    set_off = range(footer + gaps[0] + 1 if len(gaps) else len(body), len(body))
    columns = [c for c, kind in enumerate(pattern) if kind is Kind.NUMBER and c in body]
    values = np.array([_numbers(body[c], decimal) for c in columns]).reshape(-1, len(body)).T
    others, top = np.ma.masked_invalid(values), 0
    others[[*words, *set_off]] = np.ma.masked
    for place in sorted({*words, *set_off, len(body) - 1}):
        own, section, top = values[place], values[top:place], place + 1
        known, varied = np.isfinite(own), int(np.count_nonzero(np.nan_to_num(own))) > 1
        if word := words.get(place):
            name, row = word.lastgroup or "", suspects[place]
            lone = uses[word.string] == 1 and (place >= footer or place == 0)
            ends = 0 not in words and not others[place:].count()  # no data comes after it
            sure = lone and ends and not _ALSO_A_NAME.fullmatch(word[0])
            leads = word[0] == next(filter(None, row))
            found = leads and (sure or row.index(word[0]) in misfits(row, pattern))
            if name == "sum" and len(section) > 1 and varied:  # a subtotal
                found |= bool(_agree(own, np.nansum(section, axis=0))[known].all())
            if lone and others.count(0).max(initial=0) >= MIN_SUMMED:
                found |= 2 * _agree(own, _statistic(others, name)).sum(1).max() > int(known.sum())
        elif found := varied and (others[:place].filled(0) != 0).sum(0).max() > MIN_SUMMED:
            # With no word to go by, every cell must agree, and too closely for chance.
            ways = ("sum", "mean", "std") if place in set_off else ("sum",)
            exact = np.vstack([_statistic(others[:place], way) for way in ways])
            close = _agree(own, exact) & (abs(own - exact) < others[:place].std(0).filled(0) / 100)
            found = close[:, known].all(axis=1).any()
        if found:
            yield place


def _numbers(column: pd.Series, mark: str) -> np.ndarray:
    cells = column if column.dtype.kind in "fiu" else WrittenNumbers(column).read(mark, False)
    return pd.to_numeric(cells, errors="coerce").to_numpy(float)


def _statistic(data: np.ma.MaskedArray, name: str) -> np.ndarray:
    """``[way of working it out, column]``: a spread is that of a sample or of a population."""
    ways = [{"ddof": 1}, {}] if name in ("std", "var") else [{}]
    return np.ma.array([getattr(data, name)(axis=0, **way) for way in ways], float).filled(np.nan)


def _agree(written: np.ndarray, exact: np.ndarray) -> np.ndarray:
    """To the digits that were written."""
    digits = np.array([len(np.format_float_positional(v).partition(".")[2]) for v in written])
    return abs(written - exact) <= 0.5 * 10.0**-digits + 1e-9 * abs(written)
