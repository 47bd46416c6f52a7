"""The exports' tables of activations and of transforms, in the primitives of ``graph``.

A formula must raise no floating-point exception on a number up to ``Maths.huge``.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from bpfast.export.elementary import Maths
from bpfast.export.graph import Node, Reduce, Value, apply, hypot, stored

Formula = Callable[[Maths, Node], Node]


def _softplus(maths: Maths, z: Node) -> Node:
    return apply("at_least", z, 0.0) + maths.log(1.0 + maths.exp_of_negative(0.0 - apply("abs", z)))


def _softmax(maths: Maths, z: Node) -> Node:
    powers = stored("powers", maths.exp_of_negative(z - Reduce("at_least", z)))
    return powers / Reduce("+", powers)


class ActivationFormulas(NamedTuple):
    value: Formula  # from a unit's sum z
    slope: Callable[[Maths, Node], Value]  # from its value a
    slope_from_sum: bool = False  # slope is given z, not a
    normalised: bool = False  # values add up to one, so da = slope * (dz - sum(a * dz))


ACTIVATIONS = {
    "linear": ActivationFormulas(lambda _, z: z, lambda _, a: 1.0),
    "tanh": ActivationFormulas(lambda m, z: m.tanh(z), lambda _, a: (1.0 + a) * (1.0 - a)),
    "logistic": ActivationFormulas(lambda m, z: m.logistic(z), lambda _, a: a * (1.0 - a)),
    "relu": ActivationFormulas(
        lambda _, z: apply("at_least", z, 0.0), lambda _, a: apply("if_less", 0.0, a, 1.0, 0.0)
    ),
    "softmax": ActivationFormulas(_softmax, lambda _, a: a, normalised=True),
    "softplus": ActivationFormulas(_softplus, lambda m, a: 1.0 - m.exp_of_negative(0.0 - a)),
    "sin": ActivationFormulas(lambda m, z: m.sin(z), lambda m, z: m.cos(z), slope_from_sum=True),
}


class TransformFormulas(NamedTuple):
    forward: Formula  # of a value over its unit
    inverse: Formula
    # The derivative of a value by its transform, from the value and its unit.
    stretch: Callable[[Node, Value], Value]
    needs_positive: bool = False


TRANSFORMS = {
    None: TransformFormulas(lambda _, v: v, lambda _, v: v, lambda v, _: 1.0),
    "log": TransformFormulas(lambda m, v: m.log(v), lambda m, v: m.exp(v), lambda v, _: v, True),
    "asinh": TransformFormulas(lambda m, v: m.asinh(v), lambda m, v: m.sinh(v), hypot),
}
