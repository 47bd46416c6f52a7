"""One process for each target, on a few hundred rows and on the scales that suit them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bpfast.data.dataset import Dataset
from bpfast.data.encoding import Encoding
from bpfast.training.pilot.effort import Effort
from bpfast.training.pilot.fitting import CHEAP_ROWS, STEPS, quick_process, with_detail
from bpfast.training.pilot.process import Process, Sample
from bpfast.training.pilot.transforms import input_transforms, long_tails, target_transform
from bpfast.utils.arrays import Array

MAX_SCORED_ROWS = 2000  # an RMSE hangs on the largest few
MIN_ROWS = 3  # two lie on any curve
# A transform has to be this much more likely, in nats, and in nats for each row. Plain scales are
# easier to read, and behave better beyond the rows.
MARGIN, MARGIN_PER_ROW = 2.0, 0.02
MAX_ERROR_GROWTH = 1.05  # of the RMSE in original units, that a likelier scale may cost
MAX_BOUGHT_ERROR = 0.05  # of the range: past it, an error in the exponent blows up between the rows
MAX_BIAS = 0.1  # of the RMSE; under noise, a transform aims at the median instead of the mean
CLEAR_GAIN = 2.0  # nats for each row, or typical errors seven times smaller
# Of the variance. Fractions that fit this well get their logarithm, as a trace matters in a solver.
EXACT = 0.005
CLOSE = 0.05  # of the variance; with more noise, a transform moves predictions off the mean


@dataclass(frozen=True, eq=False)
class Pilot:
    inputs: Encoding  # standardises, and fills gaps
    targets: Encoding
    places: list[Array]  # for each target, the rows that its process was fitted to
    processes: list[Process | None]  # None for a constant, and for too few rows
    passed_over: Array  # for each target, whether it has a long tail and yet got no transform

    @classmethod
    def of(
        cls,
        data: Dataset,
        order: Array,
        named: list[Encoding | None],
        effort: Effort,
        insist: Array | bool = False,
    ) -> Pilot:
        """``data`` has its ranges, and ``order`` lists the rows to prefer. Transforms that are not
        ``named`` are chosen by the evidence, which counts how far they stretch the target. With
        ``insist``, for all targets or for each, a target gets the transform that may suit it."""
        known = [order[~np.isnan(column[order])][:MAX_SCORED_ROWS] for column in data.y.T]
        places = [own[: effort.rows] for own in known]
        seen = data.take(np.unique(np.concatenate(places)))
        x_choices = (
            [named[0]] if named[0] else [*dict.fromkeys(input_transforms(seen.x, data.inputs))]
        )
        plain = Encoding.identity(len(data.outputs))
        y_choices = [named[1]] if named[1] else [plain, target_transform(seen.y, data.outputs)]
        inputs = [
            each.fitted(seen.x, data.inputs, "standard", seen.weight).with_gaps(seen.x, data.inputs)
            for each in x_choices
        ]
        targets = [each.fitted(seen.y, data.outputs, "standard", seen.weight) for each in y_choices]
        trials = [
            (x, y, output)
            for x in range(len(inputs))
            for output in range(len(places))
            for y in range(len(targets))
            if y == 0 or y_choices[y].transforms[output]
        ]
        judge = partial(_judged, replace(data, sigma=None), effort)  # it would explain any scale
        jobs = ((inputs[x], targets[y], output, known[output]) for x, y, output in trials)
        results = dict(zip(trials, effort.map(lambda job: judge(*job), jobs), strict=True))

        def margin(output: int) -> float:
            return MARGIN + MARGIN_PER_ROW * len(places[output])

        def best_y(x: int, output: int) -> int:
            untouched, other = results[x, 0, output], results.get((x, 1, output))
            rows = len(places[output])
            insisted = np.broadcast_to(insist, len(places))[output]
            insisted |= bool(
                other and output in data.outputs.fractions and other.unexplained < EXACT
            )
            return int(bool(other and (insisted or other.beats(untouched, margin(output), rows))))

        def likelihood(x: int) -> float:
            own = (
                results[x, best_y(x, o), o].likelihood - margin(o) * (x > 0)
                for o in range(len(places))
            )
            return sum(own)

        x = max(range(len(inputs)), key=likelihood)
        ys = [best_y(x, output) for output in range(len(places))]
        features = np.array([targets[y].features[output] for output, y in enumerate(ys)])
        passed_over = long_tails(seen.y, data.outputs) & np.equal(ys, 0) & (not named[1])
        pilot = cls(inputs[x], Encoding(features), places, [], passed_over)

        def finished(output: int) -> Process | None:
            process = results[x, ys[output], output].process
            if process is None:
                return None
            rows = pilot.sample(data, output, places[output])
            process = process if data.sigma is None else process.fitted(rows, STEPS, effort.stop)
            return with_detail(process, rows, effort.stop) if len(rows.y) > CHEAP_ROWS else process

        return replace(pilot, processes=list(effort.map(finished, range(len(places)))))

    def sample(self, data: Dataset, output: int, places: Array) -> Sample:
        return sample_of(data, self.inputs, self.targets, output, places)

    def on(self, inputs: Encoding, output: int) -> Process | None:
        """The process for the same features under another scaling."""
        process = self.processes[output]
        return process and replace(
            process, frequencies=process.frequencies * inputs.scale / self.inputs.scale
        )


def precision(data: Dataset, targets: Encoding, output: int) -> Array:
    """Each row's weight, over its variance if that is known."""
    sigma = data.scaled_sigma(targets)
    return data.weight if sigma is None else data.weight / sigma[:, output] ** 2


def sample_of(
    data: Dataset, inputs: Encoding, targets: Encoding, output: int, places: Array
) -> Sample:
    weight = precision(data.take(places), targets, output)
    y = targets.encode(data.y[places])[:, output]
    return Sample(inputs.encode(data.x[places]), y, weight / weight.mean())


class _Result(NamedTuple):
    process: Process | None
    likelihood: float  # the log density of the targets in their original units
    error: float  # the RMSE on rows left out, in those units, relative to their range
    unexplained: float = 1.0  # the share of the transformed target's variance
    bias: float = 0.0  # the size of the mean error, in the unit of ``error``

    def beats(self, plain: _Result, margin: float, rows: int) -> bool:
        """The RMSE hangs on the largest rows. It may grow if the fit is close, and the errors of
        typical rows fall several times: their logarithm falls by the gain for each row."""
        gain = self.likelihood - plain.likelihood
        if self.unexplained > CLOSE and self.bias > plain.bias + MAX_BIAS * plain.error:
            return False
        if self.unexplained > 2 * plain.unexplained:  # it magnifies the rounding of small values
            margin += CLEAR_GAIN * rows
        bought = max(gain / rows - 1, 0) / 2 if self.unexplained < CLOSE else 0
        grown = min(np.exp(min(bought, 9)) * plain.error, MAX_BOUGHT_ERROR)
        return gain > margin and self.error <= MAX_ERROR_GROWTH * max(grown, plain.error)


@np.errstate(all="ignore")
def _judged(
    data: Dataset, effort: Effort, inputs: Encoding, targets: Encoding, output: int, known: Array
) -> _Result:
    places, others = known[: effort.rows], known[effort.rows :]
    if len(places) < MIN_ROWS or data.outputs.constant[output]:
        return _Result(None, 0, 0)
    rows = sample_of(data, inputs, targets, output, places)
    variance = np.average(rows.y**2, weights=rows.weight)
    if not (np.isfinite(rows.x).all() and 0 < variance < np.inf):
        return _Result(None, -np.inf, np.inf)
    process = quick_process(rows, effort.stop, persistent=False)
    if not np.isfinite(process.evidence):
        return _Result(None, -np.inf, np.inf)
    own, y = targets.take([output]), data.y[known, output, None]
    reach = abs(y).max()
    stretches = np.log(own.stretch(y[: len(places)]) * own.scale / reach).sum()
    misses, beyond = process.left_out(rows)[0], process.predict(rows, data.x, inputs.encode, others)
    predicted = own.decode(np.append(rows.y - misses, beyond[0])[:, None])
    errors = (predicted / reach - y / reach)[:, 0]
    bias, square = np.average([errors, errors**2], axis=1, weights=data.weight[known])
    likelihood = process.evidence - len(places) / 2 * np.log(variance) - stretches
    unexplained = np.average(misses**2, weights=rows.weight) / variance
    return _Result(process, likelihood, np.sqrt(square), unexplained, abs(bias))
