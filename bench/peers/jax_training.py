"""Training in JAX: one device per core, the epochs compiled into one loop.

It keeps no history, tests no goal and scales no data, and its compile time is left out.
"""

from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np

from peers.jax_methods import METHODS

jax.config.update("jax_enable_x64", True)

ACTIVATIONS = {"logistic": jax.nn.sigmoid, "tanh": jnp.tanh, "relu": jax.nn.relu}


def trainer(
    x,
    y,
    hidden,
    starts,
    epochs,
    rate,
    activation="logistic",
    init=(0, 1),
    over="vmap",
    method="gd",
    batch_size=None,
):
    """A call that trains and returns each start's mean squared error. A last, short batch is
    left out."""
    y = y.reshape(len(x), -1)
    devices = min(jax.local_device_count(), starts)
    each = -(-starts // devices)
    random = np.random.default_rng(0)

    def draw(*shape):
        return jnp.asarray(random.uniform(*init, (devices, each, *shape)), x.dtype)

    sizes = (x.shape[1], *hidden, y.shape[1])
    weights = [draw(*shape) for n, m in pairwise(sizes) for shape in ((n, m), (m,))]
    batches = None
    if batch_size and batch_size < len(x):
        used = len(x) // batch_size * batch_size
        orders = [random.permutation(len(x))[:used] for _ in range(epochs)]
        batches = jnp.asarray(np.reshape(orders, (-1, batch_size)), jnp.int32)

    def errors(arrays, x, y):
        for w, b in zip(arrays[:-2:2], arrays[1:-2:2], strict=True):
            x = ACTIVATIONS[activation](x @ w + b)
        return x @ arrays[-2] + arrays[-1] - y

    def train(arrays, x, y, batches):
        def batch_of(step):
            return (x, y) if batches is None else (x[batches[step]], y[batches[step]])

        steps = epochs if batches is None else len(batches)
        return jnp.mean(errors(METHODS[method](arrays, errors, batch_of, steps, rate), x, y) ** 2)

    def on_device(arrays, *table):
        if over == "vmap":
            return jax.vmap(lambda one: train(one, *table))(arrays)
        return jax.lax.map(lambda one: train(one, *table), arrays)

    compiled = jax.pmap(on_device, in_axes=(0, None, None, None))
    x, y = jnp.asarray(x), jnp.asarray(y)
    return lambda: np.asarray(compiled(weights, x, y, batches)).ravel()[:starts]
