"""A system as a Fortran 2008 module of pure procedures, after the module of its one step."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bpfast.export import fortran
from bpfast.export.elementary import FLOAT64, Precision
from bpfast.export.rendered import Rendered
from bpfast.export.systems.accuracy import measured
from bpfast.export.systems.source import ONE_STEP, Dialect, fields

if TYPE_CHECKING:
    from bpfast.series.dynamics.system import System

DIALECT = Dialect("!", "{}({})", 1, "state%past", "    ", "state%past({}:{}) = {}")


def render(system: System, stem: str, precision: Precision = FLOAT64) -> Rendered:
    source = fortran.Fortran(fortran.module_name(stem, len(ONE_STEP)), precision)
    notes, warning = measured(system, precision)
    model = fortran.module(system.model, source.name + ONE_STEP, precision)
    text = source.filled("system.f90", model=model, **fields(system, source, DIALECT, notes))
    return Rendered(fortran.continued(text).encode(), notes, warning)
