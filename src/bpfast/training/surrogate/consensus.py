"""Takes weight from a member that goes its own way between and beyond the rows.

Nets that fit exact values and slopes equally well can differ tenfold in the corners, where no row
is there to show it. The other members can, since they rarely err alike.
"""

from __future__ import annotations

import numpy as np

from bpfast.training.job import Job, Selection
from bpfast.training.surrogate.lesson import MAX_CELLS
from bpfast.training.surrogate.teacher import EXACT, Teacher

POINTS, MIN_POINTS = 5000, 100  # enough to reach some corners, unless the table is very wide


def with_consensus(job: Job, selection: Selection) -> Selection:
    """Each share is divided by the member's squared distance from the median, plus the usual one.
    So no member gains much, and a stray one loses nearly all."""
    if selection.shares is None or job.options.committee or not job.data.residuals:
        return selection
    teacher, shares = Teacher(job, selection), selection.shares.copy()
    count = np.clip(MAX_CELLS // (shares.size + len(job.data.encoding)), MIN_POINTS, POINTS)
    x, model = teacher.points.typical(int(count)), teacher.model
    values = np.zeros((len(shares), len(x), len(model.outputs)))
    for own, member in zip(values, model.committee, strict=True):
        own[:, member.outputs] = teacher.scaled(model.of_member(member), x)
    for output in np.flatnonzero(teacher.errors() < EXACT):  # under noise, a stray one may be right
        serving = np.flatnonzero(shares[:, output])
        each, weights = values[serving, :, output], shares[serving, output]
        median = np.quantile(each, 0.5, axis=0, weights=weights, method="inverted_cdf")
        distances = np.mean((each - median) ** 2, axis=1)
        weights = weights / (distances + np.median(distances))
        if len(serving) > 2 and np.isfinite(weights).all() and weights.all():
            shares[serving, output] = weights / weights.sum()
    return selection._replace(shares=shares)
