"""Finding samples inside a gate's boxes, and at their faces. All samples here are flat."""

import numpy as np

from sw.model.cost import macs
from sw.model.gate import Gate
from sw.model.stages import run
from sw.model.tensor import Ints, Tensor

_KEPT = 4  # points a box, so that a face hidden at one may show at another
_TRIES = 8
_MAX_FACE_VALUES = 1 << 20
_SEARCH_OPERATIONS = 2e9


def random_points(flat: Tensor, count: int, rng: np.random.Generator) -> Ints:
    """Samples that range from near one level to scattered over the corners."""
    level, spread = rng.uniform(0, 1, (count, 1)), rng.uniform(0.05, 1, (count, 1)) ** 2
    share = (level + spread * rng.standard_normal((count, flat.size))).clip(0, 1)
    return flat.low + np.rint(share * (flat.high - flat.low)).astype(np.int64)


def box_points(gate: Gate, x: Tensor, boxes: int, rng: np.random.Generator) -> Ints:
    """(boxes, a few, features): samples in each of the first boxes, and in few others.

    Behind stages these are found by search, and are only near a box that the search can't enter.
    """
    flat, draws = x.flat(), 16 * _KEPT
    low, high = gate.low[:boxes], gate.high[:boxes]
    if gate.stages:
        pool = random_points(flat, 256, rng)
        values = _features(gate, x, pool)
        starts = [_distance(values, *box).argsort()[:_KEPT] for box in zip(low, high, strict=True)]
        targets = low.repeat(_KEPT, axis=0), high.repeat(_KEPT, axis=0)
        points = _climb(gate, x, pool[np.ravel(starts)], *targets, rng)
        points = points.reshape(len(low), _KEPT, x.size)
    else:
        low, high = (limit.clip(flat.low, flat.high)[:, None] for limit in (low, high))
        share = rng.uniform(-0.5, 1.5, (len(low), draws, x.size)).clip(0, 1)
        points = low + np.rint(share * (high - low)).astype(np.int64)

    best = []
    for box, candidates in enumerate(points):
        inside = gate.inside(candidates.reshape(-1, *x.shape))
        rivals = inside.sum(axis=0) if gate.exclusive else inside[:box].sum(axis=0)
        best.append(candidates[np.lexsort((rivals, ~inside[box]))[:_KEPT]])
    return np.array(best)


def face_points(gate: Gate, x: Tensor, inside: Ints, rng: np.random.Generator) -> Ints:
    """For each face that values can cross: samples a step inside it, on it and a step outside.

    `inside` is from `box_points`. A very large gate gets a random choice of its faces.
    """
    reach = gate.features(x).flat()
    crossed = [(gate.low > reach.low) & (gate.low <= reach.high)]
    crossed += [(gate.high < reach.high) & (gate.high >= reach.low)]
    faces = rng.permutation(np.argwhere(crossed))[: max(_MAX_FACE_VALUES // x.size, 1)]
    upper, box, feature = faces.T
    bound = np.where(upper, gate.high[box, feature], gate.low[box, feature])
    values = bound[:, None] + np.where(upper, 1, -1)[:, None] * np.array([-1, 0, 1])
    values = values.clip(reach.low[feature, None], reach.high[feature, None])
    face = np.arange(len(faces))

    if not gate.stages:
        points = np.repeat(inside[box][:, :, None], 3, axis=2)  # (faces, kept, step, features)
        points[face, :, :, feature] = values[:, None]
        answers = gate(points.reshape(-1, *x.shape)).reshape(points.shape[:3])
        return points[face, (answers[..., 1] != answers[..., 2]).argmax(axis=1)].reshape(-1, x.size)

    low, high = (np.repeat(limit[box][:, None], 3, axis=1) for limit in (gate.low, gate.high))
    low[face, :, feature] = high[face, :, feature] = values
    on = _climb(gate, x, inside[box, 0], low[:, 1], high[:, 1], rng)
    beside = [_climb(gate, x, on, low[:, step], high[:, step], rng) for step in (0, 2)]
    return np.concatenate([on, *beside])


def _features(gate: Gate, x: Tensor, points: Ints) -> Ints:
    return run(gate.stages, points.reshape(-1, *x.shape)).reshape(*points.shape[:-1], -1)


def _distance(values: Ints, low: Ints, high: Ints) -> Ints:
    return np.abs(values - values.clip(low, high)).sum(axis=-1)


def _climb(
    gate: Gate, x: Tensor, starts: Ints, low: Ints, high: Ints, rng: np.random.Generator
) -> Ints:
    """Move each start, by random steps that don't lose ground, until its features are in range."""
    flat, points = x.flat(), starts.copy()
    if not len(points):
        return points
    gap = _distance(_features(gate, x, points), low, high)
    budget = _SEARCH_OPERATIONS / (macs(gate.stages, x) + 100 * x.size)
    for _ in range(400):
        left = np.flatnonzero(gap)
        budget -= len(left) * _TRIES
        if not len(left) or budget < 0:
            break
        shape = (len(left), _TRIES)
        # Steps of all sizes: from one code in one feature, to the whole range in most of them.
        moved = rng.random((*shape, x.size), np.float32) < x.size ** -rng.random((*shape, 1))
        length = (flat.high - flat.low + 1) ** rng.random((*shape, 1))
        steps = np.rint(moved * length * rng.uniform(-1, 1, moved.shape)).astype(np.int64)
        tries = (points[left, None] + steps).clip(flat.low, flat.high)
        gaps = _distance(_features(gate, x, tries), low[left, None], high[left, None])
        best = np.arange(len(left)), gaps.argmin(axis=1)
        better = gaps[best] <= gap[left]
        points[left[better]], gap[left[better]] = tries[best][better], gaps[best][better]
    return points
