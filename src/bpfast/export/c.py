"""A model as one C99 header, which is also C++."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator
from math import prod

import numpy as np

from bpfast.data.encoding import Encoding
from bpfast.export.loops import Block, Element, Loop, Routine, Turns, constant
from bpfast.export.routines import Routines
from bpfast.export.source import Source, indented, index_text, template, unrolling
from bpfast.export.wording import description, identifier, in_lines, parameters_note
from bpfast.kernels.activations import Activation
from bpfast.kernels.contract import Transform
from bpfast.model.member import output_shares
from bpfast.model.model import Model
from bpfast.model.parameters import ParameterLayout
from bpfast.utils.arrays import Array

HELPERS = ("at_least", "at_most", "clamp", "if_less", "is_nan", "round", "power_of_two", "exponent")
SPELLINGS = {"abs": "fabs({})", "nan": "(double)NAN"}
FEATURE_FIELDS = ("offset", "scale", "lower", "upper", "fill")  # as net.hpp reads them


class C(Source):
    def number(self, value: float) -> str:
        return repr(float(value))

    def element(self, element: Element) -> str:
        return f"{self.block(element.block)}[{index_text(element.flat)}]"

    def function(self, name: str, arguments: list[str]) -> str:
        prefix = f"{self.name}_" if name in HELPERS else ""
        return SPELLINGS.get(name, f"{prefix}{name}({{}})").format(", ".join(arguments))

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
        arguments = [f"const double *{block.name}" for block in routine.reads]
        arguments += [f"double *{block.name}" for block in routine.writes]
        variables = [f"{block.name}[{prod(block.shape)}]" for block in routine.scratch]
        lines = [f"double {line};" for line in in_lines(variables + sorted(routine.temporaries), 6)]
        yield f"static inline void {self.name}_{routine.name}({', '.join(arguments)}) {{"
        yield from indented(lines + self.statements(routine.body))
        yield "}"

    def array(self, block: Block) -> str:
        assert block.values is not None
        lines = ",\n".join(indented(in_lines(map(self.number, block.values), 4)))
        head = f"BPFAST_ALIGNED static const double {self.name}_{block.name}[{block.shape[0]}]"
        return f"{head} = {{\n{lines}}};"


def render(model: Model, stem: str) -> bytes:
    name, routines = identifier(stem), Routines(model)
    source = C(name)
    for block in routines.constants():
        source.block(block)
    for routine in routines.public():
        source.define(routine)
    extras, codes = _extras(model, routines.layout, source), len(model.inputs.codes)
    fields = {
        "name": name,
        "description": description(model, "//", "{}[{}]", 0),
        "n_inputs": len(model.inputs),
        "n_outputs": len(model.outputs),
        "n_members": len(model.committee),
        "n_weights": model.n_weights,
        "n_parameters": routines.parameters.shape[0],
        **_structure(model, routines.layout),
        **extras,
        "parameters_note": parameters_note(routines.layout, "//"),
        "codes": template("codes.h").substitute(name=name, n_codes=codes) * bool(codes),
        "is_gap": "is_gap(x, i)" if codes else "is_nan(x[i])",
        "constants": "\n".join(map(source.array, source.constants.values())),
        "routines": "\n\n".join(source.definitions.values()),
        "classify": template("classify.h").substitute(name=name) * (model.classes is not None),
    }
    # Two different models of one name then clash, where a plain guard would drop the second.
    digest = (
        hashlib.sha256(template("model.h").substitute(fields, guard="").encode())
        .hexdigest()[:16]
        .upper()
    )
    return template("model.h").substitute(fields, guard=f"BPFAST_MODEL_{digest}").encode()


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
    """The part of the structure that only a model with units, floors or codes has."""
    name, sides = source.name, {"x_codes": model.inputs.codes, "y_codes": model.outputs.codes}
    values = [f"{name}_unit_places", f"{name}_floor_places"]
    values += [source.block(constant(k, np.array(v))) if v else "NULL" for k, v in sides.items()]
    values += [str(len(codes)) for codes in sides.values()]
    units = np.concatenate([places["unit"] for places in (*layout.features, layout.targets)])
    extras = {
        "extra_tables": template("places.h").substitute(
            name=name, units=_integers(units), floors=_integers(layout.floors)
        ),
        "extra_fields": template("fields.h").template.rstrip(),
        "extra_values": f",\n      {', '.join(values)}",
    }
    needed = layout.has_units_or_floors or any(sides.values())
    return extras if needed else dict.fromkeys(extras, "")


def _feature_rows(encoding: Encoding, places: dict[str, Array]) -> Array:
    fields = (places.get(field, np.full(len(encoding), -1)) for field in FEATURE_FIELDS)
    return np.column_stack([encoding.source, encoding.features["transform"], *fields])


def _integers(values: Iterable[int], in_a_line: int = 16) -> str:
    return ",\n  ".join(in_lines((str(int(value)) for value in values), in_a_line))
