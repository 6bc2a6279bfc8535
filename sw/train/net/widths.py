"""How many signed binary digits each weight gets, and what they cost in LUTs.

In an unrolled layer each digit is one adder. A weight earns a digit when the loss that it saves,
judged by that weight's own curvature, is worth the adder's price at the present `pressure` (loss
per LUT). A weight that earns none is pruned.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from sw.train.net.layers import Layer
from sw.train.net.network import nearest_power

MAX_DIGITS = 4
FINEST = 2.0**-10
ARRAY_WEIGHT_BITS = 7
"""With inputs of up to 8 bits, a DSP then takes two products."""
_PULL = 1.2
"""Digits for each unit of a weight's logarithm. Less leaves many weights that barely earn one."""
CHANNEL_LUTS = 8.0
"""A hidden channel needs this for its last adders, and a LUT a bit to clip."""


class Rounded(NamedTuple):
    weights: Array
    digits: Array


def signed_digits(weights: Array, tolerance: Array) -> Rounded:
    """Take powers of two, largest first, while each cuts the squared error by `tolerance ** 2`."""
    total, count = jnp.zeros_like(weights), jnp.zeros_like(weights)
    for _ in range(MAX_DIGITS):
        error = weights - total
        digit = nearest_power(error)
        earned = digit * (2 * error - digit) > tolerance**2
        total, count = total + jnp.where(earned, digit, 0), count + earned
    return Rounded(total, count)


def uniform(weights: Array, steps: Array, shared: bool) -> Array:
    """Round for the array. Each output has its own scale, unless `shared`.

    `steps` has one row an input: what matters is a weight's effect for one step of its input.
    """
    effect = weights * steps
    largest = jnp.abs(effect).max(axis=None if shared else 0)
    limit = 2 ** (ARRAY_WEIGHT_BITS - 1) - 1
    unit = nearest_power(jnp.maximum(largest, 2.0**-20) * 1.5 / limit)
    return jnp.clip(jnp.round(effect / unit), -limit, limit) * unit / steps


def uses(layer: Layer, digits: Array) -> Array:
    """How many adders each input channel feeds, in one copy of the layer."""
    return digits.reshape(layer.positions, -1, layer.outputs).sum(axis=(0, 2))


def prices(layer: Layer, bits: Array, used: Array, sources: int) -> Array:
    """LUTs for one digit, as a column with a row for each input.

    A digit costs a LUT for each bit that it adds, and its share of making its input, which
    `sources` copies of the layer before do.
    """
    price = layer.copies * bits + sources * (bits + CHANNEL_LUTS) / jnp.maximum(used, 1)
    return jnp.tile(price, layer.positions)[:, None]


def tolerance(price: Array, pressure: Array, curvature: Array) -> Array:
    """The error in a weight that costs as much loss as one digit is worth."""
    return jnp.maximum(jnp.sqrt(2 * pressure * price / (curvature + 1e-20)), FINEST)


def pull(weights: Array, price: Array, pressure: Array, tolerance: Array) -> Array:
    """The cost's gradient. Digits grow as the logarithm of a weight over its tolerance."""
    return _PULL * pressure * price * jnp.sign(weights) / (tolerance + jnp.abs(weights))
