"""Training on a free run in JAX: ``scan`` over time, under ``vmap`` and ``pmap`` over the starts.

The net has one hidden layer, direct links and one output, and bpfast's order of weights. Compile
time is left out.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import cho_factor, cho_solve

jax.config.update("jax_enable_x64", True)


def trainer(driven, y, lags, weights, epochs, method, rate):
    """``driven[step]`` holds the net's inputs after the ``lags`` past outputs, which begin at zero.
    The call that is returned trains, and gives each start's mean squared error."""
    inputs = lags + driven.shape[1]
    units = (weights.shape[1] - inputs - 1) // (inputs + 2)

    def unpack(w):
        first, rest = w[: units * (inputs + 1)].reshape(units, -1), w[units * (inputs + 1) :]
        return first[:, :-1], first[:, -1], rest[:units], rest[units], rest[units + 1 :]

    def net(parts, x):
        hidden, biases, last, bias, links = parts
        return last @ jnp.tanh(hidden @ x + biases) + bias + links @ x

    def free_run(w):
        parts = unpack(w)

        def step(past, row):
            x = jnp.concatenate([past, row])
            value = net(parts, x)
            return jnp.append(past[1:], value), (x, value)

        x, values = jax.lax.scan(step, jnp.zeros(lags), driven)[1]
        return x, values - y

    def jacobian(w, x):
        """All steps' own derivatives at once, so that only the recursion is left to ``scan``."""
        own = jax.vmap(jax.grad(lambda w, x: net(unpack(w), x), (0, 1)), (None, 0))(w, x)

        def step(past, both):
            row = both[0] + sum(both[1][k] * past[k] for k in range(lags))
            return (*past[1:], row), row

        return jax.lax.scan(step, (jnp.zeros(len(w)),) * lags, own)[1]

    @jax.custom_batching.sequential_vmap  # batched LAPACK calls under pmap can deadlock
    def solve(gram, damping, right):
        return cho_solve(cho_factor(gram + damping * jnp.eye(len(gram)), lower=True), right)

    def levenberg_marquardt(w):
        """A refused step counts as a step, and is not tried again."""

        def step(_, state):
            w, x, e, damping = state
            j = jacobian(w, x)
            trial = w - solve(j.T @ j, damping, e @ j)
            x_there, there = free_run(trial)
            fell = there @ there < e @ e
            better, same = (trial, x_there, there, damping / 3), (w, x, e, damping * 4)
            return tuple(jnp.where(fell, a, b) for a, b in zip(better, same, strict=True))

        return jax.lax.fori_loop(0, epochs, step, (w, *free_run(w), 0.01 * len(y)))[2]

    def descend(w):
        slope = jax.grad(lambda w: jnp.sum(free_run(w)[1] ** 2) / 2)
        return free_run(jax.lax.fori_loop(0, epochs, lambda _, w: w - rate * slope(w), w))[1]

    train = {"lm": levenberg_marquardt, "gd": descend}[method]
    compiled = jax.pmap(jax.vmap(lambda w: jnp.mean(train(w) ** 2)))
    by_device = jnp.asarray(weights.reshape(jax.local_device_count(), -1, weights.shape[1]))
    return lambda: np.asarray(compiled(by_device)).ravel()
