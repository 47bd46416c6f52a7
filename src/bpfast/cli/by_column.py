"""Flags whose values name a table's columns, as in ``--monotone age=+1``."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bpfast.cli.settings import word_or_number
from bpfast.io.names import by_name, find_column, find_columns
from bpfast.io.selection import ChosenColumns
from bpfast.io.sheet import Sheet
from bpfast.utils.arrays import Array
from bpfast.utils.errors import InputError, Option

GRADIENTS = Option("gradients")
Slope = tuple[str, str | None]  # an input, and a target unless it is any


def by_column(keyword: str, value: Any, names: Sequence[str]) -> Any:
    """The library's value for one such as ``COL=log,COL=asinh``."""
    option = Option(keyword)
    if keyword == "sum_to_one":
        return find_columns([str(value)], names, option)
    if not (isinstance(value, str) and "=" in value):
        return value
    if keyword == "monotone":
        return {_slope(key, names, option): word_or_number(sign) for key, sign in _entries(value)}
    if keyword in ("x_transform", "y_transform", "atol", "rtol"):
        return {
            name: word_or_number(setting)
            for columns, setting in _entries(value)
            for name in find_columns([columns], names, option)
        }
    return value


def gradient_columns(given: Sequence[str] | None, names: Sequence[str]) -> dict[Slope, str]:
    """From entries such as ``alpha=dCL`` or ``alpha:CL=dCL``."""
    found = {}
    for key, column in _entries(",".join(given)) if given else ():
        if not key:
            raise InputError(GRADIENTS, f" takes INPUT=COL or INPUT:TARGET=COL, not {column!r}")
        found[_slope(key, names, GRADIENTS)] = str(find_column(column, names, GRADIENTS))
    return found


def gradients_of(table: Sheet, chosen: ChosenColumns, columns: dict[Slope, str]) -> Array | None:
    if not columns:
        return None
    inputs, targets = chosen.inputs, chosen.targets
    gradients = np.full((len(chosen.x), len(targets), len(inputs)), np.nan)
    for (name, target), column in columns.items():
        if target is None and len(targets) > 1:
            raise InputError(
                GRADIENTS, f" must name the target too, as in {name}:{targets[0]}={column}"
            )
        if name not in inputs or (target or targets[0]) not in targets:
            stray, role = (target, "a target") if name in inputs else (name, "an input")
            raise InputError(GRADIENTS, f" names {stray!r}, which is not {role}")
        place = targets.index(target or targets[0]), inputs.index(name)
        gradients[:, place[0], place[1]] = table.numbers(column)[chosen.x.index]
    return gradients


def _entries(text: str) -> Iterator[tuple[str, str]]:
    return (part.rpartition("=")[::2] for part in text.split(","))


def _slope(key: str, names: Sequence[str], option: Option) -> Slope:
    name, _, target = (key, "", "") if by_name(key, names) else key.partition(":")
    return str(find_column(name, names, option)), find_column(target or None, names, option)
