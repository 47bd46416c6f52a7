"""Which candidates get trials, and in which order.

1. Small nets, mostly Bayesian, get trials on a first fold. So does each target's layer of sines.
2. Where those found noise, so do wide nets under Adam, nets on bins, and a net for each target.
   Where they found none, the largest small nets are trained for longer in double precision.
3. The promising candidates get trials on the other folds.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain, zip_longest

import numpy as np

from bpfast.training.auto.candidates import PRECISE_ROWS, Candidate, SearchSpace
from bpfast.training.auto.folds import FEW_ROWS, JUDGING_ROWS, Fold, SearchFolds
from bpfast.training.auto.search import Comparison, Search
from bpfast.utils.arrays import divide_up

CANDIDATES, SURVIVORS = 14, 5  # that the budget is planned for
FEW_ROWS_SURVIVORS = 3  # more, where the first folds leave more doubt
SECOND_ROUND = 8  # candidates: five wide nets and three on bins
LARGEST_AND_SMALLEST = 5  # how many of the small nets it takes to have those, and the linear ones
NOISE_FREE = 1e-4  # a scaled mean squared error so small that training, not noise, is the limit


def planned_trials(folds: list[Fold]) -> int:
    return CANDIDATES + SURVIVORS * (len(folds) - 1)


def run_rounds(search: Search, space: SearchSpace, division: SearchFolds) -> None:
    """Each trial needs a start, so few starts mean few candidates."""
    folds, rows, solved = division.folds, len(space.data.train), list(search.solved)
    split = _opening_folds(len(folds), rows, search.starts)
    first, later, targets = folds[:split], folds[split:], len(search.targets)
    survivors = SURVIVORS - bool(division.middle) + min(targets - 1, search.starts // 50)
    survivors += FEW_ROWS_SURVIVORS * (rows <= FEW_ROWS)
    places = (search.starts_left - survivors * len(later)) // len(first)
    second_places = min(SECOND_ROUND + targets * (targets > 1), places * 2 // 5)
    small = space.small_nets()[: places - second_places]
    if division.middle:  # the middling nets would win the trials, and then fall behind
        small = small[:LARGEST_AND_SMALLEST]
    needed = len(small) * len(first)
    spare = search.starts_left - needed - second_places * len(first) - survivors * len(later)
    if later and not division.middle:  # the promising candidates get the other half
        spare //= 2
    elif second_places and not later:  # restarts gain wide nets little
        spare = spare * 9 // 10
    search.try_out([*small, *solved], first, needed + spare)

    comparisons = search.comparisons()
    exact = [each for each in comparisons if _is_exact(each) and not space.classes]
    noisy = [each for each in comparisons if not _is_exact(each) or space.classes]
    precise = _in_turns(_precise_nets(space, each) for each in exact)
    if not noisy and search.starts_left >= len(folds):
        precise = precise[: min(search.starts_left // len(folds), 3 + targets)]
        search.try_out(precise, [fold.thinned(PRECISE_ROWS) for fold in folds], search.starts_left)
        search.try_out(solved, later, 0)
        return
    second = [*precise[: len(exact)], *_nets_for_noise(space, noisy or exact)][:second_places]
    search.try_out(second, first, len(second) * len(first) if later else search.starts_left)
    if later:
        promising = _varied(search, survivors) if division.middle else search.promising(survivors)
        if all(candidate.solved for candidate in promising):  # the starts that are left need a net
            promising = [*promising, *small[:1]]
        search.try_out(promising, later, search.starts_left)


def _opening_folds(folds: int, rows: int, starts: int) -> int:
    """How many of them every candidate gets."""
    if rows > FEW_ROWS:
        return 1
    if starts < CANDIDATES * folds:  # too few candidates to drop any
        return folds
    return min(divide_up(JUDGING_ROWS * folds, rows), folds)


def _varied(search: Search, count: int) -> list[Candidate]:
    """Large nets gain most from the rows that trials did not see, so each kind keeps its best."""
    ranked = search.promising(len(search.trials))
    large = [c for c in ranked if len(c.recipe.shape.sizes) > 3 or c.solved]
    leaders = {(c.recipe.method, c.view.encoding): c for c in reversed(large)}
    return list(dict.fromkeys([*ranked[: len(search.targets)], *leaders.values(), *ranked]))[:count]


def _is_exact(comparison: Comparison) -> bool:
    best = comparison.candidates[np.argmin(comparison.errors)]
    return comparison.errors.min() < NOISE_FREE and not best.baseline


def _precise_nets(space: SearchSpace, comparison: Comparison) -> list[Candidate]:
    errors = np.where([bool(c.solved) for c in comparison.candidates], np.inf, comparison.errors)
    best = comparison.candidates[np.argmin(errors)]
    return space.seen_by(comparison.target).precise_nets(best.recipe.shape)


def _nets_for_noise(space: SearchSpace, comparisons: list[Comparison]) -> list[Candidate]:
    noise = max(float(np.mean([each.errors.min() for each in comparisons])), NOISE_FREE)
    shared = space.seen_by(tuple(output for each in comparisons for output in each.target))
    apart = [each.target for each in comparisons if each.target != space.data.served]
    own = [candidate for target in apart for candidate in space.seen_by(target).own_net()]
    return _in_turns([shared.wide_nets(noise), shared.binned_nets(noise), own[::2], own[1::2]])


def _in_turns(lists: Iterable[list[Candidate]]) -> list[Candidate]:
    return list(filter(None, chain.from_iterable(zip_longest(*lists))))
