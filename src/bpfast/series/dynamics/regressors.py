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


class Regressors:
    """Neighbouring lags are nearly equal, and what matters is how they differ. So a net reads
    ``basis @ scaled lags``: the latest outputs, and then the outputs' changes and the inputs,
    made uncorrelated."""

    def __init__(self, records: Records, lags: Lags, segments: Sequence[range]) -> None:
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
        return x, self.values[at, : self.outputs], self.records.known[at]

    def free_run(self, segments: Sequence[range]) -> Rows:
        """Each segment follows anchored rows, which hold the outputs that it starts from."""
        segments = self._usable(segments)
        at = np.concatenate([np.arange(s.start - self.order, s.stop) for s in segments])
        anchored = np.concatenate([np.arange(-self.order, len(s)) < 0 for s in segments])
        columns = ColumnOffsets.of(self.width, self.outputs, True, Source.free_run)
        rows = Rows.blank(len(at), columns, np.float64)
        given = self.fed.size
        rows.x[:] = lag_table(self.lags, self.values, at)[:, given:] @ self.basis[:, given:].T
        rows.matrix[:, columns.anchor] = anchored
        rows.y[:] = self.values[at, : self.outputs]
        rows.cell_weights[:] = self.records.known[at] & ~anchored[:, None]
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
