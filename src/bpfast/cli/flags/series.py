"""The flags of ``forecast``, ``identify`` and ``simulate``."""

from __future__ import annotations

from typing import Any

from bpfast.cli.flags.common import (
    COLUMNS_HELP,
    TABLE_HELP,
    Parser,
    add_command,
    add_keywords,
    add_results,
)
from bpfast.cli.settings import TRAINING
from bpfast.io.keywords import READING
from bpfast.training.keywords import SeriesOptions

CLOCK_HELP = "the times, or none (default: dates, or a column named like time)"
IDENTIFYING = "hidden", "activation", "n_starts", "seed", "max_time", "n_jobs", "backend"


def _forecast(commands: Any) -> Parser:
    command = add_command(
        commands,
        "forecast",
        "FILE",
        "continue a time series, with intervals and a backtest",
        "sales.csv --horizon 12 --out next.csv --report forecast.html",
    )
    command.add_argument("file", metavar="FILE", help=TABLE_HELP)
    add_results(command, "TABLE", "write the forecast to a .csv, .tsv or .xlsx file")
    command.add_argument("--save", metavar="JSON", help="write the trained forecaster")
    command.add_argument("--model", metavar="JSON", help="use a saved one, without training")
    add = command.add_argument_group("series", COLUMNS_HELP).add_argument
    add("-t", "--target", action="append", metavar="COL", help="the series (default: the last)")
    add("--inputs", action="append", metavar="COL", help="known also in the empty last rows")
    add("--time", metavar="COL", help="the times, or none (default: the dates or years)")
    add("--horizon", metavar="N", help="steps ahead (default: a fifth of the rows, up to 12)")
    add("--lags", metavar="N", help="how many past values to use, or a list such as 1,2,12")
    add("--season", metavar="N", help="its length in steps, or none (default: found)")
    add("--trend", choices=("yes", "no"), help="learn from changes (default: found)")
    add("--loss", metavar="NAME", help="squared keeps spikes (default: they are taken for gaps)")
    add("--level", metavar="LEVEL", help="of the intervals (default: 0.9)")
    add_keywords(command, "reading the file", READING)
    training = {
        k: v for k, v in TRAINING.items() if k in ("n_starts", *SeriesOptions.__annotations__)
    }
    add_keywords(
        command, "training", training | {"y_transform": ("HOW", "log, sqrt, asinh or none")}
    )
    return command


def _identify(commands: Any) -> Parser:
    command = add_command(
        commands,
        "identify",
        "FILE [FILE ...]",
        "learn a dynamic system from records of its inputs and outputs",
        "tanks.csv --inputs pump --target level --out plant.json --report plant.html",
    )
    command.add_argument("files", nargs="+", metavar="FILE", help=TABLE_HELP)
    add_results(command, "JSON", "save the system")
    add = command.add_argument_group("columns", COLUMNS_HELP).add_argument
    add("-t", "--target", action="append", metavar="COL", help="the outputs (default: the last)")
    add("--inputs", action="append", metavar="COL", help="(default: the other numbers)")
    add("--time", metavar="COL", help=CLOCK_HELP)
    add("--record", metavar="COL", help="rows with the same value here form one record")
    add = command.add_argument_group("memory").add_argument
    add("--lags", metavar="N", help="how many past outputs a step reads (default: found)")
    add("--delay", metavar="N", help="in steps, or a list for the inputs (default: found)")
    add_keywords(command, "reading the files", READING)
    add_keywords(command, "training", {keyword: TRAINING[keyword] for keyword in IDENTIFYING})
    return command


def _simulate(commands: Any) -> Parser:
    command = add_command(
        commands,
        "simulate",
        "SYSTEM FILE",
        "run a dynamic system on new inputs",
        "plant.json new.csv --start 50 --level 0.9 --out run.csv",
    )
    add = command.add_argument
    add("model", metavar="SYSTEM", help="a .json file from bpfast identify")
    add("file", metavar="FILE", help=TABLE_HELP)
    add("-o", "--out", metavar="TABLE", help="a .csv, .tsv or .xlsx file (default: print it)")
    add("--start", type=int, metavar="N", help="rows of measured outputs to start from, or 0")
    add("--level", metavar="LEVEL", help="add a band with this chance, such as 0.9")
    add = command.add_argument_group("columns", COLUMNS_HELP).add_argument
    add("--inputs", action="append", metavar="COL", help="in order, if their names differ")
    add("--time", metavar="COL", help=CLOCK_HELP)
    add_keywords(command, "reading the file", READING)
    return command


COMMANDS = _forecast, _identify, _simulate
