"""The routines that compiled exports offer. Those named ``..._with`` are given the parameters."""

from __future__ import annotations

from functools import cached_property
from math import nan

import numpy as np

from bpfast.export.arithmetic import Arithmetic
from bpfast.export.batch import LANE_BYTES, AcrossRows, BatchLowering, stack_values
from bpfast.export.domain import Domain
from bpfast.export.elementary import FLOAT64, CompiledMaths, Precision
from bpfast.export.graph import (
    Argument,
    Constant,
    Node,
    Reduce,
    Subgraph,
    apply,
    copied,
    joined,
    stored,
)
from bpfast.export.intervals import interval, why_no_intervals
from bpfast.export.loops import Beyond, Block, Positive, Routine, constant
from bpfast.export.lowering import Lowering, Program
from bpfast.model.model import Model
from bpfast.model.parameters import ParameterLayout

# A thread's stack may have only 512 KB. Such wide layers fill the lanes with their units anyway.
MAX_BATCH_STACK_BYTES = 65_536


class Routines:
    """Builds each routine on demand."""

    def __init__(self, model: Model, precision: Precision = FLOAT64) -> None:
        self._maths = CompiledMaths(precision)
        self.domain, self._model, self._program = Domain(model), model, Program()
        n, m = len(model.inputs), len(model.outputs)
        self.layout = ParameterLayout(model.committee, model.target_encoding, model.outputs.floor)
        self.parameters = self._program.constant("parameters", self.layout.values)
        self._limits = Constant("x_limit", self.domain.limits(precision))
        self._x, self._gap = Argument("x", n), Argument("gap", n)
        self._given = Argument("parameters", self.parameters.shape[0])
        self._settings = Argument("settings", 2)  # an interval's level, and 1 to count the noise
        self.lanes = LANE_BYTES * 8 // precision.info.bits
        self._no_gaps = self._program.constant("no_gaps", np.zeros(n))
        self._y, self._dy_dx = Block("y", (m,)), Block("dy_dx", (m, n))

    def constants(self) -> list[Block]:
        """Those that the templates read."""
        arrays = *self.domain.training_range(self._maths.precision), self.domain.gaps
        blocks = [self.parameters, *map(constant, ("x_low", "x_high", "x_gaps"), arrays)]
        codes = self._model.inputs.codes
        blocks.append(self._no_gaps)
        return blocks + [constant("x_codes", np.array(codes))] * bool(codes)

    def public(self) -> list[Routine]:
        both = [make(given) for given in (False, True) for make in (self.predict, self.jacobian)]
        others = self.spread(), self.distance(), self.bounds(), self.predict_rows
        return [*both, *filter(None, others)]

    def predict(self, given: bool = False) -> Routine:
        return self._guarded("predict", given, {self._y: self._arithmetic(given).value})

    def jacobian(self, given: bool = False) -> Routine:
        arithmetic = self._arithmetic(given)
        results = {self._y: arithmetic.value, self._dy_dx: arithmetic.jacobian}
        return self._guarded("jacobian", given, results)

    def spread(self) -> Routine:
        results = {Block("spread", self._y.shape): self._arithmetic(False).spread}
        return self._guarded("spread", False, results)

    def distance(self) -> Routine:
        """The novelty."""
        results = {Block("distance", (1,)): self._arithmetic(False).novelty.value}
        return self._guarded("distance", False, results)

    def bounds(self) -> Routine | None:
        """Of an interval. They are NaN unless the level lies between 0 and 1."""
        if why_no_intervals(self._model):
            return None
        level, noisy = self._settings.columns([0]), self._settings.columns([1])
        valid = stored(
            "valid", apply("if_less", 0.0, level, apply("if_less", level, 1.0, 1.0, 0.0), 0.0)
        )
        level = stored("level", apply("if_less", 0.0, valid, level, 0.5))
        ends = interval(self._arithmetic(False), level, noisy)
        results = {
            Block(name, self._y.shape): apply("if_less", 0.0, valid, stored("end", end), nan)
            for name, end in ends._asdict().items()
        }
        return self._guarded("bounds", False, results, self._settings)

    @cached_property
    def predict_rows(self) -> Routine | None:
        """For ``lanes`` rows within their limits, as ``x[input][lane]``. The outputs are followed
        by a number that is above 0 if the row must be screened after all."""
        doubts: Node = Constant("zeros", 0.0)
        if self._model.inputs.codes:
            doubts = Reduce("+", self.domain.coded(self._x))
        if self.domain.positive.any():
            doubts = apply("if_less", 0.0, self.domain.least_positive(self._x), doubts, 1.0)
        results = joined("y", self._arithmetic(False).value, doubts)
        x, y = Block("x", self._x.shape[1:]), Block("y", results.shape[1:])
        code = Routine("predict_rows", (x,), (y,))
        known: dict[Node, Block] = {self._x: x, self._gap: self._no_gaps}
        BatchLowering(self._program, code, known).write({results: y})
        if stack_values(code.finish()) * LANE_BYTES > MAX_BATCH_STACK_BYTES:
            return None
        return AcrossRows(self.lanes).routine(code)

    def _arithmetic(self, given: bool) -> Arithmetic:
        parameters = self._given if given else None
        return Arithmetic(self._model, self._x, self._gap, self._maths, parameters)

    @cached_property
    def _screened(self) -> list[Node]:
        """As ``Domain.screened``, with inputs cut to their limits."""
        x, gap, faults = self.domain.screened(self._x)
        cut = copied("cut", apply("clamp", x, self._limits))
        screen = Subgraph("screen", [self._x])
        return [screen.result(node) for node in (cut, gap, faults) if node]

    def _guarded(self, stem: str, given: bool, results: dict[Block, Node], *more: Node) -> Routine:
        """An ordinary sample goes straight to the arithmetic; only the others are screened."""
        name, writes, program = stem + "_with" * given, tuple(results), self._program
        known: dict[Node, Block] = {
            node: Block(node.name, node.shape[1:])
            for node in (self._given, self._x, self._gap, *more)
        }
        parameters, x, gap, *others = known.values()
        reads = (parameters, x) if given else (x, *others)

        inner = Routine(f"{name}_core", (*reads, gap), writes)
        # y may share x's memory, so it is written when the derivatives no longer need x.
        Lowering(program, inner, known).write({copied(b.name, results[b]): b for b in writes[::-1]})
        inner.finish()

        def call_inner(code: Routine, own_x: Block, own_gap: Block) -> None:
            own = {x: own_x, gap: own_gap}
            code.call(inner, *(own.get(block, block) for block in inner.reads), *writes)

        rare = Routine(f"{name}_rare", reads, writes)
        cut, gaps, *faults = map(Lowering(program, rare, known).block, self._screened)
        refused = rare.branch(Positive(faults[0][0] if faults else 0.0))
        with rare.inside(refused.body):
            _fill_with_nan(rare)
        with rare.inside(refused.otherwise):
            call_inner(rare, cut, gaps)
        rare.finish()

        code = Routine(name, reads, writes)
        beyond = code.branch(Beyond(x, program.constant("x_limit", self._limits.values)))
        with code.inside(beyond.body):
            code.call(rare, *reads, *writes)
        usual = beyond.otherwise
        if self._model.inputs.codes:
            with code.inside(usual):
                found = Lowering(program, code, known).block(
                    Reduce("+", self.domain.coded(self._x))
                )
                _, coded, usual = code.branch(Positive(found[0]))
            with code.inside(coded):
                code.call(rare, *reads, *writes)
        if self.domain.positive.any():
            with code.inside(usual):
                least = Lowering(program, code, known).block(self.domain.least_positive(self._x))
                _, usual, otherwise = code.branch(Positive(least[0]))
            with code.inside(otherwise):
                _fill_with_nan(code)
        with code.inside(usual):
            call_inner(code, x, self._no_gaps)
        return code.finish()


def _fill_with_nan(code: Routine) -> None:
    for block in code.writes:
        for m in code.loop("m", block.shape[0]):
            for i in code.loop("i", block.shape[1] if block.shape[1:] else 1):
                code.set(block[(m, i)[: len(block.shape)]], nan)
