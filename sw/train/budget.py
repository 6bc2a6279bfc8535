"""The accuracy budget: how it is shared out, and how a step's cost is estimated."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from sw.model.tensor import Ints
from sw.train.synthetic import Points

GATE_SHARE = 0.3
QUANTISING_SHARE = 0.15
"""Shares of `max_loss`. Compression may spend the rest."""

FEWEST_MEASURABLE = 30
"""A smaller class is left out of balanced accuracy, and keeps its training rows instead."""


def measurable(classes: Ints, count: int = 0) -> np.ndarray:
    return np.bincount(classes, minlength=count) >= FEWEST_MEASURABLE


def protected(codes: np.ndarray, classes: Ints, predict: Callable[[np.ndarray], Ints]) -> Ints:
    """The rows that no step may lose: those of small classes that `predict` has right."""
    small = np.flatnonzero(~measurable(classes)[classes])
    return small[predict(codes[small]) == classes[small]]


def calibrate(logits: np.ndarray, truth: Ints) -> tuple[float, float]:
    """The factor that makes `logits` honest about held-out rows, and then their log-likelihood."""

    def surprise(factor: float) -> float:
        return -log_softmax(factor * logits, axis=1)[np.arange(len(truth)), truth].sum()

    best: Any = minimize_scalar(surprise, bounds=(0.5, 20), options={"xatol": 0.02})
    return float(best.x), -float(best.fun)


@dataclass(frozen=True)
class Judge:
    """Compares answers with the `reference` answers, point by point.

    `beliefs` (points, classes) is how likely each class is to be the true one, so that a changed
    answer costs little where the classes overlap anyway. Without it, every change is an error.
    """

    points: Points
    reference: Ints
    measurable: np.ndarray
    beliefs: np.ndarray | None = None

    @classmethod
    def believing(
        cls, points: Points, reference: Ints, measurable: np.ndarray, logits: np.ndarray
    ) -> Judge:
        return cls(points, reference, measurable, softmax(logits, axis=1))

    def loss(self, answers: Ints) -> float:
        """Expected points lost, of plain or of balanced accuracy, whichever is more."""
        count, weights = len(self.measurable), self.points.weights

        def hits(given: Ints) -> np.ndarray:
            if self.beliefs is None:
                return np.bincount(given, weights * (given == self.reference), count)
            return np.bincount(given, weights * self.beliefs[np.arange(len(given)), given], count)

        kept = hits(self.reference)
        lost = kept - hits(answers)
        sizes = kept if self.beliefs is None else weights @ self.beliefs
        counted = self.measurable & (sizes > 0)
        balanced = np.mean(lost[counted] / sizes[counted]) if counted.any() else 0
        return 100 * float(max(lost.sum(), balanced))


def proven_loss(truth: Ints, reference: Ints, answers: Ints, measurable: np.ndarray) -> float:
    """Points lost on real rows, plain or balanced, less what chance could explain."""
    lost = (reference == truth).astype(float) - (answers == truth)
    sizes = np.bincount(truth, minlength=len(measurable))
    plain = np.full(len(truth), 1 / len(truth))
    balanced = measurable[truth] / (sizes[truth] * max(measurable.sum(), 1))
    return 100 * max(float(w @ lost - 1.645 * np.linalg.norm(w * lost)) for w in (plain, balanced))
