"""Writes a model as source code or as an ONNX graph.

``arithmetic`` describes what a model computes, once, in the primitive operations of ``graph`` and
with the tables of ``formulas``. No other module here computes with activations, encodings or
members. Languages of whole arrays (ONNX, MATLAB) render that graph through ``array_code``. For the
rest (C, Fortran, and LLVM for Numba), ``routines`` lowers it to the plain loops of ``loops``.
"""

from __future__ import annotations

import re
from importlib import import_module
from pathlib import Path
from typing import Any

from bpfast.model.model import Model
from bpfast.utils.errors import InputError, Option
from bpfast.utils.files import FilePath, write_atomically

FORMATS = {".h": "c", ".f90": "fortran", ".onnx": "onnx_graph", ".m": "matlab"}
# How the exports of every release begin: with a comment, which in MATLAB follows the line that
# names the function, or with ONNX's fields for the format's version and the producer.
SIGNATURE = re.compile(rb"(//|!|function .*\n%) Written by bpfast: |\x08.\x12\x06bpfast")
SIGNATURE_BYTES = 512  # a MATLAB function's name has at most 63 characters


def require_replaceable(path: FilePath, force: bool) -> None:
    """An export's suffix is also that of the user's own sources, so a slip could destroy one."""
    if force or not Path(path).is_file():
        return
    with open(path, "rb") as file:
        start = file.read(SIGNATURE_BYTES)
    if start and not SIGNATURE.match(start):
        raise InputError(
            f"{path} exists, and bpfast did not write it: choose another name, or replace it with ",
            Option("force", True),
        )


def export(model: Model, path: FilePath, dtype: Any, force: bool) -> None:
    file = Path(path)
    if file.suffix.lower() not in FORMATS:
        raise InputError(
            f"cannot export to {file.name!r}: the name must end in .h (C and C++), "
            ".f90 (Fortran), .onnx or .m (MATLAB and Octave)"
        )
    require_replaceable(path, force)
    writer = import_module(f"{__name__}.{FORMATS[file.suffix.lower()]}")
    write_atomically(path, writer.render(model, file.stem))
