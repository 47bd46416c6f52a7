"""What each level of a category adds to a regression, as random effects (Laird and Ware, 1982)."""

from __future__ import annotations

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from bpfast.data.splits import Split
from bpfast.utils.arrays import Array

FOLDS = 5  # an estimate from four fifths of the rows is nearly as good as one from them all
EM_STEPS = 12  # they leave an idle term a variance that CHANCE covers
# An effect's variance must exceed the noise's times the sum of these two:
CHANCE = 0.15  # over the rows of a level; about twice what noise alone shows
NEGLIGIBLE = 0.001  # since no error would show it
MAX_WIDTH = 32  # of an embedding


class Levels(NamedTuple):
    """One category, in the rows that train."""

    size: int
    places: Array  # each row's level, or ``size`` if the row is not to be learnt from
    folds: Array

    @classmethod
    def of(cls, count: int, places: Array, split: Split, random: np.random.Generator) -> Levels:
        """Each level's units are divided into folds: at random, or in the order of a log. A level
        with only one unit cannot be told from that unit, so it gets no effect."""
        places = np.nan_to_num(places, nan=count).astype(int)
        units = split.units
        if split.kind == "shuffle":
            units = random.permutation(split.count)[units]
        pairs, pair = np.unique(places * split.count + units, return_inverse=True)
        sizes = np.bincount(pairs // split.count, minlength=count + 1)
        ranks = pair - (sizes.cumsum() - sizes)[places]
        folds = ranks * FOLDS // sizes[places]
        return cls(count, np.where(sizes[places] > 1, places, count), folds)

    def sums(self, values: Array) -> Array:
        """``[fold, level]``."""
        cells = self.folds * (self.size + 1) + self.places
        return np.bincount(cells, values, FOLDS * (self.size + 1)).reshape(FOLDS, -1)[:, :-1]


class Effects(NamedTuple):
    """Of the levels on one target: ``[level, term]``, in standard deviations of the noise."""

    whole: Array
    crossed: Array  # [fold, level, term]: each without the rows of that fold
    fitted: Array  # what they add to each row, in the target's units

    @classmethod
    def of(cls, levels: Levels, terms: Array, residuals: Array, weights: Array) -> Effects:
        """``terms`` is ``[term, row]``, and orthonormal. Each level has its own coefficients, from
        a normal prior whose covariance is estimated from all levels."""
        count, weights = len(terms), weights * (levels.places < levels.size)
        grams = np.empty((FOLDS, levels.size, count, count))
        for i, j in combinations_with_replacement(range(count), 2):
            grams[..., i, j] = grams[..., j, i] = levels.sums(weights * terms[i] * terms[j])
        moments = np.stack([levels.sums(weights * residuals * term) for term in terms], axis=-1)
        gram, moment, squares = grams.sum(axis=0), moments.sum(axis=0), weights @ residuals**2
        if not squares > 0:
            return cls(0 * moment, 0 * moments, np.zeros(len(residuals)))
        rows, seen = weights.sum(), gram.any(axis=(1, 2))
        noise = squares / rows / 2
        prior, least = np.eye(count) * noise / count, 1e-10 * noise  # an exact fit has no noise
        for _ in range(EM_STEPS):
            precision = noise * np.linalg.inv(prior + least * np.eye(count))
            inverse = np.linalg.inv(gram + precision)
            whole = np.einsum("lij,lj->li", inverse, moment)
            prior = whole.T @ whole / seen.sum() + noise * inverse[seen].mean(axis=0)
            misfit = squares + np.vdot(whole, np.einsum("lij,lj->li", gram, whole) - 2 * moment)
            noise = max((misfit + noise * np.vdot(inverse, gram)) / rows, least)
        crossed = [
            np.linalg.solve(gram - own + precision, (moment - part)[..., None])[..., 0]
            for own, part in zip(grams, moments, strict=True)
        ]
        padded = np.vstack([whole, np.zeros(count)])
        fitted = sum(own[levels.places] * term for own, term in zip(padded.T, terms, strict=True))
        return cls(whole / np.sqrt(noise), np.array(crossed) / np.sqrt(noise), np.asarray(fitted))


def principal_effects(levels: Levels, effects: list[Effects]) -> tuple[Array, Array]:
    """The components of the effects on all targets that are more than chance, and at least one.
    They come as ``[level, component]``, and as ``[row, component]`` without each row's own fold."""
    whole = np.hstack([each.whole for each in effects])
    rows = np.bincount(levels.places, minlength=levels.size + 1)[:-1]
    shares = rows / max(rows.sum(), 1)
    _, sizes, axes = np.linalg.svd(whole * np.sqrt(shares)[:, None], full_matrices=False)
    # Among many terms, the largest chance variance grows as in Marchenko and Pastur's law.
    chance = CHANCE * (1 + np.sqrt(whole.shape[1] / levels.size)) ** 2
    least = chance * np.count_nonzero(rows) / max(rows.sum(), 1) + NEGLIGIBLE
    axes = axes[: np.clip(np.sum(sizes**2 > least), 1, MAX_WIDTH)].T
    crossed = np.concatenate([each.crossed for each in effects], axis=-1) @ axes
    crossed = np.pad(crossed, [(0, 0), (0, 1), (0, 0)])
    return whole @ axes, crossed[levels.folds, levels.places]
