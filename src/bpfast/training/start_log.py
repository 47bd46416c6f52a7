"""What is remembered of each start once its group's working state is gone."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bpfast.data.encoding import Encoding
from bpfast.kernels.contract import START, Net, Status
from bpfast.model.member import Member
from bpfast.training.recipe import Recipe
from bpfast.training.starts import StartGroup
from bpfast.utils.arrays import Array


class Entry(NamedTuple):
    """What is left of one group of starts."""

    recipe: Recipe
    encoding: Encoding
    served: tuple[int, ...]
    ids: Array
    records: Array
    weights: Array
    history: Array
    marks: Array
    last_losses: Array


class StartLog:
    """A start may pass through several groups: its epochs add up and its histories join."""

    def __init__(self, starts: int) -> None:
        self.records = np.zeros(starts, START)  # the latest of each start
        self.records["status"] = Status.not_run
        self.records["kept_validation"] = np.inf
        self.losses = np.full(starts, np.inf)
        self.epochs = np.zeros(starts, np.int64)
        self._entries: list[Entry] = []
        self._latest = np.full((starts, 2), -1)  # entry and row

    def add(
        self,
        group: StartGroup,
        encoding: Encoding,
        served: tuple[int, ...],
        whole: tuple[Recipe, Array] | None = None,
    ) -> None:
        """``whole`` gives the recipe and the weights of the nets that the group's stood in for."""
        recipe, kept = whole or (group.trainer.recipe, group.kept)
        rows = np.flatnonzero(group.records["epoch"] >= 0)
        ids, records, trainer = group.ids[rows], group.records[rows], group.trainer
        history = group.state.history if len(rows) == len(group.ids) else group.state.history[rows]
        last = records["misfit"] * trainer.problem.loss_scale(trainer.problem.train)
        self._latest[ids, 0], self._latest[ids, 1] = len(self._entries), np.arange(len(rows))
        self._entries.append(
            Entry(recipe, encoding, served, ids, records, kept[rows], history, trainer.marks, last)
        )
        self.records[ids] = records
        self.set_losses(ids, records["kept_loss"])
        self.epochs[ids] += records["epoch"]

    def set_losses(self, ids: Array | int, losses: Array | float) -> None:
        self.losses[ids] = np.where(np.isnan(losses), np.inf, losses)

    def set_weights(self, start: int, weights: Array) -> None:
        self._entry(start).weights[self._latest[start, 1]] = weights

    def usable(self) -> Array:
        """The starts that may be chosen."""
        return np.flatnonzero(self.records["status"] < Status.diverged)

    def recipe(self, start: int) -> Recipe:
        return self._entry(start).recipe

    def member(self, start: int) -> Member:
        entry = self._entry(start)
        weights = entry.weights[self._latest[start, 1]].astype(np.float64)
        return Member(Net(entry.recipe.shape, weights), entry.encoding, entry.served)

    def _entry(self, start: int) -> Entry:
        if self._latest[start, 0] < 0:
            raise ValueError(f"start {start} was not run, so it has no weights")
        return self._entries[self._latest[start, 0]]

    def latest_weights(self) -> Iterator[tuple[Entry, Array, Array]]:
        """Each entry, the starts that it is the latest of, and their weights."""
        for index, entry in enumerate(self._entries):
            current = self._latest[entry.ids, 0] == index
            if current.any():
                yield entry, entry.ids[current], entry.weights[current]

    def histories(self) -> tuple[list[Array], list[Array]]:
        """Each start's losses, and the epochs they belong to. Both end at its last epoch."""
        losses = [np.empty(0)] * len(self.losses)
        epochs = [np.empty(0, np.int64)] * len(self.losses)
        for entry in self._entries:
            ends = zip(
                entry.records["recorded"].tolist(), entry.records["epoch"].tolist(), strict=True
            )
            for row, (start, (count, last)) in enumerate(zip(entry.ids, ends, strict=True)):
                values, marks = entry.history[row, :count], entry.marks[:count]
                if marks[-1] < last:
                    values, marks = (
                        np.append(values, entry.last_losses[row]),
                        np.append(marks, last),
                    )
                if len(epochs[start]):
                    values = np.append(losses[start], values[1:])
                    marks = np.append(epochs[start], epochs[start][-1] + marks[1:])
                losses[start], epochs[start] = values, marks
        return losses, epochs
