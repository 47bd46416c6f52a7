"""The kinds of net that the automatic policy tries, given a table's size and an allowance."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bpfast.data.encoding import Encoding
from bpfast.kernels.activations import Activation
from bpfast.kernels.contract import Method, Shape
from bpfast.kernels.planning import system_order
from bpfast.training.auto.budget import epoch_price, within
from bpfast.training.auto.folds import LONG_ROWS, VERY_LONG_ROWS
from bpfast.training.auto.solved import Solved
from bpfast.training.options import Options
from bpfast.training.recipe import FIRST_BAYESIAN_DECAY, MAX_LM_ORDER, Recipe, require_size
from bpfast.training.training_set import TrainingSet
from bpfast.utils.arrays import divide_up
from bpfast.utils.errors import InputError, Option

ONE_LAYER = ((3,), (6,), (10,), (16,), (24,), (32,), (48,))
TWO_LAYERS = ((6, 4), (8, 6), (12, 10), (16, 12), (20, 16), (28, 20))
MAX_EPOCHS = {Method.lm: 150, Method.lbfgs: 300, Method.adam: 500}
MIN_LM_STEPS = 45
MIN_OPENING_STEPS = 25  # in a trial on a very long table, whose nets go on before they are chosen
MAX_WEIGHTS = 50_000  # in a committee, unless max_weights says otherwise
BINS, ROWS_PER_BIN = 16, 20  # for each input; finer ones only fit noise
MAX_BINS, ROWS_PER_FINE_BIN = 40, 200  # unless the table is long
MAX_RAMPS = 400  # which bounds a member's size
MAX_COPIED_CELLS = 20_000_000  # other inputs or targets need a copy of the rows
PRECISE_ROWS = 4000  # without noise, more steps and units gain more than more rows


@dataclass(frozen=True)
class Candidate:
    recipe: Recipe
    view: TrainingSet  # the rows in its own encoding, with the outputs that it serves
    spread: float = 1.0  # of the first weights; more gives sharper features
    baseline: bool = False  # barely departs from the mean: what every other has to beat
    short_run: bool = False  # regularised by stopping early
    effort: int = 1  # times the usual allowance; above one only without noise
    solved: Solved | None = None  # it is not trained

    @property
    def is_linear(self) -> bool:
        return len(self.recipe.shape.sizes) == 2


class SearchSpace:
    """Makes candidates that honour the user's options. ``rows`` is how many a trial trains on."""

    def __init__(self, options: Options, data: TrainingSet, rows: int, allowance: float) -> None:
        self.options, self.data, self.rows, self.allowance = options, data, rows, allowance
        self.classes = data.output == Activation.softmax

    def small_nets(self) -> list[Candidate]:
        """Trained to convergence. Like the other lists, it has the most generally useful first."""
        if self.classes:
            nets = [
                ((24,), "relu", 0.5),
                ((), "tanh", 1.0),
                ((16,), "tanh", 0.3),
                ((24,), "relu", 2.0),
                ((), "tanh", 0.1),
                ((8,), "tanh", 1.0),
            ]
            candidates = [self._make(h, kind, Method.lbfgs, decay) for h, kind, decay in nets]
            baseline = self._make((), "tanh", Method.lbfgs, 10.0)
            candidates.insert(4, replace(baseline, baseline=self.options.hidden is None))
        else:
            shallow, deep = self._affordable(ONE_LAYER) or [(3,)], self._affordable(TWO_LAYERS)
            sizes = [
                shallow[-1],
                (),
                *deep[-1:],
                shallow[0],
                *shallow[-2:-1],
                *deep[-2:-1],
                *shallow[1:2],
            ]
            candidates = [self._converged(hidden) for hidden in sizes]
            if (self.options.hidden, self.options.weight_decay) == (None, None):
                # On pure noise this decay costs under 1% of the error, whatever the table's shape.
                baseline = self._converged((), 3.0 * (self.rows + len(self.data.encoding)))
                candidates.insert(2, replace(baseline, baseline=True))
        if not (fitting := self._distinct(candidates)):
            least = min(c.recipe.shape.weights for c in candidates) * (self.options.committee or 1)
            cap = Option("max_weights", self.options.max_weights)
            raise InputError(cap, f" is too few: these options need {least}")
        return fitting

    def wide_nets(self, noise: float) -> list[Candidate]:
        """Under Adam. As in the Bayesian rule, the decay follows the variance of the noise."""
        width = self._width()
        wide, deep = (width, width), (width * 3 // 4,) * 3

        def adam(
            hidden: tuple[int, ...], kind: str, decay: float, spread: float = 1.0
        ) -> Candidate:
            return self._make(hidden, kind, Method.adam, decay, spread)

        def short_run(updates: int) -> Candidate:
            recipe = adam(wide, "relu", 0.01).recipe
            epochs = min(
                recipe.epochs, max(round(updates * recipe.batch_size / self.rows), updates // 16)
            )
            return Candidate(
                replace(recipe, epochs=epochs, check_every=1, learning_rate=0.003),
                self.data,
                short_run=True,
            )

        if self.classes:
            return self._distinct(
                [
                    short_run(120),
                    adam(wide, "relu", 0.5),
                    short_run(240),
                    adam((2 * width,), "relu", 0.5),
                    adam(wide, "relu", 0.03),
                ]
            )
        return self._distinct(
            [
                adam(wide, "relu", 2.5 * noise),
                adam(deep[:2], "tanh", 0.3 * noise, spread=3.0),
                adam(deep, "relu", 0.5 * noise),
                adam(deep[:2], "tanh", 2 * noise),
                adam(wide, "relu", 8 * noise),
            ]
        )

    def seen_by(self, served: tuple[int, ...], encoding: Encoding | None = None) -> SearchSpace:
        view = self.data.seen_by(encoding or self.data.encoding, served)
        return SearchSpace(self.options, view, self.rows, self.allowance)

    def own_net(self) -> list[Candidate]:
        """For one target of several: the largest small net that it can have to itself."""
        return [c for c in self.small_nets() if not c.is_linear][:1]

    def binned_nets(self, noise: float) -> list[Candidate]:
        """On ramps between each input's quantiles, a net can follow steps and kinks as trees do."""
        options, data = self.options, self.data
        if (options.hidden, options.scale) != (None, "auto") or options.activation not in (
            None,
            "relu",
        ):
            return []
        inputs = len(data.encoding)
        count = min(
            int(np.clip(self.rows // ROWS_PER_FINE_BIN, BINS, MAX_BINS)),
            MAX_RAMPS // inputs,
            self.rows // ROWS_PER_BIN,
            MAX_COPIED_CELLS // (inputs * len(data.train)),
            # A long table's trials hold about three copies of their rows.
            data.affordable_rows // (3 * self.rows) if self.rows >= LONG_ROWS else MAX_BINS,
        )
        if count < 3:
            return []
        some = np.flatnonzero(data.trains)[:: divide_up(len(data.train), 5000)]
        space = self.seen_by(data.served, data.encoding.in_bins(data.data.x[some], count))
        if space.data is data:
            return []
        width = space._width()
        return space._distinct(
            [
                space._make(
                    (width, width), "relu", Method.adam, 0.5 if self.classes else 2.5 * noise
                ),
                space._make((), "tanh", Method.lbfgs, 1.0)
                if self.classes
                else space._converged(()),
                space._make(
                    (width * 3 // 4,) * 2, "tanh", Method.adam, 0.5 if self.classes else noise
                ),
            ]
        )

    def precise_nets(self, best: Shape) -> list[Candidate]:
        """For data without noise: the largest small nets, and the best so far, trained for longer
        in double precision. Short tables can afford the most extra effort."""
        effort = int(np.clip(6 * (1000 / self.rows) ** 0.5, 2, 6))
        space = SearchSpace(self.options, self.data, min(self.rows, PRECISE_ROWS), self.allowance)
        largest = sorted(space.small_nets(), key=lambda c: -c.recipe.shape.weights)
        same = [c for c in largest if c.recipe.shape.sizes[1:-1] == best.sizes[1:-1]]
        recipes = {
            c.recipe.shape: c.recipe for c in [largest[0], *same, *largest] if not c.baseline
        }
        precise = []
        for recipe in list(recipes.values())[: 4 if effort > 2 else 3]:
            recipe = replace(recipe, dtype=self.options.dtype or "float64")
            recipe = self.paid_for(recipe, space.rows, effort * self.allowance, 6)
            precise.append(Candidate(recipe, self.data, effort=effort))
        return precise

    def for_shape(self, shape: Shape) -> Recipe:
        """A gentle way to go on training a net that exists."""
        recipe = self._recipe(shape, Method.lm, None)
        if self.classes or not self._can_afford(recipe):
            recipe = replace(self._recipe(shape, Method.adam, 0.03), learning_rate=0.003)
        # It may already fit more closely than single precision could.
        recipe = replace(recipe, dtype=self.options.dtype or "float64")
        return self.paid_for(recipe, self.rows, self.allowance)

    def paid_for(self, recipe: Recipe, rows: int, allowance: float, stretch: int = 1) -> Recipe:
        most = MAX_EPOCHS[recipe.method] * stretch
        return within(
            recipe,
            epoch_price(recipe, rows, self.data.residuals),
            allowance,
            most if self.options.epochs is None else min(most, self.options.epochs),
        )

    def _shape(self, hidden: tuple[int, ...], activation: str) -> Shape:
        options, data = self.options, self.data
        hidden = hidden if options.hidden is None else options.hidden
        sizes = (len(data.encoding), *hidden, len(data.served))
        direct = bool(options.direct_links and hidden)
        return Shape(sizes, Activation[options.activation or activation], data.output, direct)

    def _recipe(self, shape: Shape, method: Method, decay: float | None) -> Recipe:
        options, adam = self.options, method == Method.adam
        bayesian = decay is None and options.weight_decay is None
        decay = FIRST_BAYESIAN_DECAY if decay is None else decay
        return Recipe(
            shape,
            method,
            0,
            options.dtype or "float32",  # noise hides what it rounds off, and it is twice as fast
            decay=decay if options.weight_decay is None else options.weight_decay,
            bayesian=bayesian,
            learning_rate=0.02 * adam,
            momentum=0.9 * adam,
            batch_size=batch_size(self.rows) * adam,
            anneal=adam,
            patience=options.patience or 10**9,
            goal=options.goal or 0.0,
        )

    def _make(
        self,
        hidden: tuple[int, ...],
        activation: str,
        method: Method,
        decay: float | None,
        spread: float = 1.0,
    ) -> Candidate:
        recipe = self._recipe(self._shape(hidden, activation), method, decay)
        # Left to choose, the policy gives most starts to the smallest nets.
        starts = self.options.n_starts if self.options.hidden or not hidden else 1
        require_size(recipe.shape, method, self.rows, starts)
        spread = spread if self.options.init is None else 1.0
        return Candidate(self.paid_for(recipe, self.rows, self.allowance), self.data, spread)

    def _converged(self, hidden: tuple[int, ...], decay: float | None = None) -> Candidate:
        """Bayesian unless a decay is given, or Levenberg-Marquardt costs too much."""
        if self._can_afford(self._recipe(self._shape(hidden, "tanh"), Method.lm, None)):
            return self._make(hidden, "tanh", Method.lm, decay)
        return self._make(hidden, "tanh", Method.lbfgs, decay or 0.3)

    def _can_afford(self, recipe: Recipe) -> bool:
        shape = recipe.shape
        steps = MIN_OPENING_STEPS if len(self.data.train) >= VERY_LONG_ROWS else MIN_LM_STEPS
        steps = steps if len(shape.sizes) > 2 else 8
        order = system_order(shape, len(self.data.train), self.data.residuals)
        price = epoch_price(recipe, self.rows, self.data.residuals)
        return order <= MAX_LM_ORDER and steps * price <= self.allowance

    def _affordable(self, sizes: tuple[tuple[int, ...], ...]) -> list[tuple[int, ...]]:
        """More units than the rows could ever pin down only cost time."""
        values = self.rows * len(self.data.served) * (1 + self.data.slopes_per_value)
        recipes = {h: self._recipe(self._shape(h, "tanh"), Method.lm, None) for h in sizes}
        return [
            hidden
            for hidden, recipe in recipes.items()
            if self._can_afford(recipe)
            and self._fits(recipe.shape)
            and sum(hidden) <= max(values / 8, 6)
        ]

    def _width(self) -> int:
        widths = [
            w
            for w in (16, 32, 48, 64)
            if w <= max(self.rows / 2, 16) and self._fits(self._shape((w, w), "relu"), 3)
        ]
        return max(widths, default=8)

    def _fits(self, shape: Shape, copies: int = 1) -> bool:
        return shape.weights * (self.options.committee or copies) <= weight_cap(
            self.options, self.data
        )

    def _distinct(self, candidates: list[Candidate]) -> list[Candidate]:
        return [c for c in dict.fromkeys(candidates) if self._fits(c.recipe.shape)]


def batch_size(rows: int) -> int:
    return int(2 ** np.clip(np.round(np.log2(1.6 * rows**0.5)), 5, 9))


def weight_cap(options: Options, data: TrainingSet) -> float:
    """The default gives way to a size that the user chose, and to a very wide table."""
    if options.max_weights is not None:
        return options.max_weights
    if options.hidden is not None or options.committee is not None:
        return np.inf
    return max(MAX_WEIGHTS, 20 * (len(data.encoding) + 1) * len(data.served))
