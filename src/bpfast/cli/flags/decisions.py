"""The flags of ``optimize``, ``design`` and ``suggest``."""

from __future__ import annotations

from typing import Any

from bpfast.cli.flags.common import Parser, add_command, add_keywords
from bpfast.io.keywords import READING

VALUES_HELP = "VALUES is a range such as 20:80, whole numbers such as 2..8, or levels with commas."


def _optimize(commands: Any) -> Parser:
    command = add_command(
        commands,
        "optimize",
        "MODEL",
        "find the best settings that meet the requirements",
        'model.json --minimize "0.12*cement + 0.05*slag" --require "strength>=45" --fix age=28',
    )
    _add_question(command)
    add = command.add_argument_group("requirements").add_argument
    add(
        "--require",
        action="append",
        metavar="RULE",
        help='such as "strength>=45" or "water<=0.5*cement"; may be repeated',
    )
    add(
        "--confidence",
        default="0.9",
        metavar="LEVEL",
        help="of the intervals that have to meet them, or none (default: 0.9)",
    )
    add(
        "--kind",
        choices=("curve", "observation"),
        default="curve",
        help="whether they are for the true mean (the default) or for each measurement",
    )
    return command


def _design(commands: Any) -> Parser:
    command = add_command(
        commands,
        "design",
        "NAME=VALUES... -n N",
        "plan the first runs of an experiment, as a sheet to fill in",
        "heat=20:80 passes=1..4 catalyst=A,B,C -n 15 --target yield --out runs.xlsx",
    )
    add = command.add_argument
    add("inputs", nargs="*", metavar="NAME=VALUES", help=VALUES_HELP)
    add("--bounds", action="append", default=[], metavar="NAME=VALUES", help="the same, as a flag")
    add(
        "-t",
        "--target",
        action="append",
        metavar="NAME",
        help="an empty column for what you measure (default: result); may be repeated",
    )
    _add_sheet(command)
    return command


def _suggest(commands: Any) -> Parser:
    command = add_command(
        commands,
        "suggest",
        "MODEL -n N",
        "choose the next runs, as a sheet to fill in",
        "model.json -n 5 --maximize yield --after runs.xlsx --out more.xlsx",
    )
    _add_question(command)
    _add_sheet(command)
    command.add_argument(
        "--after", dest="file", metavar="FILE", help="the runs so far, which the sheet begins with"
    )
    add_keywords(command, "reading the runs so far", READING)
    return command


def _add_question(command: Parser) -> None:
    command.add_argument("model", metavar="MODEL", help="a file written by bpfast fit --out")
    add = command.add_argument_group("objective", "SUM is a name, or like 2*a + b.").add_argument
    add("--minimize", action="append", metavar="SUM", help="what should be as low as possible")
    add("--maximize", action="append", metavar="SUM", help="what should be as high as possible")
    add = command.add_argument_group("inputs (each may be repeated)", VALUES_HELP).add_argument
    add("--fix", action="append", metavar="NAME=VALUE", help="an input that is not to change")
    add("--bounds", action="append", metavar="NAME=VALUES", help="in place of the training range")


def _add_sheet(command: Parser) -> None:
    add = command.add_argument
    add("-n", "--n", "--runs", type=int, required=True, metavar="N", help="how many runs")
    add("-o", "--out", metavar="TABLE", help="a .csv, .tsv or .xlsx file (default: print as CSV)")
    add("--seed", type=int, default=0, metavar="N", help="another one gives other runs")
    add("--force", action="store_true", help="write even over a file that has results in it")


COMMANDS = (_optimize, _design, _suggest)
