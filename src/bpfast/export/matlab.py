"""A model as one function for MATLAB and Octave."""

from __future__ import annotations

import re

from bpfast.export.array_code import ArrayCode
from bpfast.export.graph import LIBRARY_FUNCTIONS
from bpfast.export.rendered import Rendered
from bpfast.export.source import indented, template
from bpfast.export.wording import description, identifier, in_lines
from bpfast.model.model import Model
from bpfast.utils.arrays import Array
from bpfast.utils.errors import InputError

# Keywords, and the functions that the file calls, which its own name would hide.
USED_NAMES = f"""break case catch classdef continue do else elseif end endfor endfunction endif
    endwhile for function global if otherwise parfor persistent return spmd switch try until while
    end_try_catch end_unwind_protect endarguments endclassdef endenumeration endevents endmethods
    endparfor endproperties endspmd endswitch unwind_protect unwind_protect_cleanup
    abs double error isempty isnan isvector max min nargout ndims numel permute reshape size sqrt
    sum zeros cellfun varargin Inf NaN true {" ".join(LIBRARY_FUNCTIONS)}
    bpfast_constants bpfast_if_less bpfast_product bpfast_samples bpfast_take""".split()
FUNCTIONS = {
    "+": "({} + {})",
    "-": "({} - {})",
    "*": "({} .* {})",
    "/": "({} ./ {})",
    "at_least": "max({}, {})",
    "at_most": "min({}, {})",
    "if_less": "bpfast_if_less({}, {}, {}, {})",
    "is_nan": "double(isnan({}))",
}
REDUCTIONS = {"+": "sum({}, 2)", "at_least": "max({}, [], 2)", "at_most": "min({}, [], 2)"}


class Matlab(ArrayCode[str]):
    """Every array is ``(sample, column, row)``, so its trailing places are those of the graph."""

    def __init__(self, model: Model) -> None:
        super().__init__(model, "x")
        self.statements: list[str] = []
        self.constants: list[str] = []

    def keep(self, name: str, value: str) -> str:
        if value.isidentifier():
            return value
        self.statements.append(f"{name}{len(self.statements)} = {value};")
        return f"{name}{len(self.statements) - 1}"

    def constant(self, values: Array) -> str:
        if values.size == 1:
            return f"({_number(values.item())})" if values.item() < 0 else _number(values.item())
        text = "[" + ", ...\n    ".join(in_lines(map(_number, values.ravel().tolist()), 4)) + "]"
        if values.ndim == 2 and len(values) > 1:
            text = f"reshape({text}, 1, {values.shape[1]}, {len(values)})"
        self.constants.append(f"c{{{len(self.constants) + 1}}} = {text};")
        return f"c{{{len(self.constants)}}}"

    def take(self, sources: list[str], places: Array, zero: bool) -> str:
        arguments = [self.constant(places + 1), *sources, *["0"] * zero]
        return "bpfast_take(" + ", ...\n      ".join(in_lines(arguments, 4)) + ")"

    def apply(self, function: str, arguments: list[str]) -> str:
        return FUNCTIONS.get(function, f"{function}({{}})").format(*arguments)

    def reduce(self, function: str, source: str) -> str:
        return self.keep("reduced", REDUCTIONS[function].format(source))

    def product(self, left: str, right: str, bias: str | None) -> str:
        return f"bpfast_product({left}, {right})" + (f" + {bias}" if bias else "")


def _number(value: float) -> str:
    return repr(value).replace("inf", "Inf").replace("nan", "NaN")


def render(model: Model, stem: str) -> Rendered:
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]{0,62}", stem) or stem in USED_NAMES:
        better = identifier(stem)[:59]
        raise InputError(
            f"MATLAB calls a function by its file's name, and cannot use {stem!r} for that: "
            f"call the file {better}{'_net' * (better in USED_NAMES)}.m"
        )
    code = Matlab(model)
    arithmetic = code.arithmetic
    results = arithmetic.value, arithmetic.jacobian, arithmetic.spread
    for number, node in enumerate(results, 1):
        code.statements += [f"if wanted < {number}, return; end"] * (number > 1)
        code.statements.append(f"results{{{number}}} = {code.result(node)};")
    low, high, gaps = map(
        code.constant, (model.inputs.low, model.inputs.high, 1 * code.domain.gaps)
    )
    text = template("model.m").substitute(
        name=stem,
        description=description(model, "%", "{}(:, {})", 1),
        n_inputs=len(model.inputs),
        n_outputs=len(model.outputs),
        low=low,
        high=high,
        gaps=gaps,
        codes="".join(  # for outside
            f"\n  x(x(:, {column + 1}) == {float(value)!r}, {column + 1}) = NaN;"
            for column, value in model.inputs.codes
        ),
        statements="\n".join(indented(code.statements)),
        constants="\n".join(indented(code.constants)),
    )
    return Rendered(text.encode())
