"""What an epoch costs, and the layout that follows from it for the two SIMD kernels."""

from __future__ import annotations

from itertools import pairwise

from bpfast.kernels.contract import LBFGS_PAIRS, Layout, Method, Residuals, Shape, Source
from bpfast.utils.arrays import Array, divide_up

SLICE_COST = 2e7  # register operations in a call: about 5 ms
CACHE_BYTES = 2**20
BLOCK_PACKS = 24
ROW_CALLS_COST = 500  # sources of residuals call their small products for each pack of rows
NARROW_NET = 64  # inputs and units: a block of twice the rows still stays well inside the cache
# Counts of parts that divide evenly among the usual numbers of threads.
PARTS = (48, 24, 12, 8, 4, 2)
PART_COST = 3e5  # register operations, or 0.1 ms: threads take about half of that to meet
PART_ROWS = 2048  # on fewer, adding up a part's J'J would show beside forming it
MAX_PART_NUMBERS = 2**22  # in the sums of all parts: 64 MB for their two turns
MANY_STARTS = 64  # these fill the threads by themselves


def residual_count(shape: Shape, rows: int, residuals: Residuals | None = None) -> int:
    return rows * (residuals.per_row if residuals else shape.sizes[-1])


def system_order(shape: Shape, rows: int, residuals: Residuals | None = None) -> int:
    """Of the matrix that Levenberg-Marquardt factorises."""
    return min(shape.weights, residual_count(shape, rows, residuals))


def prefers_dual(shape: Shape, rows: int, residuals: Residuals | None = None) -> bool:
    return residual_count(shape, rows, residuals) < shape.weights


def pass_cost(shape: Shape, residuals: Residuals | None = None) -> float:
    """Multiply-adds for one row's forward and backward pass."""
    if residuals:
        # Rows of J are written out, and a load or store takes as long as a multiply-add.
        forming = residuals.per_row * shape.weights * (10 + 2 * residuals.past_outputs)
        return 3 * pass_cost(shape) + forming + ROW_CALLS_COST
    # No deltas pass back through the first layer or the direct links.
    inner_weights = shape.first_weights[-1] - shape.first_weights[1]
    return 2 * shape.weights + inner_weights + shape.activation.cost * sum(shape.sizes[1:])


def normal_entries(shape: Shape) -> float:
    """The distinct entries of J'J."""
    within = sum(u * (u + 1) * n * (n + 1) / 4 for u, n in shape.matrix_sizes)
    return within + (shape.weights**2 - sum((u * n) ** 2 for u, n in shape.matrix_sizes)) / 2


def epoch_cost(
    shape: Shape, settings: Array, rows: int, residuals: Residuals | None = None
) -> float:
    """Roughly the multiply-adds in one epoch of one start."""
    method, batch = int(settings["method"]), int(settings["batch_size"])
    one_pass = rows * pass_cost(shape, residuals)
    if method == Method.lbfgs:
        return 1.3 * one_pass + 8 * LBFGS_PAIRS * shape.weights
    if method != Method.lm:
        updates = divide_up(rows, batch) if batch else 1
        return one_pass + updates * (shape.weights * (24 if method == Method.adam else 3) + 400)
    count, order = residual_count(shape, rows, residuals), system_order(shape, rows, residuals)
    if residuals:  # J is formed once, and trial steps need no derivatives
        building, passes = 0.6 * order * count * shape.weights, 1.5
    elif prefers_dual(shape, rows):
        units = sum(units for units, _ in shape.matrix_sizes)
        building, passes = count**2 * (units + 4.0), 2.5
    else:
        building, passes = 1.2 * rows * normal_entries(shape), 2.5
    factorisations = 3.3 if settings["bayesian"] else 1.3
    return building + factorisations * (order**3 / 5 + 30 * order**2) + passes * one_pass


def gradient_costs(inputs: int, units: int, rows: int, lanes: int) -> tuple[float, float]:
    """A layer's gradient over some rows, with the lanes along those rows or along its inputs."""
    packs, across = divide_up(rows, lanes), divide_up(inputs, lanes)
    blocks = divide_up(packs, BLOCK_PACKS)
    spilled = 3 if inputs * units * 64 > CACHE_BYTES / 2 else 0
    by_rows = inputs * units * (packs + (1.5 + spilled) * blocks + 2.5 + spilled)
    turning = 5 * packs * lanes * across
    return by_rows, units * (across * (rows + 2 * blocks + 3) + 6) + turning


def prefers_turned(inputs: int, units: int, rows: int, lanes: int) -> bool:
    by_rows, by_inputs = gradient_costs(inputs, units, rows, lanes)
    return by_inputs < by_rows


def cost_across_rows(
    shape: Shape, settings: Array, rows: int, lanes: int, residuals: Residuals | None = None
) -> float:
    """Register operations in one start's epoch when the lanes hold rows."""
    batch, work = int(settings["batch_size"]) or rows, epoch_cost(shape, settings, rows, residuals)
    if batch == 1 < rows and not residuals:  # the lanes run along each unit's weights
        return work / lanes + rows * (6 * sum(units for units, _ in shape.matrix_sizes) + 400)
    spare_rows = divide_up(batch, lanes) * lanes / batch - 1
    overhead = 300 + sum(
        min(gradient_costs(inputs, units, batch, lanes)) - inputs * units * divide_up(batch, lanes)
        for inputs, units in pairwise(shape.sizes)
    )
    if shape.direct:  # their gradient is never turned
        inputs, units = shape.sizes[0], shape.sizes[-1]
        by_rows, _ = gradient_costs(inputs, units, batch, lanes)
        overhead += by_rows - inputs * units * divide_up(batch, lanes)
    overhead *= divide_up(rows, batch)
    if batch < rows:
        overhead += rows * (shape.sizes[0] + 3) * 5 / lanes  # gathering the batch's rows
    if int(settings["method"]) == Method.lm:
        order = system_order(shape, rows, residuals)
        return work * (1 + spare_rows) / lanes + overhead + 200 * order + 4 * order**2
    return (work + spare_rows * rows * pass_cost(shape, residuals)) / lanes + overhead


def prefers_starts(
    shape: Shape,
    settings: Array,
    rows: int,
    starts: int,
    lanes: int,
    residuals: Residuals | None = None,
) -> bool:
    """One start per lane wastes nothing on short tables, but needs starts to fill the lanes and
    multiplies the memory in use. The layout cannot depend on the threads, so it assumes that a
    lone pack leaves a second one idle."""
    cells = 3 * shape.weights
    if int(settings["method"]) == Method.lm:
        cells = 2 * system_order(shape, rows, residuals) ** 2
    cache_penalty = 1.5 if cells * 64 > CACHE_BYTES else 1.05
    by_start = epoch_cost(shape, settings, rows, residuals) * cache_penalty
    by_starts = max(divide_up(starts, lanes), 2) * by_start
    return by_starts < max(starts, 2) * cost_across_rows(shape, settings, rows, lanes, residuals)


def simd_layout(
    shape: Shape,
    settings: Array,
    rows: int,
    starts: int,
    lanes: int,
    residuals: Residuals | None = None,
) -> Layout:
    lm = int(settings["method"]) == Method.lm
    in_sequence = residuals is not None and residuals.source == Source.free_run
    across_starts = in_sequence or prefers_starts(shape, settings, rows, starts, lanes, residuals)
    if across_starts:
        pack_rows, cost = 1, epoch_cost(shape, settings, rows, residuals)
    else:
        pack_rows, cost = lanes, cost_across_rows(shape, settings, rows, lanes, residuals)
    packs = divide_up(rows, pack_rows)
    # Multiples of 12 fill the product's tiles. J'J sums its lanes once a block, so takes more.
    if lm:
        block = divide_up(packs, divide_up(packs, 63))
    else:
        block = BLOCK_PACKS * (2 if sum(shape.sizes) <= NARROW_NET else 1)
        block = packs if 3 * packs <= 4 * block else block
    slice_epochs = max(1, int(SLICE_COST * (6 if lm else 1) / cost))
    dual = lm and prefers_dual(shape, rows, residuals)
    batch = int(settings["batch_size"]) or rows
    turned = tuple(
        not across_starts and units > 1 and prefers_turned(inputs, units, batch, lanes)
        for inputs, units in pairwise(shape.sizes)
    )
    layout = Layout(across_starts, lanes // pack_rows, pack_rows, block, dual, slice_epochs, turned)
    if across_starts or dual or residuals or batch < rows or starts >= MANY_STARTS:
        return layout
    size = 1 + shape.weights * (shape.weights + 2 * lanes if lm else 1)  # with J'J's padding
    most = min(cost / PART_COST, rows / PART_ROWS, MAX_PART_NUMBERS / size)
    return layout._replace(parts=next((n for n in PARTS if n <= most), 1), part_size=size)
