"""The lagged values as a net is trained on them, and the way back to a model of the raw ones."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bpfast.data.encoding import Encoding
from bpfast.kernels.contract import ColumnOffsets, Net, Shape, Source
from bpfast.kernels.rows import Rows
from bpfast.model.member import Member
from bpfast.series.dynamics.lags import Lags, reach_of, width_of
from bpfast.series.dynamics.records import Records
from bpfast.series.dynamics.segments import within_reach
from bpfast.series.windows import lag_table
from bpfast.utils.arrays import Array

# Of a scaled channel's variance. A direction that the records hardly explore is not stretched to
# the others' size, since a net would then jump when a new input does go there.
WHITENING_FLOOR = 3e-3
# A scaled level at which one step outweighs the longest records, whose runs magnify a pole's error.
FAR = 1e7


class Regressors:
    """Neighbouring lags are nearly equal, and what matters is how they differ. So a net reads
    ``basis @ scaled lags``: the latest outputs, and then the outputs' changes and the inputs,
    made uncorrelated. Nothing may depend on the levels of the outputs that are ``integrators``."""

    def __init__(
        self,
        records: Records,
        lags: Lags,
        segments: Sequence[range],
        integrators: Sequence[int] = (),
    ) -> None:
        self.integrators = list(integrators)
        self.records, self.lags, self.width = records, lags, width_of(lags)
        self.outputs, self.order = len(records.outputs), len(lags[0].lags)
        self.mean, self.scale = records.scaling
        self.values = (records.values - self.mean) / self.scale
        # Places in the lag table, as [output, lag - 1].
        self.fed = np.arange(self.outputs * self.order).reshape(self.outputs, self.order)
        changes = np.eye(self.width)
        changes[self.fed[:, 1:], self.fed[:, :-1]] = -1
        rest = np.delete(changes, self.fed[:, 0], axis=0)
        table = lag_table(lags, self.values, np.concatenate(self._usable(segments))) @ rest.T
        variances, axes = np.linalg.eigh(table.T @ table / len(table))
        whitening = axes / np.sqrt(variances + WHITENING_FLOOR) @ axes.T
        self.basis = np.vstack([changes[self.fed[:, 0]], whitening @ rest])

    def _usable(self, segments: Sequence[range]) -> list[range]:
        return within_reach(self.records, segments, reach_of(self.lags))

    def one_step(self, segments: Sequence[range]) -> tuple[Array, Array, Array]:
        """The net's inputs from measured values, its targets, and which of those are known."""
        at = np.concatenate(self._usable(segments))
        x = lag_table(self.lags, self.values, at) @ self.basis.T
        y, known, far = self.values[at, : self.outputs], self.records.known[at], self._far_levels()
        still = np.pad(far, ((0, 0), (0, self.width - self.outputs)))
        return np.vstack([x, still]), np.vstack([y, far]), np.vstack([known, np.isfinite(far)])

    def _far_levels(self) -> Array:
        """``[case, output]``. A kernel cannot fix a weight at 1. So an integrator's pole is pinned
        by made-up steps, in which it stands still far above and far below the records."""
        levels = FAR * np.eye(self.outputs)[self.integrators]
        return np.vstack([levels, -levels])

    def free_run(self, segments: Sequence[range]) -> Rows:
        """Each segment follows anchored rows, which hold the outputs that it starts from."""
        segments = self._usable(segments)
        at = np.concatenate([np.arange(s.start - self.order, s.stop) for s in segments])
        anchored = np.concatenate([np.arange(-self.order, len(s)) < 0 for s in segments])
        columns = ColumnOffsets.of(self.width, self.outputs, True, Source.free_run)
        far = np.repeat(self._far_levels(), self.order + 1, axis=0)
        anchored = np.append(anchored, np.arange(len(far)) % (self.order + 1) < self.order)
        rows, given = Rows.blank(len(anchored), columns, np.float64), self.fed.size
        driven = lag_table(self.lags, self.values, at)[:, given:] @ self.basis[:, given:].T
        rows.x[:] = np.pad(driven, ((0, len(far)), (0, 0)))
        rows.matrix[:, columns.anchor] = anchored
        rows.y[:] = np.vstack([self.values[at, : self.outputs], far])
        known = np.vstack([self.records.known[at], np.isfinite(far)])
        rows.cell_weights[:] = known & ~anchored[:, None]
        rows.feedback = self.basis[:, self.fed.T[::-1].ravel()]
        return rows

    def member(self, shape: Shape, weights: Array, among: Lags) -> Member:
        """The same net on a table of the raw values of ``among``, which include its own lags."""
        weights = weights.copy()
        first, links = shape.matrices(weights)[0], shape.direct_links(weights)
        first[:, :-1] = first[:, :-1] @ self.basis
        if shape.direct:
            links[:] = links @ self.basis
        offered = [(view.series, lag) for view in among for lag in view.lags]
        own = [(view.series, lag) for view in self.lags for lag in view.lags]
        channels = [channel for channel, _ in own]
        features = Encoding.affine(self.mean[channels], self.scale[channels]).features
        features["source"] = list(map(offered.index, own))
        return Member.whole(Net(shape, weights), Encoding(features))
