"""Chooses the columns and rows to train on, and keeps the reason for each one left out."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bpfast.io.cells import NOT_AVAILABLE, readings
from bpfast.io.names import find_column, find_columns, levels_of
from bpfast.io.roles import why_no_input
from bpfast.io.sheet import Sheet, cell_text
from bpfast.model.model import Model
from bpfast.utils.errors import InputError, Message, Option, joined
from bpfast.utils.text import counted, list_names, list_rows

MAX_CLASS_HINT = 5  # a target with more whole values than this is hardly a class
_EXTRAS = ("group", "weight", "sigma")


class ColumnRoles(NamedTuple):
    """Columns as the user spelled them."""

    target: Sequence[str] | None = None
    inputs: Sequence[str] | None = None
    drop: Sequence[str] | None = None
    keep: Sequence[str] | None = None
    category: Sequence[str] | None = None
    group: str | None = None
    weight: str | None = None
    classify: bool = False
    sigma: str | None = None


@dataclass(eq=False)
class ChosenColumns:
    """The usable rows, indexed by their numbers in the file."""

    x: pd.DataFrame
    y: pd.Series | pd.DataFrame
    groups: pd.Series | None
    weights: pd.Series | None
    sigma: pd.Series | None
    targets: list[str]
    classify: bool
    columns_left_out: dict[str, Any]  # with the reason, as text or as a message
    rows_left_out: dict[str, list[int]]  # by reason
    notes: list[str]

    @property
    def inputs(self) -> list[str]:
        return self.x.columns.tolist()

    def possible_classes(self) -> int:
        """How many values the target has, if they are so few that they may be labels."""
        values = () if self.classify or self.y.ndim > 1 else self.y.unique()
        few = len(values) <= min(MAX_CLASS_HINT, len(self.y) / 5)
        return len(values) if few and not np.any(np.mod(values, 1)) else 0

    def origin(self, table: Sheet) -> dict[str, Any]:
        """For a model's provenance: what ``match_inputs`` needs to find these columns again."""
        numeric = [name for name in self.inputs if self.x[name].dtype != "category"]
        return {
            "columns": table.names,
            "has_names": table.has_names,
            "inputs": self.inputs,
            "targets": self.targets,
            "dates": [name for name in numeric if table.kind(name) == "dates"],
            "units": {name: unit for name, unit in table.units.items() if name in numeric},
        }


def select(table: Sheet, roles: ColumnRoles, model: Model | None = None) -> ChosenColumns:
    """``model`` is one that training goes on from."""
    known: dict[str, tuple[str, ...]] = dict(model.categories) if model else {}
    if model:
        classify = roles.classify or model.classes is not None
        roles = roles._replace(category=[*(roles.category or ()), *known], classify=classify)
    names = table.names
    asked, dropped, kept, coded = (
        find_columns(getattr(roles, option), names, Option(option))
        for option in ("inputs", "drop", "keep", "category")
    )
    extras = {role: find_column(getattr(roles, role), names, Option(role)) for role in _EXTRAS}
    barred = dict.fromkeys(dropped, Option("drop"))
    barred |= {name: Option(option) for option, name in extras.items() if name}
    wanted = dict.fromkeys(kept, Option("keep")) | dict.fromkeys(asked, Option("inputs"))
    taken = wanted | barred
    targets = find_columns(roles.target, names, Option("target")) or [default_target(table, taken)]
    if clash := next(filter(taken.get, targets), None):
        raise InputError(f"{clash!r} is both the target and in ", taken[clash])
    classify = _is_classification(table, targets, roles.classify or bool({*targets} & {*coded}))

    has_target = table.frame[targets].notna().any(axis=1)
    left_out: dict[str, Any] = {}
    for name in (name for name in names if name not in targets):
        if name in dropped or (name not in wanted and (name in barred or asked)):
            left_out[name] = barred.get(name, Message("not in ", Option("inputs")))
        elif name not in (*wanted, *coded) and (why := _why_unfit(table, name, has_target)):
            left_out[name] = why
    inputs = [name for name in dict.fromkeys([*asked, *names]) if name not in (*targets, *left_out)]
    if not inputs:
        reasons = joined(", ", [Message(f"{name}: ", why) for name, why in left_out.items()][:20])
        raise InputError(
            "no column is left as an input (",
            reasons if left_out else "there is only the target",
            "): name some with ",
            Option("inputs"),
            ", or use forecast for a series",
        )

    labelled = [name for name in inputs if name in coded or table.kind(name) == "text"]
    columns, notes = {}, []
    for name in (*targets, *inputs, *filter(None, extras.values())):
        if (
            name in labelled
            or (classify and name in targets)
            or (name == extras["group"] not in inputs)
        ):
            columns[name], respelled = levels_of(table, name, known.get(name))
            notes += respelled
        else:
            columns[name] = table.numbers(name)
    if classify:
        columns[targets[0]] = columns[targets[0]].mask(columns[targets[0]].isin(NOT_AVAILABLE))
    # A row needs one of its targets, its group, its weight and its sigma.
    optional = {name: has_target if name in targets else True for name in (*targets, *inputs)}
    usable, faults = usable_rows(table, columns, optional | dict.fromkeys(extras.values(), False))
    if usable.sum() < 2:
        reason, rows = max(faults.items(), key=lambda fault: len(fault[1]), default=("", []))
        cause = f": {reason} in {list_rows(rows)}" if rows else ""
        raise InputError(f"only {counted(usable.sum(), 'row')} can be used{cause}")
    used = pd.DataFrame(columns)[usable]
    y = used[targets[0]] if len(targets) == 1 else used[targets]
    return ChosenColumns(
        used[inputs].astype(dict.fromkeys(labelled, "category")),
        _class_labels(y) if classify else y,
        used.get(extras["group"]),
        used.get(extras["weight"]),
        used.get(extras["sigma"]),
        targets,
        classify,
        left_out,
        faults,
        notes,
    )


def usable_rows(
    table: Sheet, columns: Mapping[str, pd.Series], may_be_blank: Mapping[Any, Any]
) -> tuple[Any, dict[str, list[int]]]:
    """Which rows can be used, and the others by their first fault. ``may_be_blank`` says for each
    column whether it may have gaps, or in which rows. A cell that cannot be read is no gap."""
    usable, faults = np.ones(len(table.frame), bool), {}
    for name, values in columns.items():
        lacking = usable & values.isna().to_numpy()
        if not lacking.any():
            continue
        lacking &= ~(table.frame[name].isna() & may_be_blank[name]).to_numpy()
        usable &= ~lacking
        cells = table.as_written(name)[lacking]
        if cells.hasnans:
            faults[f"no value for {name!r}"] = cells.index[cells.isna()].tolist()
        if len(odd := cells.dropna()):
            examples = list_names([repr(cell_text(cell)[:30]) for cell in odd.unique()], 4)
            faults[f"cannot use {examples} for {name!r}"] = odd.index.tolist()
    return usable, faults


def default_target(table: Sheet, taken: Container[str]) -> str:
    """The last column, passing over empty ones, dates, ids and remarks."""
    for name in reversed(table.names):
        if name in table.unsaved and name not in taken:
            raise InputError(table.unsaved[name])
        unnamed = table.has_names and name == f"column{table.names.index(name) + 1}"
        remarks = (unnamed or table.kind(name) == "text") and table.frame[name].isna().mean() > 0.5
        if name in taken or remarks:
            continue
        if _mixes_numbers_and_words(table, name) or why_no_input(table, name) is None:
            return name
    raise InputError(f"no column looks like a target: choose among {list_names(table.names)}")


def _mixes_numbers_and_words(table: Sheet, name: str) -> bool:
    texts = table.frame[name].dropna().unique() if table.kind(name) == "text" else []
    return sum(any(readings(text)) for text in texts[:200]) > 3


def _is_classification(table: Sheet, targets: list[str], asked: bool) -> bool:
    for name in targets:
        if table.kind(name) == "empty":
            raise InputError(table.unsaved.get(name, f"the target {name!r} is empty"))
        if not asked and _mixes_numbers_and_words(table, name):
            raise InputError(
                f"the target {name!r} has numbers, but more words than numbers: "
                "clear the words, or pass ",
                Option("classify"),
                " if all are class labels",
            )
    classify = asked or any(table.kind(name) == "text" for name in targets)
    if classify and len(targets) > 1:
        raise InputError(f"a classifier has one target, not {list_names(targets)}")
    if classify:
        labels = table.frame[targets[0]].dropna()
        if (count := labels.nunique()) == 1 or count > max(5, len(labels) / 2):
            raise InputError(
                f"the target {targets[0]!r} has {counted(count, 'different value')} in "
                f"{counted(len(labels), 'row')}, so it cannot be class labels"
            )
    return classify


def _why_unfit(table: Sheet, name: str, has_target: pd.Series) -> str | None:
    if table.kind(name) != "empty" and (share := table.frame[name][has_target].isna().mean()) > 0.5:
        return f"empty in {share:.0%} of the rows"
    return why_no_input(table, name)


def _class_labels(labels: pd.Series) -> pd.Series:
    whole = pd.Series(labels.unique()).str.fullmatch(r"0|-?[1-9][0-9]{0,14}").all()
    return labels.astype(int if whole else object)
