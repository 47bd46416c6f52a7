"""Allocates scratch memory in Python, where it costs no compile time, and fills WORK records."""

from __future__ import annotations

from typing import Any

import numpy as np

from bpfast.kernels.contract import (
    LBFGS_PAIRS,
    MEMORY,
    START,
    ColumnOffsets,
    Committee,
    Layout,
    Loss,
    Method,
    PackedRows,
    Problem,
    Shape,
    Source,
    memory_vectors,
)
from bpfast.kernels.numba_kernel.activation import FORMULAS
from bpfast.kernels.numba_kernel.formed_system import BLOCK_PACKS, HELD_WEIGHTS
from bpfast.kernels.numba_kernel.primal_system import HELD_PAIRS, STREAMED_PAIRS, plan_panels
from bpfast.kernels.numba_kernel.product import TILE_COLUMNS, TILE_ROWS
from bpfast.kernels.numba_kernel.records import LAYER, PER_START, TABLE, WORK
from bpfast.kernels.numba_kernel.vectors import REGISTER_BYTES
from bpfast.utils.arrays import Array, divide_up

PREDICTION_PACKS = 12


def lane_count(dtype: Any) -> int:
    return REGISTER_BYTES // np.dtype(dtype).itemsize


def _layers(shape: Shape, lanes: int, block_packs: int) -> Array:
    """A LAYER record for each layer, then one for any direct links."""
    layers, last = np.zeros(len(shape.matrix_sizes), LAYER), len(shape.sizes) - 2
    layers["units"], layers["fan_in"] = zip(*shape.matrix_sizes, strict=True)
    layers["first_weight"] = shape.first_weights[: len(layers)]
    layers["first_sum"] = layers["first_weight"] * lanes
    layers["reads_rows"][0] = layers["reads_rows"][last + 1 :] = True
    # The direct links share the last layer's values and deltas.
    fed = np.minimum(np.arange(len(layers)), last)
    units_below = np.cumsum([0, *shape.sizes[1:]])[fed]
    layers["values"] = (units_below + fed) * block_packs * lanes
    layers["deltas"] = units_below * shape.sizes[-1] * block_packs * lanes
    levels = np.cumsum([0, *np.add(shape.sizes, 1)]) * lanes
    layers["below"], layers["above"] = levels[fed] * (1 - layers["reads_rows"]), levels[fed + 1]
    return layers


class Workspace:
    """A WORK record for one net's passes. It keeps alive every array that it points to."""

    def __init__(
        self,
        shape: Shape,
        dtype: Any,
        pack_starts: int,
        block_packs: int,
        record: Array | None = None,
    ) -> None:
        self.record = np.zeros(1, WORK) if record is None else record
        self.address = self.record.ctypes.data
        self._fields, self._held = self.record[0], dict[str, Any]()
        self.lanes = lanes = lane_count(dtype)
        if not {shape.activation, shape.output} <= FORMULAS.keys():
            raise ValueError("the kernel was given a wrong activation")
        keeps_slopes = FORMULAS[shape.activation].keeps_slope or FORMULAS[shape.output].keeps_slope
        self.layers = _layers(shape, lanes, block_packs)
        units = np.array(shape.sizes[1:])
        self.set(
            layers=self.layers,
            layer_count=len(units),
            inputs=shape.sizes[0],
            outputs=shape.sizes[-1],
            direct=shape.direct,
            keeps_slopes=keeps_slopes,
            activation=shape.activation,
            output=shape.output,
            weight_count=shape.weights,
            pack_starts=pack_starts,
            pack_rows=lanes // pack_starts,
            block_packs=block_packs,
        )
        values = (units + 1).sum() * block_packs
        self.allocate(
            values=values, kept_slopes=values * keeps_slopes, spare=units.max() * block_packs
        )

    def set_columns(self, columns: ColumnOffsets) -> None:
        self.set(
            columns=columns.width,
            target_column=columns.targets,
            weight_column=columns.weights,
            weight_step=columns.weight_step,
            target_count=columns.target_count,
            source=columns.source,
            cell_share=1 / (columns.width - columns.weights),  # a row's weight is its cells' mean
        )

    def set(self, **fields: Any) -> None:
        for name, value in fields.items():
            if isinstance(value, np.ndarray):
                if self._held.get(name) is value:
                    continue
                self._held[name], value = value, value.ctypes.data
            elif isinstance(value, Workspace):
                self._held[name], value = value, value.address
            else:  # or an array that comes back after a null pointer would be skipped above
                self._held.pop(name, None)
            self._fields[name] = value

    def fill_packs(self, name: str, places: Any, value: float, dtype: Any) -> None:
        """In a buffer that was allocated, from these offsets in numbers."""
        memory = self._held[name]
        numbers = memory[self._fields[name] - memory.ctypes.data :].view(dtype)
        numbers[np.add.outer(places, np.arange(self.lanes))] = value

    def allocate(self, **packs: int) -> None:
        """Zeroed, aligned buffers, with their sizes in packs."""
        memory = np.zeros((sum(packs.values()) + 1) * REGISTER_BYTES, np.uint8)
        address = divide_up(memory.ctypes.data, REGISTER_BYTES) * REGISTER_BYTES
        for name, count in packs.items():
            self._held[name], self._fields[name] = memory, address
            address += int(count) * REGISTER_BYTES


def for_training(problem: Problem) -> Workspace:
    shape, layout, settings, dtype = (
        problem.shape,
        problem.layout,
        problem.settings,
        problem.train.data.dtype,
    )
    work = Workspace(shape, dtype, layout.pack_starts, layout.block_packs)
    # A vector has room for a pack that begins at its last cell.
    vector = divide_up(shape.weights + layout.pack_rows - 1, layout.pack_rows)
    slots, level = MEMORY + memory_vectors(settings), divide_up(max(shape.sizes) + 1, work.lanes)
    work.set_columns(problem.train.columns)
    work.set(
        loss=Loss(problem.loss),
        weight_groups=shape.weight_groups,
        group_count=shape.weight_groups[-1] + 1,
        settings=settings,
        train=_table(problem, problem.train),
        validation=_table(problem, problem.validation),
        size=vector * work.lanes,
        slots=slots,
        parts=layout.parts,
        end_part=1,
        lone_stride=level * work.lanes,
        starts=np.zeros(layout.pack_starts, START),
        indices=np.zeros(layout.pack_starts, np.int64),
        **{name: np.zeros(layout.pack_starts) for name in PER_START.split()},
    )
    work.allocate(
        vectors=slots * vector,
        gathered=problem.train.data.shape[1] * layout.block_packs,
        cell=1,
        lone_row=3 * len(shape.sizes) * level,
        direct_inputs=level,
        decay_factors=vector,
        times_factors=vector,
    )
    formed = problem.train.columns.source != Source.values
    if formed:
        _add_source(work, problem)
    else:
        _add_sums(work, layout)
    if settings["method"] >= Method.lbfgs:
        work.allocate(
            slope=vector, direction=vector, trial=vector, trial_slope=vector, shares=LBFGS_PAIRS
        )
    if settings["method"] == Method.lm:
        (_add_formed_system if formed else _add_factored_system)(work, problem)
    return work


def _add_sums(work: Workspace, layout: Layout) -> None:
    layers = work.layers
    layers["turned"][: len(layout.turned)] = layout.turned  # direct links never are
    packs = np.where(layers["turned"], -(-layers["fan_in"] // work.lanes), layers["fan_in"])
    ends = np.cumsum(packs * layers["units"])
    layers["first_sum"][1:] = ends[:-1] * work.lanes
    work.allocate(by_row=max(packs * layers["turned"]) * layout.block_packs * layout.pack_rows)
    work.allocate(sums=ends[-1])


def _table(problem: Problem, table: PackedRows | None) -> Array:
    if table is None:
        return np.zeros(1, TABLE)
    in_packs = table.data.shape[2] == problem.layout.pack_rows
    to_loss = problem.loss_scale(table)
    return np.array(
        [(table.rows, in_packs, table.total_weight, to_loss, table.data.ctypes.data)], TABLE
    )


def _add_source(work: Workspace, problem: Problem) -> None:
    shape, feedback, dtype = problem.shape, problem.train.feedback, problem.train.data.dtype
    inputs, outputs, width = shape.sizes[0], shape.sizes[-1], sum(shape.sizes) + len(shape.sizes)
    work.set(array_width=width * work.lanes)
    work.allocate(
        unit_values=width,
        unit_slopes=width,
        by_values=outputs * width,
        by_sums=outputs * width,
        squares=1,
        sums=shape.weights,
        jacobian_rows=outputs * shape.weights,
    )
    diagonal = (width + 1) * work.lanes  # from one array's own input or output to the next one's
    ones = (np.cumsum(np.add(shape.sizes, 1)) - 1) * work.lanes
    work.fill_packs("unit_values", ones, 1, dtype)
    work.fill_packs("by_values", work.layers["above"][-1] + np.arange(outputs) * diagonal, 1, dtype)
    if feedback is None:
        rates = dict.fromkeys(("sum_rates", "value_rates", "delta_rates"), inputs * width)
        work.allocate(**rates, curvatures=width)
        work.fill_packs("value_rates", np.arange(inputs) * diagonal, 1, dtype)
    else:
        past = feedback.shape[1]
        work.set(feedback=np.tile(feedback, 2), past_outputs=past)
        work.allocate(past=past, past_rows=past * shape.weights, by_past=past * outputs)


def _add_cholesky(work: Workspace, problem: Problem, order: int) -> int:
    """Returns the packs in a row: an odd number, which spreads over the cache."""
    row = divide_up(order, problem.layout.pack_rows) | 1
    work.set(dual=problem.layout.dual, order=order, stride=row * work.lanes)
    inverse = order * row * int(problem.settings["bayesian"])
    work.allocate(matrix=order * row, upper=order * row, inverse=inverse, pivots=row)
    return row


def _add_formed_system(work: Workspace, problem: Problem) -> None:
    layout, columns, weights = problem.layout, problem.train.columns, problem.shape.weights
    if layout.dual:
        weighted = problem.train.data[:, columns.weights :].any(axis=2)
        count = int(weighted.sum()) * (1 if columns.weight_step else columns.target_count)
    else:
        count = BLOCK_PACKS + columns.target_count
    _add_cholesky(work, problem, count * layout.pack_rows if layout.dual else weights)
    row, weight_packs = count | 1, divide_up(weights, layout.pack_rows)
    work.set(formed_stride=row * work.lanes)
    work.allocate(
        formed=weight_packs * layout.pack_rows * row,
        scales=weight_packs + 1,  # a vector, with its padding
        pair_sums=TILE_COLUMNS * HELD_WEIGHTS,
        by_residual=row,
    )


def _add_factored_system(work: Workspace, problem: Problem) -> None:
    shape, layout, outputs = problem.shape, problem.layout, problem.shape.sizes[-1]
    count = divide_up(problem.train.rows, layout.pack_rows) if layout.dual else layout.block_packs
    order = outputs * count * layout.pack_rows if layout.dual else shape.weights
    row = _add_cholesky(work, problem, order)
    factors = Workspace(shape, problem.train.data.dtype, layout.pack_starts, count)
    factors.set_columns(problem.train.columns)
    factors.allocate(
        deltas=outputs * sum(shape.sizes[1:]) * count, dense_inputs=(shape.sizes[0] + 1) * count
    )
    work.set(jacobian=factors)
    if layout.dual:
        factors.allocate(sums=shape.weights)
        work.allocate(
            divided=TILE_ROWS * (max(shape.sizes) + 1),
            table_grams=(1 + shape.direct) * count * layout.pack_rows * count,
            input_gram=TILE_ROWS * count,
            delta_gram=TILE_ROWS * count,
            by_unit=max(shape.sizes[1:]) * count,
            by_residual=outputs * count,
        )
    else:
        panels, pairs = plan_panels(work.layers, row * work.lanes, layout.pack_starts)
        work.set(panels=panels, panel_count=len(panels), pairs=pairs)
        work.allocate(
            scales=row + 1,  # a vector, with its padding
            held=HELD_PAIRS * count,
            streamed=STREAMED_PAIRS * count,
            pair_sums=HELD_PAIRS * STREAMED_PAIRS,
        )


def for_prediction(committee: Committee) -> list[Workspace]:
    """One for each net, side by side in memory. The first also holds what they share."""
    records, members = np.zeros(len(committee.nets), WORK), []
    for index, (shape, weights) in enumerate(committee.nets):
        encoding, served = committee.encoding_of[index], np.flatnonzero(committee.shares[index])
        members.append(Workspace(shape, np.float64, 1, PREDICTION_PACKS, records[index:]))
        members[-1].set(
            weights=np.ascontiguousarray(weights),
            encoding=encoding,
            features=np.ascontiguousarray(committee.encodings[encoding]),
            served=served,
            output_shares=committee.shares[index, served],
        )
        members[-1].allocate(deltas=max(shape.sizes[1:]) * PREDICTION_PACKS)
    inputs, outputs = committee.inputs, len(committee.y_scale)
    features = max(map(len, committee.encodings))
    members[0].set(
        member_count=len(members),
        raw_inputs=inputs,
        all_outputs=outputs,
        y_offset=np.ascontiguousarray(committee.y_offset),
        y_scale=np.ascontiguousarray(committee.y_scale),
    )
    members[0].allocate(
        raw=inputs * PREDICTION_PACKS,
        gathered=(features + 1) * PREDICTION_PACKS,
        feature_slopes=features * PREDICTION_PACKS,
        by_feature=features * PREDICTION_PACKS,
        sums=outputs * PREDICTION_PACKS,
        slopes=outputs * inputs * PREDICTION_PACKS,
        cell=1,
    )
    return members
