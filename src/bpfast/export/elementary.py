"""The elementary functions, and the limits of a precision.

Interpreted exports call their language's functions. Compiled ones spell them out, in steps that
compilers vectorise and that ``-ffast-math`` cannot break.
"""

from __future__ import annotations

from math import comb, factorial, log, pi, sqrt
from typing import Any, NamedTuple

import numpy as np

from bpfast.export.graph import Node, Value, apply, hypot, stored
from bpfast.utils.arrays import Array

MAX_SERIES, SERIES_TERMS = 0.1, 8  # of an argument, and enough for float64 up to there


class Precision(NamedTuple):
    name: str
    huge: float  # where compiled results saturate, so that they can still be added up
    headroom: float  # a factor by which retrained parameters may enlarge the sums
    min_exponent: float  # the product of two such powers does not underflow
    max_tanh: float  # the tanh of this rounds to one
    max_angle: float  # its count of turns, times the first piece of 2 pi, is still exact
    # The next order or term of each approximation is below an ulp.
    tanh_order: int
    exp_order: int
    log_terms: int
    sine_terms: int

    @property
    def info(self) -> Any:
        return np.finfo(self.name)

    @property
    def largest(self) -> float:
        return float(self.info.max)

    @property
    def smallest(self) -> float:
        return float(self.info.tiny)

    def rounded(self, values: Any) -> Array:
        """Finite numbers stay finite. Subnormal ones, which some compilers refuse, become zero."""
        if self is FLOAT64:
            return np.asarray(values, float)
        values = np.where(np.isinf(values), values, np.clip(values, -self.largest, self.largest))
        return np.where(abs(values) < self.smallest, 0, values).astype(self.name)


FLOAT64 = Precision("float64", 1e300, 1e20, -300.0, 19.0, 4e8, 9, 6, 10, 11)
FLOAT32 = Precision("float32", 1e35, 1e3, -40.0, 9.5, 2.5e4, 5, 3, 5, 7)


class Maths:
    """By the language's own functions, whose results may overflow."""

    compiled = False

    def __init__(self, precision: Precision = FLOAT64) -> None:
        self.precision, self.huge = precision, precision.huge

    def saturated(self, value: Node, size: Value) -> Node:
        """Compiled code cuts a value to this size, where the next step could overflow."""
        return value

    def exp(self, z: Node) -> Node:
        return apply("exp", z)

    def log(self, value: Node) -> Node:
        return apply("log", value)

    def sin(self, z: Node) -> Node:
        return apply("sin", z)

    def cos(self, z: Node) -> Node:
        return apply("cos", z)

    def tanh(self, z: Node) -> Node:
        return apply("tanh", z)

    def sinh(self, z: Node) -> Node:
        return apply("sinh", z)

    def asinh(self, value: Node) -> Node:
        return apply("asinh", value)

    def exp_of_negative(self, z: Node) -> Node:
        return self.exp(apply("at_least", z, self.precision.min_exponent))

    def logistic(self, z: Node) -> Node:
        # A spreadsheet takes an overflow for an error.
        return 1.0 / (1.0 + self.exp(apply("at_most", 0.0 - z, log(self.huge))))


class SeriesMaths(Maths):
    """Makes sinh and asinh from exp and log, and near zero, where those lose digits, by series."""

    def sinh(self, z: Node) -> Node:
        series = [1 / factorial(2 * k + 1) for k in range(SERIES_TERMS)]
        power = self.exp(apply("abs", z))
        return _odd(z, series, (power - 1.0 / power) * 0.5)

    def asinh(self, value: Node) -> Node:
        series = [comb(2 * k, k) / (-4) ** k / (2 * k + 1) for k in range(SERIES_TERMS)]
        value = _clamped(value, self.precision.largest / 4)
        return _odd(value, series, self.log(apply("abs", value) + hypot(value, 1.0)))


class CompiledMaths(SeriesMaths):
    """To a few ulp, and without a floating-point exception on any finite number."""

    compiled = True

    def saturated(self, value: Node, size: Value) -> Node:
        return apply("clamp", value, size)

    def exp(self, z: Node) -> Node:
        z = _clamped(z, log(self.huge))
        twos = apply("round", z * (1 / log(2)))
        even, odd = _pade(self._reduced(z, twos, LN2), 1.0, self.precision.exp_order)
        return (even + odd) / (even - odd) * apply("power_of_two", twos)

    def log(self, value: Node) -> Node:
        # At the very ends of the range, the power of two would not be a normal number.
        value = apply("at_least", value, 2 * self.precision.smallest)
        value = stored("clamped", apply("at_most", value, self.precision.largest / 4))
        twos = apply("exponent", value * sqrt(2))
        near_one = value * apply("power_of_two", 0.0 - twos)
        s = (near_one - 1.0) / (near_one + 1.0)
        series = [2 / (2 * k + 1) for k in range(self.precision.log_terms)]  # of 2 atanh(s)
        return twos * log(2) + s * _polynomial(series, s * s)

    def sin(self, z: Node) -> Node:
        angle = self._within_half_a_turn(z)
        return self._sine(apply("at_least", apply("at_most", angle, pi - angle), -pi - angle))

    def cos(self, z: Node) -> Node:
        return self._sine(pi / 2 - apply("abs", self._within_half_a_turn(z)))

    def tanh(self, z: Node) -> Node:
        """From that of a quarter of the angle, which takes only one division in all."""
        even, odd = _pade(_clamped(z, self.precision.max_tanh), 0.5, self.precision.tanh_order)
        top, bottom = (even + even) * odd, even * even + odd * odd
        return (top + top) * bottom / (top * top + bottom * bottom)

    def logistic(self, z: Node) -> Node:
        even, odd = _pade(_clamped(z, 2 * self.precision.max_tanh), 0.25, self.precision.tanh_order)
        rising, falling = even + odd, even - odd
        for _ in range(2):
            rising, falling = rising * rising, falling * falling
        return rising / (rising + falling)

    def _within_half_a_turn(self, z: Node) -> Node:
        z = _clamped(z, self.precision.max_angle)
        return self._reduced(z, apply("round", z * (0.5 / pi)), TWO_PI)

    def _sine(self, angle: Node) -> Node:
        """Of at most a right angle."""
        series = [(-1) ** k / factorial(2 * k + 1) for k in range(self.precision.sine_terms)]
        square = angle * angle
        return angle * square * _polynomial(series[1:], square) + angle

    def _reduced(self, z: Node, count: Node, period: tuple[float, float]) -> Node:
        """``z - count * period``. The period's first piece is so short that its multiples are
        exact (Cody and Waite, 1980)."""
        unit = 2.0 ** (3 - (self.precision.info.nmant + 1) // 2)
        first = round(period[0] / unit) * unit
        return z - count * first - count * (period[0] - first + period[1])


# Each as the nearest float64, and what that lacks.
LN2, TWO_PI = (log(2), 2.3190468138462996e-17), (2 * pi, 2.4492935982947064e-16)


def _clamped(z: Node, size: float) -> Node:
    """In one loop with what follows, the clamp would become a branch."""
    return stored("clamped", apply("clamp", z, size))


def _odd(x: Node, series: list[float], size: Node) -> Node:
    """An odd function, from its series near zero and from its size elsewhere."""
    small, size = _clamped(x, MAX_SERIES), stored("size", size)
    near = stored("series", small * _polynomial(series, small * small))
    far = apply("if_less", x, 0.0, 0.0 - size, size)
    return apply("if_less", apply("abs", x), MAX_SERIES, near, far)


def _polynomial(factors: list[float], x: Node) -> Value:
    return factors[0] if len(factors) == 1 else _polynomial(factors[1:], x) * x + factors[0]


def _pade(z: Node, shrink: float, order: int) -> tuple[Node, Node]:
    """The even and the odd part of the numerator of the Padé approximant of ``exp(shrink * z)``.
    The second over the first is ``tanh(shrink * z / 2)``."""
    terms = [
        comb(order, k) * factorial(2 * order - k) / factorial(2 * order) * shrink**k
        for k in range(order + 1)
    ]
    square = z * z
    return square * _polynomial(terms[2::2], square) + 1.0, z * _polynomial(terms[1::2], square)
