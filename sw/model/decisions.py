"""The last stage of a classifier: from a row of scores to a class number, shaped (rows, 1)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from sw.model.stages import Stage
from sw.model.tensor import Ints, Tensor


@dataclass(frozen=True, eq=False)
class Decision(Stage, ABC):
    @abstractmethod
    def class_count(self, scores: int) -> int:
        """Classes told apart by so many scores. Raises ValueError if that count is wrong."""

    def output(self, x: Tensor) -> Tensor:
        if len(x.shape) != 1:
            raise ValueError(f"a decision takes one row of scores, not {x.shape}")
        return Tensor((1,), np.array(0), np.array(self.class_count(x.size) - 1))


@dataclass(frozen=True, eq=False)
class Argmax(Decision):
    """The first largest score. A single score gives class 1 if it is above 0, else class 0."""

    def class_count(self, scores: int) -> int:
        return max(scores, 2)

    def __call__(self, x: Ints) -> Ints:
        return (x > 0).astype(np.int64) if x.shape[1] == 1 else x.argmax(axis=1)[:, None]


@dataclass(frozen=True, eq=False)
class Vote(Decision):
    """One against one, on `classes * (classes - 1)` half sums, laid out as libsvm's coefficients.

    Score `[c, r]` is what class c's support vectors add to its contest with its r-th rival. So
    i < j contest on `[i, j - 1] + [j, i]`, and i wins if that is above 0. The first class with the
    most wins is the answer. With support vectors sorted by class, the Dense before is block
    diagonal, and the array skips its zeros.
    """

    classes: int

    @property
    def contests(self) -> list[tuple[int, int, int, int]]:
        """For each pair: its two classes, then the positions of its two half sums."""
        n = self.classes
        pairs = ((i, j) for i in range(n) for j in range(i + 1, n))
        return [(i, j, i * (n - 1) + j - 1, j * (n - 1) + i) for i, j in pairs]

    def class_count(self, scores: int) -> int:
        if scores != self.classes * (self.classes - 1):
            raise ValueError(f"{self.classes} classes cannot vote on {scores} scores")
        return self.classes

    def __call__(self, x: Ints) -> Ints:
        first, second, a, b = np.transpose(self.contests)
        return _most_common(np.where(x[:, a] + x[:, b] > 0, first, second), self.classes)


@dataclass(frozen=True, eq=False)
class Nearest(Decision):
    """The commonest class among the `k` smallest distances; `owners` has each one's class.

    Of equal distances the earlier counts as nearer. Of classes with equal counts the first wins.
    """

    owners: Ints
    k: int
    classes: int

    def class_count(self, scores: int) -> int:
        if scores != len(self.owners) or not 1 <= self.k <= scores:
            raise ValueError(f"cannot take {self.k} of {len(self.owners)} from {scores} distances")
        return self.classes

    def __call__(self, x: Ints) -> Ints:
        left, rows = x.copy(), np.arange(len(x))
        nearest = np.empty((len(x), self.k), np.int64)
        for rank in range(self.k):
            nearest[:, rank] = left.argmin(axis=1)
            left[rows, nearest[:, rank]] = np.iinfo(np.int64).max
        return _most_common(self.owners[nearest], self.classes)


def _most_common(votes: Ints, classes: int) -> Ints:
    slots = votes + classes * np.arange(len(votes))[:, None]
    counts = np.bincount(slots.ravel(), minlength=classes * len(votes))
    return counts.reshape(-1, classes).argmax(axis=1)[:, None]
