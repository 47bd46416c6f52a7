"""A dataset as one fit sees it: without its validation rows, and encoded for the kernels."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from bpfast.data.arrays import X_TABLE, Y_TABLE
from bpfast.data.dataset import WEIGHTS, Dataset, read_dataset, require_targets
from bpfast.data.encoding import Encoding, parse_transforms
from bpfast.data.splits import Split
from bpfast.kernels.activations import Activation
from bpfast.kernels.contract import ColumnOffsets, Residuals
from bpfast.kernels.rows import Rows
from bpfast.model.member import Member
from bpfast.model.model import Model
from bpfast.model.scaling import input_encoding, require_reachable, target_encoding
from bpfast.training.embedding import learn_embeddings
from bpfast.training.far_targets import far_from, without_targets
from bpfast.training.lazy_rows import lazy_rows
from bpfast.training.options import (
    TRANSFORM_OPTIONS,
    Options,
    kept_from_model,
    require_fit_for_classes,
)
from bpfast.utils.arrays import LONG_VALUES, Array, divide_up, row_chunks
from bpfast.utils.checks import is_auto
from bpfast.utils.errors import InputError, Message, Option

MAX_ROW_WEIGHT = 1e15  # and its reciprocal: sums of squares then stay within float32
MAX_SLOPE = 1e6  # scaled; a steeper one is at a singularity, which no net follows
SLOPE_WEIGHT = 30  # slopes that fit well carry a net further beyond its rows than values do
MAX_VIEW_CELLS = 2**20  # that are encoded ahead: a short table is soon needed whole anyway
ROUNDING = 1e-12  # a scaled constant differs from zero by no more
SPARE_CELLS = 6_000_000  # 24 MB of float32, which nets and linear models each pack
NEGLIGIBLE_WEIGHT = 1e-20  # beside the heaviest row; a fold of such rows would sum to zero


@dataclass(frozen=True, eq=False)
class TrainingSet:
    data: Dataset  # every row, with the weight that it trains with; the ranges of those that do
    trains: Array  # for each row, whether it does
    held: Dataset | None  # the validation rows
    split: Split | None  # that took them from the table
    output: Activation
    target_encoding: Encoding
    encoding: Encoding
    served: tuple[int, ...]  # the targets that the nets learn
    dtype: str
    members: tuple[Member, ...] = ()  # of a model to go on from
    emphasis: Array | None = None  # a factor on each row's weight, in training alone
    crossed: Array | None = None  # for each row, the embedded columns as training sees them
    is_view: bool = False  # of rows that are already encoded in another way
    _others: dict[Any, TrainingSet] = field(default_factory=dict)

    def fitted(self) -> Dataset:
        """A copy if some rows do not train, so it is not kept through the training."""
        return self.data.take(self.trains)

    def inputs_at(self, rows: Array | slice) -> Array:
        """As training sees them, in original units."""
        x = self.data.x[rows]
        if self.crossed is None:
            return x
        return np.hstack([x[:, : self.data.inputs.plain], self.crossed[rows]])

    @cached_property
    def train(self) -> Rows:
        return self._encoded(self.data, self.trains)

    @property
    def affordable_rows(self) -> int:
        """How many a net may train on, if its features far outnumber the table's columns."""
        return (SPARE_CELLS + 2 * self.data.x.size) // len(self.encoding)

    def parts(self) -> Iterator[Rows]:
        """The training rows, for one pass that does not hold a long view whole."""
        rows = self.train
        if not self._is_lazy(len(rows), rows.columns):
            return iter([rows])
        step = divide_up(MAX_VIEW_CELLS, rows.columns.width)
        return (rows.take(slice(first, first + step)) for first in range(0, len(rows), step))

    def _is_lazy(self, count: int, columns: ColumnOffsets) -> bool:
        long = count * columns.width > MAX_VIEW_CELLS
        return self.is_view and long and self.data.gradients is None

    @cached_property
    def validation(self) -> Rows | None:
        held = self.held
        return None if held is None else self._encoded(held, np.ones(len(held), bool))

    @cached_property
    def idle_features(self) -> Array:
        """Those that are zero in every training row."""
        idle = np.arange(len(self.encoding))
        if not self.is_view:  # the first row is at hand, and usually settles it
            idle = idle[abs(self.train.x[0]) < ROUNDING]
        for chunk in row_chunks(len(self.data), len(idle)):
            if not len(idle):
                break
            x = self.inputs_at(chunk)[self.trains[chunk]]
            sizes = abs(Encoding(self.encoding.features[idle]).encode(x))
            idle = idle[(sizes < ROUNDING).all(axis=0)]
        return idle

    @cached_property
    def residuals(self) -> Residuals | None:
        """For prices; None without slopes."""
        return None if self.data.gradients is None else self.train.residuals

    @property
    def slopes_per_value(self) -> float:
        return self.residuals.per_row / len(self.served) - 1 if self.residuals else 0.0

    def seen_by(self, encoding: Encoding, served: tuple[int, ...]) -> TrainingSet:
        """The same rows, for nets with another encoding or other targets."""
        if (encoding, served) == (self.encoding, self.served):
            return self
        other = replace(self, encoding=encoding, served=served, is_view=True)
        return self._others.setdefault((encoding, served), other)

    def forget_packed(self) -> None:
        for each in (self, *self._others.values()):
            if "train" in vars(each):
                each.train.forget_packed()

    def _precision(self, data: Dataset) -> Array:
        """``1 / sigma**2`` of each cell, as a share of its mean over the cells that train."""
        ours, theirs = (
            np.power(rows.scaled_sigma(self.target_encoding), -2.0)  # type: ignore[arg-type]
            for rows in (self.data, data)
        )
        weights = (self.data.weight * self.trains)[:, None] * ~np.isnan(ours)
        mean = np.average(np.nan_to_num(ours), weights=weights)
        return np.clip(np.nan_to_num(theirs) / mean, 1 / MAX_ROW_WEIGHT, MAX_ROW_WEIGHT)

    def _encoded(self, data: Dataset, chosen: Array) -> Rows:
        gaps = any(rows.outputs.gaps.any() for rows in (self.data, self.held or self.data))
        uneven = gaps or self.data.sigma is not None
        by_cell = bool(uneven and data.outputs.classes is None and len(data.outputs) > 1)
        columns = ColumnOffsets.of(len(self.encoding), len(self.served), by_cell)
        places = None if chosen.all() else np.flatnonzero(chosen)
        precision = None if data.sigma is None else self._precision(data)[:, list(self.served)]

        def encode(rows: Array | slice, with_inputs: bool = True) -> Array:
            at = rows if places is None else places[rows]
            return self._matrix(data, at, columns, precision, with_inputs)

        if self._is_lazy(count := int(chosen.sum()), columns):
            return lazy_rows(encode, count, columns, self.dtype)
        rows = Rows(np.empty((count, columns.width), self.dtype), columns)
        for chunk in row_chunks(count, columns.width):
            rows.matrix[chunk] = encode(chunk)
        return rows if self.data.gradients is None else self._with_slopes(rows, data, chosen)

    @np.errstate(over="ignore")
    def _matrix(
        self,
        data: Dataset,
        at: Array | slice,
        columns: ColumnOffsets,
        precision: Array | None,
        with_inputs: bool,
    ) -> Array:
        y = self.target_encoding.encode(data.y[at])[:, list(self.served)]
        rows, own = Rows.blank(len(y), columns, self.dtype), data is self.data
        if with_inputs:
            rows.x[:] = self.encoding.encode(self.inputs_at(at) if own else data.x[at])
        known = ~np.isnan(y) if columns.weight_step else True
        weights = data.weight[at, None] * known
        if self.emphasis is not None and own:
            weights = weights * self.emphasis[at, None]
        rows.y[:] = np.where(known, y, 0)
        rows.cell_weights[:] = weights if precision is None else weights * precision[at]
        if not (finite := np.isfinite(rows.matrix)).all():
            raise InputError(
                data.row(np.arange(len(data))[at][np.argmin(finite.all(axis=1))]),
                f" is too large for {self.dtype} under this ",
                Option("scale"),
                " and ",
                WEIGHTS,
            )
        return rows.matrix

    def _with_slopes(self, rows: Rows, data: Dataset, chosen: Array) -> Rows:
        """Validation rows are judged by their values alone, as a user's new rows will be."""
        if data is not self.data:
            unknown = np.zeros((len(rows), len(self.served), len(self.encoding)))
            return rows.with_slopes(unknown, unknown) if self.residuals else rows
        slopes = data.take(chosen).scaled_slopes(self.encoding, self.target_encoding)[
            :, self.served
        ]
        if not (known := abs(slopes) < MAX_SLOPE).any():
            return rows
        # An error counts by its size beside the slopes, as a value's does beside the values.
        sizes = (np.where(known, slopes, 0) ** 2).sum(axis=0) / known.sum(axis=0).clip(1)
        factors = SLOPE_WEIGHT / np.maximum(sizes.sum(axis=1), 1)[:, None] * known
        rows = rows.with_slopes(slopes, rows.cell_weights[:, :, None] * factors)
        # A weight is a count, so the mean one stays as it was.
        cells = rows.y.size
        rows.matrix[:, rows.columns.weights :] *= (cells + known.sum()) / (cells + factors.sum())
        return rows


def training_set(
    data: Dataset, options: Options, chosen: list[Encoding] | None = None
) -> TrainingSet:
    """``chosen`` are transforms of the inputs and of the targets, in place of the options'."""
    model, classify = options.model, data.outputs.classes is not None
    if classify:
        require_fit_for_classes(options)
    data, trains, held, split = _divided(data, options)
    fitted = data.take(trains)
    require_targets(fitted)
    transforms = chosen or named_transforms(data, options)
    if model:
        output, targets = model.committee[0].net.shape.output, model.target_encoding
        unscaled = [*{member.encoding for member in model.committee}]
    else:
        output = Activation[options.output or "linear"]
        unscaled, targets = transforms[:1], transforms[1]
    require_domain(data, "", unscaled, targets)
    if held and not split:
        if options.screens and not classify:
            held = without_targets(held, far_from(fitted.y, targets, held.y), "validation ")
            data, held = replace(data, wild=data.wild + held.wild), held.take(held.weight > 0)
            if not len(held):
                raise InputError("every validation target is far from those of the training rows")
        require_domain(held, "validation ", unscaled, targets)

    crossed = None
    if data.inputs.embeddings and not model:
        tables, own = learn_embeddings(fitted, transforms, options)
        data, held = data.embedded(tables), held and held.embedded(tables)
        fitted, crossed = data.take(trains), np.zeros((len(data), own.shape[1]))
        transforms, crossed[trains] = [transforms[0].resized(data.inputs), transforms[1]], own
    fitted = fitted.with_ranges()
    data = replace(data, inputs=fitted.inputs, outputs=fitted.outputs)
    members: tuple[Member, ...] = ()
    if model:
        _require_agreement(model, options, fitted, transforms)
        members = tuple(
            member.extended(member.encoding.with_gaps(fitted.x, fitted.inputs, fitted.weight))
            for member in model.committee
        )
        encoding = members[0].encoding
    else:
        encoding = input_encoding(fitted, options.scale, transforms[0])
        encoding = encoding.with_gaps(fitted.x, fitted.inputs, fitted.weight)
        targets = target_encoding(fitted, options.scale, output, transforms[1])
    require_reachable(data, targets, output)
    served, dtype = tuple(range(len(targets))), _dtype(data, options)
    return TrainingSet(
        data,
        trains,
        held,
        split,
        output,
        targets,
        encoding,
        served,
        dtype,
        members,
        crossed=crossed,
    )


def _dtype(data: Dataset, options: Options) -> str:
    """Of the scaled rows. A long table takes half the room if it came as float32, and under the
    default method, whose nets train in float32 on so many rows."""
    single = options.method == "auto" or data.x.dtype == np.float32
    return options.dtype or ("float32" if single and data.x.size > LONG_VALUES else "float64")


def named_transforms(data: Dataset, options: Options) -> list[Encoding]:
    sides = zip(TRANSFORM_OPTIONS, (data.inputs, data.outputs), strict=True)
    return [
        parse_transforms(getattr(options, name), columns, Option(name)) for name, columns in sides
    ]


def _divided(
    data: Dataset, options: Options
) -> tuple[Dataset, Array, Dataset | None, Split | None]:
    """The table with the weights to train with, which rows train, and the validation rows."""
    weight, validation = _within_float32(data.weight, options), options.validation
    data, trains, held, split = replace(data, weight=weight), weight > 0, None, None
    if isinstance(validation, tuple):
        subjects = "validation X", "validation Y"
        held = read_dataset(*validation, like=data, subjects=subjects)
        data.inputs.require_known_gaps(held.x, subjects[0], held.labels)
        held = held.take(held.weight > 0)
    elif validation is not None:
        counted = data.take(trains)
        split = Split.of(counted, options.split)
        holds = split.held_out(validation, options.seed)
        if holds.all():
            raise InputError(
                Option("validation", validation),
                f" leaves none of the {len(holds)} rows to train on",
            )
        held = counted.take(holds)
        trains[np.flatnonzero(trains)[holds]] = False
    weight[trains] = _as_counts(weight[trains], options)
    return data, trains, held, split


def _as_counts(weights: Array, options: Options) -> Array:
    """Where the decay is chosen from the data, the weights' size would say how much data there is,
    which only the rows can. So only their ratios are taken."""
    if options.weight_decay is not None or options.method not in ("auto", "lm"):
        return weights
    relative = weights / weights.max()
    return relative / relative.mean()


def _within_float32(weights: Array, options: Options) -> Array:
    if not 1 / MAX_ROW_WEIGHT <= weights.max() <= MAX_ROW_WEIGHT:
        weights = _as_counts(weights, options)
    if not 1 / MAX_ROW_WEIGHT <= weights.max() <= MAX_ROW_WEIGHT:
        raise InputError(
            "the largest ",
            WEIGHTS,
            f" is {weights.max():g}, but a weight is how many times its row counts: "
            "divide them by their mean",
        )
    return np.where(weights < NEGLIGIBLE_WEIGHT * weights.max(), 0, weights)


def require_domain(data: Dataset, prefix: str, inputs: list[Encoding], targets: Encoding) -> None:
    try:
        for encoding in inputs:
            encoding.require_domain(data.x, Message(prefix, X_TABLE), data.inputs.names)
        targets.require_domain(data.y, Message(prefix, Y_TABLE), data.outputs.names)
    except InputError as error:
        raise error.renumbered(data.row) from None


def _require_agreement(model: Model, options: Options, data: Dataset, transforms: Any) -> None:
    """An option may repeat what the model has, but not differ from it."""
    shapes = [member.net.shape for member in model.committee]
    encoding, targets = model.committee[0].encoding, model.target_encoding
    agrees = {
        "hidden": all(shape.sizes[1:-1] == options.hidden for shape in shapes),
        "activation": all(shape.activation.name == options.activation for shape in shapes),
        "output": shapes[0].output.name == options.output,
        "direct_links": all(shape.direct == options.direct_links for shape in shapes),
        "x_transform": transforms[0].transforms == encoding.unscaled(len(data.inputs)).transforms,
        "y_transform": transforms[1].transforms == targets.transforms,
    }
    for name, same in agrees.items():
        if getattr(options, name) is not None and not is_auto(getattr(options, name)) and not same:
            raise kept_from_model(name)
    if options.scale != "auto":
        own, n = data.with_own_ranges(), len(data.inputs)
        for wanted, kept in (
            (input_encoding(own, options.scale, encoding.unscaled(n)), encoding),
            (
                target_encoding(
                    own, options.scale, shapes[0].output, targets.unscaled(len(targets))
                ),
                targets,
            ),
        ):
            if not wanted.scales_like(kept):
                raise kept_from_model("scale")
