"""A net at one pack of rows, with the derivatives that the rows of its Jacobian are made from.

An array has ``work.array_width`` numbers: a pack for each input, then for each unit of each layer,
and after each of those levels a pack for the biases to read. A LAYER record says where the levels
``below`` and ``above`` it begin. Arrays for several inputs or outputs follow each other.
"""

from __future__ import annotations

from bpfast.kernels.numba_kernel.activation import activate, complete_slopes
from bpfast.kernels.numba_kernel.cells import multiply
from bpfast.kernels.numba_kernel.linking import helper, routine
from bpfast.kernels.numba_kernel.product import ADD, ASSIGN, product
from bpfast.kernels.numba_kernel.records import Work
from bpfast.kernels.numba_kernel.vectors import Reals, lanes, load, mul_add, store


@helper
def activation_of(work: Work, layer: int) -> int:
    return work.output if layer + 1 == work.layer_count else work.activation


@helper
def first_output(work: Work) -> int:
    return work.layers[work.layer_count - 1].above


@routine
def sum_up(work: Work, weights: Reals, layer: int, given: Reals, out: Reals, count: int) -> None:
    """Fills the level above a layer, in ``count`` arrays."""
    starts, step, width = work.pack_starts, lanes(work), work.array_width
    for m in range(layer, layer + 1 + (work.direct != 0 and layer + 1 == work.layer_count)):
        this = work.layers[m]
        w = weights + this.first_weight * starts, this.fan_in * starts, starts, starts == 1
        below, above = (given + this.below, width, step, False), (out + this.above, step, width)
        product(work, this.units, count, this.fan_in, w, below, above, ADD if m > layer else ASSIGN)


@routine
def sum_down(work: Work, weights: Reals, layer: int, given: Reals, out: Reals, count: int) -> None:
    """Fills the level below a layer, in ``count`` arrays."""
    starts, step, width = work.pack_starts, lanes(work), work.array_width
    inputs = work.layers[layer].fan_in - 1
    for links in range(1 + (work.direct != 0 and layer == 0)):
        this = work.layers[work.layer_count if links else layer]
        w = weights + this.first_weight * starts, starts, this.fan_in * starts, starts == 1
        above, below = (given + this.above, width, step, False), (out + this.below, step, width)
        product(work, inputs, count, this.units, w, above, below, ADD if links else ASSIGN)


@routine
def times_slopes(work: Work, layer: int, given: Reals, out: Reals, count: int) -> None:
    """Fills the level above a layer, in ``count`` arrays."""
    first, size = work.layers[layer].above, work.layers[layer].units * lanes(work)
    for k in range(count):
        at = first + k * work.array_width
        multiply(work, out + at, given + at, work.unit_slopes + first, size, False)


@routine
def forward(work: Work, weights: Reals, with_slopes: bool) -> None:
    """The inputs are the first packs of ``work.unit_values``."""
    for layer in range(work.layer_count):
        sum_up(work, weights, layer, work.unit_values, work.unit_values, 1)
        this, kind = work.layers[layer], activation_of(work, layer)
        values, slopes = work.unit_values + this.above, work.unit_slopes + this.above
        activate(work, kind, values, slopes, this.units * lanes(work))
        if with_slopes:
            complete_slopes(kind, this.units * lanes(work), values, slopes)


@routine
def backward(work: Work, weights: Reals, to_inputs: bool) -> None:
    """Each output's derivatives by the units' values and sums, and perhaps by the inputs."""
    for layer in range(work.layer_count - 1, -1, -1):
        times_slopes(work, layer, work.by_values, work.by_sums, work.outputs)
        if layer > 0 or to_inputs:
            sum_down(work, weights, layer, work.by_sums, work.by_values, work.outputs)


@routine
def outer(work: Work, of_units: Reals, of_inputs: Reals, out: Reals, write: int) -> None:
    """A pack for each weight: its unit's entry in one array times its input's in the other."""
    step = lanes(work)
    for m in range(work.layer_count + work.direct):
        this = work.layers[m]
        inputs, end = of_inputs + this.below, this.fan_in * step
        for u in range(this.units):
            factor, i = load(of_units + this.above + u * step), 0
            while i < end:
                x = load(inputs + i)
                store(out + i, mul_add(factor, x, load(out + i)) if write == ADD else factor * x)
                i += step
            out = out + end
