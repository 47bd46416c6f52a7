"""The zoo's models with a domain and with each kind of uncertainty, and rows near and far."""

from dataclasses import replace
from functools import cache

import numpy as np
from zoo import specimen

import bpfast
from bpfast.model.bands import Bands
from bpfast.model.domain import Domain
from bpfast.model.error_profile import ErrorProfile
from bpfast.model.uncertainty import Posterior, Residuals


def _profiles(case, random):
    """The first output's is flat, unless it is the only one."""
    x, (n, m) = case.with_nan(case.x), map(len, (case.model.inputs, case.model.outputs))
    sources = np.array([0, 0, n - 1, min(1, n - 1), n])
    table = np.column_stack([x, random.normal(size=len(x))])
    knots = np.nanquantile(table[:, sources], [0.2, 0.7], axis=0).T
    profiles = [ErrorProfile(sources, knots, random.normal(0, 0.5, 5)) for _ in range(m)]
    return (ErrorProfile.flat(), *profiles[1:]) if m > 1 else tuple(profiles)


def _residuals(case, random):
    errors = random.normal(0, 0.2, (60, len(case.model.outputs)))
    return Residuals.of(errors, np.ones(errors.shape))


def _bands(case, random):
    parts = random.uniform(0.2, 0.8, (3, len(case.model.outputs)))
    return Bands(_residuals(case, random), _profiles(case, random), *parts * [[1], [1], [0.1]])


def _posterior(case, random):
    member = case.model.committee[0]
    weights, m = member.net.shape.weights, len(member.outputs)
    axes = np.linalg.qr(random.normal(size=(weights, min(weights, 30))))[0]
    curvatures, noise = random.uniform(0, 99, axes.shape[1]), random.uniform(0.01, 0.02, m)
    return Posterior(member, 3.0, axes, curvatures, noise, 50 * noise, _profiles(case, random))


UNCERTAIN = {
    "bands": ("encoded", _bands, 200),
    "bands of fractions": ("fractions", _bands, 200),
    "bands of few rows": ("single", _bands, 23),  # whose mixture has fewer axes than columns
    "posterior": ("encoded", _posterior, 23),
    "posterior of a line": ("line", _posterior, 4),  # with every axis, and no mixture
    "residuals": ("transformed", _residuals, 23),
}


@cache
def uncertain(name):
    """The model, and rows to try."""
    kind, make, count = UNCERTAIN[name]
    case, random = specimen(kind), np.random.default_rng(1)
    x = case.with_nan(case.x)
    seen = x[np.arange(count) % len(x)] * random.uniform(0.9, 1.1, (count, x.shape[1]))
    slopes = np.ones(seen.shape) / np.nanstd(x, axis=0)
    domain = Domain.around(case.model.inputs, seen, np.ones(count), slopes)
    if len(domain.flagged):  # as if two gaps had never met, nor a gap and its absence
        first, columns = x.shape[1], len(domain.slopes)
        pairs = np.array([[first, first + 1], [first + 2, first + columns]])
        domain = replace(domain, unseen_pairs=pairs)
    model = replace(case.model, uncertainty=make(case, random), domain=domain)
    return model, np.vstack([case.x, x * random.uniform(0.3, 2, x.shape)])


def expected_intervals(model, x, level):
    """For an observation, and then for the curve, which is NaN if the model has none."""
    ends = model.predict_interval(x, level)
    try:
        return np.array([*ends, *model.predict_interval(x, level, "curve")])
    except bpfast.InputError:
        return np.array([*ends, *np.full(np.shape(ends), np.nan)])
