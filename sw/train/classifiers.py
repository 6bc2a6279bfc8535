"""Classifiers in floating point, over flat codes. Fitting and import both end in one of these."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sw.model.decisions import Argmax, Nearest, Vote
from sw.model.tensor import Ints
from sw.train.kernels import Kernel, distances

_CHUNK_VALUES = 1 << 18


def _in_chunks(work: Callable[[np.ndarray], np.ndarray], x: np.ndarray, width: int) -> np.ndarray:
    step = max(_CHUNK_VALUES // width, 64)
    return np.concatenate([work(x[n : n + step]) for n in range(0, max(len(x), 1), step)])


class Classifier(ABC):
    @abstractmethod
    def predict(self, x: np.ndarray) -> Ints: ...

    @abstractmethod
    def logits(self, x: np.ndarray) -> np.ndarray:
        """(rows, classes), which a softmax turns into beliefs, given the right temperature."""

    @abstractmethod
    def recoded(self, scale: float, offset: np.ndarray | float) -> Self:
        """The same classifier for the inputs `x * scale + offset`."""


@dataclass(frozen=True, eq=False)
class Scorer(Classifier, ABC):
    """A classifier that ends in weighted sums and a decision."""

    bias: np.ndarray
    decision: Argmax | Vote

    @abstractmethod
    def scores(self, x: np.ndarray) -> np.ndarray: ...

    def predict(self, x: np.ndarray) -> Ints:
        return _in_chunks(lambda part: self.decision(self.scores(part))[:, 0], x, len(self.bias))

    def logits(self, x: np.ndarray) -> np.ndarray:
        return _in_chunks(self._logits, x, len(self.bias))

    def _logits(self, x: np.ndarray) -> np.ndarray:
        scores = self.scores(x)
        if isinstance(self.decision, Vote):
            n = self.decision.classes
            first, second, a, b = np.transpose(self.decision.contests)
            leads = np.full((n, n, len(x)), np.inf, scores.dtype)
            leads[first, second] = (scores[:, a] + scores[:, b]).T
            leads[second, first] = -leads[first, second]
            return leads.min(axis=1).T / 2  # a class is as strong as in its worst contest
        return np.hstack([-scores, scores]) / 2 if scores.shape[1] == 1 else scores


@dataclass(frozen=True, eq=False)
class Linear(Scorer):
    weights: np.ndarray

    def scores(self, x: np.ndarray) -> np.ndarray:
        return x @ self.weights.T + self.bias

    def recoded(self, scale: float | np.ndarray, offset: np.ndarray | float) -> Self:
        weights = self.weights / scale
        return replace(self, weights=weights, bias=self.bias - (weights * offset).sum(axis=1))


@dataclass(frozen=True, eq=False)
class KernelMachine(Scorer):
    """Weighted sums of kernel values. Points are measured from `origin`.

    The weights are block diagonal: one block a class for a `Vote`, else a single block. It
    computes in the type of `centres`. They are `moved` if compression placed them.
    """

    kernel: Kernel
    origin: np.ndarray
    centres: np.ndarray
    blocks: tuple[np.ndarray, ...]
    moved: bool = False

    def scores(self, x: np.ndarray) -> np.ndarray:
        kind = self.centres.dtype
        centres = (self.centres - self.origin).astype(kind)
        ends = np.cumsum([block.shape[1] for block in self.blocks])[:-1]
        blocks = [block.T.astype(kind) for block in self.blocks]

        def work(part: np.ndarray) -> np.ndarray:
            values = self.kernel(self.kernel.arguments((part - self.origin).astype(kind), centres))
            columns = np.split(values, ends, axis=1)
            return np.hstack([c @ block for c, block in zip(columns, blocks, strict=True)])

        return _in_chunks(work, x, len(centres)) + self.bias

    def recoded(self, scale: float, offset: np.ndarray | float) -> Self:
        return replace(
            self,
            kernel=self.kernel.stretched(scale),
            origin=self.origin * scale + offset,
            centres=(self.centres * scale + offset).astype(self.centres.dtype),
        )


@dataclass(frozen=True, eq=False)
class Neighbours(Classifier):
    centres: np.ndarray
    decision: Nearest
    moved: bool = False

    def _distances(self, x: np.ndarray) -> np.ndarray:
        origin = np.rint(self.centres.mean(axis=0))  # whole, so that equal distances stay equal
        return distances((x - origin).astype(self.centres.dtype), self.centres - origin)

    def predict(self, x: np.ndarray) -> Ints:
        return _in_chunks(lambda p: self.decision(self._distances(p))[:, 0], x, len(self.centres))

    def logits(self, x: np.ndarray) -> np.ndarray:
        """A class is as strong as the neighbour that would give it a majority is near."""
        members = [self.decision.owners == c for c in range(self.decision.classes)]
        ranks = [min(self.decision.k // 2, member.sum() - 1) for member in members]

        def work(part: np.ndarray) -> np.ndarray:
            far = self._distances(part)
            deciding = [
                np.partition(far[:, m], r)[:, r] for m, r in zip(members, ranks, strict=True)
            ]
            return -np.log1p(np.transpose(deciding))

        return _in_chunks(work, x, len(self.centres))

    def recoded(self, scale: float, offset: np.ndarray | float) -> Self:
        return replace(self, centres=(self.centres * scale + offset).astype(self.centres.dtype))
