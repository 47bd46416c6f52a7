"""Which inputs matter: Sobol's shares of the variance of the predictions."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from scipy.stats import qmc

from bpfast.model.model import Model
from bpfast.studies.factors import Factor, Space
from bpfast.studies.responses import output_names, predicted
from bpfast.utils.arrays import Array
from bpfast.utils.checks import whole_number
from bpfast.utils.display import TextTable
from bpfast.utils.errors import Option
from bpfast.utils.limits import require_at_most
from bpfast.utils.text import list_names

# The sample is as large as this many multiply-adds allow. The largest is good to about 0.002.
MAX_OPERATIONS, MIN_ROWS, MAX_ROWS = 5e9, 2**8, 2**13
MAX_FREE = 10_000  # inputs: each takes two of the dimensions that Sobol's sequence has
MAX_PAIRED_INPUTS = 8  # for each output, since every pair costs a pass over the sample
PAIR_ROWS = 2**10  # a pair's index is a mean of squares, so its error is in proportion to it
MIN_SHARE = 0.01  # a smaller interaction is not worth a line in the summary
MAX_LINES, MAX_PAIRS_SHOWN = 20, 3
MAX_CORRELATION = 0.5  # beyond it, a quarter of one input's variance is also the other's
MAX_NOVEL_SHARE = 0.3  # a box's corners are often a little novel, even with independent inputs
DRAWN_ROWS, MAX_CORRELATED_INPUTS = 2000, 500


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity:
    """How much of the variance of each output is due to each input. Print it for a summary.

    Attributes
    ----------
    first : array of shape (outputs, inputs)
        The share that an input explains alone.
    total : array of shape (outputs, inputs)
        The share that it has any part in, alone or with others. An input whose total is near zero
        can be set freely.
    inputs, outputs : list
        Their names. A category is one input, and a classifier's outputs are its classes.
    doubts : list of str
        Why the shares may not describe the process, such as inputs that were correlated.

    Examples
    --------
    >>> import bpfast
    >>> plane = bpfast.Model.from_layers([([[1.0, 3.0]], [0.0])])
    >>> bpfast.sensitivity(plane, [(0, 1), (0, 1)]).total.round(2).tolist()
    [[0.1, 0.9]]
    """

    first: Array
    total: Array
    inputs: list[str]
    outputs: list[Any]
    doubts: list[str]
    _sample: _Sample

    def interactions(self, output: int = 0) -> list[tuple[str, str, float]]:
        """List the pairs of inputs in which the effect of one depends on the other.

        Parameters
        ----------
        output : int
            The output's number.

        Returns
        -------
        list of (name, name, share)
            The strongest first, among the eight inputs that interact the most. A share is that
            of the variance which needs both inputs, with or without further ones.

        Examples
        --------
        >>> import bpfast
        >>> kink = bpfast.Model.from_layers([([[1, 1, 0]], [0]), ([[1]], [0])], "relu")
        >>> bpfast.sensitivity(kink, [(-1, 1)] * 3).interactions()[0][:2]
        ('x0', 'x1')
        """
        output = whole_number(Option("output"), output, 0, len(self.outputs) - 1)
        factors, joint = self._sample.space.factors, (self.total - self.first)[output]
        free = [place for place in np.argsort(-joint, kind="stable") if factors[place].count > 1]
        found = [
            (a.name, b.name, float(self._sample.interaction(a, b)[output]))
            for a, b in combinations([factors[p] for p in sorted(free[:MAX_PAIRED_INPUTS])], 2)
        ]
        return sorted(found, key=lambda pair: -pair[2])

    def __repr__(self) -> str:
        lines = [line for output in range(len(self.outputs)) for line in self._lines(output)]
        return "\n".join([*lines, *self.doubts])

    def _lines(self, output: int) -> Iterator[str]:
        first, total = self.first[output], self.total[output]
        order = np.argsort(-total, kind="stable")
        rows = [(self.inputs[i], f"{first[i]:.1%}", f"{total[i]:.1%}") for i in order[:MAX_LINES]]
        what = "the probability of " * (self._sample.model.classes is not None)
        caption = f"Shares of the variance of {what}{self.outputs[output]}:"
        yield str(TextTable(caption, ("input", "alone", "in all"), rows))
        if len(rest := order[MAX_LINES:]):
            yield f"  and {len(rest):,} more, of at most {total[rest[0]]:.1%} each"
        if (total - first).max() >= MIN_SHARE:
            for a, b, share in self.interactions(output)[:MAX_PAIRS_SHOWN]:
                if share >= MIN_SHARE:
                    yield f"  {a} and {b} interact: {share:.1%}"


def sensitivity(model: Model, bounds: Any = None) -> Sensitivity:
    """Tell how much each input matters, by Sobol's indices.

    The inputs are varied evenly and independently of each other. The result says so if the
    training rows were too unlike that for the indices to be trusted.

    Parameters
    ----------
    model : Model
    bounds : dict, optional
        By an input's name, its ``(low, high)``, its levels, or one value. The other inputs vary
        over their training ranges.

    Returns
    -------
    Sensitivity

    Examples
    --------
    >>> import numpy as np
    >>> import bpfast
    >>> X = np.random.default_rng(0).uniform(-1, 1, (100, 3))
    >>> model = bpfast.train_restarts(X, X[:, 0] * X[:, 1], n_starts=4, method="lm").model
    >>> shares = bpfast.sensitivity(model)
    >>> shares.first.round(1).tolist(), shares.total.round(1).tolist()
    ([[0.0, 0.0, 0.0]], [[1.0, 1.0, 0.0]])
    """
    space = Space.of_model(model, bounds)
    space.require_free()
    require_at_most("the model has", len(space.free), MAX_FREE, "inputs that vary")
    sample = _Sample(model, space)
    first, total = np.zeros((2, len(model.outputs), len(space.factors)))
    for place, factor in enumerate(space.factors):
        if factor.count > 1:
            first[:, place], total[:, place] = sample.indices(factor)
    names = [factor.name for factor in space.factors]
    return Sensitivity(first, total, names, output_names(model), list(_doubts(sample)), sample)


class _Sample:
    """Two tables of independent rows, ``a`` and ``b``. An index comes from how the predictions
    change when some of ``a``'s inputs are replaced by ``b``'s."""

    def __init__(self, model: Model, space: Space) -> None:
        self.model, self.space, count = model, space, len(space.free)
        rows = np.clip(MAX_OPERATIONS / model.n_weights / (count + 2), MIN_ROWS, MAX_ROWS)
        shares = qmc.Sobol(2 * count, rng=0).random_base2(int(np.log2(rows)))
        self.a, self.b = space.at(shares[:, :count]), space.at(shares[:, count:])
        self._changes: dict[tuple[Factor, ...], Array] = {}  # on the rows for pairs

    @cached_property
    def _standardised(self) -> tuple[Array, Array, Array, Array]:
        """The predictions for ``a`` and for ``b``, and their mean and deviation before that."""
        both = np.array([predicted(self.model, x) for x in (self.a, self.b)])
        mean, reach = both.mean(axis=(0, 1)), np.ptp(both, axis=(0, 1))
        varies = reach > 64 * np.spacing(abs(mean))  # by more than rounding
        unit = np.where(varies, reach, 1)  # so that no square overflows
        deviation = np.where(varies, ((both - mean) / unit).std(axis=(0, 1)) * unit, np.inf)
        return (both[0] - mean) / deviation, (both[1] - mean) / deviation, mean, deviation

    def _change(self, factors: tuple[Factor, ...], rows: int = MAX_ROWS) -> Array:
        x, (at_a, _, mean, deviation) = self.a[:rows].copy(), self._standardised
        for factor in factors:
            x[:, factor.columns] = self.b[:rows, factor.columns]
        return (predicted(self.model, x) - mean) / deviation - at_a[:rows]

    def indices(self, factor: Factor) -> tuple[Array, Array]:
        """The first-order index by Saltelli and others (2010), and the total by Jansen (1999)."""
        change = self._change((factor,))
        total = np.minimum((change**2).mean(axis=0) / 2, 1)
        return (self._standardised[1] * change).mean(axis=0).clip(0, total), total

    def interaction(self, one: Factor, other: Factor) -> Array:
        """The total interaction index of Liu and Owen (2006), which is exactly 0 for a sum."""
        sets = (one, other), (one,), (other,)
        for factors in set(sets) - set(self._changes):
            self._changes[factors] = self._change(factors, PAIR_ROWS)
        both, first, second = (self._changes[factors] for factors in sets)
        return ((both - first - second) ** 2).mean(axis=0) / 4


def _doubts(sample: _Sample) -> Iterator[str]:
    model, space, domain = sample.model, sample.space, sample.model.known_domain
    for involved in np.unique(domain.ties.involved(model.inputs), axis=0):
        if names := [factor.name for factor in space.free if involved[factor.columns[0]]]:
            yield (
                f"The training rows never varied {list_names(names)} independently, as in a "
                "mixture, so the division of their shares is arbitrary."
            )
    if pairs := _correlated(model, space):
        yield (
            f"Some inputs were correlated in the training rows: {list_names(pairs, 6)}. One may "
            "stand in for the other, so read their shares together."
        )
    if names := [f.name for f in space.free if f.columns[0] in domain.decades and not f.bounded]:
        yield (
            f"The training rows spread {list_names(names)} over decades. Here the values are "
            "spread evenly, so the shares are mostly those of the top decade."
        )
    novel = float(np.mean(domain.novelty(sample.a[:DRAWN_ROWS]) > 1))
    if novel > MAX_NOVEL_SHARE:
        yield (
            f"{novel:.0%} of the combinations that were tried are unlike the training rows, so "
            "the shares rest partly on extrapolation."
        )


@np.errstate(all="ignore")
def _correlated(model: Model, space: Space) -> list[str]:
    """Judged on rows that are drawn from the model's outline of its training rows."""
    domain, factors = model.known_domain, space.free[:MAX_CORRELATED_INPUTS]
    if not domain.mixture or len(factors) < 2:
        return []
    x = domain.draw(model.inputs, domain.counts, DRAWN_ROWS, np.random.default_rng(0))
    owners = np.array([place for place, f in enumerate(factors) for _ in f.columns])
    points = domain.points(x)[:, [column for f in factors for column in f.columns]]
    table = np.zeros((len(factors), len(factors)))
    np.maximum.at(table, (owners[:, None], owners), abs(np.nan_to_num(np.corrcoef(points.T))))
    # Among few rows and many pairs, chance gives correlations of up to about this.
    chance = np.tanh(np.sqrt((2 * np.log(table.size) + 4) / domain.counts.sum()))
    found = np.argwhere(np.triu(table, 1) > max(MAX_CORRELATION, chance))
    found = found[np.argsort(-table[tuple(found.T)], kind="stable")]
    return [f"{factors[a].name} with {factors[b].name}" for a, b in found]
