"""A Gaussian process on standardised rows, with its hyperparameters set by the evidence."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from bpfast.training.pilot.covariances import (
    Covariance,
    linear_kernel,
    matern,
    product,
    product_with_slopes,
)
from bpfast.utils.arrays import Array, row_chunks

JITTER = 1e-14  # times the root of the rows: what rounding does to the covariance's eigenvalues
FEW_ROWS = 20  # fewer cannot tell noise from signal, and the prior then leans to following them
# Above this noise, so many steps that gain under so many nats end a climb. Below, it may yet leap.
SETTLED_NOISE, PATIENCE, FLAT = 1e-3, 4, 0.25
# Single precision halves the time of predicting many rows. This much noise hides its rounding, and
# the squares of inputs within this reach do not overflow.
MANY_ROWS, SINGLE_NOISE, SINGLE_REACH = 20_000, 1e-3, 1e12


class Sample(NamedTuple):
    x: Array
    y: Array  # one target
    weight: Array  # the inverse of each row's relative noise variance
    slopes: Array | None = None  # of y by x, with NaN where unknown

    def take(self, chosen: Array | slice) -> Sample:
        return Sample(*(None if part is None else part[chosen] for part in self))  # type: ignore[arg-type]

    @property
    def slope_cells(self) -> tuple[Array, Array]:
        """The column and the row of each known slope."""
        known = np.zeros((0, 0), bool) if self.slopes is None else ~np.isnan(self.slopes.T)
        return np.nonzero(known)  # type: ignore[return-value]

    @property
    def observations(self) -> Array:
        """The targets, and then the known slopes."""
        return self.y if self.slopes is None else np.append(self.y, self.slopes.T[self.slope_cells])

    def weights(self, of_slopes: float = 1.0) -> Array:
        """Of the observations."""
        return np.append(self.weight, of_slopes * self.weight[self.slope_cells[1]])

    def lines(self) -> Array:
        """What a linear model's terms, the intercept last, are for each observation."""
        inputs = self.x.shape[1]
        values = np.column_stack([self.x / np.sqrt(inputs), np.ones(len(self.x))])
        slopes = np.arange(inputs + 1) == self.slope_cells[0][:, None]
        return np.vstack([values, slopes / np.sqrt(inputs)])


@dataclass(frozen=True, eq=False)
class Process:
    """The covariance is a kernel, plus ``linear`` times that of a linear model, plus ``noise``.

    Without ``mixing`` the kernel is Matérn's 5/2, which suits rough functions and is cheap for any
    number of inputs. With it, the kernel is the product over the inputs of ``1 - mixing + mixing *
    exp(-(frequency * distance)**2 / 2)``. That is smooth, and it learns when inputs act apart.
    Only that one can take a sample with slopes, for which it needs a ``slope_noise``.
    """

    frequencies: Array  # one over each input's length scale
    mixing: Array | None = None
    linear: float = 0.1
    noise: float = 0.02
    evidence: float = -np.inf  # the log likelihood with the prior, less that of pure noise
    noise_share: float = 1.0  # of the variance of the targets that it was fitted to
    slope_noise: float | None = None

    @classmethod
    def first(cls, inputs: int, smooth: bool, detail: float = 1.0, noise: float = 0.02) -> Process:
        mixing = np.full(inputs, 0.5) if smooth else None
        return cls(np.full(inputs, detail / np.sqrt(inputs)), mixing, noise=noise)

    def covariance(self, a: Array, b: Array) -> Array:
        return self._kernel(a, b)[0] + linear_kernel(a, b, self.linear)

    def nugget(self, rows: Sample) -> Array:
        weights = rows.weights(self.noise / (self.slope_noise or 1))
        return self.noise / weights + JITTER * (1 + self.linear) * np.sqrt(len(weights))

    def whitener(self, rows: Sample) -> Array:
        """The inverse of the covariance's Cholesky factor."""
        (kernel, _), line = self._among(rows)
        return _inverse_factor(kernel + line + np.diag(self.nugget(rows)))

    def left_out(self, rows: Sample) -> tuple[Array, Array]:
        """Each row's residual if the others predict it, and its variance in the kernel's unit."""
        root = self.whitener(rows)
        precision = np.einsum("rc,rc->c", root, root)
        return root.T @ (root @ rows.y) / precision, 1 / precision

    def predict(
        self,
        rows: Sample,
        x: Array,
        encode: Callable[[Array], Array] = np.asarray,
        at: Any = None,
        stop: Callable[[], bool] = bool,
    ) -> tuple[Array, Array]:
        """The mean for the rows ``at`` of ``x``, and its variance in the kernel's unit. If told to
        stop on a long table, it leaves NaN for the rows that it has not reached."""
        at = np.arange(len(x)) if at is None else at
        root, (mean, variance) = self.whitener(rows), np.full((2, len(at)), np.nan)
        quick = len(at) > MANY_ROWS and self.noise > SINGLE_NOISE * (1 + self.linear)
        root, own, white = (
            a.astype("f4" if quick else "f8") for a in (root, rows.x, root @ rows.y)
        )
        for chunk in row_chunks(len(at), len(rows.y)):
            if chunk.start > MANY_ROWS and stop():
                break
            new = encode(x[at[chunk]])
            near = new.clip(-SINGLE_REACH, SINGLE_REACH).astype("f4") if quick else new
            along = root @ self.covariance(own, near)
            prior = 1 + self.linear * (1 + np.mean(near**2, axis=1))
            mean[chunk], variance[chunk] = (
                white @ along,
                prior - np.einsum("rc,rc->c", along, along),
            )
        return mean, np.maximum(variance, 0)

    def fitted(self, rows: Sample, steps: int, stop: Callable[[], bool] = bool) -> Process:
        """Climbs the evidence by Rprop, which needs no line search and no scaling."""
        best, place = replace(self, evidence=-np.inf), self._coordinates()
        lengths, last = np.full(len(place), 0.3), np.zeros(len(place))
        noises = slice(-len(self._noises), None)
        longest = np.ones(len(place))
        longest[noises] = 2.5  # they have 30 e-folds to cross
        bests = [-np.inf] * PATIENCE
        for _ in range(steps):
            trial = self._at(place)
            try:
                evidence, slope, variance = trial._evidence(rows)
            except np.linalg.LinAlgError:  # too little noise for float64
                place[noises] += 2
                continue
            if evidence > best.evidence:
                best = replace(trial, evidence=evidence, noise_share=trial.noise * variance)
            bests.append(best.evidence)
            if stop() or (best.noise > SETTLED_NOISE and bests[-1] < bests[-1 - PATIENCE] + FLAT):
                break
            direction = np.sign(np.nan_to_num(slope))
            agrees = direction * last
            lengths = np.clip(
                lengths * np.where(agrees > 0, 1.4, np.where(agrees < 0, 0.5, 1)), 1e-3, longest
            )
            last = np.where(agrees < 0, 0, direction)
            place = np.clip(place + last * lengths, -32, 8)
        return best

    @property
    def active(self) -> Array:
        return np.flatnonzero(self.frequencies)

    @property
    def _noises(self) -> list[float]:
        return [self.noise] if self.slope_noise is None else [self.slope_noise, self.noise]

    def _coordinates(self) -> Array:
        odds: Any = [] if self.mixing is None else 1 / (1 / self.mixing[self.active] - 1)
        return np.log([*self.frequencies[self.active], *odds, self.linear, *self._noises])

    def _at(self, place: Array) -> Process:
        values, active, count = np.exp(place), self.active, len(self.active)
        frequencies, mixing = np.zeros((2, len(self.frequencies)))
        frequencies[active] = values[:count]
        if self.mixing is not None:
            mixing[active] = 1 / (1 + 1 / values[count : 2 * count])
        return Process(
            frequencies,
            None if self.mixing is None else mixing,
            linear=values[-1 - len(self._noises)],
            noise=values[-1],
            slope_noise=self.slope_noise and values[-2],
        )

    def _evidence(self, rows: Sample) -> tuple[float, Array, float]:
        """Also its slope by ``_coordinates``, and the kernel's best unit over y's variance."""
        y, weight = rows.observations, rows.weights()
        count, ((kernel, slopes), line) = len(y), self._among(rows)
        root = _inverse_factor(kernel + line + np.diag(self.nugget(rows)))
        white = root @ y
        variance, pull = max(white @ white / count, 1e-300), root.T @ white
        by_entry = (np.outer(pull, pull / variance) - root.T @ root) / 2
        on_values, on_slopes = map(np.sum, np.split(by_entry.diagonal() / weight, [len(rows.y)]))
        by_noise = np.multiply(self._noises, [on_slopes, on_values][-len(self._noises) :])
        slope = np.concatenate([slopes(by_entry), [np.vdot(by_entry, line)], by_noise])
        noise_alone = max(weight @ y**2 / count, 1e-300)
        evidence = np.log(root.diagonal() / np.sqrt(weight)).sum()
        prior, prior_slope = self._prior(count)
        unit = variance / noise_alone
        return evidence - count / 2 * np.log(unit) + prior, slope + prior_slope, unit

    def _prior(self, rows: int) -> tuple[float, Array]:
        """Weak: against detail much finer than the rows' spread, and against extreme mixing."""
        place, count = self._coordinates(), len(self.active)
        excess = np.zeros(len(place))
        excess[:count] = np.maximum(place[:count] + np.log(max(count, 1)) / 2, 0) / 1.5
        odds = slice(count, -1 - len(self._noises))
        excess[odds] = place[odds] / 3
        slope = -excess / np.where(np.arange(len(place)) < count, 1.5, 3)
        # Up to 4 nats, over the 13 e-folds from a noise that is as good as none.
        slope[-1] = -0.3 * max(0, 1 - rows / FEW_ROWS) * (place[-1] > -13)
        return -excess @ excess / 2 + slope[-1] * (place[-1] + 13), slope

    def _among(self, rows: Sample) -> tuple[Covariance, Array]:
        """The kernel and the linear model's covariance, among the observations."""
        if rows.slopes is None:
            return self._kernel(rows.x, rows.x), linear_kernel(rows.x, rows.x, self.linear)
        assert self.mixing is not None
        lines, known = rows.lines(), ~np.isnan(rows.slopes)
        kernel = product_with_slopes(rows.x, self.frequencies, self.mixing, known)
        return kernel, self.linear * (lines @ lines.T)

    def _kernel(self, a: Array, b: Array) -> Covariance:
        active = self.active
        a, b = (x[:, active] * self.frequencies[active].astype(x.dtype) for x in (a, b))
        return matern(a, b) if self.mixing is None else product(a, b, self.mixing[active])


def _inverse_factor(covariance: Array) -> Array:
    return _inverse_lower(np.linalg.cholesky(covariance))


def _inverse_lower(lower: Array) -> Array:
    """By halves, which takes a sixth of the work of NumPy's general inverse. SciPy has a routine
    for it, but importing that takes longer than a small table's whole fit."""
    if len(lower) <= 32:
        return np.linalg.inv(lower)
    half, inverse = len(lower) // 2, np.zeros_like(lower)
    top = inverse[:half, :half] = _inverse_lower(lower[:half, :half])
    bottom = inverse[half:, half:] = _inverse_lower(lower[half:, half:])
    inverse[half:, :half] = -bottom @ (lower[half:, :half] @ top)
    return inverse
