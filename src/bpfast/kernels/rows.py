"""Builds the rows and problems that kernels read."""

from __future__ import annotations

from typing import Any

import numpy as np

from bpfast.kernels.contract import (
    SETTINGS,
    ColumnOffsets,
    Kernel,
    Loss,
    Method,
    PackedRows,
    Problem,
    Residuals,
    Shape,
    Source,
)
from bpfast.utils.arrays import Array, divide_up, row_chunks


class Rows:
    """Scaled rows, or a choice among them. They are packed on demand, once for all problems."""

    def __init__(
        self,
        matrix: Array,
        columns: ColumnOffsets,
        chosen: Array | None = None,
        feedback: Array | None = None,
    ) -> None:
        self._source, self.columns, self._chosen = matrix, columns, chosen
        self.feedback = feedback  # of a free run
        self._packed: dict[tuple[int, Any], PackedRows] = {}
        self._matrices: dict[Any, Array] = {}

    @classmethod
    def blank(cls, rows: int, columns: ColumnOffsets, dtype: Any) -> Rows:
        """Rows whose ``x``, ``y`` and ``cell_weights`` are still to be filled."""
        return cls(np.ones((rows, columns.width), dtype), columns)

    def with_slopes(self, slopes: Array, weights: Array) -> Rows:
        """A copy that also has these targets and their weights, ``[row, output, input]``. A slope
        whose weight is zero may be NaN."""
        columns = ColumnOffsets.of(self.columns.one, self.columns.outputs, source=Source.slopes)
        rows = Rows.blank(len(self), columns, self._source.dtype)
        rows.x[:], rows.y[:], rows.cell_weights[:] = self.x, self.y, self.cell_weights
        rows.slopes[:], rows.slope_weights[:] = np.where(weights > 0, slopes, 0), weights
        return rows

    def with_inputs(self, x: Array) -> Rows:
        """A copy with these inputs in place of its own. It must have no slopes."""
        columns = ColumnOffsets.of(x.shape[1], self.columns.outputs, bool(self.columns.weight_step))
        rest = self.matrix[:, self.columns.one :]
        return Rows(np.hstack([x, rest], dtype=rest.dtype), columns)

    def take(self, places: Array | slice) -> Rows:
        """Nothing is copied until it is asked for, and then only in that form."""
        return Rows(self._source, self.columns, self.numbers[places], self.feedback)

    def __len__(self) -> int:
        return len(self._source if self._chosen is None else self._chosen)

    @property
    def numbers(self) -> Array:
        """Each row's place among those that it was first taken from."""
        return np.arange(len(self)) if self._chosen is None else self._chosen

    @property
    def matrix(self) -> Array:
        return self._source if self._chosen is None else self.matrix_as(self._source.dtype)

    def matrix_as(self, dtype: Any) -> Array:
        """The same object each time, so that a pickle holds it once."""
        if (key := np.dtype(dtype)) not in self._matrices:
            self._matrices[key] = self.packed(1, dtype).data[:, :, 0]
        return self._matrices[key]

    @property
    def x(self) -> Array:
        return self.matrix[:, : self.columns.one]

    @property
    def y(self) -> Array:
        return self.matrix[:, self.columns.targets :][:, : self.columns.outputs]

    @property
    def cell_weights(self) -> Array:
        """``[row, output]``, or ``[row, 1]`` if a row's targets share one weight."""
        return self.matrix[:, self.columns.weights :][:, : self.columns.outputs]

    @property
    def slopes(self) -> Array:
        """``[row, output, input]``, in rows that have slopes."""
        return self._by_slope(self.columns.targets)

    @property
    def slope_weights(self) -> Array:
        return self._by_slope(self.columns.weights)

    def _by_slope(self, first: int) -> Array:
        outputs, end = self.columns.outputs, first + self.columns.target_count
        return self.matrix[:, first + outputs : end].reshape(len(self), outputs, self.columns.one)

    @property
    def residuals(self) -> Residuals | None:
        """For planning; None where the targets are the net's own outputs."""
        columns = self.columns
        if columns.source == Source.values:
            return None
        unknown = np.sum(~self.matrix[:, columns.weights :].any(axis=0))
        past = 0 if self.feedback is None else self.feedback.shape[1]
        return Residuals(columns.source, columns.target_count - int(unknown), past)

    @property
    def weight(self) -> Array:
        return self.cell_weights.mean(axis=1) if self.columns.weight_step else self.matrix[:, -1]

    def weights_of(self, output: int) -> Array:
        """Of one target's cells, without a copy of the other columns."""
        column = self.columns.weights + output * self.columns.weight_step
        return self._read(slice(None), slice(column, column + 1))[:, 0]

    def packed(self, pack_rows: int, dtype: Any) -> PackedRows:
        key = (pack_rows, np.dtype(dtype))
        if key not in self._packed:
            weights = self._read(slice(None), slice(self.columns.weights, None)).astype(dtype)
            total = float(weights.sum(dtype=np.float64)) / weights.shape[1]
            links = None if self.feedback is None else np.ascontiguousarray(self.feedback, dtype)
            self._packed[key] = PackedRows(self._pack(*key), self.columns, len(self), total, links)
        return self._packed[key]

    def forget_packed(self) -> None:
        self._packed.clear()
        self._matrices.clear()

    def _read(self, rows: slice, columns: slice = slice(None)) -> Array:
        return self._source[rows if self._chosen is None else self._chosen[rows], columns]

    def _pack(self, pack_rows: int, dtype: Any) -> Array:
        if pack_rows == 1 and self._chosen is None:
            return self._source.astype(dtype, copy=False)[:, :, None]
        rows, columns = len(self), self._source.shape[1]
        data = np.zeros((divide_up(rows, pack_rows), columns, pack_rows), dtype)
        by_row = data.transpose(0, 2, 1)
        whole = rows // pack_rows
        for chunk in row_chunks(whole, pack_rows * columns):
            source = self._read(slice(chunk.start * pack_rows, chunk.stop * pack_rows))
            by_row[chunk] = source.reshape(-1, pack_rows, columns)
        by_row[whole:, : rows % pack_rows] = self._read(slice(whole * pack_rows, None))
        return data


def make_settings(**fields: Any) -> Array:
    settings = np.zeros((), SETTINGS)
    for name, value in {"check_every": 1, **fields}.items():
        settings[name] = value
    return settings


def make_problem(
    kernel: Kernel,
    shape: Shape,
    loss: Loss,
    settings: Array,
    train: Rows,
    validation: Rows | None,
    starts: int,
    dtype: Any,
) -> Problem:
    if train.columns.source == Source.free_run and settings["batch_size"]:
        raise ValueError("a free run takes no mini-batches")
    layout = kernel.layout(shape, settings, len(train), starts, dtype, train.residuals)
    # A mini-batch picks single rows, and a lone pass does not repay a packed copy.
    lone_pass = settings["epochs"] == 0 and int(settings["method"]) != Method.lm
    table = train.packed(1 if settings["batch_size"] or lone_pass else layout.pack_rows, dtype)
    held = None if validation is None else validation.packed(layout.pack_rows, dtype)
    return Problem(shape, loss, settings, layout, table, held)
