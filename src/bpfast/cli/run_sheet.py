"""The sheet of runs that ``design`` and ``suggest`` write, to be filled in and fitted."""

from __future__ import annotations

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

from bpfast.cli.console import finish, say
from bpfast.cli.files import destination
from bpfast.io.reading import open_table
from bpfast.io.writing import SUFFIXES, write_table, write_text
from bpfast.utils.display import TextTable, cell_text
from bpfast.utils.errors import InputError, Option
from bpfast.utils.text import counted

MAX_SHOWN = 20  # runs; the sheet has them all
DIGITS = 8  # a value at the end of a training range may have all that a float holds


def sheet_path(arguments: Namespace, targets: list[str]) -> Path | None:
    """A sheet that has been filled in may be the only record of weeks of work."""
    out = destination(arguments, arguments.out, "--out", SUFFIXES)
    if (
        out
        and out.exists()
        and out.stat().st_size
        and not (arguments.force or _is_blank(out, targets))
    ):
        raise InputError(
            f"{out} may hold results: choose another name, or pass ", Option("force", True)
        )
    return out


def _is_blank(path: Path, targets: list[str]) -> bool:
    try:
        table = open_table(path)
    except ValueError:
        return False
    return all(name in table.names and table.kind(name) == "empty" for name in targets)


def deliver(
    arguments: Namespace,
    out: Path | None,
    runs: pd.DataFrame,
    sheet: pd.DataFrame,
    notes: list[Any],
    then: str,
    decimal: str = ".",
) -> None:
    """``runs`` are the new rows of the ``sheet``, and ``then`` is what follows filling it in."""
    if out:
        write_table(sheet, out, decimal)
        rows = runs.head(MAX_SHOWN).itertuples(index=False)
        shown = [[cell_text(cell, DIGITS) for cell in row] for row in rows]
        say(
            arguments,
            TextTable(f"{counted(len(runs), 'run')} to make:", list(runs), shown),
            *[f"  and {len(runs) - MAX_SHOWN:,} more"] * (len(runs) > MAX_SHOWN),
            *notes,
            f"Fill in the results, then {then}",
        )
    elif not arguments.json:
        write_text(sheet, sys.stdout)
        for note in notes:
            print(f"bpfast: {note}", file=sys.stderr)
    finish(arguments, {"runs": runs.to_dict("records"), "notes": notes}, sheet=out)
