"""The loops of one sample as loops over several, each of which has a SIMD lane to itself."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import groupby
from math import prod
from typing import Any

from bpfast.export.graph import Apply, Node, Product, Take, Value, apply
from bpfast.export.loops import Block, Call, Element, Index, Loop, Routine, Set, Statement, Turns
from bpfast.export.lowering import Lowering, Run

LANE_BYTES = 128  # four registers of AVX2, or two of AVX-512
UNITS = 2  # whose sums are made side by side, so that each factor is loaded half as often
WEIGHTS = 12  # that one loop uses: they stay in AVX2's 16 registers, beside those sums
LANE = Index(0, (("lane", 1),))


class BatchLowering(Lowering):
    """Writes loops for ``AcrossRows``, which need not fill the lanes themselves."""

    suffix = "_rows"

    def width(self, node: Node) -> int:
        return node.shape[1]

    def product(self, node: Product, sums: Block) -> None:
        assert isinstance(node.right, Take) and isinstance(node.bias, Take | None)
        code, left, weights = self.code, self.block(node.left), self.block(node.right.source)
        places, (terms, units), bias = node.right.places, node.right.shape, node.bias
        down, across = (Run(0, len(line)).step(line) for line in (places[:, 0], places[0]))

        def side_by_side(first: Index | int, count: int) -> None:
            at = [first + k for k in range(count)]

            def add(totals: list[Value], start: Index | int, number: int) -> None:
                for i in (start + step for step in range(number)):
                    factor = code.let("factor", left[i])
                    for k, unit in enumerate(at):
                        weight = weights[i * down + unit * across + int(places[0, 0])]
                        totals[k] = code.let(f"total{k}", totals[k] + weight * factor)
                for unit, total in zip(at, totals, strict=True):
                    code.set(sums[unit], total)

            group = WEIGHTS // count
            turns, rest = divmod(terms - 1, group)
            add([weights[u * across + bias.places[0, 0]] if bias else 0.0 for u in at], 0, rest + 1)
            for i in code.loop("i", turns):
                add([sums[unit] for unit in at], i * group + (rest + 1), group)

        for k in code.loop("k", units // UNITS):
            side_by_side(k * UNITS, UNITS)
        if rest := units % UNITS:
            side_by_side(units - rest, rest)


class AcrossRows:
    """Gives each cell of every array, but for constants, a number for each of ``lanes`` rows."""

    def __init__(self, lanes: int) -> None:
        self._lanes = lanes

    def routine(self, routine: Routine) -> Routine:
        return Routine(
            routine.name,
            tuple(map(self._block, routine.reads)),
            tuple(map(self._block, routine.writes)),
            self._statements(routine.body),
            list(map(self._block, routine.scratch)),
            routine.temporaries,
            routine.counters | {"lane"},
        )

    def _block(self, block: Block) -> Block:
        assert block.values is None
        return Block(block.name, (prod(block.shape) * self._lanes,))

    def _statements(self, body: list[Statement]) -> list[Statement]:
        found: list[Statement] = []
        for are_sets, run in groupby(body, lambda statement: isinstance(statement, Set)):
            steps = list(run)
            if not are_sets:
                found += map(self._loop_or_call, steps)
                continue
            sets = _moved(steps, self._block, lambda at: at * self._lanes + LANE)
            found.append(Loop("lane", self._lanes, Turns.in_lanes, sets))
        return found

    def _loop_or_call(self, step: Statement) -> Statement:
        if isinstance(step, Call):
            return Call(self.routine(step.routine), tuple(map(self._block, step.arguments)))
        assert isinstance(step, Loop)
        along = ((step.counter, 1),)
        if step.kind == Turns.in_lanes and all(
            element.block.values is None and element.flat.steps == along
            for element in _elements(step.body)
        ):  # the cells and their lanes are one stretch of memory, so one long loop covers them
            sets = _moved(
                step.body, self._block, lambda at: Index(at.constant * self._lanes, along)
            )
            return Loop(step.counter, step.turns * self._lanes, step.kind, sets)
        return Loop(step.counter, step.turns, Turns.in_order, self._statements(step.body))


def _moved(
    sets: list[Any], block: Callable[[Block], Block], index: Callable[[Index], Index]
) -> list[Statement]:
    """With other elements in the place of those that are not constant."""

    def moved(value: Any) -> Any:
        if isinstance(value, Apply):
            return apply(value.function, *map(moved, value.arguments))
        if isinstance(value, Element) and value.block.values is None:
            return block(value.block)[index(value.flat)]
        return value

    return [Set(*map(moved, each)) for each in sets]


def _elements(code: object) -> Iterator[Element]:
    if isinstance(code, Element):
        yield code
    elif isinstance(code, Apply | tuple | list):
        for part in code.arguments if isinstance(code, Apply) else code:
            yield from _elements(part)


def stack_values(routine: Routine) -> int:
    """The numbers that it and the routines that it calls keep on the stack at once."""
    inner = [stack_values(step.routine) for step in routine.body if isinstance(step, Call)]
    return sum(prod(block.shape) for block in routine.scratch) + max(inner, default=0)
