"""What languages of whole arrays have in common. Their code takes many samples at once."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import nan
from typing import Generic, TypeVar

import numpy as np

from bpfast.export.arithmetic import Arithmetic
from bpfast.export.domain import Domain
from bpfast.export.elementary import Maths
from bpfast.export.graph import (
    Apply,
    Argument,
    Constant,
    Node,
    Part,
    Product,
    Reduce,
    Result,
    Scatter,
    Take,
    Value,
    apply,
    is_whole,
)
from bpfast.model.model import Model
from bpfast.utils.arrays import Array

T = TypeVar("T")  # how the language refers to an array


class ArrayCode(ABC, Generic[T]):
    """Renders a model's ``arithmetic`` through the abstract methods, each node only once."""

    def __init__(self, model: Model, x: T, maths: Maths | None = None) -> None:
        self._given = given = Argument("x", len(model.inputs))
        self.domain = domain = Domain(model)
        usable, gap, self.faults = domain.screened(given)
        # Without gaps or a bounded domain, a refused sample can run like the rest.
        needed = domain.gaps.any() or domain.positive.any()
        self.arithmetic = Arithmetic(model, usable if needed else given, gap, maths or Maths())
        self.start_again(x)

    def start_again(self, x: T) -> None:
        """Renders the same arithmetic for other inputs from now on."""
        self._done: dict[Node, T] = {self._given: x}

    def result(self, node: Node) -> T:
        """A part of the arithmetic, with NaN for the samples that are refused."""
        faults = self.faults
        return self._render(node if faults is None else apply("if_less", 0.0, faults, nan, node))

    def _render(self, node: Value) -> T:
        if not isinstance(node, Node):
            return self.constant(np.array(node))
        if node not in self._done:
            self._done[node] = self._new(node)
        return self._done[node]

    def _new(self, node: Node) -> T:
        if isinstance(node, Constant):
            return self.constant(node.values)
        if isinstance(node, Take):
            if isinstance(node.source, Constant):
                return self.constant(node.source.values.ravel()[node.places])
            return self.take([self._render(node.source)], node.places, False)
        if isinstance(node, Apply):
            return self.apply(node.function, [self._render(each) for each in node.arguments])
        if isinstance(node, Reduce):
            return self.reduce(node.function, self._render(node.source))
        if isinstance(node, Result):
            return self._render(node.value)
        if isinstance(node, Product):
            left, right = self._render(node.left), self._render(node.right)
            bias = None if node.bias is None else self._render(node.bias)
            return self.keep(node.name, self.product(left, right, bias))
        assert isinstance(node, Scatter)
        places = np.concatenate([part.places.ravel() for part in node.parts])
        if len(np.unique(places)) == len(places):
            return self.keep(node.name, self._placed(node.parts, node.shape))
        total, *terms = (self._placed([part], node.shape) for part in node.parts)
        for term in terms:
            total = self.keep(node.name, self.apply("+", [total, term]))
        return total

    def _placed(self, parts: Sequence[Part], shape: tuple[int, ...]) -> T:
        """Of parts that do not overlap."""
        values = [self._render(part.value) for part in parts]
        if is_whole(parts[0].places, shape):
            return values[0]
        places = np.concatenate([part.places.ravel() for part in parts])
        sources = np.full(shape, len(places))
        sources.flat[places] = np.arange(len(places))
        return self.take(values, sources, len(places) < sources.size)

    def keep(self, name: str, value: T) -> T:
        """Gives a name to a value that may be used several times, if the language needs one."""
        return value

    @abstractmethod
    def constant(self, values: Array) -> T:
        """A number or a matrix, which is the same for every sample."""

    @abstractmethod
    def take(self, sources: list[T], places: Array, zero: bool) -> T:
        """From the cells of each source in turn, which a ``zero`` may follow."""

    @abstractmethod
    def apply(self, function: str, arguments: list[T]) -> T: ...
    @abstractmethod
    def reduce(self, function: str, source: T) -> T: ...
    @abstractmethod
    def product(self, left: T, right: T, bias: T | None) -> T: ...
