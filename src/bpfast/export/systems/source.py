"""What writing a system as C and as Fortran have in common."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from bpfast.export.loops import constant
from bpfast.export.source import Source
from bpfast.export.systems.state import StateLayout
from bpfast.export.wording import column_lines, quoted

if TYPE_CHECKING:
    from bpfast.series.dynamics.system import System

ONE_STEP = "_next"  # ends the name of the model of one step


class Dialect(NamedTuple):
    comment: str
    element: str  # its pattern
    base: int
    state: str  # the array of past values
    margin: str  # of a routine's statements
    fill: str  # the pattern of a statement that sets the state from one place to another


def fields(
    system: System, source: Source, dialect: Dialect, notes: Sequence[str]
) -> dict[str, Any]:
    """For a system's template."""
    layout, outputs = StateLayout(system), len(system.outputs)
    _, index, base, state, margin, fill = dialect

    def at(place: int) -> str:
        return layout.spelled(place, index, base, state)

    statements = {
        "read": [f"{index.format('x', k)} = {at(p)}" for k, p in enumerate(layout.reads, base)],
        "newest": [f"{at(span[0])} = {at(now)}" for now, span in layout.spans.items()],
        "held": [
            fill.format(span[0] + base, span[-1] + base, at(now))
            for now, span in layout.spans.items()
        ],
    }
    rest = constant("u_rest", system.rest[outputs:]), constant("y_rest", system.rest[:outputs])
    return {
        "description": _description(system, dialect, notes),
        "next": source.name + ONE_STEP,
        "n_inputs": len(system.inputs),
        "n_outputs": outputs,
        "n_states": layout.size,
        "n_lags": len(layout.reads),
        "constants": textwrap.indent("\n".join(map(source.array, rest)), margin[2:]),
    } | {name: f"\n{margin}".join(map(source.simple, own)) for name, own in statements.items()}


def _description(system: System, dialect: Dialect, notes: Sequence[str]) -> str:
    lines = textwrap.wrap(f"Written by bpfast: {system.describe()}.", 96)
    lines += ["", *notes] * bool(notes)
    lines += ["", "Inputs, in original units, with their ranges in the records:"]
    lines += column_lines(system.inputs, "u", dialect.element, dialect.base)
    lines += ["Outputs:", *column_lines(system.outputs, "y", dialect.element, dialect.base)]
    lines += ["Free-run RMSE on held-out steps:"]
    errors = zip(system.outputs.labels("y"), system.rmse, strict=True)
    lines += [f"  {quoted(name)}: {error:.3g}" for name, error in errors]
    return "\n".join(f"{dialect.comment} {line}".rstrip() for line in lines)
