"""Speeds Levenberg-Marquardt along the curved valleys of rows without noise.

There its steps are short, and keep one direction for hundreds of epochs. So after every few steps
a start leaps as far again as it has just come, and the next steps bring it back down to the
valley's floor. A leap that has not paid by the time of the next is undone.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bpfast.kernels.contract import GRADIENT, WEIGHTS, Method, Status
from bpfast.training.scheduler import Scheduler
from bpfast.training.starts import StartGroup

STRETCH = 6  # steps: a leap takes two or three to recover from


def run_with_leaps(
    scheduler: Scheduler, groups: Sequence[StartGroup], leaping: Sequence[bool]
) -> None:
    """To each start's own stop. The groups that are not ``leaping``, or not under lm, just run."""
    chosen = [g for g, own in zip(groups, leaping, strict=True) if own]
    tracks = [_Track(g) for g in chosen if g.trainer.recipe.method == Method.lm]
    until = max((int(track.group.records["epoch"].max()) for track in tracks), default=0)
    while live := [track for track in tracks if len(track.group.running())]:
        until += STRETCH
        scheduler.run([track.group for track in live], until)
        # A start needs its misfit and gradient at the new place, which a first check gives.
        landings = [track.leap(until) for track in live]
        scheduler.run(landings, 0, timed=False)
        for track, landing in zip(live, landings, strict=True):
            track.land(landing)
    scheduler.run(groups)


class _Track:
    """A group, and where each of its starts last stood on the valley's floor."""

    def __init__(self, group: StartGroup) -> None:
        self.group, self._weights = group, group.state.vectors[:, WEIGHTS].copy()
        self._misfits = np.full(len(group.ids), np.inf)
        self._leapt = np.zeros(len(group.ids), bool)

    def leap(self, epoch: int) -> StartGroup:
        """The running starts at their next places, as a group of their own."""
        group, trainer = self.group, self.group.trainer
        records, now = group.records, group.state.vectors[:, WEIGHTS]
        failed = self._leapt & ~(records["misfit"] <= self._misfits)
        if trainer.validation is None:  # else its best weights are kept already
            group.kept[failed] = self._weights[failed]
            records["misfit"][failed] = self._misfits[failed]
            scale = trainer.problem.loss_scale(trainer.problem.train)
            records["kept_loss"][failed] = self._misfits[failed] * scale
        records["status"][failed & (records["status"] == Status.diverged)] = Status.converged
        has_time = epoch + STRETCH <= trainer.recipe.epochs
        self._leapt = ~failed & np.isfinite(self._misfits) & has_time
        floor = np.where(failed[:, None], self._weights, now)
        places = floor + self._leapt[:, None] * (floor - self._weights)
        self._weights, self._misfits = floor, np.where(failed, self._misfits, records["misfit"])
        running = group.running()
        noise = None if group.state.noise is None else group.state.noise[running]
        return StartGroup(trainer, running, places[running], noise)

    def land(self, landing: StartGroup) -> None:
        sound = landing.records["status"] == Status.running
        rows, slots = landing.ids[sound, None], [WEIGHTS, GRADIENT]
        self.group.state.vectors[rows, slots] = landing.state.vectors[sound][:, slots]
        self.group.records["misfit"][rows[:, 0]] = landing.records["misfit"][sound]
