"""Finds the block of numbers in a grid of cells, and then the names and units that belong to it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container
from itertools import pairwise, zip_longest
from typing import NamedTuple

import numpy as np

from bpfast.io.cells import VALUES, Kind, are_units, is_comment, is_ruler, kind_of, readings
from bpfast.io.rows import Pattern, Role, is_wide, matches, misfits, role_of
from bpfast.utils.errors import InputError

# A row without values, or a comment, is still data if the file holds little else.
MIN_WEIGHT = 0.05
MAX_HEADER_ROWS = 3  # groups, names and units; more such rows are a list of settings
_KEY_ENDS = (":", "=", "\uff1a")


class Block(NamedTuple):
    pattern: Pattern
    rows: list[int]  # the places in the head of the rows that have just that pattern


class Layout(NamedTuple):
    header: int | None  # places in the head
    start: int
    pattern: Pattern
    typical: list[str]  # a row of that pattern
    names: list[str]  # "" where a column has none
    units: list[str]
    rival: int | None = None  # a row that fits as well as the header

    @property
    def out_of_step(self) -> bool:
        """A name stands over an empty column, while a full one has none."""
        cells = [(bool(n), bool(c)) for n, c in zip(self.names, self.typical, strict=False)][1:]
        return (True, False) in cells and (False, True) in cells


def find_block(head: list[list[str]]) -> Block:
    """The rows of one pattern that hold the most values. Wide rows count for more, since a list
    of settings may be longer than the table below it."""
    places: dict[Pattern, list[int]] = {}
    weights: dict[Pattern, float] = defaultdict(float)
    for place, row in enumerate(head):
        kinds = list(map(kind_of, row))
        while kinds and kinds[-1] is Kind.BLANK:
            kinds.pop()
        if pattern := tuple(kinds):
            values = 0 if is_comment(row[0]) else sum(map(pattern.count, VALUES))
            weights[pattern] += (values or MIN_WEIGHT) * (values + sum(map(bool, pattern)))
            places.setdefault(pattern, []).append(place)
    best = max(reversed(weights), key=weights.__getitem__, default=())
    return Block(best, places.get(best, []))


def find_layout(
    head: list[list[str]],
    block: Block,
    header: bool | None,
    comments: Container[int] = (),
    spaced: bool = False,
) -> Layout:
    """``header`` says whether the first row holds the names; None finds out. ``comments`` are the
    rows that have lost a comment's mark, and ``spaced`` says that spaces set the cells apart."""
    pattern = block.pattern
    if not pattern:
        raise InputError("it is empty")
    typical = head[block.rows[-1]]
    first = block.rows[0] if header is not None else _first_after_settings(head, block)
    best = [0] if header else []
    if header is None:
        best = _rows_of_names(head, block, first, comments, spaced)
    if not best:
        wide = (r for r in range(first) if is_wide(head[r], pattern))
        data = (r for r in wide if role_of(head[r], pattern) is Role.DATA)
        start = next((r for r in data if not only_counts(head[r], typical)), first)
        return Layout(None, start, pattern, typical, [], [])
    chosen, start = best[0], best[0] + 1
    while start < len(head) and _describes_columns(head, start, pattern):
        start += 1
    names = head[chosen]  # one in a merged cell may stand a row higher or lower than the others
    for row in (*range(chosen + 1, start), *range(chosen)[-1:]):
        cells = head[row] + [""] * len(names)
        if _may_be_names(head[row], pattern) and not are_units(cells) and not is_comment(cells[0]):
            names = [name or other for name, other in zip_longest(names, head[row], fillvalue="")]
    units = next(filter(are_units, head[chosen + 1 : start]), [])
    return Layout(chosen, start, pattern, typical, names, units, best[1] if best[1:] else None)


def only_counts(row: list[str], typical: list[str]) -> bool:
    """A short line of whole numbers among fractions counts the rows or the steps below it."""
    short = len(row) < len(typical) - typical.count("")
    return short and "".join(row).isdigit() and any("." in cell or "," in cell for cell in typical)


def _first_after_settings(head: list[list[str]], block: Block) -> int:
    """Lines such as "Rows,30" can look just like the data, until a full row of names follows."""
    pattern, rows = block
    above = head[: rows[0]][-1 if pattern[0] is Kind.TEXT else 0 :]  # a setting begins with a word
    named = any(_may_be_names(row, pattern) for row in above)
    keyed = head[rows[0]][0].endswith(_KEY_ENDS)
    for before, after in pairwise(rows[: len(rows) // 2 + 1]):
        between = head[before + 1 : after]
        apart = not named and (pattern[0] is Kind.TEXT or not all(map(any, between)))
        new_names = (row for row in between if row not in head[:before])
        if (keyed or apart) and any(_may_be_names(row, pattern) for row in new_names):
            return after
    return rows[0]


def _may_be_names(row: list[str], pattern: Pattern) -> bool:
    """Words alone. "Operator:", "Ann" is a setting, and "failed", "n/a" is data."""
    ends = [cell.endswith(_KEY_ENDS) for cell in row if cell]
    marks = any(kind_of(cell) is Kind.MISSING and cell != "-" for cell in row)
    worded = role_of(row, pattern) is Role.LABELS and not marks and not matches(row, pattern)
    return worded and (ends[-1] or not ends[0])


def _recurs(head: list[list[str]], row: int) -> bool:
    """A word that comes again further down its column is a category or a fault, not a name."""
    words = {(c, cell) for c, cell in enumerate(head[row]) if kind_of(cell) is Kind.TEXT}
    return any(words.intersection(enumerate(r)) for r in head[row + 1 :] if r != head[row])


def _describes_columns(head: list[list[str]], row: int, pattern: Pattern) -> bool:
    """Between the names and the data: a blank, a remark, units or descriptions."""
    cells = head[row]
    units = are_units(cells) and (misfits(cells, pattern) or not matches(cells, pattern))
    worded = _may_be_names(cells, pattern) and not _recurs(head, row)
    return bool(units or worded or role_of(cells, pattern) in (Role.BLANK, Role.REMARK))


def _rows_of_names(
    head: list[list[str]], block: Block, first: int, comments: Container[int], spaced: bool
) -> list[int]:
    """The rows that fit best, the likeliest first."""
    pattern = block.pattern
    wide = [r for r in range(first + 1) if is_wide(head[r], pattern)]
    if not any(kind in VALUES for kind in pattern):  # a table of words
        return wide[:1]
    labels = [r for r in wide if _may_be_names(head[r], pattern)]
    last = next((r for r in reversed(labels) if not _recurs(head, r)), labels[0] if labels else -1)
    # The row that follows may be names too, though some or all of them are numbers.
    top = next(r for r in wide if r > last and (r == first or not head[r][0].endswith(_KEY_ENDS)))
    if last < 0 and role_of(head[top], pattern) is Role.LABELS and not _recurs(head, top):
        return [top]
    if (last < 0 or top > last + 1) and _are_numbered_names(head, top, block):
        return [top]
    rows = [last] * (last >= 0)
    for row in reversed(range(last)):
        still_to_come = all(are_units(head[r]) for r in rows)
        if row in labels or (still_to_come and row in wide):
            rows.insert(0, row)
        elif not (still_to_come and is_ruler(head[row])):
            break

    def merit(row: int) -> tuple[int, ...]:
        columns = list(zip_longest(pattern, *head[rows[0] : row + 1]))[1:]
        covers = all(any(cells) for kind, *cells in columns if kind in VALUES)
        return (
            covers,
            not are_units(head[row]),
            len({*head[row][: len(pattern)]} - {""}),
            row not in comments,
        )

    merits = {row: merit(row) for row in rows}
    most = max(merits.values(), default=())
    best = [row for row in rows if merits[row] == most]
    # Group names above are fewer than the columns; units, descriptions and remarks come below.
    # But in a long list, and above two columns or one, the other rows are more likely settings,
    # and a title has as many words as there are columns by chance.
    titled = (spaced or len(pattern) < 3) and not any(row in comments for row in best)
    return best[::-1] if titled or len(rows) > MAX_HEADER_ROWS else best


def _are_numbered_names(head: list[list[str]], row: int, block: Block) -> bool:
    """Wavelengths, years or 0, 1, 2: numbers in order, unlike those below them."""
    cells, others = head[row], [head[r] for r in block.rows if r > row][:20]
    kinds = enumerate(zip(map(kind_of, cells), block.pattern, strict=False))
    columns = [column for column, (kind, usual) in kinds if kind is usual is Kind.NUMBER]
    own = np.array([readings(cells[c])[0] for c in columns], float)
    steps = np.diff(own)
    if len(own) < 2 or not others or not ((steps > 0).all() or (steps < 0).all()):
        return False
    below = np.array([[readings(other[c])[0] for c in columns] for other in others], float)
    if len(own) > 2 and (abs(steps) == 1).all() and 1800 < own[0] < 2200:
        return bool((abs(np.diff(below)) != 1).any())
    # Most of them lie further from their column than that column's whole range.
    low, high = np.fmin.reduce(below), np.fmax.reduce(below)
    far = np.mean((own < 2 * low - high) | (own > 2 * high - low)) > 0.5
    counting = np.array_equal(own, range(len(own)))
    if misfits(cells, block.pattern) or not cells[0]:  # six are in order by chance once in 360
        return bool(far or len(own) > 5 or counting)
    even = np.allclose(steps, steps[0]) and far and len(others) > 2
    return len(own) > 2 and bool(even or (counting and np.mean(below % 1 > 0) > 0.5))
