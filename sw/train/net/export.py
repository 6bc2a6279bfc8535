"""From a trained network to integer stages, exactly, and without what it no longer uses."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from sw.model.stages import Dense, Flatten, Rescale, Stage, tensors
from sw.model.tensor import Ints, Tensor
from sw.train.net.network import CEILING, Network, Params, pool_divisor

_GRAIN = 2.0**-44
"""Every rounded weight's effect is a whole number of these."""


def export(network: Network, params: Params, given: Tensor) -> tuple[list[Stage], float]:
    """Stages for parameters with rounded weights, and what one step of their output is worth."""
    layers, inlet, pools = network.shape.layers, network.inlet, network.shape.pools
    steps = [np.asarray(network.step(params, n), float) for n in range(len(layers))]
    stages: list[Stage] = [_rescale(steps[0], inlet.low // steps[0], (inlet.span - 1) // steps[0])]
    offset = np.asarray(inlet.offset(steps[0])) * inlet.scale  # pyright: ignore
    step, unit = steps[0] * inlet.scale, np.ones(1)
    for n, layer in enumerate(layers):
        for pool in pools:
            stages.append(pool)
            step = step / pool_divisor(pool)
            offset = offset * (np.prod(pool.size) / pool_divisor(pool) if pool.kind == "sum" else 1)
        if layer.window and layer.positions * np.prod(layer.window.stride) > 1:
            stages.append(layer.window)
        elif not layer.window and len(layer.given) > 1:
            stages.append(Flatten())

        weights = np.asarray(params.weights[n], float).T
        bias = np.asarray(params.biases[n], float) + weights @ np.tile(offset, layer.positions)
        weights = weights * np.tile(step, layer.positions)
        if n + 1 == len(layers):
            unit = _unit(weights.reshape(1, -1), np.ones(1))
            stages.append(_dense(weights / unit, bias / unit + 0.5))
        else:
            step, offset, pools = steps[n + 1], np.zeros(layer.outputs), layer.pools
            unit = _unit(weights, step)
            stages.append(_dense(weights / unit[:, None], (bias + step / 2) / unit))
            stages.append(_rescale(step / unit, step * 0, CEILING / step - 1))
    return _drop_unused(_fold_constants(stages, given)), float(unit[0])


def narrow_scores(
    stages: Sequence[Stage], scores: Ints, targets: np.ndarray, allowed: float
) -> list[Stage]:
    """Cut the scores to the fewest bits that cost `allowed` points on these rows, or less.

    Only the range in which winners meet runners-up matters, and comparators are paid by the bit.
    """
    *body, last = stages
    if not isinstance(last, Dense) or scores.shape[1] == 1:
        return list(stages)

    def merit(scores: Ints) -> float:
        return 100 * targets[np.arange(len(scores)), scores.argmax(axis=1)].mean()

    ranked, tail = np.sort(scores, axis=1), min(allowed / 200, 0.01)
    floor = int(np.quantile(ranked[:, -1], tail)) - 1
    reach = max(int(np.quantile(ranked[:, -2], 1 - tail)) - floor, 1).bit_length()
    for bits in range(3, 11):
        shifts = {max(reach - bits - less, 0) for less in (0, 1)}
        cuts = [Rescale(np.array(shift), np.array(0), np.array(2**bits - 1)) for shift in shifts]
        best = max(cuts, key=lambda cut: merit(cut(scores - floor)))
        if merit(best(scores - floor)) >= merit(scores) - allowed:
            return [*body, Dense(last.weights, last.bias - floor), best]
    return list(stages)


def _unit(weights: np.ndarray, most: np.ndarray) -> np.ndarray:
    """For each row, the largest power of two up to `most` that divides all its weights."""
    grains = np.rint(np.column_stack([np.abs(weights), most]) / _GRAIN).astype(np.int64)
    present = np.bitwise_or.reduce(grains, axis=1)
    return (present & -present) * _GRAIN


def _dense(weights: np.ndarray, bias: np.ndarray) -> Dense:
    return Dense(np.rint(weights).astype(np.int64), np.floor(bias).astype(np.int64))


def _rescale(divisor: np.ndarray, low: np.ndarray, high: np.ndarray) -> Rescale:
    return Rescale(*(np.rint(x).astype(np.int64) for x in (np.log2(divisor), low, high)))


def _fold_constants(stages: list[Stage], given: Tensor) -> list[Stage]:
    """Move each input that can take only one value into the bias."""
    folded: list[Stage] = []
    for stage in stages:
        if isinstance(stage, Dense):
            x = tensors(folded, given)[-1]
            varies = x.low < x.high
            stage = Dense(stage.weights * varies, stage.bias + stage.weights @ (x.low * ~varies))
        folded.append(stage)
    return folded


def _drop_unused(stages: list[Stage]) -> list[Stage]:
    """Remove each hidden channel that the next Dense gives no weight."""
    stages = list(stages)
    places = [n for n, stage in enumerate(stages) if isinstance(stage, Dense)]
    for first, second in reversed(list(pairwise(places))):
        source, clip, reader = stages[first], stages[first + 1], stages[second]
        assert isinstance(source, Dense) and isinstance(clip, Rescale) and isinstance(reader, Dense)
        weights = reader.weights.reshape(len(reader.bias), -1, len(source.bias))
        keep = np.count_nonzero(weights, axis=(0, 1)) > 0
        keep[0] |= not keep.any()
        stages[first] = Dense(source.weights[keep], source.bias[keep])
        stages[first + 1] = Rescale(clip.shift[keep], clip.low[keep], clip.high[keep])
        stages[second] = Dense(weights[:, :, keep].reshape(len(reader.bias), -1), reader.bias)
    return stages
