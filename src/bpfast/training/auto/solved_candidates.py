"""Gives each target a layer of sines, where the options and the rows allow one."""

from __future__ import annotations

import numpy as np

from bpfast.kernels.activations import Activation
from bpfast.kernels.contract import Method, Shape
from bpfast.training.auto.candidates import Candidate, weight_cap
from bpfast.training.auto.folds import SHORT_ROWS, SearchFolds
from bpfast.training.auto.solved import TUNING_ROWS, Solved
from bpfast.training.job import Job
from bpfast.training.keywords import DEFAULT_STARTS
from bpfast.training.options import Options
from bpfast.training.pilot.effort import Effort
from bpfast.training.pilot.pilot import Pilot
from bpfast.training.recipe import Recipe
from bpfast.utils.random import Purpose, generator

SINES = 256  # twice as many gained nothing on up to 300 rows
MAX_SLOPED_SINES = 512  # with slopes there is more to fit, but the cost grows with the cube
MAX_NOISY_SINES = 192  # under noise more gain nothing, and on a very long table they cost the most
MIN_NOISY_ROWS = 100  # on fewer, what looks like noise may be a curve that is yet to be found
MIN_SINES = 24  # fewer cannot stand in for a process
WEIGHTS_SHARE = 0.6  # of the committee's limit; trained nets get the rest
NOISY = 0.01  # of the variance
# Any of these says what kind of net the user wants.
DESCRIBE_NETS = ["hidden", "output", "committee", "init"]
DESCRIBE_TRAINING = ["epochs", "goal", "weight_decay", "target_noise"]


def solved_candidates(
    job: Job, pilot: Pilot | None, division: SearchFolds, effort: Effort
) -> list[Candidate]:
    options, data, inputs = job.options, job.data, len(job.data.encoding)
    outputs, rows = len(data.served), division.final.rows(data)[0]
    # More starts buy more units, and more tries at the hyperparameters.
    more = options.n_starts / DEFAULT_STARTS
    wanted = SINES * max(more, 1) ** 0.5 * (1.5 if len(rows) > TUNING_ROWS else 1)
    room = WEIGHTS_SHARE * weight_cap(options, data) / outputs / (inputs + 2)
    units = int(min(wanted, 2 * len(rows) + 32, room))
    restarts = int(more * min(3, (150 / len(rows)) ** 2))
    tuning_rows = int(TUNING_ROWS * min(more, 1) ** (1 / 3))  # the cost grows with their cube
    # Under noise, the layer gains only a little beside trained nets, and costs as much as many
    # starts. It pays on few rows, and on so many that each step of a net is dear.
    worth_noise = len(rows) <= max(SHORT_ROWS * min(more, 1) ** 2, MIN_NOISY_ROWS)
    worth_noise |= division.middle is not None and more >= 0.5
    observations = len(rows) * (1 + data.slopes_per_value)
    sloped_units = int(
        min(
            np.clip(observations, wanted, 2 * wanted),
            MAX_SLOPED_SINES * max(more, 1) ** 0.5,
            2 * observations + 32,
            room,
        )
    )
    affordable = options.n_starts >= 2 * (
        outputs * (1 + bool(data.residuals)) + len(division.folds)
    )
    affordable &= units >= MIN_SINES
    if pilot is None or not (affordable and _is_allowed(options)):
        return []

    @np.errstate(all="ignore")
    def candidates(output: int) -> list[Candidate]:
        start = pilot.on(data.encoding, output)
        noisy = bool(start and start.noise_share > NOISY)
        if not start or effort.stop() or (noisy and not worth_noise):
            return []
        random = generator(options.seed, Purpose.pilot, 1 + output)
        size = min(units, MAX_NOISY_SINES) if division.middle and noisy else units
        solved = Solved.of(rows, output, start, size, tuning_rows, restarts, random, effort.stop)
        view = data.seen_by(data.encoding, (output,))
        layers: list[tuple[Solved | None, int]] = [(solved, size)]
        if view.residuals:  # the first stays in the running, in case the gradients are wrong
            layers.append(
                (solved.with_slopes(rows, sloped_units, random, effort.stop), sloped_units)
            )
        return [Candidate(_recipe(inputs, size), view, solved=own) for own, size in layers if own]

    return [each for own in effort.map(candidates, data.served) for each in own]


def _recipe(inputs: int, units: int) -> Recipe:
    return Recipe(Shape((inputs, units, 1), Activation.sin, direct=True), Method.gd, 0, solved=True)


def _is_allowed(options: Options) -> bool:
    return (
        all(getattr(options, name) is None for name in DESCRIBE_NETS + DESCRIBE_TRAINING)
        and options.dtype in (None, "float64")
        and options.scale == "auto"
        and options.activation in (None, "sin")
        and options.direct_links is not False
    )
