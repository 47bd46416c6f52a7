"""The flags of ``export``."""

from __future__ import annotations

from typing import Any

from bpfast.cli.flags.common import (
    Parser,
    add_command,
    add_force,
)


def _export(commands: Any) -> Parser:
    command = add_command(
        commands,
        "export",
        "MODEL OUT...",
        "write a model or a system as code, ONNX, an FMU or an Excel workbook",
        "model.json furnace.h furnace.f90",
    )
    add = command.add_argument
    add("model", metavar="MODEL", help="a file written by --out of bpfast fit or identify")
    add("files", nargs="*", metavar="OUT", help="ends in .h, .f90, .m, .onnx, .fmu or .xlsx")
    add("-o", "--out", action="append", default=[], help="the same as OUT")
    add(
        "--dtype",
        choices=("float64", "float32"),
        help="the precision of C, Fortran and ONNX (default: float64)",
    )
    add_force(command)
    return command


COMMANDS = (_export,)
