"""Every way of dividing rows: for validation, for the automatic search and for the studies."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bpfast.data.copies import exact_copies, near_copies
from bpfast.data.dataset import Dataset
from bpfast.data.order import Order, order_of
from bpfast.utils.arrays import Array
from bpfast.utils.errors import InputError, Message, Option, joined
from bpfast.utils.random import Purpose, generator

HELD_BLOCKS = 3  # in a share of a log: enough to meet more than one regime, and still long
FEW_GROUPS, LARGE_GROUP = 20, 40  # hardly anyone takes more readings of each of so few specimens
SHORT_BLOCKS = 10  # about the most that a log is cut into for validation
KINDS = {
    "shuffle": "shuffled folds",
    "blocks": "contiguous blocks",
    "time": "blocks, each predicted from the rows before it",
}


@dataclass(frozen=True, eq=False)
class Split:
    """How the rows of one table may be divided. A *unit* is a row, or a group of rows."""

    kind: str  # one of KINDS
    units: Array  # each row's, numbered as they appear
    strata: Array | None  # each row's class
    numbers: Array  # each row's position in the user's table
    reason: str = ""  # why they are not simply shuffled, to follow a comma
    other: Split | None = None  # if the table can be read in two ways, the less likely one

    @classmethod
    def of(cls, data: Dataset, kind: str = "auto") -> Split:
        strata = None if data.outputs.classes is None else data.y.argmax(axis=1)
        rows = cls(
            "shuffle" if kind == "auto" else kind, np.arange(len(data)), strata, data.numbers
        )
        # A lone group can only be divided by its rows. Ids that we found ourselves give way to a
        # split by order, since their rows may be interleaved.
        if data.group is not None and data.group.min() < data.group.max():
            if data.grouped_by is None:
                return rows._grouped(data.group, "keeping each group together")
            if rows.kind == "shuffle":
                return rows._grouped(data.group, f"keeping each {data.grouped_by!r} together")
        if rows.kind != "shuffle":
            return rows
        shuffled = rows
        if kind == "auto" and (labels := near_copies(data)) is not None:
            shuffled = rows._grouped(labels, "keeping rows with nearly the same inputs together")
            # A few large clusters may as well be operating points, which new rows will share.
            if shuffled.count <= FEW_GROUPS and len(data) > LARGE_GROUP * shuffled.count:
                shuffled = replace(rows, other=shuffled)
        elif (labels := exact_copies(data)) is not None:
            shuffled = rows._grouped(labels, "keeping copies of a row together")
        if kind != "auto":
            return shuffled
        blocks = replace(rows, kind="blocks", reason="since neighbouring rows are alike")
        # Copies that stand side by side are already accounted for.
        return {
            Order.independent: shuffled,
            Order.probably_sorted: replace(shuffled, other=blocks),
            Order.probably_log: replace(blocks, other=replace(shuffled, other=None)),
            Order.log: blocks,
        }[order_of(data, np.flatnonzero(np.diff(shuffled.units, prepend=-1)))]

    def _grouped(self, labels: Array, reason: str) -> Split:
        _, firsts, places = np.unique(labels, return_index=True, return_inverse=True)
        return replace(self, units=np.argsort(np.argsort(firsts))[places], reason=reason)

    @property
    def count(self) -> int:
        return int(self.units.max()) + 1

    @property
    def max_folds(self) -> int:
        return self.count - (self.kind == "time")

    @property
    def independent(self) -> bool:
        """Whether each row stands for itself."""
        return self.kind == "shuffle" and self.count == len(self.units)

    def describe(self) -> str:
        return ", ".join(filter(None, [KINDS[self.kind], self.reason]))

    def doubt(self, errors: Sequence[str]) -> Message:
        """On the two readings of the table, with the ``errors`` under this split and the other."""
        assert self.other is not None
        readings, settled_by = [], []
        for split, error in zip((self, self.other), [*errors, "another error"], strict=False):
            if split.kind != "shuffle":
                readings.append(f"If they are a log, expect {error} on a new stretch of time")
            elif split.independent or self.kind != self.other.kind:
                readings.append(f"If new rows will lie among these, expect {error}")
            else:
                readings.append(f"If each cluster is one specimen, expect {error} on new ones")
                settled_by.append(Option("groups"))
                continue
            settled_by.append(Option("split", split.kind))
        return Message(
            f"These rows can be read in two ways. {readings[0]}, as stated. {readings[1]}. ",
            joined(" or ", settled_by),
            " settles it.",
        )

    def imposed_on(self, data: Dataset) -> Dataset:
        """This split's rows, with groups that keep its units together in any later split."""
        data = data.take(np.isin(data.numbers, self.numbers))
        return replace(data, group=self.units, grouped_by=None) if self.count < len(data) else data

    def parts(self, numbers: Array) -> Array:
        """For the rows with these ``numbers``, a label that those held out together share."""
        units = self.units[np.searchsorted(self.numbers, numbers)]
        return units if self.kind == "shuffle" else units * SHORT_BLOCKS // self.count

    def folds(self, count: int, seed: int) -> Folds:
        by_time = self.kind == "time"
        if count > self.max_folds:
            units = "rows" if self.count == len(self.units) else "groups"
            raise InputError(
                Option("folds", count),
                f" needs at least {count + by_time} {units}, and there are {self.count}",
            )
        if self.kind == "shuffle":
            fold = self._shuffled_places(generator(seed, Purpose.folds)) % count
        else:
            fold = self.units * (count + by_time) // self.count - by_time
        return Folds(self, fold, count, count)

    def held_out(self, share: float, seed: int) -> Array:
        """A mask of that share of the units, and at least one."""
        count = max(1, round(share * self.count))
        if self.kind == "shuffle":
            places = self._shuffled_places(generator(seed, Purpose.split))
            return np.isin(places, ((np.arange(count) + 0.5) * self.count / count).astype(int))
        along = (np.arange(self.count) + 0.5) / self.count
        distance = 1 - along if self.kind == "time" else abs(along * HELD_BLOCKS % 1 - 0.5)
        return np.isin(self.units, np.argsort(distance, kind="stable")[:count])

    def _shuffled_places(self, random: np.random.Generator) -> Array:
        """The place of each row's unit in a random order. That order is sorted by class and size,
        so taking every k-th place gives each kind of unit its share."""
        sizes = np.bincount(self.units)
        order = random.permutation(len(sizes))
        if self.strata is not None or len(sizes) < len(self.units):
            stratum = np.zeros(len(sizes), int)
            stratum[self.units] = 0 if self.strata is None else self.strata
            order = order[np.lexsort((-sizes[order], stratum[order]))]
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        return places[self.units]


@dataclass(frozen=True, eq=False)
class Folds:
    split: Split
    fold: Array  # each row's, or -1 if it is only trained on
    count: int
    planned: int  # more than ``count`` if only the last ones are run

    def last(self, count: int) -> Folds:
        return replace(self, fold=np.maximum(self.fold - (self.count - count), -1), count=count)

    def masks(self, index: int) -> tuple[Array, Array]:
        """The rows to train on, and the rows held out."""
        seen = self.fold < index if self.split.kind == "time" else self.fold != index
        return seen, self.fold == index

    def describe(self) -> str:
        part = f"{self.count} of " * (self.count < self.planned)
        return f"{part}{self.planned} {self.split.describe()}"
