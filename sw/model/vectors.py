"""Check vectors: synthetic samples that exercise all of a model. They hold none of the user's rows,
except where the model itself does."""

from dataclasses import replace

import numpy as np

from sw.data.encoder import Encoded
from sw.model.model import Model
from sw.model.probes import box_points, face_points, random_points
from sw.model.stages import Dense, Distance, Flatten, Lookup, Rescale, Stage, Window
from sw.model.tensor import Ints, Tensor

MISSES = 1024
SMALL_MISSES = 8
SMALL_BOXES = 16


def check_vectors(
    model: Model, *, small: bool = False, misses: int | None = None, faces: bool = True
) -> Encoded:
    """Samples in every box, on each face and a step either side, and for the main classifier.

    The latter, `misses` at most, are random or drive a first-layer sum to an extreme; they are
    marked `outside`, so that no box can answer for them. Any one of them reads every weight.
    `small` gives two dozen samples at most, for a self-test. The same model gives the same vectors.
    """
    rng = np.random.default_rng(0)
    x = model.input
    misses = misses or (SMALL_MISSES if small else MISSES)
    flat = x.flat()
    noise = random_points(flat, min(max(misses // 4, 1), 32), rng)
    extremes = _extremes(model.stages, x, misses, rng)
    forced = np.concatenate([noise, [flat.low, flat.high], extremes])[:misses]
    free = [forced[:0]]
    if gate := model.gate:
        inside = box_points(gate, x, SMALL_BOXES if small else len(gate.owners), rng)
        free = [inside[:, 0]]
        if not small:
            free += [noise, _extremes(gate.stages, x, 64, rng)]
            free += [face_points(gate, x, inside, rng)] if faces else []
        # A saturated sample must miss even where a box holds it.
        forced = np.concatenate([forced[: max(misses - 1, 1)], inside[:1, 0]])
    codes = np.concatenate([forced, *free]).reshape(-1, *x.shape)
    order = rng.permutation(len(codes))
    return Encoded(codes[order], order < len(forced))


def _extremes(stages: tuple[Stage, ...], x: Tensor, count: int, rng: np.random.Generator) -> Ints:
    """Flat samples, in pairs, that take a first-layer sum to its least and its most.

    The sums that reach furthest come first. A distance is least at its centre, and only near there
    do a kernel's weights for that centre show in the scores.
    """
    flat = x.flat()
    sources = np.arange(x.size).reshape(1, *x.shape)
    for stage in stages:
        if isinstance(stage, Dense | Distance):
            break
        if isinstance(stage, Flatten | Window):
            sources = (replace(stage, fill=-1) if isinstance(stage, Window) else stage)(sources)
        elif not isinstance(stage, Rescale | Lookup):
            return np.zeros((0, x.size), np.int64)
    else:
        return np.zeros((0, x.size), np.int64)

    windows = sources.reshape(-1, sources.shape[-1])
    window = windows[(windows >= 0).sum(axis=1).argmax()]  # one with as little padding as any
    low, high = flat.low[window], flat.high[window]
    matrix = stage.weights if isinstance(stage, Dense) else stage.centres
    chosen = np.argsort(-np.abs(matrix).sum(axis=1), kind="stable")[: -(-count // 2)]
    if isinstance(stage, Dense):
        up = matrix[chosen] > 0
        least, most = np.where(up, low, high), np.where(up, high, low)
    else:
        centres = matrix[chosen]
        least, most = centres.clip(low, high), np.where(2 * centres < low + high, high, low)
    samples = random_points(flat, 2 * len(chosen), rng)
    pairs = np.stack([least, most], axis=1).reshape(len(samples), -1)
    samples[:, window[window >= 0]] = pairs[:, window >= 0]
    return samples
