"""Rows beside a model's outputs for them: what scores, plots and intervals are made from."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bpfast.data.dataset import Dataset
from bpfast.data.encoding import Encoding
from bpfast.model.model import Model
from bpfast.model.scores import AnyScores, ClassScores, Scores
from bpfast.utils.arrays import Array
from bpfast.utils.errors import InputError
from bpfast.utils.random import Purpose, generator

MAX_PLOTTED_ROWS = 2000  # more would only overprint each other
MAX_PLOTTED_CELLS = 1_000_000  # so that a fit of a wide table stays small
MAX_SAMPLED_ROWS = 4096  # they place a 99% interval to within 3% of its width
MIN_SAMPLED_ROWS, MAX_SAMPLED_CELLS = 128, 2**21  # of a wide table


def outputs_of(model: Model, x: Array, n_jobs: int | None = None) -> Array:
    """``[row, output]``: predictions, or class probabilities."""
    predict = model.predict if model.classes is None else model.predict_proba
    return predict(x, n_jobs=n_jobs).reshape(len(x), -1)


def sample_of(data: Dataset) -> Array:
    """The places of those rows. Evenly spaced ones could fall in step with a grid."""
    count = min(MAX_SAMPLED_ROWS, max(MIN_SAMPLED_ROWS, MAX_SAMPLED_CELLS // len(data.inputs)))
    if len(data) <= count:
        return np.arange(len(data))
    chances = None
    if data.outputs.gaps.any() and len(data.outputs) > 1:  # a rarely known target needs its rows
        known = ~np.isnan(data.y)
        chances = (known / known.sum(axis=0).clip(1)).sum(axis=1)
        chances /= chances.sum()
    random = generator(0, Purpose.domain, 3)
    return np.sort(random.choice(len(data), count, replace=False, p=chances, shuffle=False))


class Predictions(NamedTuple):
    data: Dataset
    outputs: Array  # [row, output], in original units

    @classmethod
    def of(cls, model: Model, data: Dataset, n_jobs: int | None = None) -> Predictions:
        data = data.embedded(model.inputs.embeddings)
        try:
            return cls(data, outputs_of(model, data.x, n_jobs))
        except InputError as error:
            raise error.renumbered(data.row) from None

    def take(self, chosen: Array) -> Predictions:
        return Predictions(self.data.take(chosen), self.outputs[chosen])

    def thinned(self) -> Predictions:
        """A copy of evenly spaced rows, enough to plot."""
        rows, width = len(self.outputs), self.data.x.shape[1] + 2 * self.outputs.shape[1]
        count = min(rows, MAX_PLOTTED_ROWS, max(2, MAX_PLOTTED_CELLS // width))
        return self.take(np.linspace(0, rows - 1, count).round().astype(int))

    def sampled(self) -> Predictions:
        """A copy of random rows, enough to learn the domain or the intervals from."""
        return self.take(sample_of(self.data))

    def scores(self, kind: str) -> AnyScores:
        data = self.data
        if data.outputs.classes is not None:
            return ClassScores.of(kind, data.y, self.outputs, data.weight, data.outputs.classes)
        return Scores.of(kind, data.y, self.outputs, data.weight, data.numbers)

    def scaled_errors(self, targets: Encoding) -> Array:
        """Each target's RMSE on the nets' own scale, or zero if it has no value here."""
        squares = np.ma.masked_invalid(
            (targets.encode(self.outputs) - targets.encode(self.data.y)) ** 2
        )
        return np.sqrt(np.ma.filled(np.ma.average(squares, axis=0, weights=self.data.weight), 0))

    @property
    def can_calibrate(self) -> bool:
        """Whether there are errors of every target."""
        outputs = self.data.outputs
        unknown = outputs.gaps.any() and np.isnan(self.data.y).all(axis=0).any()
        return outputs.classes is None and not unknown
