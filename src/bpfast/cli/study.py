"""What ``fit`` and ``sweep`` share: the chosen columns, the options, and how they are printed."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from bpfast.cli.by_column import GRADIENTS, by_column, gradient_columns, gradients_of
from bpfast.cli.files import table_of
from bpfast.cli.settings import training_options, worded
from bpfast.data.ids import find_ids
from bpfast.io.roles import ID, calendar_numbers
from bpfast.io.selection import ColumnRoles, select
from bpfast.model.file import load
from bpfast.studies.cross_validation import plan_folds
from bpfast.training.options import parse_options
from bpfast.utils.errors import Message, Option
from bpfast.utils.text import counted, list_names, list_rows

MAX_REASONS = 12  # lines; --json has them all


class Study:
    def __init__(self, arguments: Namespace) -> None:
        self.table, options = table_of(arguments), training_options(arguments)
        self._file = "standard input" if arguments.file == "-" else Path(arguments.file).name
        model, roles = None, ColumnRoles(*(getattr(arguments, f) for f in ColumnRoles._fields))
        if isinstance(init := options.get("init"), str) and Path(init).suffix:
            options["init"] = model = load(init)
        roles = roles._replace(classify=roles.classify or options.get("output") == "softmax")
        slopes = gradient_columns(arguments.gradient, self.table.names)
        roles = roles._replace(drop=[*(roles.drop or ()), *slopes.values()])
        self.chosen = chosen = select(self.table, roles, model)
        chosen.columns_left_out |= dict.fromkeys(slopes.values(), GRADIENTS)
        options["gradients"] = gradients_of(self.table, chosen, slopes)
        options |= {"sample_weight": chosen.weights, "groups": chosen.groups, "sigma": chosen.sigma}
        if chosen.classify:
            options.setdefault("output", "softmax")
        self.options = {
            name: by_column(name, value, self.table.names) for name, value in options.items()
        }
        checked = parse_options(**self.options)
        data = checked.read(chosen.x, chosen.y, keep_ids=True)  # the user has chosen the inputs
        ids = find_ids(self._left_out_as(ID))
        dated = any(map(self._runs_in_order, self._left_out_as("dates")))
        self.data = replace(data.with_ids(ids), dated=dated)
        self.fold_count: Any = "auto" if arguments.folds is None else arguments.folds
        # Impossible folds are refused before the wait.
        self.folds = (
            plan_folds(self.data, self.fold_count, None, checked) if self.fold_count else None
        )

    def _left_out_as(self, reason: str) -> pd.DataFrame:
        names = [name for name, why in self.chosen.columns_left_out.items() if why == reason]
        return self.table.frame.loc[self.chosen.x.index, names]

    def _runs_in_order(self, name: str) -> bool:
        """A table that was sorted by another column is no log, whatever dates it has."""
        if name in self.table.unread_dates:
            return True  # as most are
        times = calendar_numbers(self.table, name)
        times = (self.table.dates(name) if times is None else times)[self.chosen.x.index].dropna()
        return times.is_monotonic_increasing or times.is_monotonic_decreasing

    def lines(self) -> list[str]:
        chosen, classes = self.chosen, self.data.outputs.classes
        levels = {
            c.name: f"{c.name} ({list_names(c.levels, 6)})" for c in self.data.inputs.categories
        }
        target = list_names(chosen.targets)
        if classes is not None:
            target += f" ({len(classes)} classes: {list_names(classes.tolist(), 10)})"
        return [
            *(f"Note: {worded(note)}" for note in self._reading_notes()),
            f"Target{'s' * (len(chosen.targets) > 1)}: {target}",
            f"{counted(len(chosen.inputs), 'input')}: "
            + list_names([levels.get(name, name) for name in chosen.inputs]),
            *(f"  left out {columns}" for columns in self._columns_left_out()),
            *([f"  {worded(self._grouping())}"] if self.data.grouped_by else []),
            self._rows_used(),
            *(f"  left out {rows}" for rows in self._rows_left_out()),
        ]

    def facts(self) -> list[tuple[str, str]]:
        """For the top of a report, which may be passed on, so the file has no path."""
        left_out = [*self._rows_left_out(), *self._columns_left_out()] or ["nothing"]
        return [
            ("File", f"{self._file}: {self._rows_used()}"),
            *(("Left out", each) for each in left_out),
        ]

    def notes(self) -> list[Any]:
        return [*self._reading_notes(), *self.data.notes()]

    def _reading_notes(self) -> list[Any]:
        return [*self.table.notes, *self.chosen.notes[:MAX_REASONS]]

    def _rows_used(self) -> str:
        return f"{len(self.data):,} of {counted(len(self.table.frame), 'row')} used"

    def _rows_left_out(self) -> list[str]:
        lines = [f"{list_rows(rows)}: {why}" for why, rows in self.chosen.rows_left_out.items()]
        if len(lines) > MAX_REASONS:
            lines[MAX_REASONS:] = ["other rows, which --json lists"]
        return lines

    def _columns_left_out(self) -> list[str]:
        by_reason: dict[str, list[str]] = {}
        for name, why in self.chosen.columns_left_out.items():
            by_reason.setdefault(worded(why), []).append(name)
        return [f"{list_names(names)}: {why}" for why, names in by_reason.items()]

    def _grouping(self) -> Message:
        name = self.data.grouped_by
        return Message(
            f"rows with the same {name} are held out together; if new rows will share its values, "
            "pass ",
            Option("category", name),
        )

    def to_dict(self) -> dict[str, Any]:
        chosen = self.chosen
        return {
            "targets": chosen.targets,
            "inputs": chosen.inputs,
            "categories": dict(self.data.inputs.categories),
            "columns_left_out": chosen.columns_left_out,
            "rows_used": len(self.data),
            "rows_left_out": chosen.rows_left_out,
            "gaps": dict(zip(("inputs", "targets"), self.data.gap_counts(), strict=True)),
            "notes": [*self.table.notes, *chosen.notes],
            "split": self.folds and self.folds.split.kind,
            "group": self.data.grouped_by if chosen.groups is None else chosen.groups.name,
        }
