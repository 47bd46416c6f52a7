"""Trains groups of starts on their free run, and keeps what came of each start."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bpfast.kernels.contract import Kernel, Method, Shape, Status
from bpfast.series.dynamics.regressors import Regressors
from bpfast.training.extrapolation import run_with_leaps
from bpfast.training.recipe import Recipe
from bpfast.training.scheduler import Scheduler
from bpfast.training.starts import StartGroup, Trainer
from bpfast.utils.arrays import Array

FIRST_DECAY = 1e-3  # the Bayesian estimate soon leaves it
PATIENCE = 25
# An integrator wanders out of the records' range, where a model that reads its level goes wrong.
# The held-out steps seldom show that, so such a model must get below this share of its error.
INTEGRATOR_FAVOUR = 0.6
MAX_UNASKED_WEIGHTS = 800  # the free run of a larger model takes minutes to train on


@dataclass(frozen=True, eq=False)
class Design:
    """One kind of model."""

    regressors: Regressors
    shape: Shape
    decay_factors: Array  # by group of weights


class Trial(NamedTuple):
    """One start, as far as it has been trained."""

    design: Design
    weights: Array
    decay: float = FIRST_DECAY
    error: float = np.inf  # the mean square of its scaled free run on the held-out segments

    @property
    def rank(self) -> float:
        """The lower the better."""
        return self.error * (INTEGRATOR_FAVOUR if self.design.regressors.integrators else 1)


class Bench(NamedTuple):
    kernel: Kernel
    scheduler: Scheduler

    def train(
        self,
        trials: Sequence[Trial],
        train: Sequence[range],
        held: Sequence[range] | None,
        epochs: int,
        patience: int = PATIENCE,
        *,
        bayesian: bool = True,
        timed: bool = True,
        leaps: bool = False,
    ) -> list[Trial]:
        """In the same order. With ``held``, each keeps the weights that did best there. A start
        that diverges, or for which no time is left, comes back as it was."""
        by_design: dict[Design, list[int]] = {}
        for place, trial in enumerate(trials):
            by_design.setdefault(trial.design, []).append(place)
        tables = {
            regressors: (regressors.free_run(train), regressors.free_run(held) if held else None)
            for regressors in {design.regressors for design in by_design}
        }
        groups = []
        for design, places in by_design.items():
            recipe = Recipe(design.shape, Method.lm, epochs, bayesian=bayesian, patience=patience)
            trainer = Trainer(self.kernel, recipe, *tables[design.regressors], len(places))
            weights = np.array([trials[place].weights for place in places])
            factors = np.tile(design.decay_factors, (len(places), 1))
            groups.append(StartGroup(trainer, np.array(places), weights, decay_factors=factors))
            groups[-1].records["decay"] = [trials[place].decay for place in places]
            self.scheduler.progress.total += len(places) * epochs * trainer.epoch_cost
        if leaps:
            run_with_leaps(self.scheduler, groups, [True] * len(groups))
        else:
            self.scheduler.run(groups, timed=timed)
        results = list(trials)
        for group in groups:
            for place, record, weights in zip(group.ids, group.records, group.kept, strict=True):
                if record["status"] not in (Status.not_run, Status.diverged):
                    decay, error = float(record["decay"]), float(record["kept_validation"])
                    results[place] = Trial(trials[place].design, weights, decay, error)
        return results
