"""The flags of ``forecast``."""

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
    add = command.add_argument_group("series", COLUMNS_HELP).add_argument
    add("-t", "--target", action="append", metavar="COL", help="the series (default: the last)")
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


COMMANDS = (_forecast,)
