"""The parser of every command."""

from __future__ import annotations

from itertools import chain

from bpfast import __version__
from bpfast.cli.flags import about, decisions, export, fitting, series
from bpfast.cli.flags.common import Parser

FAMILIES = fitting, decisions, series, export, about


def build_parser() -> Parser:
    parser = Parser(
        prog="bpfast",
        description="Fit small back-propagation networks to tables.",
        epilog="Try 'bpfast demo steel', or 'bpfast COMMAND --help' for a command's options.",
    )
    parser.add_argument("--version", action="version", version=f"bpfast {__version__}")
    commands = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")
    for add in chain.from_iterable(family.COMMANDS for family in FAMILIES):
        command = add(commands)
        command.add_argument("--json", action="store_true", help="print the result as JSON")
        command.add_argument("-q", "--quiet", action="store_true", help="show no progress")
        command.set_defaults(parser=command)
    return parser
