"""All randomness comes in streams that are keyed by seed and purpose."""

from __future__ import annotations

from enum import IntEnum

import numpy as np


class Purpose(IntEnum):
    weights = 0
    noise = 1
    order = 2
    split = 3
    folds = 4
    pilot = 5
    domain = 6
    rehearsal = 7
    distillation = 8
    embedding = 9


def generator(seed: int, purpose: Purpose, key: int = 0) -> np.random.Generator:
    return np.random.Generator(
        np.random.PCG64(np.random.SeedSequence(seed, spawn_key=(purpose, key)))
    )
