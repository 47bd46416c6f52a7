"""Finds the columns or sheets that a user or a model names."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from bpfast.io.cells import loosely, tidy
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
