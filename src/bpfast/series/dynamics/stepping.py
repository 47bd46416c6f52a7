"""A model of one step, run on its own outputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bpfast.model.model import Model
from bpfast.series.dynamics.lags import Lags, reach_of
from bpfast.series.recursion import walk
from bpfast.series.windows import lag_places
from bpfast.utils.arrays import Array
from bpfast.utils.errors import InputError


class Stepper(NamedTuple):
    model: Model  # from the lag table's row to the outputs
    lags: Lags

    @property
    def reach(self) -> int:
        return reach_of(self.lags)

    def run(self, paths: Array, first: int) -> Array:
        """``paths`` is ``[path, step, channel]``. From step ``first`` on, its outputs that are NaN
        are simulated. If any path overflows, the steps from there on stay NaN."""
        count, paths = len(self.model.outputs), paths.copy()
        values, (channels, back) = paths.reshape(-1, paths.shape[2]), lag_places(self.lags)
        last_given = np.flatnonzero(~np.isnan(paths[..., :count]).all(axis=(0, 2))).max(initial=0)
        for step, ends in enumerate(walk(paths, first), first):
            try:
                outputs = self.model.predict(values[ends[:, None] - back, channels])
            except InputError:
                break
            own = paths[:, step, :count]
            np.copyto(own, outputs, where=np.isnan(own) if step <= last_given else True)
        return paths[..., :count]

    def run_segments(self, values: Array, segments: Sequence[range]) -> Array:
        """``[step, output]`` for the segments end to end, each from the ``values`` before it."""
        lengths = np.array([len(segment) for segment in segments])[:, None]
        steps = np.arange(-self.reach, lengths.max())
        firsts = np.array([segment.start for segment in segments])[:, None]
        paths = values[firsts + np.minimum(steps, lengths - 1)]
        paths[:, self.reach :, : len(self.model.outputs)] = np.nan
        return self.run(paths, self.reach)[(steps >= 0) & (steps < lengths)]

    def from_rest(self, rest: Array, inputs: Array) -> Array:
        """``inputs`` is ``[path, step, input]``. Before that, every channel was at ``rest``."""
        paths = np.tile(rest, (len(inputs), self.reach + inputs.shape[1], 1))
        paths[:, self.reach :, : -inputs.shape[2]] = np.nan
        paths[:, self.reach :, -inputs.shape[2] :] = inputs
        return self.run(paths, self.reach)[:, self.reach :]
