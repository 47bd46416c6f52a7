"""Finds a model's inputs in a table of new rows."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from bpfast.data.arrays import X_TABLE
from bpfast.io.names import by_name, levels_of
from bpfast.io.roles import why_no_input
from bpfast.io.selection import usable_rows
from bpfast.io.sheet import Sheet
from bpfast.model.model import Model
from bpfast.utils.arrays import Array
from bpfast.utils.errors import InputError, Option
from bpfast.utils.text import counted, list_names


class Match(NamedTuple):
    x: Array  # the usable rows, as the model takes them
    usable: Array  # a boolean for each row of the table
    rows_left_out: dict[str, list[int]]
    notes: list[str]


def match_inputs(model: Model, table: Sheet, chosen: list[str]) -> Match:
    """``chosen`` are the table's columns in the model's order, if the user has named them."""
    origin = model.provenance.get("table", {})
    variables = {variable.name: variable for variable in model.inputs.variables}
    wanted = origin.get("inputs") or list(variables)
    notes = []
    if not chosen and table.has_names and model.inputs.names and origin.get("has_names", True):
        chosen = _by_names(wanted, table)
    elif not chosen:
        chosen = _by_places(wanted, table, origin.get("columns", []), origin.get("targets", []))
        notes.append(f"without names to match, took as the inputs {list_names(chosen)}")
    if len(chosen) != len(wanted):
        raise InputError(
            Option("inputs"),
            f" has {counted(len(chosen), 'column')}, but the model takes "
            f"{len(wanted)}: {list_names(wanted)}",
        )

    logged = {c for member in model.committee for c in member.encoding.logged.tolist()}
    columns, gaps = {}, {}
    for name, source in zip(wanted, chosen, strict=True):
        _, (column, *_), levels, _ = variables[name]
        gaps[source] = model.inputs.gaps[column]
        if levels:
            columns[source], respelled = levels_of(table, source, levels)
            notes += respelled
            continue
        is_date = table.kind(source) == "dates"
        if table.kind(source) != "empty" and is_date != (name in origin.get("dates", ())):
            found, needed = ("dates", "numbers") if is_date else ("no dates", "dates")
            raise InputError(f"{source!r} holds {found}, but the model takes {needed} there")
        unit, trained = table.units.get(source), origin.get("units", {}).get(name)
        if unit and trained and unit != trained:
            raise InputError(f"{source!r} is in {unit}, but the model was trained on {trained}")
        values = table.numbers(source)
        columns[source] = values.where(values > 0) if column in logged else values
    usable, faults = usable_rows(table, columns, gaps)
    frame = pd.DataFrame(dict(zip(wanted, columns.values(), strict=True)))[usable]
    x = model.inputs.read(frame, X_TABLE)[0] if usable.any() else np.empty((0, len(model.inputs)))
    return Match(x, usable, faults, notes)


def _by_names(wanted: list[str], table: Sheet) -> list[str]:
    present, needed = set(table.names), set(wanted)
    free = [name for name in table.names if name not in needed]
    found = [name if name in present else by_name(name, free) for name in wanted]
    uses = Counter(found)
    lacking = [name for name, source in zip(wanted, found, strict=True) if uses[source] > 1]
    lacking = [name for name, source in zip(wanted, found, strict=True) if not source] or lacking
    if lacking:
        raise InputError(
            f"the model needs {list_names(list(map(repr, lacking)))}, but the columns are "
            f"{list_names(table.names)}; if the names differ, list the columns with ",
            Option("inputs"),
        )
    return list(filter(None, found))


def _by_places(wanted: list[str], table: Sheet, known: list[str], targets: list[str]) -> list[str]:
    """The table may be laid out like the one trained on, with or without its spare columns."""
    layouts = [
        [name for name in known if name not in absent]
        for absent in (set(), {*targets}, {*known} - {*wanted, *targets}, {*known} - {*wanted})
    ]
    fitting = {
        tuple(table.names[layout.index(name)] for name in wanted)
        for layout in layouts
        if len(layout) == len(table.names)
    }
    if len(fitting) == 1:
        return list(fitting.pop())
    measured = [name for name in table.names if why_no_input(table, name) is None]
    for columns in () if known else (table.names, measured):
        if len(columns) == len(wanted):
            return columns
    raise InputError(
        f"there are no names to match, and {counted(len(table.names), 'column')} for the model's "
        f"{counted(len(wanted), 'input')}: say which they are, as in ",
        Option("inputs", f"1-{len(wanted)}"),
    )
