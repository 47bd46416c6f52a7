"""The primitive operations in which a model's arithmetic is described.

Every node is a small matrix that belongs to one sample. Values have one row; derivatives have a
row for each output. *Places* count a matrix's cells row by row. Names only label generated code.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from bpfast.utils.arrays import Array

LIBRARY_FUNCTIONS = ("exp", "log", "sin", "cos", "tanh", "sinh", "asinh", "erfc")


def _operator(symbol: str, reflected: bool = False) -> Any:
    def operate(node: Node, other: Value) -> Node:
        if symbol == "*" and other == 1.0:
            return node
        return Apply(symbol, (other, node) if reflected else (node, other))

    return operate


class Node:
    shape: tuple[int, ...] = (1, 1)
    name = "values"

    __add__, __radd__ = _operator("+"), _operator("+", True)
    __sub__, __rsub__ = _operator("-"), _operator("-", True)
    __mul__, __rmul__ = _operator("*"), _operator("*", True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", True)

    def take(self, places: Array) -> Node:
        return self if is_whole(places, self.shape) else Take(self, places)

    def columns(self, chosen: Any) -> Node:
        return self.take(places_in(self.shape)[:, chosen])

    @property
    def transposed(self) -> Node:
        return self.take(places_in(self.shape).T)


Value = Node | float


def places_in(shape: Sequence[int]) -> Array:
    return np.arange(shape[0] * shape[1]).reshape(shape)


def is_whole(places: Array, shape: tuple[int, ...]) -> bool:
    return places.shape == shape and bool((places == places_in(shape)).all())


def groups(keys: Iterable[Hashable]) -> dict[Any, Array]:
    """The places of each distinct key."""
    found: dict[Hashable, list[int]] = {}
    for place, key in enumerate(keys):
        found.setdefault(key, []).append(place)
    return {key: np.array(places) for key, places in found.items()}


def without_repeats(columns: Array) -> list[Array]:
    """The places in ``columns``, in groups that have each column only once, as a ``Part`` must."""
    turns = defaultdict[int, Any](count)
    return list(groups(next(turns[column]) for column in columns.tolist()).values())


class Argument(Node):
    def __init__(self, name: str, size: int) -> None:
        self.name, self.shape = name, (1, size)


class Constant(Node):
    def __init__(self, name: str, values: Any) -> None:
        self.name, self.values = name, np.atleast_2d(values).astype(float)
        self.shape = self.values.shape


class Take(Node):
    """The cells at ``places``, each of which is a part for its row plus a part for its column."""

    def __init__(self, source: Node, places: Array) -> None:
        self.source, self.places, self.shape = source, places, places.shape

    def take(self, places: Array) -> Node:
        return self.source.take(self.places.ravel()[places])


class Apply(Node):
    """Cell by cell, where a lone row, column or number stands for as many as are needed.

    The function is ``+``, ``-``, ``*``, ``/``, ``abs``, ``sqrt``, one of ``LIBRARY_FUNCTIONS``,
    ``at_least(a, low)``, ``at_most(a, high)``, ``if_less(a, b, then, otherwise)``, ``is_nan(a)``,
    which is 1 or 0, or one that only compiled code has: ``clamp(a, size)``, ``round(a)``, which
    must fit 32 bits, ``power_of_two(n)``, and ``exponent(a)``, the whole part of ``log2(a)``.
    """

    def __init__(self, function: str, arguments: tuple[Value, ...]) -> None:
        self.function, self.arguments = function, arguments
        shapes = [argument.shape for argument in arguments if isinstance(argument, Node)]
        self.shape = tuple(map(max, zip((1, 1), *shapes, strict=True)))


def apply(function: str, *arguments: Value) -> Node:
    return Apply(function, arguments)


def between(value: Value, low: Value, high: Value) -> Node:
    return apply("at_most", apply("at_least", value, low), high)


def hypot(value: Node, other: Value) -> Node:
    """``sqrt(value**2 + other**2)``, without overflow. ``other`` is positive."""
    size = apply("abs", value)
    larger = apply("at_least", size, other)
    ratio = apply("at_most", size, other) / larger
    return larger * apply("sqrt", ratio * ratio + 1.0)


class Product(Node):
    """``left @ right + bias``. The last two are evenly spaced cells of one array of weights."""

    name = "sums"

    def __init__(self, left: Node, right: Node, bias: Node | None = None) -> None:
        self.left, self.right, self.bias = stored("factors", left), right, bias
        self.shape = left.shape[0], right.shape[1]


def linear(name: str, left: Node, matrix: Array, bias: Array | None = None) -> Node:
    """``left @ matrix + bias``, for known numbers. They are laid out as a layer's weights are."""
    last = np.zeros(matrix.shape[1]) if bias is None else bias
    weights = Constant(name, np.column_stack([matrix.T, last]))
    places = places_in(weights.shape).T
    return Product(
        left, Take(weights, places[:-1]), None if bias is None else Take(weights, places[-1:])
    )


class Reduce(Node):
    """Each row as one number, by ``+``, ``at_least`` (its largest) or ``at_most`` (its least)."""

    name = "reduced"

    def __init__(self, function: str, source: Node) -> None:
        self.function, self.source = function, stored("terms", source)
        self.shape = source.shape[0], 1


def sum_of_squares(row: Node, count: int = 1) -> Node:
    """A row of them, for each of ``count`` equal stretches of a row."""
    squares = stored("terms", row * row)
    return Reduce("+", squares.take(places_in(row.shape).reshape(count, -1))).transposed


class Part(NamedTuple):
    value: Node
    places: Array  # of the same shape, and all different


class Scatter(Node):
    """Zeros, to which each part is added at its places. It is kept in an array."""

    def __init__(self, name: str, shape: tuple[int, ...], parts: Sequence[Part]) -> None:
        self.name, self.shape, self.parts = name, shape, parts


def scattered(name: str, shape: tuple[int, ...], parts: Sequence[tuple[Value, Array]]) -> Node:
    nodes = [
        Part(value if isinstance(value, Node) else Constant(name, np.full(at.shape, value)), at)
        for value, at in parts
    ]
    if len(nodes) == 1 and is_whole(nodes[0].places, shape):
        return nodes[0].value
    return Scatter(name, shape, nodes)


def joined(name: str, *rows: Node) -> Node:
    """Side by side."""
    ends = np.cumsum([row.shape[1] for row in rows]).tolist()
    parts = [(r, places_in(r.shape) + end - r.shape[1]) for r, end in zip(rows, ends, strict=True)]
    return scattered(name, (1, ends[-1]), parts)


def copied(name: str, value: Node) -> Scatter:
    return Scatter(name, value.shape, [Part(value, places_in(value.shape))])


def stored(name: str, value: Node) -> Node:
    """Worked out once, in a step of its own, and not wherever it is used."""
    return copied(name, value) if isinstance(value, Apply | Take) else value


@dataclass(eq=False)
class Subgraph:
    """All that lies between some nodes and their results, which compiled code makes a routine of.
    Subgraphs of one name differ only in their inputs."""

    name: str
    inputs: Sequence[Node]
    results: list[Result] = field(default_factory=list)

    def result(self, value: Node) -> Result:
        self.results.append(Result(self, value))
        return self.results[-1]


class Result(Node):
    """A value as it is seen from outside its subgraph."""

    def __init__(self, subgraph: Subgraph, value: Node) -> None:
        self.subgraph, self.name, self.shape = subgraph, value.name, value.shape
        self.value = value if isinstance(value, Scatter) else copied(value.name, value)


def operands(node: Node) -> Sequence[Value]:
    """What a node is worked out from."""
    if isinstance(node, Apply):
        return node.arguments
    if isinstance(node, Product):
        return [node.left, node.right, *filter(None, [node.bias])]
    if isinstance(node, Scatter):
        return [part.value for part in node.parts]
    if isinstance(node, Result):
        return [node.value]
    return [node.source] if isinstance(node, Take | Reduce) else []
