"""The flags of ``demo`` and ``info``."""

from __future__ import annotations

from typing import Any

from bpfast.cli.flags.common import (
    Parser,
    add_command,
    add_keywords,
)
from bpfast.io.keywords import READING


def _demo(commands: Any) -> Parser:
    command = add_command(
        commands, "demo", "NAME", "run a classic study and write its report", "steel"
    )
    command.add_argument(
        "name",
        metavar="NAME",
        choices=("steel", "coal"),
        help="steel (a refining temperature) or coal (three yearly series)",
    )
    command.add_argument("--report", "--out", metavar="HTML", help="(default: bpfast-NAME.html)")
    return command


def _info(commands: Any) -> Parser:
    command = add_command(
        commands, "info", "[FILE]", "describe a model, a table or this installation", "model.json"
    )
    command.add_argument("file", nargs="?", metavar="FILE", help="a model or a table")
    add_keywords(command, "reading a table", READING)
    return command


COMMANDS = (
    _demo,
    _info,
)
