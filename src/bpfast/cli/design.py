"""``bpfast design``."""

from __future__ import annotations

import shlex
from argparse import Namespace

from bpfast.cli.factors import by_name, values_of
from bpfast.cli.run_sheet import deliver, sheet_path
from bpfast.studies.design import design
from bpfast.utils.errors import InputError, Option


def run(arguments: Namespace) -> None:
    bounds = by_name([*arguments.inputs, *arguments.bounds], "bounds", values_of, {})
    if not bounds:
        raise InputError("name the inputs and their values, as in heat=20:80 catalyst=A,B")
    targets = list(dict.fromkeys(arguments.target or ["result"]))
    for name in targets:
        if name in bounds:
            raise InputError(Option("target"), f" needs a name other than the input {name!r}")
    out, runs = sheet_path(arguments, targets), design(bounds, arguments.n, arguments.seed)
    fit = ["bpfast", "fit", str(out), *(word for t in targets for word in ("--target", t))]
    # Unasked, it would take levels such as 304, 316 and duplex for numbers with a slip among them.
    fit += [word for name in runs.select_dtypes(exclude="number") for word in ("--category", name)]
    then = f"run: {shlex.join(fit)} --out model.json"
    deliver(arguments, out, runs, runs.reindex(columns=[*runs, *targets]), [], then)
