"""What rendering loops as C and as Fortran have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.resources import files
from math import isnan
from string import Template

from bpfast.export.elementary import Precision
from bpfast.export.graph import Apply, Value
from bpfast.export.loops import (
    Beyond,
    Block,
    Call,
    Element,
    If,
    Index,
    Loop,
    Routine,
    Set,
    Statement,
    Temporary,
    Turns,
)

PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2}


@cache
def template(name: str) -> Template:
    return Template((files("bpfast.export") / "templates" / name).read_text("utf-8"))


def index_text(index: Index, base: int = 0) -> str:
    terms = [counter if step == 1 else f"{step} * {counter}" for counter, step in index.steps]
    constant = index.constant + base
    return " + ".join([*terms, str(constant)] if constant or not terms else terms)


def unrolling(loop: Loop) -> int:
    """A hint with which GCC unrolls a short loop completely after it has vectorised it, and so
    keeps its arrays in registers, but not before, which would leave it scalar."""
    return min(loop.turns // 2, 8) if loop.kind == Turns.in_lanes else 0


def indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" if line else line for line in lines]


class Source(ABC):
    """Renders routines, and collects the constants and inner routines that they need."""

    def __init__(self, name: str, precision: Precision) -> None:
        self.name, self.precision = name, precision
        self.constants: dict[str, Block] = {}
        self.definitions: dict[str, str] = {}  # callees first

    @property
    def fields(self) -> dict[str, object]:
        """What every template may use."""
        info = self.precision.info
        return {
            "name": self.name,
            "bits": info.bits,
            "fraction_bits": info.nmant,
            "bias": info.maxexp - 1,
            "infinity_bits": (2 * info.maxexp - 1) << info.nmant,
        }

    def filled(self, name: str, **fields: object) -> str:
        return template(name).substitute(self.fields, **fields)

    def digits(self, value: float) -> str:
        """The fewest that give this number in this precision."""
        return str(
            float(value) if self.precision.name == "float64" else self.precision.rounded(value)
        )

    def define(self, routine: Routine) -> str:
        if routine.name not in self.definitions:
            self.definitions[routine.name] = "\n".join(self.routine(routine))
        return f"{self.name}_{routine.name}"

    def block(self, block: Block) -> str:
        if block.values is None:
            return block.name
        self.constants.setdefault(block.name, block)
        return f"{self.name}_{block.name}"

    def value(self, value: Value, binding: int = 0) -> str:
        """Brackets keep the order of every sum and product."""
        if isinstance(value, Temporary):
            return value.name
        if isinstance(value, Element):
            return self.element(value)
        if not isinstance(value, Apply):
            assert isinstance(value, float)
            if isnan(value):
                return self.function("nan", [])
            return f"({self.number(value)})" if value < 0 and binding else self.number(value)
        own = PRECEDENCE.get(value.function)
        if own is None:
            return self.function(value.function, [self.value(a) for a in value.arguments])
        left, right = value.arguments
        text = f"{self.value(left, own)} {value.function} {self.value(right, own + 1)}"
        return f"({text})" if own < binding else text

    def statements(self, body: list[Statement]) -> list[str]:
        return [line for statement in body for line in self._statement(statement)]

    def _statement(self, statement: Statement) -> Iterable[str]:
        if isinstance(statement, Set):
            return [self.simple(f"{self.value(statement.target)} = {self.value(statement.value)}")]
        if isinstance(statement, Call):
            arguments = ", ".join(map(self.block, statement.arguments))
            return [self.call(f"{self.define(statement.routine)}({arguments})")]
        body = indented(self.statements(statement.body))
        if isinstance(statement, Loop):
            return self.loop(statement, body)
        return self.branch(
            self._test(statement), body, indented(self.statements(statement.otherwise))
        )

    def _test(self, choice: If) -> str:
        test = choice.test
        if not isinstance(test, Beyond):
            return f"{self.value(test.value)} > 0"
        return f"{self.name}_beyond({test.x.name}, {self.block(test.limits)})"

    @abstractmethod
    def number(self, value: float) -> str: ...
    @abstractmethod
    def element(self, element: Element) -> str: ...
    @abstractmethod
    def function(self, name: str, arguments: list[str]) -> str: ...
    @abstractmethod
    def simple(self, statement: str) -> str: ...
    @abstractmethod
    def call(self, call: str) -> str: ...
    @abstractmethod
    def loop(self, loop: Loop, body: list[str]) -> Iterator[str]: ...
    @abstractmethod
    def branch(self, test: str, body: list[str], otherwise: list[str]) -> Iterator[str]: ...
    @abstractmethod
    def array(self, block: Block) -> str: ...
    @abstractmethod
    def routine(self, routine: Routine) -> Iterator[str]: ...
