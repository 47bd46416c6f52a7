"""Targets that are fractions of a whole."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from bpfast.data.dataset import Dataset
from bpfast.utils.errors import InputError, Option

SUM_TO_ONE = Option("sum_to_one")
MAX_SHORTFALL = 0.02  # of the typical sum; rounding and noise cancel, and a missing part does not
MAX_NOISE = 0.1  # by which one measured fraction may lie below zero


def with_fractions(data: Dataset, named: list[Any] | None) -> Dataset:
    """The model then divides these targets by their sum."""
    if named is None or data.outputs.classes is not None:
        return data
    places = sorted(data.outputs.place(key, SUM_TO_ONE) for key in named)
    if len(set(places)) < max(len(places), 2):
        raise InputError(SUM_TO_ONE, f" must name at least two targets, each once, not {named}")
    parts = data.y[data.weight > 0][:, places]
    totals = parts.sum(axis=1)[~np.isnan(parts).any(axis=1)]
    # A median, since a wild cell is no reason to refuse a table.
    total = np.median(totals) if len(totals) else np.nansum(parts, axis=0) @ _shares(parts)
    luck = 3 * np.median(abs(totals - total)) / np.sqrt(len(totals)) if len(totals) else MAX_NOISE
    if abs(total - 1) > MAX_SHORTFALL + 2 * luck:
        advice = "divide percentages by 100" if total > 50 else "name every part of the whole"
        raise InputError(SUM_TO_ONE, f" names targets that add up to {total:.4g}: {advice}")
    if np.mean(parts < -MAX_NOISE) > MAX_SHORTFALL:
        raise InputError(SUM_TO_ONE, " names targets that are often negative, as no fraction is")
    return replace(data, outputs=replace(data.outputs, fractions=tuple(places)))


def _shares(parts: Any) -> Any:
    return 1 / (~np.isnan(parts)).sum(axis=0).clip(1)
