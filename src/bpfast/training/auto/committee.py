"""From the comparisons of a search to the members of the model."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bpfast.training.auto.candidates import Candidate, weight_cap
from bpfast.training.auto.search import Comparison, Search
from bpfast.training.auto.selection import committee_counts
from bpfast.utils.arrays import Array

MAX_MEMBERS, MEMBERS_PER_TARGET = 12, 3  # more hardly lower the error, and each slows prediction
SLOPED_MEMBERS = 3  # of one kind, on exact slopes: there longer training gains more than more nets


class Choice(NamedTuple):
    candidate: Candidate
    starts: list[int]
    shares: Array  # of each output; for all of its starts together


def choose(search: Search, comparisons: list[Comparison]) -> list[Choice]:
    """The best first."""
    options, outputs = search.job.options, len(search.job.data.served)
    candidates = list(dict.fromkeys(c for each in comparisons for c in each.candidates))
    shares, errors = np.zeros((len(candidates), outputs)), np.zeros(len(candidates))
    for each in comparisons:
        places = [candidates.index(candidate) for candidate in each.candidates]
        shares[np.ix_(places, each.target)] = search.shares(each)[:, None]
        errors[places] += np.argsort(np.argsort(each.errors, kind="stable"))
    order = np.argsort(errors / [len(c.view.served) for c in candidates], kind="stable")
    winners = [
        search.winners(c)[: SLOPED_MEMBERS if c.view.residuals and c.effort > 1 else None]
        for c in candidates
    ]
    counts = committee_counts(
        shares,
        available=np.array([len(own) for own in winners]),
        sizes=np.array([candidate.recipe.shape.weights for candidate in candidates]),
        most=options.committee or MAX_MEMBERS + MEMBERS_PER_TARGET * (len(comparisons) - 1),
        cap=weight_cap(options, search.job.data),
    )
    if options.committee is None:
        counts = np.where([c.is_linear for c in candidates], counts > 0, counts)  # they end alike
        shares /= shares[counts > 0].sum(axis=0)
        return [
            Choice(candidates[i], winners[i][: counts[i]], shares[i]) for i in order if counts[i]
        ]
    # The next best fill any places left, and every start counts alike.
    chosen = [(candidates[i], start) for i in order for start in winners[i][: counts[i]]]
    ranked = [*(candidates[i] for i in order), *search.trials]
    for depth in (1, None):
        chosen += [(c, s) for c in ranked for t in search.trials[c] for s in t.ranking[:depth]]
    starts: dict[Candidate, list[int]] = {}
    for candidate, start in list(dict.fromkeys(chosen))[: options.committee]:
        starts.setdefault(candidate, []).append(start)
    return [
        Choice(c, own, np.full(outputs, len(own) / options.committee)) for c, own in starts.items()
    ]
