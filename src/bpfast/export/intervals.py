"""The bounds of ``Model.predict_interval`` for one sample, for each kind of uncertainty."""

from __future__ import annotations

from collections.abc import Sequence
from math import pi, sqrt
from typing import NamedTuple

import numpy as np

from bpfast.export.arithmetic import Arithmetic
from bpfast.export.graph import (
    Constant,
    Node,
    Value,
    apply,
    between,
    hypot,
    joined,
    linear,
    stored,
    sum_of_squares,
)
from bpfast.model.bands import MAX_GROWTH, Bands
from bpfast.model.deferred import resolved
from bpfast.model.error_profile import ErrorProfile
from bpfast.model.model import Model
from bpfast.model.uncertainty import Posterior, Residuals, normal_half_width
from bpfast.utils.errors import InputError

MAX_UNCERTAINTY_VALUES = 250_000  # a posterior has the square of its weights: 5 MB of source
NEWTON_STEPS = 5  # towards a normal quantile, the last of which changes it by about 1e-13


class Interval(NamedTuple):
    low: Node
    high: Node


def why_no_intervals(model: Model) -> str | None:
    """None if they can be exported, and otherwise a clause that says why not."""
    if model.classes is not None:
        return "a classifier has probabilities instead"
    if model.uncertainty is None:
        return "the model has no out-of-sample errors to build them from"
    if model.uncertainty.size > MAX_UNCERTAINTY_VALUES:
        return f"they would take {model.uncertainty.size:,} more numbers, so ask Python for them"
    try:
        resolved(model.uncertainty)
    except InputError as error:
        return str(error)
    return None


def has_curve_intervals(model: Model) -> bool:
    """Of a model that has intervals: whether they can leave out the noise."""
    return not isinstance(resolved(model.uncertainty), Residuals)


def interval(arithmetic: Arithmetic, level: Value, noisy: Value = 1.0) -> Interval:
    """``level`` lies between 0 and 1. ``noisy`` is 1 for an observation, and 0 for the curve.
    Either may be a node of one cell, which the exported code is given when it runs."""
    source = resolved(arithmetic.model.uncertainty)
    normal = _normal_half_width(level)
    if isinstance(source, Residuals):
        half = _quantiles(source, level, normal)
    elif isinstance(source, Bands):
        half = _of_bands(arithmetic, source, level, normal, noisy)
    else:
        half = _of_posterior(arithmetic, source, noisy) * normal
    half, mean = stored("half", half), arithmetic.scaled_mean
    return Interval(arithmetic.bound(mean - half), arithmetic.bound(mean + half))


def _normal_half_width(level: Value) -> Value:
    """By Newton's method on the logarithm of the tail, which is concave, from an upper bound."""
    if not isinstance(level, Node):
        return normal_half_width(level)
    wanted = stored("wanted", apply("log", 1.0 - level))
    z = stored("normal", apply("sqrt", wanted * -2.0))
    for _ in range(NEWTON_STEPS):
        tail = apply("erfc", z * sqrt(0.5))
        over_density = apply("exp", z * z * 0.5) * sqrt(pi / 2)
        z = stored("normal", z + (apply("log", tail) - wanted) * tail * over_density)
    return z


def _quantiles(residuals: Residuals, level: Value, normal: Value) -> Node:
    if not isinstance(level, Node):
        return Constant("quantiles", residuals.at(level))
    levels = np.append(0, residuals.levels)
    widths = np.maximum(np.diff(levels), 1e-30)  # two levels may be the same
    ramps = (level - Constant("levels", levels[:-1])) / Constant("levels", widths)
    rises = np.diff(residuals.sizes, axis=0, prepend=0)
    beyond = apply("at_least", normal / normal_half_width(float(levels[-1])), 1.0)
    return stored("quantiles", linear("rises", between(ramps, 0.0, 1.0), rises) * beyond)


def _of_bands(
    arithmetic: Arithmetic, bands: Bands, level: Value, normal: Value, noisy: Value
) -> Node:
    novelty, maths = arithmetic.novelty, arithmetic.maths
    growth = stored("growth", between(novelty.value, 1.0, MAX_GROWTH))
    shares = Constant("noise", bands.noise) * noisy
    shares = shares + Constant("doubt", bands.doubt) * (growth * growth)
    near = _quantiles(bands.quantiles, level, normal) * _factors(arithmetic, bands.profiles)
    excess = maths.saturated(novelty.excess, maths.huge ** (1 / 3))
    square = excess * excess
    far = stored("far", square / apply("sqrt", square * excess + 1.0) * normal)
    far = apply("abs", far * Constant("deviation", bands.deviation)) + 1 / maths.huge
    return hypot(stored("near", near * apply("sqrt", shares)), stored("far", far))


def _of_posterior(arithmetic: Arithmetic, posterior: Posterior, noisy: Value) -> Node:
    """The standard deviation."""
    maths, axes, leverages = arithmetic.maths, posterior.axes, []
    sizes = Constant("axis_sizes", (posterior.curvatures + posterior.decay) ** -0.5)
    for slopes in arithmetic.weight_slopes(posterior.member):
        slopes = stored("by_weight", maths.saturated(slopes, maths.huge**0.25))
        along = linear("weight_axes", slopes, axes)
        leverage = sum_of_squares(along * sizes)
        if axes.shape[1] < len(axes):
            across = slopes - linear("weight_axes", along, axes.T)
            leverage = leverage + sum_of_squares(across) / float(posterior.decay)
        leverages.append(leverage)
    factors = _factors(arithmetic, posterior.profiles)
    local = Constant("noise", posterior.relative_noise) * noisy * factors * factors
    deviation = Constant("deviation", np.sqrt(posterior.noise))
    return apply("sqrt", local + joined("leverage", *leverages)) * deviation


def _factors(arithmetic: Arithmetic, profiles: Sequence[ErrorProfile]) -> Value:
    """``error_profile.factors``"""
    if not any(len(profile.rises) for profile in profiles):
        return 1.0
    count, logs = arithmetic.x.shape[1], list[Node]()
    table = joined("table", arithmetic.x, arithmetic.scaled_mean)
    gaps = joined("table_gaps", arithmetic.gap, Constant("zeros", np.zeros(len(profiles))))
    for output, profile in enumerate(profiles):
        if not len(profile.rises):
            logs.append(Constant("zeros", 0.0))
            continue
        columns = np.where(profile.sources < count, profile.sources, count + output)
        start, end = (Constant("knots", knots) for knots in profile.knots.T)
        ramps = between(table.columns(columns), start, end) - start
        ramps = ramps / Constant("knots", np.diff(profile.knots).T) - 0.5
        if arithmetic.model.inputs.gaps.any():
            ramps = apply("if_less", 0.0, gaps.columns(columns), 0.0, ramps)
        logs.append(linear("rises", ramps, profile.rises[:, None]))
    return stored("profile", apply("exp", joined("logs", *logs)))
