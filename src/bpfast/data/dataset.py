"""The user's table, checked once, with its names, roles and row labels."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from bpfast.data.arrays import (
    X_TABLE,
    Y_TABLE,
    TextAmongNumbers,
    as_numbers,
    column_at,
    column_names,
    is_pandas,
    row_at,
    row_labels,
)
from bpfast.data.columns import Columns, learn_columns
from bpfast.data.encoding import Encoding
from bpfast.data.gradients import read_gradients
from bpfast.data.ids import Ids, find_ids
from bpfast.data.labels import distinct, one_hot
from bpfast.data.missing import Codes, as_gaps, named_codes
from bpfast.utils.arrays import Array, first_true, in_double_unless_long, row_chunks
from bpfast.utils.errors import InputError, Message, Option, Row
from bpfast.utils.limits import LARGEST_TRAINED
from bpfast.utils.text import counted, list_names

WEIGHTS, GROUPS, SIGMA = Option("sample_weight"), Option("groups"), Option("sigma")
SIGMA_RANGE = 1e-100, 1e100  # scaled: its square and the reciprocal of that are then finite


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows in original units, with NaN for a gap. Levels and classes are zeros and ones."""

    x: Array  # float64, unless a long table came as float32
    y: Array
    weight: Array  # zero for a row without any target
    numbers: Array  # each row's position in the user's table
    inputs: Columns
    outputs: Columns
    group: Array | None = None  # rows with one number stay on one side of every split
    labels: Any = None  # the index of the user's DataFrame
    dated: bool = False  # the rows are known to be in the order of time
    free_text: tuple[str, ...] = ()  # columns that were left out
    wild: tuple[Message, ...] = ()  # on the cells that were taken for gaps
    sigma: Array | None = None  # the known standard error of each cell of y
    gradients: Array | None = None  # [row, output, input], with NaN where unknown
    ids: tuple[str, ...] = ()  # columns that were left out as such
    screened: bool = False  # a survey has already turned its wild cells into gaps
    grouped_by: str | None = None  # the id that ``group`` comes from, unless the user gave it

    def __len__(self) -> int:
        return len(self.y)

    def take(self, chosen: Array) -> Dataset:
        """A copy of some rows, unless a mask chooses them all."""
        if chosen.dtype == bool and chosen.all():
            return self
        rows = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        # take is the faster, but would first copy a whole table that is stored in another order.
        x, y, weight, numbers = (
            np.take(part, rows, 0) if part.flags.c_contiguous else part[rows]
            for part in (self.x, self.y, self.weight, self.numbers)
        )
        optional = {
            name: part[rows]
            for name in ("group", "sigma", "gradients")
            if (part := getattr(self, name)) is not None
        }
        x = in_double_unless_long(x)
        return replace(self, x=x, y=y, weight=weight, numbers=numbers, **optional)

    def scaled_sigma(self, targets: Encoding) -> Array | None:
        """Through the targets' transforms and scaling, to first order."""
        if self.sigma is None:
            return None
        return np.clip(self.sigma / targets.stretch(self.y) / targets.scale, *SIGMA_RANGE)

    @np.errstate(all="ignore")
    def scaled_slopes(self, inputs: Encoding, targets: Encoding) -> Array:
        """``[row, output, feature]``. They are unknown at any gap, and by a feature with ends."""
        assert self.gradients is not None
        x, plain = self.x[:, inputs.source], np.isinf(inputs.features["lower"])
        along = np.where(plain & ~np.isnan(x), inputs.stretch(x) * inputs.scale, np.nan)
        across = np.where(np.isnan(self.y), np.nan, targets.stretch(self.y) * targets.scale)
        return self.gradients[:, :, inputs.source] / across[:, :, None] * along[:, None]

    def with_values(self, x: Array, y: Array) -> Dataset:
        """For the same rows with more gaps."""
        inputs = self.inputs if x is self.x else self.inputs.with_gaps_of(x)
        outputs = self.outputs if y is self.y else self.outputs.with_gaps_of(y)
        weight = self.weight * ~np.isnan(y).all(axis=1) if outputs.gaps.any() else self.weight
        return replace(self, x=x, y=y, weight=weight, inputs=inputs, outputs=outputs)

    def with_codes(self, in_x: Codes, in_y: Codes) -> Dataset:
        """These values are gaps, here and in any rows that are read like these."""
        inputs = replace(self.inputs, codes=tuple(dict.fromkeys(self.inputs.codes + in_x)))
        outputs = replace(self.outputs, codes=tuple(dict.fromkeys(self.outputs.codes + in_y)))
        data = replace(self, inputs=inputs, outputs=outputs)
        return data.with_values(as_gaps(self.x, in_x), as_gaps(self.y, in_y))

    def with_ranges(self) -> Dataset:
        """With the columns' ranges widened to hold these rows."""
        inputs, outputs = self.inputs.widened(self.x), self.outputs
        if outputs.classes is None:
            outputs = outputs.widened(self.y)
        return replace(self, inputs=inputs, outputs=outputs)

    def with_ids(self, ids: Ids | None) -> Dataset:
        """Grouped by them, unless the user gave groups."""
        if ids is None or self.group is not None:
            return self
        return replace(self, group=ids.groups, grouped_by=ids.grouped_by)

    def with_own_ranges(self) -> Dataset:
        """With the ranges of these rows alone."""
        inputs, outputs = self.inputs.without_ranges(), self.outputs.without_ranges()
        return replace(self, inputs=inputs, outputs=outputs).with_ranges()

    def with_target_gaps(self, cells: Array) -> Dataset:
        return self.with_values(self.x, np.where(cells, np.nan, self.y)) if cells.any() else self

    def level_places(self) -> dict[str, Array]:
        """For each embedded category, the place of each row's level, or NaN."""
        embedded = (v for v in self.inputs.variables if v.embedding is not None)
        cells = ((v, self.x[:, v.columns]) for v in embedded)
        return {v.name: np.where(np.isnan(own[:, 0]), np.nan, v.places(own)) for v, own in cells}

    def embedded(
        self, tables: Mapping[str, Array], places: dict[str, Array] | None = None
    ) -> Dataset:
        """With other embeddings. The ``places`` are needed if its own give two levels one row."""
        if tables is self.inputs.embeddings or not tables:
            return self
        inputs, plain = self.inputs.with_embeddings(tables), self.inputs.plain
        places = places or self.level_places()
        cells = [v.cells(places[v.name]) for v in inputs.variables if v.name in tables]
        x, gradients = np.hstack([self.x[:, :plain], *cells]), self.gradients
        if gradients is not None:
            more = [(0, 0), (0, 0), (0, len(inputs) - plain)]
            gradients = np.pad(gradients[..., :plain], more, constant_values=np.nan)
        return replace(self, x=x, inputs=inputs, gradients=gradients)

    def without_inputs(self) -> Dataset:
        """For scores, which need none."""
        return replace(self, x=np.empty((len(self), 0)))

    def row(self, place: int) -> Row:
        """As the user knows it."""
        return row_at(self.numbers[place], self.labels)

    def row_numbers(self) -> Array:
        """For an axis: the user's own, such as a file's, if they count upwards."""
        counts = self.labels is not None and self.labels.dtype.kind in "iu"
        if counts and self.labels.is_monotonic_increasing:
            return self.labels.to_numpy()[self.numbers]
        return self.numbers

    def gap_counts(self) -> tuple[int, int]:
        """In X and in Y. The levels of a category count once, and so do classes."""
        firsts = [v.columns[0] for v in self.inputs.variables] if self.inputs.gaps.any() else []
        in_x = sum(np.isnan(self.x[:, c]).sum() for c in firsts if self.inputs.gaps[c])
        targets = self.y if self.outputs.classes is None else self.y[:, :1]
        return int(in_x), int(np.isnan(targets).sum()) if self.outputs.gaps.any() else 0

    def notes(self) -> list[str]:
        """What was done about cells and columns that could not be used as they were."""
        in_x, in_y = self.gap_counts()
        notes = {
            f"{counted(in_x, 'gap')} in the inputs, filled with the mean and flagged": in_x,
            f"{counted(in_y, 'gap')} in the targets, left out": in_y,
            f"free text left out: {list_names(self.free_text)}": len(self.free_text),
        }
        return [note for note, count in notes.items() if count] + self.id_notes()

    def id_notes(self) -> list[str]:
        keep = "astype('category') keeps it"
        return [f"{name!r} is an id, so it is no input; {keep}" for name in self.ids]

    def fingerprints(self) -> Array:
        """A 64-bit hash of each row's inputs and targets."""
        return self._hashes

    @cached_property
    def _hashes(self) -> Array:
        hashes = np.zeros(len(self), np.uint64)
        for table in (self.x, self.y):
            odd = _multipliers(table.shape[1])
            for rows in row_chunks(*table.shape):
                # Adding zero makes -0.0 into 0.0.
                bits = np.add(table[rows], 0.0, dtype=float).view(np.uint64)
                # Round numbers differ only in their high bits, which a product would push out.
                bits ^= bits >> np.uint64(32)
                hashes[rows] = hashes[rows] * odd[-1] + np.einsum("rc,c->r", bits, odd[:-1])
        return hashes


def read_dataset(
    X: Any,
    Y: Any,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    missing: Any = None,
    sigma: Any = None,
    gradients: Any = None,
    classify: bool = False,
    like: Any = None,
    keep_ids: bool = False,
    subjects: tuple[Any, Any] = (X_TABLE, Y_TABLE),
) -> Dataset:
    """``like`` is a model or a dataset, whose columns and classes these rows must then have.
    A DataFrame's repeating ids become groups, unless ``keep_ids`` or there are ``groups``."""
    x_subject, y_subject = subjects
    free_text: list[str] = []
    given_names = column_names(X)
    keep_ids = keep_ids or (groups is not None and like is None)  # a model has chosen its inputs
    ids = find_ids(X) if is_pandas(X) and X.ndim == 2 and not keep_ids else None
    if ids and like is not None:
        known = {variable.name for variable in like.inputs.variables}
        ids = ids if like.inputs.names and known.isdisjoint(ids.columns) else None
    if ids and len(ids.columns) == X.shape[1]:
        ids = None  # nothing else is there to learn from
    if ids:
        X = X.drop(columns=ids.columns)
    if like is not None:
        x = like.inputs.read(X, x_subject, LARGEST_TRAINED, single=True)[0]
        if len(x) == 0:
            raise InputError(x_subject, " has no rows")
        y = like.outputs.read(Y, y_subject, LARGEST_TRAINED)[0]
        inputs, outputs = like.inputs, like.outputs
    else:
        inputs, x, free_text = learn_columns(X, x_subject, text=True)
        outputs, y = _learn_targets(Y, y_subject, classify)
    _require_same_rows(x, y, x_subject, y_subject)
    if like is not None:
        inputs, outputs = inputs.with_gaps_of(x), outputs.with_gaps_of(y)
    labels = row_labels(X) if len(getattr(X, "shape", ())) and X.shape[0] == len(x) else None
    data = Dataset(
        x,
        y,
        _row_weights(sample_weight, len(x)),
        np.arange(len(x)),
        inputs,
        outputs,
        _group_numbers(groups, len(x)),
        labels,
        dated=labels is not None and labels.dtype.kind == "M" and labels.is_monotonic_increasing,
        free_text=tuple(free_text),
        ids=tuple(ids.columns) if ids else (),
    ).with_ids(ids)
    data = (
        data.with_codes(*named_codes(missing, inputs, outputs))
        if missing is not None
        else data.with_values(x, y)
    )
    if not data.weight.any():
        raise InputError(y_subject, " has nothing but gaps")
    if gradients is not None:
        data = replace(
            data, gradients=read_gradients(gradients, len(x), inputs, outputs, given_names)
        )
    # A gap needs no sigma, and only now are the codes gaps.
    return data if sigma is None else replace(data, sigma=_cell_sigma(sigma, data.y, outputs))


def require_targets(data: Dataset) -> None:
    for column in np.flatnonzero(data.outputs.gaps).tolist():
        if np.isnan(data.y[:, column]).all():
            place = column_at(column, data.outputs.names)
            raise InputError(Y_TABLE, " has no value to train on in ", place)


def _learn_targets(Y: Any, subject: Any, classify: bool) -> tuple[Columns, Array]:
    if classify:
        classes, y = one_hot(Y, subject)
        return Columns.blank(len(classes), classes=classes).with_gaps_of(y), y
    try:
        return learn_columns(Y, subject)[:2]
    except TextAmongNumbers as error:
        raise InputError(error, "; for class labels, pass ", Option("output", "softmax")) from None


def _require_same_rows(x: Array, y: Array, x_subject: Any, y_subject: Any) -> None:
    if len(x) == len(y):
        return
    message = Message(x_subject, f" has {len(x)} rows but ", y_subject, f" has {len(y)}")
    for culprit, matches in (
        (x_subject, x.shape[1] == len(y)),
        (y_subject, y.shape[1] == len(x)),
        ("both", x.shape[1] == y.shape[1] > 1),
    ):
        if matches:
            raise InputError(message, ": samples go in rows, so transpose ", culprit)
    raise InputError(message)


def _row_weights(given: Any, rows: int) -> Array:
    if given is None:
        return np.broadcast_to(1.0, rows)
    weights = as_numbers(given, WEIGHTS)
    if weights.shape not in ((rows,), (rows, 1)):
        raise InputError(WEIGHTS, f" has shape {weights.shape}, but X has {rows} rows")
    if weights.min() < 0:
        row = row_at(int(np.argmax(weights < 0)), row_labels(given))
        raise InputError(WEIGHTS, " is negative at ", row)
    if weights.max() == 0:
        raise InputError(WEIGHTS, " is zero in every row")
    return weights.reshape(rows)


def _cell_sigma(given: Any, y: Array, outputs: Columns) -> Array:
    if outputs.classes is not None:
        raise InputError(SIGMA, " has no effect on class labels")
    sigma = as_numbers(given, SIGMA, gaps=True)
    if sigma.shape not in ((), y.shape[:1], (len(y), 1), y.shape, (1, y.shape[1])):
        raise InputError(
            SIGMA,
            f" has shape {sigma.shape}, but must be a number, one for each of the {len(y)} rows, "
            f"or a table of shape {y.shape} or {1, y.shape[1]}",
        )
    cells = np.broadcast_to(sigma[:, None] if sigma.ndim == 1 else sigma, y.shape)
    if (wrong := ~(cells > 0) & ~np.isnan(y)).any():
        row, column = first_true(wrong)
        place = (" at ", row_at(row, row_labels(given))) if sigma.shape[:1] == y.shape[:1] else ()
        raise InputError(SIGMA, f" must be positive, but is {cells[row, column]:g}", *place)
    return np.where(np.isnan(y), np.nan, cells)


def _group_numbers(given: Any, rows: int) -> Array | None:
    if given is None:
        return None
    numbers = distinct(given, GROUPS)[1]
    if len(numbers) != rows:
        raise InputError(GROUPS, f" has shape {numbers.shape}, but X has {rows} rows")
    if numbers.min() < 0:
        raise InputError(GROUPS, " has no label at ", row_at(numbers.argmin(), row_labels(given)))
    return numbers


@lru_cache(8)
def _multipliers(columns: int) -> Array:
    """Random and odd: one for each column, and one for the hash so far."""
    return np.random.PCG64(0).random_raw(columns + 1) | np.uint64(1)
