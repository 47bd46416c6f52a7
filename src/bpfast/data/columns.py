"""One side of a table or of a model, its inputs or its targets, and how rows are read into it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bpfast.data.arrays import (
    LARGEST,
    X_TABLE,
    Names,
    as_numbers,
    cell_at,
    column_labels,
    column_names,
    is_pandas,
)
from bpfast.data.categories import Category, find_categories, first_embeddings, with_codes
from bpfast.data.labels import one_hot
from bpfast.data.missing import Codes, as_gaps
from bpfast.utils.arrays import Array, column_chunks, first_true
from bpfast.utils.errors import InputError, Message
from bpfast.utils.limits import LARGEST_TRAINED, MAX_COLUMNS, require_at_most, require_room
from bpfast.utils.text import list_names

MIN_FRACTION = 1e-35  # a fraction's floor: positive in single precision too
MAX_PART = 1e300


class Variable(NamedTuple):
    """A column as the user knows it. A category spans a column for each level, or those of its
    embedding."""

    name: str
    columns: list[int]
    levels: tuple[str, ...] = ()
    embedding: Array | None = None  # [level, column]

    def cells(self, places: Array) -> Array:
        """``[row, column]``, from the places of levels. A gap is a gap in every column."""
        gaps = np.isnan(places)
        at = np.where(gaps, 0, places).astype(int)
        if self.embedding is None:
            return np.where(gaps[:, None], np.nan, at[:, None] == np.arange(len(self.levels)))
        return np.where(gaps[:, None], np.nan, self.embedding[at])

    def places(self, cells: Array) -> Array:
        """Of the level nearest to each row; any one at a gap. An embedding's first column tells
        apart all levels that a model can."""
        if self.embedding is None:
            return cells.argmax(axis=1)
        order = np.argsort(self.embedding[:, 0], kind="stable")
        ascending = self.embedding[order, 0]
        return order[np.searchsorted(ascending[:-1] / 2 + ascending[1:] / 2, cells[:, 0])]


@dataclass(frozen=True, eq=False)
class Columns:
    names: Names
    low: Array  # the training range; infinite where it is unknown
    high: Array
    gaps: Array  # for each column, whether it has gaps
    categories: tuple[Category, ...] = ()
    classes: Array | None = None  # a classifier's targets: the label of each column
    flat: bool = False  # given as one flat array, so results have no axis for columns
    codes: Codes = ()  # values that stand for a gap
    floor: Array | None = None  # no target is predicted below it
    fractions: tuple[int, ...] = ()  # targets that are divided by their sum, after the floor
    embeddings: Mapping[str, Array] = field(default_factory=dict)  # by name; their columns are last

    @classmethod
    def blank(cls, count: int, names: Names = None, **roles: Any) -> Columns:
        unbounded = np.full(count, np.inf)
        return cls(names, -unbounded, unbounded, np.zeros(count, bool), **roles)

    def __len__(self) -> int:
        return len(self.low)

    def label(self, column: int, stem: str) -> str:
        return self.names[column] if self.names else stem if len(self) == 1 else f"{stem}{column}"

    def labels(self, stem: str) -> list[str]:
        return [self.label(column, stem) for column in range(len(self))]

    @cached_property
    def variables(self) -> list[Variable]:
        names = self.labels("x")
        places = {name: column for column, name in enumerate(names)}
        found = {column: Variable(name, [column]) for column, name in enumerate(names)}
        for category in self.categories:
            embedding = self.embeddings.get(category.name)
            columns = [places[name] for name in category.names_under(embedding)]
            for column in columns:
                found.pop(column, None)
            found[columns[0]] = Variable(category.name, columns, category.levels, embedding)
        return [found[column] for column in sorted(found)]

    @property
    def plain(self) -> int:
        """How many columns come before the embedded ones."""
        return len(self) - sum(table.shape[1] for table in self.embeddings.values())

    def with_embeddings(self, tables: Mapping[str, Array]) -> Columns:
        """In place of its own."""
        assert self.names
        plain, known = self.plain, {variable.name: variable for variable in self.variables}
        names, gaps = [*self.names[:plain]], [*self.gaps[:plain]]
        for name, table in tables.items():
            names += Category(name, known[name].levels).names_under(table)
            gaps += [self.gaps[known[name].columns[0]]] * table.shape[1]
        _require_distinct(names, X_TABLE)
        low = np.concatenate([self.low[:plain], *(t.min(axis=0) for t in tables.values())])
        high = np.concatenate([self.high[:plain], *(t.max(axis=0) for t in tables.values())])
        return replace(
            self, names=tuple(names), low=low, high=high, gaps=np.array(gaps), embeddings=tables
        )

    @cached_property
    def constant(self) -> Array:
        """Which columns varied in training by no more than rounding, as 0.3 and 0.1 + 0.2 do."""
        return self.high / 2 - self.low / 2 <= 2 * np.spacing(abs(np.nan_to_num(self.high)) / 2)

    def take(self, columns: Sequence[int]) -> Columns:
        """Some of the targets."""
        names, at = self.names and tuple(self.names[c] for c in columns), list(columns)
        codes = tuple((at.index(column), code) for column, code in self.codes if column in at)
        floor = None if self.floor is None else self.floor[at]
        own = Columns(names, self.low[at], self.high[at], self.gaps[at])
        return replace(own, flat=self.flat, codes=codes, floor=floor)

    def place(self, key: Any, subject: Any) -> int:
        """Of the column with this name or number."""
        if self.names and key in self.names:
            return self.names.index(key)
        if isinstance(key, int | np.integer) and -len(self) <= key < len(self):
            return int(key) % len(self)
        known = list(self.names) if self.names else f"0 to {len(self) - 1}"
        raise InputError(subject, f" names column {key!r}, but the columns are {known}")

    def floored(self, values: Array) -> Array:
        values = values if self.floor is None else np.maximum(values, self.floor)
        if at := list(self.fractions):  # far from the data, their sum must not overflow
            values[:, at] = np.minimum(values[:, at], MAX_PART)
        return values

    def totals(self, floored: Array) -> Array:
        """What divides each target: the sum of the fractions for those, and 1 for the others."""
        totals, at = np.ones(floored.shape), list(self.fractions)
        totals[:, at] = floored[:, at].sum(axis=1, keepdims=True)
        return totals

    @np.errstate(all="ignore")
    def divide_slopes(self, floored: Array, dy_dx: Array) -> None:
        """In place: the quotient rule, for the fractions."""
        at = list(self.fractions)
        parts, slopes = floored[:, at, None], dy_dx[:, at]
        total = parts.sum(axis=1, keepdims=True)
        dy_dx[:, at] = (slopes - parts / total * slopes.sum(axis=1, keepdims=True)) / total

    def with_gaps_of(self, values: Array) -> Columns:
        if not np.isnan(values.min()):
            return self
        gaps = self.gaps | np.isnan(values).any(axis=0)
        for variable in self.variables if self.categories else ():
            gaps[variable.columns] = gaps[variable.columns].any()
        return replace(self, gaps=gaps)

    def without_ranges(self) -> Columns:
        return replace(self, low=np.full(len(self), -np.inf), high=np.full(len(self), np.inf))

    def widened(self, values: Array) -> Columns:
        """With ranges that hold these rows too."""
        lowest, highest = (np.fmin, np.fmax) if self.gaps.any() else (np.minimum, np.maximum)
        low, high = (np.where(np.isinf(end), np.nan, end) for end in (self.low, self.high))
        for _, chunk in column_chunks(values):
            low, high = np.fmin(low, lowest.reduce(chunk)), np.fmax(high, highest.reduce(chunk))
        unknown = np.isnan(low)
        low[unknown], high[unknown] = -np.inf, np.inf
        floor = None if self.floor is None else np.where(low < self.floor, -np.inf, self.floor)
        if at := list(self.fractions):
            floor = np.full(len(self), -np.inf) if floor is None else floor
            floor[at] = MIN_FRACTION
        return replace(self, low=low, high=high, floor=floor)

    def read(
        self, given: Any, subject: Any, largest: float = LARGEST, single: bool = False
    ) -> tuple[Array, bool]:
        """New rows as ``[row, column]``, and whether they were a lone row. A DataFrame's columns
        are matched by name. Any column may have gaps: see ``require_known_gaps``. With
        ``single``, a long table of float32 stays one."""
        values, lone = self._read(given, subject, largest)
        return as_gaps(values if single else values.astype(float, copy=False), self.codes), lone

    def _read(self, given: Any, subject: Any, largest: float) -> tuple[Array, bool]:
        if self.classes is not None:
            return one_hot(given, subject, self.classes)[1], False
        if self.names and not isinstance(given, np.ndarray):
            frame = self._as_frame(given)
            offered = tuple(map(str, column_labels(frame))) if hasattr(frame, "columns") else ()
            if any(category.name in offered for category in self.categories):
                lone = frame is not given and len(self.variables) > 1
                return self._read_categories(frame, subject, largest), lone
            if column_names(frame):
                chosen = _by_name(frame, self.names, subject)
                given = chosen if frame is given else chosen.squeeze(int(len(self) == 1))
        array, width = as_numbers(given, subject, largest, gaps=True, single=True), len(self)
        if array.ndim == 2 and array.shape[1] == width:
            return array, False
        if array.ndim < 2 and width == 1:
            return array.reshape(-1, 1), array.ndim == 0
        if array.shape == (width,):
            return array[None], True
        hint = ": samples go in rows, so transpose it" if array.shape[:1] == (width,) else ""
        raise InputError(
            subject, f" has shape {array.shape}, but the model has {width} columns{hint}"
        )

    def _as_frame(self, given: Any) -> Any:
        """A Series is the only column there is, or else one row of a DataFrame."""
        if not is_pandas(given) or given.ndim == 2:
            return given
        if len(self.variables) == 1:
            return given.to_frame(self.variables[0].name)
        return given.to_frame().T

    def _read_categories(self, frame: Any, subject: Any, largest: float) -> Array:
        self.require_room_for(len(frame), subject)
        names = tuple(variable.name for variable in self.variables)
        levels = {p: Category(v.name, v.levels) for p, v in enumerate(self.variables) if v.levels}
        coded = with_codes(_by_name(frame, names, subject), levels, subject)
        return self._expanded(as_numbers(coded, subject, largest, gaps=True), subject)

    def require_room_for(self, rows: int, subject: Any) -> None:
        require_room(Message(subject, ", with a column for each level,"), (rows, len(self)))

    def _expanded(self, coded: Array, subject: Any) -> Array:
        """``coded`` has a column for each variable."""
        self.require_room_for(len(coded), subject)
        values = np.empty((len(coded), len(self)))
        for variable, own in zip(self.variables, coded.T, strict=True):
            values[:, variable.columns] = variable.cells(own) if variable.levels else own[:, None]
        return values

    def require_known_gaps(self, values: Array, subject: Any, labels: Any = None) -> None:
        """A model has learnt nothing about a gap in a column that had none."""
        if values.size and np.isnan(values.min()):
            unknown = np.isnan(values) & ~self.gaps
            if unknown.any():
                owners = {c: v.name for v in self.variables for c in v.columns}
                names = self.names and tuple(owners[c] for c in range(len(self)))
                place = cell_at(first_true(unknown), names, labels)
                raise InputError(
                    subject, " has NaN at ", place, ", but that column had no gaps in training"
                )


def learn_columns(given: Any, subject: Any, text: bool = False) -> tuple[Columns, Array, list[str]]:
    """The columns of a table to learn from, its values, and the names of any free text that was
    left out. With ``text``, a DataFrame's text columns are categories."""
    if text and is_pandas(given):
        frame = given.to_frame() if given.ndim == 1 else given
        if found := find_categories(frame, subject):
            return _learn_categories(frame, found, subject)
    values = as_numbers(given, subject, LARGEST_TRAINED, gaps=True, single=text)
    names = column_names(given)
    if values.ndim == 0:
        raise InputError(subject, " must hold one row for each sample, not a single number")
    if values.size == 0:
        raise InputError(subject, f" has no {'rows' if len(values) == 0 else 'columns'}")
    if flat := values.ndim == 1:
        name = getattr(given, "name", None)
        values, names = values[:, None], (name,) if isinstance(name, str) else None
    advice = Message("if those are samples, transpose ", subject)
    require_at_most(Message(subject, " has"), values.shape[1], MAX_COLUMNS, "columns", advice)
    return Columns.blank(values.shape[1], names, flat=flat).with_gaps_of(values), values, []


def _learn_categories(
    frame: Any, found: dict[int, Category | None], subject: Any
) -> tuple[Columns, Array, list[str]]:
    """The columns of numbers come first, then the levels, and then any embeddings."""
    _, coded, _ = learn_columns(with_codes(frame, found, subject), subject)
    labels = list(map(str, column_labels(frame)))
    numeric = [place for place in range(len(labels)) if place not in found]
    categories = {place: category for place, category in found.items() if category}
    left_out = [labels[place] for place in found if place not in categories]
    embeddings = first_embeddings(categories.values(), len(frame))
    order = sorted(categories, key=lambda place: categories[place].name in embeddings)
    names = [labels[p] for p in numeric]
    names += [n for p in order for n in categories[p].names_under(embeddings.get(labels[p]))]
    if not names:
        raise InputError(subject, f" has only free text, in {list_names(left_out)}")
    _require_distinct([*names, *(category.name for category in categories.values())], subject)
    require_at_most(Message(subject, " has"), len(names), MAX_COLUMNS, "columns and levels")
    columns = Columns.blank(
        len(names), tuple(names), categories=tuple(categories.values()), embeddings=embeddings
    )
    values = columns._expanded(coded[:, [*numeric, *order]], subject)
    return columns.with_gaps_of(values), values, left_out


def _require_distinct(names: list[str], subject: Any) -> None:
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise InputError(subject, f" has text columns, so the name {repeated!r} cannot be repeated")


def _by_name(given: Any, names: tuple[str, ...], subject: Any) -> Any:
    labels = column_labels(given)
    offered = tuple(map(str, labels))
    if offered == names:
        return given
    for name in names:
        if name not in offered:
            raise InputError(subject, f" has no column {name!r}; the model needs {list(names)}")
        if offered.count(name) > 1 or names.count(name) > 1:
            raise InputError(
                f"the name {name!r} is repeated, so ",
                subject,
                f" needs exactly the columns {list(names)}",
            )
    return given[[labels[offered.index(name)] for name in names]]
