"""Gradient descent for the small students. Importing this loads JAX."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

BATCH = 256

Loss = Callable[[Any, Any, jax.Array, jax.Array], jax.Array]
"""Takes the parameters, constants, a batch of inputs and its targets. It must be hashable."""


def cross_entropy(logits: jax.Array, beliefs: jax.Array) -> jax.Array:
    """A single logit speaks for the second of two classes."""
    if logits.shape[1] == 1:
        return optax.sigmoid_binary_cross_entropy(logits[:, 0], beliefs[:, 1]).mean()
    return optax.softmax_cross_entropy(logits, beliefs).mean()


def batches(rows: np.ndarray) -> jax.Array:
    """Rows in random order, cut into batches."""
    whole = len(rows) // BATCH * BATCH
    return jnp.asarray(rows[:whole].reshape(-1, BATCH, rows.shape[1]), jnp.float32)


@partial(jax.jit, static_argnums=0)
def descend(
    loss: Loss, start: Any, constants: Any, x: jax.Array, y: jax.Array, steps: int, rate: float
) -> Any:
    """Adam over the `batches` in turn, at a rate that rises briefly and then falls to zero."""
    adam = optax.scale_by_adam(b2=0.99)

    def advance(n: jax.Array, carried: tuple[Any, Any]) -> tuple[Any, Any]:
        now, state = carried
        slope = jax.grad(loss)(now, constants, x[n % len(x)], y[n % len(x)])
        moves, state = adam.update(slope, state)
        size = rate * jnp.minimum(20 * n / steps, 1 - n / steps)
        return jax.tree.map(lambda value, move: value - size * move, now, moves), state

    return jax.lax.fori_loop(0, steps, advance, (start, adam.init(start)))[0]
