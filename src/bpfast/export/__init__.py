"""Writes a model as source code, as a graph, as an FMU or as a workbook.

``arithmetic`` describes what a model computes, once, in the primitive operations of ``graph``, with
the help of ``nets``, ``novelty``, ``intervals`` and the tables of ``formulas``. No other module
here computes with activations, encodings or members. Languages of whole arrays (ONNX, MATLAB,
CasADi, Excel, NumPy) render that graph through ``array_code``. For the rest (C, Fortran, and LLVM
for Numba), ``routines`` lowers it to the plain loops of ``loops``. An FMU wraps the C.
``systems`` puts the state of a dynamic system around the model of its one step.
"""

from __future__ import annotations

import re
import warnings
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bpfast.export.elementary import FLOAT32, FLOAT64, Precision
from bpfast.export.rendered import ZIP_SIGNATURE, Rendered
from bpfast.model.model import Model
from bpfast.utils.errors import InputError, Option
from bpfast.utils.files import FilePath, write_atomically

if TYPE_CHECKING:
    from bpfast.series.dynamics.system import System

FORMATS = {
    ".h": "c",
    ".f90": "fortran",
    ".onnx": "onnx_graph",
    ".m": "matlab",
    ".fmu": "fmu",
    ".xlsx": "workbook",
}
FOR_SYSTEMS = (".h", ".f90", ".fmu")
IN_FLOAT32 = (".h", ".f90", ".onnx")
# How the exports of every release begin: with a comment, which in MATLAB follows the line that
# names the function, or with ONNX's fields for the format's version and the producer.
SIGNATURE = re.compile(rb"(//|!|function .*\n%) Written by bpfast: |\x08.\x12\x06bpfast")
SIGNATURE_BYTES = 512  # a MATLAB function's name has at most 63 characters


def require_replaceable(path: FilePath, force: bool) -> None:
    """An export's suffix is also that of the user's own files, so a slip could destroy one."""
    if force or not Path(path).is_file():
        return
    with open(path, "rb") as file:
        start = file.read(SIGNATURE_BYTES)
        file.seek(max(Path(path).stat().st_size - len(ZIP_SIGNATURE), 0))
        end = file.read()
    if start and not SIGNATURE.match(start) and end != ZIP_SIGNATURE:
        raise InputError(
            f"{path} exists, and bpfast did not write it: choose another name, or replace it with ",
            Option("force", True),
        )


def export(model: Model | System, path: FilePath, dtype: Any, force: bool) -> None:
    rendered = render(model, path, dtype, force)
    write_atomically(path, rendered.content)
    if rendered.warning:
        warnings.warn(str(rendered.warning), stacklevel=3)


def render(model: Model | System, path: FilePath, dtype: Any, force: bool) -> Rendered:
    """What is to be written there, if anything may be."""
    file = Path(path)
    suffix = file.suffix.lower()
    folder = __name__ if isinstance(model, Model) else f"{__name__}.systems"
    if not isinstance(model, Model) and suffix not in FOR_SYSTEMS:
        raise InputError(
            f"cannot export a system to {file.name!r}: the name must end in .h (C and C++), "
            ".f90 (Fortran) or .fmu"
        )
    if suffix not in FORMATS:
        raise InputError(
            f"cannot export to {file.name!r}: the name must end in .h (C and C++), "
            ".f90 (Fortran), .onnx, .m (MATLAB and Octave), .fmu or .xlsx"
        )
    precision = _precision(dtype)
    if precision is FLOAT32 and suffix not in IN_FLOAT32:
        raise InputError(
            Option("dtype", "float32"), f" is for {', '.join(IN_FLOAT32)}, not for {file.name}"
        )
    require_replaceable(path, force)
    writer = import_module(f"{folder}.{FORMATS[suffix]}")
    return writer.render(model, file.stem, *[precision] * (suffix in IN_FLOAT32))


def _precision(dtype: Any) -> Precision:
    try:
        return {"float64": FLOAT64, "float32": FLOAT32}[np.dtype(dtype).name]
    except (KeyError, TypeError, ValueError):
        raise InputError(
            Option("dtype"), f" must be 'float64' or 'float32', not {dtype!r}"
        ) from None
