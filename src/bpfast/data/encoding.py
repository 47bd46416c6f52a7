"""How columns become the numbers that a net sees. An encoding is fixed before training."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from bpfast.data.arrays import Names, cell_at, column_at
from bpfast.data.columns import Columns
from bpfast.kernels.contract import FEATURE, Transform
from bpfast.kernels.numpy_kernel.encoding import by_transform, finished, unclipped
from bpfast.utils.arrays import Array, first_true, row_chunks
from bpfast.utils.checks import is_auto
from bpfast.utils.errors import InputError, Option

Transforms = tuple[str | None, ...]
ScaleRule = str | tuple[float, float] | None  # "standard", a range, or no scaling
TRANSFORM_NAMES = tuple(kind.name for kind in Transform if kind)


class Encoding:
    """A list of features, each a ``kernels.contract.FEATURE`` record. Targets have one feature
    for each column, with neither clip nor fill, so theirs can be undone."""

    def __init__(self, features: Array) -> None:
        self.features = features
        self.source, self.offset, self.scale = (
            features[field].copy() for field in ("source", "offset", "scale")
        )
        self.has_transforms = bool(features["transform"].any())

    @classmethod
    def affine(
        cls, offset: Any, scale: Any, transforms: Transforms | None = None, units: Any = 1.0
    ) -> Encoding:
        """``(transform(value / unit) - offset) / scale`` of each column in turn."""
        features = np.zeros(len(offset), FEATURE)
        features["source"] = np.arange(len(offset))
        if transforms and any(transforms):
            features["transform"] = [Transform[name or "none"] for name in transforms]
        features["offset"], features["scale"], features["unit"] = offset, scale, units
        features["lower"], features["upper"], features["fill"] = -np.inf, np.inf, np.nan
        return cls(features)

    @classmethod
    def identity(
        cls, count: int, transforms: Transforms | None = None, units: Any = 1.0
    ) -> Encoding:
        return cls.affine(np.zeros(count), 1.0, transforms, units)

    def rescaled(self, offset: Any, scale: Any) -> Encoding:
        features = self.features.copy()
        features["offset"], features["scale"] = offset, scale
        return Encoding(features)

    def unscaled(self, count: int) -> Encoding:
        """The transform of each of ``count`` columns, as its first feature has it."""
        features = self.identity(count).features
        sources, firsts = np.unique(self.source, return_index=True)
        for field in ("transform", "unit"):
            features[field][sources] = self.features[field][firsts]
        return Encoding(features)

    def resized(self, columns: Columns) -> Encoding:
        """These transforms of the plain columns, and none of those of any embeddings."""
        features = self.identity(len(columns)).features
        features[: columns.plain] = self.features[: columns.plain]
        return Encoding(features)

    def fitted(
        self,
        values: Array,
        columns: Columns,
        rule: ScaleRule,
        weights: Array | None = None,
        constant_at: float = 0.0,
    ) -> Encoding:
        """These transforms, with the scaling that the rule gives. ``columns`` has the ranges of
        ``values``. A constant column cannot be stretched; it is only moved to ``constant_at``."""
        if rule is None:
            return self
        ends = np.array([columns.low, columns.high])
        least, most = self.transformed(np.where(np.isinf(ends), 1, ends))  # nothing but gaps
        constant = columns.constant | (least == most)
        middle, reach = least / 2 + most / 2, np.where(constant, 1, most / 2 - least / 2)
        if isinstance(rule, tuple):
            scale = reach / ((rule[1] - rule[0]) / 2)
            offset = middle - scale * (rule[0] + rule[1]) / 2
        else:  # of values already brought near one, whose squares cannot overflow
            near_one = self.rescaled(middle, reach)
            mean, deviation = near_one._moments(values, weights, bool(columns.gaps.any()))
            offset, scale = middle + mean * reach, deviation * reach
        constant = constant | (scale == 0)
        scale = np.where(constant, np.maximum(abs(least), 1), scale)
        offset = np.where(constant, least - constant_at * scale, offset)
        return self.rescaled(offset, scale)

    def with_gaps(self, values: Array, columns: Columns, weights: Array | None = None) -> Encoding:
        """Fills each feature that cannot yet take its column's gaps with its mean. A flag for each
        such variable follows the features, so that a net can tell a gap from that mean."""
        unfilled = columns.gaps[self.source] & np.isnan(self.features["fill"])
        if not unfilled.any():
            return self
        features = self.features.copy()
        features["fill"][unfilled] = Encoding(features[unfilled])._moments(values, weights, True)[0]
        sources = set(self.source[unfilled].tolist())
        flagged = [v.columns[0] for v in columns.variables if sources.intersection(v.columns)]
        # Centred like the rest, so a flag that these rows never raise is zero, and has no effect.
        share = np.array([np.average(np.isnan(values[:, c]), weights=weights) for c in flagged])
        flags = self.identity(len(flagged)).features
        flags["source"], flags["fill"] = flagged, 1 - share
        flags["lower"] = flags["upper"] = 0 - share
        return Encoding(np.concatenate([features, flags]))

    def in_bins(self, values: Array, count: int) -> Encoding:
        """Each plain feature becomes up to ``count`` ramps between its quantiles in these rows
        (Gorishniy and others, 2022). They are centred, and not rescaled."""
        parts: list[Any] = []
        for feature, column in zip(self.features, self.encode(values).T, strict=True):
            known = column[~np.isnan(values[:, feature["source"]])]
            shares = np.linspace(0, 1, count + 1)
            knots = np.unique(np.quantile(known, shares, method="nearest")) if len(known) else known
            knots = knots[np.diff(knots, prepend=-np.inf) > 1e-9]  # else only rounding parts them
            if len(knots) <= 2 or np.isfinite(feature["lower"]):
                parts.append([feature])
                continue
            widths, ramps = np.diff(knots), np.repeat(feature, len(knots) - 1)
            means = ((known[:, None] - knots[:-1]) / widths).clip(0, 1).mean(axis=0)
            ramps["offset"] += (knots[:-1] + means * widths) * feature["scale"]
            ramps["scale"] *= widths
            ramps["lower"], ramps["upper"], ramps["fill"] = -means, 1 - means, 0 * feature["fill"]
            parts.append(ramps)
        return Encoding(np.concatenate(parts))

    def _moments(self, values: Array, weights: Array | None, gaps: bool) -> tuple[Array, Array]:
        """Each feature's weighted mean and standard deviation, over the rows that have it."""
        share = np.ones(len(values)) if weights is None else weights
        share, parts = share / share.sum(), []
        for rows in row_chunks(*values.shape):
            chunk, own = np.asarray(self.encode(values[rows]), order="F"), share[rows]
            known = ~np.isnan(chunk) if gaps else np.True_
            total = np.einsum("r,rc->c", own, known) if gaps else np.full(len(self), own.sum())
            if gaps:
                chunk[~known] = 0
            mean = np.einsum("r,rc->c", own, chunk) / np.where(total > 0, total, 1)
            chunk -= mean
            chunk *= chunk * known if gaps else chunk
            parts.append((total, mean, np.einsum("r,rc->c", own, chunk)))
        totals, means, within = map(np.array, zip(*parts, strict=True))
        whole = np.where(totals.any(axis=0), totals.sum(axis=0), 1)
        mean = (totals * means).sum(axis=0) / whole
        return mean, np.sqrt((within + totals * (means - mean) ** 2).sum(axis=0) / whole)

    def __len__(self) -> int:
        return len(self.features)

    @cached_property
    def key(self) -> bytes:
        """Equal for equal encodings."""
        return self.features.tobytes()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Encoding) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    @cached_property
    def is_affine(self) -> bool:
        """Whether no feature is clipped or filled."""
        clipped = np.isfinite(self.features["lower"]) | np.isfinite(self.features["upper"])
        return not clipped.any() and bool(np.isnan(self.features["fill"]).all())

    @cached_property
    def _in_order(self) -> bool:
        return bool((self.source == np.arange(len(self))).all())

    @property
    def transforms(self) -> Transforms:
        return tuple(Transform(k).name if k else None for k in self.features["transform"].tolist())

    @property
    def logged(self) -> Array:
        """The columns that have to be positive."""
        return np.unique(self.source[self.features["transform"] == Transform.log])

    def scales_like(self, other: Encoding) -> bool:
        """Whether the other begins with the same offsets and scales, up to rounding."""
        ours, theirs = (np.array([e.offset, e.scale])[:, : len(self)] for e in (self, other))
        return ours.shape == theirs.shape and bool((abs(ours - theirs) <= 1e-9 * self.scale).all())

    def take(self, chosen: Sequence[int]) -> Encoding:
        """For some of the targets."""
        features = self.features[list(chosen)]
        features["source"] = np.arange(len(features))
        return Encoding(features)

    def encode(self, values: Array) -> Array:
        """From ``[..., column]`` to ``[..., feature]``."""
        if not (self._in_order and values.shape[-1] == len(self)):
            values = values[..., self.source]
        scaled = unclipped(self.features, values)
        return scaled if self.is_affine else finished(self.features, values, scaled)

    def decode(self, scaled: Array) -> Array:
        return self.untransformed(scaled * self.scale + self.offset)

    def transformed(self, values: Array) -> Array:
        return self._formula("forward", values) if self.has_transforms else values

    def untransformed(self, values: Array) -> Array:
        """Past the largest float64, the result is infinite."""
        if not self.has_transforms:
            return values
        with np.errstate(over="ignore"):
            return self._formula("inverse", values)

    def stretch(self, values: Array) -> Array:
        """The derivative of each value by its transform."""
        return self._formula("stretch", values)

    def _formula(self, name: str, values: Array) -> Array:
        return by_transform(name, self.features, values)

    def require_domain(self, values: Array, subject: Any, names: Names, labels: Any = None) -> None:
        if not (self.has_transforms and len(logged := self.logged)):
            return
        for rows in row_chunks(len(values), len(logged)):
            if (wrong := values[rows, logged] <= 0).any():
                row, place = first_true(wrong)
                index = rows.start + row, logged[place]
                raise InputError(
                    subject,
                    f" has {values[index]:g} at ",
                    cell_at(index, names, labels),
                    ", but the 'log' transform needs positive values ('asinh' takes any)",
                )


def parse_transforms(given: Any, columns: Columns, option: Option) -> Encoding:
    """One transform for all columns of numbers, a list of them, or a dict by name or number."""
    count, names = len(columns), columns.names
    chosen: list[Any] = [None] * count
    if given is None or is_auto(given):
        return Encoding.identity(count)
    if isinstance(given, Mapping):
        for key, transform in given.items():
            chosen[columns.place(key, option)] = transform
    elif isinstance(given, Sequence | np.ndarray) and not isinstance(given, str):
        if len(given) != columns.plain:
            raise InputError(option, f" has {len(given)} entries for {columns.plain} columns")
        chosen[: columns.plain] = given
    else:
        for variable in columns.variables:
            chosen[variable.columns[0]] = None if variable.levels else given
    for column, transform in enumerate(chosen):
        if transform is not None and not (
            isinstance(transform, str) and transform in TRANSFORM_NAMES
        ):
            raise InputError(
                option,
                f" must be None, {' or '.join(map(repr, TRANSFORM_NAMES))}, not {transform!r} for ",
                column_at(column, names),
            )
    return Encoding.identity(count, tuple(transform and str(transform) for transform in chosen))
