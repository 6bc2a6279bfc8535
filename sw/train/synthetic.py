"""Points like the real rows, as many as a student or a gate needs."""

from dataclasses import dataclass

import numpy as np

from sw.model.tensor import Ints, Tensor
from sw.train.kernels import distances
from sw.train.splits import subsample

_NEIGHBOURS = 10
_MOST_ROWS = 6000
_CHUNK_VALUES = 1 << 18


@dataclass(frozen=True)
class Points:
    """Flat codes, and the class of the row that each came from.

    Rare classes are drawn more often than they occur. `weights`, which sum to 1, undo that.
    """

    codes: np.ndarray
    classes: Ints
    weights: np.ndarray


def synthesise(
    codes: np.ndarray, classes: Ints, x: Tensor, count: int, rng: np.random.Generator
) -> Points:
    """Points to fit on: each row mixed, feature by feature, with a neighbour, plus noise."""
    return _draw(codes, classes, None, x, count, rng, mix=1.0, stray=0.4, noise=0.15)


def jitter(
    codes: np.ndarray,
    classes: Ints,
    others: np.ndarray,
    x: Tensor,
    count: int,
    rng: np.random.Generator,
) -> Points:
    """Points to judge on: close to held-out rows, and no closer than those to the `others`."""
    return _draw(codes, classes, others, x, count, rng, mix=0.0, stray=0.2, noise=0.05)


def _draw(
    codes: np.ndarray,
    classes: Ints,
    others: np.ndarray | None,
    x: Tensor,
    count: int,
    rng: np.random.Generator,
    *,
    mix: float,
    stray: float,
    noise: float,
) -> Points:
    """`stray` scales a step along the line between two neighbours, `noise` one in any direction."""
    x = x.flat()
    shares = np.bincount(classes) / len(classes)
    kept = subsample(classes, _MOST_ROWS, rng)
    rows, classes = codes[kept].reshape(len(kept), -1).astype(np.float32), classes[kept]
    pool = rows
    if others is not None:
        pool = rng.permutation(len(others))[:_MOST_ROWS]
        pool = others[pool].reshape(len(pool), -1).astype(np.float32)
    near = _nearest(rows, pool)

    drawn = np.maximum(shares, 0.25 / len(shares))
    chance = drawn[classes] / np.bincount(classes)[classes]
    seeds = rng.choice(len(rows), count, p=chance / chance.sum())
    weights = (shares / drawn)[classes[seeds]]

    spread = noise * pool.std(axis=0)
    kind = np.int16 if x.bits < 16 else np.int32
    result = np.empty((count, x.size), kind)
    step = max(_CHUNK_VALUES // x.size, 1)
    for start in range(0, count, step):
        part = seeds[start : start + step]
        a, b, c = pool[near[part, rng.integers(near.shape[1], size=(3, len(part)))]]
        points = rows[part]
        points += mix * rng.random(points.shape, np.float32) * (a - points)
        points += stray * rng.standard_normal((len(part), 1), np.float32) * (b - c)
        points += spread * rng.standard_normal(points.shape, np.float32)
        result[start : start + step] = np.rint(points).clip(x.low, x.high)
    return Points(result, classes[seeds], weights / weights.sum())


def _nearest(rows: np.ndarray, pool: np.ndarray) -> Ints:
    """Each row's nearest in `pool`, itself among them if it is there."""
    count, mean = min(_NEIGHBOURS + 1, len(pool)), pool.mean(axis=0)
    pool = pool - mean
    parts = np.array_split(rows - mean, len(rows) // 256 + 1)
    return np.concatenate(
        [distances(part, pool).argpartition(count - 1, axis=1)[:, :count].copy() for part in parts]
    )
