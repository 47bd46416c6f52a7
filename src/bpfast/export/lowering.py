"""A graph as loops. Each node is kept in an array, but for ``Apply`` and ``Take``, which become
part of the loop that reads them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bpfast.export import products
from bpfast.export.graph import (
    LIBRARY_FUNCTIONS,
    Apply,
    Constant,
    Node,
    Product,
    Reduce,
    Result,
    Scatter,
    Subgraph,
    Take,
    Value,
    apply,
    is_whole,
    places_in,
)
from bpfast.export.loops import Block, Element, Index, Routine, Turns, constant
from bpfast.utils.arrays import Array

MIN_STRIDED_TURNS = 3  # any two places are evenly spaced, and would split a run that follows


class Program:
    """The constants and inner routines that several routines share."""

    def __init__(self) -> None:
        self._constants: dict[str, dict[bytes, Block]] = {}
        self._routines: dict[str, tuple[Routine, list[bool]]] = {}

    def constant(self, stem: str, values: Array) -> Block:
        """The first of a stem has it as its name."""
        known = self._constants.setdefault(stem, {})
        block = constant(f"{stem}_{len(known) + 1}" if known else stem, values)
        return known.setdefault(values.astype(float).tobytes(), block)

    def routine(self, subgraph: Subgraph, outer: Lowering) -> tuple[Routine, list[Node]]:
        """With the inputs that it reads. It is written in the manner of its caller."""
        name = subgraph.name + outer.suffix
        if name not in self._routines:
            nodes = [*subgraph.inputs, *(result.value for result in subgraph.results)]
            blocks = [Block(f"{n.name}_{k}", (outer.size(n),)) for k, n in enumerate(nodes, 1)]
            count = len(subgraph.inputs)
            code = Routine(name, tuple(blocks[:count]), tuple(blocks[count:]))
            writer = type(outer)(self, code, dict(zip(subgraph.inputs, blocks, strict=False)))
            writer.write(dict(zip(nodes[count:], blocks[count:], strict=True)))
            code.finish()
            self._routines[name] = code, [b in code.reads for b in blocks[:count]]
        code, read = self._routines[name]
        return code, [node for node, needed in zip(subgraph.inputs, read, strict=True) if needed]


class Cells(Node):
    """The cells of a block that a nest of loops visits: an index for each row and column."""

    def __init__(self, block: Block, *indices: Array) -> None:
        self.block, self.indices = block, indices

    def element(self, rows: Run, m: Index, columns: Run, j: Index) -> Element:
        r, c = rows.first, columns.first
        return self.block[
            tuple(
                m * rows.step(at[:, c]) + j * columns.step(at[r]) + int(at[r, c])
                for at in self.indices
            )
        ]


class Run(NamedTuple):
    """Rows or columns along which every index is evenly spaced, so that one loop covers them."""

    first: int
    turns: int

    def step(self, index: Array) -> int:
        return int(index[self.first + 1] - index[self.first]) if self.turns > 1 else 0


class Lowering:
    """Writes into one routine. ``known`` has the blocks that hold nodes already."""

    suffix = ""  # of the names of inner routines

    def __init__(self, program: Program, code: Routine, known: dict[Node, Block]) -> None:
        self._program, self.code, self._blocks = program, code, dict(known)
        self._targets: dict[Node, Block] = {}

    def write(self, targets: dict[Node, Block]) -> None:
        """Works out each of these in turn, in its block."""
        self._targets |= targets
        for node in targets:
            self.block(node)

    def block(self, node: Node) -> Block:
        """The block that holds a node, which is worked out when it is first asked for."""
        if node in self._blocks:
            return self._blocks[node]
        if isinstance(node, Constant):
            self._blocks[node] = self._program.constant(node.name, node.values)
        elif isinstance(node, Result):
            routine, inputs = self._program.routine(node.subgraph, self)
            arguments = [*map(self.block, inputs), *map(self._allocate, node.subgraph.results)]
            self.code.call(routine, *arguments)
        elif isinstance(node, Product):
            self.product(node, self._allocate(node))
        elif isinstance(node, Reduce):
            self._reduce(node, self._allocate(node))
        else:
            assert isinstance(node, Scatter)
            self._scatter(node, self._allocate(node))
        return self._blocks[node]

    def size(self, node: Node) -> int:
        return node.shape[0] * self.width(node)

    def width(self, node: Node) -> int:
        """Of a node's rows in memory. The spare lanes of a product hold harmless numbers, and what
        is made from products alone is worked out for those lanes too, to fill whole registers."""
        columns = node.shape[1]
        if isinstance(node, Product):
            return products.padded(columns)
        if isinstance(node, Result):
            return self.width(node.value)
        if isinstance(node, Scatter) and all(is_whole(p.places, node.shape) for p in node.parts):
            uses = Counter[Node]()
            for part in node.parts:
                _count_uses(part.value, uses)
            return max(columns, min(self.width(n) for n in uses if not isinstance(n, Apply)))
        return columns

    def _allocate(self, node: Node) -> Block:
        self._blocks[node] = self._targets.get(node) or self.code.local(node.name, self.size(node))
        return self._blocks[node]

    def product(self, node: Product, sums: Block) -> None:
        assert isinstance(node.right, Take) and isinstance(node.bias, Take | None)
        left, weights = self.block(node.left), self.block(node.right.source)
        places, width = node.right.places, self.width(node)
        down, across = (Run(0, len(line)).step(line) for line in (places[:, 0], places[0]))
        matrix = weights[places[0, 0]]
        bias = None if node.bias is None else weights[node.bias.places[0, 0]]
        if down > 1:
            loops, stride = products.by_rows, down
        elif weights.values is None or width <= products.FEW_COLUMNS:
            loops, stride = products.by_columns, across
        else:  # a rearranged copy of known weights is faster
            rows = places if node.bias is None else np.vstack([places, node.bias.places])
            copy = np.pad(weights.values[rows], ((0, 0), (0, width - node.shape[1])))
            matrix = self._program.constant("layer", copy)[0]
            loops, stride, bias = (
                products.by_rows,
                width,
                bias and matrix.after(len(places) * width),
            )
        for m in self.code.loop("m", node.shape[0]):
            factors = left[m * self.width(node.left)]
            loops(self.code, sums[m * width], factors, matrix, places.shape, stride, bias)

    def _reduce(self, node: Reduce, results: Block) -> None:
        code, source = self.code, self.block(node.source)
        for m in code.loop("m", node.shape[0]):
            row = source[m * self.width(node.source)]
            code.set(results[m], row)
            for i in code.loop("i", node.source.shape[1] - 1):
                code.set(results[m], apply(node.function, results[m], row.after(i + 1)))

    def _scatter(self, node: Scatter, block: Block) -> None:
        width, whole = block.shape[-1], is_whole(node.parts[0].places, node.shape)
        width //= node.shape[0] if len(block.shape) == 1 else 1
        places = np.concatenate([part.places.ravel() for part in node.parts])
        tiled = np.array_equal(np.sort(places), places_in(node.shape).ravel())
        for j in self.code.lanes(0 if whole or tiled else self.size(node)):
            self.code.set(block[j], 0.0)
        for number, (value, at) in enumerate(node.parts):
            padded = width > node.shape[1]  # then every part is whole, and as wide
            rows, columns = np.mgrid[: len(at), : width if padded else at.shape[1]]
            term = self._fused(value, rows, columns, {})
            if not padded:
                rows, columns = np.divmod(at, node.shape[1])
            indices = (rows, columns) if len(block.shape) == 2 else (rows * width + columns,)
            target = Cells(block, *indices)
            self._assign(target, term if tiled or (whole and number == 0) else target + term)

    def _fused(self, node: Value, rows: Array, columns: Array, done: dict[Node, Value]) -> Value:
        """A node at these cells, as an expression of ``Cells``."""
        if not isinstance(node, Node):
            return node
        if node not in done:
            rows, columns = rows * (node.shape[0] > 1), columns * (node.shape[1] > 1)
            if isinstance(node, Apply):
                arguments = (self._fused(each, rows, columns, done) for each in node.arguments)
                done[node] = apply(node.function, *arguments)
            elif isinstance(node, Take):
                rows, columns = np.divmod(node.places[rows, columns], node.source.shape[1])
                done[node] = self._fused(node.source, rows, columns, {})
            else:
                done[node] = Cells(self.block(node), rows * self.width(node) + columns)
        return done[node]

    def _assign(self, target: Cells, value: Value) -> None:
        code, uses = self.code, Counter[Node]()
        _count_uses(value, uses)
        indices = [at for node in (target, *uses) if isinstance(node, Cells) for at in node.indices]
        scalar = any(isinstance(n, Apply) and n.function in LIBRARY_FUNCTIONS for n in uses)
        kind = Turns.scalar if scalar else Turns.in_order
        for rows in _runs([at[:, 0] for at in indices]):
            for m in code.loop("m", rows.turns, kind):
                for columns in _runs([at[0] for at in indices]):
                    dense = not scalar and all(columns.step(at[0]) <= 1 for at in indices)
                    for j in code.loop("j", columns.turns, Turns.in_lanes if dense else kind):
                        done: dict[Node, Value] = {
                            n: n.element(rows, m, columns, j) for n in uses if isinstance(n, Cells)
                        }
                        result = self._in_one_turn(value, uses, done)
                        code.set(target.element(rows, m, columns, j), result)

    def _in_one_turn(self, node: Value, uses: Counter[Node], done: dict[Node, Value]) -> Value:
        """An expression that is used twice gets a name."""
        if isinstance(node, Apply) and node not in done:
            value = apply(
                node.function, *(self._in_one_turn(a, uses, done) for a in node.arguments)
            )
            done[node] = self.code.let(f"t{len(done)}", value) if uses[node] > 1 else value
        return done[node] if isinstance(node, Node) else node


def _count_uses(node: Value, uses: Counter[Node]) -> None:
    if isinstance(node, Node):
        uses[node] += 1
        if isinstance(node, Apply) and uses[node] == 1:
            for argument in node.arguments:
                _count_uses(argument, uses)


def _runs(indices: Sequence[Array]) -> Iterator[Run]:
    steps, first = list(map(tuple, np.diff(indices).T.tolist())), 0
    while first <= len(steps):
        last = first
        while last < len(steps) and steps[last] == steps[first] and min(steps[first]) >= 0:
            last += 1
        if first < last < first + MIN_STRIDED_TURNS - 1 and max(steps[first]) > 1:
            last = first
        yield Run(first, last - first + 1)
        first = last + 1
