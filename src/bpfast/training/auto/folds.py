"""The rows that trials train on and are judged on."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from bpfast.data.splits import Split
from bpfast.kernels.rows import Rows
from bpfast.training.options import Options
from bpfast.training.training_set import TrainingSet
from bpfast.utils.arrays import Array
from bpfast.utils.random import Purpose, generator

TINY_ROWS = 12  # none can be spared: one is left out at a time
FEW_ROWS = 600  # one fold says too little
JUDGING_ROWS = 150  # held-out rows, on which the poorest candidates can be told from the rest
SHORT_ROWS = 3000  # up to here every row is held out once
LONG_ROWS = 20_000  # trials train on no more, and beyond it some rows are never trained on
VERY_LONG_ROWS = 70_000  # so many more than that can change which net is best
MIDDLE_ROWS = 100_000  # a net that has settled on a fifth of them settles on these in a few steps
HELD_PART = 20  # of a million rows, one in twenty is needed to tell nets apart under heavy noise


@dataclass(frozen=True, eq=False)
class Fold:
    """Places among the training rows. Without ``held`` ones, the validation rows are judged on."""

    train: Array
    held: Array | None = None
    _rows: dict[TrainingSet, tuple[Rows, Any]] = field(default_factory=dict)

    def rows(self, view: TrainingSet) -> tuple[Rows, Rows]:
        """Kept, so that all candidates with one encoding share their packed rows."""
        if view not in self._rows:
            held = view.validation if self.held is None else view.train.take(self.held)
            self._rows[view] = view.train.take(self.train), held
        return self._rows[view]

    def forget_rows(self) -> None:
        self._rows.clear()

    def thinned(self, count: int) -> Fold:
        if count >= len(self.train):
            return self
        return Fold(self.train[np.linspace(0, len(self.train) - 1, count).astype(int)], self.held)


class SearchFolds(NamedTuple):
    folds: list[Fold]  # a candidate has a trial on each; with one held-out set they are all alike
    final: Fold  # what the chosen nets go on to train on
    reserved: bool  # the held rows stay out of that too
    split: Split | None
    middle: Fold | None = None  # of a very long table: what promising nets train on next


def search_folds(data: TrainingSet, options: Options) -> SearchFolds:
    count, starts, seed = len(data.train), options.n_starts, options.seed

    # Each trial needs a start. On few rows, full folds matter more than more candidates.
    most = min(
        starts if count <= FEW_ROWS else max(1, starts // 10),
        TINY_ROWS if count <= SHORT_ROWS else 3,
    )
    final, held, split = Fold(np.arange(count)), None, None
    if data.held is None:
        split = Split.of(data.fitted(), options.split)
        if count <= LONG_ROWS:
            parts = split.max_folds if split.count <= TINY_ROWS else 5 if count <= SHORT_ROWS else 8
            folds, used = split.folds(parts, seed), min(most, parts)
            # Blocks are taken from all along the table, the last one first.
            order = (
                range(used) if split.kind == "shuffle" else np.linspace(parts - 1, 0, used).round()
            )
            return SearchFolds(
                [Fold(np.flatnonzero(a), np.flatnonzero(b)) for a, b in map(folds.masks, order)],
                final,
                False,
                split,
            )
        holds = split.held_out(
            1 / max(10, min(count // LONG_ROWS, split.count // 5, HELD_PART)), seed
        )
        final, held = Fold(np.flatnonzero(~holds)), np.flatnonzero(holds)
    order = generator(seed, Purpose.folds, 2).permutation(final.train)
    first, middle = (Fold(np.sort(order[:n]), held) for n in (LONG_ROWS, MIDDLE_ROWS))
    if count < VERY_LONG_ROWS:
        return SearchFolds([first] * min(most, 5), final, True, split)
    return SearchFolds([first] * min(most, 2), final, True, split, middle)
