"""A model as one C99 header, which is also C++."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from math import prod

import numpy as np

from bpfast.data.encoding import Encoding
from bpfast.export.accuracy import measured
from bpfast.export.elementary import FLOAT64, CompiledMaths, Precision
from bpfast.export.loops import Block, Element, Loop, Routine, Turns, constant
from bpfast.export.rendered import Rendered
from bpfast.export.routines import Routines
from bpfast.export.source import Source, indented, index_text, template, unrolling
from bpfast.export.wording import (
    description,
    identifier,
    in_lines,
    interval_routines,
    intervals_note,
    parameters_note,
)
from bpfast.kernels.activations import Activation
from bpfast.kernels.contract import Transform
from bpfast.model.member import output_shares
from bpfast.model.model import Model
from bpfast.model.parameters import ParameterLayout
from bpfast.utils.arrays import Array

HELPERS = ("at_least", "at_most", "clamp", "if_less", "round", "power_of_two", "exponent")
FEATURE_FIELDS = ("offset", "scale", "lower", "upper", "fill")  # as net.hpp reads them


class C(Source):
    def __init__(self, name: str, precision: Precision) -> None:
        super().__init__(name, precision)
        self.real, self.suffix = ("double", "") if precision is FLOAT64 else ("float", "f")

    @property
    def fields(self) -> dict[str, object]:
        return super().fields | {"real": self.real, "f": self.suffix}

    def guarded(self, name: str, **fields: object) -> str:
        """Two different models of one name clash, where a plain guard would drop the second."""
        digest = hashlib.sha256(self.filled(name, guard="", **fields).encode()).hexdigest()
        return self.filled(name, guard=f"BPFAST_MODEL_{digest[:16].upper()}", **fields)

    def number(self, value: float) -> str:
        return self.digits(value) + self.suffix

    def element(self, element: Element) -> str:
        return f"{self.block(element.block)}[{index_text(element.flat)}]"

    def function(self, name: str, arguments: list[str]) -> str:
        if name == "nan":
            return f"({self.real})NAN"
        if name == "is_nan":
            return f"({self.real}){self.name}_is_nan({arguments[0]})"
        library = "f" * (name == "abs") + name + self.suffix
        return f"{f'{self.name}_{name}' if name in HELPERS else library}({', '.join(arguments)})"

    def simple(self, statement: str) -> str:
        return f"{statement};"

    def call(self, call: str) -> str:
        return f"{call};"

    def loop(self, loop: Loop, body: list[str]) -> Iterator[str]:
        i = loop.counter
        hint = f"BPFAST_TURNS({unrolling(loop)}) " * (loop.kind == Turns.in_lanes)
        yield from (f"{hint}for (int {i} = 0; {i} < {loop.turns}; ++{i}) {{", *body, "}")

    def branch(self, test: str, body: list[str], otherwise: list[str]) -> Iterator[str]:
        yield from (f"if ({test}) {{", *body, *["} else {"] * bool(otherwise), *otherwise, "}")

    def routine(self, routine: Routine) -> Iterator[str]:
        arguments = [f"const {self.real} *{block.name}" for block in routine.reads]
        arguments += [f"{self.real} *{block.name}" for block in routine.writes]
        variables = [f"{block.name}[{prod(block.shape)}]" for block in routine.scratch]
        lines = [
            f"{self.real} {line};" for line in in_lines(variables + sorted(routine.temporaries), 6)
        ]
        yield f"static inline void {self.name}_{routine.name}({', '.join(arguments)}) {{"
        yield from indented(lines + self.statements(routine.body))
        yield "}"

    def array(self, block: Block) -> str:
        assert block.values is not None
        lines = ",\n".join(indented(in_lines(map(self.number, block.values), 4)))
        head = f"BPFAST_ALIGNED static const {self.real} {self.name}_{block.name}[{block.shape[0]}]"
        return f"{head} = {{\n{lines}}};"


def render(model: Model, stem: str, precision: Precision = FLOAT64) -> Rendered:
    notes, warning = measured(model, CompiledMaths(precision))
    return Rendered(header(model, identifier(stem), precision, notes).encode(), notes, warning)


def header(model: Model, name: str, precision: Precision, notes: Sequence[str] = ()) -> str:
    routines, source = Routines(model, precision), C(name, precision)
    for block in routines.constants():
        source.block(block)
    for routine in routines.public():
        source.define(routine)
    structure, codes = "", len(model.inputs.codes)
    if precision is FLOAT64:  # as the C++ library is
        tables = _structure(model, routines.layout) | _extras(model, routines.layout, source)
        structure = source.filled("structure.h", **tables)
    fields = {
        "description": description(model, "//", "{}[{}]", 0, notes),
        "n_inputs": len(model.inputs),
        "n_outputs": len(model.outputs),
        "n_members": len(model.committee),
        "n_weights": model.n_weights,
        "n_parameters": routines.parameters.shape[0],
        "structure": structure,
        "parameters_note": parameters_note(routines.layout, "//"),
        "codes": source.filled("codes.h", n_codes=codes) * bool(codes),
        "is_gap": "is_gap(x, i)" if codes else "is_nan(x[i])",
        "constants": "\n".join(map(source.array, source.constants.values())),
        "routines": "\n\n".join(source.definitions.values()),
        "batch": source.filled("batch.h", lanes=routines.lanes) * bool(routines.predict_rows),
        "intervals_note": intervals_note(model, "//", f"{name}_"),
        "intervals": "".join(
            source.filled("interval.h", routine=routine, noisy=source.number(noisy))
            for routine, noisy in interval_routines(model).items()
        ),
        "classify": source.filled("classify.h") * (model.classes is not None),
    }
    return source.guarded("model.h", **fields)


def _structure(model: Model, layout: ParameterLayout) -> dict[str, object]:
    """The tables from which the C++ library builds the model again."""
    shapes = [member.net.shape for member in layout.members]
    encodings = [*layout.encodings, model.target_encoding]
    features = map(_feature_rows, encodings, [*layout.features, layout.targets])
    shares = output_shares(layout.members, len(model.outputs))
    return {
        "activation_codes": ", ".join(f"{kind.value} {kind.name}" for kind in Activation),
        "transform_codes": ", ".join(f"{kind.value} {kind.name}" for kind in Transform),
        "n_layers": _integers(len(shape.sizes) - 1 for shape in shapes),
        "sizes": _integers(size for shape in shapes for size in shape.sizes),
        "activations": _integers(shape.activation for shape in shapes),
        "output_activations": _integers(shape.output for shape in shapes),
        "direct": _integers(shape.direct for shape in shapes),
        "encoding_of": _integers(layout.encoding_of),
        "member_shares": ",\n  ".join(in_lines(map(repr, shares.ravel().tolist()), 4)),
        "n_encodings": len(layout.encodings),
        "n_features": _integers(map(len, encodings)),
        "features": _integers(np.vstack(list(features)).ravel(), 2 + len(FEATURE_FIELDS)),
    }


def _extras(model: Model, layout: ParameterLayout, source: C) -> dict[str, str]:
    """The part of the structure that only a model with units, floors, codes or fractions has."""
    name, sides = source.name, {"x_codes": model.inputs.codes, "y_codes": model.outputs.codes}
    values = [f"{name}_unit_places", f"{name}_floor_places"]
    values += [source.block(constant(k, np.array(v))) if v else "NULL" for k, v in sides.items()]
    values += [str(len(codes)) for codes in sides.values()]
    values.append(f"{name}_fractions")
    fractions = np.isin(np.arange(len(model.outputs)), model.outputs.fractions)
    units = np.concatenate([places["unit"] for places in (*layout.features, layout.targets)])
    extras = {
        "extra_tables": template("places.h").substitute(
            name=name,
            units=_integers(units),
            floors=_integers(layout.floors),
            fractions=_integers(fractions),
        ),
        "extra_fields": template("fields.h").template.rstrip(),
        "extra_values": f",\n      {', '.join(values)}",
    }
    needed = layout.has_units_or_floors or any(sides.values()) or fractions.any()
    return extras if needed else dict.fromkeys(extras, "")


def _feature_rows(encoding: Encoding, places: dict[str, Array]) -> Array:
    fields = (places.get(field, np.full(len(encoding), -1)) for field in FEATURE_FIELDS)
    return np.column_stack([encoding.source, encoding.features["transform"], *fields])


def _integers(values: Iterable[int], in_a_line: int = 16) -> str:
    return ",\n  ".join(in_lines((str(int(value)) for value in values), in_a_line))
