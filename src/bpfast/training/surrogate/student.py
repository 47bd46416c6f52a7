"""Grows one net until it follows the teacher closely enough, or may grow no more."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bpfast.kernels.activations import Activation
from bpfast.kernels.contract import ColumnOffsets, Method, Net, Shape
from bpfast.kernels.rows import Rows
from bpfast.model.member import Member
from bpfast.model.model import Model
from bpfast.training.extrapolation import run_with_leaps
from bpfast.training.first_weights import first_weights
from bpfast.training.job import Job
from bpfast.training.keywords import DEFAULT_STARTS
from bpfast.training.recipe import Recipe, require_size
from bpfast.training.starts import StartGroup
from bpfast.training.surrogate.lesson import REAL_WEIGHT, Lesson
from bpfast.training.surrogate.monotone import SEARCH_POINTS, Monotone
from bpfast.training.surrogate.signed import bounded_steps, reflected, weight_bounds
from bpfast.training.training_set import TrainingSet
from bpfast.utils.arrays import Array
from bpfast.utils.threads import one_blas_thread

MAX_WEIGHTS = 1600  # a step of Levenberg-Marquardt then takes about a quarter of a second
MAX_SIGNED_WEIGHTS = 600  # more gain such nets little, and they train without a kernel
GROWTH = 1.35  # in weights, from one size to the next
ROWS_PER_WEIGHT, MIN_ROWS = 6, 600  # a net cannot bend far between so many
STEPS, MAX_ROUNDS = 40, 8  # in a round, after which the rows' weights are renewed
NEAR = 3  # times what is allowed: further rounds can close such a gap, and no wider one
FRESH_WEIGHTS = 150  # smaller nets stick in poor minima, and new starts cost them little
PATIENCE, GAIN = 3, 0.9  # growth stops after so many sizes that have not cut the miss by this
SINGLE_PRECISION = 3e-3  # errors of this scaled size hide what it rounds off


class Student(NamedTuple):
    model: Model
    miss: float  # at most 1 if it will do
    new: bool = False  # or else the teacher's own nets


def judged(model: Model, lesson: Lesson, monotone: Monotone | None) -> Student:
    """Once any wrong slopes are mended."""
    mended = monotone.lifted(model, SEARCH_POINTS) if monotone else model
    return Student(mended or model, lesson.miss(lesson.strays(mended)) if mended else np.inf)


@dataclass(eq=False)
class Course:
    job: Job
    data: TrainingSet  # as the lesson's outputs see it
    lesson: Lesson
    monotone: Monotone | None
    signed: bool = False  # whether the nets are monotone by the signs of their weights

    def __post_init__(self) -> None:
        self._emphasis = np.ones(self.lesson.y.shape)
        self._starts = 0
        self._mean_square = 0.1  # of the latest net's scaled errors

    def best(self, cap: float) -> Student | None:
        """The smallest that will do, or else the closest. None if no net fits under ``cap``."""
        best: Student | None = None
        net, idle, shapes = None, 0, self._shapes(cap)
        for shape in shapes:
            if best and (best.miss <= 1 or idle >= PATIENCE or self.job.scheduler.out_of_time):
                break
            net, student = self._trained(shape, net, last=shape == shapes[-1])
            stalled = best and student.miss > GAIN * best.miss and shape.weights > FRESH_WEIGHTS
            idle = idle + 1 if stalled and (self.lesson.everywhere or self.signed) else 0
            best = student if best is None or student.miss < best.miss else best
        return best

    def _shapes(self, cap: float) -> list[Shape]:
        """A linear net, then two layers that grow up to the largest that fits."""
        options, data = self.job.options, self.data
        activation = Activation[options.activation or "tanh"]
        most = min(cap, MAX_SIGNED_WEIGHTS if self.signed else MAX_WEIGHTS)

        def shape(*hidden: int) -> Shape:
            direct = bool(hidden) and options.direct_links is not False
            return Shape((len(data.encoding), *hidden, len(data.served)), activation, direct=direct)

        if options.hidden is not None:
            require_size(shape(*options.hidden), Method.lm, len(self.lesson.x), 2)
            return [each for each in [shape(*options.hidden)] if each.weights <= cap]
        every = [shape(units - units * 2 // 5, units * 2 // 5) for units in range(3, 100)]
        chosen: list[Shape] = []
        for each in reversed(every):
            if each.weights <= (chosen[-1].weights / GROWTH if chosen else most):
                chosen.append(each)
        return [each for each in [shape(), *reversed(chosen)] if each.weights <= cap]

    def _trained(self, shape: Shape, smaller: Net | None, last: bool) -> tuple[Net, Student]:
        lesson, weights = self.lesson, self._first_weights(shape, smaller)
        best: tuple[Net, Student] | None = None
        for _ in range(MAX_ROUNDS):
            net = self._round(shape, weights)
            member = Member.whole(net, self.data.encoding)
            model = replace(lesson.teacher, committee=(member,))
            weights, student = net.weights[None], judged(model, lesson, self.monotone)
            self._emphasise(lesson.strays(model))
            earlier = best[1].miss if best else np.inf
            best = best if best and earlier <= student.miss else (net, student)
            hopeless = best[1].miss > NEAR and not last
            done = best[1].miss <= 1 or self.job.scheduler.out_of_time
            if hopeless or done or (student.miss > 0.98 * earlier and not lesson.everywhere):
                break
        assert best
        return net, best[1]._replace(new=True)

    def _first_weights(self, shape: Shape, smaller: Net | None) -> Array:
        """Two starts go on from the smaller net, with new units that have no influence yet."""
        count = 6 if shape.weights <= FRESH_WEIGHTS else 2
        self._starts += count
        starts, options = range(self._starts - count, self._starts), self.job.options
        weights = first_weights(self.data, shape, options.init, options.seed, starts)
        if self.signed:  # they train one after another
            weights = reflected(weights[: count // 2], self._bounds(shape))
        if smaller and len(smaller.shape.sizes) == len(shape.sizes):
            old = smaller.shape
            for new, was in zip(
                shape.matrices(weights[:2]), old.matrices(smaller.weights), strict=True
            ):
                units, inputs = len(was), was.shape[1] - 1
                new[:, :units] = 0
                new[:, :units, :inputs], new[:, :units, -1] = was[:, :-1], was[:, -1]
            shape.direct_links(weights[:2])[:] = old.direct_links(smaller.weights)
        return weights[: 1 if len(shape.sizes) == 2 else count]

    def _round(self, shape: Shape, weights: Array) -> Net:
        """The best of these starts, after some steps."""
        rows, scheduler = self._rows(shape), self.job.scheduler
        steps = round(STEPS * np.clip(self.job.options.n_starts / DEFAULT_STARTS, 0.25, 4) ** 0.5)
        decay = 0.1 * self._mean_square  # it follows the errors, as under Bayes' rule
        if not self.signed:
            weights, losses = self._in_kernel(shape, weights, rows, steps, decay)
        else:
            bounds, stop = self._bounds(shape), lambda: scheduler.out_of_time
            with one_blas_thread():
                ends = [bounded_steps(shape, w, bounds, rows, steps, decay, stop) for w in weights]
            weights, losses = map(np.array, zip(*ends, strict=True))
        losses = np.nan_to_num(losses, nan=np.inf)
        self._mean_square = float(np.clip(losses.min(), 1e-30, 1))
        return Net(shape, weights[losses.argmin()].astype(float))

    def _bounds(self, shape: Shape) -> Array:
        assert self.monotone
        return weight_bounds(shape, self.monotone.signs[0])

    def _in_kernel(
        self, shape: Shape, weights: Array, rows: Rows, steps: int, decay: float
    ) -> tuple[Array, Array]:
        job = self.job
        coarse = min(self._mean_square**0.5, self.lesson.allowed.min()) > SINGLE_PRECISION
        dtype = job.options.dtype or ("float32" if coarse else "float64")
        trainer = job.trainer(
            Recipe(shape, Method.lm, steps, dtype, decay), rows, None, len(weights)
        )
        job.scheduler.progress.total += len(weights) * steps * trainer.epoch_cost
        group = StartGroup(trainer, np.arange(len(weights)), weights)
        group.records["damping"] *= self._mean_square
        job.scheduler.run([group], 0, timed=False)
        run_with_leaps(job.scheduler, [group], [True])
        return group.kept, group.records["kept_loss"]

    def _rows(self, shape: Shape) -> Rows:
        """The first rows of the lesson, and those that the latest nets missed the most."""
        lesson, encoding = self.lesson, self.data.encoding
        count = lesson.real + max(ROWS_PER_WEIGHT * shape.weights, MIN_ROWS)
        worst = np.argsort(-self._emphasis.max(axis=1), kind="stable")[: 2 * shape.weights]
        chosen = np.union1d(np.arange(min(count, len(lesson.x))), worst)
        weights = self._emphasis[chosen] / lesson.allowed[chosen] ** 2
        weights[: lesson.real] *= 1 if lesson.everywhere else REAL_WEIGHT
        rows = Rows.blank(
            len(chosen), ColumnOffsets.of(shape.sizes[0], shape.sizes[-1], True), float
        )
        rows.x[:], rows.y[:] = encoding.encode(lesson.x[chosen]), lesson.labels[chosen]
        rows.cell_weights[:] = weights / weights.mean()
        return rows

    def _emphasise(self, strays: Array) -> None:
        """As in Lawson's algorithm, least squares then tends to the least largest error. The old
        emphasis fades, since a larger net errs in other places."""
        if self.lesson.everywhere:
            excess = np.clip(strays / (2 * np.sqrt(np.mean(strays**2)) + 1e-300), 1, 10)
            self._emphasis = self._emphasis**0.7 * np.nan_to_num(excess, nan=1) ** 1.5
