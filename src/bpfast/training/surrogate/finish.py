"""From the committee that the search chose to a model that meets the user's requirements."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bpfast.data.dataset import Dataset
from bpfast.training.options import Options
from bpfast.training.result import Fit
from bpfast.training.surrogate.lesson import Lesson
from bpfast.training.surrogate.monotone import CHECKED_POINTS, MONOTONE, Monotone, signs_of
from bpfast.training.surrogate.parts import joined
from bpfast.training.surrogate.student import Course, Student, judged
from bpfast.training.surrogate.teacher import Teacher
from bpfast.training.surrogate.tolerance import Tolerance
from bpfast.utils.arrays import Array
from bpfast.utils.errors import InputError, Option

MIN_SHARE = 0.5  # of a tolerance, that a student may add to its teacher's errors
# Of what is allowed. Nets that each follow closely enough may not do so together, or on the
# validation rows, and then get another try.
STRICTER = (1.0, 0.6, 0.3)
# A net for several targets converges slowly, so past this size it is not tried as a smaller rival.
MAX_SHARED_WEIGHTS = 450


class Requirements(NamedTuple):
    max_weights: int | None
    tolerance: Tolerance | None
    signs: Array | None  # see signs_of

    @classmethod
    def of(cls, options: Options, data: Dataset) -> Requirements:
        tolerance = Tolerance.of(options, data.outputs)
        return cls(options.max_weights, tolerance, signs_of(options, data))


def finish(teacher: Teacher, wanted: Requirements) -> Fit:
    job, cap, outputs = teacher.job, wanted.max_weights or np.inf, teacher.job.data.served
    if cap < (least := (len(job.data.encoding) + 1) * len(outputs)):
        raise InputError(Option("max_weights", cap), f" is too few: a linear model has {least}")
    distillation = Distillation.of(teacher, wanted)
    choices = distillation.students([(output,) for output in outputs], cap)
    if len(outputs) > 1 and (wanted.tolerance or wanted.max_weights):
        sizes = [min(s.model.n_weights - 1, MAX_SHARED_WEIGHTS) for s in choices if s.miss <= 1]
        choices += distillation.students([outputs], min([cap, *sizes]))
    monotone = distillation.monotone
    for choice in sorted(choices, key=lambda each: (max(each.miss, 1), each.model.n_weights)):
        if model := monotone.lifted(choice.model, CHECKED_POINTS) if monotone else choice.model:
            notes = [f"distilled from a model of {teacher.model.n_weights:,} weights"] * choice.new
            notes += [f"monotone: no wrong slope at {CHECKED_POINTS:,} points"] * bool(monotone)
            return Fit(job, teacher.selection_for(model), model, notes)
    if not choices:
        raise InputError(Option("max_weights", cap), " is too few for ", Option("hidden"))
    raise InputError("no model was found that has the slopes which ", MONOTONE, " asks for")


@dataclass(frozen=True, eq=False)
class Distillation:
    teacher: Teacher
    lesson: Lesson
    monotone: Monotone | None
    attainable: Tolerance | None  # any tolerance that the teacher meets

    @classmethod
    def of(cls, teacher: Teacher, wanted: Requirements) -> Distillation:
        job, tolerance, monotone = teacher.job, wanted.tolerance, None
        threads = job.options.local_jobs
        if wanted.signs is not None:
            monotone = Monotone(wanted.signs, teacher.points, job.data.encoding, threads)
        # A student gets what the teacher's own errors leave of a tolerance.
        worst = teacher.worst(teacher.model, tolerance) if tolerance else np.inf
        left = tolerance and Tolerance(*(part * max(1 - worst, MIN_SHARE) for part in tolerance))
        lesson = Lesson.of(teacher.points, teacher.errors(), left, threads)
        return cls(teacher, lesson, monotone, tolerance if worst <= 1 else None)

    def students(self, groups: list[tuple[int, ...]], cap: float) -> list[Student]:
        """Whole models, in which each group of outputs has nets of its own."""
        found: list[Student] = []
        for share in STRICTER:
            parts = [self._part(group, share, cap / len(groups)) for group in groups]
            made = {group: part for group, part in zip(groups, parts, strict=True) if part}
            if len(made) < len(groups):
                break
            model = joined(self.teacher.model, {g: part.model for g, part in made.items()})
            whole = judged(model, self.lesson, self.monotone)
            miss = self.teacher.worst(whole.model, self.attainable) if self.attainable else 0
            new = any(part.new for part in made.values())
            found.append(Student(whole.model, max(whole.miss, miss), new))
            if found[-1].miss <= 1 or any(part.miss > 1 for part in made.values()):
                break
        return found

    def _part(self, group: tuple[int, ...], share: float, cap: float) -> Student | None:
        """The smallest model of these outputs that will do, or else the closest."""
        job, lesson = self.teacher.job, self.lesson.part(group, share)
        monotone = self.monotone and replace(self.monotone, signs=self.monotone.signs[[*group]])
        monotone = monotone if monotone and monotone.signs.any() else None
        own, size = judged(lesson.teacher, lesson, monotone), lesson.teacher.n_weights
        choices, will_do = [own] * (own.model.n_weights <= cap), own.miss <= 1 and size <= cap
        view = job.data.seen_by(job.data.encoding, group)
        # Only a tolerance asks for a model that is smaller than a teacher that will do. A free net
        # follows more closely than one with signed weights, but it takes on any wrong slopes.
        if own.miss <= 1 and (lesson.everywhere or not will_do):
            course = Course(job, view, lesson, monotone)
            choices[:0] = filter(None, [course.best(size - 1 if will_do else cap)])
        if monotone and len(group) == 1 and all(each.miss > 1 for each in choices):
            choices += filter(None, [Course(job, view, lesson, monotone, signed=True).best(cap)])
        return min(choices, key=lambda each: max(each.miss, 1), default=None)
