"""Prediction intervals from held-out errors, which follow the place."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bpfast.model.domain import Domain
from bpfast.model.error_profile import ErrorProfile, factors
from bpfast.model.uncertainty import Posterior, Residuals, normal_half_width
from bpfast.utils.arrays import Array

MAX_GROWTH = 10.0  # of the doubt with novelty; further out, the distance itself takes over


@dataclass(frozen=True, eq=False)
class Bands:
    """An error has three parts: the noise, the doubt about the curve among the rows, and what the
    curve may do away from them. Each array has an entry for each output."""

    quantiles: Residuals  # of the errors, each divided by its profile's factor
    profiles: tuple[ErrorProfile, ...]
    noise: Array  # as a share of those errors' variance
    doubt: Array  # likewise
    deviation: Array  # of the scaled targets

    @property
    def size(self) -> int:
        return self.quantiles.size

    def half_width(self, level: float, x: Array, mean: Array, domain: Domain, noisy: bool) -> Array:
        # As a linear model's standard error does, the doubt grows in step with the distance.
        novelty = domain.novelty(x)
        growth = np.minimum(np.maximum(novelty, 1), MAX_GROWTH)
        shares = noisy * self.noise + self.doubt * growth[:, None] ** 2
        near = self.quantiles.at(level) * factors(self.profiles, x, mean) * np.sqrt(shares)
        # A smooth curve leaves its tangent with the square of the distance, then wanders at random.
        if len(novel := (novelty > 1).nonzero()[0]):  # the other rows have no excess
            excess = domain.excess(x[novel])[:, None]
            far = excess**2 / np.sqrt(1 + excess**3) * self.deviation
            near[novel] = np.hypot(near[novel], normal_half_width(level) * far)
        return near

    def widened(self, by: Array) -> Bands:
        return replace(self, quantiles=self.quantiles.widened(by))


Uncertainty = Bands | Residuals | Posterior
