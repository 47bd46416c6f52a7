"""Finds the columns, sheets and levels that a user or a model names, however they are spelled."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

import pandas as pd

from bpfast.io.cells import loosely, tidy
from bpfast.io.sheet import TEXT, Sheet, cell_text
from bpfast.utils.errors import InputError, Option
from bpfast.utils.text import list_names


def by_name(wanted: str, names: Sequence[str]) -> str | None:
    """An exact match, or else the only one that differs in no more than case and spacing."""
    if tidy(wanted) in names:
        return tidy(wanted)
    alike = [name for name in names if loosely(name) == loosely(wanted)]
    return alike[0] if len(alike) == 1 else None


def find_columns(given: Iterable[str] | None, names: Sequence[str], option: Option) -> list[str]:
    """Each entry is a name, a number from 1, a range such as "4-9", or a list with commas."""
    found: list[str] = []
    for entry in given or ():
        for part in [entry] if by_name(entry, names) else re.split("[,\uff0c]", entry):
            if not (span := _span(part, names)):
                close = get_close_matches(part, names, 1)
                hint = f"did you mean {close[0]!r}?" if close else f"they are {list_names(names)}"
                among = f"{'sheets' if option.name == 'sheet' else 'columns'} 1 to {len(names)}"
                raise InputError(option, f": {part!r} is not one of {among}; {hint}")
            found += span
    return list(dict.fromkeys(found))


def find_column(given: str | None, names: Sequence[str], option: Option) -> str | None:
    found = find_columns(None if given is None else [given], names, option)
    if len(found) > 1:
        raise InputError(option, f" takes one column, not {list_names(found)}")
    return found[0] if found else None


def _place(text: str, names: Sequence[str]) -> int | None:
    if name := by_name(text, names):
        return names.index(name)
    return int(text) - 1 if text.strip().isdecimal() and 0 < int(text) <= len(names) else None


def _span(text: str, names: Sequence[str]) -> Sequence[str]:
    dashes = [(text[: dash.start()], text[dash.end() :]) for dash in re.finditer("[-:]", text)]
    for ends in [(text, text), *dashes]:
        first, last = (_place(end, names) for end in ends)
        if first is not None and last is not None:
            return names[first : last + 1]
    return []


def levels_of(table: Sheet, name: str, known: Sequence[str] | None) -> tuple[pd.Series, list[str]]:
    """Each row's level, and notes on the spellings that were taken to be one.

    A spelling gives way to the most common one. If the levels are ``known``, it gives way to
    those, and any other is missing.
    """
    column = table.as_written(name)
    counts = column.value_counts()
    texts = [cell_text(cell) for cell in counts.index]
    usual = {_level_key(text): text for text in reversed(known or texts)}
    exact = set(known or ())
    levels = [text if text in exact else usual.get(_level_key(text)) for text in texts]
    notes = [
        f"took {text!r} in {name!r} to be {level!r}"
        for text, level in zip(texts, levels, strict=True)
        if level not in (text, None)
    ]
    return column.map(dict(zip(counts.index, levels, strict=True))).astype(TEXT), notes


def _level_key(text: str) -> str:
    if text.isdecimal():
        return text.lstrip("0")
    # In short codes, such as "Co" and "CO" or "Aa" and "AA", case carries meaning.
    key = loosely(text)
    return key if len(key) > 2 or key in ("no", "ok", "on") else text
