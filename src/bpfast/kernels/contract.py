"""What every kernel is given and must do. Kernels know nothing of files, threads or randomness.

**Objective.** The *misfit* is ``sum(s * e**2) / 2`` over the target cells, with their weights
``s``, or else the weighted cross-entropy; ``Problem.loss`` says which. A row's weight is the mean
of its cells'. The objective adds the penalty ``decay * sum(f * w**2) / 2``, of which a batch
carries its share of the row weights. ``f`` is the decay factor of a weight's group, or 1. A start's
*loss* is its misfit as a mean square (or mean cross-entropy). Levenberg-Marquardt solves
``(J'J + (decay + damping) F) d = g``, where the diagonal matrix ``F`` holds each weight's ``f``.

**Sources.** The targets are compared with the net's outputs, unless the rows' ``Source`` says
otherwise. Under ``slopes`` each row has further targets after those, ``[output, input]``: the
outputs' derivatives by the net's inputs. Under ``free_run`` the rows are steps in time. The net's
inputs are then the row's own plus ``feedback @ past``, where ``past`` lists the outputs of the
last few steps, oldest first, and is zero before the first row. What a step leaves there is
``(1 - anchor) * output + anchor * target``, so anchored rows start a run from measured values.
Either source needs the squared loss and takes no noise, and a free run takes no mini-batches.

**Checks.** A start is checked before its first step and after every ``check_every`` epochs. It
stops, in this order, as diverged (loss not finite, or a million times its first), at its goal,
after ``patience`` epochs without a better validation loss, or at the epoch limit. Its answer is
its *kept* weights: the best on the validation rows if there are any, else the last checked.

**Reproducibility.** A start's bits depend on the problem and its own state, never on its lane,
the other starts in the block, where the calls divide its epochs, or the threads in its team.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np

from bpfast.kernels.activations import Activation
from bpfast.utils.arrays import Array


class Method(IntEnum):
    gd = 0
    adam = 1
    rprop = 2
    lbfgs = 3
    lm = 4


class Loss(IntEnum):
    squared = 0
    cross_entropy = 1  # of a softmax output


class Source(IntEnum):
    """Of the residuals."""

    values = 0
    slopes = 1
    free_run = 2


class Status(IntEnum):
    running = 0
    goal = 1
    epochs = 2
    converged = 3
    early_stop = 4
    max_time = 5
    dropped = 6
    diverged = 7
    not_run = 8


# A start's vectors. From MEMORY on they are the optimiser's: the last step (gd with momentum);
# the two moments (adam); step lengths and last steps (rprop); steps and gradient changes (lbfgs).
WEIGHTS, KEPT, GRADIENT, MEMORY = range(4)
LBFGS_PAIRS = 10

SETTINGS = np.dtype(
    [
        ("method", "i8"),
        ("epochs", "i8"),
        ("patience", "i8"),
        ("batch_size", "i8"),  # 0 is the full batch
        ("check_every", "i8"),  # above 1 only with mini-batches, where a check costs a pass
        ("anneal", "i8"),  # the rate falls in a straight line to zero at the epoch limit
        ("bayesian", "i8"),  # lm re-estimates each start's decay
        ("goal", "f8"),
        ("tolerance", "f8"),  # converged: a step promises less than this share of the objective
        ("learning_rate", "f8"),
        ("momentum", "f8"),  # under adam, the first moment's
    ]
)

START = np.dtype(
    [
        ("status", "i8"),
        ("epoch", "i8"),  # of the last check; -1 before the first
        ("recorded", "i8"),  # history entries so far
        ("kept_epoch", "i8"),
        ("misfit", "f8"),  # at the last check
        ("first_loss", "f8"),
        ("kept_loss", "f8"),
        ("kept_validation", "f8"),
        ("decay", "f8"),
        ("damping", "f8"),  # lm: mu; lbfgs: the curvature assumed outside its memory
        ("objective", "f8"),  # rprop: before the last step
        ("evidence", "f8"),  # Bayesian lm: the log evidence before the last step
        ("effective_weights", "f8"),  # Bayesian lm: gamma
    ]
)


def memory_vectors(settings: Array) -> int:
    counts = {
        Method.gd: int(settings["momentum"] != 0),
        Method.lbfgs: 2 * LBFGS_PAIRS,
        Method.lm: 0,
    }
    return counts.get(Method(int(settings["method"])), 2)


@dataclass(frozen=True)
class Shape:
    """A net's architecture. Its flat weights run layer by layer and unit by unit, each unit's
    bias after its inputs' weights. Any direct links come last, output by output."""

    sizes: tuple[int, ...]  # inputs, hidden layers, outputs
    activation: Activation
    output: Activation = Activation.linear
    direct: bool = False  # the inputs also feed the last layer's sums; needs a hidden layer

    @cached_property
    def first_weights(self) -> tuple[int, ...]:
        """Where each layer's weights begin, and where the last one's end."""
        firsts = [0]
        for inputs, units in pairwise(self.sizes):
            firsts.append(firsts[-1] + units * (inputs + 1))
        return tuple(firsts)

    @cached_property
    def weights(self) -> int:
        return self.first_weights[-1] + self.direct * self.sizes[0] * self.sizes[-1]

    def matrices(self, flat: Array) -> list[Array]:
        """Views of ``flat[..., weight]`` as one ``[..., unit, input or bias]`` for each layer."""
        return [
            flat[..., first:end].reshape(*flat.shape[:-1], units, (end - first) // units)
            for (first, end), units in zip(
                pairwise(self.first_weights), self.sizes[1:], strict=True
            )
        ]

    def direct_links(self, flat: Array) -> Array:
        """A view of them as ``[..., output, input]``. Without any, it has no inputs."""
        links = flat[..., self.first_weights[-1] :]
        return links.reshape(*flat.shape[:-1], self.sizes[-1], self.direct * self.sizes[0])

    def matrices_and_links(self, flat: Array) -> list[Array]:
        """Each layer's matrix, then that of the direct links if there are any."""
        matrices = self.matrices(flat)
        return [*matrices, self.direct_links(flat)] if self.direct else matrices

    @cached_property
    def matrix_sizes(self) -> tuple[tuple[int, int], ...]:
        """The rows and columns of those matrices: their units, and each unit's fan-in."""
        layers = tuple((units, inputs + 1) for inputs, units in pairwise(self.sizes))
        return layers + ((self.sizes[-1], self.sizes[0]),) * self.direct

    @cached_property
    def weight_groups(self) -> Array:
        """Each weight's group: its column of a layer's matrix, or of the direct links, counted in
        that order. So a group is all that leaves one input or unit for one layer, or a layer's
        biases. No finer grouping would let Levenberg-Marquardt keep J in factors."""
        groups, first = np.empty(self.weights, np.int64), 0
        for matrix in self.matrices_and_links(groups):
            matrix[:] = first + np.arange(matrix.shape[1])
            first += matrix.shape[1]
        return groups


class ColumnOffsets(NamedTuple):
    """Where the parts of a row begin: inputs, a one, targets (one-hot for classes) and weights."""

    one: int  # also the number of inputs
    targets: int
    weights: int
    weight_step: int  # from one target's weight to the next one's: 0 if they share it, else 1
    width: int
    source: Source = Source.values

    @classmethod
    def of(
        cls, inputs: int, outputs: int, cell_weights: bool = False, source: Source = Source.values
    ) -> ColumnOffsets:
        """Under cross-entropy a row has one weight, and with slopes one for each target."""
        by_cell = cell_weights or source == Source.slopes
        first = inputs + 1 + (source == Source.free_run)
        count = outputs * (1 + inputs if source == Source.slopes else 1)
        width = first + count + (count if by_cell else 1)
        return cls(inputs, first, first + count, int(by_cell), width, source)

    @property
    def anchor(self) -> int:
        """Of a free run."""
        return self.one + 1

    @property
    def target_count(self) -> int:
        return self.weights - self.targets

    @property
    def outputs(self) -> int:
        return self.target_count // (1 + self.one if self.source == Source.slopes else 1)


@dataclass(frozen=True, eq=False)
class PackedRows:
    """Scaled rows as ``data[pack, column, row in pack]``; spare rows of the last pack are zero.
    Every value is finite, also a target whose weight is zero."""

    data: Array
    columns: ColumnOffsets
    rows: int
    total_weight: float  # of the rows
    feedback: Array | None = None  # of a free run: [input, past output], typed as the data


class Residuals(NamedTuple):
    """What planning must know of a source other than ``values``."""

    source: Source
    per_row: int  # targets that have a weight in some row
    past_outputs: int = 0  # that a free run feeds back


class Layout(NamedTuple):
    """How a kernel arranges a problem. It fixes the order of every sum."""

    across_starts: bool  # a SIMD register holds several starts, not several rows of one start
    pack_starts: int  # starts that advance together
    pack_rows: int  # rows in a register, and so in a pack of PackedRows, unless that is 1
    block_packs: int  # packs of rows that a pass holds at once
    dual: bool  # lm works with J J' in place of J' J
    slice_epochs: int  # epochs that make a call worth its overhead
    turned: tuple[bool, ...] = ()  # by layer: the lanes of its gradient run along its inputs
    parts: int = 1  # of the rows: each has a sum of its own, so that a team can share a pass
    part_size: int = 0  # numbers in such a sum: the misfit, and the gradient or J'J


class Team(NamedTuple):
    """One thread's place among those that advance a start whose layout has several parts.

    Every thread runs the whole optimiser on its own copy of the start, but passes only over its
    own parts of the rows. It leaves their sums in ``sums``, meets the others, and adds up all the
    parts in order. So the copies stay equal to the bit, however many threads there are.
    """

    first_part: int
    end_part: int
    leading_parts: int  # the first thread's, which it adds up in slot 0; each other has a slot
    sums: Array  # [turn, slot, number] in float64; passes take the two turns in rotation
    meet: int  # the address of a C function that waits for all, and returns 0 if one has left


@dataclass(frozen=True, eq=False)
class Problem:
    shape: Shape
    loss: Loss
    settings: Array  # one SETTINGS record
    layout: Layout
    train: PackedRows
    validation: PackedRows | None  # with the same columns and feedback

    def __post_init__(self) -> None:
        cross_entropy = self.loss == Loss.cross_entropy
        if cross_entropy != (self.shape.output == Activation.softmax):
            raise ValueError("a softmax output and the cross-entropy loss need each other")
        if cross_entropy and (
            self.train.columns.weight_step or self.settings["method"] == Method.lm
        ):
            raise ValueError("lm, and a weight for each target cell, need the squared loss")
        if cross_entropy and self.train.columns.source != Source.values:
            raise ValueError("slopes and free runs need the squared loss")

    def loss_scale(self, rows: PackedRows) -> float:
        """What turns a misfit on these rows into a loss."""
        per_row = {Loss.squared: 2 / rows.columns.target_count, Loss.cross_entropy: 1}[self.loss]
        return per_row / rows.total_weight


@dataclass(eq=False)
class State:
    """All that is known of some starts. The caller owns it; ``advance`` updates it in place."""

    starts: Array  # START records
    vectors: Array  # [start, slot, weight]
    noise: Array | None  # [start, row, output], added to the training targets
    history: Array  # [start, mark]: the training loss
    marks: Array  # the epochs that enter the history, ascending from 0
    decay_factors: Array | None = None  # [start, group of weights]: positive, typed as vectors

    def copy_of(self, starts: Array) -> State:
        records, vectors, history = (a[starts] for a in (self.starts, self.vectors, self.history))
        noise, factors = (a if a is None else a[starts] for a in (self.noise, self.decay_factors))
        return State(records, vectors, noise, history, self.marks, factors)


class Net(NamedTuple):
    shape: Shape
    weights: Array  # flat, float64


class Transform(IntEnum):
    none = 0
    log = 1
    asinh = 2


# One input of a net, made from the raw input ``x[source]``. It is ``fill`` where that is NaN, and
# otherwise ``clip((transform(x[source] / unit) - offset) / scale, lower, upper)``. Its slope is
# zero at a gap, below ``lower``, and from ``upper`` on. So the same record makes a scaled input, a
# ramp between two knots, and the flag of a gap, which has ``lower == upper``.
FEATURE = np.dtype(
    [
        ("source", "i8"),
        ("transform", "i8"),
        ("offset", "f8"),
        ("scale", "f8"),
        ("lower", "f8"),
        ("upper", "f8"),
        ("fill", "f8"),  # NaN where no gap is expected
        ("unit", "f8"),  # 1 without a transform; asinh is linear below it, and a logarithm above
    ]
)


class Committee(NamedTuple):
    """Nets whose outputs are averaged, and then become ``mean * y_scale + y_offset``."""

    nets: Sequence[Net]
    encodings: Sequence[Array]  # of FEATURE records
    encoding_of: Sequence[int]  # for each net
    shares: Array  # [net, output]; a net's own outputs are those where it has a share, in order
    inputs: int
    y_offset: Array
    y_scale: Array


Predictor = Callable[[Array, Array, Array | None], bool]


class Kernel(Protocol):
    name: str

    def layout(
        self,
        shape: Shape,
        settings: Array,
        rows: int,
        starts: int,
        dtype: Any,
        residuals: Residuals | None = None,
    ) -> Layout:
        """Plan a problem, and load whatever code it needs."""

    def advance(
        self,
        problem: Problem,
        state: State,
        starts: Array,
        until: int,
        orders: Array | None,
        cancel: Array,
        team: Team | None,
    ) -> None:
        """Take ``starts``, all running and at one epoch, to epoch ``until`` or their own stop.

        ``orders[i]`` lists the rows for the i-th epoch of this call, under mini-batches.
        Once ``cancel[0]`` is set the call returns soon: the kept weights and their records
        are then those of a whole step, but the starts cannot go on.
        A ``team`` is needed if the layout has several parts.
        """

    def predictor(self, committee: Committee) -> Predictor:
        """A function of ``x[row, input]``, ``y[row, output]`` and ``dy_dx[row, output, input]``,
        all contiguous float64. It fills ``y``, and ``dy_dx`` unless that is None, and returns
        whether ``x``, every feature before its clip, and ``y`` were all finite. Any number of
        threads may call it at once."""
