"""From the committee that the search chose to a model that meets the user's requirements."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bpfast.data.dataset import Dataset
from bpfast.model.model import Model
from bpfast.training.options import Options
from bpfast.training.result import Fit
from bpfast.training.surrogate.lesson import Lesson
from bpfast.training.surrogate.monotone import (
    CHECKED_POINTS,
    MONOTONE,
    SEARCH_POINTS,
    Monotone,
    signs_of,
)
from bpfast.training.surrogate.student import Course, Student
from bpfast.training.surrogate.teacher import Teacher
from bpfast.training.surrogate.tolerance import Tolerance
from bpfast.utils.arrays import Array
from bpfast.utils.errors import InputError, Option

MIN_SHARE = 0.5  # of a tolerance, that a student may add to its teacher's errors


class Requirements(NamedTuple):
    max_weights: int | None
    tolerance: Tolerance | None
    signs: Array | None  # see signs_of

    @classmethod
    def of(cls, options: Options, data: Dataset) -> Requirements:
        return cls(
            options.max_weights, Tolerance.of(options, data.outputs), signs_of(options, data)
        )


def finish(teacher: Teacher, wanted: Requirements) -> Fit:
    job, points, cap = teacher.job, teacher.points, wanted.max_weights or np.inf
    threads, tolerance, size = job.options.local_jobs, wanted.tolerance, teacher.model.n_weights
    monotone = None
    if wanted.signs is not None:
        monotone = Monotone(wanted.signs, points, job.data.encoding, threads)
    # A student gets what the teacher's own errors leave of a tolerance.
    worst = teacher.worst(teacher.model, tolerance) if tolerance else np.inf
    left = tolerance and Tolerance(*(part * max(1 - worst, MIN_SHARE) for part in tolerance))
    lesson = Lesson.of(points, teacher.errors(), left, threads)

    def judge(model: Model) -> Student:
        if not (mended := monotone.lifted(model, SEARCH_POINTS) if monotone else model):
            return Student(model, np.inf)
        miss = lesson.miss(lesson.strays(mended))
        if tolerance and max(worst, miss) <= 1:
            miss = max(miss, teacher.worst(mended, tolerance))
        return Student(mended, miss)

    own = judge(teacher.model)
    will_do = own.miss <= 1 and size <= cap
    students: list[Student] = []
    # Only a tolerance asks for a model that is smaller than a teacher that will do. A free net
    # follows more closely than one with signed weights, but it takes on the teacher's wrong slopes.
    if own.miss <= 1 and (tolerance or not will_do):
        students += filter(None, [Course(job, lesson, judge).best(size - 1 if will_do else cap)])
    if monotone and not (will_do or any(each.miss <= 1 for each in students)):
        students += filter(None, [Course(job, lesson, judge, monotone.signs).best(cap)])
    if not (choices := students + [own] * (size <= cap)):
        least = (len(job.data.encoding) + 1) * len(job.data.served)
        raise InputError(Option("max_weights", cap), f" is too few: a linear model has {least}")
    for choice in sorted(choices, key=lambda each: max(each.miss, 1)):
        if model := monotone.lifted(choice.model, CHECKED_POINTS) if monotone else choice.model:
            notes = [f"distilled from a model of {size:,} weights"] * (choice in students)
            notes += [f"monotone: no wrong slope at {CHECKED_POINTS:,} points"] * bool(monotone)
            return Fit(job, teacher.selection_for(model), model, notes)
    raise InputError("no model was found that has the slopes which ", MONOTONE, " asks for")
