"""What sets a text file's cells apart, and the names in the lines above its numbers."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from bpfast.io.cells import COMMENT, VALUES, Kind, are_units, is_comment, kind_of, tidy
from bpfast.io.layout import MIN_WEIGHT, Block, find_block
from bpfast.io.rows import Role, is_wide, role_of
from bpfast.utils.errors import InputError, Option

GAPS = "  "  # tabs or several spaces line the columns up, and a cell may hold single spaces
GAP = re.compile(r"[ \t]{2,}|\t")
SEPARATORS = ("\t", ";", "|", ",", "\uff0c", " ", GAPS)  # the first wins a tie
_SPELLED_OUT = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
# A list of names after a word that says so. It may go on below, with a quoted name to a line.
_LISTED = re.compile(
    r"(?i)([#%!])?\W*(?:variables|columns|fields|labels|names)"
    r'(?: *[=:]| (?(1)|(?=")))(?P<names>.*(?:\n *".*")*)'
)
_LEGEND = re.compile(r"(?i)[#%!]\W*(?:col(?:umn)? ?)?(\d+)\W+([a-z](?:\S| (?=\S))*)")  # "# 2 sag"
# A word, with the unit and the case that belong to it: q (W/m^2) @ t=0
_NAME = re.compile(r"\S+(?: (?:\([^()]*\)|\[[^][]*\]|@ (?:\S+, )*\S+))*")
_PROSE = r"of|the|for|and|from|with|versus|vs\.?"
_NO_NAME = re.compile(_PROSE + r'|@\w*|\*|[-=_*#~]{3,}|.*[:=]|.*= *".*|[^()]*[()][^()]*')


class Split(NamedTuple):
    separator: str
    rows: list[list[str]]
    lines: list[str]  # the one in which each row begins
    block: Block


def split_lines(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    if separator == GAPS:
        lines, separator = (GAP.sub("\t", line.strip()) + "\n" for line in lines), "\t"
    elif separator == " ":
        lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _split(lines: list[str], separator: str) -> Split:
    rows, starts, reader = [], [0], split_lines(lines, separator)
    for row in reader:
        rows.append(list(map(tidy, row)))
        starts.append(reader.line_num)  # type: ignore[attr-defined]
    return Split(separator, rows, [lines[start] for start in starts[:-1]], find_block(rows))


def best_split(lines: list[str], given: str | None, decimal: str | None) -> Split:
    """Of the separators that lay a block of numbers bare, one that also fits its names."""
    if given is not None:
        if len(given := _SPELLED_OUT.get(given, given)) != 1 or given in '\n\r\0"':
            allowed = "'tab', 'space' or one character other than a quote"
            raise InputError(Option("separator"), f" takes {allowed}, not {given!r}")
        return _split(lines, given)
    if lines and (told := re.fullmatch(r'"?sep=([^"])"?\n', lines[0])):  # Excel's convention
        return _split(lines, told[1])
    text = "".join(lines[len(lines) // 4 :]).replace("\t", "\t" + GAPS)
    splits = [_split(lines, s) for s in SEPARATORS if s in text and s != decimal]
    if not (splits := list(filter(_sets_apart, splits))):
        return _split(lines, ";" if decimal == "," else ",")
    top = max(splits, key=_count_values)
    rivals = [split for split in splits if {*split.block.rows} & {*top.block.rows}]
    # Decimal commas and spaces inside cells split off as many false values as there are true ones.
    least = _count_values(top) / 2
    for merit in (_fits_names, lambda split: _count_values(split) >= least, _is_even):
        rivals = [split for split in rivals if rivals[1:] and merit(split)] or rivals
    one_column = all(re.fullmatch(r"(-?\d+(,\d+)?)?", line.strip()) for line in lines[1:])
    if rivals[0].separator == "," and decimal is None and "," not in lines[0] and one_column:
        cause = f"{lines[-1].strip()!r} may be two columns or one number with a decimal comma: "
        raise InputError(cause, "give ", Option("separator", ","), " or ", Option("decimal", ","))
    return rivals[0]


def _sets_apart(split: Split) -> bool:
    """It must not leave several numbers in one cell, or cut a phrase or a time in two."""
    if len(pattern := split.block.pattern) < 2:
        return False
    cells = split.rows[split.block.rows[-1]]
    if split.separator in (" ", GAPS):
        cuts = kind_of(" ".join(cells)) is Kind.DATE or re.search(r"[;|].|\d,\t", "\t".join(cells))
        if cuts or not any(kind in VALUES for kind in pattern) or is_comment(cells[0]):
            return False
    # Beside commas, "5 200" is more likely the ends of two numbers than a grouped one.
    kinds = (Kind.TEXT, Kind.NUMBER) if split.separator == "," else (Kind.TEXT,)
    lists = [c for c in cells if kind_of(c) in kinds and {*map(kind_of, c.split())} <= {*VALUES}]
    return 3 * sum(" " in cell for cell in lists) < len(pattern)  # one may be a column of codes


def _count_values(split: Split) -> float:
    rows = [row for row in split.rows if len(row) == len(split.rows[split.block.rows[-1]])]
    words = MIN_WEIGHT * len(split.block.rows) * len(split.block.pattern) ** 2
    return sum(kind_of(cell) in VALUES for row in rows for cell in row) or words


def _is_even(split: Split) -> bool:
    pattern, (first, *_) = split.block
    rows = (row for row in split.rows[first:] if is_wide(row, pattern))
    return len({len(row) for row in rows if role_of(row, pattern) is Role.DATA}) == 1


def _fits_names(split: Split) -> bool:
    """Whether some row above the block has a name for each of its columns, or all but the first."""
    pattern, rows = split.block
    filled = [column for column, kind in enumerate(pattern) if kind is not Kind.BLANK and column]
    above = [row for row in lined_up(split)[: rows[0]] if role_of(row, pattern) is Role.LABELS]
    return any(len(row) >= len(pattern) and all(row[c] for c in filled) for row in above)


def lined_up(split: Split, told: bool = False) -> list[list[str]]:
    """The rows, with the lines above the block split so that names stand over their columns. A line
    that does not clearly fit becomes one cell. ``told`` says that the first line has the names."""
    (pattern, (first, *_)), spaced = split.block, split.separator in (" ", GAPS)
    rows, width = list(split.rows), len(pattern)
    if not any(kind in VALUES for kind in pattern):
        return rows
    above = [r for r in range(first) if role_of(rows[r], pattern) is not Role.DATA or r < told]
    for r in above:
        listed = _LISTED.match("".join(split.lines[r:first]))
        if listed and (names := _names_in(listed["names"].strip(), width)):
            rows = [[tidy(split.lines[k])] if k in above else row for k, row in enumerate(rows)]
            return [*rows[:r], names, *rows[r + 1 :]]
    commented = sum(is_comment(split.lines[r]) for r in above) > 1
    for r in above:
        line = split.lines[r]
        rows[r] = [tidy(line)] if spaced else _unmarked(rows[r], line, width, commented)
    entries = {r: entry for r in above if (entry := _LEGEND.match(split.lines[r]))}
    legend = {int(entry[1]): tidy(entry[2]) for entry in entries.values()}
    for r in reversed(above):
        line, words = split.lines[r].strip(), split.rows[r]
        if not spaced and is_wide(rows[r], pattern):
            break
        bare = COMMENT.sub("", line, 1) if is_comment(line) else line
        names = _names_in(bare, width) if spaced or bare != line else None
        if r in entries:
            names = [*legend.values()] if [*legend] == [*range(1, width + 1)] else None
        elif not names and words[:1] == ["#"] and len(GAP.split(line)) == width:
            names = GAP.split(line)  # "#" names the first column
        rows[r] = names or rows[r]
        # Only units, the second line of some names, or a line that fits as well, have the names
        # still further up.
        goes_on = told or split.lines[r].startswith(" " * 8) or are_units(words)
        if r in entries or (not (names or goes_on) and any(map(str.isalpha, bare))):
            break
    if split.separator in (" ", "\t") and above and all(len(rows[r]) < width for r in above):
        rows[above[-1]] = _after_row_names(split, above[-1]) or rows[above[-1]]
    return rows


def _unmarked(row: list[str], line: str, width: int, commented: bool) -> list[str]:
    """Without a comment's mark. "# of items" and "% solids" are names, unless among comments."""
    if not row or not (mark := COMMENT.match(row[0])):
        return row
    if not (rest := row[0][mark.end() :]):
        return row[1:] if any(row[width:]) and is_comment(line.lstrip()) else row
    marked = (commented or mark[0] == "# ") and not rest.startswith("of ")
    return [rest.strip('"'), *row[1:]] if marked else row


def _after_row_names(split: Split, place: int) -> list[str] | None:
    """R and pandas give no name to their first column, which counts or labels the rows."""
    names, pattern = split.rows[place], split.block.pattern
    labels = [row[0] for row in split.rows[place + 1 :] if any(row)]
    counts = labels in ([*map(str, range(k, k + len(labels)))] for k in (0, 1))
    own = counts or (pattern[0] is Kind.TEXT and len(set(labels)) == len(labels))
    no_title = split.separator == "\t" or split.lines[place].startswith(('"', "  "))
    fits = own and no_title and len(names) == len(pattern) - 1 and not is_comment(names[0])
    return ["", *names] if fits else None


def _names_in(line: str, width: int) -> list[str] | None:
    """The first way of splitting the line that gives each column a name, the surest one first."""
    if re.fullmatch(r'\(?([\s,]*"[^"]*")+\s*\)?', line):
        names = list(map(tidy, re.findall(r'"([^"]*)"', line)))
        return names if len(names) == width else None
    # Where wide gaps set some names apart, a comma is part of a name.
    listed = re.split(r"\s*[,;]\s*", line)
    phrases = [GAP.split(line), [] if any(map(GAP.search, listed)) else listed]
    words = [_NAME.findall(line), re.findall(r'"[^"]*"|\S+', line), re.findall(r"[^\s()]+", line)]
    for way in (phrases[0], words[0] if "@" in line else [], phrases[1], *words):
        names = [tidy(name.strip('"')) for name in way]
        kinds = set(map(kind_of, names))  # among single words, a number belongs to a title
        worded = Kind.TEXT in kinds and (way in phrases or not kinds & {*VALUES}) and all(names)
        if len(way) == width and worded and not any(map(_NO_NAME.fullmatch, way)):
            return names
    return None
