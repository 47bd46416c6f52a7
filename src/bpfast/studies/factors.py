"""The values that each input may take in a study: a range, whole numbers, levels, or one value."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from itertools import islice
from numbers import Integral, Real
from typing import Any

import numpy as np

from bpfast.data.arrays import is_gap
from bpfast.data.categories import MAX_LEVELS
from bpfast.data.columns import Variable
from bpfast.model.member import distinct_encodings
from bpfast.model.model import Model
from bpfast.utils.arrays import Array
from bpfast.utils.display import cell_text
from bpfast.utils.errors import InputError, Message, Option
from bpfast.utils.text import list_names

STEPS = 10_000  # a run's values are rounded, but a range keeps at least so many different ones
ALL_DIGITS = 12  # further ones are errors of rounding
MAX_WHOLE = 2**53  # beyond it, floats skip whole numbers


@dataclass(frozen=True, eq=False)
class Factor:
    """One input. Its methods work on its own ``columns`` of the rows."""

    name: Any
    columns: list[int]
    low: float = 0.0
    high: float = 1.0
    whole: bool = False
    levels: tuple[Any, ...] = ()  # if it takes only these
    table: Any = None  # [level, column]: how each is written in a row
    bounded: bool = False  # at both ends by the user, rather than by the training rows

    @classmethod
    def of_levels(cls, name: Any, columns: list[int], levels: Iterable[Any], table: Any) -> Factor:
        table = np.array(table, float).reshape(-1, len(columns))
        return cls(name, columns, table.min(), table.max(), False, tuple(levels), table)

    @classmethod
    def of_numbers(cls, name: Any, columns: list[int], given: Any, subject: Any) -> Factor:
        """From ``(low, high)``, a ``range``, some numbers, or one."""
        if isinstance(given, range) and given.step == 1 and given:
            if max(-given[0], given[-1]) > MAX_WHOLE:
                raise InputError(subject, f" has whole numbers beyond the limit of {MAX_WHOLE:,}")
            return cls(name, columns, given[0], given[-1], whole=True)
        values = listed(given, subject)
        if not all(is_number(value) and math.isfinite(value) for value in values):
            raise InputError(subject, f" must be in finite numbers, not {given!r}")
        if not is_pair(given):
            levels = sorted(set(values))
            return cls.of_levels(name, columns, levels, levels)
        if not 0 <= float(values[1]) - float(values[0]) < math.inf:
            raise InputError(subject, f" must be (low, high) with low <= high, not {given!r}")
        return cls(name, columns, float(values[0]), float(values[1]))

    @property
    def count(self) -> float:
        """How many values it can take."""
        if self.levels:
            return len(self.levels)
        return self.high - self.low + 1 if self.whole or self.low == self.high else math.inf

    @property
    def ordered(self) -> bool:
        return not self.levels or is_number(self.levels[0])

    def at(self, shares: Array) -> Array:
        """Shares that are uniform in [0, 1) give uniform values."""
        if self.count == math.inf:
            return (self.low + shares * (self.high - self.low))[:, None]
        places = np.minimum(np.floor(shares * self.count), self.count - 1)
        return self.table[places.astype(int)] if self.levels else (self.low + places)[:, None]

    def nearest(self, own: Array) -> Array:
        if self.levels:
            return self.table[self._places(own)]
        own = np.where(np.isnan(own), self.low / 2 + self.high / 2, own).clip(self.low, self.high)
        return own.round() if self.whole else own

    def rounded(self, own: Array, runs: int = 1) -> Array:
        """Without the digits that nobody could set."""
        if self.count < math.inf:
            return own
        digits = self._decimals(runs)
        return self.nearest(np.array([[round(value, digits)] for value in own[:, 0].tolist()]))

    def text(self, value: Any) -> str:
        """With the digits that its range calls for, which are many if that is narrow."""
        rounded = value if self.count < math.inf else round(value, self._decimals())
        return cell_text(rounded, ALL_DIGITS)

    def _decimals(self, runs: int = 1) -> int:
        # A range over decades needs its small values told apart too.
        size = min(self.high - self.low, 10 * self.low if self.low > 0 else math.inf)
        return -math.floor(math.log10(size) - math.log10(max(STEPS, 10 * runs)))

    def values(self, own: Array) -> list[Any]:
        """As the user writes them."""
        if self.levels:
            return [self.levels[place] for place in self._places(own)]
        return list(map(int if self.whole else float, own[:, 0]))

    def _places(self, own: Array) -> Array:
        if len(self.columns) > 1:
            squares = np.vecdot(self.table, self.table)
            return (squares - 2 * np.nan_to_num(own) @ self.table.T).argmin(axis=1)
        return abs(own - self.table.T).argmin(axis=1)


@dataclass(frozen=True, eq=False)
class Space:
    """All the factors. Its rows are a model's, with a column for each level of a category."""

    factors: tuple[Factor, ...]

    @classmethod
    def of_model(cls, model: Any, bounds: Any = None, fix: Any = None) -> Space:
        """An input that is in neither ``bounds`` nor ``fix`` keeps to its training range."""
        if not isinstance(model, Model):
            hint = ": pass fit.model" if hasattr(model, "model") else ""
            raise InputError(f"model must be a bpfast.Model, not a {type(model).__name__}{hint}")
        variables = model.inputs.variables
        names = [variable.name for variable in variables]
        bounds, fix = by_input(bounds, names, "bounds"), by_input(fix, names, "fix")
        factors = []
        for variable in variables:
            name = variable.name
            if name in fix:
                subject = Message(Option("fix"), f" of {name!r}")
                factors.append(_fixed(model, variable, fix[name], subject))
            elif name in bounds:
                subject = Message(Option("bounds"), f" of {name!r}")
                given = bounds[name]
                factor = _bounded(model, variable, given, subject)
                open_ended = is_pair(given) and any(end is None for end in given)
                factors.append(replace(factor, bounded=not open_ended))
            else:
                factors.append(_as_trained(model, variable))
        space = cls(tuple(factors))
        space._require_predictable(model)
        return space

    @cached_property
    def free(self) -> list[Factor]:
        return [factor for factor in self.factors if factor.count > 1]

    @cached_property
    def ends(self) -> Array:
        """``[2, column]``: each column's least value, and its greatest."""
        ends = np.empty((2, sum(len(factor.columns) for factor in self.factors)))
        for f in self.factors:
            own = f.table if f.levels else np.array([[f.low], [f.high]])
            ends[:, f.columns] = own.min(axis=0), own.max(axis=0)
        return ends

    @cached_property
    def spans(self) -> Array:
        return np.nan_to_num(self.ends[1] - self.ends[0])

    @cached_property
    def numeric(self) -> list[int]:
        """The columns of the free numbers."""
        return [f.columns[0] for f in self.free if f.ordered]

    @cached_property
    def continuous(self) -> list[int]:
        return [f.columns[0] for f in self.free if f.count == math.inf]

    def at(self, shares: Array) -> Array:
        """The rows at ``[row, free factor]`` in the unit cube."""
        x = np.tile(self.ends[0], (len(shares), 1))
        for factor, own in zip(self.free, shares.T, strict=True):
            x[:, factor.columns] = factor.at(own)
        return x

    def nearest(self, x: Array) -> Array:
        x = x.copy()
        for factor in self.factors:
            x[:, factor.columns] = factor.nearest(x[:, factor.columns])
        return x

    def require_free(self) -> None:
        if not self.free:
            raise InputError("no input varies: give a range in ", Option("bounds"))

    def require_values(self, weights: Array, text: str) -> None:
        """In the columns that a sum uses."""
        for factor in self.factors:
            if np.isnan(self.ends[0, factor.columns[0]]) and weights[factor.columns].any():
                raise InputError(f"{text!r} needs a value of {factor.name!r}, which is a gap")

    def frame(self, x: Array) -> Any:
        import pandas as pd

        frame = pd.DataFrame(dict(enumerate(f.values(x[:, f.columns]) for f in self.factors)))
        return frame.set_axis([factor.name for factor in self.factors], axis=1)

    @np.errstate(all="ignore")
    def _require_predictable(self, model: Model) -> None:
        for encoding in distinct_encodings(model.committee)[0]:
            failed = encoding.source[~np.isfinite(encoding.encode(self.ends)).all(axis=0)]
            for column in failed[:1]:
                raise InputError(
                    f"the model's transform of {model.inputs.label(column, 'x')!r} cannot take "
                    f"values from {self.ends[0, column]:g} to {self.ends[1, column]:g}"
                )


def is_number(value: Any) -> bool:
    return isinstance(value, Real | np.bool_)


def is_pair(given: Any) -> bool:
    """Two ends in order. Two levels that are numbers are told from them by being a set."""
    in_order = isinstance(given, list | tuple) or getattr(given, "ndim", 0) == 1
    return in_order and len(given) == 2 and not any(isinstance(v, bool | np.bool_) for v in given)


def listed(given: Any, subject: Any) -> list[Any]:
    if isinstance(given, str) or not isinstance(given, Collection):
        return [given]
    if isinstance(given, Mapping):
        raise InputError(subject, f" must be (low, high), levels or one value, not {given!r}")
    if not (values := list(islice(given, MAX_LEVELS + 1))):
        raise InputError(subject, " must hold at least one value")
    if len(values) > MAX_LEVELS:
        raise InputError(subject, f" has more levels than the limit of {MAX_LEVELS:,}")
    return sorted(values, key=str) if isinstance(given, set | frozenset) else values


def unknown_name(name: str, names: Collection[str], subject: Any) -> InputError:
    close = [own for own in names if name.casefold() in own.casefold()]
    close = close or get_close_matches(name, names, 1)
    hint = f"did you mean {close[0]!r}?" if len(close) == 1 else f"it has {list_names([*names])}"
    return InputError(subject, f" names {name!r}, which the model does not have; {hint}")


def by_input(given: Any, names: list[str], keyword: str) -> dict[str, Any]:
    """From a mapping by name or by position, or from one entry for each input."""
    option = Option(keyword)
    if given is None:
        return {}
    if not hasattr(given, "items"):
        if isinstance(given, str) or not isinstance(given, Collection) or len(given) != len(names):
            raise InputError(
                option, f" must be a dict by name, or have an entry for each of {len(names)} inputs"
            )
        given = dict(zip(names, given, strict=True))
    found, counts = {}, Counter(names)
    for key, value in given.items():
        by_position = isinstance(key, Integral) and str(key) not in counts
        name = names[int(key)] if by_position and 0 <= int(key) < len(names) else str(key)
        if name not in counts:
            raise unknown_name(name, names, option)
        if counts[name] > 1:
            raise InputError(option, f" names {name!r}, but several inputs have that name")
        found[name] = value
    return found


def _as_trained(model: Model, variable: Variable) -> Factor:
    (name, columns, levels, embedding), inputs = variable, model.inputs
    if embedding is not None:
        learnt = [level for level, row in zip(levels, embedding, strict=True) if np.any(row)]
        return _among_levels(variable, learnt or levels, name)
    if levels:  # a level may have been in none of the rows that were trained on
        seen = [level for level, c in zip(levels, columns, strict=True) if inputs.high[c] > 0]
        return _among_levels(variable, seen or levels, name)
    [column] = columns
    low, high = float(inputs.low[column]), float(inputs.high[column])
    if math.isfinite(low) and math.isfinite(high):
        high = low if inputs.constant[column] else high
        whole = _counts(model, column) and low.is_integer() and high.is_integer()
        return Factor(name, columns, low, high, whole)
    if inputs.gaps[column]:  # it had nothing else
        return _fixed(model, variable, None, name)
    raise InputError(
        f"the model does not know the range of {name!r}: give it in ", Option("bounds")
    )


def _bounded(model: Model, variable: Variable, given: Any, subject: Any) -> Factor:
    name, columns, levels, _ = variable
    if levels:
        return _among_levels(variable, listed(given, subject), subject)
    if not is_pair(given):
        return Factor.of_numbers(name, columns, given, subject)
    trained = model.inputs.low[columns[0]], model.inputs.high[columns[0]]
    ends = [float(own) if end is None else end for end, own in zip(given, trained, strict=True)]
    factor = Factor.of_numbers(name, columns, ends, subject)
    in_integers = all(end is None or isinstance(end, Integral) for end in given)
    return replace(factor, whole=in_integers and _counts(model, columns[0]))


def _fixed(model: Model, variable: Variable, value: Any, subject: Any) -> Factor:
    name, columns, levels, _ = variable
    if len(values := listed(value, subject)) > 1:
        raise InputError(subject, " must be one value: a range belongs in ", Option("bounds"))
    if all(map(is_gap, values)):
        if not model.inputs.gaps[columns[0]]:
            raise InputError(subject, " is a gap, but that input had no gaps in training")
        return Factor.of_levels(name, columns, [math.nan], [math.nan] * len(columns))
    if levels:
        return _among_levels(variable, values, subject)
    return Factor.of_numbers(name, columns, value, subject)


def _among_levels(variable: Variable, given: Iterable[Any], subject: Any) -> Factor:
    name, columns, levels, _ = variable
    texts = [str(v).removesuffix(".0") if isinstance(v, float) else str(v) for v in given]
    for text in texts:
        if text not in levels:
            known = list_names(list(map(repr, levels)))
            raise InputError(subject, f" has {text!r}, but the model only knows {known}")
    places = np.flatnonzero(np.isin(levels, texts))
    return Factor.of_levels(name, columns, [levels[k] for k in places], variable.cells(places))


def _counts(model: Model, column: int) -> bool:
    """Whole numbers that go below zero are more likely a design's coded levels, and one value
    alone shows nothing."""
    inputs = model.inputs
    whole = column in model.known_domain.whole
    return bool(whole and inputs.low[column] >= 0 and not inputs.constant[column])
