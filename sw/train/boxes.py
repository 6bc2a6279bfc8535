"""Distilled boxes: a priority list, fitted to agree with the main classifier's answers."""

from dataclasses import dataclass

import numpy as np

from sw.model.gate import MISS, OPEN, Gate
from sw.model.stages import Stage
from sw.model.tensor import Ints

MOST_BOXES = 64

_COMPARATOR_PRICE = 2.0
_MOST_STEPS = 12


@dataclass(frozen=True)
class Box:
    """First and last bin on each feature, and what the box gained when it was fitted."""

    owner: int
    low: Ints
    high: Ints
    gain: float = 0.0


class BoxList:
    """Boxes over `values` (points, features), which the main classifier gave `answers`.

    A box gains 1 for each point that it answers alike, loses `penalty` for each other one, and
    pays for each comparator.
    """

    def __init__(self, values: np.ndarray, answers: Ints, bins: int) -> None:
        # Each bin's lowest value. Bins hold equal shares, or one value each where there are few.
        self.edges = [_edges(column, bins) for column in values[:20_000].T]
        self.last = np.array([len(edges) - 1 for edges in self.edges])
        self.columns, self.answers = self._binned(values), answers
        self.boxes: list[Box] = []

    def _binned(self, values: np.ndarray) -> np.ndarray:
        """(features, points)."""
        pairs = zip(values.T, self.edges, strict=True)
        return np.array([e[1:].searchsorted(v, "right").astype(np.uint8) for v, e in pairs])

    def add(self, values: np.ndarray, answers: Ints) -> None:
        self.columns = np.hstack([self.columns, self._binned(values)])
        self.answers = np.concatenate([self.answers, answers])

    def grow(self, penalty: float, starts: tuple[float, ...], least_gain: float) -> None:
        """Add the best box over the points not yet covered, while one gains enough.

        The penalty climbs from each of `starts` in turn: at its full height, a first cut on one
        feature would keep only a sliver.
        """
        left = np.arange(len(self.answers))
        hopes = np.bincount(self.answers).astype(float)  # a class's next box rarely beats its last
        while len(self.boxes) < MOST_BOXES:
            columns, answers = self.columns.take(left, axis=1), self.answers[left]
            found: dict[int, Box] = {}
            while (owner := int(hopes.argmax())) not in found and hopes[owner] >= least_gain:
                whole = Box(owner, np.zeros_like(self.last), self.last)
                root = _Climb(columns, answers != owner, whole, self.last)
                tries = (root.copy().climb(_ramp(start, penalty)) for start in starts)
                found[owner] = max(tries, key=lambda box: box.gain)
                hopes[owner] = found[owner].gain
            if hopes[owner] < least_gain:
                return
            self.boxes.append(found[owner])
            left = left[~_inside(columns, found[owner], self.last)]

    def refit(self, penalty: float) -> None:
        """Refit every box, last first, knowing what the boxes after it would answer."""
        first = self._first(self.columns)
        later = np.full(len(self.answers), MISS)
        for n, box in reversed(list(enumerate(self.boxes))):
            wrong = self.answers != box.owner
            no_change = (later != MISS) & ((later != self.answers) == wrong)
            rows = np.flatnonzero((first >= n) & ~no_change)
            climb = _Climb(self.columns.take(rows, axis=1), wrong[rows], box, self.last)
            box = self.boxes[n] = climb.climb([penalty])
            if box.gain > 0:
                later[_inside(self.columns, box, self.last)] = box.owner
        self.boxes = [box for box in self.boxes if box.gain > 0]

    def _first(self, columns: np.ndarray) -> Ints:
        first = np.full(columns.shape[1], len(self.boxes))
        for n, box in reversed(list(enumerate(self.boxes))):
            first[_inside(columns, box, self.last)] = n
        return first

    def first(self, values: np.ndarray) -> Ints:
        """The first box that holds each point, or the number of boxes."""
        return self._first(self._binned(values))

    def gate(self, stages: tuple[Stage, ...], count: int | None = None) -> Gate:
        """The first `count` boxes, over the outputs of `stages`. Its `k` is yet to be measured."""
        boxes = self.boxes[:count]
        low = np.full((len(boxes), len(self.last)), -OPEN)
        high = -low
        for n, box in enumerate(boxes):
            for f in np.flatnonzero(box.low > 0):
                low[n, f] = self.edges[f][box.low[f]]
            for f in np.flatnonzero(box.high < self.last):
                high[n, f] = self.edges[f][box.high[f] + 1] - 1
        owners = np.array([box.owner for box in boxes], np.int64)
        return Gate(low=low, high=high, owners=owners, k=0.0, stages=stages)


def _edges(column: np.ndarray, bins: int) -> Ints:
    distinct = np.unique(column)
    if len(distinct) > bins:
        distinct = np.unique(np.sort(column)[np.arange(bins) * len(column) // bins])
    return distinct.astype(np.int64)


def _ramp(start: float, end: float) -> list[float]:
    return np.geomspace(start, end, max(round(np.log(end / start)), 1) + 1).tolist()


def _breaches(columns: np.ndarray, box: Box, last: Ints) -> np.ndarray:
    """On how many features each point lies outside the box."""
    count = np.zeros(columns.shape[1], np.int16)
    for f in np.flatnonzero((box.low > 0) | (box.high < last)):
        count += _outside(columns[f], box.low[f], box.high[f])
    return count


def _outside(column: np.ndarray, low: int, high: int) -> np.ndarray:
    return column - np.uint8(low) > np.uint8(high - low)  # below `low` wraps round to the top


def _inside(columns: np.ndarray, box: Box, last: Ints) -> np.ndarray:
    return _breaches(columns, box, last) == 0


class _Climb:
    """Coordinate ascent on one box. The best interval on a feature is a maximum subarray."""

    def __init__(self, columns: np.ndarray, wrong: np.ndarray, box: Box, last: Ints) -> None:
        self.columns, self.wrong, self.last = columns, wrong, last
        self.owner, self.low, self.high = box.owner, box.low.copy(), box.high.copy()
        self.bins = int(last.max()) + 1
        self.breaches = _breaches(columns, box, last)
        self.within = self._histograms(np.flatnonzero(self.breaches == 0))

    def copy(self) -> _Climb:
        twin = object.__new__(_Climb)
        own = {name: getattr(self, name).copy() for name in ("low", "high", "breaches", "within")}
        vars(twin).update(vars(self) | own)
        return twin

    def _histograms(self, rows: Ints) -> Ints:
        """Counts by (feature, right or wrong, bin)."""
        features = len(self.columns)
        slots = self.columns.take(rows, axis=1) + self.wrong[rows] * np.uint16(self.bins)
        if len(rows) > 1000:
            counts = np.array([np.bincount(row, minlength=2 * self.bins) for row in slots])
        else:
            slots = slots + 2 * self.bins * np.arange(features)[:, None]
            counts = np.bincount(slots.ravel(), minlength=2 * self.bins * features)
        return counts.reshape(features, 2, self.bins)

    def _within_reach(self) -> Ints:
        """On each feature, the points that no other feature keeps out."""
        counts = self.within.copy()
        bounded = np.flatnonzero((self.low > 0) | (self.high < self.last))
        rows = np.flatnonzero(self.breaches == 1)
        offsets = self.wrong[rows] * np.uint16(self.bins)
        for f in bounded:
            near = np.bincount(self.columns[f].take(rows) + offsets, minlength=2 * self.bins)
            near = near.reshape(2, self.bins)
            near[:, self.low[f] : self.high[f] + 1] = 0
            counts[f] += near
        return counts

    def _move(self, f: int, low: int, high: int) -> None:
        was_in = self.breaches == 0
        self.breaches -= _outside(self.columns[f], self.low[f], self.high[f])
        self.breaches += _outside(self.columns[f], low, high)
        self.low[f], self.high[f] = low, high
        is_in = self.breaches == 0
        if np.count_nonzero(is_in) < np.count_nonzero(is_in != was_in):
            self.within = self._histograms(np.flatnonzero(is_in))
        else:
            self.within += self._histograms(np.flatnonzero(is_in & ~was_in))
            self.within -= self._histograms(np.flatnonzero(was_in & ~is_in))

    def _step(self, counts: Ints, penalty: float) -> bool:
        """Move the one feature's interval that gains most, if any does."""
        features = np.arange(len(counts))
        sums = np.zeros((len(counts), self.bins + 1))
        np.cumsum(counts[:, 0] - penalty * counts[:, 1], axis=1, out=sums[:, 1:])
        before, after = sums[:, :-1] + _COMPARATOR_PRICE, sums[:, 1:] - _COMPARATOR_PRICE
        before[:, 0] -= _COMPARATOR_PRICE
        after[features, self.last] += _COMPARATOR_PRICE
        after[np.arange(self.bins) > self.last[:, None]] = -np.inf
        ending = after - np.minimum.accumulate(before, axis=1)
        rise = ending.max(axis=1) - (after[features, self.high] - before[features, self.low])
        f = int(rise.argmax())
        if rise[f] < 0.5:
            return False
        high = int(ending[f].argmax())
        self._move(f, int(before[f, : high + 1].argmin()), high)
        return True

    def climb(self, penalties: list[float]) -> Box:
        counts = self._within_reach()
        for penalty in penalties:
            for _ in range(_MOST_STEPS * (3 if penalty == penalties[-1] else 1)):
                if not self._step(counts, penalty):
                    break
                counts = self._within_reach()
        right, wrong = self.within[0].sum(axis=1)
        comparators = np.count_nonzero(self.low) + np.count_nonzero(self.high < self.last)
        gain = right - penalties[-1] * wrong - _COMPARATOR_PRICE * comparators
        return Box(self.owner, self.low, self.high, float(gain))
