"""The graph as spreadsheet formulas, of functions that both Excel and LibreOffice have.

A sample takes one row of the working sheets. Each formula is an array formula over a node's cells,
so a layer is one MMULT, and layers nest. Only what is needed twice gets cells of its own.
"""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

import numpy as np
from xlsxwriter.utility import xl_col_to_name, xl_range_abs

from bpfast.export.array_code import ArrayCode
from bpfast.export.graph import Node, Value, operands, places_in
from bpfast.export.numpy_code import NumpyCode
from bpfast.model.model import Model
from bpfast.utils.arrays import Array
from bpfast.utils.errors import InputError

MAX_COLUMNS, MAX_ROWS = 16_384, 1_048_576  # Excel's
# Excel allows 8,192 characters and 64 levels of functions, and one step may join four of these.
MAX_LENGTH, MAX_BRACKETS = 1500, 40
MAX_DIGITS = 15  # Excel cuts a number in a formula to so many
ROW = "@"  # in a formula, stands for the number of its own row
NUMBERS, WORKING = "Numbers", "Working"
FUNCTIONS = {
    "at_least": "IF({0}<{1},{1},{0})",
    "at_most": "IF({0}>{1},{1},{0})",
    "if_less": "IF({}<{},{},{})",
    "is_nan": "(1-ISNUMBER({}))",
    "log": "LN({})",
}
REDUCTIONS = {"+": "SUM", "at_least": "MAX", "at_most": "MIN"}


class Place(NamedTuple):
    """The first of some cells side by side."""

    sheet: str
    column: int
    row: int | None = None  # None for the row of the sample

    def cells(self, width: int = 1, height: int = 1) -> str:
        last = self.column + width - 1
        if self.row is not None:
            return (
                f"{self.sheet}!{xl_range_abs(self.row, self.column, self.row + height - 1, last)}"
            )
        ends = dict.fromkeys(f"${xl_col_to_name(c)}{ROW}" for c in (self.column, last))
        return f"{self.sheet}!{':'.join(ends)}"

    def after(self, columns: int) -> Place:
        return self._replace(column=self.column + columns)


class Term(NamedTuple):
    """A node as one row of cells. A constant has no text until a formula needs it."""

    text: str | None
    values: Array  # for the example row, as ``NumpyCode`` has them
    place: Place | None = None  # if the text only refers to cells

    @classmethod
    def at(cls, place: Place, values: Array) -> Term:
        return cls(place.cells(values.size), values, place)


class Step(NamedTuple):
    """Cells to fill, with a formula or else with these values."""

    label: str
    place: Place
    values: Array  # [row, column]
    formula: str | None = None


class Spreadsheet(ArrayCode[Term]):
    """The first working sheet has ``reserved`` columns for the caller, and then the inputs."""

    def __init__(self, model: Model, example: Array, reserved: int) -> None:
        self.steps: list[Step] = []
        self.widths = {WORKING: reserved}  # of the working sheets
        self._numbers_rows, self._constants = 1, dict[tuple[object, ...], str]()
        self._places: dict[str, Place] = {}  # by formula
        self._uses, self._numpy = Counter[Node](), NumpyCode(model, example[None, None])
        _require_room(reserved + len(example), MAX_COLUMNS, "columns")
        self.x = self._in_working(len(example))
        super().__init__(model, Term.at(self.x, example[None, None]))

    def results(self, nodes: dict[str, Node], given: dict[Node, Term]) -> dict[str, Term]:
        """Each in cells of its own. ``given`` has the nodes that the user types in."""
        self._done |= given
        for node in nodes.values():
            self._count_uses(node)
        return {name: self._stored(self._render(node), name) for name, node in nodes.items()}

    def table(self, label: str, values: Array) -> str:
        """The range of these rows of constants."""
        key = values.shape, *values.ravel().tolist()
        if key not in self._constants:
            place = self._in_numbers(*values.shape)
            self.steps.append(Step(label, place, values))
            self._constants[key] = place.cells(*values.shape[::-1])
        return self._constants[key]

    def constant(self, values: Array) -> Term:
        return Term(None, self._numpy.constant(values))

    def take(self, sources: list[Term], places: Array, zero: bool) -> Term:
        values = self._numpy.take([source.values for source in sources], places, zero)
        at, (first, *others) = places.ravel(), sources
        if not others and not zero and (np.diff(at) == 1).all():
            if len(at) == first.values.size:
                return first._replace(values=values)
            return Term.at(self._place_of(first).after(int(at[0])), values)
        if first.values.size == 1 and not others and not zero:
            return Term(f"({self._text(first)}+{self.table('zeros', 0.0 * at[None])})", values)
        if others or zero:
            sources = sources + [self.constant(np.zeros(1))] * zero
            row = np.concatenate([source.values.ravel() for source in sources])
            place = start = self._in_working(len(row))
            for source in sources:
                self.steps.append(Step("joined", place, _row(source), self._text(source)))
                place = place.after(source.values.size)
            return self.take([Term.at(start, row[None, None])], places, False)
        count = first.values.size
        keys = (
            self.table("places", 1.0 + at[None]),
            self.table("places", 1.0 + places_in((1, count))),
        )
        return Term(f"LOOKUP({','.join(keys)},{self._place_of(first).cells(count)})", values)

    def apply(self, function: str, arguments: list[Term]) -> Term:
        values = self._numpy.apply(function, [argument.values for argument in arguments])
        pattern = FUNCTIONS.get(function, f"{function.upper()}({{}})")
        if not function[0].isalpha():
            pattern = f"({{}}{function}{{}})"
        elif function == "at_least" and arguments[1].text is None and not arguments[1].values.any():
            pattern = "(({0}+ABS({0}))/2)"  # exact, and it spares a ReLU layer its cells
        elif pattern.startswith("IF"):  # LibreOffice works out a branch anew for every cell
            arguments = [self._stored(term) if term.text else term for term in arguments]
        return self._short(Term(pattern.format(*map(self._text, arguments)), values))

    def reduce(self, function: str, source: Term) -> Term:
        values = self._numpy.reduce(function, source.values)
        rows, columns = source.values.shape[1:]
        if rows == 1:
            return Term(f"{REDUCTIONS[function]}({self._text(source)})", values)
        assert function == "+"
        groups = self.table("groups", np.repeat(np.eye(rows), columns, axis=0))
        return Term(f"MMULT({self._text(source)},{groups})", values)

    def product(self, left: Term, right: Term, bias: Term | None) -> Term:
        values, matrix = self._numpy.product(left.values, right.values, None), right.values[0]
        # Programs differ in how they treat a matrix of one cell, so none is made.
        if len(matrix) == 1:
            sums = self.apply("*", [left, right])
        elif matrix.shape[1] == 1:
            sums = Term(f"SUMPRODUCT({self._text(left)},{self.table('weights', matrix.T)})", values)
        else:
            sums = Term(f"MMULT({self._text(left)},{self.table('weights', matrix)})", values)
        return self._short(sums) if bias is None else self.apply("+", [sums, bias])

    def _new(self, node: Node) -> Term:
        term = super()._new(node)
        return self._stored(term, node.name) if self._uses[node] > 1 and term.text else term

    def _count_uses(self, node: Value) -> None:
        if isinstance(node, Node):
            self._uses[node] += 1
            if self._uses[node] == 1:
                for operand in operands(node):
                    self._count_uses(operand)

    def _text(self, term: Term) -> str:
        if term.text:
            return term.text
        number = term.values.flat[0]
        if term.values.size == 1 and float(text := f"{number:.{MAX_DIGITS}G}") == number:
            return f"({text})" if number < 0 else text
        return self.table("constants", _row(term))

    def _short(self, term: Term) -> Term:
        text = self._text(term)
        depth = np.cumsum([(c == "(") - (c == ")") for c in text]).max()
        return self._stored(term) if len(text) > MAX_LENGTH or depth > MAX_BRACKETS else term

    def _stored(self, term: Term, label: str = "values") -> Term:
        return Term.at(self._place_of(term, label), term.values)

    def _place_of(self, term: Term, label: str = "values") -> Place:
        """What is the same for every sample is worked out once, beside the constants."""
        if term.place:
            return term.place
        text, width = self._text(term), term.values.size
        if text not in self._places:
            place = self._in_working(width) if ROW in text else self._in_numbers(1, width)
            self.steps.append(Step(label, place, _row(term), text))
            self._places[text] = place
        return self._places[text]

    def _in_working(self, width: int) -> Place:
        _require_room(width, MAX_COLUMNS, "columns")
        sheet = list(self.widths)[-1]
        if self.widths[sheet] + width > MAX_COLUMNS:
            self.widths[sheet := f"{WORKING}_{len(self.widths) + 1}"] = 0
        self.widths[sheet] += width
        return Place(sheet, self.widths[sheet] - width)

    def _in_numbers(self, height: int, width: int) -> Place:
        self._numbers_rows += height
        _require_room(width + 1, MAX_COLUMNS, "columns")
        _require_room(self._numbers_rows, MAX_ROWS, "rows")
        return Place(NUMBERS, 1, self._numbers_rows - height)


def _row(term: Term) -> Array:
    return term.values.reshape(1, -1)


def _require_room(count: int, most: int, unit: str) -> None:
    if count > most:
        raise InputError(f"this model needs {count:,} {unit} of a sheet, but Excel has {most:,}")
