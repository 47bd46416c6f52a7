"""Gradient descent, Adam and iRprop+: one loop, with an update rule each."""

from __future__ import annotations

import math

from bpfast.kernels.contract import GRADIENT, MEMORY, Method
from bpfast.kernels.numba_kernel.cells import cell
from bpfast.kernels.numba_kernel.linking import helper, routine
from bpfast.kernels.numba_kernel.lone_row import measure_lone_row
from bpfast.kernels.numba_kernel.misfit import measure, measure_training
from bpfast.kernels.numba_kernel.records import Work
from bpfast.kernels.numba_kernel.start_pack import (
    decays,
    note_objective,
    run_packs,
    times_factors,
    vector,
)
from bpfast.kernels.numba_kernel.vectors import (
    Pack,
    at_least,
    at_most,
    if_positive,
    is_double,
    lanes,
    load,
    mul_add,
    raised,
    root,
    store,
)

ADAM, RPROP = int(Method.adam), int(Method.rprop)


@helper
def _flushed(value: Pack) -> Pack:
    """A running mean that decays to nothing would pass through slow subnormal numbers."""
    tiny = 2.0**-992 if is_double(value) else 2.0**-96
    return (value + tiny) - tiny


@routine
def _descend(work: Work, rate: float, share: float) -> None:
    weights, gradient, previous = work.vectors, vector(work, GRADIENT), vector(work, MEMORY)
    decay, momentum = decays(work) * share, work.settings.momentum
    decaying = times_factors(work, weights)
    for i in range(0, work.size, lanes(work)):
        w = load(weights + i)
        step = -rate * mul_add(decay, load(decaying + i), load(gradient + i))
        if momentum != 0:
            step = _flushed(mul_add(momentum, load(previous + i), step))
            store(previous + i, step)
        store(weights + i, w + step)


@routine
def _adam(work: Work, rate: float, share: float, updates: float) -> None:
    weights, gradient, decay = work.vectors, vector(work, GRADIENT), decays(work) * share
    means, squares = vector(work, MEMORY), vector(work, MEMORY + 1)
    beta1, beta2 = work.settings.momentum, 0.999
    unbias = math.sqrt(1 - beta2**updates)
    downhill = -rate * unbias / (1 - beta1**updates)
    decaying = times_factors(work, weights)
    for i in range(0, work.size, lanes(work)):
        w = load(weights + i)
        g = mul_add(decay, load(decaying + i), load(gradient + i))
        mean = _flushed(mul_add(beta1, load(means + i), (1 - beta1) * g))
        square = _flushed(mul_add(beta2, load(squares + i), (1 - beta2) * g * g))
        store(means + i, mean)
        store(squares + i, square)
        store(weights + i, w + downhill * mean / (root(square) + 1e-8 * unbias))


@routine
def _rprop(work: Work) -> None:
    weights, gradient, decay = work.vectors, vector(work, GRADIENT), decays(work)
    lengths, steps = vector(work, MEMORY), vector(work, MEMORY + 1)
    note_objective(work)
    for s in range(work.pack_starts):
        work.cell[s] = 1.0 if work.objective[s] > work.starts[s].objective else 0.0
        work.starts[s].objective = work.objective[s]
    rose, decaying = cell(work, work.cell), times_factors(work, weights)
    for i in range(0, work.size, lanes(work)):
        w, previous = load(weights + i), load(steps + i)
        g = mul_add(decay, load(decaying + i), load(gradient + i))
        direction = if_positive(g, -1.0, if_positive(0.0 - g, 1.0, 0.0))
        agrees = direction * previous
        turned = 0.0 - agrees
        change = if_positive(agrees, 1.2, if_positive(turned, 0.5, 1.0))
        length = at_least(at_most(load(lengths + i) * change, 50.0), 1e-12)
        step = if_positive(turned, 0.0, direction * length)
        store(lengths + i, length)
        store(steps + i, step)
        # Where the gradient turned and the objective rose, the last step is taken back.
        store(weights + i, w + (step - if_positive(turned, rose * previous, 0.0)))


@helper
def _update(work: Work, rate: float, share: float, updates: int) -> None:
    if work.settings.method == ADAM:
        _adam(work, rate, share, updates)
    elif work.settings.method == RPROP:
        _rprop(work)
    else:
        _descend(work, rate, share)


@routine
def _step(work: Work, epoch: int, order: int) -> bool:
    settings, train, batch = work.settings, work.train, work.settings.batch_size
    rate = settings.learning_rate * (1 - epoch / settings.epochs if settings.anneal else 1.0)
    last = epoch + 1 == settings.epochs
    if batch == 0:
        _update(work, rate, 1.0, epoch + 1)
        return measure_training(work, work.vectors, not last)
    updates, first = epoch * ((train.rows + batch - 1) // batch), 0
    while first < train.rows:
        rows = min(batch, train.rows - first)
        if raised(work.cancel):
            return False
        if rows == 1 and work.pack_starts == 1 and not work.source:
            measure_lone_row(work, order + first)
        elif not measure(work, train, order + first, 0, rows, work.vectors, True, work.noisy):
            return False
        updates, first = updates + 1, first + rows
        _update(work, rate, work.batch_weight / train.total_weight, updates)
    if last or (epoch + 1) % settings.check_every == 0:
        return measure_training(work, work.vectors, False)
    return True


@routine
def advance(work: Work) -> None:
    run_packs(work, _step)
