"""Objectives and requirements: linear sums of a model's inputs and outputs.

Their text is cut into names, numbers and signs, and only parsed. None of it is ever run.
"""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np

from bpfast.model.model import Model
from bpfast.studies.factors import is_number, is_pair, unknown_name
from bpfast.studies.responses import output_names
from bpfast.utils.arrays import Array
from bpfast.utils.errors import InputError, Message, Option
from bpfast.utils.limits import require_at_most

NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
QUOTED = re.compile(r"""(["'`])(.*?)\1""")
SIGN = re.compile(r"[<>=]=?|[-+*/()≤≥]")
SPELLINGS = {"≤": "<=", "≥": ">=", "=": "=="}
MAX_REQUIREMENTS, MAX_CHARACTERS = 500, 20_000  # room for a price and a rule for every input
MAX_DEPTH = 50  # of brackets and products: far more than is written, and within the stack


class Sum(NamedTuple):
    text: str
    inputs: Array  # the weight of each
    outputs: Array
    constant: float

    def __call__(self, x: Array, y: Array) -> Array:
        used = np.flatnonzero(self.inputs)  # another input may be a gap
        return x[:, used] @ self.inputs[used] + y @ self.outputs + self.constant

    def ends(self, x: Array, low: Array, high: Array) -> tuple[Array, Array]:
        """Its least and greatest values, with each output anywhere in its interval."""
        rising = self.outputs > 0
        return self(x, np.where(rising, low, high)), self(x, np.where(rising, high, low))


class Requirement(NamedTuple):
    text: str
    sum: Sum
    low: float
    high: float
    strict: bool = False  # the limit itself does not meet it

    @property
    def is_target(self) -> bool:
        return self.low == self.high


class Objective(NamedTuple):
    sum: Sum
    sign: int  # that makes it a cost

    def cost(self, x: Array, y: Array) -> Array:
        return self.sign * self.sum(x, y)


def objective_of(model: Model, minimize: Any, maximize: Any) -> Objective | None:
    if minimize is not None and maximize is not None:
        raise InputError(
            "give ",
            Option("minimize"),
            " or ",
            Option("maximize"),
            ", not both: subtract one from the other, or make one a requirement",
        )
    if minimize is not None:
        return Objective(_Parser(model, "minimize").sum(minimize), 1)
    return None if maximize is None else Objective(_Parser(model, "maximize").sum(maximize), -1)


def requirements_of(model: Model, given: Any) -> list[Requirement]:
    """From ``{sum: (low, high)}``, or from texts such as ``"strength >= 45"``."""
    parser = _Parser(model, "require")
    rules = [given] if isinstance(given, str) else [] if given is None else given
    if hasattr(rules, "items"):
        found = (parser.between(key, ends) for key, ends in rules.items())
    elif isinstance(rules, list | tuple) and all(isinstance(text, str) for text in rules):
        found = (requirement for text in rules for requirement in parser.comparisons(text))
    else:
        raise InputError(
            parser.option, f" must be a dict of (low, high) by name, or text, not {given!r}"
        )
    if len(requirements := list(islice(found, MAX_REQUIREMENTS + 1))) > MAX_REQUIREMENTS:
        raise InputError(parser.option, f" has more rules than the limit of {MAX_REQUIREMENTS}")
    return requirements


class _Parser:
    """It works on vectors: the weights of the inputs, those of the outputs, and a constant."""

    def __init__(self, model: Model, keyword: str) -> None:
        self.option, self.count = Option(keyword), len(model.inputs)
        self.categories = dict(model.categories)
        outputs = list(enumerate(map(str, output_names(model)), self.count))
        self.size = self.count + len(outputs) + 1
        if model.classes is not None:  # as bpfast predict names them
            outputs += [(place, f"probability_{name}") for place, name in outputs]
        self.places: dict[str, int | None] = {}
        for place, name in [*enumerate(model.inputs.labels("x")), *outputs]:
            self.places[name] = None if name in self.places else place
        self.names = sorted(filter(None, [*self.places, *self.categories]), key=len, reverse=True)

    def sum(self, given: Any) -> Sum:
        """From a name, an expression, or prices by name."""
        if not hasattr(given, "items"):
            return self._as_sum(str(given), self._term(given))
        total, parts = np.zeros(self.size), []
        for name, price in given.items():
            if not is_number(price) or not math.isfinite(price):
                raise InputError(self.option, f" of {name!r} must be a number, not {price!r}")
            total += float(price) * self._term(name)
            named = name if str(name) in self.places else f"({name})"
            parts.append(f"{'-' if price < 0 else '+'} {abs(float(price)):g}*{named}")
        return self._as_sum(" ".join(parts).removeprefix("+ "), total)

    def between(self, key: Any, given: Any) -> Requirement:
        subject, own = Message(self.option, f" of {key!r}"), self.sum(key)
        ends = list(given) if is_pair(given) else [given, given]
        low, high = (s * math.inf if e is None else e for s, e in zip((-1, 1), ends, strict=True))
        usable = is_number(low) and is_number(high) and low <= high
        if not usable or not (math.isfinite(low) or math.isfinite(high)):
            raise InputError(
                subject,
                " must be (low, high) with low <= high, in which one may be None, or a number to "
                f"hit, not {given!r}",
            )
        text = f"{low:g} <= {key} <= {high:g}"
        if low == high:
            text = f"{key} = {low:g}"
        elif math.isinf(high - low):
            text = f"{key} >= {low:g}" if math.isinf(high) else f"{key} <= {high:g}"
        return Requirement(text, own, float(low), float(high))

    def comparisons(self, text: str) -> Iterator[Requirement]:
        tree = self._tree(text)
        if isinstance(tree, ast.Name) and "=" in text:
            raise InputError(
                self.option,
                f" takes rules, and {text!r} is a name: set a level with ",
                Option("fix"),
            )
        if not isinstance(tree, ast.Compare):
            raise InputError(self.option, f" needs >=, <= or = in {text!r}")
        sides = [self._vector(side, text) for side in (tree.left, *tree.comparators)]
        for sign, (left, right) in zip(tree.ops, pairwise(sides), strict=True):
            low = -math.inf if isinstance(sign, ast.Lt | ast.LtE) else 0
            high = math.inf if isinstance(sign, ast.Gt | ast.GtE) else 0
            strict = isinstance(sign, ast.Lt | ast.Gt)
            yield Requirement(text.strip(), self._as_sum(text, left - right), low, high, strict)

    def _as_sum(self, text: str, vector: Array) -> Sum:
        if not np.isfinite(vector).all():
            raise InputError(self.option, f" divides by zero or overflows in {text!r}")
        if not vector[:-1].any():
            raise InputError(self.option, f" depends on no input or output: {text!r}")
        return Sum(text, vector[: self.count], vector[self.count : -1], float(vector[-1]))

    def _term(self, given: Any) -> Array:
        if str(given) in self.places or not isinstance(given, str):
            return self._unit(self._place(str(given)))
        return self._vector(self._tree(given), given)

    def _unit(self, place: int) -> Array:
        return np.eye(1, self.size, place)[0]

    def _place(self, name: str) -> int:
        if name in self.categories:
            level = f"{name}={self.categories[name][0]}"
            if level not in self.places:
                cause = f" names {name!r}, whose levels are too many to price: list them in "
                raise InputError(self.option, cause, Option("bounds"))
            raise InputError(
                self.option, f" names the category {name!r}: name a level, as in {level!r}"
            )
        if name not in self.places:
            raise unknown_name(name, self.places, self.option)
        if (place := self.places[name]) is None:
            raise InputError(self.option, f" names {name!r}, but several columns have that name")
        return place

    def _tree(self, text: str) -> ast.expr:
        require_at_most(Message(self.option, " has"), len(text), MAX_CHARACTERS, "characters")
        try:
            return ast.parse(" ".join(self._tokens(text)), mode="eval").body
        except (SyntaxError, RecursionError, MemoryError):
            raise self._unreadable(text) from None

    def _tokens(self, text: str) -> Iterator[str]:
        """A name becomes ``v`` and its place. The longest wins, so it may hold spaces and signs."""
        rest = text.strip()
        while rest:
            name = next((own for own in self.names if _begins_with(rest, own)), "")
            if (found := NUMBER.match(rest)) and found.end() >= len(name):
                token, length = repr(min(float(found[0]), 1e308)), found.end()
            elif name:
                token, length = f"v{self._place(name)}", len(name)
            elif found := QUOTED.match(rest):
                token, length = f"v{self._place(found[2])}", found.end()
            elif found := SIGN.match(rest):
                token, length = SPELLINGS.get(found[0], found[0]), found.end()
            elif rest[0].isalpha() or rest[0] == "_":
                raise unknown_name(SIGN.split(rest)[0].strip(), self.places, self.option)
            else:
                raise self._unreadable(text)
            yield token
            rest = rest[length:].lstrip()

    @np.errstate(all="ignore")
    def _vector(self, node: ast.expr, text: str, depth: int = 0) -> Array:
        if depth > MAX_DEPTH:
            raise self._unreadable(text)
        vector = partial(self._vector, text=text, depth=depth + 1)
        total = np.zeros(self.size)
        # A long sum is a deep tree, so it is walked down its left side without recursion.
        while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
            total += (1 if isinstance(node.op, ast.Add) else -1) * vector(node.right)
            node = node.left
        match node:
            case ast.Name(id=name):
                return total + self._unit(int(name[1:]))
            case ast.Constant(value=float(value)):
                return total + value * self._unit(self.size - 1)
            case ast.UnaryOp(op=sign, operand=operand):
                return total + (1 if isinstance(sign, ast.UAdd) else -1) * vector(operand)
            case ast.BinOp(op=ast.Mult() | ast.Div() as sign):
                left, right = vector(node.left), vector(node.right)
                if not right[:-1].any():
                    return total + left * (
                        right[-1] if isinstance(sign, ast.Mult) else 1 / right[-1]
                    )
                if isinstance(sign, ast.Mult) and not left[:-1].any():
                    return total + left[-1] * right
                raise InputError(
                    self.option,
                    f" is not linear in {text!r}: multiply and divide only by numbers, so write "
                    "a/b <= 2 as a <= 2*b",
                )
        raise self._unreadable(text)

    def _unreadable(self, text: str) -> InputError:
        return InputError(
            self.option, f" cannot be read in {text!r}: write a sum such as 2*a + 0.5*(b - c)"
        )


def _begins_with(text: str, name: str) -> bool:
    """With the whole of a word: "age" does not begin "agent"."""
    return text.startswith(name) and not re.fullmatch(r"\w\w", text[len(name) - 1 : len(name) + 1])
