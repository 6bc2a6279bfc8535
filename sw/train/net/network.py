"""A network in JAX whose quantised forward pass is the integer model's, in real units.

Every scale is a power of two. A value that enters a layer is a whole number of its channel's
`step`, and each channel learns how many bits it has.
"""

from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from sw.model.stages import Pool
from sw.model.tensor import Tensor
from sw.train.net.layers import Layer, Shape

CEILING = 4.0
"""Where a ReLU saturates."""
MAX_BITS = 8
ARRAY_INPUT_BITS = 6
"""What adders hand to the array, where narrower values would save nothing."""


class Params(NamedTuple):
    """One entry a layer: (inputs, outputs), (outputs,), and the widths of its input channels."""

    weights: list[Array]
    biases: list[Array]
    bits: list[Array]


def nearest_power(x: Array) -> Array:
    """The nearest signed power of two, exactly: round the significand away."""
    pattern = (lax.bitcast_convert_type(x, jnp.int32) + (1 << 22)) & -(1 << 23)
    return lax.bitcast_convert_type(pattern, jnp.float32)


def straight_through(x: Array, value: Array) -> Array:
    """`value`, with the gradient of `x`."""
    return lax.stop_gradient(value) + (x - lax.stop_gradient(x))


def pool_divisor(pool: Pool) -> int:
    """An average divides by a power of two near its size; the next weights learn the rest."""
    return 1 << round(np.log2(np.prod(pool.size))) if pool.kind == "sum" else 1


@dataclass(frozen=True, eq=False)
class Inlet:
    """How codes become a network's inputs: clip to `low`..`span - 1`, centre, and scale."""

    low: np.ndarray
    span: np.ndarray
    mean: np.ndarray
    scale: float

    @classmethod
    def fit(cls, given: Tensor, codes: np.ndarray) -> Inlet:
        values = codes[: max(2_000_000 // given.size, 1)].reshape(-1, given.channels).astype(float)
        reach = np.abs(codes.reshape(-1, given.channels).astype(np.int32)).max(axis=0)
        span = np.exp2(np.ceil(np.log2(np.maximum(reach + 1, 2))))
        spread = max(np.sqrt(values.var(axis=0).mean()), 0.5)
        scale = 2.0 ** -round(np.log2(spread))
        return cls(np.where(given.low < 0, -span, 0), span, values.mean(axis=0), scale)

    def offset(self, step: Array) -> Array:
        """Takes a code that was rounded down to `step` to the middle of its step, less the mean."""
        return (step - 1) / 2 - self.mean


@dataclass(frozen=True, eq=False)
class Network:
    shape: Shape
    inlet: Inlet

    def initial(self, seed: int, bits: float) -> Params:
        """Random weights, with `bits` for each value whose width is learned."""
        rng = np.random.default_rng(seed)
        params = Params([], [], [])
        for n, layer in enumerate(self.shape.layers):
            weights = rng.normal(0, layer.inputs**-0.5, (layer.inputs, layer.outputs))
            params.weights.append(jnp.asarray(weights, jnp.float32))
            params.biases.append(jnp.asarray(np.zeros(layer.outputs, np.float32)))
            start = np.clip(np.full(layer.given[-1], bits), *self.bit_limits(n))
            params.bits.append(jnp.asarray(start, jnp.float32))
        return params

    def bit_limits(self, n: int) -> tuple[np.ndarray | int, np.ndarray | int]:
        """Fewest and most bits, a sign aside, of the values that enter layer `n`."""
        layers = self.shape.layers
        most = np.log2(self.inlet.span) if n == 0 else MAX_BITS
        if layers[n].copies:
            return 1, most
        fixed = ARRAY_INPUT_BITS if n and layers[n - 1].copies else most
        return fixed, fixed

    def step(self, params: Params, n: int) -> Array:
        """The step of each channel that enters layer `n`, before pooling; in codes for layer 0."""
        bits = jnp.clip(jnp.round(params.bits[n]), *self.bit_limits(n))
        step = jnp.exp2(-straight_through(params.bits[n], bits)) * (
            CEILING if n else self.inlet.span
        )
        return straight_through(step, nearest_power(step))

    def __call__(self, params: Params, codes: Array, quantised: Array | bool) -> Array:
        """Scores, or a filter's outputs. `params.weights` are used as they are."""
        x, fill = self._admit(params, codes, quantised)
        for n, layer in enumerate(self.shape.layers):
            x, pools = _weigh(layer, x, params.weights[n], fill)
            x, fill = x + params.biases[n], 0.0
            if n + 1 < len(self.shape.layers):
                x = _pool(pools, _activate(x, self.step(params, n + 1), quantised))
        return x

    def _admit(self, params: Params, codes: Array, quantised: Array | bool) -> tuple[Array, Array]:
        """The first layer's input, and the value there of a padding code of 0."""
        inlet, step = self.inlet, self.step(params, 0)
        x = jnp.clip(codes.astype(jnp.float32), inlet.low, inlet.span - 1)
        coarse = _dither(x, jnp.floor(x / step) * step + (step - 1) / 2, step)
        x = (jnp.where(quantised, coarse, x) - inlet.mean) * inlet.scale
        fill = inlet.offset(jnp.where(quantised, lax.stop_gradient(step), 1)) * inlet.scale
        gain = np.prod(
            [np.prod(p.size) / pool_divisor(p) for p in self.shape.pools if p.kind == "sum"]
        )
        return _pool(self.shape.pools, x), fill * gain


def _dither(x: Array, rounded: Array, step: Array) -> Array:
    """`rounded`, as `x` plus an error that grows with `step`, so that the step has a gradient."""
    return straight_through(x + step * lax.stop_gradient((rounded - x) / step), rounded)


def _activate(x: Array, step: Array, quantised: Array | bool) -> Array:
    top = CEILING - jnp.where(quantised, lax.stop_gradient(step), 0)
    x = jnp.where(x > 0, jnp.where(x < top, x, top), 0)
    return jnp.where(quantised, _dither(x, jnp.floor(x / step + 0.5) * step, step), x)


def _weigh(
    layer: Layer, x: Array, weights: Array, fill: Array | float
) -> tuple[Array, tuple[Pool, ...]]:
    """A layer's sums, and the pools that are still to do."""
    if not (window := layer.window):
        return x.reshape(len(x), -1) @ weights, ()
    x = jnp.pad(x - fill, ((0, 0), window.padding[:2], window.padding[2:], (0, 0))) + fill
    kernel = weights.reshape(*window.size, -1, layer.outputs)
    pool = layer.pools[0] if layer.pools and window.stride == (1, 1) else None
    if not pool or pool.kind != "max" or pool.size != pool.stride or np.prod(pool.size) > 4:
        return _convolve(x, kernel, window.stride), layer.pools
    # A maximum commutes with what follows. So one strided convolution gives all of a pool's
    # candidates side by side, which trains a third faster than convolving and then pooling.
    rows, columns = pool.size
    shifted = [
        jnp.pad(kernel, ((row, rows - 1 - row), (column, columns - 1 - column), (0, 0), (0, 0)))
        for row, column in np.ndindex(rows, columns)
    ]
    sums = _convolve(x, jnp.concatenate(shifted, axis=-1), pool.stride)
    best, *others = jnp.split(sums, len(shifted), axis=-1)
    for other in others:
        best = jnp.where(other > best, other, best)
    return best, layer.pools[1:]


def _convolve(x: Array, kernel: Array, stride: tuple[int, int]) -> Array:
    layout = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(x, kernel, stride, "VALID", dimension_numbers=layout)


def _pool(pools: tuple[Pool, ...], x: Array) -> Array:
    for pool in pools:
        start, combine = (-jnp.inf, lax.max) if pool.kind == "max" else (0.0, lax.add)
        x = lax.reduce_window(x, start, combine, (1, *pool.size, 1), (1, *pool.stride, 1), "VALID")
        x = x / pool_divisor(pool)
    return x
