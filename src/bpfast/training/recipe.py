"""One way of training one shape, with the defaults that a named method fills in."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bpfast.kernels.activations import Activation
from bpfast.kernels.contract import Loss, Method, Shape
from bpfast.kernels.numpy_kernel.residuals import curvature_traces
from bpfast.kernels.rows import Rows, make_settings
from bpfast.training.options import Options
from bpfast.training.streams import MAX_ORDER_ENTRIES
from bpfast.utils.arrays import Array
from bpfast.utils.errors import InputError, Message, Option
from bpfast.utils.limits import require_at_most

MAX_WEIGHTS = 10_000_000
MAX_WEIGHTS_IN_ALL = 250_000_000  # every start's are kept: 2 GB
MAX_LM_ORDER = 5_000

EPOCHS = {
    Method.gd: 4000,
    Method.adam: 1000,
    Method.rprop: 1000,
    Method.lbfgs: 1000,
    Method.lm: 200,
}
PATIENCE = {Method.gd: 200, Method.adam: 50, Method.rprop: 50, Method.lbfgs: 30, Method.lm: 10}
ADAM_BATCH = 256
MIN_CHECKS, WIDEST_CHECKS = 50, 10
RATE_ROWS = 2048
FIRST_BAYESIAN_DECAY = 0.01


@dataclass(frozen=True)
class Recipe:
    shape: Shape
    method: Method
    epochs: int
    dtype: str = "float64"
    decay: float = 0.0  # if Bayesian, its first value
    bayesian: bool = False
    learning_rate: float = 0.0  # under rprop, the first step's length
    momentum: float = 0.0
    batch_size: int = 0
    anneal: bool = False
    check_every: int = 1
    patience: int = 0
    goal: float = 0.0
    solved: bool = False  # its first weights are its last

    @property
    def loss(self) -> Loss:
        return Loss.cross_entropy if self.shape.output == Activation.softmax else Loss.squared

    def settings(self, rows: int) -> Array:
        batched = 0 < self.batch_size < rows
        return make_settings(
            method=self.method,
            epochs=self.epochs,
            patience=self.patience or PATIENCE[self.method],
            batch_size=self.batch_size * batched,
            check_every=self.check_every if batched else 1,
            anneal=self.anneal,
            bayesian=self.bayesian,
            goal=self.goal,
            tolerance=np.finfo(self.dtype).eps,
            learning_rate=self.learning_rate,
            momentum=self.momentum,
        )

    def describe(self) -> str:
        if self.solved:
            return "least squares"
        return ("Bayesian " if self.bayesian else "") + self.method.name


def named_recipe(options: Options, shape: Shape, rows: int) -> Recipe:
    """Under gd, a rate that was left out is still to be set by ``stable_rate``."""
    method = Method[options.method]
    require_size(shape, method, rows, options.n_starts)
    bayesian = method == Method.lm and options.weight_decay is None
    adam = method == Method.adam
    epochs = EPOCHS[method] if options.epochs is None else options.epochs
    # Under mini-batches a loss costs a pass of its own. If no rule waits on it, few will do.
    spacing = min(epochs // MIN_CHECKS, WIDEST_CHECKS, MAX_ORDER_ENTRIES // rows)
    watched = bool(options.goal) or options.validation is not None or options.max_time is not None
    return Recipe(
        shape,
        method,
        epochs,
        options.dtype or "float64",
        decay=FIRST_BAYESIAN_DECAY if bayesian else options.weight_decay or 0.0,
        bayesian=bayesian,
        learning_rate=options.learning_rate or 0.01,
        momentum=0.9 * adam if options.momentum is None else options.momentum,
        batch_size=options.batch_size or ADAM_BATCH * adam,
        check_every=1 if watched else max(1, spacing),
        patience=options.patience or 0,
        goal=options.goal or 0.0,
    )


def require_size(shape: Shape, method: Method, rows: int, starts: int) -> None:
    hidden = Option("hidden")
    require_at_most(Message(hidden, " gives a net of"), shape.weights, MAX_WEIGHTS, "weights")
    require_at_most(
        Message(Option("n_starts", starts), f" nets of {shape.weights:,} weights make"),
        starts * shape.weights,
        MAX_WEIGHTS_IN_ALL,
        "weights",
        Message("use fewer starts, or a smaller ", hidden),
    )
    if method == Method.lm and min(shape.weights, rows * shape.sizes[-1]) > MAX_LM_ORDER:
        raise InputError(
            Option("method", "lm"),
            f" needs at most {MAX_LM_ORDER:,} weights or target values, and this net has "
            f"{shape.weights:,} weights: use a smaller ",
            hidden,
            ", or ",
            Option("method", "lbfgs"),
        )


def default_hidden(rows: float, inputs: int, outputs: int) -> tuple[int, ...]:
    """About five target values for each weight, within what small nets use."""
    return (int(np.clip(rows * outputs / (5 * (inputs + outputs + 1)), 8, 24)),)


def stable_rate(recipe: Recipe, rows: Rows, probes: Array) -> float:
    """One over a bound on a batch's curvature at the weights ``probes``.

    Descent is stable below two over the largest eigenvalue of J'J, which its trace bounds. The
    margin allows for the curvature's growth during training.
    """
    even = slice(None, None, -(-len(rows) // RATE_ROWS))
    with np.errstate(all="ignore"):
        typical = np.average(
            curvature_traces(recipe.shape, probes, rows.take(even)).mean(axis=0),
            weights=rows.weight[even],
        )
        if not 0 < recipe.batch_size < len(rows):
            return float(1 / (typical * rows.weight.sum() + recipe.decay))
        # A batch may hold the row that lies furthest out, and momentum adds up batches' noise.
        furthest = np.argmax(np.einsum("rc,rc->r", rows.x, rows.x) * rows.weight)
        worst = (
            curvature_traces(recipe.shape, probes, rows.take(np.array([furthest]))).max()
            * rows.weight[furthest]
        )
        curvature = recipe.batch_size * typical * rows.weight.mean() + 2 * worst + recipe.decay
    return float((1 - recipe.momentum) / curvature)
