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


@dataclass(frozen=True, kw_only=True)
class Scatter:
    """How far a point may lie from its row."""

    mix: bool = False
    """Each feature is the row's, a neighbour's, or between the two."""
    stray: float
    """Along the line between two neighbours."""
    local: float
    """Noise, relative to what two neighbours differ by on that feature."""
    noise: float
    """Noise, relative to the feature's standard deviation."""
    far: float = 0.0
    """Towards any other row."""


NEAR = Scatter(mix=True, stray=0.6, local=0.25, noise=0.04)
"""Where real rows are, so that a small student spends nothing elsewhere."""
WIDE = Scatter(mix=True, stray=0.6, local=0.35, noise=0.15, far=0.25)
"""Also where odd rows are, so that a gate learns to leave them alone."""
_JITTER = Scatter(stray=0.2, local=0.1, noise=0.04)


def synthesise(
    codes: np.ndarray,
    classes: Ints,
    x: Tensor,
    count: int,
    rng: np.random.Generator,
    scatter: Scatter = NEAR,
) -> Points:
    """Points to fit on."""
    return _draw(codes, classes, None, x, count, rng, scatter)


def jitter(
    codes: np.ndarray,
    classes: Ints,
    others: np.ndarray,
    x: Tensor,
    count: int,
    rng: np.random.Generator,
) -> Points:
    """Points to judge on: close to held-out rows, and no closer than those to the `others`."""
    return _draw(codes, classes, others, x, count, rng, _JITTER)


def _draw(
    codes: np.ndarray,
    classes: Ints,
    others: np.ndarray | None,
    x: Tensor,
    count: int,
    rng: np.random.Generator,
    scatter: Scatter,
) -> Points:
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

    spread = scatter.noise * pool.std(axis=0)
    kind = np.int16 if x.bits < 16 else np.int32
    result = np.empty((count, x.size), kind)
    step = max(_CHUNK_VALUES // x.size, 1)
    for start in range(0, count, step):
        part = seeds[start : start + step]
        a, b, c = pool[near[part, rng.integers(near.shape[1], size=(3, len(part)))]]
        points = rows[part]
        reach, journey = rng.random((2, len(part), 1), np.float32)
        if scatter.mix:
            points += (4 * rng.random(points.shape, np.float32) - 1.5).clip(0, 1) * (a - points)
        if scatter.far:
            points += scatter.far * journey**2 * (rng.choice(pool, len(part)) - points)
        points += scatter.stray * rng.standard_normal((len(part), 1), np.float32) * (b - c)
        noise = 2 * reach * (spread + scatter.local * np.abs(b - c))
        points += noise * rng.standard_normal(points.shape, np.float32)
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
