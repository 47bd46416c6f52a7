"""The flags of ``fit``, ``predict`` and ``sweep``."""

from __future__ import annotations

from typing import Any

from bpfast.cli.flags.common import (
    TABLE_HELP,
    Parser,
    add_command,
    add_force,
    add_keywords,
    add_results,
    add_study,
)
from bpfast.io.keywords import READING


def _fit(commands: Any) -> Parser:
    command = add_command(
        commands,
        "fit",
        "FILE",
        "train a network on a table, and show its error on held-out rows",
        "runs.xlsx --target yield --out model.json --report fit.html",
    )
    command.add_argument("file", metavar="FILE", help=TABLE_HELP)
    add_results(command, "MODEL", "save the model, as in model.json")
    add_force(command)
    add_study(command)
    return command


def _predict(commands: Any) -> Parser:
    command = add_command(
        commands,
        "predict",
        "MODEL FILE",
        "add a model's predictions to a table, as CSV on standard output",
        "model.json new.csv --interval --out predicted.xlsx",
    )
    add = command.add_argument
    add("model", metavar="MODEL", help="a file written by bpfast fit --out")
    add("file", metavar="FILE", help=TABLE_HELP)
    add("-o", "--out", metavar="TABLE", help="write a .csv, .tsv or .xlsx file instead")
    add(
        "--interval",
        "--intervals",
        nargs="?",
        const="0.9",
        metavar="LEVEL",
        help="add bounds that hold a new observation with this chance (default: 0.9)",
    )
    add("--probabilities", action="store_true", help="add each class's probability")
    add(
        "--inputs",
        action="append",
        metavar="COL",
        help="the columns in the model's order, if their names are not the model's",
    )
    add_keywords(command, "reading the file", READING)
    return command


def _sweep(commands: Any) -> Parser:
    command = add_command(
        commands,
        "sweep",
        "FILE --vary OPTION=A,B,C",
        "compare training and held-out error over the values of an option",
        "runs.csv --method lm --vary hidden=4,8,16 --report sweep.html",
    )
    command.add_argument("file", metavar="FILE", help=TABLE_HELP)
    command.add_argument(
        "--vary",
        action="append",
        metavar="OPTION=A,B,C",
        help="a training option and its values; repeat it to try every combination",
    )
    add_results(command, "TABLE", "write the errors to a .csv, .tsv or .xlsx file")
    add_study(command)
    return command


COMMANDS = (
    _fit,
    _predict,
    _sweep,
)
