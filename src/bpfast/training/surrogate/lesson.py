"""The teacher's predictions at made-up rows, and how closely a student has to follow them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bpfast.model.model import Model
from bpfast.model.predictions import outputs_of
from bpfast.training.surrogate.parts import part_of
from bpfast.training.surrogate.points import Points
from bpfast.training.surrogate.tolerance import Tolerance
from bpfast.utils.arrays import Array

MADE_UP_ROWS, MAX_CELLS = 20_000, 2**22  # a student trains on some, and is judged on all
MAX_REAL_ROWS = 2000
REAL_WEIGHT = 3  # on noisy tables, new rows are more like the real ones than the made-up ones are
FOLLOWING = 0.2  # of the teacher's own error: straying by so much adds 2% to it
FRACTION_SHARE = 0.7  # through their sum, a fraction also takes on the errors of the others
MAX_WEIGHT_RANGE = 1e8  # where a relative tolerance meets a zero, the other rows still count


@dataclass(frozen=True, eq=False)
class Lesson:
    teacher: Model
    x: Array  # the real rows come first
    real: int
    labels: Array  # the teacher's scaled outputs, before any floor
    y: Array  # its predictions, scaled
    allowed: Array  # for each cell of y, how far a student may stray
    everywhere: bool  # whether that holds for each row, or in the mean square
    threads: int | None

    @classmethod
    def of(
        cls, points: Points, errors: Array, tolerance: Tolerance | None, threads: int | None
    ) -> Lesson:
        """``errors`` are the teacher's scaled RMSEs, which stand in for a tolerance."""
        teacher, targets = points.model, points.model.target_encoding
        real = points.x[:MAX_REAL_ROWS]
        count = min(MADE_UP_ROWS, max(MAX_CELLS // real.shape[1], MAX_REAL_ROWS))
        x = np.vstack([real, points.like_rows(count)])
        mean = teacher.transformed_mean(x, n_jobs=threads)
        y = teacher.in_original_units(mean)
        allowed = np.broadcast_to(FOLLOWING * errors, y.shape)
        if tolerance:
            own = tolerance.at(y) / targets.stretch(y) / targets.scale
            # A target without a tolerance is followed as usual, and few errors pass five RMSEs.
            allowed = np.where(np.isfinite(own), own, 5 * allowed)
        least = max(np.median(allowed) / MAX_WEIGHT_RANGE**0.5, 1e-14)
        labels, everywhere = (mean - targets.offset) / targets.scale, tolerance is not None
        allowed = np.maximum(allowed, least)
        return cls(teacher, x, len(real), labels, targets.encode(y), allowed, everywhere, threads)

    def part(self, outputs: tuple[int, ...], share: float) -> Lesson:
        """Of these outputs, with this share of what is allowed."""
        teacher, at = part_of(self.teacher, outputs), list(outputs)
        labels, targets = self.labels[:, at], teacher.target_encoding
        y = targets.encode(teacher.in_original_units(labels * targets.scale + targets.offset))
        apart = np.isin(at, self.teacher.outputs.fractions) & (teacher is not self.teacher)
        allowed = self.allowed[:, at] * share * np.where(apart, FRACTION_SHARE, 1)
        return replace(self, teacher=teacher, labels=labels, y=y, allowed=allowed)

    def strays(self, model: Model) -> Array:
        """``[row, output]``: its distance from the teacher, over what is allowed."""
        predicted = model.target_encoding.encode(outputs_of(model, self.x, self.threads))
        return np.nan_to_num(abs(predicted - self.y) / self.allowed, nan=np.inf)

    def miss(self, strays: Array) -> float:
        """At most 1 for a model that follows closely enough."""
        if self.everywhere:
            return float(strays.max())
        rows = np.ones(len(strays))
        rows[: self.real] = len(strays) / self.real / 2  # together, half of what the others count
        return float(np.sqrt(np.average(strays**2, axis=0, weights=rows).max()))
