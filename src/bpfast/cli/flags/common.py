"""The parser, and the flags that several commands share."""

from __future__ import annotations

import argparse
from difflib import get_close_matches
from typing import Any, NoReturn

from bpfast.cli.settings import TRAINING, flag
from bpfast.io.keywords import READING

_ALIASES = {"n_starts": ["--starts"], "n_jobs": ["--jobs"], "separator": ["--sep"]}
TABLE_HELP = "a CSV, TSV, text, Excel or .mat file; - reads standard input"
COLUMNS_HELP = "COL is a name, a number from 1, a range such as 4-9, or a list with commas."


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"bpfast: error: {message} (see {self.prog} --help)\n")

    def refuse(self, unknown: list[str]) -> NoReturn:
        close = get_close_matches(unknown[0].partition("=")[0], self._option_string_actions, 1)
        hint = "".join(f"; did you mean {flag}?" for flag in close)
        self.error(f"unrecognized arguments: {' '.join(unknown)}{hint}")


def add_command(commands: Any, name: str, usage: str, summary: str, example: str) -> Parser:
    return commands.add_parser(
        name,
        prog=f"bpfast {name}",
        usage=f"bpfast {name} {usage} [options]",
        help=summary,
        description=f"{summary[0].upper()}{summary[1:]}.\n\nexample: bpfast {name} {example}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )


def add_results(command: Parser, placeholder: str, purpose: str) -> None:
    command.add_argument("-o", "--out", metavar=placeholder, help=purpose)
    command.add_argument("--report", metavar="HTML", help="write a page with plots")


def add_force(command: Parser) -> None:
    command.add_argument(
        "--force", action="store_true", help="export even over a file that bpfast did not write"
    )


def add_study(command: Parser) -> None:
    add = command.add_argument_group("columns", COLUMNS_HELP).add_argument
    for flags, purpose in (
        (("-t", "--target"), "what to predict (default: the last column); may be repeated"),
        (("--inputs",), "use only these (default: all but dates, ids and free text)"),
        (("--drop",), "leave these out"),
        (("--keep",), "use these too, though they look like dates or ids"),
        (("--category",), "take these columns' numbers as names of categories"),
    ):
        add(*flags, action="append", metavar="COL", help=purpose)
    add("--classify", action="store_true", help="the target's numbers are class labels")
    add("--weight", metavar="COL", help="how many times each row counts")
    add("--sigma", metavar="COL", help="the known standard error of each row's target")
    add(
        "--gradient",
        action="append",
        metavar="INPUT[:TARGET]=COL",
        help="COL holds the target's derivative by this input; may be repeated",
    )
    add = command.add_argument_group("held-out error").add_argument
    add("--folds", type=int, metavar="N", help="0 skips it (default: 5; long tables run fewer)")
    add("--group", metavar="COL", help="rows with the same value here are held out together")
    add_keywords(command, "reading the file", READING)
    add_keywords(command, "training (left out, each is chosen for you)", TRAINING)


def add_keywords(command: Parser, title: str, keywords: dict[str, tuple[str, str]]) -> None:
    group = command.add_argument_group(title)
    for keyword, (placeholder, purpose) in keywords.items():
        flags = flag(keyword), *_ALIASES.get(keyword, ())
        group.add_argument(*flags, metavar=placeholder, help=purpose.replace("%", "%%"))
