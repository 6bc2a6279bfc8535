"""What a classifying network learns from, and what its checkpoints are judged on."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from sw.model.tensor import Ints, Tensor
from sw.train.budget import Judge, calibrate, measurable
from sw.train.net.loop import Lesson
from sw.train.options import Options
from sw.train.search import search
from sw.train.svm import Setting, fit_svm
from sw.train.synthetic import Points, jitter, synthesise

MOST_TAUGHT_ROWS = 10_000
"""A larger table has enough rows of its own, and an SVM on it would be slow."""
_POINTS = 200_000
_POINTS_A_ROW = 200
_JUDGED_POINTS = 20_000
_MOST_VALUES = 30_000_000
_SMOOTHING = 0.05
_SHARPNESS = 12.0
"""Takes an SVM's scores to a lesson's logits. Softer beliefs waste a small network on detail."""
_BLEND = 0.25


@dataclass(frozen=True)
class Labelled:
    """Lessons that are the rows and their own labels."""

    codes: np.ndarray
    classes: Ints
    given: Tensor

    @property
    def count(self) -> int:
        return int(self.classes.max()) + 1

    def lesson(self, rows: Ints, rng: np.random.Generator) -> Lesson:
        """A class too small to measure comes up more often, as its rows must all be kept."""
        rows = np.concatenate([rows, np.tile(self.small(rows), 3)])
        return Lesson(self.codes[rows], self._certain(rows, _SMOOTHING))

    def small(self, rows: Ints) -> Ints:
        """Those of `rows` whose class is too small to measure."""
        return rows[~measurable(self.classes)[self.classes[rows]]]

    def exam(self, rows: Ints, held: Ints, rng: np.random.Generator) -> Judge:
        """A judge on the `held` rows of what learned from `rows`. Its reference is the truth."""
        points = Points(self.codes[held], self.classes[held], np.full(len(held), 1 / len(held)))
        return Judge(points, points.classes, measurable(self.classes), self._certain(held, 0))

    def _certain(self, rows: Ints, smoothing: float) -> np.ndarray:
        beliefs = np.full((len(rows), self.count), smoothing / self.count, np.float32)
        beliefs[np.arange(len(rows)), self.classes[rows]] += 1 - smoothing
        return beliefs


@dataclass(frozen=True)
class Taught(Labelled):
    """Lessons for a small table: many synthetic points, and an SVM's beliefs about them."""

    setting: Setting

    @classmethod
    def of(cls, codes: np.ndarray, classes: Ints, given: Tensor, options: Options) -> Taught:
        return cls(codes, classes, given, search(codes, classes, options))

    def lesson(self, rows: Ints, rng: np.random.Generator) -> Lesson:
        codes, classes = self.codes[rows], self.classes[rows]
        count = min(_POINTS, _POINTS_A_ROW * len(self.codes), _MOST_VALUES // self.given.size)
        points = synthesise(codes, classes, self.given, count, rng).codes
        # Blends of unlike rows fall near the boundaries, where a small network has most to learn.
        blend = _BLEND * rng.random((count, 1), np.float32)
        points += np.rint(blend * (codes[rng.integers(len(rows), size=count)] - points)).astype(
            points.dtype
        )
        logits = fit_svm(codes, classes, self.setting).logits(points)
        beliefs = softmax(_SHARPNESS * logits, axis=1).astype(np.float32)
        small = self.small(rows)
        places = rng.permutation(count)[: min(50 * len(small), count // 4)]
        repeats = np.resize(small, len(places))
        points[places], beliefs[places] = self.codes[repeats], self._certain(repeats, _SMOOTHING)
        return Lesson(points, beliefs)

    def exam(self, rows: Ints, held: Ints, rng: np.random.Generator) -> Judge:
        """A few hundred rows cannot resolve half a point, but points jittered from them can."""
        teacher = fit_svm(self.codes[rows], self.classes[rows], self.setting)
        count = min(_JUDGED_POINTS, _MOST_VALUES // self.given.size)
        points = jitter(
            self.codes[held], self.classes[held], self.codes[rows], self.given, count, rng
        )
        factor, _ = calibrate(teacher.logits(self.codes[held]), self.classes[held])
        logits = factor * teacher.logits(points.codes)
        return Judge.believing(points, points.classes, measurable(self.classes), logits)
