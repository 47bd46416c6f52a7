"""A model as one Fortran 2008 module of pure procedures."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Sequence

from bpfast.export.accuracy import measured
from bpfast.export.elementary import FLOAT64, CompiledMaths, Precision
from bpfast.export.graph import LIBRARY_FUNCTIONS
from bpfast.export.loops import Block, Element, Loop, Routine, Turns
from bpfast.export.rendered import Rendered
from bpfast.export.routines import Routines
from bpfast.export.source import Source, indented, index_text, unrolling
from bpfast.export.wording import (
    description,
    identifier,
    in_lines,
    interval_routines,
    intervals_note,
    parameters_note,
)
from bpfast.model.model import Model
from bpfast.utils.errors import InputError

MAX_NAME_LENGTH = 44  # Fortran allows 63 characters, which the suffixes must fit into
NUMBERS_IN_A_STATEMENT = 750  # at three a line; 255 lines are allowed
FUNCTIONS = {
    "nan": "transfer(huge(0_ip), 1.0_wp)",
    "at_least": "max({0}, {1})",
    "at_most": "min({0}, {1})",
    "clamp": "min(max({0}, -{1}), {1})",
    "if_less": "merge({2}, {3}, {0} < {1})",
    "round": "real(int({0} + sign(0.5_wp, {0})), wp)",
    "power_of_two": "transfer(ishft(int(int({0}) + {bias}, ip), {fraction_bits}), 1.0_wp)",
    "exponent": "real(int(ishft(transfer({0}, 0_ip), -{fraction_bits})) - {bias}, wp)",
    "is_nan": "merge(1.0_wp, 0.0_wp, {name}_is_nan({0}))",
}
# A module cannot share its name with what it uses.
USED_NAMES = f"""abs huge iand int int32 int64 ior ip ishft iso_fortran_env max maxloc merge min
    nint real real32 real64 sign sqrt transfer wp {" ".join(LIBRARY_FUNCTIONS)}"""


class Fortran(Source):
    def number(self, value: float) -> str:
        return f"{self.digits(value)}_wp"

    def element(self, element: Element) -> str:
        return f"{self.block(element.block)}({', '.join(index_text(i, 1) for i in element.at)})"

    def function(self, name: str, arguments: list[str]) -> str:
        if name in FUNCTIONS:
            return FUNCTIONS[name].format(*arguments, **self.fields)
        return f"{name}({', '.join(arguments)})"

    def simple(self, statement: str) -> str:
        return statement

    def call(self, call: str) -> str:
        return f"call {call}"

    def loop(self, loop: Loop, body: list[str]) -> Iterator[str]:
        if loop.kind != Turns.in_order:  # a loop that is unrolled at once is not vectorised
            yield f"!GCC$ unroll {loop.turns if loop.kind == Turns.scalar else unrolling(loop)}"
        yield from (f"do {loop.counter} = 0, {loop.turns - 1}", *body, "end do")

    def branch(self, test: str, body: list[str], otherwise: list[str]) -> Iterator[str]:
        yield from (f"if ({test}) then", *body, *["else"] * bool(otherwise), *otherwise, "end if")

    def routine(self, routine: Routine) -> Iterator[str]:
        declared = {
            "real(wp), intent(in)": list(map(_dimensioned, routine.reads)),
            "real(wp), intent(out)": list(map(_dimensioned, routine.writes)),
            "real(wp)": [*map(_dimensioned, routine.scratch), *sorted(routine.temporaries)],
            "integer": sorted(routine.counters),
        }
        arguments = ", ".join(block.name for block in routine.reads + routine.writes)
        # "recursive" keeps even large local arrays on the stack, where threads do not share them.
        yield f"recursive pure subroutine {self.name}_{routine.name}({arguments})"
        yield from (f"  {kind} :: {', '.join(names)}" for kind, names in declared.items() if names)
        yield from indented(self.statements(routine.body))
        yield "end subroutine"

    def array(self, block: Block) -> str:
        """A statement's length is limited, and gfortran takes minutes over named constants that
        are joined from parts. So a long array is a protected variable, which nothing writes."""
        assert block.values is not None
        name, items = f"{self.name}_{block.name}", list(map(self.number, block.values))
        if len(items) <= NUMBERS_IN_A_STATEMENT:
            return f"real(wp), parameter :: {name}({len(items)}) = [{_listed(items)}]"
        lines = [f"real(wp), protected :: {name}({len(items)})"]
        for first in range(0, len(items), NUMBERS_IN_A_STATEMENT):
            part = items[first : first + NUMBERS_IN_A_STATEMENT]
            lines.append(f"data {name}({first + 1}:{first + len(part)}) /{_listed(part)}/")
        return "\n".join(lines)


def _listed(items: list[str]) -> str:
    return " &\n" + ", &\n".join(indented(in_lines(items, 3)))


def _dimensioned(block: Block) -> str:
    return f"{block.name}({', '.join(map(str, block.shape))})"


def continued(text: str) -> str:
    """With its long lines broken."""
    return "\n".join(map(_continued, text.split("\n")))


def _continued(line: str) -> str:
    if line.lstrip().startswith("!") or len(line) <= 100:
        return line
    margin = re.split(r"\S", line)[0] + "    "
    parts = textwrap.wrap(
        line, 100, subsequent_indent=margin, break_long_words=False, break_on_hyphens=False
    )
    return " &\n".join(parts)


def module_name(stem: str, ending: int = 0) -> str:
    """It leaves room for an ``ending`` of that many characters."""
    name, most = identifier(stem), MAX_NAME_LENGTH - ending
    if len(name) > most:
        raise InputError(
            f"the file's name gives the module the name {name}, "
            f"but that may have at most {most} characters: choose a shorter one"
        )
    if name.lower() in USED_NAMES.split():
        raise InputError(f"Fortran needs the name {name} for itself: call the file {name}_net.f90")
    return name


def render(model: Model, stem: str, precision: Precision = FLOAT64) -> Rendered:
    name = module_name(stem)
    notes, warning = measured(model, CompiledMaths(precision))
    return Rendered(continued(module(model, name, precision, notes)).encode(), notes, warning)


def module(model: Model, name: str, precision: Precision, notes: Sequence[str] = ()) -> str:
    routines, source = Routines(model, precision), Fortran(name, precision)
    for block in routines.constants():
        source.block(block)
    for routine in routines.public():
        source.define(routine)
    classifier, codes = model.classes is not None, len(model.inputs.codes)
    intervals, in_lanes = interval_routines(model), bool(routines.predict_rows)
    return source.filled(
        "model.f90",
        description=description(model, "!", "{}({})", 1, notes),
        n_inputs=len(model.inputs),
        n_outputs=len(model.outputs),
        n_weights=model.n_weights,
        n_parameters=routines.parameters.shape[0],
        constants=textwrap.indent("\n".join(map(source.array, source.constants.values())), "  "),
        routines=textwrap.indent("\n\n".join(source.definitions.values()), "  "),
        parameters_note=parameters_note(routines.layout, "  !"),
        codes=source.filled("codes.f90", n_codes=codes) * bool(codes),
        is_gap="is_gap(x, i)" if codes else "is_nan(x(i))",
        more_public="".join(f", {name}_{own}" for own in [*intervals, *["classify"] * classifier]),
        batch=source.filled("batch.f90", lanes=routines.lanes) * in_lanes,
        first_alone="rows / lanes * lanes + 1" if in_lanes else 1,
        intervals_note=intervals_note(model, "!", f"call {name}_"),
        intervals="".join(
            source.filled("interval.f90", routine=routine, noisy=source.number(noisy))
            for routine, noisy in intervals.items()
        ),
        classify=source.filled("classify.f90") * classifier,
    )
