"""A system as one C99 header, which is also C++."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bpfast.export import c
from bpfast.export.elementary import FLOAT64, Precision
from bpfast.export.rendered import Rendered
from bpfast.export.systems.accuracy import measured
from bpfast.export.systems.source import ONE_STEP, Dialect, fields
from bpfast.export.wording import identifier

if TYPE_CHECKING:
    from bpfast.series.dynamics.system import System

FILL = "for (int k = {}; k <= {}; ++k) state->past[k] = {}"
DIALECT = Dialect("//", "{}[{}]", 0, "state->past", "  ", FILL)


def render(system: System, stem: str, precision: Precision = FLOAT64) -> Rendered:
    notes, warning = measured(system, precision)
    source = c.C(identifier(stem), precision)
    model = c.header(system.model, source.name + ONE_STEP, precision)
    text = source.guarded("system.h", model=model, **fields(system, source, DIALECT, notes))
    return Rendered(text.encode(), notes, warning)
