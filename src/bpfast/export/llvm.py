"""Routines as LLVM functions, with their vectors spelled out, since Numba would not find them."""

from __future__ import annotations

from math import prod
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from bpfast.export.graph import Apply, Value, apply
from bpfast.export.loops import (
    Beyond,
    Block,
    Call,
    Element,
    If,
    Index,
    Loop,
    Positive,
    Routine,
    Set,
    Statement,
    Temporary,
    Turns,
)

DOUBLE, INDEX = ir.DoubleType(), cgutils.intp_t
INSTRUCTIONS = {"+": "fadd", "-": "fsub", "*": "fmul", "/": "fdiv"}
INTRINSICS = {"abs": "fabs", "sqrt": "sqrt", "round": "rint"}
BITS, FRACTION_BITS, BIAS = ir.IntType(64), 52, 1023
WHOLE = 2.0**FRACTION_BITS  # a whole number that is added to this shows in the low bits
LANES = 8  # LLVM splits a vector that is wider than the registers
MAX_UNROLLED = 3 * LANES


def define(module: Any, routine: Routine) -> Any:
    """The routine's function in this module. It takes a pointer for each block."""
    name, blocks = f"bpfast.{routine.name}", routine.reads + routine.writes
    if name not in module.globals:
        kind = ir.FunctionType(ir.VoidType(), [DOUBLE.as_pointer()] * len(blocks))
        function = ir.Function(module, kind, name)
        function.linkage = "internal"
        _Writer(function, routine).write(routine.body)
    return module.globals[name]


def stack_array(builder: Any, size: int) -> Any:
    array = cgutils.alloca_once(builder, ir.ArrayType(DOUBLE, size))
    array.align = 8 * LANES
    return builder.bitcast(array, DOUBLE.as_pointer())


class _Writer:
    def __init__(self, function: Any, routine: Routine) -> None:
        self.builder = builder = ir.IRBuilder(function.append_basic_block())
        self.pointers = {
            block.name: pointer
            for block, pointer in zip(routine.reads + routine.writes, function.args, strict=True)
        }
        self.pointers |= {b.name: stack_array(builder, prod(b.shape)) for b in routine.scratch}
        self.named: dict[str, Any] = {}  # counters and temporaries
        self.lane_counter, self.width = "", 1

    def write(self, body: list[Statement]) -> None:
        self._statements(body)
        self.builder.ret_void()

    def _statements(self, body: list[Statement]) -> None:
        for step in body:
            if isinstance(step, Set):
                if isinstance(step.target, Temporary):
                    self.named[step.target.name] = self._value(step.value)
                else:
                    self.builder.store(self._value(step.value), self._address(step.target), 8)
            elif isinstance(step, Call):
                callee = define(self.builder.module, step.routine)
                self.builder.call(callee, [self._pointer(block) for block in step.arguments])
            elif isinstance(step, If):
                with self.builder.if_else(self._test(step.test)) as branches:
                    for branch, part in zip(branches, (step.body, step.otherwise), strict=True):
                        with branch:
                            self._statements(part)
            else:
                self._loop(step)

    def _loop(self, loop: Loop) -> None:
        in_lanes = loop.kind == Turns.in_lanes

        def turn(first: Any, width: int) -> None:
            self.named[loop.counter] = first
            self.lane_counter, self.width = loop.counter if in_lanes else "", width
            self._statements(loop.body)
            self.lane_counter, self.width = "", 1

        done, width = 0, LANES if in_lanes else 1
        if not in_lanes or loop.turns > MAX_UNROLLED:
            done = loop.turns // width * width
            with cgutils.for_range(self.builder, INDEX(done // width)) as running:
                turn(self.builder.mul(running.index, INDEX(width)), width)
        while done < loop.turns:
            while done + width > loop.turns:
                width //= 2
            turn(INDEX(done), width)
            done += width

    def _test(self, test: Beyond | Positive) -> Any:
        builder = self.builder
        if isinstance(test, Positive):
            return builder.fcmp_ordered(">", self._value(test.value), DOUBLE(0))
        count, found, j = test.x.shape[0], cgutils.false_bit, Index(0, (("j", 1),))
        self.lane_counter, self.width = "j", min(LANES, count)
        for first in range(0, count, LANES):
            self.named["j"] = INDEX(min(first, count - self.width))  # the last two may overlap
            limits = self._value(test.limits[j])
            beyond = builder.fcmp_unordered(">", self._value(apply("abs", test.x[j])), limits)
            lanes = builder.bitcast(beyond, ir.IntType(self.width))
            found = builder.or_(found, cgutils.is_true(builder, lanes))
        self.lane_counter, self.width = "", 1
        return found

    def _pointer(self, block: Block) -> Any:
        if block.values is None:
            return self.pointers[block.name]
        module, name = self.builder.module, f"bpfast.{block.name}"
        if name not in module.globals:
            content = cgutils.make_bytearray(block.values.tobytes())
            cgutils.global_constant(module, name, content).align = 8 * LANES
        return self.builder.bitcast(module.globals[name], DOUBLE.as_pointer())

    def _kind(self) -> Any:
        return DOUBLE if self.width == 1 else ir.VectorType(DOUBLE, self.width)

    def _address(self, element: Element) -> Any:
        """Of a vector if the element moves with the lanes, else of one number."""
        builder, index = self.builder, INDEX(element.flat.constant)
        steps = dict(element.flat.steps)
        for counter, step in steps.items():
            index = builder.add(index, builder.mul(self.named[counter], INDEX(step)))
        address = builder.gep(self._pointer(element.block), [index], inbounds=True)
        if self.lane_counter not in steps:
            return address
        assert steps[self.lane_counter] == 1
        return builder.bitcast(address, self._kind().as_pointer())

    def _value(self, value: Value) -> Any:
        if isinstance(value, Temporary):
            return self.named[value.name]
        if isinstance(value, Apply):
            return self._apply(value.function, [self._value(a) for a in value.arguments])
        builder, kind = self.builder, self._kind()
        found = (
            builder.load(self._address(value), align=8)
            if isinstance(value, Element)
            else DOUBLE(value)
        )
        if found.type == kind:
            return found
        lane = ir.IntType(32)
        single = builder.insert_element(kind(ir.Undefined), found, lane(0))
        return builder.shuffle_vector(single, single, ir.VectorType(lane, self.width)(None))

    def _apply(self, function: str, arguments: list[Any]) -> Any:
        builder, kind = self.builder, self._kind()
        if function in INSTRUCTIONS:
            return getattr(builder, INSTRUCTIONS[function])(*arguments, flags=["contract"])
        if function == "is_nan":
            return builder.uitofp(builder.fcmp_unordered("uno", *arguments * 2), kind)
        if function in ("at_least", "at_most"):
            a, bound = arguments
            beyond = builder.fcmp_ordered(">" if function == "at_least" else "<", bound, a)
            return builder.select(beyond, bound, a)
        if function == "clamp":
            a, size = arguments
            return self._apply("at_most", [self._apply("at_least", [a, builder.fneg(size)]), size])
        if function == "if_less":
            a, b, then, otherwise = arguments
            return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)
        if function in ("power_of_two", "exponent"):
            bits = ir.VectorType(BITS, self.width) if self.width > 1 else BITS
            if function == "exponent":
                biased = builder.lshr(builder.bitcast(arguments[0], bits), bits(FRACTION_BITS))
                biased = builder.bitcast(
                    builder.or_(biased, builder.bitcast(kind(WHOLE), bits)), kind
                )
                return builder.fsub(biased, kind(WHOLE + BIAS))
            biased = builder.bitcast(builder.fadd(arguments[0], kind(WHOLE + BIAS)), bits)
            return builder.bitcast(builder.shl(biased, bits(FRACTION_BITS)), kind)
        if function in INTRINSICS:
            function = f"llvm.{INTRINSICS[function]}.{f'v{self.width}' * (self.width > 1)}f64"
        signature = ir.FunctionType(kind, [kind] * len(arguments))
        return builder.call(
            cgutils.get_or_insert_function(builder.module, signature, function), arguments
        )
