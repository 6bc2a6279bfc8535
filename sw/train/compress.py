"""The fewest centres, or stored neighbours, that stay inside the budget."""

from collections.abc import Callable
from functools import cache

import numpy as np

from sw.model.tensor import Ints, Tensor
from sw.train.budget import Judge, measurable, protected, proven_loss, sharpness
from sw.train.classifiers import Classifier, KernelMachine, Neighbours
from sw.train.fitting import Fit
from sw.train.splits import hold_out
from sw.train.synthetic import jitter

_SIZES = (2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512)
_JUDGED_POINTS = 20_000


class Pilot:
    """The floating-point model fitted without a quarter of the rows, which then judge."""

    def __init__(
        self, fit: Fit, codes: np.ndarray, classes: Ints, x: Tensor, rng: np.random.Generator
    ) -> None:
        fitted, held = hold_out(classes, 0.25, rng)
        self.codes, self.classes = codes[fitted], classes[fitted]
        self.teacher = fit(self.codes, self.classes)
        self._held, self._truth = codes[held], classes[held]
        self._reference = self.teacher.predict(self._held)
        self.sharpness = sharpness(self.teacher.logits(self._held), self._truth)

        points = jitter(self._held, self._truth, self.codes, x, _JUDGED_POINTS, rng)
        logits = self.sharpness * self.teacher.logits(points.codes)
        self._judge = Judge.believing(points, logits.argmax(axis=1), measurable(classes), logits)

    def loss(self, student: Classifier) -> float:
        """The more of what the teacher's beliefs predict and what the held-out labels prove."""
        judge = self._judge
        answers = student.predict(self._held)
        proven = proven_loss(self._truth, self._reference, answers, judge.measurable)
        return max(judge.loss(student.predict(judge.points.codes)), proven)


def compress(
    teacher: KernelMachine | Neighbours,
    pilot: Pilot,
    codes: np.ndarray,
    classes: Ints,
    x: Tensor,
    allowed: float,
    rng: np.random.Generator,
) -> KernelMachine | Neighbours:
    """Choose the size on the pilot, then teach from all rows. May give `teacher` back."""
    sizes = [size for size in _SIZES if classes.max() < size <= len(teacher.centres) // 2]
    if not sizes:
        return teacher
    from sw.train.students import prepare, teach

    assert isinstance(pilot.teacher, KernelMachine | Neighbours)
    kept = protected(codes, classes, teacher.predict)
    lesson = prepare(pilot.teacher, pilot.codes, pilot.classes, kept[:0], x, rng)
    first = _first_enough(len(sizes), lambda n: pilot.loss(teach(lesson, sizes[n], rng)) <= allowed)

    lesson = prepare(teacher, codes, classes, kept, x, rng)
    for size in sizes[first:]:
        student = teach(lesson, size, rng)
        if np.array_equal(student.predict(codes[kept]), classes[kept]):
            return student
    return teacher


def _first_enough(count: int, enough: Callable[[int], bool]) -> int:
    """The first of `count` rungs that is enough, or `count`. Climbs two at a time."""
    enough = cache(enough)
    for rung in [*range(0, count - 1, 2), count - 1]:
        if enough(rung):
            return rung - 1 if rung and enough(rung - 1) else rung
    return count
