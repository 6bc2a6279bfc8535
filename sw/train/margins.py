"""A tiny network for the gate to draw its boxes over: few weights, each a power of two."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from sw.model.stages import Dense, Flatten, Rescale, Stage
from sw.model.tensor import Ints, Tensor
from sw.train.descent import batches, cross_entropy, descend

_HIDDEN_LEVELS = 31
_SCORE_LIMITS = (-32, 31)
_SCORE_STEP = 0.5
_WEIGHT_OCTAVES = 3
_LASSO = 1e-4
_ANCHOR = 0.3
_PRUNINGS = 8
_FROZEN_SHARES = (0.3, 0.55, 0.75, 0.9, 1.0)

Layers = list[tuple[np.ndarray, np.ndarray]]


def fit_margins(
    points: np.ndarray,
    answers: Ints,
    classes: int,
    x: Tensor,
    *,
    terms: int,
    hidden: int,
    rng: np.random.Generator,
) -> tuple[Stage, ...]:
    """Stages from inputs to class scores, with `terms` weights at most, and `hidden` units."""
    front: tuple[Stage, ...] = (Flatten(),) * (len(x.shape) > 1)
    x = x.flat()
    shift = np.log2(np.maximum(points[:20_000].std(axis=0) / 4, 1)).astype(np.int64)
    if shift.any():
        front += (Rescale(shift, x.low >> shift, x.high >> shift),)
    inputs = (points >> shift.astype(points.dtype)).astype(np.float32)
    mean = inputs.mean(axis=0)
    step = 2.0 ** -np.round(np.log2(np.sqrt(inputs.var(axis=0).mean()) + 0.1))

    widths = [x.size, *[hidden] * bool(hidden), 1 if classes == 2 else classes]
    layers = _train(
        (inputs - mean) * step, np.eye(classes, dtype=np.float32)[answers], widths, terms, rng
    )
    layers[0] = layers[0][0], layers[0][1] - layers[0][0] @ mean * step
    if hidden:
        (weights, bias), (outputs, output_bias) = layers
        alive = outputs.any(axis=0) | (np.arange(hidden) == 0)
        weights, bias = weights[alive] * step, bias[alive]
        top = np.quantile(inputs[:5000] @ weights.T + bias, 0.998)
        step = 2.0 ** np.ceil(np.log2(max(top, 1e-3) / _HIDDEN_LEVELS))
        front += _layer(weights, bias, step, 0, _HIDDEN_LEVELS)
        layers = [(outputs[:, alive], output_bias)]
    return front + _layer(layers[0][0] * step, layers[0][1], _SCORE_STEP, *_SCORE_LIMITS)


def _layer(
    weights: np.ndarray, bias: np.ndarray, step: float, low: int, high: int
) -> tuple[Dense, Rescale]:
    """Outputs in units of `step`. It and the weights are powers of two, so only the bias rounds."""
    unit = np.where(weights == 0, step, np.abs(weights)).min(axis=1).clip(max=step)
    whole = np.rint(weights / unit[:, None]).astype(np.int64)
    dense = Dense(whole, np.floor((bias + step / 2) / unit).astype(np.int64))
    return dense, Rescale(
        np.rint(np.log2(step / unit)).astype(np.int64), np.array(low), np.array(high)
    )


def _loss(layers: Any, constants: Any, z: jax.Array, targets: jax.Array) -> jax.Array:
    """`free` weights learn, and the others are `fixed`."""
    free, fixed, lasso = constants
    size = 0.0
    for n, (weights, bias) in enumerate(layers):
        weights = jnp.where(free[n], weights, fixed[n])
        z = (jax.nn.relu(z) if n else z) @ weights.T + bias
        size += jnp.abs(weights).sum()
    # A softmax ignores a shift of all scores, but a box's bounds do not.
    anchor = optax.sigmoid_binary_cross_entropy(z, targets[:, -z.shape[1] :]).sum(axis=1).mean()
    return cross_entropy(z, targets) + _ANCHOR * anchor + lasso * size


def _train(
    z: np.ndarray, targets: np.ndarray, widths: list[int], terms: int, rng: np.random.Generator
) -> Layers:
    """Prune by degrees, then freeze the weights at powers of two by degrees, largest first."""
    shapes = list(zip(widths[1:], widths, strict=False))
    layers: Layers = [
        (rng.normal(0, s[1] ** -0.5, s).astype(np.float32), np.zeros(s[0], np.float32))
        for s in shapes
    ]
    free = [np.ones(shape, bool) for shape in shapes]
    fixed = [np.zeros(shape, np.float32) for shape in shapes]
    x, y = batches(z), batches(targets)

    def learn(steps: int, rate: float, lasso: float) -> Layers:
        learnt = jax.device_get(descend(_loss, layers, (free, fixed, lasso), x, y, steps, rate))
        return [(np.where(free[n], w, fixed[n]), b) for n, (w, b) in enumerate(learnt)]

    layers = learn(1500, 0.03, _LASSO)
    total = sum(mask.size for mask in free)
    for count in np.geomspace(total, min(terms, total), _PRUNINGS + 1)[1:]:
        worth = _worth(layers, z[:4000])
        least = np.sort(np.concatenate([w.ravel() for w in worth]))[-round(count)]
        free = [mask & (w >= least) for mask, w in zip(free, worth, strict=True)]
        layers = learn(500, 0.02, _LASSO)
    layers = learn(1000, 0.02, _LASSO / 10)
    for share in _FROZEN_SHARES:
        for n, (weights, _) in enumerate(layers):
            size = np.abs(weights)
            now = free[n] & (size >= np.quantile(size[size > 0], 1 - share) if size.any() else True)
            fixed[n] = np.where(now, _powers_of_two(weights), fixed[n]).astype(np.float32)
            free[n] = free[n] & ~now if share < 1 else np.zeros_like(now)
        layers = learn(400, 0.01, 0.0)
    return layers


def _worth(layers: Layers, z: np.ndarray) -> list[np.ndarray]:
    """How far each weight moves the scores."""
    weights, bias = layers[0]
    first = np.abs(weights) * z.std(axis=0)
    if len(layers) == 1:
        return [first]
    hidden, outputs = np.maximum(z @ weights.T + bias, 0), layers[1][0]
    reach = np.linalg.norm(outputs, axis=0) * np.sqrt((hidden > 0).mean(axis=0))
    return [first * reach[:, None], np.abs(outputs) * hidden.std(axis=0)]


def _powers_of_two(weights: np.ndarray) -> np.ndarray:
    """The nearest, or zero. A row spans few octaves, which keeps its adders narrow."""
    exponent = np.floor(np.log2(np.abs(weights) * 4 / 3 + 1e-30))
    lowest = exponent.max(axis=1, keepdims=True) - _WEIGHT_OCTAVES
    rounded = np.sign(weights) * 2 ** np.maximum(exponent, lowest)
    return np.where(np.abs(weights) < np.maximum(2**lowest / 2, 1e-3), 0, rounded).astype(
        np.float32
    )
