"""A model's outputs as a study sees them: a column for each, or for each class's probability."""

from __future__ import annotations

from typing import Any

import numpy as np

from bpfast.model.deferred import resolved
from bpfast.model.model import Model
from bpfast.model.uncertainty import Residuals, normal_half_width
from bpfast.utils.arrays import Array

TYPICAL_ROWS = 256
MAX_CLUMPING = 3.0  # near copies of rows can make it any size, which the errors do not follow


def output_names(model: Model) -> list[Any]:
    return model.outputs.labels("y") if model.classes is None else model.classes.tolist()


def predicted(model: Model, x: Array) -> Array:
    """``[row, output]``."""
    predict = model.predict if model.classes is None else model.predict_proba
    return predict(x).reshape(len(x), -1)


class Intervals:
    """The model's intervals, widened where its nets disagree more than they usually do.

    The model's own hold on average over rows like the training rows. A search is no such average:
    it is drawn to the places where the model errs in its favour. And if the rows lie in clumps,
    as one recipe at several ages does, and validation parted those, a held-out row was nearer to
    the others than a new setting is. The disagreement then counts that many times.
    """

    def __init__(self, model: Model, level: float, kind: str) -> None:
        self.model, self.level, domain = model, level, model.known_domain
        self.kind = "observation" if isinstance(resolved(model.uncertainty), Residuals) else kind
        self._usual_spread = None
        if len(model.committee) > 1 and domain.mixture:
            x = domain.draw(model.inputs, domain.counts, TYPICAL_ROWS, np.random.default_rng(0))
            low, high = self._own(x)
            shares = self._spread(x) / np.where(high > low, high - low, np.inf)
            self._usual_spread = np.sqrt(np.mean(shares**2, axis=0))  # as a share of the width

    @classmethod
    def of(cls, model: Model, level: float, kind: str) -> Intervals | None:
        return cls(model, level, kind) if model.uncertainty and model.classes is None else None

    def __call__(self, x: Array, centre: Array) -> tuple[Array, Array]:
        """Around the predictions ``centre``."""
        low, high = self._own(x)
        if self._usual_spread is None:
            return low, high
        clumping = np.clip(self.model.known_domain.clumping, 1, MAX_CLUMPING)
        spread, usual = clumping * self._spread(x), self._usual_spread * (high - low)
        unusual = np.sqrt(np.maximum(spread - usual, 0)) * np.sqrt(spread + usual)
        # Among clumps the usual disagreement counts too, since a few nets may agree by chance.
        extra = normal_half_width(self.level) * np.hypot(unusual, np.sqrt(clumping**2 - 1) * usual)
        low, high = centre - np.hypot(centre - low, extra), centre + np.hypot(high - centre, extra)
        return self.model.outputs.floored(low), high

    def _own(self, x: Array) -> tuple[Array, Array]:
        low, high = self.model.predict_interval(x, self.level, self.kind)
        return low.reshape(len(x), -1), high.reshape(len(x), -1)

    def _spread(self, x: Array) -> Array:
        return self.model.spread(x).reshape(len(x), -1)
