"""Learns a model's domain and intervals from samples of its rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bpfast.data.columns import Columns
from bpfast.data.dataset import Dataset
from bpfast.kernels.contract import Source
from bpfast.kernels.rows import Rows
from bpfast.model.bands import Bands
from bpfast.model.domain import Domain
from bpfast.model.error_profile import FOLDS, ErrorProfile
from bpfast.model.model import Model
from bpfast.model.predictions import Predictions
from bpfast.model.uncertainty import (
    Posterior,
    Residuals,
    fitted_targets,
    normal_half_width,
    weighted_sums,
)
from bpfast.utils.arrays import Array, divide_up, row_chunks
from bpfast.utils.limits import LARGEST_TRAINED
from bpfast.utils.random import Purpose, generator

MAX_SLOPE_ROWS, MAX_SLOPES = 256, 2**22
MAX_PROFILE_INPUTS = 32  # the steepest are taken
MAX_PROFILE_COLUMNS = 512  # for all outputs together, which bounds the time
MAX_NEIGHBOUR_ROWS = 1000
MIN_VARIANCE = 1e-100  # it keeps the shares of an exact fit's errors finite


class Errors(NamedTuple):
    """One output's, in scaled units, on the rows that have a value of it."""

    rows: Array
    values: Array
    weights: Array
    sigma: Array | None
    profile: ErrorProfile
    factors: Array  # each row's, by a profile that has not seen its error

    def mean(self, values: Array) -> float:
        return float(np.average(values, weights=self.weights))


@np.errstate(all="ignore")
def domain_of(
    model: Model, inputs: Columns, x: Array, each: Array | float, parts: Array | None = None
) -> Domain:
    """As ``Domain.around``. ``inputs`` has any wider ranges."""
    count = np.clip(MAX_SLOPES // (len(model.inputs) * len(model.outputs)), 1, MAX_SLOPE_ROWS)
    order = generator(0, Purpose.domain, 1).permutation(len(x))  # the slopes are of the first
    x, each = x[order], np.broadcast_to(each, len(x))[order]
    slopes = np.zeros((len(x[:count]), len(inputs)))
    if model.classes is None:
        dy_dx = np.empty((len(slopes), len(model.outputs), len(inputs)))
        deviation = _deviation(model, x[:count], dy_dx) * model.target_encoding.scale
        dy_dx /= np.where(deviation > 0, deviation, np.inf)[:, None]
        slopes = abs(dy_dx).max(axis=1)
    return Domain.around(inputs, x, each, slopes, None if parts is None else parts[order])


@np.errstate(all="ignore")
def bands_of(
    model: Model,
    held: Predictions,
    trained: Predictions,
    independent: bool,
    narrowing: float | Array = 1.0,
    seen_share: float = 1.0,
) -> Bands:
    """``held`` has predictions by nets that did not train on its rows, and ``trained`` the model's
    own for rows that it did train on. With as many rows, its errors would be ``narrowing`` times
    those nets', which had only ``seen_share`` of them."""
    targets, domain = model.target_encoding, model.known_domain
    own, y = targets.encode(Predictions.of(model, held.data).outputs), targets.encode(held.data.y)
    sizes, weights = np.zeros((2, *y.shape))
    neighbours = _neighbours(domain.points(held.data.x) * domain.slopes)
    profiles, shares, kept = [], [], np.broadcast_to(narrowing, len(targets))
    for output, errors in enumerate(_errors_of(model, held, independent)):
        rows, values = errors.rows, errors.values / errors.factors
        sigma = None if errors.sigma is None else errors.sigma / errors.factors
        unit = max(abs(values).max(), 0 if sigma is None else sigma.max()) or 1.0
        values = values / unit  # so that no square overflows
        held_out = errors.mean(values**2)
        residuals = np.full(len(y), np.nan)
        residuals[rows] = (own - y)[rows, output] / errors.factors / unit
        if errors.mean((residuals[rows] - values) ** 2) > 1e-6 * held_out:
            # For a linear smoother, the mean product of a row's two errors is the noise variance.
            lasting = errors.mean(residuals[rows] * values)
        else:
            lasting = held_out * _share_by_training_error(model, trained, output, errors)
        variance = max(held_out * kept[output] ** 2, MIN_VARIANCE)
        lasting = np.clip(np.nan_to_num(lasting), 0, variance)
        # The rest falls as one over the rows, unless they resemble each other.
        total = lasting + (variance - lasting) * (seen_share if independent else 1)
        # What every net misses alike lasts too, but is no noise: neighbours miss it alike.
        halves = (residuals[neighbours[0]] - residuals[neighbours[1]]) ** 2 / 2
        halves, noise = halves[np.isfinite(halves)], lasting
        if len(halves):
            noise = min(noise, _at_most(halves.mean(), len(halves) / 2))
        doubt = total - noise
        sizes[rows, output], weights[rows, output] = kept[output] * values, errors.weights
        if sigma is not None:
            known = errors.mean((sigma / unit) ** 2)
            unexplained = max(noise - _at_most(known, len(rows)), 0)
            noise, doubt = known, doubt + unexplained
            if not unexplained:  # the stated errors hold, and tell more than a sample of them
                levels = np.arange(1, len(rows) + 1) / (len(rows) + 1)
                sizes[rows, output] = [np.sqrt(known) * normal_half_width(at) for at in levels]
                weights[rows, output], variance = 1, known
        doubt = max(doubt, noise / max(domain.counts.sum(), len(rows)))  # even a mean has that
        sizes[:, output] *= unit
        profiles.append(errors.profile)
        shares.append([noise / variance, doubt / variance])
    # The domain's slopes are in units of this.
    deviation = _deviation(model, trained.data.x)
    noise_shares, doubt_shares = np.array(shares).T
    return Bands(
        Residuals.of(sizes, weights), tuple(profiles), noise_shares, doubt_shares, deviation
    )


@np.errstate(all="ignore")
def posterior_of(
    model: Model, decay: float, rows: Rows, errors: Array, sample: Dataset
) -> Posterior:
    """Of a model of one net, from its ``errors`` on all its ``rows``, and a ``sample`` of them."""
    member, cells = model.committee[0], np.broadcast_to(rows.cell_weights, errors.shape)
    uneven = cells.max(axis=0) > cells.min(axis=0, where=cells > 0, initial=np.inf)
    if rows.columns.source == Source.slopes:  # they pin the weights down too
        slopes = fitted_targets(member.net, rows)[0][0, errors.shape[1] :].T
        errors = np.hstack([errors, slopes - rows.slopes.reshape(slopes.shape)])
        uneven[:] = True
    posterior = Posterior.of(member, decay, rows, errors)
    weighted = weighted_sums(rows, errors**2) / weighted_sums(rows, np.ones(errors.shape))
    noise, relative, profiles = posterior.noise.copy(), np.ones(len(weighted)), []
    for output, own in enumerate(_errors_of(model, Predictions.of(model, sample), True)):
        profiles.append(own.profile)
        if weighted[output] > 0 and (uneven[output] or len(own.profile.rises)):
            # Whatever the weights stand for, a new row is as noisy as the rows around it.
            relative[output] = np.mean((own.values / own.factors) ** 2) / weighted[output]
        if own.sigma is not None:  # the errors may show more noise than was stated, but not less
            known = np.mean((own.sigma / own.factors) ** 2)
            noise[output] = max(noise[output], known / relative[output])
    return replace(posterior, noise=noise, relative_noise=relative, profiles=tuple(profiles))


def _errors_of(model: Model, sample: Predictions, independent: bool) -> Iterator[Errors]:
    data, targets = sample.data, model.target_encoding
    predicted, sigma = targets.encode(sample.outputs), data.scaled_sigma(targets)
    errors = np.nan_to_num(predicted - targets.encode(data.y), nan=LARGEST_TRAINED)
    errors = errors.clip(-LARGEST_TRAINED, LARGEST_TRAINED)  # a prediction may have overflowed
    # Rows that resemble each other share a fold, or a chance pattern would seem to hold.
    units = np.unique(data.numbers if data.group is None else data.group, return_inverse=True)[1]
    if independent:
        units = generator(0, Purpose.domain, 2).permutation(len(units))
    folds = units * FOLDS // (units.max() + 1)
    count = min(MAX_PROFILE_INPUTS, MAX_PROFILE_COLUMNS // len(targets))
    inputs = np.argsort(-model.known_domain.slopes[: len(model.inputs)], kind="stable")[:count]
    sources = np.append(np.sort(inputs), len(model.inputs))
    for output in range(len(targets)):
        rows = np.flatnonzero(~np.isnan(data.y[:, output]))
        table = np.column_stack([data.x[rows], predicted[rows, output]])
        values, weights = errors[rows, output], data.weight[rows]
        own_sigma, known = None, ErrorProfile.flat()
        if sigma is not None:
            own_sigma = sigma[rows, output]
            known = ErrorProfile.learn(table, sources, own_sigma, weights, folds[rows])[0]
        expected = known(table)
        rest, factors = ErrorProfile.learn(
            table, sources, abs(values) / expected, weights, folds[rows]
        )
        yield Errors(rows, values, weights, own_sigma, known.times(rest), expected * factors)


def _share_by_training_error(
    model: Model, trained: Predictions, output: int, held: Errors
) -> float:
    """The noise's share of errors on rows that the model itself never saw. Their variance lies as
    far above the noise's as that of the training errors lies below it."""
    predicted, y = (
        model.target_encoding.encode(part)[:, output] for part in (trained.outputs, trained.data.y)
    )
    errors = (predicted - y) / held.profile(np.column_stack([trained.data.x, predicted]))
    known = ~np.isnan(y)
    variance = errors[known] ** 2 @ trained.data.weight[known] / trained.data.weight[known].sum()
    ratio = np.sqrt(variance / held.mean((held.values / held.factors) ** 2))
    return float(min(ratio, 1) - 1 / np.sqrt(2 * len(held.rows)))  # less its standard error


def _deviation(model: Model, x: Array, dy_dx: Array | None = None) -> Array:
    """Of the scaled predictions."""
    scaled = model.transformed_mean(x, dy_dx=dy_dx) / model.target_encoding.scale
    unit = abs(scaled).max(axis=0).clip(MIN_VARIANCE)
    return (scaled / unit).std(axis=0) * unit


def _at_most(variance: float, count: float) -> float:
    """What an estimate from so many errors may be for it: two standard errors more."""
    return variance * (1 + 2 * np.sqrt(2 / count))


def _neighbours(points: Array) -> Array:
    """Two rows: some of the points, and the nearest other one to each."""
    chosen = np.arange(
        0, len(points) * (len(points) > 1), divide_up(len(points), MAX_NEIGHBOUR_ROWS)
    )
    squares, nearest = np.vecdot(points, points), np.empty_like(chosen)
    for part in row_chunks(len(chosen), len(points)):
        distances = squares - 2 * points[chosen[part]] @ points.T
        distances[np.arange(len(distances)), chosen[part]] = np.inf
        nearest[part] = distances.argmin(axis=1)
    return np.array([chosen, nearest])
