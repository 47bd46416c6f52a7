"""Each method as ``run(arrays, errors, batch_of, steps, rate)``, which returns the last weights.

``errors(arrays, x, y)`` gives the residuals, and ``batch_of(step)`` the rows for that step.
"""

from functools import partial

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jax.scipy.linalg import cho_factor, cho_solve

PAIRS = 10


def misfit(errors, arrays, x, y):
    return 0.5 * jnp.sum(errors(arrays, x, y) ** 2)


def descend(w, g, memory, rate, count, rose):
    return w - rate * g, memory


def adam(w, g, memory, rate, count, rose):
    mean, square = 0.9 * memory[0] + 0.1 * g, 0.999 * memory[1] + 0.001 * g * g
    step = mean / (1 - 0.9**count) / (jnp.sqrt(square / (1 - 0.999**count)) + 1e-8)
    return w - rate * step, (mean, square)


def rprop(w, g, memory, rate, count, rose):
    length, previous = memory
    agrees = -g * previous
    change = jnp.where(agrees > 0, 1.2, jnp.where(agrees < 0, 0.5, 1.0)).astype(w.dtype)
    length = jnp.clip(jnp.where(count == 1, rate, length) * change, 1e-12, 50)
    step = jnp.where(agrees < 0, 0, -jnp.sign(g) * length)
    return w + step - jnp.where((agrees < 0) & rose, previous, 0), (length, step)


def first_order(update, arrays, errors, batch_of, steps, rate):
    def step(index, state):
        arrays, memories, before = state
        value, slopes = jax.value_and_grad(partial(misfit, errors))(arrays, *batch_of(index))
        count = (index + 1).astype(value.dtype)
        moved = [
            update(*parts, rate, count, value > before)
            for parts in zip(arrays, slopes, memories, strict=True)
        ]
        # Only rprop reads the misfit, so XLA drops it from the others.
        return [w for w, _ in moved], [m for _, m in moved], value if update is rprop else before

    memories = [() if update is descend else (0 * w, 0 * w) for w in arrays]
    return jax.lax.fori_loop(0, steps, step, (arrays, memories, jnp.zeros((), arrays[0].dtype)))[0]


def lbfgs(arrays, errors, batch_of, steps, rate):
    """Its line search only backtracks, which takes no more passes than a Wolfe search."""
    flat, unravel = ravel_pytree(arrays)
    measure = jax.value_and_grad(lambda w: misfit(errors, unravel(w), *batch_of(0)))

    def step(index, state):
        w, value, slope, moves, turns, curvature = state
        newest_first = (index - 1 - jnp.arange(PAIRS)) % PAIRS

        def remove(d, k):
            share = moves[k] @ d
            return d - share * turns[k], share

        def restore(d, pair):
            return d + (pair[1] - turns[pair[0]] @ d) * moves[pair[0]], None

        d, shares = jax.lax.scan(remove, -slope, newest_first)
        d, _ = jax.lax.scan(restore, d / curvature, (newest_first, shares), reverse=True)
        length, there, slope_there = jax.lax.while_loop(
            lambda t: ~(t[1] <= value + 1e-4 * t[0] * (slope @ d)) & (t[0] > 1e-3),
            lambda t: (t[0] / 2, *measure(w + t[0] / 2 * d)),
            (jnp.ones_like(value), *measure(w + d)),
        )
        move, turn = length * d, slope_there - slope
        product = move @ turn
        factor = jnp.where(product > 0, jax.lax.rsqrt(product), 0)
        moves = moves.at[index % PAIRS].set(factor * move)
        turns = turns.at[index % PAIRS].set(factor * turn)
        curvature = jnp.where(product > 0, turn @ turn / product, curvature)
        return w + move, there, slope_there, moves, turns, curvature

    value, slope = measure(flat)
    empty = jnp.zeros((PAIRS, len(flat)), flat.dtype)
    first = flat, value, slope, empty, empty, jnp.linalg.norm(slope)
    return unravel(jax.lax.fori_loop(0, steps, step, first)[0])


def levenberg_marquardt(arrays, errors, batch_of, steps, rate):
    """With the smaller of J'J and J J'. A refused step counts as a step, and is not tried again."""
    flat, unravel = ravel_pytree(arrays)
    x, y = batch_of(0)

    @jax.custom_batching.sequential_vmap  # batched LAPACK calls under pmap can deadlock
    def solve(gram, damping, right):
        shifted = gram + damping * jnp.eye(len(gram), dtype=gram.dtype)
        return cho_solve(cho_factor(shifted, lower=True), right)

    def step(index, state):
        w, e, damping = state
        of_row = jax.jacrev(lambda w, x, y: errors(unravel(w), x, y))
        j = jax.vmap(of_row, (None, 0, 0))(w, x, y).reshape(len(e), -1)
        if len(e) < len(w):
            trial = w - solve(j @ j.T, damping, e) @ j
        else:
            trial = w - solve(j.T @ j, damping, e @ j)
        there = errors(unravel(trial), x, y).ravel()
        fell = there @ there < e @ e
        damping = jnp.where(fell, damping / 3, damping * 4)
        return jnp.where(fell, trial, w), jnp.where(fell, there, e), damping

    first = flat, errors(arrays, x, y).ravel(), jnp.asarray(0.01 * len(x), flat.dtype)
    return unravel(jax.lax.fori_loop(0, steps, step, first)[0])


METHODS = {
    "gd": partial(first_order, descend),
    "adam": partial(first_order, adam),
    "rprop": partial(first_order, rprop),
    "lbfgs": lbfgs,
    "lm": levenberg_marquardt,
}
