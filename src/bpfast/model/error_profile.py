"""How the size of one output's errors changes from place to place."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bpfast.utils.arrays import Array, row_chunks

MAX_RAMPS, ROWS_PER_RAMP = 8, 10  # for each column
MAX_ALL_RAMPS = 144  # the fit's cost grows with their cube
MIN_ROWS = 24  # fewer errors cannot show a pattern that holds on others
FOLDS, STEPS = 4, 12
SPARSITY = 1.5  # times the decay that the evidence asks for: it drops columns that fit by luck
MIN_GAIN = 2.0  # in held-out log likelihood, without which the size is taken as constant
MAX_RATIO = 8.0  # of an error to its expected size: a wild one pulls no harder than that
SHRINKAGES = np.linspace(0, 1, 6)


@dataclass(frozen=True, eq=False)
class ErrorProfile:
    """A factor of the errors' size: the exponential of a sum of ramps, each of which goes from
    -1/2 to 1/2 between two knots and is 0 at a gap. So it is constant beyond the rows."""

    sources: Array  # each ramp's column: an input, or the scaled prediction after the last one
    knots: Array  # [ramp, 2]
    rises: Array

    @classmethod
    def flat(cls) -> ErrorProfile:
        return cls(np.zeros(0, int), np.zeros((0, 2)), np.zeros(0))

    @classmethod
    def learn(
        cls, table: Array, sources: Array, sizes: Array, weights: Array, folds: Array
    ) -> tuple[ErrorProfile, Array]:
        """From the sizes of errors, on the columns ``sources`` of ``table``. It comes with each
        row's factor by a profile that was fitted without the row's fold."""
        weights = weights / weights.max()
        weights = weights * weights.sum() / (weights @ weights)  # their sum is the effective rows
        if weights.sum() < MIN_ROWS or len(np.unique(folds[sizes > 0])) < FOLDS:
            return cls.flat(), np.ones(len(sizes))
        sizes, (ramps, groups) = sizes / sizes.max(), cls._on_quantiles(table, sources)
        basis, left_out = ramps._ramps(table), np.zeros(len(sizes))
        for fold in range(FOLDS):
            seen = folds != fold
            rises = _regress(basis[seen], groups, sizes[seen], weights[seen])
            left_out[~seen] = (basis[~seen] - basis.mean(axis=0)) @ rises
        likelihoods = np.array([_log_likelihood(s * left_out, sizes, weights) for s in SHRINKAGES])
        if not likelihoods.max() > likelihoods[0] + MIN_GAIN:
            return cls.flat(), np.ones(len(sizes))
        shrinkage = SHRINKAGES[likelihoods.argmax()]
        rises = shrinkage * _regress(basis, groups, sizes, weights)
        kept = abs(rises) > 1e-3  # the others change no width visibly
        left_out = np.exp(shrinkage * left_out + basis.mean(axis=0) @ rises)
        return cls(ramps.sources[kept], ramps.knots[kept], rises[kept]), left_out

    @classmethod
    def _on_quantiles(cls, table: Array, sources: Array) -> tuple[ErrorProfile, Array]:
        """Level ramps, and the group of each."""
        count = min(MAX_RAMPS, len(table) // ROWS_PER_RAMP, MAX_ALL_RAMPS // len(sources))
        # The knots lie closer towards the ends, where errors change the fastest.
        shares = (1 - np.cos(np.linspace(0, np.pi, count + 1))) / 2
        owners: list[int] = []
        groups: list[int] = []
        pairs: list[Array] = []
        for source in sources:
            values = table[~np.isnan(table[:, source]), source]
            knots = np.unique(np.quantile(values, shares)) if len(values) else values
            steps = np.column_stack([knots[:-1], knots[1:]])
            # One long ramp has a decay of its own, so a steady trend needs no licence to wiggle.
            for own in [steps, knots[None, [0, -1]]] if len(steps) > 1 else [steps]:
                owners, groups = owners + [source] * len(own), groups + [len(pairs)] * len(own)
                pairs.append(own)
        return cls(np.array(owners, int), np.vstack(pairs), np.zeros(len(owners))), np.array(groups)

    def __call__(self, table: Array) -> Array:
        return np.exp(self._ramps(table) @ self.rises)

    def times(self, other: ErrorProfile) -> ErrorProfile:
        parts = zip(vars(self).values(), vars(other).values(), strict=True)
        return ErrorProfile(*map(np.concatenate, parts))

    def _ramps(self, table: Array) -> Array:
        start, end = self.knots[:, 0], self.knots[:, 1]
        ramps = table[:, self.sources] - start
        ramps /= end - start
        ramps.clip(0, 1, out=ramps)
        ramps -= 0.5
        ramps[np.isnan(ramps)] = 0
        return ramps


def factors(profiles: Sequence[ErrorProfile], x: Array, mean: Array) -> Array:
    """``[row, output]``, from the inputs and the scaled predictions."""
    found = np.ones(mean.shape)
    uneven = {output: profile for output, profile in enumerate(profiles) if len(profile.rises)}
    for rows in row_chunks(len(x) if uneven else 0, x.shape[1] + MAX_ALL_RAMPS):
        table = np.concatenate([x[rows], mean[rows, :1]], axis=1)
        for output, profile in uneven.items():
            table[:, -1] = mean[rows, output]
            found[rows, output] = profile(table)
    return found


def _regress(basis: Array, groups: Array, sizes: Array, weights: Array) -> Array:
    """A gamma regression of the sizes by Fisher scoring, with a decay for each group of ramps that
    follows the evidence (MacKay, 1992). Sizes are less swayed by a long tail than squares."""
    basis = basis - np.average(basis, axis=0, weights=weights)
    gram, groups = basis.T * weights @ basis, np.unique(groups, return_inverse=True)[1]
    rises, decays = np.zeros(len(groups)), np.full(len(groups), 4.0)
    for _ in range(STEPS):
        ratios = sizes * np.exp(-basis @ rises)
        ratios = np.minimum(ratios / np.average(ratios, weights=weights), MAX_RATIO)
        ratios -= np.average(ratios, weights=weights)
        dispersion = max(np.average(ratios**2, weights=weights), 1e-4)
        inverse = np.linalg.inv(gram / dispersion + np.diag(decays))
        step = inverse @ (basis.T @ (weights * ratios) / dispersion - decays * rises)
        rises += step / max(1, abs(basis @ step).max() / 2)  # the quadratic model holds no further
        determined = np.bincount(groups, 1 - decays * np.diag(inverse))
        squares = np.bincount(groups, rises**2) + 1e-12
        decays = np.clip(SPARSITY * determined / squares, 0.1, 1e6)[groups]
    return rises


def _log_likelihood(logs: Array, sizes: Array, weights: Array) -> float:
    """Of Laplace errors whose size goes with ``exp(logs)``, at the best common factor."""
    mean = np.average(sizes * np.exp(-logs), weights=weights)
    return float(-weights @ logs - weights.sum() * np.log(mean))
