"""``bpfast simulate``."""

from __future__ import annotations

import sys
from argparse import Namespace

import numpy as np
import pandas as pd

from bpfast import load
from bpfast.cli.console import finish, say
from bpfast.cli.files import destination, table_of
from bpfast.cli.records import find_clock, signals
from bpfast.cli.settings import level_of
from bpfast.io.names import by_name, find_columns
from bpfast.io.writing import SUFFIXES, write_table, write_text
from bpfast.series.backtest import root_mean_square
from bpfast.series.dynamics.system import System
from bpfast.utils.checks import whole_number
from bpfast.utils.display import TextTable
from bpfast.utils.errors import InputError, Option


def run(arguments: Namespace) -> None:
    out = destination(arguments, arguments.out, "--out", SUFFIXES)
    system = load(arguments.model)
    if not isinstance(system, System):
        raise InputError(f"{arguments.model} holds no system: make one with bpfast identify")
    table = table_of(arguments)
    clock, names = find_clock(table, arguments.time), system.outputs.labels("y")
    chosen = find_columns(arguments.inputs, table.names, Option("inputs"))
    given = signals(table, chosen or system.inputs.labels("u"), clock)
    u = given.set_axis(range(given.shape[1]), axis=1)  # they are in the system's order already
    measured, found = None, [by_name(name, table.names) for name in names]
    if all(name and table.kind(name) == "numbers" for name in found):
        measured = signals(table, names, clock).to_numpy()
    start = min(system.stepper.reach, len(u)) * (measured is not None)
    if arguments.start is not None:
        start = whole_number(Option("start"), arguments.start, 0, len(u))
    if start and measured is None:
        raise InputError(Option("start"), f" needs the measured outputs, {', '.join(names)}")

    y_start = None if measured is None else measured[:start]
    parts = {"simulated": system.simulate(u, y_start).reshape(len(u), -1)}
    if arguments.level:
        ends = system.simulate_interval(u, y_start, level_of(arguments.level, "level"))
        parts["low"], parts["high"] = (end.reshape(len(u), -1) for end in ends)
    added = {f"{name} {part}": v[:, k] for k, name in enumerate(names) for part, v in parts.items()}
    beside = {} if measured is None else dict(zip(names, measured.T, strict=True))
    frame = pd.concat([given, pd.DataFrame(beside | added, given.index)], axis=1)
    frame = frame.reset_index(drop=clock is None, allow_duplicates=True)
    result = {"simulation": added, "start": start}
    if out:
        write_table(frame, out, table.decimal)
    elif not arguments.json:
        write_text(frame, sys.stdout)
    if measured is not None and not np.isnan(measured[start:]).all():
        rmse = root_mean_square((parts["simulated"] - measured)[start:], 0)
        result["rmse"] = dict(zip(names, rmse, strict=True))
        caption = f"Free-run RMSE after the first {start} steps"
        errors = TextTable(caption, ["output", "RMSE"], list(zip(names, rmse, strict=True)))
        if out:
            say(arguments, errors)
        elif not arguments.json:  # standard output holds the table
            print(errors, file=sys.stderr)
    finish(arguments, result, simulation=out)
