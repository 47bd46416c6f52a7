"""The committee that a search chose, and the validation errors of any model that follows it."""

from __future__ import annotations

import numpy as np

from bpfast.model.model import Model
from bpfast.model.predictions import Predictions, sample_of
from bpfast.training.assessment import model_of, validation_of
from bpfast.training.job import Job, Selection
from bpfast.training.surrogate.points import Points
from bpfast.training.surrogate.tolerance import Tolerance
from bpfast.utils.arrays import Array
from bpfast.utils.random import Purpose, generator

EXACT = 0.01  # a scaled RMSE under which training, rather than noise, may be the limit
NEW_ROWS = 1000  # they give an RMSE to within a few percent


class Teacher:
    def __init__(self, job: Job, selection: Selection) -> None:
        self.job, self.selection = job, selection
        self.model, self.fitted = model_of(job, selection), job.data.fitted()
        random = generator(job.options.seed, Purpose.distillation)
        rows = random.permutation(self.fitted.x[sample_of(self.fitted)])
        self.points = Points(self.model, rows, random)
        self._new_rows = self.points.typical(NEW_ROWS)  # no student trains on these

    def errors(self) -> Array:
        """Its RMSE on the validation rows, for each scaled target."""
        targets, held = self.model.target_encoding, self._validation(self.model)
        return held.scaled_errors(targets) if held else np.zeros(len(targets))

    def worst(self, model: Model, tolerance: Tolerance) -> float:
        """A model's largest validation error, over what the tolerance allows."""
        held = self._validation(model)
        return float(tolerance.ratios(held.outputs, held.data.y).max()) if held else 0.0

    def selection_for(self, model: Model) -> Selection:
        """With the teacher's out-of-fold predictions, moved by as much as the model differs."""
        if model is self.model or (outputs := self.selection.out_of_fold) is None:
            return self.selection
        known = ~np.isnan(outputs[:, 0])
        x = np.vstack([self.fitted.x[known], self._new_rows])
        theirs, ours = (self.scaled(each, x) for each in (self.model, model))
        change, new = np.split(ours - theirs, [known.sum()])
        # The teacher is pulled towards each noisy row that it has seen. A smaller net copies only
        # part of that pull, which is no error: a row that is held out exerts none.
        pull = theirs[: len(change)] - outputs[known]
        lost = -(change * pull).sum(axis=0) / ((pull**2).sum(axis=0) + 1e-300)
        change += lost.clip(0, 1) * pull
        # A student has been taught these rows, and may follow less closely on new ones.
        growth = (new**2).mean(axis=0) / ((change**2).mean(axis=0) + 1e-300)
        outputs = outputs.copy()
        outputs[known] += change * np.sqrt(np.maximum(growth, 1))
        return self.selection._replace(out_of_fold=outputs, narrowing=1.0)

    def scaled(self, model: Model, x: Array) -> Array:
        """Its outputs, before any floor."""
        mean = model.transformed_mean(x, n_jobs=self.job.options.local_jobs)
        return (mean - model.target_encoding.offset) / model.target_encoding.scale

    def _validation(self, model: Model) -> Predictions | None:
        return validation_of(model, self.job, self.selection_for(model), self.fitted)
