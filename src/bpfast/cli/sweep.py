"""``bpfast sweep``."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import replace
from itertools import product
from typing import Any

from bpfast import sweep
from bpfast.cli.by_column import by_column
from bpfast.cli.console import finish, say
from bpfast.cli.files import REPORTS, destination
from bpfast.cli.settings import value_of, worded
from bpfast.cli.study import Study
from bpfast.io.writing import SUFFIXES, write_table


def run(arguments: Namespace) -> None:
    out = destination(arguments, arguments.out, "--out", SUFFIXES)
    report = destination(arguments, arguments.report, "--report", REPORTS)
    grid = _grid(arguments.vary)
    study = Study(arguments)
    resolved = {
        name: [by_column(name, v, study.table.names) for v in values]
        for name, values in grid.items()
    }
    if study.folds is None:
        raise ValueError("a sweep compares held-out errors, so --folds must be 2 or more")
    say(
        arguments,
        *study.lines(),
        f"Held-out rows: {study.folds.describe()}.",
        *study.data.notes(),
        "",
    )
    result = sweep(study.data, None, resolved, folds=study.fold_count, **study.options)
    as_typed = (dict(zip(grid, values, strict=True)) for values in product(*grid.values()))
    settings = zip(result.settings, as_typed, strict=True)
    result = replace(result, settings=tuple(s._replace(values=typed) for s, typed in settings))
    result = replace(result, wild_values=tuple(map(worded, result.wild_values)))
    say(arguments, result)
    if out:
        write_table(result.to_frame(), out, study.table.decimal)
    if report:
        result.report(report)
    finish(arguments, result.to_dict() | study.to_dict(), table=out, report=report)


def _grid(entries: list[str] | None) -> dict[str, list[Any]]:
    grid: dict[str, list[Any]] = {}
    for entry in entries or [""]:
        name, _, values = entry.partition("=")
        if not values:
            raise ValueError("name an option and its values, as in --vary hidden=4,8,16")
        keyword = name.strip(" -").replace("-", "_")
        keyword = "n_starts" if keyword == "starts" else keyword
        grid.setdefault(keyword, []).extend(value_of(keyword, v.strip()) for v in values.split(","))
    return grid
