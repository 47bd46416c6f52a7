"""The random numbers of training, in streams keyed by start or by epoch."""

from __future__ import annotations

from functools import lru_cache, partial
from threading import Lock
from typing import ClassVar
from weakref import WeakValueDictionary

import numpy as np

from bpfast.utils.arrays import Array
from bpfast.utils.random import Purpose, generator

MAX_ORDER_ENTRIES = 2**21  # in the row orders of one call of a kernel


def uniform_by_start(seed: int, purpose: Purpose, starts: range, count: int) -> Array:
    """``count`` numbers in [0, 1) for each start. Start k owns the k-th stretch of one stream,
    which is far cheaper than seeding a stream for each."""
    random = generator(seed, purpose)
    random.bit_generator.advance(starts.start * count)  # type: ignore[attr-defined]
    return random.random((len(starts), count))


def target_noise(seed: int, start: int, shape: tuple[int, ...]) -> Array:
    return generator(seed, Purpose.noise, start).standard_normal(shape)


def _orders(seed: int, rows: int, epochs: int, key: int) -> Array:
    ordered = np.tile(np.arange(rows), (epochs, 1))
    random = generator(seed, Purpose.order, key)
    return random.permuted(ordered, axis=1, out=ordered).astype(np.int32)


class RowOrders:
    """The order of the rows in each epoch, which all starts share."""

    _in_use: ClassVar[WeakValueDictionary[tuple[int, int], RowOrders]] = WeakValueDictionary()

    @classmethod
    def shared(cls, seed: int, rows: int) -> RowOrders:
        """With all recipes on as many rows, which would otherwise each draw and keep their own."""
        return cls._in_use.setdefault((seed, rows), cls(seed, rows))

    def __init__(self, seed: int, rows: int) -> None:
        self._span = max(1, 2**14 // rows)  # epochs from one stream, to spread the cost of seeding
        # Caching a method would tie the orders in a cycle, and so keep them long after their use.
        draw = partial(_orders, seed, rows, self._span)
        self._drawn = lru_cache(max(4, MAX_ORDER_ENTRIES // (self._span * rows)))(draw)
        self._lock = Lock()

    def between(self, first: int, end: int) -> Array:
        keys = range(first // self._span, max(first, end - 1) // self._span + 1)
        with self._lock:  # threads at the same epoch would otherwise each draw it
            parts = [self._drawn(key) for key in keys]
        skip = first % self._span
        return (parts[0] if len(parts) == 1 else np.concatenate(parts))[skip : skip + end - first]
