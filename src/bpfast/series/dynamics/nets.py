"""The search for nets: many kinds briefly, then many starts of the best kinds, in rounds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from bpfast.kernels.activations import Activation
from bpfast.kernels.contract import Method, Residuals, Shape, Source
from bpfast.kernels.planning import epoch_cost
from bpfast.kernels.rows import make_settings
from bpfast.series.dynamics.records import Records
from bpfast.series.dynamics.regressors import Regressors
from bpfast.series.dynamics.segments import cut, sample, steps_in
from bpfast.series.dynamics.trials import MAX_UNASKED_WEIGHTS, Bench, Design, Trial
from bpfast.training.options import Options
from bpfast.training.streams import uniform_by_start
from bpfast.utils.arrays import Array
from bpfast.utils.errors import Message, Option
from bpfast.utils.limits import require_at_most
from bpfast.utils.random import Purpose

# They suit saturation, powers, and kinks or one-sided effects.
ACTIVATIONS = Activation.tanh, Activation.sin, Activation.softplus
HIDDEN = (4,), (10,), (8, 6), (20,)
MIN_VALUES_PER_WEIGHT = 3  # measured outputs; only the smallest net is tried with fewer
MAX_WEIGHTS = 400  # a step's cost grows with their square
MAX_NAMED_WEIGHTS = 3000  # four starts then hold 1 GB of matrices
BLIND = 1e30  # a decay factor that keeps weights at zero

# Multiply-adds for a thousand steps. More steps get more, but less than in proportion.
BUDGET, BUDGET_GROWTH, MAX_BUDGET = 1.3e11, 0.6, 1.6e12
SURVEY_SHARE, SEARCH_SHARE, FINAL_SHARE = 0.35, 0.45, 0.2
DEEPENING_SHARE = 0.25  # which long records take from the search, to go on with its best starts
SURVEY_VALUES, SEARCH_VALUES = 2048, 6144  # of long records, the earlier rounds see only these
PACK = 4  # starts that advance together on most processors
# A run that often restarts from measured values has fewer local minima, so it comes first.
SHORT_HORIZON, SHORT_EPOCHS = 24, 12
SURVEY_EPOCHS, SEARCH_EPOCHS, MAX_FINAL_EPOCHS = 20, 50, 300
DEEPENING_EPOCHS, POLISHING_EPOCHS = 150, 25  # the fewest that are of use, there and after that
SEARCHED_DESIGNS, MAX_STARTS, FINALISTS = 4, 64, 16


@dataclass(frozen=True, eq=False)
class NetSearch:
    bench: Bench
    records: Records
    options: Options
    n_starts: int | None  # of the main round, if the user set it
    train: Sequence[range]
    held: Sequence[range]

    def run(self, linear: Sequence[Sequence[Trial]]) -> list[Trial]:
        """``linear`` has, for each choice of lags, the models to begin from. Returns the best
        starts, the best first."""
        cells = self.records.known.sum()
        budget = min(BUDGET * (cells / 1000) ** BUDGET_GROWTH, MAX_BUDGET)
        origins = self._designs(linear)

        def fresh(design: Design, starts: range) -> list[Trial]:
            return _first_trials(design, origins[design], self.options.seed, starts)

        train, held = self._samples(SURVEY_VALUES)
        costs = [PACK * (SHORT_EPOCHS + SURVEY_EPOCHS) * _cost(d, train) for d in origins]
        designs = list(origins)[: max(1, int(np.sum(np.cumsum(costs) <= SURVEY_SHARE * budget)))]
        trials = [trial for design in designs for trial in fresh(design, range(PACK))]
        surveyed = self._round(trials, train, held, SURVEY_EPOCHS)

        designs = list(dict.fromkeys(trial.design for trial in surveyed))[:SEARCHED_DESIGNS]
        (train, held), trials = self._samples(SEARCH_VALUES), []
        # With many steps, luck matters less than the long, flat valleys that lead to a minimum.
        deepening = DEEPENING_SHARE * budget * (len(train) < len(self.train))
        left = SEARCH_SHARE * budget - deepening
        for place, design in enumerate(designs):
            cost = (SHORT_EPOCHS + SEARCH_EPOCHS) * _cost(design, train)
            count = PACK * round(min(left / (len(designs) - place) / cost, MAX_STARTS) / PACK)
            if self.n_starts:
                count = len(range(place, self.n_starts, len(designs)))
            elif count == 0 and (not trials or left >= PACK * cost):
                count = PACK
            trials += fresh(design, range(PACK, PACK + count))
            left -= count * cost
        searched = self._round(trials, train, held, SEARCH_EPOCHS, surveyed[:PACK])
        if deepening:
            searched = self._go_on(searched, train, held, deepening, DEEPENING_EPOCHS)
        useful = POLISHING_EPOCHS if deepening else SEARCH_EPOCHS
        finalists = self._go_on(searched, self.train, self.held, FINAL_SHARE * budget, useful)
        return finalists[:FINALISTS]

    def _samples(self, values: int) -> list[list[range]]:
        return [sample(self.records, part, values) for part in (self.train, self.held)]

    def _designs(self, linear: Sequence[Sequence[Trial]]) -> dict[Design, Sequence[Trial]]:
        """In the order in which the budget takes them up, with the models that they begin from."""
        hidden, activation = self.options.hidden, self.options.activation
        activations = [Activation[activation]] if activation else ACTIVATIONS
        most = min(self.records.known.sum() / MIN_VALUES_PER_WEIGHT, MAX_WEIGHTS)
        designs: dict[Design, Sequence[Trial]] = {}
        for units, kind, origins in product([hidden] if hidden else HIDDEN, activations, linear):
            regressors = origins[0].design.regressors
            shape = Shape((regressors.width, *units, regressors.outputs), kind, direct=True)
            if not hidden and shape.weights > (most if designs else MAX_UNASKED_WEIGHTS):
                continue
            require_at_most(
                Message(Option("hidden"), " gives a net of"),
                shape.weights,
                MAX_NAMED_WEIGHTS,
                "weights",
            )
            designs[Design(regressors, shape, _decay_factors(shape, regressors))] = origins
        return designs

    def _round(
        self,
        fresh: Sequence[Trial],
        train: Sequence[range],
        held: Sequence[range],
        epochs: int,
        carried: Sequence[Trial] = (),
    ) -> list[Trial]:
        short = cut(self.records, train, SHORT_HORIZON)
        begun = self.bench.train(fresh, short, None, SHORT_EPOCHS)
        return _ranked(self.bench.train([*begun, *carried], train, held, epochs))

    def _go_on(
        self,
        ranked: Sequence[Trial],
        train: Sequence[range],
        held: Sequence[range],
        budget: float,
        useful: int,
    ) -> list[Trial]:
        """With as many of the best as can have a ``useful`` number of epochs. A start is given as
        long to show a gain, since its held-out error may stand still along a valley."""
        if not ranked:
            return []
        packs = _in_packs(ranked, FINALISTS)
        costs = np.cumsum([PACK * _cost(pack[0].design, train) for pack in packs])
        count = int(np.sum(costs <= max(budget / useful, 2 * costs[0])))
        epochs = int(np.clip(budget / costs[count - 1], 1, MAX_FINAL_EPOCHS))
        trials = [trial for pack in packs[:count] for trial in pack]
        return _ranked(self.bench.train(trials, train, held, epochs, useful, leaps=True))


def _in_packs(ranked: Sequence[Trial], leaders: int) -> list[list[Trial]]:
    """The first ``leaders``. Others of their designs fill up the packs, where they cost nothing."""
    packs: list[list[Trial]] = []
    for place, trial in enumerate(ranked):
        spare = [pack for pack in packs if pack[0].design is trial.design and len(pack) < PACK]
        if spare:
            spare[0].append(trial)
        elif place < leaders:
            packs.append([trial])
    return packs


def _ranked(trials: Sequence[Trial]) -> list[Trial]:
    return sorted((t for t in trials if np.isfinite(t.error)), key=lambda trial: trial.rank)


def _cost(design: Design, segments: Sequence[range]) -> float:
    """Of one start's epoch."""
    regressors, settings = design.regressors, make_settings(method=Method.lm, bayesian=True)
    residuals = Residuals(Source.free_run, regressors.outputs, regressors.fed.size)
    return epoch_cost(design.shape, settings, steps_in(segments), residuals)


def _decay_factors(shape: Shape, regressors: Regressors) -> Array:
    """The hidden units add only a part of each step's change, so their output weights are expected
    to be that small. They are blind to an integrator's level."""
    outputs = regressors.values[:, : regressors.outputs]
    by_weight = np.ones(shape.weights)
    first, *_, last = shape.matrices(by_weight)
    last[:, :-1] = 1 / np.clip(np.mean(np.diff(outputs, axis=0) ** 2), 1e-4, 1)
    first[:, regressors.integrators] = BLIND
    factors = np.empty(shape.weight_groups[-1] + 1)
    factors[shape.weight_groups] = by_weight
    return factors


def _first_trials(
    design: Design, origins: Sequence[Trial], seed: int, starts: range
) -> list[Trial]:
    """Each is one of the linear models, beside random units that have no effect yet."""
    shape = design.shape
    weights = 2 * uniform_by_start(seed, Purpose.weights, starts, shape.weights) - 1
    weights[:, design.decay_factors[shape.weight_groups] == BLIND] = 0
    *hidden, last = shape.matrices(weights)
    for layer in hidden:
        layer[..., :-1] *= np.sqrt(1.5 / layer.shape[-1])  # the sums vary by less than one
    last[:] = 0
    for start, links, own in zip(starts, shape.direct_links(weights), last, strict=True):
        origin = origins[start % len(origins)]
        linear = origin.design.shape.matrices(origin.weights)[0]
        links[:], own[:, -1] = linear[:, :-1], linear[:, -1]
    return [Trial(design, own) for own in weights]
