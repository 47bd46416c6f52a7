"""The chosen nets go on training, on all rows."""

from __future__ import annotations

from dataclasses import replace
from itertools import groupby

import numpy as np

from bpfast.kernels.contract import Array, Method, Status
from bpfast.training.auto.budget import epoch_price
from bpfast.training.auto.candidates import (
    FEWEST_LM_STEPS,
    PRECISE_ROWS,
    Candidate,
    Menu,
    batch_size,
)
from bpfast.training.auto.folds import LONG_ROWS, Part
from bpfast.training.cohort import Cohort
from bpfast.training.job import Job


def train_finalists(
    job: Job, menu: Menu, finalists: list[tuple[Candidate, int]], final: Part, budget: float
) -> None:
    if job.scheduler.out_of_time:
        return
    allowance = budget / max(len(finalists), 2)
    cohorts = [
        _enter(job, menu, candidate, np.array([start for _, start in members]), final, allowance)
        for candidate, members in groupby(finalists, lambda finalist: finalist[0])
    ]
    job.scheduler.run(cohorts)
    for cohort in cohorts:
        # Adam begins by shaking its weights, so a run cut short is worse than where it began.
        if not (cohort.course.recipe.anneal and Status.max_time in cohort.records["status"]):
            job.ledger.add(cohort)


def _enter(
    job: Job, menu: Menu, candidate: Candidate, ids: Array, part: Part, allowance: float
) -> Cohort:
    recipe, ledger, allowance = candidate.recipe, job.ledger, allowance * candidate.effort
    if recipe.method == Method.lm:  # on a long table, enough steps matter more than the last rows
        least, steps = (PRECISE_ROWS, 300) if candidate.effort > 1 else (LONG_ROWS, FEWEST_LM_STEPS)
        price = epoch_price(recipe, len(part)) * (5 if candidate.is_linear else steps)
        part = part.thinned(max(int(len(part) * allowance / price), least))
    if candidate.brief:  # its shortness is what keeps it from overfitting
        recipe = replace(recipe, epochs=-(-recipe.epochs * menu.rows // (3 * len(part))))
    else:
        if recipe.method == Method.adam:
            recipe = replace(recipe, batch_size=batch_size(len(part)))
        recipe = menu.paid_for(recipe, len(part), allowance, 12 if candidate.effort > 1 else 2)
    if job.options.epochs is not None:
        left = job.options.epochs - int(ledger.epochs[ids].max())
        recipe = replace(recipe, epochs=min(recipe.epochs, left))

    course = job.course(recipe, part.rows_in(recipe.dtype), job.data.validation, len(ids))
    cohort = job.cohort(course, ids, np.array([ledger.net(k).weights for k in ids]), part.numbers)
    if recipe.method == Method.lm:
        records, earlier = cohort.records, ledger.records[ids]
        records["decay"] = earlier["decay"]
        records["damping"] = np.minimum(100 * earlier["damping"], records["damping"])
    return cohort
