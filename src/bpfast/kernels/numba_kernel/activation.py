"""The table of activations, and the loops that apply it.

The formulas are plain Python on traced packs. Each loop is compiled once for every formula, behind
one switch, so that it holds no branch.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from numba.core import cgutils

from bpfast.kernels.activations import Activation
from bpfast.kernels.numba_kernel.elementary import (
    exp_parts,
    exponential,
    log1p_of_ratio,
    sine_and_cosine,
)
from bpfast.kernels.numba_kernel.linking import helper, routine
from bpfast.kernels.numba_kernel.records import Work
from bpfast.kernels.numba_kernel.vectors import (
    Pack,
    PackType,
    Reals,
    Traced,
    at_least,
    at_most,
    filled,
    if_positive,
    lanes,
    load,
    load_vector,
    logarithm,
    mul_add,
    mul_sub,
    primitive,
    store,
    store_vector,
)


class Formula(NamedTuple):
    """If the slope follows cheaply from the output ``a``, ``activate(x)`` gives the value and
    ``times_slope(delta, a)`` is set. Otherwise ``activate(x)`` gives the value and the slope, and
    the forward pass keeps both."""

    activate: Callable[[Pack], Any]
    times_slope: Callable[[Pack, Pack], Pack] | None = None
    # The same from (delta, a, delta * a), where that saves a multiplication.
    times_slope_given: Callable[[Pack, Pack, Pack], Pack] | None = None
    # The second derivative, from (a, slope).
    curvature: Callable[[Pack, Pack], Pack] = lambda a, slope: 0.0 * slope

    @property
    def keeps_slope(self) -> bool:
        return self.times_slope is None


def _tanh(x: Pack) -> Pack:
    power, even, odd = exp_parts(x + x)
    below, above = power - 1.0, power + 1.0
    return mul_add(below, even, above * odd) / mul_add(above, even, below * odd)


def _logistic(x: Pack) -> Pack:
    power, even, odd = exp_parts(x)
    top = power * (even + odd)
    return top / (top + (even - odd))


def _softplus(x: Pack) -> tuple[Pack, Pack]:
    """max(x, 0) + log(1 + exp(-|x|)), which cannot overflow."""
    power, even, odd = exp_parts(at_most(x, 0.0 - x))
    top, bottom = power * (even + odd), even - odd
    slope = if_positive(x, bottom, top) / (top + bottom)
    return at_least(x, 0.0) + log1p_of_ratio(top, bottom), slope


_LINEAR = Formula(lambda x: x, lambda delta, a: delta)
FORMULAS = {
    Activation.linear: _LINEAR,
    Activation.tanh: Formula(
        _tanh,
        lambda delta, a: delta * ((1.0 + a) * (1.0 - a)),
        lambda delta, a, delta_a: mul_sub(delta_a, a, delta),
        lambda a, slope: -2.0 * a * slope,
    ),
    Activation.logistic: Formula(
        _logistic,
        lambda delta, a: delta * (a * (1.0 - a)),
        lambda delta, a, delta_a: mul_sub(delta_a, a, delta_a),
        lambda a, slope: (1.0 - 2.0 * a) * slope,
    ),
    Activation.relu: Formula(
        lambda x: at_least(x, 0.0), lambda delta, a: if_positive(a, delta, 0.0)
    ),
    Activation.softmax: _LINEAR,  # it mixes a layer's units, so softmax() applies it afterwards
    Activation.softplus: Formula(_softplus, curvature=lambda a, slope: slope * (1.0 - slope)),
    Activation.sin: Formula(sine_and_cosine, curvature=lambda a, slope: 0.0 - a),
}
SOFTMAX = int(Activation.softmax)


class _Place(NamedTuple):
    """The pack of an array that a loop has reached."""

    builder: Any
    pack: PackType
    pointer: Any

    def load(self) -> Pack:
        return Traced(self.builder, self.pack, load_vector(self.builder, self.pack, self.pointer))

    def store(self, pack: Pack) -> None:
        store_vector(self.builder, self.pointer, pack.value)


def _loop(body: Callable[..., Pack | None], registers: int = 1) -> Any:
    """Makes ``loop(activation, size, *arguments)`` for compiled code. It runs
    ``body(formula, *arguments)`` on each pack of ``size`` numbers, with a place for each array, and
    returns the sum of what the body returns. The workspace refuses codes that have no formula.

    A body that only takes arrays and returns nothing may work on several ``registers`` at once, if
    ``size`` is a multiple of their lanes."""

    def emit(context: Any, builder: Any, sig: Any, values: Any) -> Any:
        (code, size, *arguments), pack, index = values, sig.return_type, cgutils.intp_t
        total = cgutils.alloca_once_value(builder, pack.llvm(None))
        pack = PackType(pack.real, registers)
        end = builder.append_basic_block()
        switch = builder.switch(code, end)
        for kind, formula in FORMULAS.items():
            builder.position_at_end(builder.append_basic_block())
            switch.add_case(index(int(kind)), builder.block)
            with cgutils.for_range_slice(builder, index(0), size, index(pack.lanes)) as (i, _):
                here = (
                    Traced(builder, pack, value)
                    if given == pack
                    else _Place(builder, pack, builder.gep(value, [i], inbounds=True))
                    for given, value in zip(sig.args[2:], arguments, strict=True)
                )
                term = body(formula, *here)
                if term is not None:
                    builder.store(builder.fadd(builder.load(total), term.value), total)
            builder.branch(end)
        builder.position_at_end(end)
        return builder.load(total)

    return primitive(lambda *args: PackType(args[-1].dtype))(emit)


def _times_slope(formula: Formula, delta: Pack, value: _Place, slope: _Place) -> Pack:
    return formula.times_slope(delta, value.load()) if formula.times_slope else delta * slope.load()


def _activate(formula: Formula, value: _Place, slope: _Place) -> None:
    result = formula.activate(value.load())
    if formula.keeps_slope:
        result, kept = result
        slope.store(kept)
    value.store(result)


# In a long chain of steps the processor cannot look far enough ahead to interleave packs by itself.
_activate_pairs, _activate_singly = _loop(_activate, registers=2), _loop(_activate)


@_loop
def _times_slopes(
    formula: Formula, out: _Place, delta: _Place, value: _Place, slope: _Place
) -> None:
    out.store(_times_slope(formula, delta.load(), value, slope))


@_loop
def complete_slopes(formula: Formula, value: _Place, slope: _Place) -> None:
    """Stores the slopes that ``activate`` does not keep."""
    if formula.times_slope:
        one = Traced(value.builder, value.pack, value.pack.llvm([1.0] * value.pack.lanes))
        slope.store(formula.times_slope(one, value.load()))


@_loop
def find_curvatures(formula: Formula, out: _Place, value: _Place, slope: _Place) -> None:
    out.store(formula.curvature(value.load(), slope.load()))


@_loop
def through_weight(
    formula: Formula, weight: Pack, above: _Place, value: _Place, slope: _Place
) -> Pack:
    """For a unit that feeds only one other, whose deltas are ``above``: replaces its values with
    its own deltas, and returns the sums for the gradient of the weight between the two."""
    delta, a = above.load(), value.load()
    delta_a = delta * a
    if formula.times_slope_given:
        value.store(weight * formula.times_slope_given(delta, a, delta_a))
    else:
        value.store(weight * _times_slope(formula, delta, value, slope))
    return delta_a


@routine
def activate(work: Work, kind: int, values: Reals, slopes: Reals, size: int) -> None:
    """In place. Only an activation that keeps its slopes touches ``slopes``."""
    paired = size - size % (2 * lanes(work))
    _activate_pairs(kind, paired, values, slopes)
    if paired < size:
        _activate_singly(kind, size - paired, values + paired, slopes + paired)


@routine
def times_slopes(
    work: Work, kind: int, out: Reals, deltas: Reals, values: Reals, slopes: Reals, size: int
) -> None:
    """``values`` and ``slopes`` are as ``activate`` left them. ``out`` may be any of the others."""
    _times_slopes(kind, size, out, deltas, values, slopes)


@primitive(lambda x: x)
def _exponential(context: Any, builder: Any, sig: Any, values: Any) -> Any:
    return exponential(Traced(builder, sig.return_type, values[0])).value


@helper
def softmax(work: Work, logits: Reals, span: int) -> Pack:
    """Turns one pack of rows' logits, ``span`` apart, into probabilities, and returns
    log(sum(exp(logit)))."""
    top, partition = load(logits), filled(work, 0.0)
    for o in range(work.outputs):
        top = at_least(top, load(logits + o * span))
    for o in range(work.outputs):
        share = _exponential(load(logits + o * span) - top)
        partition = partition + share
        store(logits + o * span, share)
    inverse = 1.0 / partition
    for o in range(work.outputs):
        store(logits + o * span, load(logits + o * span) * inverse)
    return top + logarithm(partition)
