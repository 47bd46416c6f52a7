"""The inputs' ranges, levels and fixed values, as they are typed."""

from __future__ import annotations

import re
from argparse import Namespace
from collections.abc import Callable, Iterable
from typing import Any

from bpfast.cli.settings import word_or_number
from bpfast.model.model import Model
from bpfast.utils.errors import InputError, Option


def bounds_and_fix(arguments: Namespace, model: Model) -> dict[str, Any]:
    levels = {variable.name: variable.levels for variable in model.inputs.variables}
    return {
        "bounds": by_name(arguments.bounds or (), "bounds", values_of, levels),
        "fix": by_name(arguments.fix or (), "fix", _value_of, levels),
    }


def objective(arguments: Namespace) -> dict[str, str | None]:
    found = {}
    for keyword in ("minimize", "maximize"):
        found[keyword], *others = getattr(arguments, keyword) or [None]
        if others:
            raise InputError(
                Option(keyword), " is given twice: write one sum, or make one a requirement"
            )
    return found


def by_name(
    entries: Iterable[str],
    keyword: str,
    read: Callable[[str], Any],
    levels: dict[str, tuple[str, ...]],
) -> dict[str, Any]:
    """``levels`` has those of every known input. A name and a level may hold "=" too."""
    found = {}
    for entry in entries:
        cuts = [
            (entry[: m.start()].strip(), entry[m.end() :].strip()) for m in re.finditer("=", entry)
        ]
        name, text = next((cut for cut in cuts if cut[0] in levels), cuts[0] if cuts else ("", ""))
        if not name:
            raise InputError(Option(keyword), f" takes a name, then = and a value, not {entry!r}")
        if name in found:
            raise InputError(Option(keyword), f" names {name!r} twice")
        if text and levels.get(name):
            found[name] = [text] if text in levels[name] else _parts(text)
        else:
            found[name] = read(text)
    return found


def values_of(text: str) -> Any:
    """From ``20:80``, ``2..8``, ``1,2,5`` or ``A,B``. A range's end may be left out."""
    if whole := re.fullmatch(r"([-+]?\d+) *\.\. *([-+]?\d+)", text):
        return range(int(whole[1]), int(whole[2]) + 1)
    if ":" in text and "," not in text and len(ends := text.split(":")) == 2:
        numbers = tuple(map(_value_of, ends))
        if not any(isinstance(end, str) for end in numbers):
            return numbers
    values = [*map(_value_of, _parts(text))]
    if all(isinstance(value, int | float) for value in values):
        return set(values)
    # Such as 20-80, a range with decimal commas, or a range among levels.
    lone = len(values) == 1 and not text[0].isalpha()
    if lone or re.fullmatch(r"[-+\d,.]+(:|\.\.)[-+\d,.]+", text):
        raise InputError(
            f"{text!r} is not a range such as 0.5:80, whole numbers such as 2..8, or levels with "
            "commas"
        )
    return _parts(text)


def _parts(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def _value_of(text: str) -> Any:
    """Nothing stands for a gap."""
    value = word_or_number(text) if text.strip() else None
    return text if isinstance(value, bool) else value
