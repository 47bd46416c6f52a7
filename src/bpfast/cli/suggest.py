"""``bpfast suggest``."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

import pandas as pd

from bpfast.cli.factors import bounds_and_fix, objective
from bpfast.cli.files import table_of
from bpfast.cli.run_sheet import deliver, sheet_path
from bpfast.io.names import by_name
from bpfast.io.sheet import Sheet
from bpfast.model.file import load
from bpfast.studies.expressions import objective_of
from bpfast.studies.factors import Space
from bpfast.studies.suggestion import next_runs
from bpfast.utils.errors import InputError, Option
from bpfast.utils.text import list_names


def run(arguments: Namespace) -> None:
    model = load(arguments.model)
    origin = model.provenance.get("table", {})
    targets = origin.get("targets") or (
        model.outputs.labels("y") if model.classes is None else ["class"]
    )
    out = sheet_path(arguments, targets)
    earlier = table_of(arguments) if arguments.file else None
    space = Space.of_model(model, **bounds_and_fix(arguments, model))
    aim = objective_of(model, **objective(arguments))
    x, notes = next_runs(model, space, arguments.n, aim, arguments.seed)
    runs = space.frame(x)
    runs = runs[origin["inputs"]] if "inputs" in origin else runs  # in the order of the user's file
    # Only the user knows all the options, such as --group, that the table needs.
    again = "with the same options as before."
    if earlier:
        sheet, then = _after(earlier, runs, out), f"fit {out} {again}"
        deliver(arguments, out, runs, sheet, notes, then, earlier.decimal)
    else:
        sheet = pd.concat([runs, pd.DataFrame(None, runs.index, targets, float)], axis=1)
        then = f"add them to the earlier runs, and fit them all {again}"
        deliver(arguments, out, runs, sheet, notes, then)


def _after(earlier: Sheet, runs: pd.DataFrame, out: Path | None) -> pd.DataFrame:
    names = {name: by_name(name, earlier.names) for name in runs}
    if lacking := [repr(name) for name, found in names.items() if not found]:
        raise InputError(
            Option("after"),
            f" lacks {list_names(lacking)}: its columns are {list_names(earlier.names)}",
        )
    typed = out is not None and out.suffix.lower() == ".xlsx"
    old = (
        earlier.frame if typed else pd.DataFrame({n: earlier.as_written(n) for n in earlier.names})
    )
    parts = old.astype(object), runs.rename(columns=names).astype(object)
    return pd.concat(parts, ignore_index=True)
