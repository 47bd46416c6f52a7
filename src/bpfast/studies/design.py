"""The first runs of an experiment, before there is a model."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.stats import qmc

from bpfast.studies.factors import Factor, Space, is_number, listed
from bpfast.utils.arrays import Array
from bpfast.utils.checks import whole_number
from bpfast.utils.errors import InputError, Message, Option
from bpfast.utils.limits import require_at_most

if TYPE_CHECKING:
    import pandas as pd

MAX_RUNS, MAX_INPUTS, MAX_CELLS = 1_000_000, 1000, 10_000_000  # each takes under half a minute
MAX_IMPROVED_CELLS = 4000  # runs times inputs: a larger Latin hypercube is even enough as drawn
SWAPS = 20_000  # about 0.1 s, which evens out the combinations of a few hundred runs


def design(bounds: Any, n: int, seed: int = 0) -> pd.DataFrame:
    """Plan runs that are spread evenly over the inputs' ranges: a Latin hypercube.

    Parameters
    ----------
    bounds : dict
        By each input's name, its ``(low, high)``, a list of its levels, or one value. Whole numbers
        are levels too, as in ``range(1, 9)``. Two levels that are numbers go in a set.
    n : int
        The number of runs.
    seed : int
        Another seed gives another plan that is as good.

    Returns
    -------
    DataFrame
        A row for each run, in random order, and a column for each input.

    Examples
    --------
    >>> import bpfast
    >>> runs = bpfast.design({"hours": (2, 8), "catalyst": ["A", "B"]}, 6)
    >>> sorted(runs["hours"]), sorted(runs["catalyst"])
    ([2.5, 3.5, 4.5, 5.5, 6.5, 7.5], ['A', 'A', 'A', 'B', 'B', 'B'])
    """
    space, n = _space_of(bounds), whole_number(Option("n"), n, 1, MAX_RUNS)
    random = np.random.default_rng(whole_number(Option("seed"), seed, 0))
    require_at_most("the design has", n * len(space.factors), MAX_CELLS, "cells")
    count = len(space.free)
    improved = "random-cd" if n > 1 and count > 1 and n * count <= MAX_IMPROVED_CELLS else None
    shares = qmc.LatinHypercube(count, scramble=False, optimization=improved, rng=random).random(n)
    x = space.at(shares)
    discrete = [factor.columns[0] for factor in space.free if factor.count < math.inf]
    x[:, discrete] = _balanced(x[:, discrete], random)
    for factor in space.free:
        own = factor.rounded(x[:, factor.columns], n)
        if factor.count == math.inf and not (own % 1).any():  # a model would take it for a count
            own = factor.rounded(own + min(0.25, (factor.high - factor.low) / n / 4), n)
        x[:, factor.columns] = own
    return space.frame(x)


def _space_of(bounds: Any) -> Space:
    if isinstance(bounds, str) or not isinstance(bounds, Collection) or not len(bounds):
        raise InputError(Option("bounds"), " must give each input's (low, high) or levels, by name")
    require_at_most(Message(Option("bounds"), " has"), len(bounds), MAX_INPUTS, "inputs")
    named = (
        bounds.items() if hasattr(bounds, "items") else ((f"x{i}", b) for i, b in enumerate(bounds))
    )
    return Space(tuple(_factor(name, [c], given) for c, (name, given) in enumerate(named)))


def _factor(name: Any, columns: list[int], given: Any) -> Factor:
    subject = Message(Option("bounds"), f" of {name!r}")
    if isinstance(given, range):
        return Factor.of_numbers(name, columns, given, subject)
    values = listed(given, subject)
    if not any(isinstance(value, str) for value in values):
        return Factor.of_numbers(name, columns, given, subject)
    if not all(isinstance(value, str) or is_number(value) for value in values):
        raise InputError(subject, f" must be text or numbers, not {given!r}")
    levels = dict.fromkeys(map(str, values))
    return Factor.of_levels(name, columns, levels, range(len(levels)))


def _balanced(x: Array, random: np.random.Generator) -> Array:
    """Each level occurs equally often already. Swaps within a column keep that, and make the
    combinations of levels as even as they can, so that none is repeated while another is unused."""
    if x.shape[1] < 2:
        return x
    rows = [tuple(row) for row in x.tolist()]
    counts = Counter(rows)
    fair = math.ceil(len(rows) / math.prod(len(set(column)) for column in zip(*rows, strict=True)))
    for a, b, c in random.integers([len(x), len(x), x.shape[1]], size=(SWAPS, 3)).tolist():
        old = rows[a], rows[b]
        if counts[old[0]] > fair:
            new = [(*one[:c], other[c], *one[c + 1 :]) for one, other in (old, old[::-1])]
            counts.subtract(old)
            if sum(counts[row] for row in new) <= sum(counts[row] for row in old):
                rows[a], rows[b] = new
            counts.update((rows[a], rows[b]))
    return np.array(rows)
